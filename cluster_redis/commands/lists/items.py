"""Commands that add to, read and edit a list."""

from typing import Final

from cluster_redis.commands.collection_tools import parse_choice, span_of
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_LIST, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, INSERT, RO, RW, UPDATE, key_at
from cluster_redis.resp.errors import CommandError, no_such_key, syntax_error
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import INT64_MAX, parse_count, parse_int, parse_int_between
from cluster_redis.values.lists import ListValue, as_list

_ZERO_RANK: Final = (
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... "
    "or use negative to start from the end of the list"
)


def created(call: Call, key: bytes) -> ListValue:
    items = ListValue()
    call.db.add(key, items)
    return items


def _push(call: Call, argv: list[bytes], left: bool, creates: bool) -> int:
    key = argv[1]
    items = as_list(call.db.for_write(key))
    if items is None:
        if not creates:
            return 0
        items = created(call, key)
    size = 0
    for at in range(2, len(argv)):
        size += len(argv[at])
    items.expect(len(argv) - 2, size, call.config)
    for at in range(2, len(argv)):
        items.push(argv[at], left)
    call.changed(key, items, b"lpush" if left else b"rpush", len(argv) - 2)
    return items.length()


def lpush(call: Call, argv: list[bytes]) -> Reply:
    return _push(call, argv, left=True, creates=True)


def rpush(call: Call, argv: list[bytes]) -> Reply:
    return _push(call, argv, left=False, creates=True)


def lpushx(call: Call, argv: list[bytes]) -> Reply:
    return _push(call, argv, left=True, creates=False)


def rpushx(call: Call, argv: list[bytes]) -> Reply:
    return _push(call, argv, left=False, creates=False)


def llen(call: Call, argv: list[bytes]) -> Reply:
    items = as_list(call.db.read(argv[1]))
    return 0 if items is None else items.length()


def _position(items: ListValue, raw: bytes) -> int:
    """Where an index points, or a negative number if outside the list."""
    index = parse_int(raw)
    if index < 0:
        return index + items.length()
    return index if index < items.length() else -1


def lindex(call: Call, argv: list[bytes]) -> Reply:
    items = as_list(call.db.read(argv[1]))
    if items is None:
        return None
    position = _position(items, argv[2])
    return None if position < 0 else items.at(position)


def lrange(call: Call, argv: list[bytes]) -> Reply:
    first, last = parse_int(argv[2]), parse_int(argv[3])
    items = as_list(call.db.read(argv[1]))
    if items is None:
        return []
    start, stop = span_of(first, last, items.length())
    return items.span(start, stop)


def lset(call: Call, argv: list[bytes]) -> Reply:
    items = as_list(call.db.for_write(argv[1]))
    if items is None:
        raise no_such_key()
    position = _position(items, argv[2])
    items.expect(1, len(argv[3]), call.config)
    if position < 0:
        raise CommandError("ERR index out of range")
    items.replace(position, argv[3])
    items.settle(call.config)
    call.changed(argv[1], items, b"lset")
    return OK


def linsert(call: Call, argv: list[bytes]) -> Reply:
    after = parse_choice(argv[2], b"AFTER", b"BEFORE")
    items = as_list(call.db.for_write(argv[1]))
    if items is None:
        return 0
    items.expect(1, len(argv[4]), call.config)
    position = int(items.find(argv[3], 0, items.length(), 1))
    if position < 0:
        return -1
    items.insert(position + 1 if after else position, argv[4])
    call.changed(argv[1], items, b"linsert")
    return items.length()


def ltrim(call: Call, argv: list[bytes]) -> Reply:
    first, last = parse_int(argv[2]), parse_int(argv[3])
    items = as_list(call.db.for_write(argv[1]))
    if items is not None:
        length = items.length()
        start, stop = span_of(first, last, length)
        items.trim(start, stop)
        items.settle(call.config)
        call.changed(argv[1], items, b"ltrim", length - items.length())
    return OK


def lrem(call: Call, argv: list[bytes]) -> Reply:
    count = parse_int_between(argv[2], -INT64_MAX, INT64_MAX)
    items = as_list(call.db.for_write(argv[1]))
    if items is None:
        return 0
    removed = items.remove(argv[3], abs(count) or items.length(), count >= 0)
    if removed > 0:
        items.settle(call.config)
        call.changed(argv[1], items, b"lrem", removed)
    return removed


def _parse_search(argv: list[bytes]) -> tuple[int, int, int]:
    """The RANK, COUNT (-1 if it is not given) and MAXLEN of LPOS."""
    rank, count, longest = 1, -1, 0
    for at in range(3, len(argv), 2):
        word = argv[at].upper() if at + 1 < len(argv) else b""
        if word == b"RANK":
            rank = parse_int_between(argv[at + 1], -INT64_MAX, INT64_MAX)
            if rank == 0:
                raise CommandError(_ZERO_RANK)
        elif word == b"COUNT":
            count = parse_count(argv[at + 1], "ERR COUNT can't be negative")
        elif word == b"MAXLEN":
            longest = parse_count(argv[at + 1], "ERR MAXLEN can't be negative")
        else:
            raise syntax_error()
    return rank, count, longest


def _positions(items: ListValue, item: bytes, rank: int, wanted: int, longest: int) -> list[int]:
    length = items.length()
    reach = min(longest or length, length)
    step = 1 if rank > 0 else -1
    start = 0 if rank > 0 else length - 1
    stop = start + step * reach
    skipped = abs(rank) - 1
    found: list[int] = []
    while len(found) < (wanted or length):
        position = int(items.find(item, start, stop, step))
        if position < 0:
            break
        if skipped > 0:
            skipped -= 1
        else:
            found.append(position)
        start = position + step
    return found


def lpos(call: Call, argv: list[bytes]) -> Reply:
    rank, count, longest = _parse_search(argv)
    items = as_list(call.db.read(argv[1]))
    found = [] if items is None else _positions(items, argv[2], rank, abs(count), longest)
    if count >= 0:
        return found
    return found[0] if found else None


_GROWS: Final = WRITE | DENY_OOM
_READ: Final = [key_at(1, RO | ACCESS)]
_INSERTED: Final = [key_at(1, RW | INSERT)]
_DELETED: Final = [key_at(1, RW | DELETE)]

COMMANDS: Final = family(
    "list",
    ACL_LIST,
    [
        Command(b"lpush", lpush, -3, _GROWS | FAST, _INSERTED, "Adds items at the head."),
        Command(b"rpush", rpush, -3, _GROWS | FAST, _INSERTED, "Adds items at the tail."),
        Command(b"lpushx", lpushx, -3, _GROWS | FAST, _INSERTED, "As LPUSH, if the list exists."),
        Command(b"rpushx", rpushx, -3, _GROWS | FAST, _INSERTED, "As RPUSH, if the list exists."),
        Command(b"llen", llen, 2, READONLY | FAST, [key_at(1, RO)], "Counts the items."),
        Command(b"lindex", lindex, 3, READONLY, _READ, "Reads the item at an index."),
        Command(b"lrange", lrange, 4, READONLY, _READ, "Reads the items between two indexes."),
        Command(b"lpos", lpos, -3, READONLY, _READ, "Finds the indexes of an item."),
        Command(b"lset", lset, 4, _GROWS, [key_at(1, RW | UPDATE)], "Replaces an item."),
        Command(b"linsert", linsert, 5, _GROWS, _INSERTED, "Adds an item next to another."),
        Command(b"ltrim", ltrim, 4, WRITE, _DELETED, "Keeps only the items between two indexes."),
        Command(b"lrem", lrem, 4, WRITE, _DELETED, "Removes copies of an item."),
    ],
)
