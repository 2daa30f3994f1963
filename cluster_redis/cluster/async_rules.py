"""Replication as Redis does it, except that a restarted master never wipes a fuller replica."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus
from cluster_redis.cluster.peer import FAILED, NO_FAILOVER, Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.hooks import SyncRequest
from cluster_redis.replication.replication import Replication

_REPLICA_WAIT_MS: Final = 1000


class AsyncRules(Rules):
    def __init__(
        self, engine: Engine, replication: Replication, topology: Topology, bus: Bus, agenda: Agenda
    ) -> None:
        self._host = engine.host
        self._config = engine.config
        self._journal = engine.keyspace.journal
        self._replication = replication
        self._topology = topology
        self._bus = bus
        self._agenda = agenda
        # The replicas from before the restart that have not synced from this node since.
        self._watched = list(topology.myself.replicas)
        self._fuller: list[Peer] = []
        self._awaits_replica = bool(self._watched)
        self._loaded_offset = 0
        self._loaded_changes = 0
        self._resigned_ms = 0
        replication.node_id = topology.myself.id

    def on_loaded(self) -> None:
        self._loaded_offset = self._replication.offset()
        self._loaded_changes = self._journal.dirty

    def step(self) -> None:
        if self._watched or self._fuller or self._awaits_replica:
            self._compare_replicas()
        else:
            self._replication.may_have_lost_writes = False

    def _compare_replicas(self) -> None:
        topology = self._topology
        myself = topology.myself
        has_work = myself.slots or topology.moves.are_incoming()
        # Once it has accepted writes, yielding would lose those instead.
        if not myself.is_master or not has_work or self._journal.dirty != self._loaded_changes:
            self._watched = []
        self._watched = [
            peer for peer in self._watched if peer.master is myself and not peer.removed
        ]
        self._fuller = [
            peer
            for peer in self._watched
            if peer.offset > self._loaded_offset
            and (peer.traits & wire.OURS or not peer.flags & NO_FAILOVER)
        ]
        awaits_replica = self._replication.may_have_lost_writes and any(
            not _has_told_offset(peer) and not peer.is_failing for peer in self._watched
        )
        if awaits_replica != self._awaits_replica:
            self._awaits_replica = awaits_replica
            topology.reconsider()
        if self._fuller and not myself.traits & wire.YIELDING:
            self._host.report(
                "demoted",
                f"Restarted at offset {self._loaded_offset}, behind replica "
                f"{self._fuller[0].label()} at {self._fuller[0].offset}: yielding to it",
            )
        topology.set_trait(wire.YIELDING, bool(self._fuller))
        if any(not peer.traits & wire.OURS for peer in self._fuller):
            self._resign()

    def _resign(self) -> None:
        """Redis's replicas stand only when their master has failed, so say that it has."""
        if self._agenda.is_due(self._resigned_ms + self._config.cluster_node_timeout // 2):
            self._resigned_ms = self._host.clock.monotonic_ms()
            message = self._bus.compose(wire.FAIL, self._topology.myself.id)
            self._bus.send_to_each(self._topology.others(), message)

    def may_serve(self) -> bool:
        return not self._fuller and not self._awaits_replica

    def refuse_sync(self, request: SyncRequest) -> str | None:
        asking = [peer for peer in self._watched if self._is_from(peer, request)]
        for peer in asking:
            if request.history_id != b"?":
                peer.offset = request.offset
        if self._watched:
            self._compare_replicas()
        if self._fuller or not all(_has_told_offset(peer) for peer in asking):
            return "LOADING This master has restarted and may hold less than its replica"
        self._watched = [peer for peer in self._watched if peer not in asking]
        return None

    def _is_from(self, peer: Peer, request: SyncRequest) -> bool:
        if request.node_id:
            return request.node_id == peer.id
        return request.ip == peer.ip and request.port in (peer.tcp_port, peer.tls_port)

    def objection_to_standing(self, invited: bool) -> str:
        if self._is_poorer_than_yielding_master():
            return "Its master is yielding to a replica with more data."
        config = self._config
        factor = config.cluster_replica_validity_factor
        if invited or not factor:
            return ""
        age_ms = self._replication.data_age_ms()
        # The master's silence while its failure was being detected does not count.
        limit_ms = config.repl_ping_replica_period * 1000 + config.cluster_node_timeout * (
            factor + 1
        )
        if age_ms < 0 or age_ms > limit_ms or self._topology.holds_foreign_data:
            return (
                "Disconnected from master for longer than allowed. "
                "Please check the 'cluster-replica-validity-factor' configuration option."
            )
        return ""

    def _is_poorer_than_yielding_master(self) -> bool:
        """Every replica hears the invitation, and this one would wipe both better copies."""
        master = self._topology.myself.master
        offset = self._replication.offset()
        if master is None or not master.traits & wire.YIELDING or offset > master.offset:
            return False
        # Expiring keys move the master's offset too, so the fullest replica may be below it.
        return not offset or any(
            peer.offset > offset for peer in master.replicas if peer is not self._topology.myself
        )

    def replicas_have(self, position: int, waited_ms: int) -> bool:
        failed = {peer.id for peer in self._topology.myself.replicas if peer.flags & FAILED}
        return waited_ms >= _REPLICA_WAIT_MS or all(
            replica.acked_offset >= position
            for replica in self._replication.replicas
            if replica.online and replica.node_id not in failed
        )

    def before_demotion(self, changes_shard: bool) -> None:
        self.reset()

    def reset(self) -> None:
        self._replication.node_id = self._topology.myself.id
        self._watched = []
        self._fuller = []
        self._topology.set_trait(wire.YIELDING, False)


def _has_told_offset(peer: Peer) -> bool:
    return peer.pong_ms != 0 and not peer.traits & wire.LOADING
