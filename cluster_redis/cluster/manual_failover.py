"""CLUSTER FAILOVER: the master stops writing, so that its replica can take over with everything."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.heartbeats import Heartbeats
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Message
from cluster_redis.engine.parts import Engine

_PURPOSE: Final = "cluster failover"
_TIMEOUT_MS: Final = 5000
# Longer, so that the news of a win at the last moment arrives before writes resume.
_PAUSE_MS: Final = 6000


class ManualFailover:
    def __init__(
        self, engine: Engine, topology: Topology, bus: Bus, heartbeats: Heartbeats, agenda: Agenda
    ) -> None:
        self._clock = engine.host.clock
        self._log = engine.host.log
        self._pauses = engine.pauses
        self._topology = topology
        self._bus = bus
        self._heartbeats = heartbeats
        self._agenda = agenda
        self._partner: Peer | None = None  # The master to replace, or the replica that asked.
        self._end_ms = 0
        self._is_forced = False
        self._is_leaving = False
        bus.handlers[wire.MFSTART] = self._on_request

    def begin(self, master: Peer, force: bool) -> None:
        self.reset()
        self._partner = master
        self._end_ms = self._clock.monotonic_ms() + _TIMEOUT_MS
        self._is_forced = force
        master.traits &= ~wire.PAUSED
        if not force:
            self._bus.send_to_each([master], self._bus.compose(wire.MFSTART))
        self._log.notice(f"{'Forced' if force else 'Manual'} failover user request accepted.")
        self._agenda.soon()

    def is_pending(self) -> bool:
        return self._partner is not None and not self._is_leaving

    def may_start(self) -> bool:
        master = self._partner
        if master is None or self._is_leaving:
            return False
        is_caught_up = master.traits & wire.PAUSED != 0 and self._bus.offset() == master.offset
        return self._is_forced or is_caught_up

    def _on_request(self, link: BusLink, sender: Peer, message: Message) -> None:
        if sender.master is self._topology.myself and self._topology.myself.is_master:
            self._partner = sender
            self._is_leaving = True
            self._end_ms = self._clock.monotonic_ms() + _PAUSE_MS
            self._log.notice(f"Manual failover requested by replica {sender.label()}.")
            self._agenda.soon()

    def step(self) -> None:
        partner = self._partner
        if partner is None:
            return
        myself = self._topology.myself
        if not (myself.is_master if self._is_leaving else myself.master is partner):
            self.reset()
        elif self._agenda.is_due(self._end_ms):
            self._log.warning("Manual failover timed out.")
            self.reset()
        elif self._is_leaving:
            self._pauses.pause(_PURPOSE, None)
            self._topology.set_trait(wire.PAUSED, True)
            self._heartbeats.announce([partner])

    def reset(self) -> None:
        self._partner = None
        self._is_leaving = False
        self._pauses.lift(_PURPOSE)
        self._topology.set_trait(wire.PAUSED, False)
