"""Reads the lengths, strings and numbers that RDB data is made of."""

from collections.abc import Callable
from typing import Final

import lzf
from librt.strings import (
    read_f64_le,
    read_i16_le,
    read_i32_le,
    read_i64_le,
    read_u32_be,
    read_u32_le,
    read_u64_be,
    read_u64_le,
)
from mypy_extensions import i64

from cluster_redis.persistence.rdb.format import (
    LENGTH_32,
    LENGTH_64,
    STRING_INT8,
    STRING_INT16,
    STRING_INT32,
    STRING_LZF,
    CorruptData,
    TruncatedData,
    checksum,
)

# LZF's longest back-reference turns 3 bytes into 264.
_MAX_LZF_RATIO: Final = 88


class RdbReader:
    """Raises `CorruptData` on anything malformed, and never allocates ahead of its input.

    With `more`, `data` is only the start of `size` bytes, and `more()` gives each next piece.
    """

    def __init__(
        self, data: bytes, more: Callable[[], bytes] | None = None, size: int = -1
    ) -> None:
        self._data = data
        self._at: i64 = 0
        self._end: i64 = len(data)
        self._more = more
        self._size = len(data) if size < 0 else size
        self._dropped = 0
        self._dropped_checksum = 0

    def position(self) -> int:
        return self._dropped + int(self._at)

    def remaining(self) -> int:
        return self._size - self.position()

    def verify_checksum(self) -> None:
        """Read the checksum of all that came before it. Zero means that none was taken."""
        at = self._take(8)
        stored = int(read_u64_le(self._data, at))
        if stored and stored != self._checksum_to(at):
            raise CorruptData("the checksum is wrong")

    def read_byte(self) -> int:
        at = self._take(1)
        return self._data[at]

    def read_raw(self, size: int) -> bytes:
        if size > self.remaining():
            raise TruncatedData("unexpected end of data")
        at = self._take(size)
        return self._data[at : self._at]

    def read_length(self) -> int:
        """Any unsigned 64-bit number."""
        return self._length_after(self.read_byte())

    def read_count(self) -> int:
        """A number of items still to be read, each of which takes at least one byte."""
        count = self.read_length()
        if count > self.remaining():
            raise TruncatedData("unexpected end of data")
        return count

    def read_string(self) -> bytes:
        first = self.read_byte()
        if first < 0x40:
            at = self._take(first)
            return self._data[at : self._at]
        if first < STRING_INT8:
            return self.read_raw(self._length_after(first))
        if first == STRING_INT8:
            small = self.read_byte()
            return b"%d" % (small - 256 if small > 127 else small)
        if first == STRING_INT16:
            at = self._take(2)
            return b"%d" % int(read_i16_le(self._data, at))
        if first == STRING_INT32:
            at = self._take(4)
            return b"%d" % int(read_i32_le(self._data, at))
        if first == STRING_LZF:
            return self._read_compressed()
        raise CorruptData(f"unknown string encoding {first & 0x3F}")

    def read_strings(self, count: int) -> list[bytes]:
        return [self.read_string() for _ in range(count)]

    def read_i64(self) -> int:
        """Eight bytes, little-endian, as times in milliseconds are stored."""
        at = self._take(8)
        return int(read_i64_le(self._data, at))

    def read_u64(self) -> int:
        at = self._take(8)
        return int(read_u64_le(self._data, at))

    def read_u32(self) -> int:
        at = self._take(4)
        return int(read_u32_le(self._data, at))

    def read_double(self) -> float:
        at = self._take(8)
        return read_f64_le(self._data, at)

    def _length_after(self, first: int) -> int:
        if first < 0x40:
            return first
        if first < 0x80:
            return (first & 0x3F) << 8 | self.read_byte()
        if first == LENGTH_32:
            at = self._take(4)
            return int(read_u32_be(self._data, at))
        if first == LENGTH_64:
            at = self._take(8)
            return int(read_u64_be(self._data, at))
        raise CorruptData(f"unknown length encoding {first}")

    def _read_compressed(self) -> bytes:
        stored_size = self.read_length()
        size = self.read_length()
        stored = self.read_raw(stored_size)
        if not 0 < size <= min(stored_size * _MAX_LZF_RATIO, 2**32 - 1):
            raise CorruptData("impossible length for a compressed string")
        try:
            plain = lzf.decompress(stored, size)
        except ValueError:
            plain = None
        if not isinstance(plain, bytes) or len(plain) != size:
            raise CorruptData("invalid compressed string")
        return plain

    def _checksum_to(self, end: i64) -> int:
        return checksum(self._data[:end], self._dropped_checksum) if end else self._dropped_checksum

    def _take(self, size: i64) -> i64:
        """Step over `size` bytes and say where they start in `_data`, which may be replaced."""
        if self._at + size > self._end:
            self._refill(size)
        at = self._at
        self._at = at + size
        return at

    def _refill(self, size: i64) -> None:
        more = self._more
        if more is None:
            raise TruncatedData("unexpected end of data")
        pieces = [self._data[self._at :]]
        held = self._end - self._at
        while held < size:
            piece = more()
            if not piece:
                raise TruncatedData("unexpected end of data")
            pieces.append(piece)
            held += len(piece)
        self._dropped_checksum = self._checksum_to(self._at)
        self._dropped += int(self._at)
        self._data = b"".join(pieces)
        self._at = 0
        self._end = held
