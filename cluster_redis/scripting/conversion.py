"""Values on their way between commands and Lua."""

import math
import struct
from collections.abc import Sequence
from typing import Final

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
    Set,
    Status,
    Verbatim,
    to_bytes,
)
from cluster_redis.text.numbers import INT64_MAX, INT64_MIN, fits_int64, format_double, format_int

_LARGEST_PLAIN_INTEGER: Final = 1 << 62
_ITEM_BYTES: Final = 128  # More than Lua needs for an item, while a table is growing.


def to_arguments(values: tuple[object, ...]) -> list[bytes] | None:
    """None if one of them is neither a string nor a number."""
    argv: list[bytes] = []
    for value in values:
        if isinstance(value, bytes):
            argv.append(value)
        elif isinstance(value, bool):
            return None
        elif isinstance(value, int):
            plain = -_LARGEST_PLAIN_INTEGER <= value <= _LARGEST_PLAIN_INTEGER
            argv.append(format_int(value) if plain else format_double(float(value)))
        elif isinstance(value, float):
            negative_nan = math.isnan(value) and math.copysign(1.0, value) < 0
            argv.append(b"-nan" if negative_nan else format_double(value))
        else:
            return None
    return argv


def to_integer(number: float) -> int:
    """As x86 converts a double."""
    return int(number) if abs(number) < float(INT64_MAX) else INT64_MIN


def float_to_words(number: float | int, size: int, negative_zero: bool) -> tuple[int, int]:
    """The 32-bit halves of a float of 4 or 8 bytes."""
    value = -0.0 if negative_zero else float(number)
    try:
        packed = struct.pack(">d" if size == 8 else ">f", value)
    except OverflowError:
        packed = struct.pack(">f", math.copysign(math.inf, value))
    return int.from_bytes(packed[:4], "big"), int.from_bytes(packed[4:], "big")


def words_to_float(high: int, low: int, size: int) -> float:
    value: float = struct.unpack_from(">d" if size == 8 else ">f", struct.pack(">II", high, low))[0]
    return value


class ReplyConverter:
    """Turns a reply into the lists, dicts and scalars of the Lua value that it stands for."""

    def __init__(self, resp3: bool) -> None:
        self.size = 0  # An upper bound on the memory that Lua will need.
        self.nested = False
        self._resp3 = resp3

    def convert(self, reply: object) -> object:
        self.size += _ITEM_BYTES
        if isinstance(reply, bytes):
            self.size += len(reply)
            return reply
        if reply is None or isinstance(reply, NullArray):
            return None if self._resp3 else False
        if isinstance(reply, bool):
            if self._resp3:  # In one expression with an int, compiled code would make it one.
                return reply
            return int(reply)
        if isinstance(reply, int):
            return reply if fits_int64(reply) else float(reply)
        if isinstance(reply, (list, tuple)):
            return self._items(reply)
        if isinstance(reply, float):
            return {b"double": reply} if self._resp3 else format_double(reply)
        if isinstance(reply, Encoded):
            return self.convert(_decoded(reply.wire))
        if isinstance(reply, Status):
            return {b"ok": reply.text}
        if isinstance(reply, Error):
            return {b"err": reply.message, b"ignore_error_stats_update": True}
        if isinstance(reply, Attributed):
            return self.convert(reply.reply)
        if isinstance(reply, str):
            return self.convert(to_bytes(reply))
        return self._in_resp3(reply) if self._resp3 else self._in_resp2(reply)

    def _items(self, items: Sequence[object]) -> list[object]:
        converted: list[object] = []
        for item in items:
            if isinstance(item, bytes):
                self.size += _ITEM_BYTES + len(item)
            else:
                item = self.convert(item)
                self.nested = self.nested or isinstance(item, (list, dict))
            converted.append(item)
        return converted

    def _in_resp2(self, reply: object) -> object:
        if isinstance(reply, (Map, Pairs, Set, Push)):
            return self._items(reply.items)
        if isinstance(reply, (Verbatim, Double)):
            return self.convert(reply.text)
        if isinstance(reply, BigNumber):
            return reply.digits
        raise TypeError(f"{type(reply).__name__} is not a reply")

    def _in_resp3(self, reply: object) -> object:
        self.nested = True
        if isinstance(reply, Map):
            items = self._items(reply.items)
            return {b"map": dict(zip(items[::2], items[1::2], strict=True))}
        if isinstance(reply, Set):
            members = self._items(reply.items)
            if any(isinstance(member, (list, dict)) for member in members):
                return members  # Python cannot key a dict by them, nor could a script look them up.
            return {b"set": dict.fromkeys(members, True)}
        if isinstance(reply, Pairs):
            items = self._items(reply.items)
            return [items[at : at + 2] for at in range(0, len(items), 2)]
        if isinstance(reply, Verbatim):
            text = self.convert(reply.text)
            return {b"verbatim_string": {b"format": reply.kind, b"string": text}}
        if isinstance(reply, Double):
            return {b"double": float(reply.text)}
        if isinstance(reply, BigNumber):
            return {b"big_number": reply.digits}
        return self._in_resp2(reply)


def _decoded(wire: bytes) -> object:
    import hiredis

    reader = hiredis.Reader()
    reader.feed(wire)
    return reader.gets()
