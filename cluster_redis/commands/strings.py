"""Reading and writing whole strings."""

from typing import Final

from cluster_redis.commands.expiry import expire_key, persist_key
from cluster_redis.commands.set_options import (
    COMPARISONS,
    TIMES,
    SetOptions,
    comparison_holds,
    digest_of,
    parse_deadline,
)
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_STRING, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import (
    ACCESS,
    DELETE,
    INSERT,
    OW,
    RM,
    RO,
    RW,
    UPDATE,
    VARIABLE_FLAGS,
    counted_keys,
    key_at,
    key_range,
)
from cluster_redis.keyspace.db import KEEP_DEADLINE
from cluster_redis.keyspace.events import EVENT_GENERIC
from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import format_int, parse_int_between
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.values.strings import is_string, string_of

_MSETEX_OPTIONS: Final = TIMES | {b"nx", b"xx", b"keepttl"}
_SET_OPTIONS: Final = _MSETEX_OPTIONS | COMPARISONS | {b"get"}
_GETEX_OPTIONS: Final = TIMES | {b"persist"}


def get(call: Call, argv: list[bytes]) -> Reply:
    value = call.db.read(argv[1])
    return None if value is None else string_of(value)


def mget(call: Call, argv: list[bytes]) -> Reply:
    db = call.db
    db.store.table.prefetch(argv, 1)
    values: list[bytes | None] = []
    copies: dict[bytes, bytes] = {}  # A buffer is copied once, however often it is named.
    for index in range(1, len(argv)):
        key = argv[index]
        value = db.read(key)
        if value is None or isinstance(value, bytes):
            values.append(value)
            continue
        if key not in copies and is_string(value):
            copies[key] = string_of(value)
        values.append(copies.get(key))
    return values


def digest(call: Call, argv: list[bytes]) -> Reply:
    value = call.db.read(argv[1])
    return None if value is None else digest_of(string_of(value))


def getdel(call: Call, argv: list[bytes]) -> Reply:
    reply = get(call, argv)
    if reply is not None:
        call.db.delete(argv[1])
        call.replicate_as([b"DEL", argv[1]])
    return reply


def getex(call: Call, argv: list[bytes]) -> Reply:
    options = SetOptions(argv, 2, _GETEX_OPTIONS)
    reply = get(call, argv)
    if reply is None:
        return None
    if options.expiry in TIMES:
        expire_key(call, argv[1], options.deadline(call, "getex"))
    elif options.expiry and persist_key(call, argv[1]):
        call.replicate_as([b"PERSIST", argv[1]])
    return reply


def _write(call: Call, key: bytes, value: bytes, deadline_ms: int) -> None:
    db = call.db
    db.put(key, value, deadline_ms)
    db.changed(key, value, b"set")


def _write_expiring(call: Call, key: bytes, value: bytes, deadline_ms: int) -> None:
    if not call.db.view.is_already_due(deadline_ms):
        _write(call, key, value, deadline_ms)
        call.db.notify(EVENT_GENERIC, b"expire", key)
        call.replicate_as([b"SET", key, value, b"PXAT", format_int(deadline_ms)])
    elif call.db.delete(key):
        call.replicate_as([b"DEL", key])


def set_(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) == 3:
        _write(call, argv[1], argv[2], NO_DEADLINE)
        return OK
    key, value = argv[1], argv[2]
    options = SetOptions(argv, 3, _SET_OPTIONS)
    deadline_ms = options.deadline(call, "set")
    previous = get(call, argv) if options.get else None
    if not options.allows_write(call, key):
        return previous
    if deadline_ms >= 0:
        _write_expiring(call, key, value, deadline_ms)
    else:
        _write(call, key, value, deadline_ms)
        kept = [b"KEEPTTL"] if deadline_ms == KEEP_DEADLINE else []
        call.replicate_as([b"SET", key, value] + kept)
    return previous if options.get else OK


def _set_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    reads = any(word.lower() == b"get" or word.lower() in COMPARISONS for word in argv[3:])
    return [(1, RW | ACCESS | UPDATE if reads else OW | UPDATE)]


def setnx(call: Call, argv: list[bytes]) -> Reply:
    if call.db.for_write(argv[1]) is not None:
        return 0
    _write(call, argv[1], argv[2], NO_DEADLINE)
    return 1


def setex(call: Call, argv: list[bytes]) -> Reply:
    _write_expiring(call, argv[1], argv[3], parse_deadline(call, b"ex", argv[2], "setex"))
    return OK


def psetex(call: Call, argv: list[bytes]) -> Reply:
    _write_expiring(call, argv[1], argv[3], parse_deadline(call, b"px", argv[2], "psetex"))
    return OK


def getset(call: Call, argv: list[bytes]) -> Reply:
    previous = get(call, argv)
    _write(call, argv[1], argv[2], NO_DEADLINE)
    call.replicate_as([b"SET", argv[1], argv[2]])
    return previous


def mset(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) % 2 == 0:
        raise wrong_arity(b"mset")
    call.db.store.table.prefetch(argv, 1, 2)
    for at in range(1, len(argv), 2):
        _write(call, argv[at], argv[at + 1], NO_DEADLINE)
    return OK


def msetnx(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) % 2 == 0:
        raise wrong_arity(b"msetnx")
    if any(call.db.for_write(key) is not None for key in argv[1::2]):
        return 0
    mset(call, argv)
    return 1


def msetex(call: Call, argv: list[bytes]) -> Reply:
    end = 2 + 2 * parse_int_between(argv[1], 1, 2**31 - 1, "ERR invalid numkeys value")
    if end > len(argv):
        raise CommandError("ERR wrong number of key-value pairs")
    options = SetOptions(argv, end, _MSETEX_OPTIONS)
    deadline_ms = options.deadline(call, "msetex")
    db = call.db
    for key in argv[2:end:2]:
        if not options.allows_write(call, key):
            return 0
    for at in range(2, end, 2):
        db.put(argv[at], argv[at + 1], deadline_ms)
        if deadline_ms >= 0:
            db.notify(EVENT_GENERIC, b"expire", argv[at])
        db.changed(argv[at], argv[at + 1], b"set")
    if deadline_ms >= 0:
        call.replicate_as(argv[:end] + [b"PXAT", format_int(deadline_ms)])
    return 1


def delex(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) == 2:
        return int(call.db.delete(argv[1]))
    if len(argv) != 4:
        raise wrong_arity(b"delex")
    value = call.db.for_write(argv[1])
    if value is None:
        return 0
    if not is_string(value):
        raise CommandError("ERR Key should be of string type if conditions are specified")
    condition = argv[2].lower()
    if condition not in COMPARISONS:
        raise CommandError("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
    if not comparison_holds(condition, argv[3], value):
        return 0
    call.db.delete(argv[1])
    call.replicate_as([b"DEL", argv[1]])
    return 1


def _delex_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    compares = len(argv) > 2 and argv[2].lower() in COMPARISONS
    return [(1, RW | DELETE if compares else RM | DELETE)]


_READ: Final = [key_at(1, RO | ACCESS)]
_OVERWRITTEN: Final = [key_at(1, OW | UPDATE)]
_QUICK_READ: Final = READONLY | FAST
_STORE: Final = WRITE | DENY_OOM
_EACH_SHARD: Final = "request_policy:multi_shard response_policy:all_succeeded"

COMMANDS: Final = family(
    "string",
    ACL_STRING,
    [
        Command(b"get", get, 2, _QUICK_READ, _READ, "Reads a string."),
        Command(b"digest", digest, 2, _QUICK_READ, _READ, "Gives the XXH3 hash of a string."),
        Command(
            b"mget",
            mget,
            -2,
            _QUICK_READ,
            [key_range(1, -1, RO | ACCESS)],
            "Reads several strings.",
            tips="request_policy:multi_shard",
        ),
        Command(
            b"getdel",
            getdel,
            2,
            WRITE | FAST,
            [key_at(1, RW | ACCESS | DELETE)],
            "Reads a string and deletes it.",
        ),
        Command(
            b"getex",
            getex,
            -2,
            WRITE | FAST,
            [key_at(1, RW | ACCESS | UPDATE, "It may change the expiry time")],
            "Reads a string and changes when it expires.",
        ),
        Command(
            b"set",
            set_,
            -3,
            _STORE,
            [key_at(1, RW | ACCESS | UPDATE | VARIABLE_FLAGS, "Some options read the value")],
            "Writes a string, with an optional condition and expiry time.",
            find_keys=_set_keys,
        ),
        Command(
            b"setnx",
            setnx,
            3,
            _STORE | FAST,
            [key_at(1, OW | INSERT)],
            "Writes a string if the key is absent.",
        ),
        Command(
            b"setex", setex, 4, _STORE, _OVERWRITTEN, "Writes a string that lives for seconds."
        ),
        Command(
            b"psetex",
            psetex,
            4,
            _STORE,
            _OVERWRITTEN,
            "Writes a string that lives for milliseconds.",
        ),
        Command(
            b"getset",
            getset,
            3,
            _STORE | FAST,
            [key_at(1, RW | ACCESS | UPDATE)],
            "Writes a string and gives the one before.",
        ),
        Command(
            b"mset",
            mset,
            -3,
            _STORE,
            [key_range(1, -1, OW | UPDATE, 2)],
            "Writes several strings.",
            tips=_EACH_SHARD,
        ),
        Command(
            b"msetnx",
            msetnx,
            -3,
            _STORE,
            [key_range(1, -1, OW | INSERT, 2)],
            "Writes several strings if all their keys are absent.",
        ),
        Command(
            b"msetex",
            msetex,
            -4,
            _STORE,
            [counted_keys(1, OW | UPDATE, 2)],
            "Writes several strings with one expiry time.",
            tips=_EACH_SHARD,
        ),
        Command(
            b"delex",
            delex,
            -2,
            WRITE | FAST,
            [key_at(1, RW | DELETE | VARIABLE_FLAGS)],
            "Deletes a key if its value or digest meets a condition.",
            find_keys=_delex_keys,
        ),
    ],
)
