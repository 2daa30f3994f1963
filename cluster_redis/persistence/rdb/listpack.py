"""The listpack: a run of strings and integers in one blob."""

from typing import Final

from librt.strings import (
    BytesWriter,
    read_i16_le,
    read_i32_le,
    read_i64_le,
    read_u16_le,
    read_u32_le,
    write_i16_le,
    write_i32_le,
    write_i64_le,
    write_u32_le,
)
from mypy_extensions import i16, i32, i64

from cluster_redis.persistence.rdb.format import CorruptData

_HEADER_BYTES: Final = 6
_END: Final = 0xFF
_UNCOUNTED: Final = 0xFFFF
_STRING_32: Final = 0xF0
_INT_16: Final = 0xF1
_INT_24: Final = 0xF2
_INT_32: Final = 0xF3
_INT_64: Final = 0xF4


def decode_listpack(blob: bytes) -> list[bytes]:
    """Every item, integers as decimal text."""
    return [item if isinstance(item, bytes) else b"%d" % item for item in decode_items(blob)]


def decode_items(blob: bytes) -> list[bytes | int]:
    """Every item as it is stored."""
    last: i64 = len(blob) - 1
    if last < _HEADER_BYTES or read_u32_le(blob, 0) != len(blob) or blob[last] != _END:
        raise CorruptData("invalid listpack header")
    items: list[bytes | int] = []
    at: i64 = _HEADER_BYTES
    try:
        while at < last:
            size = _decode_item(blob, at, items)
            at += size
            width = _back_length_width(size)
            if blob[at] == 0:  # Redis 7 pads a back length that exactly fills its bytes.
                width += 1
            if at + width > last or _back_length(blob, at, width) != size:
                raise CorruptData("invalid listpack entry")
            at += width
    except IndexError:
        raise CorruptData("listpack entry runs past the end") from None
    count = int(read_u16_le(blob, 4))
    if count != _UNCOUNTED and count != len(items):
        raise CorruptData("wrong number of listpack entries")
    return items


def _decode_item(blob: bytes, at: i64, items: list[bytes | int]) -> i64:
    """Append the item at `at`, and return its size without its back length."""
    first: i64 = blob[at]
    if first < 0x80:
        items.append(int(first))
        return 1
    if first < 0xC0:
        size = 1 + (first & 0x3F)
        items.append(blob[at + 1 : at + size])
        return size
    if first < 0xE0:
        number = (first & 0x1F) << 8 | blob[at + 1]
        items.append(int(number - 0x2000 if number >= 0x1000 else number))
        return 2
    if first < _STRING_32:
        size = 2 + ((first & 0x0F) << 8 | blob[at + 1])
        items.append(blob[at + 2 : at + size])
        return size
    if first == _STRING_32:
        size = 5 + i64(read_u32_le(blob, at + 1))
        items.append(blob[at + 5 : at + size])
        return size
    if first == _INT_16:
        items.append(int(read_i16_le(blob, at + 1)))
        return 3
    if first == _INT_24:
        items.append(int(read_i32_le(blob, at)) >> 8)
        return 4
    if first == _INT_32:
        items.append(int(read_i32_le(blob, at + 1)))
        return 5
    if first == _INT_64:
        items.append(int(read_i64_le(blob, at + 1)))
        return 9
    raise CorruptData("unknown listpack encoding")


def _back_length_width(size: i64) -> i64:
    width: i64 = 1
    while size >> 7 * width:
        width += 1
    return width


def _back_length(blob: bytes, at: i64, width: i64) -> i64:
    size: i64 = 0
    end = at + width
    while at < end:
        size = size << 7 | (blob[at] & 0x7F)
        at += 1
    return size


class ListpackWriter:
    def __init__(self) -> None:
        self._out = BytesWriter()
        self._count = 0

    def size(self) -> int:
        """How long the finished blob would be."""
        return _HEADER_BYTES + len(self._out) + 1

    def add_string(self, item: bytes) -> None:
        out = self._out
        start = len(out)
        size = len(item)
        if size < 0x40:
            out.append(0x80 | size)
        elif size < 0x1000:
            out.append(0xE0 | size >> 8)
            out.append(size & 0xFF)
        else:
            out.append(_STRING_32)
            write_u32_le(out, size)
        out.write(item)
        self._end_item(len(out) - start)

    def add_integer(self, number: int) -> None:
        """A signed 64-bit number."""
        out = self._out
        start = len(out)
        if 0 <= number < 0x80:
            out.append(number)
        elif -0x1000 <= number < 0x1000:
            out.append(0xC0 | (number >> 8 & 0x1F))
            out.append(number & 0xFF)
        elif -0x8000 <= number < 0x8000:
            out.append(_INT_16)
            write_i16_le(out, i16(number))
        elif -0x800000 <= number < 0x800000:
            write_i32_le(out, i32(number << 8 | _INT_24))
        elif -0x80000000 <= number < 0x80000000:
            out.append(_INT_32)
            write_i32_le(out, i32(number))
        else:
            out.append(_INT_64)
            write_i64_le(out, number)
        self._end_item(len(out) - start)

    def finish(self) -> bytes:
        size = self.size().to_bytes(4, "little")
        count = min(self._count, _UNCOUNTED).to_bytes(2, "little")
        return b"".join([size, count, self._out.getvalue(), b"\xff"])

    def _end_item(self, size: i64) -> None:
        shift = 7 * (_back_length_width(size) - 1)
        self._out.append(size >> shift)
        while shift:
            shift -= 7
            self._out.append((size >> shift & 0x7F) | 0x80)
        self._count += 1
