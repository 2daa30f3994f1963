"""Commands on the fields of a hash."""

from typing import Final

from cluster_redis.commands.collection_tools import (
    parse_picks,
    random_members,
    scan_members,
    within_reply_limit,
)
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_HASH, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, INSERT, RO, RW, UPDATE, key_at
from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.resp.reply import OK, Map, Pairs, Reply
from cluster_redis.text.long_double import parse_long_double
from cluster_redis.text.numbers import (
    fits_int64,
    format_int,
    parse_cursor,
    parse_int,
)
from cluster_redis.values.hashes import HashValue, as_hash


def has_expired_fields(call: Call, record: HashValue) -> bool:
    return record.may_expire() and call.db.view.is_expired(record.next_member_deadline())


def hide_expired(
    call: Call, key: bytes, record: HashValue, fields: list[bytes]
) -> HashValue | None:
    """The hash as a command on `fields` must see it, or `None` if the key has now gone."""
    if not has_expired_fields(call, record):
        return record
    live = _unexpired(call, record, fields)
    if len(live) == len(fields):
        return record
    view = call.db.view
    if not view.may_delete_expired():
        return record.excerpt(live)
    expired = [
        field
        for field in fields
        if view.is_expired(record.deadline_of(field)) and record.remove(field)
    ]
    call.db.members_expired(key, record, expired)
    return None if record.is_spent() else record


def _unexpired(call: Call, record: HashValue, fields: list[bytes]) -> list[bytes]:
    if not has_expired_fields(call, record):
        return fields
    view = call.db.view
    return [field for field in fields if not view.is_expired(record.deadline_of(field))]


def created(call: Call, key: bytes) -> HashValue:
    record = HashValue()
    call.db.add(key, record)
    return record


def _read(call: Call, argv: list[bytes]) -> HashValue | None:
    """For `key field...`."""
    record = as_hash(call.db.read(argv[1]))
    if record is None or not record.may_expire():
        return record
    return hide_expired(call, argv[1], record, argv[2:])


def _for_update(call: Call, key: bytes, field: bytes) -> HashValue:
    """For a command that, unless it finds the field, is sure to set it."""
    record = as_hash(call.db.for_write(key))
    if record is not None and record.may_expire():
        record = hide_expired(call, key, record, [field])
    return created(call, key) if record is None else record


def hset(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) % 2 == 1:
        raise wrong_arity(argv[0].lower())
    key = argv[1]
    record = as_hash(call.db.for_write(key)) or created(call, key)
    config = call.config
    count = len(argv) // 2 - 1
    record.expect(count, config)
    added = 0
    for at in range(2, len(argv), 2):
        if record.put(argv[at], argv[at + 1], config):
            added += 1
        else:
            record.persist(argv[at])
    fields = argv[2::2] if call.keyspace.journal.event_mask else None
    call.changed(key, record, b"hset", count, fields)
    return added


def hmset(call: Call, argv: list[bytes]) -> Reply:
    hset(call, argv)
    return OK


def hsetnx(call: Call, argv: list[bytes]) -> Reply:
    key, field = argv[1], argv[2]
    record = _for_update(call, key, field)
    if record.has(field):
        return 0
    record.put(field, argv[3], call.config)
    call.changed(key, record, b"hset", 1, [field])
    return 1


def hincrby(call: Call, argv: list[bytes]) -> Reply:
    key, field = argv[1], argv[2]
    total = parse_int(argv[3])
    record = _for_update(call, key, field)
    old = record.get(field)
    if old is not None:
        total += parse_int(old, "ERR hash value is not an integer")
        if not fits_int64(total):
            raise CommandError("ERR increment or decrement would overflow")
    record.put(field, format_int(total), call.config)
    call.changed(key, record, b"hincrby", 1, [field])
    return total


def hincrbyfloat(call: Call, argv: list[bytes]) -> Reply:
    key, field = argv[1], argv[2]
    total = parse_long_double(argv[3])
    if not total.finite:
        raise CommandError("ERR value is NaN or Infinity")
    record = _for_update(call, key, field)
    old = record.get(field)
    if old is not None:
        total = total.plus(parse_long_double(old, "ERR hash value is not a float"))
        if not total.finite:
            raise CommandError("ERR increment would produce NaN or Infinity")
    text = total.text()
    record.put(field, text, call.config)
    call.changed(key, record, b"hincrbyfloat", 1, [field])
    call.replicate_as([b"HSETEX", key, b"KEEPTTL", b"FIELDS", b"1", field, text])
    return text


def hdel(call: Call, argv: list[bytes]) -> Reply:
    record = as_hash(call.db.for_write(argv[1]))
    if record is None:
        return 0
    removed = [argv[at] for at in range(2, len(argv)) if record.remove(argv[at])]
    if removed:
        call.changed(argv[1], record, b"hdel", len(removed), removed)
    return len(removed)


def hget(call: Call, argv: list[bytes]) -> bytes | None:
    record = _read(call, argv)
    return None if record is None else record.get(argv[2])


def hmget(call: Call, argv: list[bytes]) -> Reply:
    record = _read(call, argv)
    return [None if record is None else record.get(argv[at]) for at in range(2, len(argv))]


def hexists(call: Call, argv: list[bytes]) -> Reply:
    return 0 if hget(call, argv) is None else 1


def hstrlen(call: Call, argv: list[bytes]) -> Reply:
    return len(hget(call, argv) or b"")


def hlen(call: Call, argv: list[bytes]) -> Reply:
    record = as_hash(call.db.read(argv[1]))
    return 0 if record is None else record.length()


def _pairs(call: Call, key: bytes) -> list[bytes]:
    record = as_hash(call.db.read(key))
    if record is None:
        return []
    if not has_expired_fields(call, record):
        return record.pairs()
    return record.with_values(_unexpired(call, record, record.members()))


def hgetall(call: Call, argv: list[bytes]) -> Reply:
    return Map(_pairs(call, argv[1]))


def hkeys(call: Call, argv: list[bytes]) -> Reply:
    record = as_hash(call.db.read(argv[1]))
    return [] if record is None else _unexpired(call, record, record.members())


def hvals(call: Call, argv: list[bytes]) -> Reply:
    return _pairs(call, argv[1])[1::2]


def hrandfield(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    count = parse_picks(argv, b"WITHVALUES") if len(argv) > 2 else 1
    record = as_hash(call.db.read(key))
    if record and has_expired_fields(call, record) and call.db.view.may_delete_expired():
        call.db.members_expired(key, record, record.expire_members(call.now_ms, record.length()))
    if record is None or record.is_spent():
        return None if len(argv) == 2 else []
    if len(argv) == 2:
        return record.pick(call.random)
    fields = random_members(call, record, count)
    if len(argv) == 3:
        return fields
    return Pairs(within_reply_limit(record.with_values(fields), count))


def hscan(call: Call, argv: list[bytes]) -> Reply:
    cursor = parse_cursor(argv[2])
    record = as_hash(call.db.read(argv[1]))
    if record is None:
        return [b"0", []]
    cursor, fields, no_values = scan_members(record, cursor, argv)
    fields = _unexpired(call, record, fields)
    return [format_int(cursor), fields if no_values else record.with_values(fields)]


_GROWS: Final = WRITE | DENY_OOM | FAST
_QUICK_READ: Final = READONLY | FAST
_READ: Final = [key_at(1, RO | ACCESS)]
_MEASURED: Final = [key_at(1, RO)]
_SET: Final = [key_at(1, RW | UPDATE)]
_INSERTED: Final = [key_at(1, RW | INSERT)]
_COUNTED: Final = [key_at(1, RW | ACCESS | UPDATE)]
_ANY_ORDER: Final = "nondeterministic_output_order"
_RANDOM: Final = "nondeterministic_output"

COMMANDS: Final = family(
    "hash",
    ACL_HASH,
    [
        Command(b"hset", hset, -4, _GROWS, _SET, "Sets fields, and counts the new ones."),
        Command(b"hmset", hmset, -4, _GROWS, _SET, "Sets fields."),
        Command(b"hsetnx", hsetnx, 4, _GROWS, _INSERTED, "Sets a field that is absent."),
        Command(b"hincrby", hincrby, 4, _GROWS, _COUNTED, "Adds an integer to a field."),
        Command(b"hincrbyfloat", hincrbyfloat, 4, _GROWS, _COUNTED, "Adds a float to a field."),
        Command(b"hdel", hdel, -3, WRITE | FAST, [key_at(1, RW | DELETE)], "Removes fields."),
        Command(b"hget", hget, 3, _QUICK_READ, _READ, "Reads one field."),
        Command(b"hmget", hmget, -3, _QUICK_READ, _READ, "Reads several fields."),
        Command(b"hexists", hexists, 3, _QUICK_READ, _MEASURED, "Tests for a field."),
        Command(b"hstrlen", hstrlen, 3, _QUICK_READ, _MEASURED, "Measures a field's value."),
        Command(b"hlen", hlen, 2, _QUICK_READ, _MEASURED, "Counts the fields."),
        Command(b"hgetall", hgetall, 2, READONLY, _READ, "Reads a whole hash.", tips=_ANY_ORDER),
        Command(b"hkeys", hkeys, 2, READONLY, _READ, "Lists the fields.", tips=_ANY_ORDER),
        Command(b"hvals", hvals, 2, READONLY, _READ, "Lists the values.", tips=_ANY_ORDER),
        Command(b"hrandfield", hrandfield, -2, READONLY, _READ, "Picks fields.", tips=_RANDOM),
        Command(b"hscan", hscan, -3, READONLY, _READ, "Pages through a hash.", tips=_RANDOM),
    ],
)
