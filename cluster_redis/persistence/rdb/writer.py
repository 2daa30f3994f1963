"""Writes the lengths, strings and numbers that RDB data is made of."""

from collections.abc import Callable
from typing import Final

import lzf
from librt.strings import (
    BytesWriter,
    write_f64_le,
    write_i16_le,
    write_i32_le,
    write_i64_le,
    write_u32_be,
)
from mypy_extensions import i16, i32, i64

from cluster_redis.persistence.rdb.format import (
    LENGTH_32,
    LENGTH_64,
    STRING_INT8,
    STRING_INT16,
    STRING_INT32,
    STRING_LZF,
)

_PIECE_BYTES: Final = 1 << 20
_SHORTEST_COMPRESSED: Final = 21
_NOT_A_NUMBER: Final = 1 << 40


class RdbWriter:
    """Collects bytes for `take`; with a `sink`, hands them over a megabyte at a time."""

    def __init__(self, compress: bool = True, sink: Callable[[bytes], None] | None = None) -> None:
        self._out = BytesWriter()
        self._compress = compress
        self._sink = sink

    def take(self) -> bytes:
        data = self._out.getvalue()
        self._out.truncate(0)
        return data

    def write_byte(self, byte: int) -> None:
        self._out.append(byte)

    def write_raw(self, data: bytes) -> None:
        self._out.write(data)
        if len(self._out) >= _PIECE_BYTES:
            self._spill()

    def write_length(self, length: int) -> None:
        """Any unsigned 64-bit number."""
        out = self._out
        if length < 0x40:
            out.append(length)
        elif length < 0x4000:
            out.append(0x40 | length >> 8)
            out.append(length & 0xFF)
        elif length <= 0xFFFFFFFF:
            out.append(LENGTH_32)
            write_u32_be(out, length)
        else:
            out.append(LENGTH_64)
            out.write(length.to_bytes(8, "big"))

    def write_string(self, data: bytes) -> None:
        size = len(data)
        if size >= _SHORTEST_COMPRESSED:
            if self._compress and self._write_compressed(data):
                return
        elif size and data[0] <= 0x39 and self._write_integer(_small_integer(data)):
            return
        self.write_length(size)
        self.write_raw(data)

    def write_strings(self, items: list[bytes]) -> None:
        for item in items:
            self.write_string(item)

    def write_i64(self, number: int) -> None:
        """Eight bytes, little-endian, as times in milliseconds are stored."""
        write_i64_le(self._out, number)

    def write_double(self, number: float) -> None:
        write_f64_le(self._out, number)

    def _write_integer(self, number: i64) -> bool:
        out = self._out
        if -0x80 <= number < 0x80:
            out.append(STRING_INT8)
            out.append(number & 0xFF)
        elif -0x8000 <= number < 0x8000:
            out.append(STRING_INT16)
            write_i16_le(out, i16(number))
        elif -0x80000000 <= number < 0x80000000:
            out.append(STRING_INT32)
            write_i32_le(out, i32(number))
        else:
            return False
        if len(out) >= _PIECE_BYTES:
            self._spill()
        return True

    def _write_compressed(self, data: bytes) -> bool:
        stored: bytes | None = lzf.compress(data, len(data) - 4)
        if stored is None:
            return False
        self._out.append(STRING_LZF)
        self.write_length(len(stored))
        self.write_length(len(data))
        self.write_raw(stored)
        return True

    def _spill(self) -> None:
        sink = self._sink
        if sink is not None:
            sink(self.take())


def _small_integer(text: bytes) -> i64:
    """The number of up to ten digits that prints exactly as `text`, else one too large to use."""
    size: i64 = len(text)
    first: i64 = 1 if text[0] == 0x2D else 0
    if not first < size <= first + 10 or (text[first] == 0x30 and size > 1):
        return _NOT_A_NUMBER
    number: i64 = 0
    at = first
    while at < size:
        digit: i64 = text[at] - 0x30
        if not 0 <= digit <= 9:
            return _NOT_A_NUMBER
        number = number * 10 + digit
        at += 1
    return -number if first else number
