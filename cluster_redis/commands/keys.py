"""Commands on keys of any type: deleting, renaming, copying and inspecting them."""

from typing import Final

from mypy_extensions import i64

from cluster_redis.commands.databases import db_at, parse_db_index, refuse_in_cluster
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler, family
from cluster_redis.engine.flags import ACL_KEYSPACE, DENY_OOM, FAST, LOADING, READONLY, STALE, WRITE
from cluster_redis.engine.keyspec import (
    ACCESS,
    DELETE,
    INSERT,
    OW,
    RM,
    RO,
    RW,
    UPDATE,
    key_at,
    key_range,
)
from cluster_redis.keyspace.db import Db
from cluster_redis.keyspace.events import EVENT_GENERIC
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.errors import CommandError, no_such_key, syntax_error
from cluster_redis.resp.reply import OK, Reply, Status, help_lines
from cluster_redis.values.base import Stored, type_name_of
from cluster_redis.values.strings import encoding_of

_SAME_OBJECT: Final = "ERR source and destination objects are the same"
_POLICY_NOTE: Final = (
    " Please note that when switching between policies at runtime LRU and LFU data will take some"
    " time to adjust."
)


def delete(call: Call, argv: list[bytes]) -> Reply:
    deleted = 0
    for index in range(1, len(argv)):
        if call.db.delete(argv[index]):
            deleted += 1
    return deleted


def exists(call: Call, argv: list[bytes]) -> Reply:
    found = 0
    for index in range(1, len(argv)):
        if call.db.locate_for_read(argv[index]) != ABSENT:
            found += 1
    return found


def touch(call: Call, argv: list[bytes]) -> Reply:
    db = call.db
    found = 0
    for key in argv[1:]:
        at = db.locate_for_read(key)
        if at != ABSENT:
            found += 1
            if not db.view.by_modification:
                db.touch_at(at)
    return found


def type_(call: Call, argv: list[bytes]) -> Reply:
    at = call.db.locate_for_read(argv[1])
    return Status(b"none" if at == ABSENT else type_name_of(call.db.store.value_at(at)))


def _transfer(source: Db, key: bytes, target: Db, new_key: bytes) -> Stored:
    """Move a value, with its deadline and record of use, over whatever `new_key` holds."""
    store = source.store
    at = store.table.find(key)
    value, deadline_ms, stamp = store.value_at(at), store.deadline_at(at), store.table.stamp_at(at)
    store.remove(at, key)
    target.discard(new_key)
    at = target.add(new_key, value)
    target.store.set_deadline(at, deadline_ms)
    target.store.table.set_stamp(at, stamp)
    source.changed_without_count(key)
    return value


def _rename(call: Call, key: bytes, new_key: bytes, replace: bool) -> bool:
    db = call.db
    if db.for_write(key) is None:
        raise no_such_key()
    replaced = db.for_write(new_key)
    if key == new_key or (replaced is not None and not replace):
        return False
    value = _transfer(db, key, db, new_key)
    db.notify(EVENT_GENERIC, b"rename_from", key)
    db.changed_generic(new_key, b"rename_to")
    if replaced is not None:
        db.notify_overwritten(new_key, replaced, value)
    return True


def rename(call: Call, argv: list[bytes]) -> Reply:
    _rename(call, argv[1], argv[2], True)
    return OK


def renamenx(call: Call, argv: list[bytes]) -> Reply:
    return int(_rename(call, argv[1], argv[2], False))


def move(call: Call, argv: list[bytes]) -> Reply:
    refuse_in_cluster(call, "MOVE")
    key, source, target = argv[1], call.db, db_at(call, parse_db_index(argv[2]))
    if target is source:
        raise CommandError(_SAME_OBJECT)
    if source.for_write(key) is None or target.for_write(key) is not None:
        return 0
    _transfer(source, key, target, key)
    source.notify(EVENT_GENERIC, b"move_from", key)
    target.changed_generic(key, b"move_to")
    return 1


def copy(call: Call, argv: list[bytes]) -> Reply:
    key, new_key = argv[1], argv[2]
    source = target = call.db
    replace = False
    at = 3
    while at < len(argv):
        option = argv[at].lower()
        if option == b"replace":
            replace = True
        elif option == b"db" and at + 1 < len(argv):
            at += 1
            target = db_at(call, parse_db_index(argv[at]))
        else:
            raise syntax_error()
        at += 1
    if target is source and key == new_key:
        raise CommandError(_SAME_OBJECT)
    value = source.read(key)
    replaced = None if value is None else target.for_write(new_key)
    if value is None or (replaced is not None and not replace):
        return 0
    target.discard(new_key)
    target.put(new_key, value if isinstance(value, bytes) else value.copy(), source.deadline(key))
    target.changed_generic(new_key, b"copy_to")
    if replaced is not None:
        target.notify_overwritten(new_key, replaced, value)
    return 1


def object_encoding(call: Call, argv: list[bytes]) -> Reply:
    at = call.db.locate_for_read(argv[2])
    return None if at == ABSENT else encoding_of(call.db.store.value_at(at), argv[2])


def object_refcount(call: Call, argv: list[bytes]) -> Reply:
    return None if call.db.locate_for_read(argv[2]) == ABSENT else 1


def _stamp(call: Call, key: bytes) -> i64:
    at = call.db.locate_for_read(key)
    return ABSENT if at == ABSENT else call.db.store.table.stamp_at(at)


def object_idletime(call: Call, argv: list[bytes]) -> Reply:
    stamp = _stamp(call, argv[2])
    if stamp == ABSENT:
        return None
    if call.db.view.by_frequency:
        raise CommandError(
            "ERR An LFU maxmemory policy is selected, idle time not tracked." + _POLICY_NOTE
        )
    return call.db.view.idle_seconds(stamp)


def object_freq(call: Call, argv: list[bytes]) -> Reply:
    stamp = _stamp(call, argv[2])
    if stamp == ABSENT:
        return None
    if not call.db.view.by_frequency:
        raise CommandError(
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked."
            + _POLICY_NOTE
        )
    return call.db.view.frequency(stamp)


def object_help(call: Call, argv: list[bytes]) -> Reply:
    lines: list[str] = []
    for inspector in _INSPECTORS:
        lines += [f"{inspector.name.upper().decode()} <key>", f"    {inspector.summary}"]
    return help_lines("OBJECT", lines)


def _inspector(name: bytes, handler: Handler, summary: str) -> Command:
    tips = "nondeterministic_output"
    return Command(name, handler, 3, READONLY, [key_at(2, RO)], summary, tips=tips)


_INSPECTORS: Final = [
    _inspector(b"encoding", object_encoding, "Names the form in which Redis would hold a value."),
    _inspector(b"freq", object_freq, "Gives a key's logarithmic count of recent uses."),
    _inspector(b"idletime", object_idletime, "Gives the seconds since a key was last used."),
    _inspector(b"refcount", object_refcount, "Counts the references to a value."),
]
_HELP: Final = Command(b"help", object_help, 2, LOADING | STALE, [], "Lists the subcommands.")
_SUMMED: Final = "request_policy:multi_shard response_policy:agg_sum"
_DELETED: Final = [key_range(1, -1, RM | DELETE)]
_LOOKED_AT: Final = [key_range(1, -1, RO)]
_RENAMED: Final = key_at(1, RW | ACCESS | DELETE)

COMMANDS: Final = family(
    "generic",
    ACL_KEYSPACE,
    [
        Command(b"del", delete, -2, WRITE, _DELETED, "Deletes keys.", tips=_SUMMED),
        Command(b"unlink", delete, -2, WRITE | FAST, _DELETED, "Deletes keys.", tips=_SUMMED),
        Command(b"exists", exists, -2, READONLY | FAST, _LOOKED_AT, "Counts keys.", tips=_SUMMED),
        Command(
            b"touch", touch, -2, READONLY | FAST, _LOOKED_AT, "Marks keys as used.", tips=_SUMMED
        ),
        Command(b"type", type_, 2, READONLY | FAST, [key_at(1, RO)], "Names a value's type."),
        Command(b"rename", rename, 3, WRITE, [_RENAMED, key_at(2, OW | UPDATE)], "Renames a key."),
        Command(
            b"renamenx",
            renamenx,
            3,
            WRITE | FAST,
            [_RENAMED, key_at(2, OW | INSERT)],
            "Renames a key if the new name is free.",
        ),
        Command(
            b"move",
            move,
            3,
            WRITE | FAST,
            [key_at(1, RW | ACCESS | UPDATE)],
            "Moves a key to another database.",
        ),
        Command(
            b"copy",
            copy,
            -3,
            WRITE | DENY_OOM,
            [key_at(1, RO | ACCESS), key_at(2, OW | UPDATE)],
            "Copies a value to another key.",
        ),
        Command(
            b"object",
            None,
            -2,
            summary="Inspects how a key is held.",
            subcommands=_INSPECTORS + [_HELP],
        ),
    ],
)
