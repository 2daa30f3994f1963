"""The destination's end of an atomic slot migration, which drives it."""

from collections import deque
from typing import Final

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.resharding import tasks
from cluster_redis.cluster.resharding.handover import Handover
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.resharding.tasks import Task, Tasks, tell
from cluster_redis.cluster.resharding.trimmer import Trimmer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import format_slots, holds
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.persistence.rdb.footer import unseal
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.payload import load_value
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import to_text
from cluster_redis.text.numbers import to_int
from cluster_redis.values.base import NO_DEADLINE

_RETRY_MS: Final = 200


class Importer:
    """The slots being filled are part of the replicated state, so a successor resumes the task."""

    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        bus: Bus,
        registry: Tasks,
        handover: Handover,
        move_log: MoveLog,
        trimmer: Trimmer,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._engine = engine
        self._clock = engine.host.clock
        self._db = engine.keyspace.dbs[0]
        self._topology = topology
        self._bus = bus
        self._tasks = registry
        self._handover = handover
        self._move_log = move_log
        self._trimmer = trimmer
        self._rules = rules
        self._agenda = agenda
        self._task: Task | None = None
        self._link: BusLink | None = None
        self._inbox: deque[list[bytes]] = deque()
        self._retry_ms = 0
        self._store = self._db.store
        # From READY until the source answers, the keys here may be the only copy.
        self._may_be_handed = False

    def source_of(self, slots: int) -> Peer:
        """Raises `CommandError` if the slots cannot be imported."""
        topology = self._topology
        owners = topology.owners_of(slots)
        if slots & ~topology.assigned:
            raise CommandError("ERR slot has no owner")
        if len(owners) > 1:
            raise CommandError("ERR slots belong to different source nodes")
        if owners[0] is topology.myself:
            raise CommandError("ERR this node is already the owner of the slot range")
        if owners[0].runs_redis:
            raise CommandError(
                "ERR CLUSTER MIGRATION needs both nodes to run cluster-redis; "
                "use CLUSTER SETSLOT and MIGRATE"
            )
        return owners[0]

    def start(self, slots: int) -> Task:
        topology = self._topology
        source = self.source_of(slots)
        self._trimmer.reclaim(slots)
        topology.moves.staged = slots
        topology.changed()
        self._move_log.share()
        task = self._begin(slots, may_be_handed=False)
        task.source = source.id
        return task

    def _begin(self, slots: int, may_be_handed: bool) -> Task:
        task = self._task = self._tasks.begin(self._topology.new_id(), "import", slots)
        task.destination = self._topology.myself.id
        self._may_be_handed = may_be_handed
        self._retry_ms = 0
        return task

    def on_message(self, link: BusLink, words: list[bytes]) -> None:
        if link is self._link:
            self._inbox.append(words)
            self._agenda.soon()

    def step(self) -> None:
        topology = self._topology
        staged = topology.moves.staged if topology.myself.is_master else 0
        if self._task is not None and self._task.slots != staged:
            self._end("canceled", "the node's role or slots have changed")
        if not staged or not self._rules.may_serve() or self._engine.keyspace.view.writes_paused:
            return
        if self._tasks.active is None:
            self._begin(staged, may_be_handed=True)
        task = self._task
        if task is None:
            return
        if not staged & ~topology.myself.slots:
            # The former master had been handed them, and said so on the bus but not in the stream.
            self._complete(task, None)
        elif self._inbox:
            self._engine.executor.read_clock()
            self._handle(task, self._inbox.popleft())
            self._engine.executor.end_step(atomic=False)
            self._agenda.soon()
        elif self._link is None:
            if self._agenda.is_due(self._retry_ms):
                self._connect(task)
        elif self._link.is_closed or (self._link.peer is not None and self._link.peer.is_failing):
            self._fail(task, "the link to the source was lost")

    def _connect(self, task: Task) -> None:
        try:
            source = self.source_of(task.slots)
        except CommandError as error:
            self._fail(task, to_text(error.reply.message.removeprefix(b"ERR ")))
            return
        if not source.ip:
            self._fail(task, "the source has no address")
            return
        task.retries += task.started_ms >= 0
        task.source, task.state, task.started_ms = source.id, "connecting", self._clock.wall_ms()
        self._link = self._bus.dial(source)
        tell(self._bus, self._link, [tasks.START, task.id, format_slots(task.slots, ",").encode()])

    def _handle(self, task: Task, words: list[bytes]) -> None:
        link = self._link
        assert link is not None
        if words[0] == tasks.COPYING:
            self._may_be_handed = False
            self._store = self._db.store
            self._trimmer.delete(task.slots)
            task.state, task.last_error = "rdbchannel-transfer", ""
        elif words[0] == tasks.KEYS:
            try:
                self._apply(task, words[1:])
            except CorruptData as error:
                self._fail(task, f"a key could not be loaded: {error}")
            else:
                tell(self._bus, link, [tasks.APPLIED])
        elif words[0] == tasks.END:
            task.state = "wait-stream-eof"
            self._move_log.when_replicated(lambda is_master: self._declare_ready(task, link))
        elif words[0] == tasks.HANDED:
            self._complete(task, link.peer)
        else:
            self._fail(task, to_text(words[-1][:200]))

    def _complete(self, task: Task, source: Peer | None) -> None:
        self._handover.take(task.slots, source)
        self._end("completed")

    def _apply(self, task: Task, words: list[bytes]) -> None:
        db = self._db
        keyspace = self._engine.keyspace
        for at in range(0, len(words) - 2, 3):
            key, deadline_ms, payload = words[at], to_int(words[at + 1]), words[at + 2]
            body = unseal(payload) if payload else b""
            if body is None or deadline_ms is None or not holds(task.slots, key_slot(key)):
                raise CorruptData("it is damaged, or in the wrong slot")
            value = load_value(body, self._engine.config) if payload else None
            db.discard(key)
            if value is None:
                keyspace.propagation.emit(db.index, [b"DEL", key])
            else:
                db.store.load(key, value, deadline_ms, keyspace.view.new_stamp())
                expiry = b"0" if deadline_ms == NO_DEADLINE else b"%d" % max(deadline_ms, 1)
                argv = [b"RESTORE", key, expiry, payload, b"REPLACE", b"ABSTTL"]
                keyspace.propagation.emit(db.index, argv)
            keyspace.journal.dirty += 1

    def _declare_ready(self, task: Task, link: BusLink) -> None:
        if link is not self._link or not self._topology.myself.is_master:
            return
        if self._db.store is not self._store:
            self._fail(task, "the database was flushed")
            return
        self._may_be_handed = True
        tell(self._bus, link, [tasks.READY])

    def _fail(self, task: Task, reason: str) -> None:
        if reason != task.last_error:
            self._engine.host.log.warning(f"Import task {task.id.decode()} failed: {reason}")
        task.state, task.last_error = "failed", reason
        self._retry_ms = self._clock.monotonic_ms() + _RETRY_MS
        self._disconnect()

    def cancel(self, reason: str) -> bool:
        task = self._task
        if task is None or self._may_be_handed:
            return False
        self._trimmer.delete(task.slots)
        self._topology.moves.staged = 0
        self._topology.changed()
        self._move_log.share()
        self._end("canceled", reason)
        return True

    def _end(self, state: str, error: str = "") -> None:
        self._task = None
        self._disconnect()
        self._tasks.end(state, error)

    def _disconnect(self) -> None:
        if self._link is not None:
            self._bus.drop(self._link)
        self._link = None
        self._inbox.clear()
