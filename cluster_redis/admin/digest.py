"""Hashes of stored data, computed as Redis does so that the two servers can be compared."""

from hashlib import sha1
from typing import Final

from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.keyspace.store import Store
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.text.numbers import format_double
from cluster_redis.values.array import SparseArray
from cluster_redis.values.base import NO_DEADLINE, Stored, type_name_of
from cluster_redis.values.hashes import HashValue
from cluster_redis.values.lists import ListValue
from cluster_redis.values.sets import SetValue
from cluster_redis.values.sorted_sets import SortedSetValue
from cluster_redis.values.stream.entries import fields_of, id_text_of
from cluster_redis.values.stream.stream import Stream
from cluster_redis.values.strings import string_of

_TYPE_CODES: Final = {
    b"string": 0,
    b"list": 1,
    b"set": 2,
    b"zset": 3,
    b"hash": 4,
    b"stream": 6,
    b"array": 7,
}


class _Digest:
    def __init__(self, *ordered: bytes) -> None:
        self._state = 0
        self.mix(*ordered)

    def add(self, data: bytes) -> None:
        """The order of additions does not matter."""
        self._state ^= int.from_bytes(sha1(data).digest())

    def mix(self, *ordered: bytes) -> None:
        for data in ordered:
            self.add(data)
            self._state = int.from_bytes(sha1(self.value()).digest())

    def value(self) -> bytes:
        return self._state.to_bytes(20)


def digest_of_keyspace(keyspace: Keyspace) -> bytes:
    total = _Digest()
    for db in keyspace.dbs:
        if db.size():
            total.mix(db.index.to_bytes(4))
        for at in range(db.size()):
            digest = _Digest(db.store.key_at(at))
            _mix_entry(digest, db.store, at)
            total.add(digest.value())
    return total.value().hex().encode()


def digest_of_key(store: Store, key: bytes) -> bytes:
    digest = _Digest()
    at = store.table.find(key)
    if at != ABSENT:
        _mix_entry(digest, store, at)
    return digest.value().hex().encode()


def _mix_entry(digest: _Digest, store: Store, at: int) -> None:
    value = store.value_at(at)
    digest.mix(_TYPE_CODES[type_name_of(value)].to_bytes(4))
    _mix_value(digest, value)
    if store.deadline_at(at) != NO_DEADLINE:
        digest.add(b"!!expire!!")


def _mix_value(digest: _Digest, value: Stored) -> None:
    if isinstance(value, ListValue):
        digest.mix(*value.items())
    elif isinstance(value, SetValue):
        for member in value.members():
            digest.add(member)
    elif isinstance(value, SortedSetValue):
        for member in value.members():
            digest.add(_Digest(member, format_double(value.score_of(member))).value())
    elif isinstance(value, HashValue):
        pairs = value.pairs()
        for field, content in zip(pairs[::2], pairs[1::2], strict=True):
            item = _Digest(field, content)
            if value.deadline_of(field) != NO_DEADLINE:
                item.add(b"!!hexpire!!")
            digest.add(item.value())
    elif isinstance(value, Stream):
        for node in value.entries.nodes:
            for entry in node.entries:
                digest.mix(id_text_of(entry).replace(b"-", b"."), *fields_of(entry))
    elif isinstance(value, SparseArray):
        for index in value.indexes.all():
            digest.mix(b"%d" % index, value.items[index])
    else:
        digest.mix(string_of(value))
