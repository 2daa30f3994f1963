"""Strings as numbers: INCR and its relatives."""

from typing import Final

from cluster_redis.commands.set_options import TIMES, parse_deadline
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_STRING, DENY_OOM, FAST, WRITE
from cluster_redis.engine.keyspec import ACCESS, RW, UPDATE, key_at
from cluster_redis.keyspace.db import KEEP_DEADLINE
from cluster_redis.keyspace.events import EVENT_GENERIC
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Double, Reply
from cluster_redis.text.long_double import LARGEST, LongDouble, parse_long_double
from cluster_redis.text.numbers import INT64_MAX, INT64_MIN, fits_int64, format_int, parse_int
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.values.strings import string_of

# The options of INCREX. Two of one group exclude each other.
_GROUPS: Final = {
    b"byint": b"by",
    b"byfloat": b"by",
    b"lbound": b"lbound",
    b"ubound": b"ubound",
    b"saturate": b"saturate",
    b"enx": b"enx",
    b"persist": b"expiry",
    **dict.fromkeys(TIMES, b"expiry"),
}
_WITHOUT_OPERAND: Final = (b"saturate", b"enx", b"persist")
_CROSSED_BOUNDS: Final = "ERR LBOUND can't be greater than UBOUND"


def _add(call: Call, key: bytes, increment: int) -> Reply:
    db = call.db
    at = db.locate(key)
    total = increment
    if at != ABSENT:
        total += parse_int(string_of(db.store.value_at(at)))
    if not fits_int64(total):
        raise CommandError("ERR increment or decrement would overflow")
    text = format_int(total)
    db.update_at(at, key, text)
    db.changed(key, text, b"incrby")
    return total


def incr(call: Call, argv: list[bytes]) -> Reply:
    return _add(call, argv[1], 1)


def decr(call: Call, argv: list[bytes]) -> Reply:
    return _add(call, argv[1], -1)


def incrby(call: Call, argv: list[bytes]) -> Reply:
    return _add(call, argv[1], parse_int(argv[2]))


def decrby(call: Call, argv: list[bytes]) -> Reply:
    decrement = parse_int(argv[2])
    if decrement == INT64_MIN:
        raise CommandError("ERR decrement would overflow")
    return _add(call, argv[1], -decrement)


def _stored_number(call: Call, key: bytes) -> bytes:
    value = call.db.peek(key)
    return b"0" if value is None else string_of(value)


def _store(call: Call, key: bytes, text: bytes, event: bytes) -> None:
    call.db.update_at(call.db.locate(key), key, text)
    call.changed(key, text, event)


def incrbyfloat(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    total = parse_long_double(_stored_number(call, key)).plus(parse_long_double(argv[2]))
    if not total.finite:
        raise CommandError("ERR increment would produce NaN or Infinity")
    text = total.text()
    _store(call, key, text, b"incrbyfloat")
    call.replicate_as([b"SET", key, text, b"KEEPTTL"])
    return text


def _increx_options(argv: list[bytes]) -> dict[bytes, bytes]:
    options: dict[bytes, bytes] = {}
    groups: set[bytes] = set()
    at = 2
    while at < len(argv):
        option = argv[at].lower()
        at += 1 if option in _WITHOUT_OPERAND else 2
        if option not in _GROUPS or _GROUPS[option] in groups or at > len(argv):
            raise syntax_error()
        groups.add(_GROUPS[option])
        options[option] = argv[at - 1]
        if b"enx" in options and b"persist" in options:
            raise syntax_error()
        if option == b"byint":
            _integer(options, option, "Increment", 1)
        elif option == b"byfloat":
            _float_increment(options)
    return options


def _float_increment(options: dict[bytes, bytes]) -> LongDouble:
    increment = parse_long_double(options[b"byfloat"], "ERR Increment is not a valid float")
    if not increment.finite:
        raise CommandError("ERR BYFLOAT increment cannot be Infinity")
    return increment


def _integer(options: dict[bytes, bytes], option: bytes, name: str, default: int) -> int:
    if option not in options:
        return default
    return parse_int(options[option], f"ERR {name} is not an integer or out of range")


def _float(
    options: dict[bytes, bytes], option: bytes, name: str, default: LongDouble
) -> LongDouble:
    if option not in options:
        return default
    return parse_long_double(options[option], f"ERR {name} is not a valid float")


def _integer_bounds(options: dict[bytes, bytes]) -> tuple[int, int]:
    low = _integer(options, b"lbound", "LBOUND", INT64_MIN)
    high = _integer(options, b"ubound", "UBOUND", INT64_MAX)
    if low > high:
        raise CommandError(_CROSSED_BOUNDS)
    return low, high


def _float_bounds(options: dict[bytes, bytes]) -> tuple[LongDouble, LongDouble]:
    low = _float(options, b"lbound", "LBOUND", LARGEST.negated())
    high = _float(options, b"ubound", "UBOUND", LARGEST)
    if low.exceeds(high):
        raise CommandError(_CROSSED_BOUNDS)
    return low, high


def _increx_deadline(call: Call, options: dict[bytes, bytes]) -> int:
    for unit in TIMES.intersection(options):
        return parse_deadline(call, unit, options[unit], "increx")
    if b"enx" in options:
        raise CommandError("ERR ENX flag requires an expiration")
    return NO_DEADLINE if b"persist" in options else KEEP_DEADLINE


def _bounded_integer(
    stored: bytes, options: dict[bytes, bytes], low: int, high: int
) -> tuple[bytes | None, Reply]:
    """What to store, if anything, and the reply."""
    before = parse_int(stored)
    total = before + _integer(options, b"byint", "Increment", 1)
    after = min(max(total, low), high)
    if after != total and b"saturate" not in options:
        return None, [before, 0]
    if not fits_int64(after - before):
        raise CommandError("ERR applied increment would overflow")
    return format_int(after), [after, after - before]


def _bounded_float(
    stored: bytes, options: dict[bytes, bytes], low: LongDouble, high: LongDouble
) -> tuple[bytes | None, Reply]:
    before = parse_long_double(stored)
    if not before.finite:
        raise CommandError("ERR value cannot be Infinity")
    total = before.plus(_float_increment(options))
    after = high if total.exceeds(high) else low if low.exceeds(total) else total
    if (after is not total or not total.finite) and b"saturate" not in options:
        return None, [Double(before.text()), Double(b"0")]
    applied = after.plus(before.negated())
    if not applied.finite:
        raise CommandError("ERR applied increment would be Infinity")
    return after.text(), [Double(after.text()), Double(applied.text())]


def increx(call: Call, argv: list[bytes]) -> Reply:
    db, key = call.db, argv[1]
    options = _increx_options(argv)
    by_float = b"byfloat" in options
    if by_float:
        lowest, highest = _float_bounds(options)
        deadline_ms = _increx_deadline(call, options)
        text, reply = _bounded_float(_stored_number(call, key), options, lowest, highest)
    else:
        low, high = _integer_bounds(options)
        deadline_ms = _increx_deadline(call, options)
        text, reply = _bounded_integer(_stored_number(call, key), options, low, high)
    if text is None:
        return reply
    had_deadline = db.contains(key) and db.deadline(key) != NO_DEADLINE
    if had_deadline and b"enx" in options:
        deadline_ms = KEEP_DEADLINE
    if deadline_ms >= 0 and db.view.is_already_due(deadline_ms):
        if db.delete(key):
            call.replicate_as([b"DEL", key])
        return reply
    _store(call, key, text, b"incrbyfloat" if by_float else b"incrby")
    if deadline_ms == KEEP_DEADLINE:
        call.replicate_as([b"SET", key, text, b"KEEPTTL"])
        return reply
    db.set_deadline(key, deadline_ms)
    if deadline_ms >= 0 or had_deadline:
        db.notify(EVENT_GENERIC, b"expire" if deadline_ms >= 0 else b"persist", key)
    expiry = [b"PXAT", format_int(deadline_ms)] if deadline_ms >= 0 else []
    call.replicate_as([b"SET", key, text] + expiry)
    return reply


_FLAGS: Final = WRITE | DENY_OOM | FAST
_KEY: Final = [key_at(1, RW | ACCESS | UPDATE)]

COMMANDS: Final = family(
    "string",
    ACL_STRING,
    [
        Command(b"incr", incr, 2, _FLAGS, _KEY, "Adds one to an integer."),
        Command(b"decr", decr, 2, _FLAGS, _KEY, "Takes one from an integer."),
        Command(b"incrby", incrby, 3, _FLAGS, _KEY, "Adds to an integer."),
        Command(b"decrby", decrby, 3, _FLAGS, _KEY, "Takes from an integer."),
        Command(b"incrbyfloat", incrbyfloat, 3, _FLAGS, _KEY, "Adds to a decimal number."),
        Command(
            b"increx", increx, -2, _FLAGS, _KEY, "Adds within bounds, and sets an expiry time."
        ),
    ],
)
