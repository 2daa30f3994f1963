"""The keys that expire, soonest first."""

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i64

from cluster_redis.keyspace.table import ABSENT, Table
from cluster_redis.values.base import NO_DEADLINE


@final
class Deadlines:
    """A binary heap of table positions. Each entry's tag is its place in the heap."""

    def __init__(self, table: Table) -> None:
        self.size: i64 = 0
        self._table = table
        self._pairs = vec[i64]()  # A deadline and a position for each place.

    def deadline_of(self, at: i64) -> i64:
        place = self._table.tag_at(at)
        return NO_DEADLINE if place == ABSENT else self._pairs[2 * place]

    def position_in(self, place: i64) -> i64:
        """Place 0 expires first."""
        return self._pairs[2 * place + 1]

    def set(self, at: i64, deadline_ms: i64) -> None:
        place = self._table.tag_at(at)
        if place == ABSENT:
            place = self.size
            self.size += 1
            if 2 * place == len(self._pairs):
                self._pairs = append(append(self._pairs, 0), 0)
        self._settle(place, deadline_ms, at)

    def clear(self, at: i64) -> None:
        place = self._table.tag_at(at)
        if place == ABSENT:
            return
        self._table.set_tag(at, ABSENT)
        self.size -= 1
        last = self.size
        if place != last:
            self._settle(place, self._pairs[2 * last], self._pairs[2 * last + 1])
        if len(self._pairs) > 8 * last + 64:
            self._pairs = self._pairs[: 2 * last]

    def moved_to(self, at: i64) -> None:
        place = self._table.tag_at(at)
        if place != ABSENT:
            self._pairs[2 * place + 1] = at

    def _settle(self, place: i64, deadline_ms: i64, at: i64) -> None:
        pairs = self._pairs
        while place > 0:
            parent = (place - 1) >> 1
            if pairs[2 * parent] <= deadline_ms:
                break
            self._fill(place, pairs[2 * parent], pairs[2 * parent + 1])
            place = parent
        while 2 * place + 1 < self.size:
            child = 2 * place + 1
            if child + 1 < self.size and pairs[2 * child + 2] < pairs[2 * child]:
                child += 1
            if pairs[2 * child] >= deadline_ms:
                break
            self._fill(place, pairs[2 * child], pairs[2 * child + 1])
            place = child
        self._fill(place, deadline_ms, at)

    def _fill(self, place: i64, deadline_ms: i64, at: i64) -> None:
        self._pairs[2 * place] = deadline_ms
        self._pairs[2 * place + 1] = at
        self._table.set_tag(at, place)
