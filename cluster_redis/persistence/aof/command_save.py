"""Writes a data set as the commands that rebuild it, for an AOF without an RDB base."""

from collections.abc import Iterator
from typing import Final

from librt.strings import BytesWriter

from cluster_redis.persistence.files import PIECE_BYTES
from cluster_redis.persistence.rdb.array_codec import array_commands
from cluster_redis.persistence.rdb.hash_codec import deadline_commands
from cluster_redis.persistence.rdb.save import Contents, Sink
from cluster_redis.persistence.rdb.stream_codec import stream_commands
from cluster_redis.resp.encode import write_command
from cluster_redis.text.numbers import format_double, format_int
from cluster_redis.values.array import SparseArray
from cluster_redis.values.base import NO_DEADLINE, Stored
from cluster_redis.values.hashes import HashValue
from cluster_redis.values.lists import ListValue
from cluster_redis.values.sets import SetValue
from cluster_redis.values.sorted_sets import SortedSetValue
from cluster_redis.values.stream.stream import Stream
from cluster_redis.values.strings import string_of

_ARGUMENTS_PER_COMMAND: Final = 128


def write_commands(contents: Contents, sink: Sink) -> None:
    out = BytesWriter()
    for argv in _commands(contents):
        write_command(out, argv)
        if len(out) >= PIECE_BYTES:
            sink(out.getvalue())
            out.truncate(0)
    sink(out.getvalue())


def _commands(contents: Contents) -> Iterator[list[bytes]]:
    for source in contents.libraries:
        yield [b"FUNCTION", b"LOAD", source]
    for db in contents.dbs:
        store = db.store
        if store.size():
            yield [b"SELECT", format_int(db.index)]
        for at in range(store.size()):
            key = store.key_at(at)
            yield from _value_commands(key, store.value_at(at))
            if store.deadline_at(at) != NO_DEADLINE:
                yield [b"PEXPIREAT", key, format_int(store.deadline_at(at))]


def _value_commands(key: bytes, value: Stored) -> Iterator[list[bytes]]:
    if isinstance(value, ListValue):
        yield from _in_batches(b"RPUSH", key, value.items())
    elif isinstance(value, SetValue):
        yield from _in_batches(b"SADD", key, value.members())
    elif isinstance(value, HashValue):
        yield from _in_batches(b"HMSET", key, value.pairs())
        yield from deadline_commands(key, value)
    elif isinstance(value, SortedSetValue):
        pairs: list[bytes] = []
        for member in value.members():
            pairs += [format_double(value.score_of(member)), member]
        yield from _in_batches(b"ZADD", key, pairs)
    elif isinstance(value, Stream):
        yield from stream_commands(key, value)
    elif isinstance(value, SparseArray):
        yield from array_commands(key, value)
    else:
        yield [b"SET", key, string_of(value)]


def _in_batches(name: bytes, key: bytes, arguments: list[bytes]) -> Iterator[list[bytes]]:
    for start in range(0, len(arguments), _ARGUMENTS_PER_COMMAND):
        yield [name, key] + arguments[start : start + _ARGUMENTS_PER_COMMAND]
