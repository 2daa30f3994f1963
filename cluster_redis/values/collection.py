"""What hashes, sets and sorted sets share: distinct members, random picks and scans."""

from random import Random
from typing import Final

from cluster_redis.values.base import Value
from cluster_redis.values.roster import Roster

# Sampling by repeated picks slows down as the sample nears the whole.
_LARGEST_PICKED_SHARE: Final = 3
# A dict keeps its table however much is deleted, and iterating it walks the whole table. So one
# that has been large is copied on falling to this share of its peak.
_SHRUNKEN_SHARE: Final = 16
_SMALLEST_SHRUNK: Final = 512


class Collection(Value):
    """The members are the keys of a dict that the subclass owns."""

    def __init__(self) -> None:
        super().__init__()
        # Redis would hold it in one packed blob. That decides its order and its encoding's name.
        self.compact = True
        self._content_bytes = 0
        self._peak = 0
        self._roster: Roster | None = None

    def members(self) -> list[bytes]:
        """A new list, in Redis's order if the collection is compact."""
        raise NotImplementedError

    def has(self, member: bytes) -> bool:
        raise NotImplementedError

    def pick(self, random: Random) -> bytes:
        return self._ready_roster().pick(random)

    def sample(self, count: int, random: Random) -> list[bytes]:
        """Up to `count` distinct members."""
        size = self.length()
        if count >= size:
            return self.members()
        if count * _LARGEST_PICKED_SHARE > size:
            return _thinned(self.members(), count, random)
        roster = self._ready_roster()
        picked: dict[bytes, None] = {}
        while len(picked) < count:
            picked[roster.pick(random)] = None
        return list(picked)

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """The next cursor and a page of members. A compact collection is one page."""
        if self.compact:
            return 0, self.members()
        return self._ready_roster().scan(cursor, count)

    def _shrink(self) -> None:
        """Replace the dict with a fresh one."""
        raise NotImplementedError

    def _filled(self, content_bytes: int) -> None:
        """Catch up with a dict that was filled all at once."""
        self._content_bytes = content_bytes
        self._peak = self.length()

    def _joined(self, member: bytes, size: int) -> None:
        """Catch up with a new member, which brought the collection to `size`."""
        self._content_bytes += len(member)
        self._peak = max(self._peak, size)
        if self._roster is not None:
            self._roster.add(member)

    def _left(self, member: bytes, listed: bool = True) -> None:
        """Catch up with the loss of a member, which is still `listed` unless the roster gave it."""
        self._content_bytes -= len(member)
        roster = self._roster
        if roster is not None and listed:
            roster.discard(member)
        if self._peak >= _SMALLEST_SHRUNK and self.length() * _SHRUNKEN_SHARE <= self._peak:
            self._peak = self.length()
            self._shrink()
            if roster is not None:
                roster.shrink()

    def _ready_roster(self) -> Roster:
        """Built on first use, since its upkeep slows every removal."""
        roster = self._roster
        if roster is None:
            roster = self._roster = Roster(self.members())
        return roster


def total_length(strings: list[bytes]) -> int:
    total = 0
    for string in strings:
        total += len(string)
    return total


def all_within(strings: list[bytes], longest: int) -> bool:
    return all(len(string) <= longest for string in strings)


def _thinned(members: list[bytes], count: int, random: Random) -> list[bytes]:
    while len(members) > count:
        position = int(random.random() * len(members))
        members[position] = members[-1]
        members.pop()
    return members
