"""Commands that take the lowest or highest members of a sorted set, at once or after waiting."""

from typing import Final

from cluster_redis.commands.collection_tools import parse_multi_pop
from cluster_redis.engine.block import Block, parse_timeout
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_SORTEDSET, BLOCKING, FAST, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, RW, counted_keys, key_at, key_range
from cluster_redis.resp.errors import syntax_error
from cluster_redis.resp.reply import NULL_ARRAY, Pairs, Reply
from cluster_redis.text.numbers import format_int, parse_count
from cluster_redis.values.sorted_sets import SortedSetValue, as_sorted_set


def _take(
    call: Call, key: bytes, zset: SortedSetValue, lowest: bool, count: int
) -> list[bytes | float]:
    """Members and scores in turn."""
    count = min(count, zset.length())
    pairs: list[bytes | float] = []
    for _ in range(count):
        member, score = zset.pop(lowest)
        pairs.append(member)
        pairs.append(score)
    call.changed(key, zset, b"zpopmin" if lowest else b"zpopmax", count)
    return pairs


def _pop(call: Call, argv: list[bytes], lowest: bool) -> Reply:
    if len(argv) > 3:
        raise syntax_error()
    count = parse_count(argv[2]) if len(argv) == 3 else 1
    zset = as_sorted_set(call.db.for_write(argv[1]))
    if zset is None or count == 0:
        return []
    pairs = _take(call, argv[1], zset, lowest, count)
    return Pairs(pairs) if len(argv) == 3 else pairs


def zpopmin(call: Call, argv: list[bytes]) -> Reply:
    return _pop(call, argv, lowest=True)


def zpopmax(call: Call, argv: list[bytes]) -> Reply:
    return _pop(call, argv, lowest=False)


def _pop_or_wait(call: Call, argv: list[bytes], lowest: bool) -> Reply | Block:
    timeout_ms = parse_timeout(argv[-1], call.now_ms)
    keys = argv[1:-1]
    for key in keys:
        zset = as_sorted_set(call.db.for_write(key))
        if zset is not None:
            pair = _take(call, key, zset, lowest, 1)
            call.replicate_as([b"ZPOPMIN" if lowest else b"ZPOPMAX", key])
            return [key, pair[0], pair[1]]
    return Block(keys, b"zset", timeout_ms)


def bzpopmin(call: Call, argv: list[bytes]) -> Reply | Block:
    return _pop_or_wait(call, argv, lowest=True)


def bzpopmax(call: Call, argv: list[bytes]) -> Reply | Block:
    return _pop_or_wait(call, argv, lowest=False)


def _pop_first(call: Call, keys: list[bytes], lowest: bool, count: int) -> list[Reply] | None:
    for key in keys:
        zset = as_sorted_set(call.db.for_write(key))
        if zset is not None:
            pairs = _take(call, key, zset, lowest, count)
            name = b"ZPOPMIN" if lowest else b"ZPOPMAX"
            call.replicate_as([name, key, format_int(len(pairs) // 2)])
            return [key, [pairs[at : at + 2] for at in range(0, len(pairs), 2)]]
    return None


def zmpop(call: Call, argv: list[bytes]) -> Reply:
    keys, lowest, count = parse_multi_pop(argv, 1, b"MIN", b"MAX")
    return _pop_first(call, keys, lowest, count) or NULL_ARRAY


def bzmpop(call: Call, argv: list[bytes]) -> Reply | Block:
    keys, lowest, count = parse_multi_pop(argv, 2, b"MIN", b"MAX")
    timeout_ms = parse_timeout(argv[1], call.now_ms)
    return _pop_first(call, keys, lowest, count) or Block(keys, b"zset", timeout_ms)


_WAITS: Final = WRITE | BLOCKING
_TAKEN: Final = RW | ACCESS | DELETE
_ONE: Final = [key_at(1, _TAKEN)]
_ANY: Final = [key_range(1, -2, _TAKEN)]

COMMANDS: Final = family(
    "sorted-set",
    ACL_SORTEDSET,
    [
        Command(b"zpopmin", zpopmin, -2, WRITE | FAST, _ONE, "Takes the lowest members."),
        Command(b"zpopmax", zpopmax, -2, WRITE | FAST, _ONE, "Takes the highest members."),
        Command(b"bzpopmin", bzpopmin, -3, _WAITS | FAST, _ANY, "Waits to take a lowest member."),
        Command(b"bzpopmax", bzpopmax, -3, _WAITS | FAST, _ANY, "Waits to take a highest member."),
        Command(b"zmpop", zmpop, -4, WRITE, [counted_keys(1, _TAKEN)], "Pops from the first set."),
        Command(b"bzmpop", bzmpop, -5, _WAITS, [counted_keys(2, _TAKEN)], "As ZMPOP, but waits."),
    ],
)
