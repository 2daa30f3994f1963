"""Setting, reading and removing the time at which a key expires."""

from typing import Final

from cluster_redis.commands.set_options import invalid_expire_time
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler, family
from cluster_redis.engine.flags import ACL_KEYSPACE, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, RO, RW, UPDATE, key_at
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import INT64_MAX, INT64_MIN, format_int, parse_int
from cluster_redis.values.base import NO_DEADLINE

_NX: Final = 1
_XX: Final = 2
_GT: Final = 4
_LT: Final = 8
_CONDITIONS: Final = {b"nx": _NX, b"xx": _XX, b"gt": _GT, b"lt": _LT}
_NO_KEY: Final = -2


def expire_key(call: Call, key: bytes, deadline_ms: int) -> None:
    """Give a key that is present a deadline, or delete it if that has passed."""
    db = call.db
    if db.view.is_already_due(deadline_ms):
        db.delete(key)
        call.replicate_as([b"DEL", key])
    else:
        db.set_deadline(key, max(deadline_ms, 0))
        db.changed_generic(key, b"expire")
        call.replicate_as([b"PEXPIREAT", key, format_int(deadline_ms)])


def persist_key(call: Call, key: bytes) -> bool:
    """Remove the deadline of a key that is present. False if it had none."""
    if call.db.deadline(key) == NO_DEADLINE:
        return False
    call.db.set_deadline(key, NO_DEADLINE)
    call.db.changed_generic(key, b"persist")
    return True


def _parse_conditions(argv: list[bytes]) -> int:
    conditions = 0
    for at in range(3, len(argv)):
        condition = _CONDITIONS.get(argv[at].lower(), 0)
        if not condition:
            raise CommandError(b"ERR Unsupported option " + argv[at])
        conditions |= condition
    if conditions & _NX and conditions != _NX:
        raise CommandError("ERR NX and XX, GT or LT options at the same time are not compatible")
    if conditions & _GT and conditions & _LT:
        raise CommandError("ERR GT and LT options at the same time are not compatible")
    return conditions


def _allows(conditions: int, present_ms: int, deadline_ms: int) -> bool:
    if present_ms == NO_DEADLINE:
        return not conditions & (_XX | _GT)
    if conditions & _GT:
        return deadline_ms > present_ms
    return deadline_ms < present_ms if conditions & _LT else not conditions & _NX


def _expire(call: Call, argv: list[bytes], name: str, unit_ms: int, base_ms: int) -> Reply:
    key = argv[1]
    conditions = _parse_conditions(argv)
    deadline_ms = parse_int(argv[2]) * unit_ms + base_ms
    if not INT64_MIN + base_ms <= deadline_ms <= INT64_MAX:
        raise invalid_expire_time(name)
    if call.db.for_write(key) is None:
        return 0
    if conditions and not _allows(conditions, call.db.deadline(key), deadline_ms):
        return 0
    expire_key(call, key, deadline_ms)
    return 1


def expire(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, "expire", 1000, call.now_ms)


def pexpire(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, "pexpire", 1, call.now_ms)


def expireat(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, "expireat", 1000, 0)


def pexpireat(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, "pexpireat", 1, 0)


def persist(call: Call, argv: list[bytes]) -> Reply:
    return int(call.db.for_write(argv[1]) is not None and persist_key(call, argv[1]))


def _time_left(call: Call, key: bytes, unit_ms: int, base_ms: int) -> Reply:
    at = call.db.locate_for_read(key)
    if at == ABSENT:
        return _NO_KEY
    deadline_ms = call.db.store.deadline_at(at)
    if deadline_ms == NO_DEADLINE:
        return NO_DEADLINE
    return (max(deadline_ms - base_ms, 0) + unit_ms // 2) // unit_ms


def ttl(call: Call, argv: list[bytes]) -> Reply:
    return _time_left(call, argv[1], 1000, call.now_ms)


def pttl(call: Call, argv: list[bytes]) -> Reply:
    return _time_left(call, argv[1], 1, call.now_ms)


def expiretime(call: Call, argv: list[bytes]) -> Reply:
    return _time_left(call, argv[1], 1000, 0)


def pexpiretime(call: Call, argv: list[bytes]) -> Reply:
    return _time_left(call, argv[1], 1, 0)


def _setter(name: bytes, handler: Handler, arity: int, summary: str) -> Command:
    return Command(name, handler, arity, WRITE | FAST, [key_at(1, RW | UPDATE)], summary)


def _getter(name: bytes, handler: Handler, summary: str, tips: str = "") -> Command:
    return Command(name, handler, 2, READONLY | FAST, [key_at(1, RO | ACCESS)], summary, tips=tips)


_VARIES: Final = "nondeterministic_output"

COMMANDS: Final = family(
    "generic",
    ACL_KEYSPACE,
    [
        _setter(b"expire", expire, -3, "Has a key expire after some seconds."),
        _setter(b"pexpire", pexpire, -3, "Has a key expire after some milliseconds."),
        _setter(b"expireat", expireat, -3, "Has a key expire at a Unix time in seconds."),
        _setter(b"pexpireat", pexpireat, -3, "Has a key expire at a Unix time in milliseconds."),
        _setter(b"persist", persist, 2, "Stops a key from expiring."),
        _getter(b"ttl", ttl, "Gives the seconds that a key has left.", _VARIES),
        _getter(b"pttl", pttl, "Gives the milliseconds that a key has left.", _VARIES),
        _getter(b"expiretime", expiretime, "Gives the Unix second at which a key expires."),
        _getter(b"pexpiretime", pexpiretime, "Gives the Unix millisecond at which a key expires."),
    ],
)
