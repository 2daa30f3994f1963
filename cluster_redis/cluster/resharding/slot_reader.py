"""Reads the keys of some slots in batches, and again each key that changes meanwhile."""

from typing import Final

from cluster_redis.cluster.slot_sets import each
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.executor import CommandObserver
from cluster_redis.engine.flags import WRITE
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.journal import KeyListener
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.persistence.rdb.payload import dump_value
from cluster_redis.text.numbers import format_int

_BATCH_KEYS: Final = 500
_BATCH_BYTES: Final = 256 * 1024
_MAX_PASSES: Final = 8  # After these, clients are taken to write faster than the keys can be sent.


class _Changes(KeyListener):
    def __init__(self, slots: list[int]) -> None:
        self.keys: dict[bytes, None] = {}
        self._slots = set(slots)

    def on_change(self, db_index: int, key: bytes) -> None:
        if key_slot(key) in self._slots:
            self.keys[key] = None


class _Writes(CommandObserver):
    """Some writes, such as those to a consumer group, are not told to key listeners."""

    def __init__(self, changes: _Changes) -> None:
        self._changes = changes

    def after(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: int
    ) -> None:
        if command.flags & WRITE:
            for position in command.key_positions(argv):
                self._changes.on_change(0, argv[position])


class SlotReader:
    def __init__(self, engine: Engine, slots: int) -> None:
        self._engine = engine
        self._db = engine.keyspace.dbs[0]
        self._store = self._db.store
        self._unread_slots = each(slots)
        self._queue: list[bytes] = []
        self._passes = 0
        self._changes = _Changes(self._unread_slots)
        self._writes = _Writes(self._changes)
        engine.keyspace.journal.listen(self._changes)
        engine.executor.observe(self._writes)

    def close(self) -> None:
        self._engine.keyspace.journal.unlisten(self._changes)
        self._engine.executor.unobserve(self._writes)

    def was_flushed(self) -> bool:
        return self._db.store is not self._store

    def is_nearly_done(self) -> bool:
        if self._unread_slots or self._queue:
            return False
        table = self._store.table
        positions = [table.find(key) for key in self._changes.keys]
        lag_bytes = sum(table.memory_at(at) for at in positions if at != ABSENT)
        limit = self._engine.config.cluster_slot_migration_handoff_max_lag_bytes
        return lag_bytes <= limit or self._passes >= _MAX_PASSES

    def next_batch(self) -> list[bytes]:
        """Name, deadline and payload of each key in turn. Empty when there is nothing to send."""
        store = self._store
        words: list[bytes] = []
        size = 0
        while len(words) < 3 * _BATCH_KEYS and size < _BATCH_BYTES and self._refill(not words):
            key = self._queue.pop()
            self._changes.keys.pop(key, None)
            at = store.table.find(key)
            if at == ABSENT:
                words += [key, b"0", b""]
            else:
                payload = dump_value(store.value_at(at), self._engine.config)
                words += [key, format_int(store.deadline_at(at)), payload]
                size += len(payload)
        return words

    def _refill(self, may_start_pass: bool) -> bool:
        while not self._queue and self._unread_slots:
            self._queue = self._store.keys_in_slot(self._unread_slots.pop(), self._store.size())
        if not self._queue and may_start_pass:
            self._queue = list(self._changes.keys)
            self._passes += 1
        return bool(self._queue)
