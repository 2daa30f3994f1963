"""Whether this node may serve keys: `cluster_state`."""

from collections.abc import Callable
from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.peer import FAILED, Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import ALL_SLOTS
from cluster_redis.cluster.topology import Topology
from cluster_redis.config.settings import Config
from servers.core.host import Host

_START_DELAY_MS: Final = 2000
_MIN_REJOIN_DELAY_MS: Final = 500
_MAX_REJOIN_DELAY_MS: Final = 5000


class Health:
    """A master that has been away may have been replaced.

    Redis sits out a delay, to give that news time to arrive. This node ends the delay as soon as
    a majority and all of its own replicas have answered, and none of those is about to stand.
    """

    def __init__(
        self, host: Host, config: Config, topology: Topology, rules: Rules, agenda: Agenda
    ) -> None:
        self._clock = host.clock
        self._log = host.log
        self._config = config
        self._topology = topology
        self._rules = rules
        self._agenda = agenda
        self._version = -1
        self._in_minority = False
        self._back_since_ms = host.clock.monotonic_ms() if topology.myself.slots else 0
        self._delay_ms = _START_DELAY_MS

    def is_ok(self) -> bool:
        if self._version != self._topology.version:
            self.update()
        return not self._topology.is_down

    def update(self) -> None:
        topology = self._topology
        self._version = topology.version
        voters = topology.voters()
        self._track_minority(voters)
        ok = bool(voters) and not self._in_minority and not self._is_rejoining(voters)
        if self._config.cluster_require_full_coverage:
            ok = ok and topology.assigned == ALL_SLOTS
            ok = ok and not any(voter.flags & FAILED for voter in voters)
        if topology.myself.is_master:
            ok = ok and self._rules.may_serve()
        if ok == topology.is_down:
            topology.is_down = not ok
            topology.reconsider()
            say = self._log.notice if ok else self._log.warning
            say(f"Cluster state changed: {'ok' if ok else 'fail'}")

    def _track_minority(self, voters: list[Peer]) -> None:
        reachable = sum(not voter.is_failing for voter in voters)
        in_minority = bool(voters) and reachable <= len(voters) // 2
        if self._in_minority and not in_minority:
            self._back_since_ms = self._clock.monotonic_ms()
            timeout_ms = self._config.cluster_node_timeout
            self._delay_ms = min(max(timeout_ms, _MIN_REJOIN_DELAY_MS), _MAX_REJOIN_DELAY_MS)
        self._in_minority = in_minority

    def _is_rejoining(self, voters: list[Peer]) -> bool:
        if not self._back_since_ms:
            return False
        myself = self._topology.myself
        answered = sum(voter is myself or self._has_answered(voter) for voter in voters)
        is_confirmed = answered > len(voters) // 2 and all(
            self._has_answered(peer) and peer.traits & (wire.OURS | wire.STANDING) == wire.OURS
            for peer in self._topology.shard(myself.shard_id)
            if peer is not myself
        )
        end_ms = self._back_since_ms + self._delay_ms
        if not myself.is_master or is_confirmed or self._agenda.is_due(end_ms):
            self._back_since_ms = 0
        return self._back_since_ms != 0

    def _has_answered(self, peer: Peer) -> bool:
        return peer.answered_ping_ms >= self._back_since_ms

    def seek_answers(self, ping: Callable[[Peer], None]) -> None:
        if not self._back_since_ms:
            return
        self.update()
        for peer in self._topology.others():
            if not peer.unanswered_since_ms and not self._has_answered(peer):
                ping(peer)
