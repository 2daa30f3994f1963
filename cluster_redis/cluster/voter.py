"""A master's part in elections."""

from typing import Final, NamedTuple

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.ownership import Ownership
from cluster_redis.cluster.peer import FAILED, Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Message
from cluster_redis.config.settings import Config
from servers.core.host import Host

_COMMITMENT: Final = 2  # In node timeouts.


class _Vote(NamedTuple):
    candidate: bytes
    cast_ms: int


class Voter:
    def __init__(
        self,
        host: Host,
        config: Config,
        topology: Topology,
        bus: Bus,
        ownership: Ownership,
        rules: Rules,
    ) -> None:
        self._host = host
        self._config = config
        self._topology = topology
        self._bus = bus
        self._ownership = ownership
        self._rules = rules
        self._votes: dict[bytes, _Vote] = {}  # By the master to be replaced.
        bus.handlers[wire.AUTH_REQUEST] = self._on_request

    def _on_request(self, link: BusLink, candidate: Peer, request: Message) -> None:
        topology = self._topology
        if not topology.myself.is_master or not topology.myself.slots:
            return
        now_ms = self._host.clock.monotonic_ms()
        oldest_ms = now_ms - _COMMITMENT * self._config.cluster_node_timeout
        self._votes = {name: vote for name, vote in self._votes.items() if vote.cast_ms > oldest_ms}
        objection = self._objection(candidate, request)
        # Without the UPDATE, a replica that missed its master's last epoch is refused for ever.
        if self._ownership.correct(link, candidate, request):
            objection = objection or "it claims slots with an outdated epoch"
        if objection:
            self._host.log.warning(f"Failover auth denied to {candidate.label()}: {objection}")
            return
        topology.last_vote_epoch = topology.current_epoch
        topology.changed()
        self._votes.setdefault(request.master, _Vote(candidate.id, now_ms))
        self._bus.send(link, self._bus.compose(wire.AUTH_ACK))
        self._host.report(
            "vote",
            f"Failover auth granted to {candidate.label()} for epoch {topology.current_epoch}",
        )

    def _objection(self, candidate: Peer, request: Message) -> str:
        topology = self._topology
        master = candidate.master
        if request.current_epoch < topology.current_epoch:
            return f"its epoch {request.current_epoch} is behind {topology.current_epoch}"
        if topology.last_vote_epoch >= topology.current_epoch:
            return f"already voted for epoch {topology.last_vote_epoch}"
        if master is None or master.id != request.master:
            return "it is not known as a replica of the master that it would replace"
        is_vacant = master.flags & FAILED or master.traits & wire.YIELDING
        if not is_vacant and not request.traits & wire.FORCE_ACK:
            return "its master is up"
        earlier = self._votes.get(master.id)
        if earlier is not None and earlier.candidate != candidate.id:
            return "another replica of its master has had the vote lately"
        if not self._rules.may_vote_for(candidate):
            return "it is not in its shard's in-sync set"
        return ""
