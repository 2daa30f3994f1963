"""A stream's entries, in the nodes that Redis would put them in.

An entry is stored as its reply, `[id, [field, value, ...]]` in RESP. That is one small object, the
same in both protocols, and reading a range only has to join them.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from cluster_redis.resp.encode import write_bulk, write_command
from cluster_redis.resp.reply import Encoded
from cluster_redis.text.numbers import format_int
from cluster_redis.values.listpack_size import packed_integer_size, total_packed_size
from cluster_redis.values.stream.ids import make_id, ms_of, sequence_of

_PAIR: Final = b"*2\r\n"
_CARRIAGE_RETURN: Final = 13
_ZERO: Final = 48
_ENTRY_OVERHEAD: Final = 96
_LARGEST_NODE: Final = 1 << 30
_EMPTY_NODE_BYTES: Final = 13  # A listpack's frame, two counters and a terminator.


def encode_entry(id_text: bytes, fields: list[bytes]) -> bytes:
    out = BytesWriter()
    out.write(_PAIR)
    write_bulk(out, id_text)
    write_command(out, fields)
    return out.getvalue()


def id_text_of(entry: bytes) -> bytes:
    start = entry.find(b"\n", len(_PAIR)) + 1
    return entry[start : entry.find(b"\r", start)]


def fields_of(entry: bytes) -> list[bytes]:
    fields: list[bytes] = []
    at: i64 = entry.find(b"$", entry.find(b"*", 1))
    while at < len(entry):
        size: i64 = 0
        at += 1
        while entry[at] != _CARRIAGE_RETURN:
            size = size * 10 + i64(entry[at]) - _ZERO
            at += 1
        fields.append(entry[at + 2 : at + 2 + size])
        at += size + 4
    return fields


def with_delivery(entry: bytes, idle_ms: int, deliveries: int) -> bytes:
    """The four-item form that XREADGROUP's CLAIM option gives."""
    return b"*4\r\n%b:%d\r\n:%d\r\n" % (entry[len(_PAIR) :], idle_ms, deliveries)


def entries_reply(entries: list[bytes]) -> Encoded:
    return Encoded(b"".join([b"*", format_int(len(entries)), b"\r\n"] + entries))


class Node:
    """Approximate trimming removes whole nodes, so they must fill up just as Redis's do."""

    def __init__(self, base_id: int, names: list[bytes]) -> None:
        self.ids: list[int] = []
        self.entries: list[bytes] = []
        self.names = names  # Entries with these field names are packed without them.
        self.base_ms = ms_of(base_id)
        self.base_sequence = sequence_of(base_id)
        # Deleted entries go on counting in the next three.
        self.last_id = base_id
        self.appended = 0
        self.packed_bytes: i64 = _EMPTY_NODE_BYTES + packed_integer_size(len(names))
        self.packed_bytes += total_packed_size(names)

    def append(self, entry_id: int, entry: bytes, fields: list[bytes]) -> None:
        self.ids.append(entry_id)
        self.entries.append(entry)
        self.last_id = entry_id
        self.appended += 1
        size = 2 + packed_integer_size(ms_of(entry_id) - self.base_ms)
        size += packed_integer_size(sequence_of(entry_id) - self.base_sequence)
        if fields[::2] == self.names:
            size += total_packed_size(fields[1::2]) + packed_integer_size(len(self.names) + 3)
        else:
            size += total_packed_size(fields) + packed_integer_size(len(fields) // 2)
            size += packed_integer_size(len(fields) + 4)
        self.packed_bytes += size

    def has_room(self, fields: list[bytes], max_entries: int, max_bytes: int) -> bool:
        size = int(self.packed_bytes)
        for item in fields:
            size += len(item)
        return size < min(max_bytes or _LARGEST_NODE, _LARGEST_NODE) and not (
            0 < max_entries <= self.appended
        )

    def copy(self) -> "Node":
        twin = Node(make_id(self.base_ms, self.base_sequence), self.names)
        twin.ids = self.ids.copy()
        twin.entries = self.entries.copy()
        twin.last_id = self.last_id
        twin.appended = self.appended
        twin.packed_bytes = self.packed_bytes
        return twin


class Entries:
    """No node is ever empty."""

    def __init__(self) -> None:
        self.size = 0
        self.memory = 0
        self.nodes: list[Node] = []
        self._starts: list[int] = []  # For each node, the id that it began with.

    def append(
        self, entry_id: int, id_text: bytes, fields: list[bytes], max_entries: int, max_bytes: int
    ) -> None:
        if not self.nodes or not self.nodes[-1].has_room(fields, max_entries, max_bytes):
            self.start_node(entry_id, fields[::2])
        self.append_to_node(entry_id, id_text, fields)

    def start_node(self, entry_id: int, names: list[bytes]) -> None:
        """Follow this with `append_to_node`."""
        self.nodes.append(Node(entry_id, names))
        self._starts.append(entry_id)

    def append_to_node(self, entry_id: int, id_text: bytes, fields: list[bytes]) -> None:
        entry = encode_entry(id_text, fields)
        self.nodes[-1].append(entry_id, entry, fields)
        self.size += 1
        self.memory += len(entry) + _ENTRY_OVERHEAD

    def first_id(self) -> int:
        """0 if there is no entry, as for `last_id`."""
        return self.nodes[0].ids[0] if self.nodes else 0

    def last_id(self) -> int:
        return self.nodes[-1].ids[-1] if self.nodes else 0

    def get(self, entry_id: int) -> bytes | None:
        at = bisect_right(self._starts, entry_id) - 1
        if at < 0:
            return None
        node = self.nodes[at]
        within = bisect_left(node.ids, entry_id)
        found = within < len(node.ids) and node.ids[within] == entry_id
        return node.entries[within] if found else None

    def delete(self, entry_id: int) -> bool:
        if self.get(entry_id) is None:
            return False
        at = bisect_right(self._starts, entry_id) - 1
        node = self.nodes[at]
        within = bisect_left(node.ids, entry_id)
        self.cut(node, within, within + 1)
        if not node.ids:
            self.drop_empty_nodes(at, at + 1)
        return True

    def cut(self, node: Node, start: int, end: int) -> None:
        """Remove a run of a node's entries. Follow this with `drop_empty_nodes`."""
        for entry in node.entries[start:end]:
            self.memory -= len(entry) + _ENTRY_OVERHEAD
        self.size -= end - start
        del node.ids[start:end]
        del node.entries[start:end]

    def drop_empty_nodes(self, start: int, end: int) -> None:
        kept = [at for at in range(start, end) if self.nodes[at].ids]
        if len(kept) < end - start:
            self._starts[start:end] = [self._starts[at] for at in kept]
            self.nodes[start:end] = [self.nodes[at] for at in kept]

    def forward(self, start: int, end: int, limit: int, ids: list[int] | None) -> list[bytes]:
        """Up to `limit` entries between two ids, both included. Their ids are added to `ids`."""
        found: list[bytes] = []
        at = max(bisect_right(self._starts, start) - 1, 0)
        while at < len(self.nodes) and len(found) < limit and self._starts[at] <= end:
            node = self.nodes[at]
            low = 0 if found else bisect_left(node.ids, start)
            high = len(node.ids) if node.last_id <= end else bisect_right(node.ids, end)
            high = min(high, low + limit - len(found))
            found += node.entries[low:high]
            if ids is not None:
                ids += node.ids[low:high]
            at += 1
        return found

    def backward(self, start: int, end: int, limit: int) -> list[bytes]:
        found: list[bytes] = []
        at = bisect_right(self._starts, end) - 1
        while at >= 0 and len(found) < limit and self.nodes[at].last_id >= start:
            node = self.nodes[at]
            high = bisect_right(node.ids, end)
            low = max(bisect_left(node.ids, start), high - limit + len(found))
            found += reversed(node.entries[low:high])
            at -= 1
        return found

    def copy(self) -> "Entries":
        twin = Entries()
        twin.size = self.size
        twin.memory = self.memory
        twin.nodes = [node.copy() for node in self.nodes]
        twin._starts = self._starts.copy()
        return twin
