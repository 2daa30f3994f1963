"""A hash table for millions of small entries, which never pauses to rehash.

Entries lie side by side at positions 0 to `size - 1`, so a random pick is one index. Removal moves
the last entry into the gap. Entries therefore only ever move down, and a scan that walks down from
the top meets everything that stays. No order depends on the hash function, so runs repeat.

The buckets grow by linear hashing, two splits for each insertion. A short string shares one `bytes`
object with its key, which saves a third of the memory of a small entry.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64

from cluster_redis.values.base import Stored

ABSENT: Final = -1
PREFETCH_BATCH: Final = 16

# Each entry has four words in `_words`, which share a cache line.
_STRIDE: Final = 4
_HASH: Final = 0
_NEXT: Final = 1
_SPLIT_AND_STAMP: Final = 2  # Low 7 bits: where the key ends in a shared cell, else 0.
_TAG: Final = 3

_SPLIT_BITS: Final = 7
_SPLIT_MASK: Final = 127
_HASH_MASK: Final = 0x7FFFFFFF
_LONGEST_SHARED_CELL: Final = 127
_MIN_BUCKETS: Final = 4
_LARGEST_IN_CACHE: Final = 4096
_SPLITS_AHEAD: Final = 64
_ENTRY_BYTES: Final = 40
_BYTES_OVERHEAD: Final = 41  # A `bytes` header and the allocator's mean rounding.


def _code_of(key: bytes) -> i64:
    code: i64 = hash(key)
    return code & _HASH_MASK


@final
class Table:
    """Maps bytes to values. Its user may keep a 24-bit `stamp` and a 32-bit `tag` on each entry."""

    def __init__(self) -> None:
        self.size: i64 = 0
        self._cells: list[bytes] = []
        self._values: list[Stored] = []
        self._words = vec[i32]()
        self._heads = vec[i32]([ABSENT] * _MIN_BUCKETS)
        self._buckets: i64 = _MIN_BUCKETS
        self._mask: i64 = 2 * _MIN_BUCKETS - 1
        self._prefetched: i64 = 0

    def find(self, key: bytes) -> i64:
        """The key's position, or `ABSENT`. A position holds until the next removal."""
        code = _code_of(key)
        words = self._words
        at = i64(self._heads[self._bucket_of(code)])
        while at != ABSENT:
            base = at * _STRIDE
            if i64(words[base + _HASH]) == code:
                split = i64(words[base + _SPLIT_AND_STAMP]) & _SPLIT_MASK
                cell = self._cells[at]
                if len(key) == (split or len(cell)) and cell.startswith(key):
                    return at
            at = i64(words[base + _NEXT])
        return ABSENT

    def prefetch(self, keys: list[bytes], first: i64 = 0, step: i64 = 1) -> None:
        """Bring the entries of the first few of `keys[first::step]` into the processor's cache.

        A lookup is a chain of cache misses, which overlap if each step is taken for all the keys.
        """
        if self.size < _LARGEST_IN_CACHE:
            return
        places = vec[i64]([0] * PREFETCH_BATCH)
        count: i64 = 0
        while first < len(keys) and count < PREFETCH_BATCH:
            if len(keys[first]) <= _LONGEST_SHARED_CELL:
                places[count] = self._bucket_of(_code_of(keys[first]))
                count += 1
            first += step
        heads, words, cells = self._heads, self._words, self._cells
        for index in range(count):
            places[index] = max(i64(heads[places[index]]), 0)
        total: i64 = 0
        for index in range(count):
            total += i64(words[places[index] * _STRIDE])
        for index in range(count):
            total += len(cells[places[index]])
        self._prefetched = total  # Stored, or the compiler would leave the reads out.

    def prefetch_for(self, requests: list[list[bytes]]) -> None:
        """A request's first argument is nearly always a key."""
        if len(requests) > 2 and self.size >= _LARGEST_IN_CACHE:
            self.prefetch([argv[1] for argv in requests if len(argv) > 1])

    def key_at(self, at: i64) -> bytes:
        split = self._split_at(at)
        return self._cells[at][:split] if split else self._cells[at]

    def value_at(self, at: i64) -> Stored:
        split = self._split_at(at)
        return self._cells[at][split:] if split else self._values[at]

    def holds_bytes(self, at: i64) -> bool:
        return self._split_at(at) != 0 or isinstance(self._values[at], bytes)

    def release(self, count: int) -> bool:
        """Free some of a table that is no longer used. False once nothing is left."""
        del self._cells[-count:]
        del self._values[-count:]
        return len(self._cells) > 0

    def memory_at(self, at: i64) -> i64:
        """An estimate for the entry, with a `Value` as it was last counted."""
        size: i64 = _ENTRY_BYTES + _BYTES_OVERHEAD + len(self._cells[at])
        if self._split_at(at):
            return size
        value = self._values[at]
        if isinstance(value, bytes):
            return size + _BYTES_OVERHEAD + len(value)
        return size + value.counted_bytes

    def stamp_at(self, at: i64) -> i64:
        return i64(self._words[at * _STRIDE + _SPLIT_AND_STAMP]) >> _SPLIT_BITS

    def set_stamp(self, at: i64, stamp: i64) -> None:
        word = i32(stamp << _SPLIT_BITS | self._split_at(at))
        self._words[at * _STRIDE + _SPLIT_AND_STAMP] = word

    def tag_at(self, at: i64) -> i64:
        """`ABSENT` until it is set."""
        return i64(self._words[at * _STRIDE + _TAG])

    def set_tag(self, at: i64, tag: i64) -> None:
        self._words[at * _STRIDE + _TAG] = i32(tag)

    def insert(self, key: bytes, value: Stored) -> i64:
        """Add a key that is absent."""
        at = self.size
        base = at * _STRIDE
        if base == len(self._words):
            self._words = append(append(append(append(self._words, 0), 0), 0), 0)
        code = _code_of(key)
        bucket = self._bucket_of(code)
        words = self._words
        words[base + _HASH] = i32(code)
        words[base + _NEXT] = self._heads[bucket]
        words[base + _SPLIT_AND_STAMP] = 0
        words[base + _TAG] = ABSENT
        self._heads[bucket] = i32(at)
        self._cells.append(key)
        self._values.append(b"")
        self.size = at + 1
        self.replace(at, key, value)
        while 2 * self.size > self._buckets:
            self._add_bucket()
        return at

    def replace(self, at: i64, key: bytes, value: Stored) -> None:
        """Give the entry at `at`, whose key is `key`, another value."""
        split: i64 = 0
        if isinstance(value, bytes) and 0 < len(key) <= _LONGEST_SHARED_CELL - len(value):
            split = len(key)
            self._cells[at] = key + value
            if self._split_at(at) == 0:
                self._values[at] = b""
        else:
            self._cells[at] = key
            self._values[at] = value
        self._words[at * _STRIDE + _SPLIT_AND_STAMP] = i32(self.stamp_at(at) << _SPLIT_BITS | split)

    def remove_at(self, at: i64) -> None:
        """The last entry, if it is another, takes over the position."""
        last = self.size - 1
        words = self._words
        self._relink(at, i64(words[at * _STRIDE + _NEXT]))
        cell = self._cells.pop()
        value = self._values.pop()
        if at != last:
            self._relink(last, at)
            self._cells[at] = cell
            self._values[at] = value
            for word in range(i64(_STRIDE)):
                words[at * _STRIDE + word] = words[last * _STRIDE + word]
        self.size = last
        while self._buckets > max(4 * last, _MIN_BUCKETS):
            self._drop_bucket()
        if len(words) > 4 * _STRIDE * (last + _MIN_BUCKETS):
            self._words = words[: last * _STRIDE]
            self._heads = self._heads[: self._buckets]

    def _split_at(self, at: i64) -> i64:
        return i64(self._words[at * _STRIDE + _SPLIT_AND_STAMP]) & _SPLIT_MASK

    def _bucket_of(self, code: i64) -> i64:
        bucket = code & self._mask
        return bucket if bucket < self._buckets else bucket & (self._mask >> 1)

    def _relink(self, at: i64, target: i64) -> None:
        """Point the link that leads to `at` at `target`."""
        words = self._words
        bucket = self._bucket_of(i64(words[at * _STRIDE + _HASH]))
        before = i64(self._heads[bucket])
        if before == at:
            self._heads[bucket] = i32(target)
            return
        while i64(words[before * _STRIDE + _NEXT]) != at:
            before = i64(words[before * _STRIDE + _NEXT])
        words[before * _STRIDE + _NEXT] = i32(target)

    def _add_bucket(self) -> None:
        if self._buckets > self._mask:
            self._mask = 2 * self._mask + 1
        if self._buckets == len(self._heads):
            self._heads = append(self._heads, ABSENT)
        source = self._buckets & (self._mask >> 1)
        if source & (_SPLITS_AHEAD - 1) == 0 and self.size >= _LARGEST_IN_CACHE:
            self._prefetch_buckets(source)
        self._buckets += 1
        self._redistribute(source)

    def _prefetch_buckets(self, first: i64) -> None:
        """Buckets split in order, so the first two entries of the next few can be read ahead."""
        heads, words = self._heads, self._words
        total: i64 = 0
        for bucket in range(first, first + _SPLITS_AHEAD):
            head = max(i64(heads[bucket]), 0)
            total += i64(words[max(i64(words[head * _STRIDE + _NEXT]), 0) * _STRIDE])
        self._prefetched = total

    def _drop_bucket(self) -> None:
        self._buckets -= 1
        source = self._buckets
        self._redistribute(source)
        if source == (self._mask >> 1) + 1:
            self._mask >>= 1

    def _redistribute(self, source: i64) -> None:
        words = self._words
        heads = self._heads
        at = i64(heads[source])
        heads[source] = ABSENT
        while at != ABSENT:
            base = at * _STRIDE
            following = i64(words[base + _NEXT])
            bucket = self._bucket_of(i64(words[base + _HASH]))
            words[base + _NEXT] = heads[bucket]
            heads[bucket] = i32(at)
            at = following


def scan_span(size: int, cursor: int, count: int) -> tuple[int, int]:
    """The positions `low` to `high - 1` that one SCAN step visits. `low` is the next cursor."""
    high = size if cursor == 0 else min(cursor, size)
    return max(high - count, 0), high
