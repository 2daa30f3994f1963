"""Keeping replicas and the append-only file true to a node in which a write failed half-way."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.keyspace.db import Db
from cluster_redis.persistence.rdb.payload import dump_value
from cluster_redis.text.numbers import format_int
from cluster_redis.values.base import NO_DEADLINE


def restate_keys(call: Call, command: Command, argv: list[bytes]) -> None:
    """Propagate what the command's keys now hold, since running it again might do anything."""
    call.replicate_nothing()
    for key in dict.fromkeys(argv[at] for at, _ in command.keys_with_flags(argv)):
        for db in call.keyspace.dbs:  # MOVE and COPY reach into other databases.
            if db is call.db or db.contains(key):
                call.keyspace.propagation.emit(db.index, _statement(call, db, key))


def _statement(call: Call, db: Db, key: bytes) -> list[bytes]:
    value = db.peek(key)
    if value is None:
        db.changed_without_count(key)
    else:
        db.changed(key, value, b"")  # This also drops a collection that was left empty.
    if value is None or not db.contains(key):
        return [b"DEL", key]
    deadline_ms = db.deadline(key)
    deadline = format_int(0 if deadline_ms == NO_DEADLINE else deadline_ms)
    return [b"RESTORE", key, deadline, dump_value(value, call.config), b"REPLACE", b"ABSTTL"]
