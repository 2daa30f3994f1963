"""Commands that take items from the ends of a list, at once or after waiting."""

from typing import Final

from cluster_redis.commands.collection_tools import parse_choice, parse_multi_pop
from cluster_redis.commands.lists.items import created
from cluster_redis.engine.block import Block, parse_timeout
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_LIST, BLOCKING, DENY_OOM, FAST, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, INSERT, RW, counted_keys, key_at, key_range
from cluster_redis.resp.errors import wrong_arity
from cluster_redis.resp.reply import NULL_ARRAY, Reply
from cluster_redis.text.numbers import format_int, parse_count
from cluster_redis.values.lists import ListValue, as_list


def _popped(call: Call, key: bytes, items: ListValue, left: bool, count: int) -> None:
    items.settle(call.config)
    call.changed(key, items, b"lpop" if left else b"rpop", count)


def _pop_one(call: Call, key: bytes, items: ListValue, left: bool) -> bytes:
    item = items.pop(left)
    _popped(call, key, items, left, 1)
    return item


def _pop_many(call: Call, key: bytes, items: ListValue, left: bool, count: int) -> list[bytes]:
    taken = [items.pop(left) for _ in range(min(count, items.length()))]
    if taken:
        _popped(call, key, items, left, len(taken))
    return taken


def _pop(call: Call, argv: list[bytes], left: bool) -> Reply:
    key = argv[1]
    if len(argv) == 2:
        items = as_list(call.db.for_write(key))
        return None if items is None else _pop_one(call, key, items, left)
    if len(argv) > 3:
        raise wrong_arity(argv[0].lower())
    count = parse_count(argv[2])
    items = as_list(call.db.for_write(key))
    return NULL_ARRAY if items is None else _pop_many(call, key, items, left, count)


def lpop(call: Call, argv: list[bytes]) -> Reply:
    return _pop(call, argv, left=True)


def rpop(call: Call, argv: list[bytes]) -> Reply:
    return _pop(call, argv, left=False)


def _pop_or_wait(call: Call, argv: list[bytes], left: bool) -> Reply | Block:
    timeout_ms = parse_timeout(argv[-1], call.now_ms)
    keys = argv[1:-1]
    for key in keys:
        items = as_list(call.db.for_write(key))
        if items is not None:
            item = _pop_one(call, key, items, left)
            call.replicate_as([b"LPOP" if left else b"RPOP", key])
            return [key, item]
    return Block(keys, b"list", timeout_ms)


def blpop(call: Call, argv: list[bytes]) -> Reply | Block:
    return _pop_or_wait(call, argv, left=True)


def brpop(call: Call, argv: list[bytes]) -> Reply | Block:
    return _pop_or_wait(call, argv, left=False)


def _pop_first(call: Call, keys: list[bytes], left: bool, count: int) -> list[Reply] | None:
    for key in keys:
        items = as_list(call.db.for_write(key))
        if items is not None:
            taken = _pop_many(call, key, items, left, count)
            call.replicate_as([b"LPOP" if left else b"RPOP", key, format_int(len(taken))])
            return [key, taken]
    return None


def lmpop(call: Call, argv: list[bytes]) -> Reply:
    keys, left, count = parse_multi_pop(argv, 1, b"LEFT", b"RIGHT")
    return _pop_first(call, keys, left, count) or NULL_ARRAY


def blmpop(call: Call, argv: list[bytes]) -> Reply | Block:
    keys, left, count = parse_multi_pop(argv, 2, b"LEFT", b"RIGHT")
    timeout_ms = parse_timeout(argv[1], call.now_ms)
    return _pop_first(call, keys, left, count) or Block(keys, b"list", timeout_ms)


def _move(call: Call, argv: list[bytes], from_left: bool, to_left: bool) -> bytes | None:
    source = as_list(call.db.for_write(argv[1]))
    if source is None:
        return None
    target = as_list(call.db.for_write(argv[2])) or created(call, argv[2])
    item = source.pop(from_left)
    target.expect(1, len(item), call.config)
    target.push(item, to_left)
    call.changed(argv[2], target, b"lpush" if to_left else b"rpush", 0)
    _popped(call, argv[1], source, from_left, 1)
    return item


def _is_left(raw: bytes) -> bool:
    return parse_choice(raw, b"LEFT", b"RIGHT")


def lmove(call: Call, argv: list[bytes]) -> Reply:
    return _move(call, argv, _is_left(argv[3]), _is_left(argv[4]))


def rpoplpush(call: Call, argv: list[bytes]) -> Reply:
    return _move(call, argv, from_left=False, to_left=True)


def _move_or_wait(call: Call, argv: list[bytes], from_left: bool, to_left: bool) -> Reply | Block:
    timeout_ms = parse_timeout(argv[-1], call.now_ms)
    item = _move(call, argv, from_left, to_left)
    if item is None:
        return Block([argv[1]], b"list", timeout_ms) if call.may_block else None
    call.replicate_as([b"RPOPLPUSH" if len(argv) == 4 else b"LMOVE"] + argv[1:-1])
    return item


def blmove(call: Call, argv: list[bytes]) -> Reply | Block:
    return _move_or_wait(call, argv, _is_left(argv[3]), _is_left(argv[4]))


def brpoplpush(call: Call, argv: list[bytes]) -> Reply | Block:
    return _move_or_wait(call, argv, from_left=False, to_left=True)


_WAITS: Final = WRITE | BLOCKING
_TAKEN: Final = RW | ACCESS | DELETE
_ONE: Final = [key_at(1, _TAKEN)]
_ANY: Final = [key_range(1, -2, _TAKEN)]
_MOVED: Final = [key_at(1, _TAKEN), key_at(2, RW | INSERT)]

COMMANDS: Final = family(
    "list",
    ACL_LIST,
    [
        Command(b"lpop", lpop, -2, WRITE | FAST, _ONE, "Takes items from the head."),
        Command(b"rpop", rpop, -2, WRITE | FAST, _ONE, "Takes items from the tail."),
        Command(b"blpop", blpop, -3, _WAITS, _ANY, "Waits to take the head of any of the lists."),
        Command(b"brpop", brpop, -3, _WAITS, _ANY, "Waits to take the tail of any of the lists."),
        Command(b"lmpop", lmpop, -4, WRITE, [counted_keys(1, _TAKEN)], "Pops from the first list."),
        Command(b"blmpop", blmpop, -5, _WAITS, [counted_keys(2, _TAKEN)], "As LMPOP, but waits."),
        Command(b"lmove", lmove, 5, WRITE | DENY_OOM, _MOVED, "Moves an item between list ends."),
        Command(b"blmove", blmove, 6, _WAITS | DENY_OOM, _MOVED, "As LMOVE, but waits."),
        Command(b"rpoplpush", rpoplpush, 3, WRITE | DENY_OOM, _MOVED, "Moves a tail to a head."),
        Command(b"brpoplpush", brpoplpush, 4, _WAITS | DENY_OOM, _MOVED, "As RPOPLPUSH, waiting."),
    ],
)
