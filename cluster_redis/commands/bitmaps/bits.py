"""Commands that treat a string as an array of bits."""

from typing import Final

from cluster_redis.commands.collection_tools import parse_choice
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_BITMAP, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, OW, RO, RW, UPDATE, key_at, key_range
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import parse_int, parse_int_between
from cluster_redis.values import bits
from cluster_redis.values.strings import StringBuffer, string_view

_BAD_OFFSET: Final = "ERR bit offset is not an integer or out of range"
_ONE_OR_MORE_SOURCES: Final = (b"and", b"or", b"xor", b"one", b"not")
_TWO_OR_MORE_SOURCES: Final = (b"diff", b"diff1", b"andor")


def parse_offset(call: Call, raw: bytes, scale: int = 1) -> int:
    offset = parse_int(raw, _BAD_OFFSET) * scale
    if offset < 0 or (offset >> 3 >= call.config.proto_max_bulk_len and not call.from_primary):
        raise CommandError(_BAD_OFFSET)
    return offset


def read_bitmap(call: Call, key: bytes) -> bytes | bytearray:
    """A missing key reads as an empty string."""
    value = call.db.read(key)
    return b"" if value is None else string_view(value)


def bitmap_for_write(call: Call, key: bytes, last_bit: int) -> tuple[StringBuffer, bool]:
    """The string, long enough to hold the bit, and whether it had to grow."""
    bitmap = call.db.buffer_for_write(key)
    if bitmap is None:
        bitmap = StringBuffer(bytearray())
        call.db.add(key, bitmap)
    size = (last_bit >> 3) + 1
    grows = size > bitmap.length()
    bitmap.grow_to(size)
    return bitmap, grows


def setbit(call: Call, argv: list[bytes]) -> Reply:
    offset = parse_offset(call, argv[2])
    bit = parse_int_between(argv[3], 0, 1, "ERR bit is not an integer or out of range")
    bitmap, grew = bitmap_for_write(call, argv[1], offset)
    old = bits.read_bit(bitmap.data, offset)
    if old != bit:
        bits.flip_bit(bitmap.data, offset)
    if old != bit or grew:
        call.changed(argv[1], bitmap, b"setbit")
    return old


def getbit(call: Call, argv: list[bytes]) -> Reply:
    offset = parse_offset(call, argv[2])
    return bits.read_bit(read_bitmap(call, argv[1]), offset)


def _parse_unit(argv: list[bytes], at: int) -> int:
    """How many bits an index counts."""
    return 1 if at < len(argv) and parse_choice(argv[at], b"BIT", b"BYTE") else 8


def _bit_span(first: int, last: int, unit: int, size: int) -> tuple[int, int]:
    """Inclusive indexes as a range of bits. Unlike a list's, an end before the start is index 0."""
    length = size * 8 // unit
    first = max(first + length, 0) if first < 0 else first
    last = max(last + length, 0) if last < 0 else last
    return min(first, length) * unit, min(last + 1, length) * unit


def bitcount(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) == 3 or len(argv) > 5:
        raise syntax_error()
    first, last = (parse_int(argv[2]), parse_int(argv[3])) if len(argv) > 2 else (0, -1)
    unit = _parse_unit(argv, 4)
    data = read_bitmap(call, argv[1])
    if last < first < 0:
        return 0
    start, stop = _bit_span(first, last, unit, len(data))
    return bits.count_ones(data, start, stop)


def bitpos(call: Call, argv: list[bytes]) -> Reply:
    bit = parse_int(argv[2])
    if bit != 0 and bit != 1:
        raise CommandError("ERR The bit argument must be 1 or 0.")
    if len(argv) > 6:
        raise syntax_error()
    first = parse_int(argv[3]) if len(argv) > 3 else 0
    unit = _parse_unit(argv, 5)
    has_end = len(argv) > 4
    last = parse_int(argv[4]) if has_end else -1
    value = call.db.read(argv[1])
    if value is None:
        return -bit
    data = string_view(value)
    start, stop = _bit_span(first, last, unit, len(data))
    if start >= stop:
        return -1
    position = bits.find_bit(data, bit, start, stop)
    # With no end given, the string counts as followed by zeros.
    return stop if position < 0 and bit == 0 and not has_end else position


def bitop(call: Call, argv: list[bytes]) -> Reply:
    operation, target = argv[1].lower(), argv[2]
    if operation not in _ONE_OR_MORE_SOURCES + _TWO_OR_MORE_SOURCES:
        raise syntax_error()
    if operation == b"not" and len(argv) > 4:
        raise CommandError("ERR BITOP NOT must be called with a single source key.")
    if operation in _TWO_OR_MORE_SOURCES and len(argv) == 4:
        raise CommandError(
            b"ERR BITOP %b must be called with at least two source keys." % operation.upper()
        )
    result = bits.combine(operation, [read_bitmap(call, key) for key in argv[3:]])
    if result:
        bitmap = StringBuffer(result)
        call.db.put(target, bitmap)
        call.changed(target, bitmap, b"set")
    else:
        call.db.delete(target)
    return len(result)


_GROWS: Final = WRITE | DENY_OOM
_READ: Final = [key_at(1, RO | ACCESS)]
_COMBINED: Final = [key_at(2, OW | UPDATE), key_range(3, -1, RO | ACCESS)]

COMMANDS: Final = family(
    "bitmap",
    ACL_BITMAP,
    [
        Command(b"setbit", setbit, 4, _GROWS, [key_at(1, RW | ACCESS | UPDATE)], "Writes a bit."),
        Command(b"getbit", getbit, 3, READONLY | FAST, _READ, "Reads a bit."),
        Command(b"bitcount", bitcount, -2, READONLY, _READ, "Counts the bits that are set."),
        Command(b"bitpos", bitpos, -3, READONLY, _READ, "Finds the first set or clear bit."),
        Command(b"bitop", bitop, -4, _GROWS, _COMBINED, "Combines strings bit by bit."),
    ],
)
