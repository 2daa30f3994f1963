"""Lists."""

from typing import Final, final

from mypy_extensions import i64

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.events import EVENT_LIST
from cluster_redis.resp.errors import wrong_type
from cluster_redis.values.base import Stored, Value
from cluster_redis.values.listpack_size import packed_size, total_packed_size

_OVERHEAD: Final = 160
_ITEM_OVERHEAD: Final = 48
_MIN_GAP: Final = 4

_LISTPACK_HEADER: Final = 7
_SMALLEST_SIZE_LIMIT: Final = 4096  # For `list-max-listpack-size` -1. Each step down doubles it.
_LARGEST_SIZE_STEP: Final = 4
_COUNTED_SIZE_LIMIT: Final = 8192  # Holds too when the setting is a count.


@final
class ListValue(Value):
    """An array with a gap at its front, so that both ends and any index take constant time.

    Positions given to its methods count from 0 and must exist.
    """

    def __init__(self) -> None:
        super().__init__()
        self._slots: list[bytes] = []
        self._head: i64 = 0
        self._packed_bytes: i64 = _LISTPACK_HEADER  # Its size as a listpack decides its encoding.
        self._compact = True

    def type_name(self) -> bytes:
        return b"list"

    def event_class(self) -> int:
        return EVENT_LIST

    def encoding(self) -> bytes:
        return b"listpack" if self._compact else b"quicklist"

    def length(self) -> int:
        return len(self._slots) - self._head

    def memory(self) -> int:
        return _OVERHEAD + _ITEM_OVERHEAD * self.length() + self._packed_bytes

    def copy(self) -> "ListValue":
        twin = ListValue()
        twin._slots = self.items()
        twin._packed_bytes = self._packed_bytes
        twin._compact = self._compact
        return twin

    def items(self) -> list[bytes]:
        return self._slots[self._head :]

    def span(self, start: int, stop: int) -> list[bytes]:
        return self._slots[self._head + start : self._head + stop]

    def at(self, position: i64) -> bytes:
        return self._slots[self._head + position]

    def fill(self, items: list[bytes], config: Config) -> None:
        """Give an empty list its items, in the smallest encoding. It keeps the array."""
        self._slots = items
        self._packed_bytes += total_packed_size(items)
        self._compact = _fits(self._packed_bytes, len(items), config)

    def expect(self, count: int, size: int, config: Config) -> None:
        """Choose the encoding before `count` items of `size` bytes in all are added."""
        if self._compact:
            self._compact = _fits(self._packed_bytes + size, self.length() + count, config)

    def settle(self, config: Config) -> None:
        """Choose the encoding after a removal. Half the limit keeps it from flapping."""
        if not self._compact:
            self._compact = _fits(2 * self._packed_bytes, 2 * self.length(), config)

    def push(self, item: bytes, left: bool) -> None:
        self._packed_bytes += packed_size(item)
        if left:
            self._open_front()
            self._slots[self._head] = item
        else:
            self._slots.append(item)

    def pop(self, left: bool) -> bytes:
        if left:
            item = self._slots[self._head]
            self._slots[self._head] = b""
            self._head += 1
        else:
            item = self._slots.pop()
        self._packed_bytes -= packed_size(item)
        self._limit_gap()
        return item

    def replace(self, position: int, item: bytes) -> None:
        self._packed_bytes += packed_size(item) - packed_size(self.at(position))
        self._slots[self._head + position] = item

    def insert(self, position: int, item: bytes) -> None:
        """Before `position`, which may also be the length."""
        self._packed_bytes += packed_size(item)
        if 2 * position >= self.length():
            self._slots.insert(self._head + position, item)
            return
        front = self.span(0, position)
        front.append(item)
        self._open_front()
        self._slots[self._head : self._head + len(front)] = front

    def trim(self, start: int, stop: int) -> None:
        """Keep only positions `start` to `stop - 1`."""
        self._packed_bytes -= total_packed_size(self.span(stop, self.length()))
        del self._slots[self._head + stop :]
        self._packed_bytes -= total_packed_size(self.span(0, start))
        self._drop_front(start)

    def find(self, item: bytes, start: i64, stop: i64, step: i64) -> i64:
        """The first position in `range(start, stop, step)` that holds the item, or -1."""
        slots = self._slots
        at = self._head + start
        end = self._head + stop
        while at != end:
            if slots[at] == item:
                return at - self._head
            at += step
        return -1

    def remove(self, item: bytes, limit: int, from_left: bool) -> int:
        """Remove up to `limit` copies. Only the items between them and that end are moved."""
        slots = self._slots
        size: i64 = self.length()
        step: i64 = 1 if from_left else -1
        near: i64 = 0 if from_left else size - 1
        far: i64 = size if from_left else -1
        removed = 0
        deepest = near - step
        while removed < limit:
            position = self.find(item, deepest + step, far, step)
            if position < 0:
                break
            deepest = position
            removed += 1
        source = target = self._head + deepest
        while source != self._head + near - step:
            if slots[source] != item:
                slots[target] = slots[source]
                target -= step
            source -= step
        self._packed_bytes -= removed * packed_size(item)
        if not from_left:
            del slots[len(slots) - removed :]
        self._drop_front(removed if from_left else 0)
        return removed

    def _open_front(self) -> None:
        """Add one slot before the first item."""
        if self._head == 0:
            self._head = _MIN_GAP + len(self._slots) // 2
            self._slots[:0] = [b""] * self._head
        self._head -= 1

    def _drop_front(self, count: i64) -> None:
        for at in range(self._head, self._head + count):
            self._slots[at] = b""
        self._head += count
        self._limit_gap()

    def _limit_gap(self) -> None:
        if 2 * self._head > len(self._slots) + 8 * _MIN_GAP:
            del self._slots[: self._head]
            self._head = 0


def _fits(size: int, count: int, config: Config) -> bool:
    setting = config.list_max_listpack_size
    if setting < 0:
        return size <= _SMALLEST_SIZE_LIMIT << min(-setting - 1, _LARGEST_SIZE_STEP)
    return count <= max(setting, 1) and size <= _COUNTED_SIZE_LIMIT


def list_of(items: list[bytes], config: Config) -> ListValue:
    value = ListValue()
    value.fill(items, config)
    return value


def as_list(value: Stored | None) -> ListValue | None:
    """What a lookup found. Any other type is refused."""
    if value is None or isinstance(value, ListValue):
        return value
    raise wrong_type()
