"""One node of a stream as a listpack: a header with field names, then entries relative to it."""

from typing import Final

from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.listpack import ListpackWriter, decode_items
from cluster_redis.text.numbers import INT64_MIN, UINT64_MAX, format_int, to_int
from cluster_redis.values.stream.entries import Entries, Node, fields_of
from cluster_redis.values.stream.ids import format_id, make_id, ms_of, sequence_of

_DELETED: Final = 1
_SAME_NAMES: Final = 2


def _add_all(listpack: ListpackWriter, items: list[bytes]) -> None:
    for item in items:
        number = to_int(item)
        if number is None:
            listpack.add_string(item)
        else:
            listpack.add_integer(number)


def _signed(difference: int) -> int:
    return ((difference - INT64_MIN) & UINT64_MAX) + INT64_MIN


def pack_node(node: Node) -> bytes:
    """Ids are relative to that of the first entry."""
    listpack = ListpackWriter()
    names = node.names
    for number in (len(node.ids), 0, len(names)):
        listpack.add_integer(number)
    _add_all(listpack, names)
    listpack.add_integer(0)
    base_ms = ms_of(node.ids[0])
    base_sequence = sequence_of(node.ids[0])
    for at, entry_id in enumerate(node.ids):
        fields = fields_of(node.entries[at])
        same_names = fields[::2] == names
        listpack.add_integer(_SAME_NAMES if same_names else 0)
        listpack.add_integer(_signed(ms_of(entry_id) - base_ms))
        listpack.add_integer(_signed(sequence_of(entry_id) - base_sequence))
        if same_names:
            _add_all(listpack, fields[1::2])
        else:
            listpack.add_integer(len(fields) // 2)
            _add_all(listpack, fields)
        listpack.add_integer(len(names) + 3 if same_names else len(fields) + 4)
    return listpack.finish()


class _Items:
    def __init__(self, blob: bytes) -> None:
        self._items = decode_items(blob)
        self._at = 0

    def has_more(self) -> bool:
        return self._at < len(self._items)

    def number(self) -> int:
        item = self._items[self._at] if self.has_more() else b""
        if isinstance(item, bytes):
            raise CorruptData("a stream node lacks a number")
        self._at += 1
        return item

    def strings(self, count: int) -> list[bytes]:
        if not 0 <= count <= len(self._items) - self._at:
            raise CorruptData("a stream node is cut short")
        items = self._items[self._at : self._at + count]
        self._at += count
        return [item if isinstance(item, bytes) else format_int(item) for item in items]


def unpack_node(blob: bytes, base_id: int, entries: Entries) -> None:
    items = _Items(blob)
    expected_size = entries.size + items.number()
    deleted = items.number()
    names = items.strings(items.number())
    if items.number() != 0:
        raise CorruptData("a stream node's header does not end")
    started = False
    while items.has_more():
        flags = items.number()
        ms = (ms_of(base_id) + items.number()) & UINT64_MAX
        entry_id = make_id(ms, (sequence_of(base_id) + items.number()) & UINT64_MAX)
        fields = _read_fields(items, names, flags)
        if flags & _DELETED:
            deleted -= 1
            continue
        if entry_id <= entries.last_id():
            raise CorruptData("a stream's entries are out of order")
        if not started:
            entries.start_node(entry_id, names)
            started = True
        entries.append_to_node(entry_id, format_id(entry_id), fields)
    if entries.size != expected_size or deleted:
        raise CorruptData("a stream node miscounts its entries")


def _read_fields(items: _Items, names: list[bytes], flags: int) -> list[bytes]:
    if flags & _SAME_NAMES:
        fields = names + names
        fields[::2] = names
        fields[1::2] = items.strings(len(names))
    else:
        fields = items.strings(2 * items.number())
    items.number()  # The entry's length, for walking backwards.
    if not fields:
        raise CorruptData("a stream entry has no fields")
    return fields
