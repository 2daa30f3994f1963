"""Random picks and a resumable scan for the keys of a dict, which offers neither."""

from random import Random
from typing import Final, final

_SWEEP_STEPS: Final = 4


@final
class Roster:
    """Members in an array, at eight bytes each.

    Finding a member's position would take a second dict, so `discard` only notes the member as
    gone, and a hand that circles the array reclaims such positions a few at a time. A position is
    reclaimed by moving the last member into it. Members therefore only ever move towards the
    front, and a scan that walks from back to front misses none.
    """

    def __init__(self, members: list[bytes]) -> None:
        self._members = members
        self._gone: set[bytes] = set()
        self._hand = 0

    def add(self, member: bytes) -> None:
        """Note a member that the collection did not hold."""
        gone = self._gone
        if len(gone) > 0 and member in gone:
            gone.remove(member)
            return
        self._members.append(member)

    def discard(self, member: bytes) -> None:
        """Note that a member has left the collection."""
        gone = self._gone
        gone.add(member)
        members = self._members
        for _ in range(_SWEEP_STEPS):
            if len(gone) * 4 <= len(members):
                return
            if self._hand >= len(members):
                self._hand = 0
            if members[self._hand] in gone:
                gone.remove(self._vacate(self._hand))
            else:
                self._hand += 1

    def shrink(self) -> None:
        self._gone = self._gone.copy()

    def pick(self, random: Random) -> bytes:
        """Any member, each equally likely. There must be one."""
        return self._members[self._random_position(random)]

    def take(self, random: Random) -> bytes:
        """Remove and return a random member. There must be one."""
        return self._vacate(self._random_position(random))

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """The next cursor and up to `count` members. Cursor 0 starts a scan and ends it."""
        size = len(self._members)
        stop = size if cursor == 0 or cursor > size else cursor
        start = max(stop - count, 0)
        page = self._members[start:stop]
        gone = self._gone
        if len(gone) > 0:
            page = [member for member in page if member not in gone]
        return start, page

    def _random_position(self, random: Random) -> int:
        members = self._members
        gone = self._gone
        while True:
            position = int(random.random() * len(members))
            if len(gone) == 0 or members[position] not in gone:
                return position
            gone.remove(self._vacate(position))

    def _vacate(self, position: int) -> bytes:
        members = self._members
        member = members[position]
        last = members.pop()
        if position < len(members):
            members[position] = last
        return member
