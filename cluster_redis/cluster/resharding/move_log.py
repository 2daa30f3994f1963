"""Keeps a master's open slots on its replicas, so that a migration survives a failover."""

from collections.abc import Callable
from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.moves import parse_moves
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.propagation import ANY_DB, TO_REPLICAS
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.replication.replication import Replication

# The option of CLUSTER SYNCSLOTS CONF in the stream, and the field of a full sync's snapshot.
STATE_NAME: Final = b"slot-moves"


class _Confirmation:
    def __init__(self, callback: Callable[[bool], None], now_ms: int) -> None:
        self.callback = callback
        self.since_ms = now_ms
        self.position = -1  # Known once the command that asked has been propagated.


class MoveLog:
    """The whole state travels in the replication stream, in order with the writes."""

    def __init__(
        self,
        engine: Engine,
        replication: Replication,
        topology: Topology,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._clock = engine.host.clock
        self._config = engine.config
        self._propagation = engine.keyspace.propagation
        self._executor = engine.executor
        self._replication = replication
        self._topology = topology
        self._rules = rules
        self._agenda = agenda
        self._shared = b""
        self._version = -1
        self._told: set[tuple[bytes, int]] = set()
        self._waiting: list[_Confirmation] = []
        self._is_share_due = False
        engine.output.before_replies(self._share_if_due)

    def state(self) -> bytes:
        fields = self._topology.moves.fields()
        return " ".join(f"{name}={text}" for name, text in fields.items()).encode()

    def share(self, again: bool = False) -> bool:
        """Put the state in the stream, as part of the present step. False if it is unchanged."""
        moves = self._topology.moves
        if moves.unsettled:
            moves.unsettled = {key for key in moves.unsettled if key_slot(key) in moves.migrating}
        state = self.state()
        if state == self._shared and not again:
            return False
        self._shared = state
        replicas = self._topology.myself.replicas
        # Redis has no use for it, and would log an error.
        if not replicas or not all(peer.runs_redis for peer in replicas):
            argv = [b"CLUSTER", b"SYNCSLOTS", b"CONF", STATE_NAME, state]
            self._propagation.emit(ANY_DB, argv, TO_REPLICAS)
        return True

    def share_before_replies(self) -> None:
        """Once for the whole turn: a pipeline may open thousands of slots, and the state grows."""
        self._is_share_due = True

    def _share_if_due(self) -> None:
        if self._is_share_due:
            self._is_share_due = False
            if self._topology.myself.is_master and self.share():
                self._executor.end_step()
                self._replication.serving.flush()

    def when_replicated(self, callback: Callable[[bool], None]) -> None:
        """Call once the replicas have all of the stream so far; with False, after a demotion."""
        self._waiting.append(_Confirmation(callback, self._clock.monotonic_ms()))
        self._agenda.soon()

    def on_ack(self) -> None:
        if self._waiting:
            self._agenda.soon()

    def step(self) -> None:
        topology = self._topology
        is_master = topology.myself.is_master
        self._share_if_due()
        if not is_master:
            self._told = set()
        elif self._rules.may_serve():
            must_repeat = self._has_doubtful_replica()
            if must_repeat or self._version != topology.version:
                self._version = topology.version
                self.share(must_repeat)
                self._executor.end_step()
        topology.set_trait(wire.HAS_MOVES, not is_master and not topology.moves.is_empty())
        self._confirm(is_master)

    def _has_doubtful_replica(self) -> bool:
        """One that has restarted or been demoted may resume the stream with another state."""
        topology = self._topology
        has_moves = not topology.moves.is_empty()
        concerned = {
            (peer.id, peer.boot)
            for peer in topology.myself.replicas
            if peer.traits & wire.OURS and (has_moves or peer.traits & wire.HAS_MOVES)
        }
        newcomers, self._told = concerned - self._told, concerned
        return bool(newcomers)

    def _confirm(self, is_master: bool) -> None:
        waiting, self._waiting = self._waiting, []
        for confirmation in waiting:
            if confirmation.position < 0:
                confirmation.position = self._replication.offset()
                self._replication.request_acks()
            waited_ms = self._clock.monotonic_ms() - confirmation.since_ms
            if not is_master or self._rules.replicas_have(confirmation.position, waited_ms):
                confirmation.callback(is_master)
            else:
                self._waiting.append(confirmation)

    def adopt(self, state: bytes) -> None:
        """Take over the master's state. Raises `ValueError`."""
        topology = self._topology
        master = topology.myself.master
        if master is None:
            return
        words = [word.partition("=") for word in state.decode().split()]
        moves = parse_moves({name: text for name, _, text in words})
        is_stored_part_same = moves.stored_part() == topology.moves.stored_part()
        gone = topology.moves.all_gone()
        returning = gone and gone & (moves.all_incoming() | moves.all_taken())
        # The state may be older than what the bus has said, or from a master that knows less.
        moves.lost = gone & ~returning & ~moves.all_given()
        topology.moves = moves
        self._shared = state
        topology.assign(moves.all_taken() & ~master.slots, master)
        for node_id, slots in moves.given.items():
            receiver = topology.acting_master(node_id)
            topology.assign(slots & master.slots, None if receiver is master else receiver)
        if is_stored_part_same and not returning:
            return
        # If a restart took a returning slot for gone, a promotion would delete its new keys.
        if returning or self._config.cluster_sync_replication:
            topology.changed()
        else:
            topology.touched()  # The master repeats it after a restart.
