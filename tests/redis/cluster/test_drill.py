"""Real processes under kills, pauses, partitions and resharding, with their history checked.

DRILL_SECONDS sets the length. Every kind of fault is injected at least once.
"""

import os
import threading
import time
from itertools import count, cycle
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from cluster_redis.keyspace.slots import key_slot
from servers import RedisCluster, wait_until

pytestmark = pytest.mark.drill

SECONDS = float(os.environ.get("DRILL_SECONDS", 0))
FAULTS = ["isolate", "kill", "pause", "reshard"]
_TRANSIENT = (redis.RedisError, redis.exceptions.RedisClusterException)
_RSS_SLACK_BYTES = 3 << 20  # The replication backlog alone may still fill by 1 MB.


class Register(threading.Thread):
    """The only writer of a key. Each SET returns the value that it replaces, which is checked."""

    def __init__(self, cluster, key):
        super().__init__(daemon=True)
        self.key = key
        self.acknowledged = 0
        self.lost = 0
        self.violations = []
        self.stopping = threading.Event()
        self._client = cluster.client(socket_timeout=1, retry=Retry(NoBackoff(), 0))
        self._latest = None
        self._unanswered = set()  # Each may take effect at any later time, or never.

    def run(self):
        for serial in count():
            if self.stopping.wait(0.02):
                return
            value = b"%d:%d" % (self.acknowledged + 1, serial)
            try:
                self._check(self._client.set(self.key, value, get=True))
            except _TRANSIENT:
                self._unanswered.add(value)
            else:
                self.acknowledged += 1
                self._latest = value

    def _check(self, found):
        if found != self._latest and found not in self._unanswered:
            self.violations.append(f"{self.key} held {found} after {self._latest} was acknowledged")
            self.lost += self.acknowledged - int((found or b"0").partition(b":")[0])

    def wait_for_progress(self):
        goal = self.acknowledged + 2
        wait_until(lambda: self.acknowledged >= goal)


class Drill:
    """The last shard is never killed, so that its processes would show a leak."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.failovers = 0
        self.registers = [Register(cluster, key) for key in ("b", "c", "a")]  # One a shard.
        spared = cluster.master_of("a")
        self.survivors = [spared, *cluster.replicas_of(spared)]
        self.usage = []

    def run(self):
        for register in self.registers:
            register.start()
        end = time.monotonic() + SECONDS
        try:
            for turn, register in enumerate(cycle(self.registers)):
                if turn >= len(FAULTS) and time.monotonic() > end:
                    break
                self._inject(FAULTS[turn % len(FAULTS)], register)
                self.usage.append([usage_of(node) for node in self.survivors])
        finally:
            for register in self.registers:
                register.stopping.set()
                register.join()

    def _inject(self, fault, register):
        cluster = self.cluster
        register.wait_for_progress()
        master = cluster.master_of(register.key)
        if fault == "reshard":
            other = next(each for each in cluster.masters() if each is not master)
            for receiver in (other, master):
                cluster.move_slots([key_slot(register.key.encode())], to=receiver)
                register.wait_for_progress()
        else:
            self._fail_over(master, fault)
        cluster.wait_healthy()
        register.wait_for_progress()

    def _fail_over(self, master, fault):
        if fault == "isolate":
            self.cluster.isolate(master)
        elif fault == "kill" and master not in self.survivors:
            master.kill()
        else:
            master.pause()
        self.cluster.wait_for_failover(master)
        self.failovers += 1
        self.cluster.heal()
        master.resume() if master.running else master.restart()

    def check_for_growth(self):
        """From the second quarter of the drill to the last, each by its lowest reading."""
        quarter = len(self.usage) // 4
        for node, readings in zip(self.survivors, zip(*self.usage, strict=True), strict=True):
            early, late = (
                [min(column) for column in zip(*part, strict=True)]
                for part in (readings[quarter : 2 * quarter], readings[-quarter:])
            )
            print(f"{node.name}: RSS {early[0]} -> {late[0]}, descriptors {early[1]} -> {late[1]}")
            assert late[0] <= early[0] + _RSS_SLACK_BYTES
            assert late[1] <= early[1] + 2 * len(self.registers)  # Clients connect as they need.


def usage_of(node):
    """Resident bytes and open descriptors. Without /proc, connections stand for the latter."""
    info, folder = node.info(), Path(f"/proc/{node.pid}/fd")
    descriptors = len(os.listdir(folder)) if folder.exists() else int(info["connected_clients"])
    return int(info["used_memory_rss"]), descriptors


def run_drill(sync):
    config = {"cluster-node-timeout": 1000, "cluster-sync-replication": sync}
    with RedisCluster(config=config) as cluster:
        drill = Drill(cluster)
        drill.run()
        assert not [node for node in cluster.nodes if "Internal error" in node.log()]
    acknowledged = sum(register.acknowledged for register in drill.registers)
    lost = sum(register.lost for register in drill.registers)
    print(f"{drill.failovers} failovers lost {lost} of {acknowledged} acknowledged writes")
    drill.check_for_growth()
    return [violation for register in drill.registers for violation in register.violations]


def test_synchronous_replication_loses_no_acknowledged_write():
    assert run_drill(sync=True) == []


def test_asynchronous_replication_loses_writes_to_the_same_faults():
    assert run_drill(sync=False)
