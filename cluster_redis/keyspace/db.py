"""One numbered database, as commands see it: expired keys are gone, and changes are journalled."""

from typing import Final, final

from mypy_extensions import i64

from cluster_redis.keyspace.events import (
    EVENT_EVICTED,
    EVENT_EXPIRED,
    EVENT_GENERIC,
    EVENT_KEY_MISS,
    EVENT_NEW,
    EVENT_OVERWRITTEN,
    EVENT_STRING,
    EVENT_TYPE_CHANGED,
)
from cluster_redis.keyspace.journal import Journal
from cluster_redis.keyspace.propagation import Propagation
from cluster_redis.keyspace.store import Store
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.keyspace.view import KeyspaceStats, View
from cluster_redis.resp.errors import wrong_type
from cluster_redis.values.base import NO_DEADLINE, Stored, Value, type_name_of
from cluster_redis.values.strings import StringBuffer

KEEP_DEADLINE: Final = -2


@final
class Db:
    """A write is a lookup, then `add`, `put` or a change in place, then `changed`."""

    def __init__(
        self,
        index: int,
        store: Store,
        view: View,
        journal: Journal,
        propagation: Propagation,
        stats: KeyspaceStats,
    ) -> None:
        self.index = index
        self.store = store
        self.view = view
        self._journal = journal
        self._propagation = propagation
        self._stats = stats

    def size(self) -> int:
        return self.store.table.size

    def locate(self, key: bytes) -> i64:
        """The position in `store` of a key that has not expired, or `ABSENT`."""
        store = self.store
        at = store.table.find(key)
        if at != ABSENT and store.deadlines.size and self.is_expired_at(at):
            if self.view.may_delete_expired():
                self.expire_at(at, key)
            return ABSENT
        return at

    def is_expired_at(self, at: i64) -> bool:
        return self.view.is_expired(self.store.deadlines.deadline_of(at))

    def locate_for_read(self, key: bytes) -> i64:
        """As `locate`, counting a hit or a miss."""
        at = self.locate(key)
        if at == ABSENT:
            self._stats.keyspace_misses += 1
            self._journal.notify(EVENT_KEY_MISS, b"keymiss", self.index, key)
        else:
            self._stats.keyspace_hits += 1
        return at

    def read(self, key: bytes) -> Stored | None:
        at = self.locate_for_read(key)
        if at == ABSENT:
            return None
        if self.view.touches and not self.view.by_modification:
            self.touch_at(at)
        return self.store.table.value_at(at)

    def for_write(self, key: bytes) -> Stored | None:
        at = self.locate(key)
        if at == ABSENT:
            return None
        if self.view.touches:
            self.touch_at(at)
        return self.store.table.value_at(at)

    def peek(self, key: bytes) -> Stored | None:
        """A lookup that is neither counted nor a use of the key."""
        at = self.locate(key)
        return None if at == ABSENT else self.store.table.value_at(at)

    def contains(self, key: bytes) -> bool:
        """Whether the key is there and unexpired. It changes nothing, so guards may ask."""
        at = self.store.table.find(key)
        return at != ABSENT and not self.is_expired_at(at)

    def buffer_for_write(self, key: bytes) -> StringBuffer | None:
        """The string at `key`, in the form that can be changed in place."""
        value = self.for_write(key)
        if value is None or isinstance(value, StringBuffer):
            return value
        if not isinstance(value, bytes):
            raise wrong_type()
        buffer = StringBuffer(bytearray(value))
        self.store.replace(self.store.table.find(key), key, buffer)
        return buffer

    def touch_at(self, at: i64) -> None:
        table = self.store.table
        table.set_stamp(at, self.view.used_stamp(table.stamp_at(at)))

    def add(self, key: bytes, value: Stored) -> i64:
        """Store a key that a lookup has just found absent."""
        store = self.store
        if store.deadlines.size:
            hidden = store.table.find(key)
            if hidden != ABSENT:
                self.expire_at(hidden, key)
        at = store.insert(key, value)
        store.table.set_stamp(at, self.view.new_stamp())
        self._journal.notify(EVENT_NEW, b"new", self.index, key)
        return at

    def put(self, key: bytes, value: Stored, deadline_ms: int = NO_DEADLINE) -> None:
        """Store a key, over any value that it has. The deadline may be `KEEP_DEADLINE`."""
        at = self.locate(key)
        if at != ABSENT and self._journal.event_mask & (EVENT_OVERWRITTEN | EVENT_TYPE_CHANGED):
            self.notify_overwritten(key, self.store.table.value_at(at), value)
        at = self.update_at(at, key, value)
        if deadline_ms >= 0 or (deadline_ms == NO_DEADLINE and self.store.deadlines.size):
            self.store.set_deadline(at, deadline_ms)

    def update_at(self, at: i64, key: bytes, value: Stored) -> i64:
        """Store the next state of a value, at what `locate` has just returned."""
        if at == ABSENT:
            return self.add(key, value)
        self.store.replace(at, key, value)
        if self.view.touches:
            self.touch_at(at)
        return at

    def notify_overwritten(self, key: bytes, old: Stored, new: Stored) -> None:
        self.notify(EVENT_OVERWRITTEN, b"overwritten", key)
        if type_name_of(old) != type_name_of(new):
            self.notify(EVENT_TYPE_CHANGED, b"type_changed", key)

    def changed(
        self,
        key: bytes,
        value: Stored,
        event: bytes,
        count: int = 1,
        subkeys: list[bytes] | None = None,
    ) -> None:
        """Journal `count` changes to the value at `key`, and delete the key if that emptied it.

        `event` is notified in the class of the value's type, unless it is empty.
        """
        journal = self._journal
        if journal.event_mask and event:
            kind = EVENT_STRING if isinstance(value, bytes) else value.event_class()
            journal.notify(kind, event, self.index, key, subkeys)
        if not isinstance(value, bytes):
            if not value.is_spent():
                self.store.recount(key, value)
            elif self.discard(key):
                journal.notify(EVENT_GENERIC, b"del", self.index, key)
        journal.dirty += count
        journal.key_changed(self.index, key)

    def changed_generic(self, key: bytes, event: bytes) -> None:
        """Journal a change that is the same for every type, such as `expire` or `restore`."""
        self._journal.dirty += 1
        self._journal.key_changed(self.index, key)
        self._journal.notify(EVENT_GENERIC, event, self.index, key)

    def changed_without_count(self, key: bytes) -> None:
        """Tell WATCH, tracking and waiters of a change that is counted under another key."""
        self._journal.key_changed(self.index, key)

    def changed_quietly(self, key: bytes, value: Value, count: int = 1) -> None:
        """A change that is saved and replicated, but that WATCH, tracking and waiters ignore."""
        self.store.recount(key, value)
        self._journal.dirty += count

    def wake(self, key: bytes) -> None:
        """Have the clients that wait for a key run their commands again."""
        for listener in self._journal.listeners:
            listener.on_ready(self.index, key)

    def notify(
        self, kind: int, event: bytes, key: bytes, subkeys: list[bytes] | None = None
    ) -> None:
        self._journal.notify(kind, event, self.index, key, subkeys)

    def delete(self, key: bytes) -> bool:
        """Delete a key and journal it as `del`. False if it was absent."""
        at = self.locate(key)
        if at == ABSENT:
            return False
        self.store.remove(at, key)
        self.changed_generic(key, b"del")
        return True

    def discard(self, key: bytes) -> bool:
        """Remove a key, expired or not, leaving the journal to the caller."""
        at = self.store.table.find(key)
        if at != ABSENT:
            self.store.remove(at, key)
        return at != ABSENT

    def deadline(self, key: bytes) -> int:
        at = self.store.table.find(key)
        return NO_DEADLINE if at == ABSENT else self.store.deadline_at(at)

    def set_deadline(self, key: bytes, deadline_ms: int) -> None:
        """Of a key that is present."""
        self.store.set_deadline(self.store.table.find(key), deadline_ms)

    def expire_at(self, at: i64, key: bytes) -> None:
        self._stats.expired_keys += 1
        self._drop(at, key, EVENT_EXPIRED, b"expired")

    def evict_at(self, at: i64) -> None:
        self._stats.evicted_keys += 1
        self._drop(at, self.store.key_at(at), EVENT_EVICTED, b"evicted")

    def _drop(self, at: i64, key: bytes, kind: int, event: bytes) -> None:
        self.store.remove(at, key)
        self._journal.notify(kind, event, self.index, key)
        self._journal.key_changed(self.index, key)
        self._propagation.emit(self.index, [b"DEL", key])

    def members_expired(self, key: bytes, value: Value, members: list[bytes]) -> None:
        """Journal and replicate that fields of a hash, now removed, had expired."""
        self._stats.expired_subkeys += len(members)
        self._propagation.emit(self.index, [b"HDEL", key] + members)
        self.changed(key, value, b"hexpired", 0, members)
