"""AROP: one figure from the items of a range."""

from typing import Final

from cluster_redis.commands.arrays.access import as_array, parse_index
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.resp.reply import Reply
from cluster_redis.text.long_double import LongDouble, to_long_double
from cluster_redis.text.numbers import fits_int64, format_int
from cluster_redis.values.array import Walk

_BITWISE: Final = (b"AND", b"OR", b"XOR")
_OPERATIONS: Final = _BITWISE + (b"SUM", b"MIN", b"MAX", b"MATCH", b"USED")


def arop(call: Call, argv: list[bytes]) -> Reply:
    start = parse_index(argv[2])
    end = parse_index(argv[3])
    operation = argv[4].upper()
    if operation not in _OPERATIONS:
        raise CommandError("ERR unknown operation")
    if operation == b"MATCH":
        if len(argv) != 6:
            raise CommandError("ERR MATCH requires a value argument")
    elif len(argv) != 5:
        raise wrong_arity(b"arop")
    array = as_array(call.db.read(argv[1]))
    items: list[bytes] = []
    if array is not None:
        walk = Walk(array, start, end)
        while batch := walk.batch():
            items += [array.items[index] for index in batch]
    if operation == b"USED":
        return len(items)
    if operation == b"MATCH":
        return items.count(argv[5])
    if operation in _BITWISE:
        return _bitwise(operation, items)
    result = _sum(items) if operation == b"SUM" else _extreme(items, operation == b"MAX")
    if result != b"0":
        return result
    # `LongDouble` has no negative zero, so the sign comes from the items that made the zero.
    for item in items:
        number = to_long_double(item)
        if number is not None and (operation == b"SUM" or number.mantissa == 0):
            if not item.startswith(b"-"):
                return result
            if operation != b"SUM":
                break
    return b"-0"


def _bitwise(operation: bytes, items: list[bytes]) -> int | None:
    is_and, is_or = operation == b"AND", operation == b"OR"
    result: int | None = None
    for item in items:
        number = to_long_double(item)
        if number is None or not number.finite:
            continue
        whole = number.ceiling() if number.mantissa < 0 else -number.negated().ceiling()
        if not fits_int64(whole):
            continue
        if result is None:
            result = whole
        elif is_and:
            result &= whole
        else:
            result = result | whole if is_or else result ^ whole
    return result


def _sum(items: list[bytes]) -> bytes | None:
    total: LongDouble | None = None
    for item in items:
        number = to_long_double(item)
        if number is None:
            continue
        if total is None:
            total = number
        elif not (total.finite or number.finite) and total.mantissa != number.mantissa:
            return b"nan"
        else:
            total = total.plus(number)
    return None if total is None else _significant_digits(total)


def _extreme(items: list[bytes], highest: bool) -> bytes | None:
    best: LongDouble | None = None
    for item in items:
        number = to_long_double(item)
        if number is None:
            continue
        if best is None or (number.exceeds(best) if highest else best.exceeds(number)):
            best = number
    return None if best is None else _significant_digits(best)


def _significant_digits(number: LongDouble) -> bytes:
    """As C's `%.17Lg`, whose range and precision exceed a float's."""
    if number.is_short_integer():
        return format_int(number.mantissa)
    if not number.finite:
        return b"inf" if number.mantissa > 0 else b"-inf"
    from decimal import Context, Decimal

    numerator = Decimal(number.mantissa << max(number.exponent, 0))
    context = Context(prec=17)
    rounded = context.divide(numerator, 1 << max(-number.exponent, 0)).normalize(context)
    if -4 <= rounded.adjusted() < 17:
        return f"{rounded:f}".encode()
    digits, _, exponent = f"{rounded:e}".partition("e")
    return f"{digits}e{int(exponent):+03}".encode()
