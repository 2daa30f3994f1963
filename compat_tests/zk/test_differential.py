"""The same random requests on our server and on ZooKeeper must give the same bytes back.

Only times and session ids may differ. DIFFERENTIAL_OPS sets the length of the run.
"""

import os
from random import Random

import pytest

from compat_tests.zk import wire
from compat_tests.zk.random_requests import USERS, RandomRequests
from compat_tests.zk.wire import Event, Reply, Request, Session, Socket, Stat
from servers import ZooKeeperEnsemble

pytestmark = [pytest.mark.peers, pytest.mark.timeout(1800)]

OPERATIONS = int(os.environ.get("DIFFERENTIAL_OPS", "10000"))
FIRST_SEED = int(os.environ.get("DIFFERENTIAL_SEED", "0"))
ROUND = 1000
CONFIG = {"forceSync": "no", "enforceQuota": True, "znode.container.checkIntervalMs": 10**9}


class Side:
    """Three sessions on one server: two that have logged in, and one that has not."""

    def __init__(self, node):
        self._node = node
        self._numbers = {0: 0}
        self.sessions = [None] * 3

    def open(self, index):
        session = self.sessions[index] = Session(Socket(self._node), timeout_ms=60_000)
        self._numbers[session.id] = len(self._numbers)
        if index < len(USERS):
            session.ask(wire.add_auth("digest", USERS[index]))

    def close(self, index):
        session = self.sessions[index]
        session.ask(Request(wire.CLOSE_SESSION))
        session.transport.close()

    def run(self, index, requests):
        """All that each session then hears, in order."""
        session = self.sessions[index]
        session.send(*requests)
        heard, waiting = [], len(requests)
        while waiting:
            heard.append(self._comparable(session.receive()))
            waiting -= isinstance(heard[-1], Reply)
        return heard

    def events(self):
        return [session.take_events() for session in self.sessions]

    def _comparable(self, value):
        if isinstance(value, Stat):
            return value._replace(ctime=0, mtime=0, owner=self._numbers[value.owner])
        if isinstance(value, Reply):
            return value._replace(value=self._comparable(value.value))
        if isinstance(value, list | tuple) and not isinstance(value, Event):
            return [self._comparable(item) for item in value]
        return value


def set_up_round(root):
    quota = f"/zookeeper/quota{root}/a"
    return [
        wire.create(root),
        wire.create(f"/zookeeper/quota{root}"),
        wire.create(quota),
        wire.create(f"{quota}/zookeeper_limits", b"count=-1,bytes=-1=;byteHardLimit=150"),
        wire.create(f"{quota}/zookeeper_stats", b"count=0,bytes=0"),
    ]


def play_round(seed, ours, theirs):
    rng = Random(seed)
    root = f"/round{seed}"
    source = RandomRequests(rng, root)

    def compare(index, requests):
        heard = theirs.run(index, requests)
        assert ours.run(index, requests) == heard, (seed, requests)
        return heard

    compare(0, set_up_round(root))
    for _ in range(ROUND // 5):
        for _ in range(5):
            reply = compare(rng.randrange(3), [source.next()])[-1]
            if isinstance(reply.value, str) and reply.value[-1:].isdigit():
                source.created.append(reply.value)
        assert ours.events() == theirs.events(), seed
        if rng.random() < 0.02:
            index = rng.randrange(3)
            for side in (ours, theirs):
                side.close(index)
                side.open(index)
            # A session's ephemeral nodes go in the order of a Java hash set.
            mine, real = ours.events(), theirs.events()
            assert list(map(sorted, mine)) == list(map(sorted, real)), seed
    compare(0, [wire.read(wire.GET_DATA, f"/zookeeper/quota{root}/a/zookeeper_stats")])


def test_random_requests_get_the_same_answers(monkeypatch):
    # ZooKeeper reads this one from a Java property only. Its sweeps would take up zxids.
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-Dznode.container.checkIntervalMs={10**9}")
    with (
        ZooKeeperEnsemble(size=1, config=CONFIG) as mine,
        ZooKeeperEnsemble(size=1, config=CONFIG, real=True) as real,
    ):
        sides = Side(mine.nodes[0]), Side(real.nodes[0])
        for side in sides:
            for index in range(3):
                side.open(index)
        for seed in range(FIRST_SEED, FIRST_SEED + OPERATIONS // ROUND):
            play_round(seed, *sides)
