"""One value in RDB form. We read every encoding, and write the plain ones that all servers read."""

import math
import string
from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.persistence.rdb.array_codec import read_array, write_array
from cluster_redis.persistence.rdb.format import (
    TYPE_ARRAY,
    TYPE_LIST,
    TYPE_LIST_QUICKLIST,
    TYPE_LIST_QUICKLIST_2,
    TYPE_LIST_ZIPLIST,
    TYPE_MODULE,
    TYPE_MODULE_PRE_GA,
    TYPE_SET,
    TYPE_SET_INTSET,
    TYPE_SET_LISTPACK,
    TYPE_STRING,
    TYPE_ZSET,
    TYPE_ZSET_LISTPACK,
    TYPE_ZSET_TEXT,
    TYPE_ZSET_ZIPLIST,
    CorruptData,
)
from cluster_redis.persistence.rdb.hash_codec import HASH_TYPES, hash_type, read_hash, write_hash
from cluster_redis.persistence.rdb.listpack import decode_listpack
from cluster_redis.persistence.rdb.packed import decode_intset, decode_ziplist
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.stream_codec import (
    STREAM_TYPES,
    read_stream,
    stream_type,
    write_stream,
)
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.text.numbers import to_float
from cluster_redis.values.array import SparseArray
from cluster_redis.values.base import Stored, Value
from cluster_redis.values.hashes import HashValue
from cluster_redis.values.lists import ListValue, list_of
from cluster_redis.values.sets import SetValue, set_of
from cluster_redis.values.sorted_sets import SortedSetValue, sorted_set_of
from cluster_redis.values.stream.stream import Stream
from cluster_redis.values.strings import string_of

_PLAIN_NODE: Final = 1
_PACKED_NODE: Final = 2
_SPECIAL_SCORES: Final = {253: math.nan, 254: math.inf, 255: -math.inf}
_MODULE_ALPHABET: Final = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"


def type_of(value: Stored) -> int:
    """The type byte that goes with what `write_value` writes."""
    if isinstance(value, bytes):
        return TYPE_STRING
    if isinstance(value, HashValue):
        return hash_type(value)
    if isinstance(value, ListValue):
        return TYPE_LIST
    if isinstance(value, SetValue):
        return TYPE_SET
    if isinstance(value, SortedSetValue):
        return TYPE_ZSET
    if isinstance(value, Stream):
        return stream_type(value)
    if isinstance(value, SparseArray):
        return TYPE_ARRAY
    return TYPE_STRING


def write_value(writer: RdbWriter, value: Stored) -> None:
    if isinstance(value, bytes):
        writer.write_string(value)
    elif isinstance(value, HashValue):
        write_hash(writer, value)
    elif isinstance(value, ListValue):
        writer.write_length(value.length())
        writer.write_strings(value.items())
    elif isinstance(value, SetValue):
        writer.write_length(value.length())
        writer.write_strings(value.members())
    elif isinstance(value, SortedSetValue):
        writer.write_length(value.length())
        # Highest first, which Redis's skip list loads fastest.
        for member in reversed(value.members()):
            writer.write_string(member)
            writer.write_double(value.score_of(member))
    elif isinstance(value, Stream):
        write_stream(writer, value)
    elif isinstance(value, SparseArray):
        write_array(writer, value)
    else:
        writer.write_string(string_of(value))


def read_value(reader: RdbReader, value_type: int, config: Config) -> Stored | None:
    """None for an empty collection, which old versions of Redis could save by mistake."""
    if value_type == TYPE_STRING:
        return reader.read_string()
    value = _read_collection(reader, value_type, config)
    return None if value.is_spent() else value


def module_refusal(module_id: int) -> CorruptData:
    name = "".join([_MODULE_ALPHABET[module_id >> shift & 63] for shift in range(58, 9, -6)])
    return CorruptData(f"it holds data of the module type '{name}', and modules are not supported")


def _read_collection(reader: RdbReader, value_type: int, config: Config) -> Value:
    if value_type in HASH_TYPES:
        return read_hash(reader, value_type, config)
    if value_type in (TYPE_LIST, TYPE_LIST_ZIPLIST, TYPE_LIST_QUICKLIST, TYPE_LIST_QUICKLIST_2):
        return list_of(_read_items(reader, value_type), config)
    if value_type in (TYPE_SET, TYPE_SET_INTSET, TYPE_SET_LISTPACK):
        members = _read_items(reader, value_type)
        return _holding(len(members), set_of(members, config))
    if value_type in (TYPE_ZSET, TYPE_ZSET_TEXT):
        return _read_sorted_set(reader, value_type, config)
    if value_type in (TYPE_ZSET_ZIPLIST, TYPE_ZSET_LISTPACK):
        return _unpack_sorted_set(_read_items(reader, value_type), config)
    if value_type in STREAM_TYPES:
        return read_stream(reader, value_type, config)
    if value_type == TYPE_ARRAY:
        return read_array(reader, config)
    if value_type in (TYPE_MODULE, TYPE_MODULE_PRE_GA):
        raise module_refusal(reader.read_length())
    raise CorruptData(f"unknown value type {value_type}")


def _read_items(reader: RdbReader, value_type: int) -> list[bytes]:
    if value_type in (TYPE_LIST, TYPE_SET):
        return reader.read_strings(reader.read_count())
    if value_type in (TYPE_SET_LISTPACK, TYPE_ZSET_LISTPACK):
        return decode_listpack(reader.read_string())
    if value_type in (TYPE_LIST_ZIPLIST, TYPE_ZSET_ZIPLIST):
        return decode_ziplist(reader.read_string())
    if value_type == TYPE_SET_INTSET:
        return decode_intset(reader.read_string())
    items: list[bytes] = []
    for _ in range(reader.read_count()):
        if value_type == TYPE_LIST_QUICKLIST:
            items += decode_ziplist(reader.read_string())
            continue
        container = reader.read_length()
        if container == _PACKED_NODE:
            items += decode_listpack(reader.read_string())
        elif container == _PLAIN_NODE:
            items.append(reader.read_string())
        else:
            raise CorruptData("unknown kind of list node")
    return items


def _read_sorted_set(reader: RdbReader, value_type: int, config: Config) -> Value:
    count = reader.read_count()
    scores: dict[bytes, float] = {}
    for _ in range(count):
        member = reader.read_string()
        score = reader.read_double() if value_type == TYPE_ZSET else _read_text_score(reader)
        if math.isnan(score):
            raise CorruptData("a score is not a number")
        scores[member] = score
    return _holding(count, sorted_set_of(scores, config))


def _read_text_score(reader: RdbReader) -> float:
    size = reader.read_byte()
    return _SPECIAL_SCORES[size] if size in _SPECIAL_SCORES else _score(reader.read_raw(size))


def _unpack_sorted_set(pairs: list[bytes], config: Config) -> Value:
    if len(pairs) % 2:
        raise CorruptData("a member lacks its score")
    scores = {pairs[at]: _score(pairs[at + 1]) for at in range(0, len(pairs), 2)}
    return _holding(len(pairs) // 2, sorted_set_of(scores, config))


def _score(text: bytes) -> float:
    score = to_float(text)
    if score is None:
        raise CorruptData("a score is not a number")
    return score


def _holding(count: int, value: Value) -> Value:
    if value.length() != count:
        raise CorruptData("a member is stored twice")
    return value
