"""Jute, the encoding of ZooKeeper's packets and files: big-endian numbers, length-prefixed bytes.

Strings stay UTF-8 `bytes` from socket to disk, so nothing is decoded on the way.
"""

from typing import Final

from librt.strings import BytesWriter, read_i32_be, read_i64_be, write_i32_be, write_i64_be
from mypy_extensions import i32, i64, u8

NULL_LENGTH: Final = -1
# A reused writer that grew past this is replaced, since emptying one frees no memory.
KEPT_BUFFER_BYTES: Final = 1 << 16


class JuteError(Exception):
    """The bytes end early or hold an impossible length."""


class Truncated(JuteError):
    """The bytes end early, so in a stream more of them may complete the record."""


class Reader:
    """A cursor over `data[position:end]`. No length is trusted beyond the bytes that are there."""

    def __init__(self, data: bytes, position: i64 = 0, end: i64 = -1) -> None:
        self.data = data
        self.position: i64 = position
        self.end: i64 = len(data) if end < 0 else end

    def reset(self, data: bytes, position: i64, end: i64) -> None:
        self.data = data
        self.position = position
        self.end = end

    def remaining(self) -> i64:
        return self.end - self.position

    def skip(self, size: i64) -> i64:
        """Pass over `size` bytes and return where they start."""
        start = self.position
        if size < 0:
            raise JuteError("a length is negative")
        if size > self.end - start:
            raise Truncated("the record ends early")
        self.position = start + size
        return start

    def boolean(self) -> bool:
        return self.data[self.skip(1)] != 0

    def int32(self) -> i64:
        return i64(read_i32_be(self.data, self.skip(4)))

    def int64(self) -> i64:
        return read_i64_be(self.data, self.skip(8))

    def take(self, size: i64) -> bytes:
        start = self.skip(size)
        return self.data[start : start + size]

    def rest(self) -> bytes:
        return self.take(self.end - self.position)

    def buffer(self) -> bytes | None:
        size = self.int32()
        return None if size == NULL_LENGTH else self.take(size)

    def string(self) -> bytes:
        """A string or buffer, reading null as empty."""
        size = self.int32()
        return b"" if size == NULL_LENGTH else self.take(size)

    def text(self) -> str:
        """A string that is compared with settings or shown to people."""
        return self.string().decode("utf-8", "replace")

    def skip_string(self) -> None:
        size = self.int32()
        if size != NULL_LENGTH:
            self.skip(size)

    def count(self) -> i64:
        """A vector's length, reading null as empty."""
        count = self.int32()
        if count > self.end - self.position:
            raise Truncated("a vector is longer than its record")
        return 0 if count < 0 else count

    def strings(self) -> list[bytes]:
        return [self.string() for _ in range(self.count())]


def wrap32(value: i64) -> i64:
    """A counter as Java's `int` holds it."""
    return ((value + 0x80000000) & 0xFFFFFFFF) - 0x80000000


def write_bool(out: BytesWriter, value: bool) -> None:
    out.append(1 if value else 0)


def write_int(out: BytesWriter, value: i64) -> None:
    write_i32_be(out, i32(value))


def write_long(out: BytesWriter, value: i64) -> None:
    write_i64_be(out, value)


def write_string(out: BytesWriter, value: bytes) -> None:
    write_i32_be(out, i32(len(value)))
    out.write(value)


def write_buffer(out: BytesWriter, value: bytes | None) -> None:
    if value is None:
        write_i32_be(out, NULL_LENGTH)
    else:
        write_string(out, value)


def write_strings(out: BytesWriter, values: list[bytes]) -> None:
    write_int(out, len(values))
    for value in values:
        write_string(out, value)


def begin_frame(out: BytesWriter) -> i64:
    """Leave room for a length, which `end_frame` fills in from the mark returned here."""
    write_i32_be(out, 0)
    return len(out)


def end_frame(out: BytesWriter, mark: i64) -> None:
    size: i64 = len(out) - mark
    out[mark - 4] = u8((size >> 24) & 0xFF)
    out[mark - 3] = u8((size >> 16) & 0xFF)
    out[mark - 2] = u8((size >> 8) & 0xFF)
    out[mark - 1] = u8(size & 0xFF)
