"""Sets."""

from random import Random
from typing import Final, final

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.events import EVENT_SET
from cluster_redis.resp.errors import wrong_type
from cluster_redis.text.numbers import to_int
from cluster_redis.values.base import Stored
from cluster_redis.values.collection import Collection, all_within, total_length

_OVERHEAD: Final = 200
_MEMBER_OVERHEAD: Final = 88


@final
class SetValue(Collection):
    def __init__(self) -> None:
        super().__init__()
        self._members: dict[bytes, None] = {}
        self._is_intset = True
        self._needs_sorting = False  # An intset is put in numeric order when that is next seen.

    def type_name(self) -> bytes:
        return b"set"

    def event_class(self) -> int:
        return EVENT_SET

    def encoding(self) -> bytes:
        if not self.compact:
            return b"hashtable"
        return b"intset" if self._is_intset else b"listpack"

    def length(self) -> int:
        return len(self._members)

    def memory(self) -> int:
        return _OVERHEAD + _MEMBER_OVERHEAD * len(self._members) + self._content_bytes

    def copy(self) -> "SetValue":
        twin = SetValue()
        twin._members = self._members.copy()
        twin.compact = self.compact
        twin._is_intset = self._is_intset
        twin._needs_sorting = self._needs_sorting
        twin._filled(self._content_bytes)
        return twin

    def members(self) -> list[bytes]:
        self._sort()
        return list(self._members)

    def has(self, member: bytes) -> bool:
        return member in self._members

    def fill(self, members: list[bytes], config: Config) -> None:
        """Give an empty set its members, in the smallest encoding that holds them all."""
        self._members = dict.fromkeys(members)
        if len(self._members) < len(members):
            members = list(self._members)
        self._is_intset = len(members) <= config.set_max_intset_entries and all(
            to_int(member) is not None for member in members
        )
        self._needs_sorting = self._is_intset
        self.compact = self._is_intset or _fits_listpack(members, config)
        self._filled(total_length(members))

    def expect(self, count: int, first: bytes, config: Config) -> None:
        """Choose the encoding for `count` additions, as Redis does before it finds duplicates."""
        if not self.compact:
            return
        if len(self._members) == 0:
            self._is_intset = count <= config.set_max_intset_entries and to_int(first) is not None
        limit = (
            config.set_max_intset_entries if self._is_intset else config.set_max_listpack_entries
        )
        if count > limit:
            self._outgrow()

    def add(self, member: bytes, config: Config) -> bool:
        if member in self._members:
            return False
        if self.compact:
            self._make_room(member, config)
        self._members[member] = None
        self._joined(member, len(self._members))
        return True

    def remove(self, member: bytes) -> bool:
        if member not in self._members:
            return False
        del self._members[member]
        self._left(member)
        return True

    def take(self, random: Random) -> bytes:
        """Remove and return a random member. There must be one."""
        member = self._ready_roster().take(random)
        del self._members[member]
        self._left(member, listed=False)
        return member

    def _make_room(self, member: bytes, config: Config) -> None:
        size = len(self._members)
        if not self._is_intset:
            if (
                size >= config.set_max_listpack_entries
                or len(member) > config.set_max_listpack_value
            ):
                self._outgrow()
        elif to_int(member) is None:
            self.compact = _fits_listpack(self.members() + [member], config)
            self._is_intset = False
        elif size < config.set_max_intset_entries:
            self._needs_sorting = True
        else:
            self._outgrow()

    def _outgrow(self) -> None:
        self.compact = self._is_intset = self._needs_sorting = False

    def _sort(self) -> None:
        if self._needs_sorting:
            self._members = dict.fromkeys(sorted(self._members, key=int))
            self._needs_sorting = False

    def _shrink(self) -> None:
        self._members = dict.fromkeys(list(self._members))


def _fits_listpack(members: list[bytes], config: Config) -> bool:
    return len(members) <= config.set_max_listpack_entries and all_within(
        members, config.set_max_listpack_value
    )


def set_of(members: list[bytes], config: Config) -> SetValue:
    value = SetValue()
    value.fill(members, config)
    return value


def set_grown_from(members: list[bytes], config: Config) -> SetValue:
    """As if they were added one by one, which puts a leading run of integers in order."""
    if len(members) > max(config.set_max_intset_entries, config.set_max_listpack_entries):
        return set_of(members, config)
    value = SetValue()
    for member in members:
        value.add(member, config)
    return value


def as_set(value: Stored | None) -> SetValue | None:
    """What a lookup found. Any other type is refused."""
    if value is None or isinstance(value, SetValue):
        return value
    raise wrong_type()
