"""Replies and commands as bytes."""

from collections.abc import Sequence
from typing import Final

from librt.strings import BytesWriter, write_i16_le
from mypy_extensions import i64, u8

from cluster_redis.resp.reply import (
    Attributed,
    BigNumber,
    Double,
    Encoded,
    Error,
    Map,
    NullArray,
    Pairs,
    Push,
    Reply,
    Set,
    Several,
    Status,
    Verbatim,
    to_bytes,
)
from cluster_redis.resp.size import LARGEST_REPLY, OVERSIZED
from cluster_redis.text.numbers import format_double, format_int, write_digits

_CRLF: Final = 0x0A0D
_ARRAY: Final = 42  # *
_BULK: Final = 36  # $
_INTEGER: Final = 58  # :
_MAP: Final = 37  # %
_SET: Final = 126  # ~
_PUSH: Final = 62  # >
_VERBATIM: Final = 61  # =
_ATTRIBUTES: Final = 124  # |
_LARGEST_QUICK_INTEGER: Final = 1 << 60
_LARGE_OUTPUT: Final = 1 << 24


class ReplyTooLarge(Exception):
    """A short request can name one large value any number of times."""


def _write_header(out: BytesWriter, marker: u8, count: i64) -> None:
    out.append(marker)
    if count < 10:
        out.append(u8(48 + count))
    else:
        write_digits(out, count)
    write_i16_le(out, _CRLF)


def _write_line(out: BytesWriter, marker: bytes, line: bytes) -> None:
    out.write(marker)
    out.write(line)
    write_i16_le(out, _CRLF)


def write_bulk(out: BytesWriter, data: bytes) -> None:
    _write_header(out, _BULK, len(data))
    out.write(data)
    write_i16_le(out, _CRLF)


def write_command(out: BytesWriter, argv: list[bytes]) -> None:
    _write_header(out, _ARRAY, len(argv))
    for argument in argv:
        write_bulk(out, argument)


def encode_command(argv: list[bytes]) -> bytes:
    out = BytesWriter()
    write_command(out, argv)
    return out.getvalue()


def encode_reply(reply: Reply, protocol: int) -> bytes:
    out = BytesWriter()
    write_reply(out, reply, protocol == 3)
    return out.getvalue()


def write_reply(out: BytesWriter, reply: object, resp3: bool) -> None:
    if isinstance(reply, bytes):
        write_bulk(out, reply)
    elif isinstance(reply, Status):
        out.write(reply.wire)
    elif reply is None:
        out.write(b"_\r\n" if resp3 else b"$-1\r\n")
    elif isinstance(reply, bool):
        if resp3:
            out.write(b"#t\r\n" if reply else b"#f\r\n")
        else:
            out.write(b":1\r\n" if reply else b":0\r\n")
    elif isinstance(reply, int):
        _write_integer(out, reply)
    elif isinstance(reply, list):
        _write_header(out, _ARRAY, len(reply))
        _write_items(out, reply, resp3)
    elif isinstance(reply, float):
        _write_double(out, format_double(reply), resp3)
    else:
        _write_shape(out, reply, resp3)


def _write_integer(out: BytesWriter, value: int) -> None:
    if 0 <= value < _LARGEST_QUICK_INTEGER:
        _write_header(out, _INTEGER, value)
    else:
        _write_line(out, b":", format_int(value))


def _write_items(out: BytesWriter, items: Sequence[object], resp3: bool) -> None:
    listed: list[object] = items if isinstance(items, list) else list(items)
    check_at: i64 = _LARGE_OUTPUT
    for item in listed:
        if len(out) > check_at:
            if len(out) > LARGEST_REPLY or _string_bytes(listed) > LARGEST_REPLY:
                raise ReplyTooLarge
            check_at = LARGEST_REPLY
        if isinstance(item, bytes):
            write_bulk(out, item)
        else:
            write_reply(out, item, resp3)


def _string_bytes(items: list[object]) -> int:
    """Foretells that a reply will be too large, before it has taken the memory."""
    size = 0
    for item in items:
        if isinstance(item, bytes):
            size += len(item)
    return size


def _write_double(out: BytesWriter, text: bytes, resp3: bool) -> None:
    if resp3:
        _write_line(out, b",", text)
    else:
        write_bulk(out, text)


def _write_shape(out: BytesWriter, reply: object, resp3: bool) -> None:
    if isinstance(reply, Encoded):
        out.write(reply.wire)
    elif isinstance(reply, Map):
        if resp3:
            _write_header(out, _MAP, len(reply.items) // 2)
        else:
            _write_header(out, _ARRAY, len(reply.items))
        _write_items(out, reply.items, resp3)
    elif isinstance(reply, Set):
        _write_header(out, _SET if resp3 else _ARRAY, len(reply.items))
        _write_items(out, reply.items, resp3)
    elif isinstance(reply, Pairs):
        _write_pairs(out, list(reply.items), resp3)
    elif isinstance(reply, Push):
        _write_header(out, _PUSH if resp3 else _ARRAY, len(reply.items))
        _write_items(out, reply.items, resp3)
    elif isinstance(reply, NullArray):
        out.write(b"_\r\n" if resp3 else b"*-1\r\n")
    elif isinstance(reply, Error):
        if reply is OVERSIZED:
            raise ReplyTooLarge
        _write_line(out, b"-", reply.message)
    elif isinstance(reply, Several):
        _write_items(out, reply.items, resp3)
    elif isinstance(reply, str):
        write_bulk(out, to_bytes(reply))
    elif isinstance(reply, Double):
        _write_double(out, reply.text, resp3)
    elif isinstance(reply, Verbatim):
        if resp3:
            _write_header(out, _VERBATIM, len(reply.text) + 4)
            _write_line(out, reply.kind + b":", reply.text)
        else:
            write_bulk(out, reply.text)
    elif isinstance(reply, BigNumber):
        if resp3:
            _write_line(out, b"(", reply.digits)
        else:
            write_bulk(out, reply.digits)
    elif isinstance(reply, Attributed):
        if resp3:
            _write_header(out, _ATTRIBUTES, len(reply.attributes) // 2)
            _write_items(out, reply.attributes, resp3)
        write_reply(out, reply.reply, resp3)
    elif isinstance(reply, tuple):
        write_reply(out, list(reply), resp3)
    else:
        raise TypeError(f"{type(reply).__name__} is not a reply")


def _write_pairs(out: BytesWriter, items: list[Reply], resp3: bool) -> None:
    if not resp3:
        _write_header(out, _ARRAY, len(items))
        _write_items(out, items, resp3)
        return
    _write_header(out, _ARRAY, len(items) // 2)
    for index in range(0, len(items), 2):
        out.write(b"*2\r\n")
        write_reply(out, items[index], resp3)
        write_reply(out, items[index + 1], resp3)
