"""Arrays in RDB form, and as the commands that rebuild them."""

from collections.abc import Iterator
from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.text.numbers import format_double, format_int
from cluster_redis.values.array import MAX_INDEX, SparseArray, Walk

# Redis packs some items into pointers, and saves them tagged with that form.
_STRING: Final = 0
_INTEGER: Final = 1
_FLOAT: Final = 2
_SHORT_STRING: Final = 3


def write_array(writer: RdbWriter, array: SparseArray) -> None:
    writer.write_length(array.length())
    writer.write_length(1 if array.cursor else 0)
    if array.cursor:
        writer.write_length(array.cursor - 1)
    for index in array.indexes.all():
        writer.write_length(index)
        writer.write_length(_STRING)
        writer.write_string(array.items[index])


def read_array(reader: RdbReader, config: Config) -> SparseArray:
    array = SparseArray(config.array_slice_size)
    count = reader.read_count()
    has_cursor = reader.read_length()
    if count == 0 or has_cursor > 1:
        raise CorruptData("invalid array header")
    if has_cursor:
        array.cursor = _read_index(reader) + 1
    for _ in range(count):
        index = _read_index(reader)
        array.set(index, _read_item(reader))
    return array


def _read_index(reader: RdbReader) -> int:
    index = reader.read_length()
    if index > MAX_INDEX:
        raise CorruptData("invalid array index")
    return index


def _read_item(reader: RdbReader) -> bytes:
    tag = reader.read_length()
    if tag in (_STRING, _SHORT_STRING):
        return reader.read_string()
    if tag == _INTEGER:
        return format_int(reader.read_i64())
    if tag != _FLOAT:
        raise CorruptData(f"unknown array item tag {tag}")
    text = format_double(reader.read_double())
    return text + b".0" if text.lstrip(b"-").isdigit() else text


def array_commands(key: bytes, array: SparseArray) -> Iterator[list[bytes]]:
    walk = Walk(array, 0, MAX_INDEX)
    while batch := walk.batch():
        command = [b"ARMSET", key]
        for index in batch:
            command += [format_int(index), array.items[index]]
        yield command
    if array.cursor:
        yield [b"ARSEEK", key, format_int(array.cursor)]
