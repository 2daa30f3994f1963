"""Redis with much data: memory, saving, loading, syncing, resharding and pauses."""

import time

from comparison import both
from probes import longest_waits, resident_mb, seconds_taken
from redis_load import NO_DISK, fill, run_load

from servers import RedisCluster, RedisServer, wait_until
from servers.lab.waiting import wait_for

MILLION = 1_000_000
_PATIENCE = 600


def _save(server):
    server.master.call("BGSAVE")
    wait_until(lambda: server.master.info()["rdb_bgsave_in_progress"] == "0", _PATIENCE)


def _load(server):
    server.master.restart()
    wait_for("the keys", lambda: server.master.call("DBSIZE"), _PATIENCE)


def _sync(server):
    started = time.perf_counter()
    replica = server.add_node()
    elapsed = time.perf_counter() - started
    server.remove_node(replica)
    return elapsed


def _reshard(cluster):
    source, target = cluster.masters()[:2]
    slots = cluster.slots_of(source)[:1000]
    elapsed = seconds_taken(lambda: cluster.move_slots(slots, target))
    cluster.move_slots(slots, source)
    return elapsed


def a_million_keys(bench):
    """less is better"""
    with both(RedisServer, config=NO_DISK) as pair:
        bench.compare("memory, idle", "MB", pair, lambda server: resident_mb(server.master), 1)
        for server in pair:
            fill(server.master, MILLION)
        bench.compare("memory, filled", "MB", pair, lambda server: resident_mb(server.master), 1)
        bench.compare("background save", "s", pair, lambda s: seconds_taken(lambda: _save(s)))
        bench.compare("restart and load", "s", pair, lambda s: seconds_taken(lambda: _load(s)))
        bench.compare("full sync of a new replica", "s", pair, _sync)
    if bench.wants(name := "moving 1,000 slots of a cluster"):
        with both(RedisCluster, replicas=0, config=NO_DISK) as pair:
            for cluster in pair:
                pipeline = cluster.client().pipeline()
                for number in range(MILLION // 4):
                    pipeline.set(f"key:{number}", "value")
                pipeline.execute()
            bench.compare(name, "s", pair, _reshard)


def flat_cost(bench):
    """the rate among a million entries, as a share of the rate among 100,000"""

    def rate(server, command, entries):
        server.master.call("FLUSHALL")
        run_load(server, command, 3 * entries, depth=64, spread=entries)
        return run_load(server, command, MILLION, depth=16, spread=entries).per_second

    with both(RedisServer, config=NO_DISK) as pair:
        for command in ["SET k:# v", "HSET c f:# v", "SADD c m:#", "ZADD c # m:#"]:

            def measure(server, command=command):
                among_few = rate(server, command, MILLION // 10)
                return rate(server, command, MILLION) / among_few

            bench.compare(command.split()[0], "", pair, measure)


def pauses(bench, keys=5 * MILLION):
    """a PING's wait beside five million keys; less is better"""

    def grow(server):
        run_load(server, "SET k:# value", keys, depth=16, clients=4, spread=1000 * MILLION)

    def expire(server):
        before = server.master.call("DBSIZE")
        deadline_ms = int(time.time() * 1000) + 8000
        command = f"SET e:# value PXAT {deadline_ms}"
        run_load(server, command, MILLION, depth=16, clients=4, spread=1000 * MILLION)
        wait_until(lambda: server.master.call("DBSIZE") <= before + MILLION // 4, _PATIENCE)

    phases = {"growth": grow, "a million expiring": expire, "save": _save, "full sync": _sync}
    with both(RedisServer, config=NO_DISK) as pair:
        for name, phase in phases.items():

            def measure(server, phase=phase):
                return longest_waits(server.client().ping, lambda: phase(server))

            bench.compare_many({f"{name}, p99": "ms", f"{name}, longest": "ms"}, pair, measure, 1)
