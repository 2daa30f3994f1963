"""Writes a data set as an RDB file."""

from collections.abc import Callable
from typing import Final, NamedTuple

from mypy_extensions import i64

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.db import Db
from cluster_redis.persistence.rdb.format import (
    OP_AUX,
    OP_EOF,
    OP_EXPIRE_MS,
    OP_FREQUENCY,
    OP_FUNCTION,
    OP_IDLE,
    OP_RESIZE_DB,
    OP_SELECT_DB,
    PORTABLE_VERSION,
    TYPE_STRING,
    checksum,
    version_needed,
)
from cluster_redis.persistence.rdb.value_codec import type_of, write_value
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.version import REDIS_VERSION
from servers.core.version import NAME, VERSION

WRITER_FIELD: Final = f"{NAME}-ver".encode()

Sink = Callable[[bytes], None]


class Contents(NamedTuple):
    dbs: list[Db]
    libraries: list[bytes]
    fields: dict[bytes, bytes]


class _Summed:
    def __init__(self, sink: Sink, enabled: bool) -> None:
        self.checksum = 0
        self._sink = sink
        self._enabled = enabled

    def write(self, data: bytes) -> None:
        if self._enabled:
            self.checksum = checksum(data, self.checksum)
        self._sink(data)


def write_rdb(contents: Contents, config: Config, sink: Sink) -> None:
    dbs = [db for db in contents.dbs if db.size()]
    # With nothing to protect, a new cluster's first sync is spared loading the checksum library.
    out = _Summed(sink, config.rdbchecksum and bool(dbs or contents.libraries))
    writer = RdbWriter(config.rdbcompression, out.write)
    writer.write_raw(b"REDIS%04d" % max([PORTABLE_VERSION] + [_version_of(db) for db in dbs]))
    fields = {
        b"redis-ver": REDIS_VERSION.encode(),
        b"redis-bits": b"64",
        WRITER_FIELD: VERSION.encode(),
    }
    for name, text in (fields | contents.fields).items():
        writer.write_byte(OP_AUX)
        writer.write_string(name)
        writer.write_string(text)
    for source in contents.libraries:
        writer.write_byte(OP_FUNCTION)
        writer.write_string(source)
    for db in dbs:
        _write_db(writer, db, config.maxmemory_policy)
    writer.write_byte(OP_EOF)
    out.write(writer.take())
    sink(out.checksum.to_bytes(8, "little"))


def _version_of(db: Db) -> int:
    table = db.store.table
    newest = TYPE_STRING
    for at in range(table.size):
        if not table.holds_bytes(at):
            newest = max(newest, type_of(table.value_at(at)))
    return version_needed(newest)


def _write_db(writer: RdbWriter, db: Db, policy: str) -> None:
    store = db.store
    writer.write_byte(OP_SELECT_DB)
    writer.write_length(db.index)
    writer.write_byte(OP_RESIZE_DB)
    writer.write_length(store.size())
    writer.write_length(store.deadlines.size)
    with_idle_time = policy.endswith(("lru", "lrm"))
    with_frequency = policy.endswith("lfu")
    for at in range(i64(store.size())):
        deadline_ms = store.deadline_at(at)
        if deadline_ms != NO_DEADLINE:
            writer.write_byte(OP_EXPIRE_MS)
            writer.write_i64(deadline_ms)
        if with_idle_time:
            writer.write_byte(OP_IDLE)
            writer.write_length(db.view.idle_seconds(store.table.stamp_at(at)))
        elif with_frequency:
            writer.write_byte(OP_FREQUENCY)
            writer.write_byte(db.view.frequency(store.table.stamp_at(at)))
        value = store.value_at(at)
        value_type = type_of(value)
        writer.write_byte(value_type)
        writer.write_string(store.key_at(at))
        write_value(writer, value)
