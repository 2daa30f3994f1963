"""The array type: strings at any of 2 ** 64 - 1 indexes."""

from typing import Final

from cluster_redis.keyspace.events import EVENT_ARRAY
from cluster_redis.text.numbers import UINT64_MAX
from cluster_redis.values.base import Value
from cluster_redis.values.sorted_ints import SortedInts

MAX_INDEX: Final = UINT64_MAX - 1
_EMPTY_BYTES: Final = 400
_ITEM_OVERHEAD: Final = 110
_WALK_STEP: Final = 256


class SparseArray(Value):
    def __init__(self, slice_size: int) -> None:
        super().__init__()
        self.items: dict[int, bytes] = {}
        self.indexes = SortedInts()
        self.cursor = 0  # Where ARINSERT writes next.
        self.slice_size = slice_size
        self.slice_counts: dict[int, int] = {}  # For ARINFO: how many items each slice holds.
        self._bytes = 0

    def type_name(self) -> bytes:
        return b"array"

    def event_class(self) -> int:
        return EVENT_ARRAY

    def encoding(self) -> bytes:
        return b"sliced-array"

    def length(self) -> int:
        return len(self.items)

    def memory(self) -> int:
        return _EMPTY_BYTES + self._bytes + _ITEM_OVERHEAD * len(self.items)

    def copy(self) -> "SparseArray":
        twin = SparseArray(self.slice_size)
        for index in self.indexes.all():
            twin.set(index, self.items[index])
        twin.cursor = self.cursor
        return twin

    def span(self) -> int:
        """One more than the highest index in use."""
        return self.indexes.last() + 1

    def set(self, index: int, item: bytes) -> None:
        old = self.items.get(index)
        self.items[index] = item
        self._bytes += len(item)
        if old is not None:
            self._bytes -= len(old)
            return
        self.indexes.add(index)
        part = index // self.slice_size
        self.slice_counts[part] = self.slice_counts.get(part, 0) + 1

    def delete(self, index: int) -> None:
        old = self.items.pop(index, None)
        if old is None:
            return
        self._bytes -= len(old)
        self.indexes.remove(index)
        part = index // self.slice_size
        self.slice_counts[part] -= 1
        if not self.slice_counts[part]:
            del self.slice_counts[part]

    def latest(self, anchor: int, count: int, stop_at_gap: bool) -> list[bytes | None]:
        """Walk down from `anchor`, going round from the first index to the last."""
        found: list[bytes | None] = []
        for _ in range(count):
            item = self.items.get(anchor)
            if item is None and stop_at_gap:
                break
            found.append(item)
            anchor = anchor - 1 if anchor else self.indexes.last()
        return found

    def fit_ring(self, size: int) -> None:
        """If the ring has shrunk, or has grown after wrapping, lay its newest items out afresh."""
        span = self.span()
        if size == span or (size > span and not 0 < self.cursor < span):
            return
        newest_first = self.latest((self.cursor - 1) % span, min(size, span), stop_at_gap=True)
        self.items = {}
        self.indexes = SortedInts()
        self.slice_counts = {}
        self._bytes = 0
        for index, item in enumerate(reversed(newest_first)):
            self.set(index, item or b"")
        self.cursor = len(newest_first)


class Walk:
    """The indexes in use between two, in the direction from `start` to `end`."""

    def __init__(self, array: SparseArray, start: int, end: int) -> None:
        self._indexes = array.indexes
        self._backward = start > end
        self._next = start
        self._end = end

    def batch(self) -> list[int]:
        """The next few, none once all have been given."""
        if self._backward:
            found = self._indexes.take_down(self._next, _WALK_STEP)
        else:
            found = self._indexes.take(self._next, _WALK_STEP)
        while found and (found[-1] < self._end if self._backward else found[-1] > self._end):
            found.pop()
        if found:
            self._next = found[-1] + (-1 if self._backward else 1)
        return found
