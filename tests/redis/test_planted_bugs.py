"""The storms can fail: each of these bugs, planted for one test, is caught by some seed."""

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
    likely_seed: int  # Where the search starts, only to save time.


BUGS = {
    "a reply waits for no replica": Bug(SYNC, InSyncSet, "safe", InSyncSet.written, 5),
    "a record needs no majority": Bug(SYNC, Council, "_has_majority", lambda _: True, 0),
    "a restarted node counts as intact": Bug(SYNC, RecordBook, "reincarnate", stay_the_same, 18),
    "any node is fit to lead": Bug(SYNC, Fitness, "is_fit", lambda *_: True, 18),
    "a deposed master answers": Bug(SYNC, Leadership, "close_gate", release_held_replies, 0),
    "replicas are not told of open slots": Bug(SYNC, MoveLog, "share", lambda *_: False, 17),
    "a source keeps a slot that it gave": Bug(SYNC, Handover, "give", lambda *_: None, 11),
    "one vote wins an election": Bug(ASYNC, Topology, "quorum", lambda _: 1, 4),
    "a master votes for whoever asks": Bug(ASYNC, Voter, "_objection", lambda *_: "", 4),
    "a resync passes the fork": Bug(ASYNC, History, "can_continue", ignore_the_fork_point, 9),
    "a Sentinel votes twice": Bug(SentinelStorm, Election, "cast_vote", vote_for_whoever_asks, 7),
    "a Sentinel needs no majority": Bug(SentinelStorm, Election, "_votes_needed", lambda _: 1, 8),
}


@pytest.mark.simulation
@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    if not isinstance(getattr(bug.owner, bug.method), FunctionType):
        pytest.skip(f"{bug.owner.__name__} is compiled, so its methods cannot be replaced")
    monkeypatch.setattr(bug.owner, bug.method, bug.wrong)
    results = outcomes(bug.storm, range(bug.likely_seed, bug.likely_seed + 400))
    failure = next((result for _, result in results if isinstance(result, Failure)), "")
    assert failure.startswith(("AssertionError", "TimeoutError")), "no check has noticed it"
