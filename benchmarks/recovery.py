"""Starting up and failing over, probed without any client's back-off."""

import struct
import time
from functools import partial

import zk_load
from comparison import both
from probes import seconds_taken

from servers import LabError, RedisCluster, RedisServer, ZooKeeperEnsemble

_PROBE_PAUSE = 0.002
_FAILOVERS = 7


def _time_to_write(victim, succeeds):
    started = time.perf_counter()
    victim.kill()
    while not succeeds():
        time.sleep(_PROBE_PAUSE)
    return time.perf_counter() - started


def _redis_failover(cluster):
    master = cluster.master_of("k")
    master.call_all([("SET", "k", "before"), ("WAIT", 1, 0)])
    (replica,) = cluster.replicas_of(master)

    def succeeds():
        try:
            return replica.call("SET", "k", "after")
        except LabError:
            return False

    elapsed = _time_to_write(master, succeeds)
    cluster.reset()
    return elapsed


def _zookeeper_failover(ensemble):
    survivor = ensemble.followers()[0]
    leader = ensemble.leader()

    def succeeds():
        try:
            return zk_load.run([survivor.address], "set", clients=1, requests=1)
        except (OSError, struct.error):  # A node without a leader closes the connection.
            return False

    elapsed = _time_to_write(leader, succeeds)
    leader.restart()
    ensemble.wait_healthy()
    return elapsed


def failover(bench):
    """from kill -9 to the next write; less is better"""
    if bench.wants(name := "Redis master, node timeout 1 s"):
        with both(RedisCluster, config={"cluster-node-timeout": 1000}) as pair:
            bench.compare(name, "s", pair, _redis_failover, _FAILOVERS)
    if bench.wants(name := "ZooKeeper leader"):
        with both(ZooKeeperEnsemble) as pair:
            bench.compare(name, "s", pair, _zookeeper_failover, _FAILOVERS)


def _start(topology):
    try:
        return seconds_taken(topology.start)
    finally:
        topology.stop()


def _reset(topology, write):
    topology.reset()
    write(topology.client())
    return 1000 * seconds_taken(topology.reset)


def start_up(bench):
    """entering a topology's `with`, and its reset; less is better"""
    for topology, write in [
        (RedisServer, lambda client: client.set("k", "v")),
        (RedisCluster, lambda client: client.set("k", "v")),
        (ZooKeeperEnsemble, lambda client: client.create("/a/b", makepath=True)),
    ]:
        name = topology.__name__
        bench.compare(name, "s", (topology(), topology(real=True)), _start, 5)
        if bench.wants(f"{name}.reset"):
            with both(topology) as pair:
                bench.compare(f"{name}.reset", "ms", pair, partial(_reset, write=write), 9)
