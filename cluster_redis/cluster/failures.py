"""Failure detection: from this node's suspicion to the masters' verdict, and back."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.peer import FAILED, FAILING, MYSELF, SUSPECTED, Peer
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Message
from cluster_redis.config.settings import Config
from servers.core.host import Host

# Both in node timeouts.
_REPORT_LIFETIME: Final = 2
_FAILOVER_GRACE: Final = 2


class FailureDetector:
    def __init__(
        self, host: Host, config: Config, topology: Topology, bus: Bus, agenda: Agenda
    ) -> None:
        self.has_news = False
        self._host = host
        self._clock = host.clock
        self._config = config
        self._topology = topology
        self._bus = bus
        self._agenda = agenda
        bus.handlers[wire.FAIL] = self._on_verdict

    def step(self) -> None:
        timeout_ms = self._config.cluster_node_timeout
        for peer in self._topology.others():
            if not peer.unanswered_since_ms or peer.flags & FAILING:
                continue
            # Any traffic shows that a node is alive; its pong may be queued behind that traffic.
            if self._agenda.is_due(max(peer.unanswered_since_ms, peer.heard_ms) + timeout_ms + 1):
                peer.flags |= SUSPECTED
                self.has_news = True
                self._topology.reconsider()
                self._host.report("suspected", f"Node {peer.label()} is possibly failing")
                self._seek_verdict(peer)

    def on_report(self, reporter: Peer, peer: Peer, is_failing: bool) -> None:
        if not reporter.is_master:
            return
        if is_failing:
            peer.failure_reports[reporter.id] = self._clock.monotonic_ms()
            self._seek_verdict(peer)
        elif peer.failure_reports:
            peer.failure_reports.pop(reporter.id, None)

    def reporters_of(self, peer: Peer) -> list[bytes]:
        oldest_ms = (
            self._clock.monotonic_ms() - _REPORT_LIFETIME * self._config.cluster_node_timeout
        )
        reports = peer.failure_reports
        peer.failure_reports = {
            name: at_ms for name, at_ms in reports.items() if at_ms >= oldest_ms
        }
        return list(peer.failure_reports)

    def _seek_verdict(self, peer: Peer) -> None:
        if not peer.flags & SUSPECTED:
            return
        topology = self._topology
        agreeing = {topology.myself.id, *self.reporters_of(peer)}
        if sum(voter.id in agreeing for voter in topology.voters()) >= topology.quorum():
            self._mark_failed(peer, "quorum reached")
            self._bus.send_to_each(topology.others(), self._bus.compose(wire.FAIL, peer.id))

    def _on_verdict(self, link: BusLink, sender: Peer, message: Message) -> None:
        peer = self._topology.find(wire.checked_id(message.body))
        if peer is not None and not peer.flags & (FAILED | MYSELF):
            self._mark_failed(peer, f"told by {sender.label()}")

    def _mark_failed(self, peer: Peer, reason: str) -> None:
        peer.flags = peer.flags & ~SUSPECTED | FAILED
        peer.failed_ms = self._clock.monotonic_ms()
        self._topology.touched()
        self._host.report("failed", f"Marking node {peer.label()} as failing ({reason})")

    def on_pong(self, peer: Peer) -> None:
        now_ms = self._clock.monotonic_ms()
        if not peer.pong_ms:
            self._agenda.soon()
        peer.answered_ping_ms = peer.unanswered_since_ms or peer.answered_ping_ms
        peer.unanswered_since_ms = 0
        peer.pong_ms = now_ms
        if not peer.flags & FAILING:
            return
        # A failed master stays so for a while: its replica may be collecting votes.
        grace_ms = _FAILOVER_GRACE * self._config.cluster_node_timeout
        if peer.flags & SUSPECTED or not peer.slots or now_ms - peer.failed_ms > grace_ms:
            peer.flags &= ~FAILING
            peer.failure_reports = {}
            self.has_news = True
            self._topology.touched()
            self._host.report("recovered", f"Node {peer.label()} is reachable again")
