"""The content of one database. It reads no clock and tells nobody of changes: `Db` does."""

import heapq
from typing import final

from mypy_extensions import i64

from cluster_redis.keyspace.deadlines import Deadlines
from cluster_redis.keyspace.slots import SlotIndex, key_slot
from cluster_redis.keyspace.table import ABSENT, Table
from cluster_redis.values.base import NO_DEADLINE, Stored, Value


@final
class Store:
    def __init__(self, by_slot: bool) -> None:
        self.table = Table()
        self.deadlines = Deadlines(self.table)
        self.memory: i64 = 0
        self.member_deadlines: dict[bytes, int] = {}  # Of keys with members that expire.
        self._member_queue: list[tuple[int, bytes]] = []  # A heap, with outdated items.
        self._by_slot = by_slot
        self._slots: SlotIndex | None = None

    def size(self) -> int:
        return self.table.size

    def key_at(self, at: i64) -> bytes:
        """Positions run from 0 to `size() - 1`."""
        return self.table.key_at(at)

    def value_at(self, at: i64) -> Stored:
        return self.table.value_at(at)

    def deadline_at(self, at: i64) -> int:
        return self.deadlines.deadline_of(at)

    def insert(self, key: bytes, value: Stored) -> i64:
        """Add a key that is absent."""
        if not isinstance(value, bytes):
            self._admit(key, value)
        at = self.table.insert(key, value)
        self.memory += self.table.memory_at(at)
        if self._by_slot:
            if self._slots is None:
                self._slots = SlotIndex()
            self._slots.add(at, key_slot(key))
        return at

    def replace(self, at: i64, key: bytes, value: Stored) -> None:
        table = self.table
        before = table.memory_at(at)
        if self.member_deadlines:
            self.member_deadlines.pop(key, None)
        if not isinstance(value, bytes):
            self._admit(key, value)
        table.replace(at, key, value)
        self.memory += table.memory_at(at) - before

    def remove(self, at: i64, key: bytes) -> None:
        table = self.table
        self.memory -= table.memory_at(at)
        if self.member_deadlines:
            self.member_deadlines.pop(key, None)
        self.deadlines.clear(at)
        table.remove_at(at)
        if at < table.size:
            self.deadlines.moved_to(at)
        if self._slots is not None:
            self._slots.remove(at, table.size)

    def set_deadline(self, at: i64, deadline_ms: int) -> None:
        if deadline_ms == NO_DEADLINE:
            self.deadlines.clear(at)
        else:
            self.deadlines.set(at, max(deadline_ms, 0))

    def recount(self, key: bytes, value: Value) -> None:
        """Catch up with a stored value that was changed in place."""
        before = value.counted_bytes
        self._admit(key, value)
        self.memory += value.counted_bytes - before

    def _admit(self, key: bytes, value: Value) -> None:
        value.counted_bytes = value.memory()
        deadline_ms = value.next_member_deadline()
        known = self.member_deadlines
        if deadline_ms == NO_DEADLINE:
            if known:
                known.pop(key, None)
        elif known.get(key) != deadline_ms:
            known[key] = deadline_ms
            heapq.heappush(self._member_queue, (deadline_ms, key))
            if len(self._member_queue) > 2 * len(known) + 64:
                self._member_queue = [(when, name) for name, when in known.items()]
                heapq.heapify(self._member_queue)

    def key_with_due_members(self, now_ms: int) -> bytes | None:
        queue = self._member_queue
        while queue and queue[0][0] < now_ms:
            deadline_ms, key = queue[0]
            if self.member_deadlines.get(key) == deadline_ms:
                return key
            heapq.heappop(queue)
        return None

    def count_in_slot(self, slot: int) -> int:
        return 0 if self._slots is None else self._slots.count(slot)

    def keys_in_slot(self, slot: int, limit: int) -> list[bytes]:
        if self._slots is None:
            return []
        return [self.table.key_at(at) for at in self._slots.positions(slot, limit)]

    def load(self, key: bytes, value: Stored, deadline_ms: int, stamp: int) -> bool:
        """Add a key from a snapshot, with a stamp from `View`. False if it is there already."""
        if self.table.find(key) != ABSENT:
            return False
        at = self.insert(key, value)
        self.table.set_stamp(at, stamp)
        if deadline_ms != NO_DEADLINE:
            self.set_deadline(at, deadline_ms)
        return True
