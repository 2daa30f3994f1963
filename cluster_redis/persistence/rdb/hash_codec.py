"""Hashes in RDB form, with or without fields that expire."""

from collections.abc import Iterator
from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.persistence.rdb.format import (
    TYPE_HASH,
    TYPE_HASH_EXPIRY,
    TYPE_HASH_EXPIRY_PRE_GA,
    TYPE_HASH_LISTPACK,
    TYPE_HASH_LISTPACK_EXPIRY,
    TYPE_HASH_LISTPACK_EXPIRY_PRE_GA,
    TYPE_HASH_ZIPLIST,
    TYPE_HASH_ZIPMAP,
    CorruptData,
)
from cluster_redis.persistence.rdb.listpack import decode_listpack
from cluster_redis.persistence.rdb.packed import decode_ziplist, decode_zipmap
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.text.numbers import format_int, to_int
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.values.hashes import HashValue, hash_of

HASH_TYPES: Final = frozenset(
    {
        TYPE_HASH,
        TYPE_HASH_ZIPMAP,
        TYPE_HASH_ZIPLIST,
        TYPE_HASH_LISTPACK,
        TYPE_HASH_EXPIRY_PRE_GA,
        TYPE_HASH_EXPIRY,
        TYPE_HASH_LISTPACK_EXPIRY_PRE_GA,
        TYPE_HASH_LISTPACK_EXPIRY,
    }
)
_LATEST_DEADLINE_MS: Final = (1 << 48) - 1


def hash_type(value: HashValue) -> int:
    return TYPE_HASH if value.next_member_deadline() == NO_DEADLINE else TYPE_HASH_EXPIRY


def write_hash(writer: RdbWriter, value: HashValue) -> None:
    earliest_ms = value.next_member_deadline()
    if earliest_ms == NO_DEADLINE:
        writer.write_length(value.length())
        writer.write_strings(value.pairs())
        return
    writer.write_i64(earliest_ms)
    writer.write_length(value.length())
    lasting = [field for field in value.members() if value.deadline_of(field) == NO_DEADLINE]
    for field in _expiring_fields(value) + lasting:
        deadline_ms = value.deadline_of(field)
        writer.write_length(0 if deadline_ms == NO_DEADLINE else deadline_ms - earliest_ms + 1)
        writer.write_strings(value.with_values([field]))


def deadline_commands(key: bytes, value: HashValue) -> Iterator[list[bytes]]:
    for field in _expiring_fields(value):
        yield [b"HPEXPIREAT", key, format_int(value.deadline_of(field)), b"FIELDS", b"1", field]


def _expiring_fields(value: HashValue) -> list[bytes]:
    """Last first, since a field that is given a deadline goes ahead of its equals."""
    return [field for field in reversed(value.members()) if value.deadline_of(field) != NO_DEADLINE]


def read_hash(reader: RdbReader, value_type: int, config: Config) -> HashValue:
    if value_type in (TYPE_HASH_EXPIRY, TYPE_HASH_EXPIRY_PRE_GA):
        origin_ms = reader.read_i64() - 1 if value_type == TYPE_HASH_EXPIRY else 0
        return _read_expiring_table(reader, origin_ms, config)
    if value_type in (TYPE_HASH_LISTPACK_EXPIRY, TYPE_HASH_LISTPACK_EXPIRY_PRE_GA):
        if value_type == TYPE_HASH_LISTPACK_EXPIRY:
            reader.read_i64()  # The earliest deadline, which the fields repeat.
        return _unpack_expiring(decode_listpack(reader.read_string()), config)
    if value_type == TYPE_HASH:
        return _build(reader.read_strings(2 * reader.read_count()), config)
    if value_type == TYPE_HASH_LISTPACK:
        return _build(decode_listpack(reader.read_string()), config)
    decode = decode_zipmap if value_type == TYPE_HASH_ZIPMAP else decode_ziplist
    return _build(decode(reader.read_string()), config)


def _read_expiring_table(reader: RdbReader, origin_ms: int, config: Config) -> HashValue:
    pairs: list[bytes] = []
    deadlines: list[tuple[bytes, int]] = []
    for _ in range(reader.read_count()):
        stored = reader.read_length()
        pairs += reader.read_strings(2)
        if stored:
            deadlines.append((pairs[-2], origin_ms + stored))
    return _with_deadlines(_build(pairs, config), deadlines)


def _unpack_expiring(triples: list[bytes], config: Config) -> HashValue:
    if len(triples) % 3:
        raise CorruptData("a hash field lacks its value or deadline")
    pairs: list[bytes] = []
    deadlines: list[tuple[bytes, int]] = []
    for at in range(0, len(triples), 3):
        pairs += triples[at : at + 2]
        deadline_ms = to_int(triples[at + 2])
        if deadline_ms is None:
            raise CorruptData("a hash field's deadline is not a number")
        if deadline_ms:
            deadlines.append((triples[at], deadline_ms))
    deadlines.reverse()
    return _with_deadlines(_build(pairs, config), deadlines)


def _build(pairs: list[bytes], config: Config) -> HashValue:
    if len(pairs) % 2:
        raise CorruptData("a hash field lacks its value")
    value = hash_of(pairs, config)
    if 2 * value.length() != len(pairs):
        raise CorruptData("a hash has a field twice")
    return value


def _with_deadlines(value: HashValue, deadlines: list[tuple[bytes, int]]) -> HashValue:
    value.allow_deadlines()
    for field, deadline_ms in deadlines:
        if not 0 <= deadline_ms <= _LATEST_DEADLINE_MS:
            raise CorruptData("a hash field's deadline is out of range")
        value.set_deadline(field, deadline_ms)
    return value
