"""Redis throughput."""

import socket
import tempfile
import threading
from functools import partial
from pathlib import Path

import hiredis
import trustme
from comparison import both
from probes import repeat_for
from redis_load import NO_DISK, run_load, throughput
from redis_workloads import BULK, CORE, FAMILIES, GET, SET, Workload

from servers import RedisCluster, RedisServer
from servers.lab.ports import PortClaims

DEPTH = 16


def _rate(bench, pair, name, workload, *options, **shape):
    def measure(topology):
        return throughput(topology, workload, bench.seconds, *options, **shape)

    bench.compare(name, "/s", pair, measure)


def _table(bench, workloads, depths):
    with both(RedisServer, config=NO_DISK) as pair:
        for depth in depths:
            with bench.summarised(f"depth {depth}"):
                for workload in workloads:
                    _rate(bench, pair, f"{workload.name}, depth {depth}", workload, depth=depth)


def set_and_get(bench):
    """SET and GET, 50 clients"""
    _table(bench, [SET, GET], [1, DEPTH])


def core_commands(bench):
    """redis-benchmark's usual commands, 50 clients"""
    _table(bench, CORE, [1, DEPTH])


def families(bench):
    """every other family, 50 clients"""
    _table(bench, FAMILIES, [DEPTH])


def bulk(bench):
    """commands that work through a large value, 4 clients"""
    with both(RedisServer, config=NO_DISK) as pair, bench.summarised("whole values"):
        for workload in BULK:
            _rate(bench, pair, workload.name, workload, depth=DEPTH, clients=4)


def shapes(bench):
    """value sizes and numbers of clients"""
    with both(RedisServer, config=NO_DISK) as pair:
        for size in (1000, 100_000):
            store = f"SET big {'x' * size}"
            _rate(bench, pair, f"SET {size:,} bytes", Workload(store))
            _rate(bench, pair, f"GET {size:,} bytes", Workload("GET big", (store,)))
        for clients in (1, 1000):
            _rate(bench, pair, f"GET, {clients:,} clients", GET, clients=clients)


def deployments(bench):
    """SET at depth 16 with a log, replicas, a cluster or TLS"""
    logged = {"save": "", "appendonly": True}
    for name, topology, options in [
        ("AOF, fsync everysec", RedisServer, {"config": logged}),
        ("AOF, fsync always", RedisServer, {"config": {**logged, "appendfsync": "always"}}),
        ("one replica", RedisServer, {"config": NO_DISK, "replicas": 1}),
        ("cluster of six", RedisCluster, {"config": NO_DISK}),
    ]:
        if bench.wants(name):
            with both(topology, **options) as pair:
                _rate(bench, pair, name, SET, depth=DEPTH)
    if bench.wants(name := "our cluster, sync replication on / off"):
        synchronous = {**NO_DISK, "cluster-sync-replication": True}
        with RedisCluster(config=synchronous) as on, RedisCluster(config=NO_DISK) as off:
            _rate(bench, (on, off), name, SET, depth=DEPTH)
    if bench.wants("TLS"):
        _over_tls(bench)


def _over_tls(bench):
    claims = PortClaims()
    with tempfile.TemporaryDirectory() as folder:
        authority, own = trustme.CA(), Path(folder, "own.pem")
        authority.cert_pem.write_to_path(trusted := Path(folder, "ca.pem"))
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
        files = {"tls-cert-file": own, "tls-key-file": own, "tls-ca-cert-file": trusted}
        ports = {real: claims.claim_free()[0] for real in (False, True)}

        def measure(real):
            config = {**NO_DISK, **files, "tls-port": ports[real]}
            tls = ["-p", ports[real], "--tls", "--cert", own, "--key", own, "--cacert", trusted]
            with RedisServer(config=config, real=real) as server:
                return throughput(server, SET, bench.seconds, *tls, depth=DEPTH)

        bench.compare("TLS", "/s", (False, True), measure)
    claims.release()


def _through_redis_py(server, seconds):
    client = server.client()
    return 2 * repeat_for(seconds, lambda: (client.set("k", "v"), client.get("k")))


def _transactions(server, seconds):
    commands = [("MULTI",), ("INCR", "a"), ("LPUSH", "b", "x"), ("RPOP", "b"), ("EXEC",)]
    batch = b"".join(map(hiredis.pack_command, commands)) * 500 + b"PING\r\n"
    with socket.create_connection((server.host, server.port)) as connection:

        def send_batch():
            connection.sendall(batch)
            tail = b""
            while not tail.endswith(b"+PONG\r\n"):
                tail = tail[-8:] + connection.recv(1 << 20)

        return 500 * repeat_for(seconds, send_batch)


def _queue_hand_offs(server, seconds):
    producer, worker = server.client(), server.client()

    def work():
        while worker.blpop(["jobs"])[1] != b"stop":
            worker.rpush("results", "done")

    thread = threading.Thread(target=work)
    thread.start()
    rate = repeat_for(seconds, lambda: (producer.rpush("jobs", "x"), producer.blpop(["results"])))
    producer.rpush("jobs", "stop")
    thread.join()
    return rate


def _fan_out(server, subscribers=100, messages=20_000):
    """The kernel and the server buffer what the subscribers have not read yet."""
    connections = [socket.create_connection((server.host, server.port)) for _ in range(subscribers)]
    for connection in connections:
        connection.sendall(b"SUBSCRIBE news\r\n")
        connection.recv(100)
    load = run_load(server, "PUBLISH news message", messages, depth=DEPTH, clients=5)
    for connection in connections:
        connection.close()
    return load.per_second * subscribers


def patterns(bench):
    """what applications do"""
    with both(RedisServer, config=NO_DISK) as pair:
        for name, measure in [
            ("SET and GET through redis-py", _through_redis_py),
            ("MULTI of three commands, pipelined", _transactions),
            ("jobs through blocking queues", _queue_hand_offs),
        ]:
            bench.compare(name, "/s", pair, partial(measure, seconds=bench.seconds))
        bench.compare("messages to 100 subscribers", "/s", pair, _fan_out)
