"""The moment at which a slot changes shard, at either end."""

from functools import partial

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.resharding.trimmer import Trimmer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import ALL_SLOTS, each, format_slots, set_of
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine


class Handover:
    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        move_log: MoveLog,
        trimmer: Trimmer,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._host = engine.host
        self._config = engine.config
        self._topology = topology
        self._move_log = move_log
        self._trimmer = trimmer
        self._rules = rules
        self._agenda = agenda
        self._was_master = False
        self._inherited = 0  # Being imported already when this node became a master.
        self._abandoned = 0
        self._abandoned_ms = 0

    def assume(self, slots: int) -> None:
        """Own slots that nobody has handed over."""
        topology = self._topology
        self._trimmer.reclaim(slots)
        if topology.moves.importing:
            for slot in each(slots):
                topology.moves.importing.pop(slot, None)
        topology.moves.staged &= ~slots
        topology.assign(slots, topology.myself)

    def take(self, slots: int, source: Peer | None) -> None:
        """Own slots whose keys have all arrived.

        The replicas are told before anyone else. Otherwise this node could die with the cluster
        believing that its shard has the slots, and its successor that it has not.
        """
        topology = self._topology
        self.assume(slots)
        if topology.bump_epoch():
            self._host.log.notice(f"configEpoch updated after importing {format_slots(slots, ',')}")
        if source is not None:
            topology.moves.note_taken(slots, source.shard_id)
        self._move_log.share_before_replies()
        if topology.myself.replicas:
            topology.withheld |= slots
            self._move_log.when_replicated(partial(self._announce, slots))

    def _announce(self, slots: int, is_master: bool) -> None:
        self._topology.withheld &= ~slots
        self._topology.reconsider()

    def give(self, slots: int, receiver: Peer) -> None:
        topology = self._topology
        topology.moves.forget_history(slots)
        topology.moves.note_given(slots, receiver.id)
        topology.assign(slots, receiver)
        topology.disowned |= slots

    def adopt_stray_keys(self) -> None:
        """At start-up, as Redis does: no key may lie in a slot that this node knows nothing of."""
        topology = self._topology
        moves = topology.moves
        if not topology.myself.is_master:
            return
        known = topology.myself.slots | moves.all_given() | moves.all_incoming()
        stray = self._trimmer.occupied(ALL_SLOTS & ~known)
        for slot in each(stray & topology.assigned):
            owner = topology.owners[slot]
            assert owner is not None
            moves.importing[slot] = owner.id
        if stray:
            self._host.log.notice(
                f"I have keys for slots {format_slots(stray, ',')}, which are not mine. "
                "Taking the unassigned ones, and setting the others to importing state."
            )
            topology.assign(stray & ~topology.assigned, topology.myself)
            topology.changed()

    def step(self) -> None:
        topology = self._topology
        is_master = topology.myself.is_master and self._rules.may_serve()
        if is_master and not self._was_master:
            self._inherited = set_of(topology.moves.importing)
        self._was_master = is_master
        if is_master and topology.moves.taken:
            self._forget_conceded()
        if is_master and self._inherited:
            self._finish_inherited()

    def _forget_conceded(self) -> None:
        topology = self._topology
        contested: dict[bytes, int] = {}
        for shard_id, slots in topology.moves.taken.items():
            claimed = topology.withheld
            for peer in topology.shard(shard_id):
                claimed |= 0 if peer is topology.myself else peer.advertised
            if slots & claimed & topology.myself.slots:
                contested[shard_id] = slots & claimed & topology.myself.slots
        if contested != topology.moves.taken:
            topology.moves.taken = contested
            topology.touched()

    def _finish_inherited(self) -> None:
        """Take slots that their source has let go of: the former master had been given them."""
        topology = self._topology
        self._inherited &= set_of(topology.moves.importing)
        abandoned = self._inherited & (topology.disowned | ~topology.assigned)
        if abandoned != self._abandoned:
            self._abandoned, self._abandoned_ms = abandoned, self._host.clock.monotonic_ms()
        if abandoned and self._agenda.is_due(
            self._abandoned_ms + self._config.cluster_node_timeout
        ):
            for slot in each(abandoned):
                self.take(1 << slot, topology.acting_master(topology.moves.importing[slot]))
