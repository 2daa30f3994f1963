"""Becoming the master that a shard's record names, and keeping the record true afterwards."""

from typing import Final

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.sync.council import Council
from cluster_redis.cluster.sync.fitness import Fitness
from cluster_redis.cluster.sync.in_sync_set import InSyncSet
from cluster_redis.cluster.sync.records import Record, id_of
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine

_REBID_MS: Final = (100, 300)
_FORCED_LEAD: Final = 1 << 16  # Outbids ballots that a cut-off node has not heard of.


class Leadership:
    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        council: Council,
        fitness: Fitness,
        in_sync: InSyncSet,
        agenda: Agenda,
    ) -> None:
        self.member = b""  # This node's name in records.
        self.is_leading = False
        self.is_below_floor = False
        self._host = engine.host
        self._config = engine.config
        self._output = engine.output
        self._topology = topology
        self._council = council
        self._fitness = fitness
        self._in_sync = in_sync
        self._agenda = agenda
        self._rebid_ms = 0
        self._is_admitted = False
        self._asked_with_slots = False

    def bid(self) -> None:
        """Ask for the promise, unless this node holds it or has only just been outbid."""
        if not self._council.holds_promise() and self._agenda.is_due(self._rebid_ms):
            self._rebid_ms = self._host.clock.monotonic_ms() + self._host.random.randint(*_REBID_MS)
            self._council.prepare()

    def advance_claim(self) -> bool:
        """Go on from `Council.prepare`. True once this node leads."""
        council = self._council
        record = council.record()
        if record is None or not council.is_prepared():
            return False
        myself = self._topology.myself
        if council.proposal is None:
            if not self._fitness.is_fit(myself, record):
                return False
            kept = [member for member in self._replicas_in(record) if self._can_keep_up(member)]
            council.propose([self.member, *kept], [myself.id, *record.holders], record.seated)
        decided = council.take_decision()
        if decided is None:
            return False
        # The round has also brought in all that the former holders of the seat had agreed to.
        self._lead(council.write(list(decided.members), [myself.id], decided.seated))
        return True

    def _can_keep_up(self, member: bytes) -> bool:
        peer = self._topology.find(id_of(member))
        return peer is not None and not peer.is_failing and self._fitness.is_intact(member)

    def force_claim(self) -> None:
        record = self._council.record()
        self._council.prepare(_FORCED_LEAD)
        seated = record is not None and record.seated
        self._lead(self._council.write([self.member], [self._topology.myself.id], seated))

    def lead_new_shard(self) -> None:
        """Without a record no replica can be elected, so there is nobody to wait for."""
        self._lead(None)

    def _lead(self, record: Record | None) -> None:
        self.is_leading = True
        self._is_admitted = record is not None and record.seated
        self._in_sync.restart([] if record is None else self._replicas_in(record))
        self._output.add_gate(self._in_sync)
        self._topology.reconsider()

    def stand_down(self) -> None:
        self.is_leading = False
        self._council.give_up()
        self._topology.reconsider()

    def close_gate(self) -> None:
        """This node is no longer a master: what it holds back will never be confirmed."""
        self._output.abort_held()
        self._output.remove_gate(self._in_sync)

    def _replicas_in(self, record: Record) -> list[bytes]:
        return [member for member in record.members if id_of(member) != self._topology.myself.id]

    def maintain(self) -> None:
        council = self._council
        myself = self._topology.myself
        decided = council.take_decision()
        if decided is not None:
            self._adopt(decided)
        sound, lost = self._in_sync.review()
        floor = self._config.min_replicas_to_write
        wanted = sorted(sound + lost[: max(floor - len(sound), 0)])
        self._enforce_floor(sound, lost, floor)

        self._is_admitted = self._is_admitted and bool(myself.slots)
        record = council.record()
        is_seat_right = (record is not None and record.seated) == bool(myself.slots)
        is_recorded = record is None or self._replicas_in(record) == wanted
        is_decided = wanted == self._in_sync.decided and set(lost).issubset(wanted)
        if is_decided and is_recorded and is_seat_right:
            return
        self.bid()
        if council.proposal is None and council.is_prepared():
            self._asked_with_slots = bool(myself.slots)
            self._in_sync.propose(wanted)
            council.propose([self.member, *wanted], [myself.id], self._is_admitted)

    def _adopt(self, record: Record) -> None:
        replicas = self._replicas_in(record)
        if replicas != self._in_sync.decided:
            names = ", ".join(id_of(member).decode() for member in replicas) or "none"
            self._host.report("synced", f"In-sync replicas are now: {names}")
        self._in_sync.decide(replicas)
        self._is_admitted = self._asked_with_slots

    def _enforce_floor(self, sound: list[bytes], lost: list[bytes], floor: int) -> None:
        """Below `min-replicas-to-write`, lost replicas stay named and writes are refused."""
        in_sync = self._in_sync
        is_below = sum(member in sound for member in in_sync.decided) < floor
        must_excuse = is_below and bool(lost)
        if must_excuse and not in_sync.is_excusing:
            # The writes that wait can never be acknowledged, and must not hold up reads.
            self._host.log.warning("Too few replicas are in sync for min-replicas-to-write")
            self._output.abort_held()
        in_sync.is_excusing = must_excuse
        if is_below != self.is_below_floor:
            self.is_below_floor = is_below
            self._topology.reconsider()
