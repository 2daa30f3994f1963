"""AROP and ARINFO: figures about an array's items and its layout."""

from typing import Final

from cluster_redis.commands.arrays.access import as_array, index_reply, parse_index
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, no_such_key, syntax_error, wrong_arity
from cluster_redis.resp.reply import Reply, map_of
from cluster_redis.text.long_double import LongDouble, to_long_double
from cluster_redis.text.numbers import fits_int64
from cluster_redis.values.array import MAX_INDEX, SparseArray, Walk

_BITWISE: Final = (b"AND", b"OR", b"XOR")
_OPERATIONS: Final = _BITWISE + (b"SUM", b"MIN", b"MAX", b"MATCH", b"USED")
_SLICES_PER_BLOCK: Final = 2048
_SMALLEST_CAPACITY: Final = 4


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
    parsed = [(item, number) for item in items if (number := to_long_double(item)) is not None]
    numbers = [number for _, number in parsed]
    if operation in _BITWISE:
        return _bitwise(operation, numbers)
    result = _arithmetic(operation, numbers)
    if result != b"0":
        return result
    # `LongDouble` has no negative zero, so the sign comes from the items that made the zero.
    if operation != b"SUM":
        parsed = [(item, number) for item, number in parsed if number.mantissa == 0][:1]
    return b"-0" if all(item.startswith(b"-") for item, _ in parsed) else result


def _bitwise(operation: bytes, numbers: list[LongDouble]) -> Reply:
    result: int | None = None
    for number in numbers:
        if not number.finite:
            continue
        whole = -LongDouble(-abs(number.mantissa), number.exponent).ceiling()
        whole = -whole if number.mantissa < 0 else whole
        if not fits_int64(whole):
            continue
        if result is None:
            result = whole
        elif operation == b"AND":
            result &= whole
        else:
            result = result | whole if operation == b"OR" else result ^ whole
    return result


def _arithmetic(operation: bytes, numbers: list[LongDouble]) -> Reply:
    if not numbers:
        return None
    result = numbers[0]
    for number in numbers[1:]:
        if operation == b"SUM":
            if not (result.finite or number.finite) and result.mantissa != number.mantissa:
                return b"nan"
            result = result.plus(number)
        elif number.exceeds(result) if operation == b"MAX" else result.exceeds(number):
            result = number
    return _significant_digits(result)


def _significant_digits(number: LongDouble) -> bytes:
    """As C's `%.17Lg`, whose range and precision exceed a float's."""
    from decimal import Context, Decimal

    if not number.finite:
        return b"inf" if number.mantissa > 0 else b"-inf"
    numerator = Decimal(number.mantissa << max(number.exponent, 0))
    context = Context(prec=17)
    rounded = context.divide(numerator, 1 << max(-number.exponent, 0)).normalize(context)
    if -4 <= rounded.adjusted() < 17:
        return f"{rounded:f}".encode()
    digits, _, exponent = f"{rounded:e}".partition("e")
    return f"{digits}e{int(exponent):+03}".encode()


def _capacity(needed: int, smallest: int) -> int:
    return max(1 << (needed - 1).bit_length(), smallest)


def _mean(total: int, count: int) -> float:
    return total / count if count else 0.0


def arinfo(call: Call, argv: list[bytes]) -> Reply:
    """Layout figures are those of a Redis array freshly filled with the same items."""
    if len(argv) > 3 or (len(argv) == 3 and argv[2].upper() != b"FULL"):
        raise syntax_error()
    array = as_array(call.db.read(argv[1]))
    if array is None:
        raise no_such_key()
    last_slice = (array.span() - 1) // array.slice_size
    blocks = 0
    if last_slice >= _SLICES_PER_BLOCK:
        blocks = len({part // _SLICES_PER_BLOCK for part in array.slice_counts})
    fields: dict[str, Reply] = {
        "count": array.length(),
        "len": index_reply(array.span()),
        "next-insert-index": index_reply(array.cursor) if array.cursor <= MAX_INDEX else 0,
        "slices": len(array.slice_counts),
        "directory-size": _capacity(blocks or last_slice + 1, _SMALLEST_CAPACITY if blocks else 1),
        "super-dir-entries": blocks,
        "slice-size": array.slice_size,
    }
    if len(argv) == 3:
        fields.update(_slice_figures(array, call.config.array_sparse_kmax))
    return map_of(fields)


def _slice_figures(array: SparseArray, most_sparse: int) -> dict[str, Reply]:
    dense = dense_items = dense_room = sparse_room = 0
    for part, count in array.slice_counts.items():
        if count <= most_sparse:
            sparse_room += min(_capacity(count, _SMALLEST_CAPACITY), most_sparse)
            continue
        first = array.indexes.at_or_after(part * array.slice_size)
        last = array.indexes.take_down((part + 1) * array.slice_size - 1, 1)[0]
        dense += 1
        dense_items += count
        dense_room += _capacity(last - first + 1, _SMALLEST_CAPACITY)
    sparse = len(array.slice_counts) - dense
    return {
        "dense-slices": dense,
        "sparse-slices": sparse,
        "avg-dense-size": _mean(dense_room, dense),
        "avg-dense-fill": _mean(dense_items, dense_room),
        "avg-sparse-size": _mean(sparse_room, sparse),
    }
