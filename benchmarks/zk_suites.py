"""ZooKeeper's throughput, memory and pauses. Writes are synced to disk."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import zk_load
from comparison import both
from probes import longest_waits, repeat_for, resident_mb

from servers import ZooKeeperEnsemble
from servers.lab.programs import zookeeper_classpath

DEPTH = 16
MILLION = 1_000_000
_WARM_UP_SECONDS = 4
_USUAL_TIMEOUTS = {"tickTime": 2000}


def _load(ensemble, workload, **options):
    return zk_load.run(ensemble.hosts.split(","), workload, **options)


@contextmanager
def _warmed_pair(size):
    with both(ZooKeeperEnsemble, size, config=_USUAL_TIMEOUTS) as pair:
        for workload in ("set", "get", "mixed"):
            for depth in (DEPTH, 1):
                _load(pair[1], workload, depth=depth, seconds=_WARM_UP_SECONDS)  # For the JIT.
        yield pair


def _rate(bench, pair, name, workload, **options):
    def measure(ensemble):
        return _load(ensemble, workload, seconds=2 * bench.seconds, **options).per_second

    bench.compare(name, "/s", pair, measure)


def _reads_and_writes(bench, size):
    with _warmed_pair(size) as pair, bench.summarised("reads and writes"):
        for depth in (1, DEPTH):
            _rate(bench, pair, f"getData, depth {depth}", "get", depth=depth)
            _rate(bench, pair, f"setData, depth {depth}", "set", depth=depth)


def three_nodes(bench):
    """30 clients spread over three nodes, 100 bytes a znode"""
    _reads_and_writes(bench, 3)


def standalone(bench):
    """30 clients on one node, 100 bytes a znode"""
    _reads_and_writes(bench, 1)


def _through_kazoo(ensemble, seconds, step):
    client = ensemble.client()
    client.ensure_path("/kazoo")
    rate = repeat_for(seconds, lambda: step(client))
    ensemble.close_clients()
    return rate


def _transaction(client):
    transaction = client.transaction()
    transaction.create("/kazoo/a")
    transaction.set_data("/kazoo/a", b"x")
    transaction.delete("/kazoo/a")
    transaction.commit()


def _lock_hand_offs(ensemble, seconds, contenders=8):
    def contend(client):
        lock = client.Lock("/lock")
        return repeat_for(seconds, lambda: (lock.acquire(), lock.release()))

    with ThreadPoolExecutor(contenders) as pool:
        rate = sum(pool.map(contend, [ensemble.client() for _ in range(contenders)]))
    ensemble.close_clients()
    return rate


def _watch_fan_out(ensemble, seconds, watchers=50):
    writer, *clients = (ensemble.client() for _ in range(1 + watchers))
    writer.ensure_path("/watched")
    told = threading.Semaphore(0)

    def tell(_):
        told.release()

    def one_change():
        for pending in [client.exists_async("/watched", tell) for client in clients]:
            pending.get()
        writer.set("/watched", b"x")
        for _ in clients:
            told.acquire()

    rate = watchers * repeat_for(seconds, one_change)
    ensemble.close_clients()
    return rate


def _through_java(ensemble, seconds, workload):
    program = Path(__file__).with_name("JavaLoad.java")
    line = ["java", "-cp", zookeeper_classpath(), program, ensemble.hosts, workload, str(seconds)]
    return float(subprocess.run(line, capture_output=True, check=True).stdout)


def variety(bench):
    """other opcodes, sizes and clients, on three nodes"""
    with _warmed_pair(3) as pair:
        for workload in ("exists", "children", "mixed", "create"):
            _rate(bench, pair, f"{workload}, depth {DEPTH}", workload, depth=DEPTH)
        for workload in ("get", "set"):
            _rate(bench, pair, f"{workload}, 50,000 bytes", workload, value_size=50_000)
            for clients in (1, 1000):
                _rate(bench, pair, f"{workload}, {clients:,} clients", workload, clients=clients)
        for name, measure in [
            ("get through Java, 200 in flight", partial(_through_java, workload="get")),
            ("set through Java, 200 in flight", partial(_through_java, workload="set")),
            ("get through kazoo", partial(_through_kazoo, step=lambda c: c.get("/kazoo"))),
            ("multi of three through kazoo", partial(_through_kazoo, step=_transaction)),
            ("lock hand-offs among 8 through kazoo", _lock_hand_offs),
            ("watches of 50 clients through kazoo", _watch_fan_out),
        ]:
            bench.compare(name, "/s", pair, partial(measure, seconds=bench.seconds))


def a_million_znodes(bench):
    """one node of three; less is better, but for the last row"""

    def memory(ensemble):
        return resident_mb(ensemble.leader())

    def grow(ensemble, count=MILLION, parents=30):
        return _load(ensemble, "create", clients=parents, depth=DEPTH, requests=count).per_second

    def pauses_during(work):
        def measure(ensemble):
            client = ensemble.leader().client(timeout=40)
            return longest_waits(lambda: client.exists("/"), lambda: work(ensemble))

        return measure

    def resync(ensemble):
        ensemble.followers()[0].restart(keep_data=False)
        ensemble.wait_healthy(600)

    with both(ZooKeeperEnsemble, config=_USUAL_TIMEOUTS) as pair:
        bench.compare("memory, idle", "MB", pair, memory, 1)
        for name, work in [("growth with snapshots", grow), ("full sync", resync)]:
            rows = {f"a read during {name}, {figure}": "ms" for figure in ("p99", "longest")}
            bench.compare_many(rows, pair, pauses_during(work), 1)
        bench.compare("memory, filled", "MB", pair, memory, 1)
    if bench.wants(name := "our creates: a million under a parent / 100,000"):

        def fill_rate(count):
            with ZooKeeperEnsemble(1, config=_USUAL_TIMEOUTS) as ensemble:
                return grow(ensemble, count, parents=1)

        bench.compare(name, "/s", (MILLION, MILLION // 10), fill_rate, 1)
