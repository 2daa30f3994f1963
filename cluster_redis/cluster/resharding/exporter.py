"""The source's end of an atomic slot migration."""

from typing import Final

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.ownership import Ownership
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.resharding import tasks
from cluster_redis.cluster.resharding.handover import Handover
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.resharding.slot_reader import SlotReader
from cluster_redis.cluster.resharding.tasks import Task, Tasks, tell
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import parse_slots, set_of
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Malformed, checked_id
from cluster_redis.engine.parts import Engine

_PURPOSE: Final = "slot migration"
_BATCHES_IN_FLIGHT: Final = 4

_COPYING: Final = "send-bulk-and-stream"
_DRAINING: Final = "handoff-prep"
_AWAITING_READY: Final = "handoff"
_HANDED: Final = "stream-eof"


class _Export:
    def __init__(self, task: Task, link: BusLink, receiver: Peer, reader: SlotReader) -> None:
        self.task = task
        self.link = link
        self.receiver = receiver
        self.reader = reader
        self.in_flight = 0
        self.paused_ms = 0
        self.is_receiver_ready = False


class Exporter:
    """It copies while clients write, pauses them for the last changes, then gives the slots up."""

    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        bus: Bus,
        registry: Tasks,
        handover: Handover,
        move_log: MoveLog,
        ownership: Ownership,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._engine = engine
        self._clock = engine.host.clock
        self._topology = topology
        self._bus = bus
        self._tasks = registry
        self._handover = handover
        self._move_log = move_log
        self._ownership = ownership
        self._rules = rules
        self._agenda = agenda
        self._export: _Export | None = None

    def on_message(self, link: BusLink, sender: Peer, words: list[bytes]) -> None:
        export = self._export
        if words[0] == tasks.START and len(words) == 3:
            try:
                slots = parse_slots(words[2].decode().split(","))
            except ValueError as error:
                raise Malformed(str(error)) from None
            self._start(link, sender, checked_id(words[1]), slots)
        elif export is not None and link is export.link:
            export.in_flight -= words[0] == tasks.APPLIED
            export.is_receiver_ready = words[0] == tasks.READY
        self._agenda.soon()

    def _start(self, link: BusLink, receiver: Peer, task_id: bytes, slots: int) -> None:
        topology = self._topology
        owners = topology.owners_of(slots)
        was_given = not slots & ~topology.moves.all_given() and topology.myself.is_master
        if was_given and owners and all(owner.shard_id == receiver.shard_id for owner in owners):
            self._confirm_handover(link)
            return
        refusal = self._obstacle(slots)
        if self._tasks.active is not None:
            refusal = "another slot migration is in progress"
        if refusal:
            tell(self._bus, link, [tasks.REFUSED, refusal.encode()])
            return
        task = self._tasks.begin(task_id, "migrate", slots)
        task.source, task.destination = topology.myself.id, receiver.id
        task.state, task.started_ms = _COPYING, self._clock.wall_ms()
        self._export = _Export(task, link, receiver, SlotReader(self._engine, slots))
        tell(self._bus, link, [tasks.COPYING])

    def _obstacle(self, slots: int) -> str:
        topology = self._topology
        if slots & ~topology.claimed_by(topology.myself) or not self._rules.may_serve():
            return "the source does not serve these slots"
        if slots & set_of(topology.moves.migrating):
            return "all slot states must be STABLE to start a slot migration task."
        return "" if self._rules.refuse_write() is None else "the source has too few replicas"

    def _confirm_handover(self, link: BusLink) -> None:
        def confirm(is_master: bool) -> None:
            if is_master:
                tell(self._bus, link, [tasks.HANDED])

        self._move_log.when_replicated(confirm)

    def step(self) -> None:
        export = self._export
        if export is None:
            return
        task = export.task
        if task.state == _HANDED:
            self._await_claim(export)
            return
        timeout_ms = self._engine.config.cluster_slot_migration_write_pause_timeout
        failure = self._obstacle(task.slots)
        if export.link.is_closed or export.receiver.removed:
            failure = "the link to the destination was lost"
        elif export.reader.was_flushed():
            failure = "the database was flushed"
        elif export.paused_ms and self._agenda.is_due(export.paused_ms + timeout_ms):
            failure = "the destination did not take over before the write pause timed out"
        if failure:
            self._end(export, "failed", failure)
        elif task.state != _AWAITING_READY:
            self._copy(export)
        elif export.is_receiver_ready:
            self._hand_over(export)

    def _copy(self, export: _Export) -> None:
        if export.in_flight >= _BATCHES_IN_FLIGHT:
            return
        if export.task.state == _COPYING and export.reader.is_nearly_done():
            if export.in_flight:
                return  # Clients should not wait while the destination works off its backlog.
            export.task.state, export.paused_ms = _DRAINING, self._clock.monotonic_ms()
            self._engine.pauses.pause(_PURPOSE, None)
        self._agenda.soon()
        batch = export.reader.next_batch()
        if batch:
            export.in_flight += 1
            tell(self._bus, export.link, [tasks.KEYS, *batch])
        elif export.task.state == _DRAINING:
            export.task.state = _AWAITING_READY
            tell(self._bus, export.link, [tasks.END])

    def _hand_over(self, export: _Export) -> None:
        export.task.state = _HANDED
        export.task.write_pause_ms = self._clock.monotonic_ms() - export.paused_ms
        export.reader.close()
        self._handover.give(export.task.slots, export.receiver)
        self._move_log.share()
        self._engine.executor.end_step()
        self._engine.pauses.lift(_PURPOSE)
        self._confirm_handover(export.link)

    def _await_claim(self, export: _Export) -> None:
        topology = self._topology
        is_claimed = not topology.disowned & export.task.slots
        if is_claimed or not topology.myself.is_master:
            self._end(export, "completed")
            for owner in topology.owners_of(export.task.slots)[:1]:
                self._ownership.follow_if_emptied(owner)

    def cancel(self, reason: str) -> bool:
        export = self._export
        if export is None or export.task.state == _HANDED:
            return False
        self._end(export, "canceled", reason)
        return True

    def _end(self, export: _Export, state: str, error: str = "") -> None:
        self._export = None
        export.reader.close()
        self._engine.pauses.lift(_PURPOSE)
        if error:
            self._bus.drop(export.link)
        self._tasks.end(state, error)
