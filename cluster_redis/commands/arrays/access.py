"""Reading and writing an array by index, and at its cursor."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error, wrong_arity, wrong_type
from cluster_redis.resp.reply import BigNumber, Reply
from cluster_redis.text.numbers import INT64_MAX, format_int, parse_int
from cluster_redis.text.unsigned import to_unsigned
from cluster_redis.values.array import MAX_INDEX, SparseArray, Walk
from cluster_redis.values.base import Stored

_MAX_RANGE: Final = 1_000_000


def as_array(value: Stored | None) -> SparseArray | None:
    if value is None or isinstance(value, SparseArray):
        return value
    raise wrong_type()


def parse_index(raw: bytes, highest: int = MAX_INDEX) -> int:
    index = to_unsigned(raw)
    if index is None or index > highest:
        raise CommandError("ERR invalid array index")
    return index


def index_reply(index: int) -> Reply:
    return index if index <= INT64_MAX else BigNumber(format_int(index))


def _parse_indexes(words: list[bytes]) -> list[int]:
    return [parse_index(word) for word in words]


def _array_to_fill(call: Call, key: bytes) -> SparseArray:
    array = as_array(call.db.for_write(key))
    if array is None:
        array = SparseArray(call.config.array_slice_size)
        call.db.add(key, array)
    return array


def arget(call: Call, argv: list[bytes]) -> Reply:
    array = as_array(call.db.read(argv[1]))
    index = parse_index(argv[2])
    return None if array is None else array.items.get(index)


def armget(call: Call, argv: list[bytes]) -> Reply:
    array = as_array(call.db.read(argv[1]))
    items = {} if array is None else array.items
    return [items.get(index) for index in _parse_indexes(argv[2:])]


def argetrange(call: Call, argv: list[bytes]) -> Reply:
    start = parse_index(argv[2])
    end = parse_index(argv[3])
    array = as_array(call.db.read(argv[1]))
    if abs(end - start) >= _MAX_RANGE:
        raise CommandError(f"ERR range exceeds maximum of {_MAX_RANGE} items")
    items = {} if array is None else array.items
    step = 1 if start <= end else -1
    return [items.get(start + step * offset) for offset in range(abs(end - start) + 1)]


def arlen(call: Call, argv: list[bytes]) -> Reply:
    array = as_array(call.db.read(argv[1]))
    return 0 if array is None else index_reply(array.span())


def arcount(call: Call, argv: list[bytes]) -> Reply:
    array = as_array(call.db.read(argv[1]))
    return 0 if array is None else array.length()


def _write(
    call: Call, key: bytes, array: SparseArray, indexes: list[int], items: list[bytes], event: bytes
) -> int:
    """Returns the number of indexes that were empty."""
    before = array.length()
    for at, index in enumerate(indexes):
        array.set(index, items[at])
    call.changed(key, array, event, len(indexes))
    return array.length() - before


def _run_from(start: int, count: int, overflow: str) -> list[int]:
    if start + count - 1 > MAX_INDEX:
        raise CommandError(overflow)
    return [start + offset for offset in range(count)]


def arset(call: Call, argv: list[bytes]) -> Reply:
    indexes = _run_from(parse_index(argv[2]), len(argv) - 3, "ERR array index overflow")
    return _write(call, argv[1], _array_to_fill(call, argv[1]), indexes, argv[3:], b"arset")


def armset(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) % 2:
        raise wrong_arity(b"armset")
    indexes = _parse_indexes(argv[2::2])
    return _write(call, argv[1], _array_to_fill(call, argv[1]), indexes, argv[3::2], b"armset")


def arinsert(call: Call, argv: list[bytes]) -> Reply:
    array = _array_to_fill(call, argv[1])
    indexes = _run_from(array.cursor, len(argv) - 2, "ERR insert index overflow")
    array.cursor = indexes[-1] + 1
    _write(call, argv[1], array, indexes, argv[2:], b"arinsert")
    return index_reply(indexes[-1])


def arring(call: Call, argv: list[bytes]) -> Reply:
    size = parse_int(argv[2], "ERR invalid size")
    if size <= 0:
        raise CommandError("ERR size must be positive")
    array = _array_to_fill(call, argv[1])
    array.fit_ring(size)
    indexes = [(array.cursor + offset) % size for offset in range(len(argv) - 3)]
    array.cursor = indexes[-1] + 1
    _write(call, argv[1], array, indexes, argv[3:], b"arring")
    return index_reply(indexes[-1])


def arnext(call: Call, argv: list[bytes]) -> Reply:
    array = as_array(call.db.read(argv[1]))
    cursor = 0 if array is None else array.cursor
    return index_reply(cursor) if cursor <= MAX_INDEX else None


def arseek(call: Call, argv: list[bytes]) -> Reply:
    cursor = parse_index(argv[2], MAX_INDEX + 1)
    array = as_array(call.db.for_write(argv[1]))
    if array is None:
        return 0
    array.cursor = cursor
    call.changed(argv[1], array, b"arseek")
    return 1


def arlastitems(call: Call, argv: list[bytes]) -> Reply:
    count = parse_int(argv[2], "ERR invalid COUNT")
    if count <= 0:
        return []
    if len(argv) > 4:
        raise wrong_arity(b"arlastitems")
    if len(argv) == 4 and argv[3].upper() != b"REV":
        raise syntax_error()
    array = as_array(call.db.read(argv[1]))
    if array is None:
        return []
    anchor = (array.cursor or array.span()) - 1
    newest_first = array.latest(anchor, min(count, array.length()), stop_at_gap=False)
    return newest_first if len(argv) == 4 else newest_first[::-1]


def _deleted(call: Call, key: bytes, array: SparseArray, before: int, event: bytes) -> int:
    deleted = before - array.length()
    if deleted:
        call.changed(key, array, event, deleted)
    return deleted


def ardel(call: Call, argv: list[bytes]) -> Reply:
    indexes = _parse_indexes(argv[2:])
    array = as_array(call.db.for_write(argv[1]))
    if array is None:
        return 0
    before = array.length()
    for index in indexes:
        array.delete(index)
    return _deleted(call, argv[1], array, before, b"ardel")


def ardelrange(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) % 2:
        raise wrong_arity(b"ardelrange")
    bounds = _parse_indexes(argv[2:])
    array = as_array(call.db.for_write(argv[1]))
    if array is None:
        return 0
    before = array.length()
    for at in range(0, len(bounds), 2):
        walk = Walk(array, bounds[at], bounds[at + 1])
        while batch := walk.batch():
            for index in batch:
                array.delete(index)
    return _deleted(call, argv[1], array, before, b"ardelrange")
