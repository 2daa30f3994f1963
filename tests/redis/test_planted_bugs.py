"""The storms can fail: each of these bugs, planted for one test, is caught by some seed."""

import os
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import NamedTuple

import pytest

from cluster_redis.cluster.resharding.handover import Handover
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.sync.council import Council
from cluster_redis.cluster.sync.fitness import Fitness
from cluster_redis.cluster.sync.in_sync_set import InSyncSet
from cluster_redis.cluster.sync.leadership import Leadership
from cluster_redis.cluster.sync.records import RecordBook
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.voter import Voter
from cluster_redis.replication.history import History
from cluster_redis.sentinel.election import Election
from tests.redis.cluster.chaos import Chaos
from tests.redis.sentinel_storm import SentinelStorm
from tests.redis.sweep import Failure, outcomes

ASYNC, SYNC = partial(Chaos, sync=False), partial(Chaos, sync=True)


def ignore_the_fork_point(self, history_id, offset):
    known = (self.id, self.fork and self.fork.history_id)
    return self.backlog is not None and self.backlog.holds(offset) and history_id in known


def stay_the_same(self, wall_ms):
    self.incarnation = 1
    self.changes += 1


def vote_for_whoever_asks(self, candidate, epoch):
    self._context.adopt_epoch(epoch)
    self.vote, self.vote_epoch = candidate, epoch


def release_held_replies(self):
    self._output.remove_gate(self._in_sync)


class Bug(NamedTuple):
    storm: Callable
    owner: type
    method: str
    wrong: Callable


BUGS = {
    "a reply waits for no replica": Bug(SYNC, InSyncSet, "safe", InSyncSet.written),
    "a record needs no majority": Bug(SYNC, Council, "_has_majority", lambda _: True),
    "a restarted node counts as intact": Bug(SYNC, RecordBook, "reincarnate", stay_the_same),
    "any node is fit to lead": Bug(SYNC, Fitness, "is_fit", lambda *_: True),
    "a deposed master answers": Bug(SYNC, Leadership, "close_gate", release_held_replies),
    "replicas are not told of open slots": Bug(SYNC, MoveLog, "share", lambda *_: False),
    "a source keeps a slot that it gave": Bug(SYNC, Handover, "give", lambda *_: None),
    "one vote wins an election": Bug(ASYNC, Topology, "quorum", lambda _: 1),
    "a master votes for whoever asks": Bug(ASYNC, Voter, "_objection", lambda *_: ""),
    "a resync passes the fork": Bug(ASYNC, History, "can_continue", ignore_the_fork_point),
    "a Sentinel votes twice": Bug(SentinelStorm, Election, "cast_vote", vote_for_whoever_asks),
    "a Sentinel needs no majority": Bug(SentinelStorm, Election, "_votes_needed", lambda _: 1),
}
# The others take dozens of seeds each, and so are left to a run that sets SEEDS.
QUICKLY_CAUGHT = [
    "a reply waits for no replica",
    "a record needs no majority",
    "a Sentinel votes twice",
]


@pytest.mark.simulation
@pytest.mark.parametrize("name", BUGS if "SEEDS" in os.environ else QUICKLY_CAUGHT)
def test_a_planted_bug_is_caught(name, monkeypatch):
    bug = BUGS[name]
    if not isinstance(getattr(bug.owner, bug.method), FunctionType):
        pytest.skip(f"{bug.owner.__name__} is compiled, so its methods cannot be replaced")
    monkeypatch.setattr(bug.owner, bug.method, bug.wrong)
    results = outcomes(bug.storm, range(400))
    failure = next((result for _, result in results if isinstance(result, Failure)), "")
    assert failure.startswith(("AssertionError", "TimeoutError")), "no check has noticed it"
