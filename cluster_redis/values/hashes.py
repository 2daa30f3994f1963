"""Hashes, whose fields may expire one by one."""

from typing import Final, final

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.events import EVENT_HASH
from cluster_redis.resp.errors import wrong_type
from cluster_redis.values.base import NO_DEADLINE, Stored
from cluster_redis.values.collection import Collection, all_within, total_length
from cluster_redis.values.ranking import Ranking

_OVERHEAD: Final = 200
_FIELD_OVERHEAD: Final = 128
_DEADLINE_OVERHEAD: Final = 112


@final
class _FieldDeadlines:
    """Deadlines have at most 48 bits, so the ranking's floats hold them exactly."""

    def __init__(self) -> None:
        self.by_field: dict[bytes, int] = {}  # In the order in which they were set.
        self.ranking = Ranking()

    def set(self, field: bytes, deadline_ms: int) -> None:
        self.clear(field)
        self.by_field[field] = deadline_ms
        self.ranking.insert(float(deadline_ms), field)

    def clear(self, field: bytes) -> bool:
        deadline_ms = self.by_field.get(field)
        if deadline_ms is None:
            return False
        del self.by_field[field]
        self.ranking.remove(float(deadline_ms), field)
        return True


@final
class HashValue(Collection):
    """It reads no clock: a field stays until it is removed, whatever its deadline."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[bytes, bytes] = {}
        self._deadlines: _FieldDeadlines | None = None

    def type_name(self) -> bytes:
        return b"hash"

    def event_class(self) -> int:
        return EVENT_HASH

    def encoding(self) -> bytes:
        if not self.compact:
            return b"hashtable"
        return b"listpack" if self._deadlines is None else b"listpackex"

    def length(self) -> int:
        return len(self._values)

    def memory(self) -> int:
        size = _OVERHEAD + _FIELD_OVERHEAD * len(self._values) + self._content_bytes
        deadlines = self._deadlines
        return size if deadlines is None else size + _DEADLINE_OVERHEAD * len(deadlines.by_field)

    def copy(self) -> "HashValue":
        twin = HashValue()
        twin._values = self._values.copy()
        twin.compact = self.compact
        twin._filled(self._content_bytes)
        if self._deadlines is not None:
            deadlines = twin._ready_deadlines()
            for field, deadline_ms in self._deadlines.by_field.items():
                deadlines.set(field, deadline_ms)
        return twin

    def members(self) -> list[bytes]:
        if self._deadlines is None or not self.compact:
            return list(self._values)
        # Redis packs fields by deadline, the latest change first among equals.
        timed = self._deadlines.by_field
        fields = list(reversed(timed))
        fields.sort(key=timed.__getitem__)
        return fields + [field for field in self._values if field not in timed]

    def pairs(self) -> list[bytes]:
        """Fields and values in turn, in the order of `members`."""
        if self.may_expire():
            return self.with_values(self.members())
        pairs: list[bytes] = []
        for field, value in self._values.items():
            pairs.append(field)
            pairs.append(value)
        return pairs

    def with_values(self, fields: list[bytes]) -> list[bytes]:
        """Each of the fields, which must be present, followed by its value."""
        pairs: list[bytes] = []
        for field in fields:
            pairs.append(field)
            pairs.append(self._values[field])
        return pairs

    def has(self, member: bytes) -> bool:
        return member in self._values

    def get(self, field: bytes) -> bytes | None:
        return self._values.get(field)

    def fill(self, pairs: list[bytes], config: Config) -> None:
        """Give an empty hash its distinct fields and their values."""
        for at in range(0, len(pairs), 2):
            self._values[pairs[at]] = pairs[at + 1]
        self.compact = len(self._values) <= config.hash_max_listpack_entries and all_within(
            pairs, config.hash_max_listpack_value
        )
        self._filled(total_length(pairs))

    def expect(self, count: int, config: Config) -> None:
        """Choose the encoding for `count` fields, as Redis does before it finds duplicates."""
        if count > config.hash_max_listpack_entries:
            self.compact = False

    def put(self, field: bytes, value: bytes, config: Config) -> bool:
        """Whether the field is new. It keeps any deadline."""
        values = self._values
        old = values.get(field)
        values[field] = value
        if old is None:
            self._content_bytes += len(value)
            self._joined(field, len(values))
        else:
            self._content_bytes += len(value) - len(old)
        if self.compact:
            longest = config.hash_max_listpack_value
            self.compact = (
                len(values) <= config.hash_max_listpack_entries
                and len(value) <= longest
                and len(field) <= longest
            )
        return old is None

    def remove(self, field: bytes) -> bool:
        value = self._values.get(field)
        if value is None:
            return False
        del self._values[field]
        if self._deadlines is not None:
            self._deadlines.clear(field)
        self._content_bytes -= len(value)
        self._left(field)
        return True

    def excerpt(self, fields: list[bytes]) -> "HashValue":
        """A hash to read from, with only those of the fields that this one has."""
        part = HashValue()
        part._values = {field: self._values[field] for field in fields if field in self._values}
        return part

    def may_expire(self) -> bool:
        """False if no field has ever had a deadline."""
        return self._deadlines is not None

    def deadline_of(self, field: bytes) -> int:
        if self._deadlines is None:
            return NO_DEADLINE
        return self._deadlines.by_field.get(field, NO_DEADLINE)

    def allow_deadlines(self) -> None:
        """Take the encoding for expiring fields, which Redis does even if none then expires."""
        self._ready_deadlines()

    def set_deadline(self, field: bytes, deadline_ms: int) -> None:
        """Of a field that is present."""
        self._ready_deadlines().set(field, deadline_ms)

    def persist(self, field: bytes) -> bool:
        """Whether the field had a deadline."""
        if self._deadlines is None or not self._deadlines.clear(field):
            return False
        if self.compact:
            self._values[field] = self._values.pop(field)
        return True

    def next_member_deadline(self) -> int:
        deadlines = self._deadlines
        if deadlines is None or len(deadlines.by_field) == 0:
            return NO_DEADLINE
        return int(deadlines.ranking.score_at(0))

    def expire_members(self, now_ms: int, limit: int) -> list[bytes]:
        if self._deadlines is None:
            return []
        ranking = self._deadlines.ranking
        due = ranking.members(0, min(ranking.count_scores_below(float(now_ms), False), limit))
        for field in due:
            self.remove(field)
        return due

    def _ready_deadlines(self) -> _FieldDeadlines:
        deadlines = self._deadlines
        if deadlines is None:
            deadlines = self._deadlines = _FieldDeadlines()
        return deadlines

    def _shrink(self) -> None:
        self._values = dict(self._values.items())
        if self._deadlines is not None:
            self._deadlines.by_field = dict(self._deadlines.by_field.items())


def hash_of(pairs: list[bytes], config: Config) -> HashValue:
    """From fields and values in turn."""
    value = HashValue()
    value.fill(pairs, config)
    return value


def as_hash(value: Stored | None) -> HashValue | None:
    """What a lookup found. Any other type is refused."""
    if value is None or isinstance(value, HashValue):
        return value
    raise wrong_type()
