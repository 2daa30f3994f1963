"""Hash slots, and which keys are in each."""

from binascii import crc_hqx
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64

from cluster_redis.keyspace.table import ABSENT

SLOT_COUNT: Final = 16384

_OPEN_BRACE: Final = 123

_STRIDE: Final = 3
_SLOT: Final = 0
_PREVIOUS: Final = 1
_NEXT: Final = 2


def key_slot(key: bytes) -> int:
    if _OPEN_BRACE in key:
        tag, closing, _ = key.partition(b"{")[2].partition(b"}")
        if tag and closing:
            key = tag
    return crc_hqx(key, 0) & (SLOT_COUNT - 1)


@final
class SlotIndex:
    """For each slot, a doubly linked list through the positions of a `Table`."""

    def __init__(self) -> None:
        self._heads = vec[i32]([ABSENT] * SLOT_COUNT)
        self._counts = vec[i32]([0] * SLOT_COUNT)
        self._links = vec[i32]()

    def count(self, slot: i64) -> i64:
        return i64(self._counts[slot])

    def positions(self, slot: i64, limit: int) -> list[int]:
        found: list[int] = []
        at = i64(self._heads[slot])
        while at != ABSENT and len(found) < limit:
            found.append(at)
            at = i64(self._links[at * _STRIDE + _NEXT])
        return found

    def add(self, at: i64, slot: i64) -> None:
        if at * _STRIDE == len(self._links):
            for _ in range(_STRIDE):
                self._links = append(self._links, 0)
        self._counts[slot] += 1
        self._insert(at, slot, ABSENT, i64(self._heads[slot]))

    def remove(self, at: i64, last: i64) -> None:
        """Follow `Table.remove_at`, which moves the entry at `last` into the gap."""
        slot = self._word(at, _SLOT)
        self._counts[slot] -= 1
        self._join(slot, self._word(at, _PREVIOUS), self._word(at, _NEXT))
        if at != last:
            self._insert(
                at, self._word(last, _SLOT), self._word(last, _PREVIOUS), self._word(last, _NEXT)
            )
        if len(self._links) > 4 * _STRIDE * last + 64:
            self._links = self._links[: last * _STRIDE]

    def _word(self, at: i64, word: i64) -> i64:
        return i64(self._links[at * _STRIDE + word])

    def _insert(self, at: i64, slot: i64, previous: i64, following: i64) -> None:
        self._links[at * _STRIDE + _SLOT] = i32(slot)
        self._join(slot, previous, at)
        self._join(slot, at, following)

    def _join(self, slot: i64, previous: i64, following: i64) -> None:
        if previous == ABSENT:
            self._heads[slot] = i32(following)
        else:
            self._links[previous * _STRIDE + _NEXT] = i32(following)
        if following != ABSENT:
            self._links[following * _STRIDE + _PREVIOUS] = i32(previous)
