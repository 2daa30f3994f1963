"""Commands on the members of a set."""

from typing import Final

from cluster_redis.commands.collection_tools import parse_picks, random_members, scan_members
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_SET, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, INSERT, RO, RW, key_at
from cluster_redis.resp.errors import syntax_error
from cluster_redis.resp.reply import Reply, Set
from cluster_redis.text.numbers import format_int, parse_count, parse_cursor
from cluster_redis.values.sets import SetValue, as_set

_MEMBERS_PER_REPLICATED_COMMAND: Final = 1024


def _created(call: Call, key: bytes) -> SetValue:
    members = SetValue()
    call.db.add(key, members)
    return members


def sadd(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    members = as_set(call.db.for_write(key)) or _created(call, key)
    config = call.config
    members.expect(len(argv) - 2, argv[2], config)
    added = 0
    for at in range(2, len(argv)):
        if members.add(argv[at], config):
            added += 1
    if added > 0:
        call.changed(key, members, b"sadd", added)
    return added


def srem(call: Call, argv: list[bytes]) -> Reply:
    members = as_set(call.db.for_write(argv[1]))
    if members is None:
        return 0
    removed = 0
    for at in range(2, len(argv)):
        if members.remove(argv[at]):
            removed += 1
    if removed > 0:
        call.changed(argv[1], members, b"srem", removed)
    return removed


def smove(call: Call, argv: list[bytes]) -> Reply:
    member = argv[3]
    found, found_target = call.db.for_write(argv[1]), call.db.for_write(argv[2])
    source = as_set(found)
    if source is None:
        return 0
    target = as_set(found_target)
    if source is target:
        return 1 if source.has(member) else 0
    if not source.remove(member):
        return 0
    call.changed(argv[1], source, b"srem")
    target = target or _created(call, argv[2])
    if target.add(member, call.config):
        call.changed(argv[2], target, b"sadd")
    return 1


def scard(call: Call, argv: list[bytes]) -> Reply:
    members = as_set(call.db.read(argv[1]))
    return 0 if members is None else members.length()


def sismember(call: Call, argv: list[bytes]) -> Reply:
    members = as_set(call.db.read(argv[1]))
    return 1 if members is not None and members.has(argv[2]) else 0


def smismember(call: Call, argv: list[bytes]) -> Reply:
    members = as_set(call.db.read(argv[1]))
    return [1 if members and members.has(argv[at]) else 0 for at in range(2, len(argv))]


def smembers(call: Call, argv: list[bytes]) -> Reply:
    members = as_set(call.db.read(argv[1]))
    return Set([] if members is None else members.members())


def srandmember(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) > 3:
        raise syntax_error()
    count = parse_picks(argv, b"") if len(argv) == 3 else 1
    members = as_set(call.db.read(argv[1]))
    if len(argv) == 2:
        return None if members is None else members.pick(call.random)
    return [] if members is None else random_members(call, members, count)


def _pop_many(call: Call, key: bytes, members: SetValue, count: int) -> list[bytes]:
    if count >= members.length():
        call.db.notify(members.event_class(), b"spop", key)
        call.db.delete(key)
        call.replicate_as([b"DEL", key])
        return members.members()
    taken = [members.take(call.random) for _ in range(count)]
    call.changed(key, members, b"spop", count)
    for start in range(0, count, _MEMBERS_PER_REPLICATED_COMMAND):
        call.replicate_as([b"SREM", key] + taken[start : start + _MEMBERS_PER_REPLICATED_COMMAND])
    return taken


def spop(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    if len(argv) > 3:
        raise syntax_error()
    count = parse_count(argv[2]) if len(argv) == 3 else 1
    members = as_set(call.db.for_write(key))
    if len(argv) == 3:
        return Set([] if members is None or count == 0 else _pop_many(call, key, members, count))
    if members is None:
        return None
    member = members.take(call.random)
    call.changed(key, members, b"spop")
    call.replicate_as([b"SREM", key, member])
    return member


def sscan(call: Call, argv: list[bytes]) -> Reply:
    cursor = parse_cursor(argv[2])
    members = as_set(call.db.read(argv[1]))
    if members is None:
        return [b"0", []]
    cursor, page, _ = scan_members(members, cursor, argv)
    return [format_int(cursor), page]


_WRITES: Final = WRITE | FAST
_QUICK_READ: Final = READONLY | FAST
_READ: Final = [key_at(1, RO | ACCESS)]
_MEASURED: Final = [key_at(1, RO)]
_TAKEN: Final = [key_at(1, RW | ACCESS | DELETE)]
_ANY_ORDER: Final = "nondeterministic_output_order"
_RANDOM: Final = "nondeterministic_output"

COMMANDS: Final = family(
    "set",
    ACL_SET,
    [
        Command(b"sadd", sadd, -3, _WRITES | DENY_OOM, [key_at(1, RW | INSERT)], "Adds members."),
        Command(b"srem", srem, -3, _WRITES, [key_at(1, RW | DELETE)], "Removes members."),
        Command(b"smove", smove, 4, _WRITES, _TAKEN + [key_at(2, RW | INSERT)], "Moves a member."),
        Command(b"spop", spop, -2, _WRITES, _TAKEN, "Takes members at random.", tips=_RANDOM),
        Command(b"scard", scard, 2, _QUICK_READ, _MEASURED, "Counts the members."),
        Command(b"sismember", sismember, 3, _QUICK_READ, _MEASURED, "Tests for a member."),
        Command(b"smismember", smismember, -3, _QUICK_READ, _READ, "Tests for several members."),
        Command(b"smembers", smembers, 2, READONLY, _READ, "Lists the members.", tips=_ANY_ORDER),
        Command(b"srandmember", srandmember, -2, READONLY, _READ, "Picks members.", tips=_RANDOM),
        Command(b"sscan", sscan, -3, READONLY, _READ, "Pages through a set.", tips=_RANDOM),
    ],
)
