"""Commands that set, read and remove the lifetimes of hash fields."""

from typing import Final

from cluster_redis.commands.hashes.expiry_options import (
    FieldOptions,
    parse_access_options,
    parse_deadline,
    parse_expire_options,
    parse_fields,
)
from cluster_redis.commands.hashes.fields import created, hide_expired
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_HASH, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, RO, RW, UPDATE, key_at
from cluster_redis.keyspace.events import EVENT_HASH
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import format_int
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.values.hashes import HashValue, as_hash

# What a reply says of each field.
_NO_FIELD: Final = -2
_NO_LIFETIME: Final = -1
_CONDITION_FAILED: Final = 0
_CHANGED: Final = 1
_DELETED: Final = 2


def _live(
    call: Call, key: bytes, record: HashValue | None, fields: list[bytes]
) -> HashValue | None:
    return None if record is None else hide_expired(call, key, record, fields)


def _fields_clause(fields: list[bytes]) -> list[bytes]:
    return [b"FIELDS", format_int(len(fields))] + fields


def _delete(call: Call, key: bytes, record: HashValue, fields: list[bytes]) -> None:
    removed = [field for field in fields if record.remove(field)]
    if removed:
        call.changed(key, record, b"hdel", len(removed), removed)
        call.replicate_as([b"HDEL", key] + removed)


def _take(call: Call, key: bytes, record: HashValue, fields: list[bytes]) -> Reply:
    """Delete fields and give their values. A field that is named twice is absent by then."""
    values = {field: record.get(field) for field in fields}
    _delete(call, key, record, fields)
    return [values.pop(field, None) for field in fields]


def _deadlines_set(
    call: Call, key: bytes, record: HashValue, fields: list[bytes], deadline_ms: int
) -> None:
    if fields:
        call.changed(key, record, b"hexpire", len(fields), fields)
        call.replicate_as([b"HPEXPIREAT", key, format_int(deadline_ms)] + _fields_clause(fields))


def _allows(condition: bytes, old_ms: int, new_ms: int) -> bool:
    if not condition:
        return True
    if old_ms == NO_DEADLINE:
        return condition in (b"NX", b"LT")
    if condition == b"GT":
        return new_ms > old_ms
    return new_ms < old_ms if condition == b"LT" else condition == b"XX"


def _expire(call: Call, argv: list[bytes], unit_ms: int, base_ms: int) -> Reply:
    key = argv[1]
    record = as_hash(call.db.for_write(key))
    deadline_ms = parse_deadline(argv[0], argv[2], unit_ms, base_ms)
    options = parse_expire_options(argv)
    record = _live(call, key, record, options.operands)
    if record is None:
        return [_NO_FIELD] * len(options.operands)
    record.allow_deadlines()
    due = call.db.view.is_already_due(deadline_ms)
    outcomes: list[int] = []
    changed: list[bytes] = []
    for field in options.operands:
        if not record.has(field):
            outcomes.append(_NO_FIELD)
        elif not _allows(options.condition, record.deadline_of(field), deadline_ms):
            outcomes.append(_CONDITION_FAILED)
        else:
            outcomes.append(_DELETED if due else _CHANGED)
            changed.append(field)
            if due:
                record.remove(field)
            else:
                record.set_deadline(field, deadline_ms)
    if not due:
        _deadlines_set(call, key, record, changed, deadline_ms)
    elif changed:
        call.changed(key, record, b"hdel", len(changed), changed)
        call.replicate_as([b"HDEL", key] + changed)
    return outcomes


def hexpire(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, 1000, call.now_ms)


def hpexpire(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, 1, call.now_ms)


def hexpireat(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, 1000, 0)


def hpexpireat(call: Call, argv: list[bytes]) -> Reply:
    return _expire(call, argv, 1, 0)


def _lifetimes(call: Call, argv: list[bytes], unit_ms: int, base_ms: int) -> Reply:
    record = as_hash(call.db.read(argv[1]))
    answers: list[int] = []
    for field in parse_fields(argv):
        if record is None or not record.has(field):
            answers.append(_NO_FIELD)
            continue
        deadline_ms = record.deadline_of(field)
        if deadline_ms == NO_DEADLINE:
            answers.append(_NO_LIFETIME)
        elif deadline_ms < call.now_ms:
            answers.append(_NO_FIELD)
        else:
            answers.append((deadline_ms - base_ms + unit_ms - 1) // unit_ms)
    return answers


def httl(call: Call, argv: list[bytes]) -> Reply:
    return _lifetimes(call, argv, 1000, call.now_ms)


def hpttl(call: Call, argv: list[bytes]) -> Reply:
    return _lifetimes(call, argv, 1, call.now_ms)


def hexpiretime(call: Call, argv: list[bytes]) -> Reply:
    return _lifetimes(call, argv, 1000, 0)


def hpexpiretime(call: Call, argv: list[bytes]) -> Reply:
    return _lifetimes(call, argv, 1, 0)


def _persist(call: Call, key: bytes, record: HashValue, fields: list[bytes]) -> list[int]:
    outcomes: list[int] = []
    changed: list[bytes] = []
    for field in fields:
        if record.persist(field):
            changed.append(field)
            outcomes.append(_CHANGED)
        else:
            outcomes.append(_NO_LIFETIME if record.has(field) else _NO_FIELD)
    if changed:
        call.changed(key, record, b"hpersist", 1, changed)
        call.replicate_as([b"HPERSIST", key] + _fields_clause(fields))
    return outcomes


def hpersist(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    record = as_hash(call.db.for_write(key))
    fields = parse_fields(argv)
    record = _live(call, key, record, fields)
    return [_NO_FIELD] * len(fields) if record is None else _persist(call, key, record, fields)


def hgetdel(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    record = as_hash(call.db.for_write(key))
    fields = parse_fields(argv)
    record = _live(call, key, record, fields)
    return [None] * len(fields) if record is None else _take(call, key, record, fields)


def hgetex(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    record = as_hash(call.db.for_write(key))
    options = parse_access_options(argv, call.now_ms, setting=False)
    fields, deadline_ms = options.operands, options.deadline_ms
    record = _live(call, key, record, fields)
    if record is None:
        return [None] * len(fields)
    if options.lifetime:
        record.allow_deadlines()
    if options.lifetime == b"PERSIST":
        _persist(call, key, record, fields)
    elif options.lifetime:
        if call.db.view.is_already_due(deadline_ms):
            return _take(call, key, record, fields)
        present = [field for field in fields if record.has(field)]
        for field in present:
            record.set_deadline(field, deadline_ms)
        _deadlines_set(call, key, record, present, deadline_ms)
    return [record.get(field) for field in fields]


def _condition_holds(record: HashValue | None, condition: bytes, fields: list[bytes]) -> bool:
    wanted = condition == b"FXX"
    return not condition or all(
        (record is not None and record.has(field)) == wanted for field in fields
    )


def _set_fields(call: Call, record: HashValue, options: FieldOptions) -> None:
    pairs = options.operands
    record.expect(len(pairs) // 2, call.config)
    for at in range(0, len(pairs), 2):
        record.put(pairs[at], pairs[at + 1], call.config)
        if options.deadline_ms != NO_DEADLINE:
            record.set_deadline(pairs[at], options.deadline_ms)
        elif not options.lifetime:
            record.persist(pairs[at])


def hsetex(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    options = parse_access_options(argv, call.now_ms, setting=True)
    fields, deadline_ms = options.operands[::2], options.deadline_ms
    record = _live(call, key, as_hash(call.db.for_write(key)), fields)
    if not _condition_holds(record, options.condition, fields):
        return 0
    record = record or created(call, key)
    _set_fields(call, record, options)
    if deadline_ms == NO_DEADLINE:
        call.changed(key, record, b"hset", len(fields), fields)
        return 1
    call.db.notify(EVENT_HASH, b"hset", key, fields)
    if call.db.view.is_already_due(deadline_ms):
        _delete(call, key, record, fields)
    else:
        call.changed(key, record, b"hexpire", len(fields), fields)
        head = [b"HSETEX", key, b"PXAT", format_int(deadline_ms), b"FIELDS"]
        call.replicate_as(head + [format_int(len(fields))] + options.operands)
    return 1


_WRITES: Final = WRITE | FAST
_READS: Final = READONLY | FAST
_READ: Final = [key_at(1, RO | ACCESS)]
_UPDATED: Final = [key_at(1, RW | UPDATE)]
_TAKEN: Final = [key_at(1, RW | ACCESS | DELETE)]
_RENEWED: Final = [key_at(1, RW | ACCESS | UPDATE, "It writes when it changes a lifetime.")]
_VARIES: Final = "nondeterministic_output"

COMMANDS: Final = family(
    "hash",
    ACL_HASH,
    [
        Command(b"hexpire", hexpire, -6, _WRITES, _UPDATED, "Expires fields after some seconds."),
        Command(b"hpexpire", hpexpire, -6, _WRITES, _UPDATED, "As HEXPIRE, in milliseconds."),
        Command(b"hexpireat", hexpireat, -6, _WRITES, _UPDATED, "Expires fields at a Unix time."),
        Command(b"hpexpireat", hpexpireat, -6, _WRITES, _UPDATED, "As HEXPIREAT, in milliseconds."),
        Command(b"httl", httl, -5, _READS, _READ, "Gives fields' seconds left.", tips=_VARIES),
        Command(b"hpttl", hpttl, -5, _READS, _READ, "As HTTL, in milliseconds.", tips=_VARIES),
        Command(b"hexpiretime", hexpiretime, -5, _READS, _READ, "Tells when fields expire."),
        Command(b"hpexpiretime", hpexpiretime, -5, _READS, _READ, "As HEXPIRETIME, in ms."),
        Command(b"hpersist", hpersist, -5, _WRITES, _UPDATED, "Stops fields from expiring."),
        Command(b"hgetdel", hgetdel, -5, _WRITES, _TAKEN, "Reads and removes fields."),
        Command(b"hgetex", hgetex, -5, _WRITES, _RENEWED, "Reads fields and sets their lifetime."),
        Command(b"hsetex", hsetex, -6, _WRITES | DENY_OOM, _UPDATED, "Sets expiring fields."),
    ],
)
