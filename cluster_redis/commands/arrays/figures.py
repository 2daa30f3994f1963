"""ARINFO: figures about an array's layout."""

from typing import Final

from cluster_redis.commands.arrays.access import as_array, index_reply
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import no_such_key, syntax_error
from cluster_redis.resp.reply import Reply, map_of
from cluster_redis.values.array import MAX_INDEX, SparseArray

_SLICES_PER_BLOCK: Final = 2048
_SMALLEST_CAPACITY: Final = 4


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
