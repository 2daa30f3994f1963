"""Blob encodings that we read and never write: the intset, the ziplist and the zipmap."""

from typing import Final

from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.reader import RdbReader

_END: Final = 0xFF
_LONG_LENGTH: Final = 0xFE
_ZIPLIST_UNCOUNTED: Final = 0xFFFF
_ZIPLIST_INTEGER_BYTES: Final = {0xFE: 1, 0xC0: 2, 0xF0: 3, 0xD0: 4, 0xE0: 8}


def decode_intset(blob: bytes) -> list[bytes]:
    reader = RdbReader(blob)
    width = reader.read_u32()
    count = reader.read_u32()
    if width not in (2, 4, 8) or width * count != reader.remaining():
        raise CorruptData("invalid intset header")
    numbers = [_signed(reader.read_raw(width)) for _ in range(count)]
    if numbers != sorted(numbers):
        raise CorruptData("intset out of order")
    return [b"%d" % number for number in numbers]


def decode_ziplist(blob: bytes) -> list[bytes]:
    reader = RdbReader(blob)
    size = reader.read_u32()
    tail = reader.read_u32()
    count = int.from_bytes(reader.read_raw(2), "little")
    items: list[bytes] = []
    previous = reader.position()
    while True:
        start = reader.position()
        back = reader.read_byte()
        if back == _END:
            break
        if back == _LONG_LENGTH:
            back = reader.read_u32()
        if back != start - previous:
            raise CorruptData("invalid ziplist entry")
        previous = start
        items.append(_ziplist_item(reader))
    counted = count in (len(items), _ZIPLIST_UNCOUNTED)
    if size != len(blob) or reader.remaining() or tail != previous or not counted:
        raise CorruptData("invalid ziplist header")
    return items


def _ziplist_item(reader: RdbReader) -> bytes:
    first = reader.read_byte()
    if first < 0x40:
        return reader.read_raw(first)
    if first < 0x80:
        return reader.read_raw((first & 0x3F) << 8 | reader.read_byte())
    if first < 0xC0:
        return reader.read_raw(int.from_bytes(reader.read_raw(4), "big"))
    if first in _ZIPLIST_INTEGER_BYTES:
        return b"%d" % _signed(reader.read_raw(_ZIPLIST_INTEGER_BYTES[first]))
    if 0xF1 <= first <= 0xFD:
        return b"%d" % (first - 0xF1)
    raise CorruptData("unknown ziplist encoding")


def decode_zipmap(blob: bytes) -> list[bytes]:
    """Fields and values in turn."""
    reader = RdbReader(blob)
    count = reader.read_byte()
    items: list[bytes] = []
    while True:
        first = reader.read_byte()
        if first == _END:
            break
        items.append(reader.read_raw(_zipmap_length(reader, first)))
        size = _zipmap_length(reader, reader.read_byte())
        padding = reader.read_byte()
        items.append(reader.read_raw(size))
        reader.read_raw(padding)
    if reader.remaining() or (count < _LONG_LENGTH and count * 2 != len(items)):
        raise CorruptData("invalid zipmap")
    return items


def _zipmap_length(reader: RdbReader, first: int) -> int:
    if first == _END:
        raise CorruptData("zipmap field without a value")
    return reader.read_u32() if first == _LONG_LENGTH else first


def _signed(raw: bytes) -> int:
    return int.from_bytes(raw, "little", signed=True)
