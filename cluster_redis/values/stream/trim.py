"""Removing a stream's oldest entries."""

from bisect import bisect_left

from cluster_redis.values.stream.entries import Node
from cluster_redis.values.stream.ids import NO_ID
from cluster_redis.values.stream.stream import KEEP_REFERENCES, Stream


class Trim:
    """One request to trim, by length or else by id."""

    def __init__(self) -> None:
        self.max_length = -1
        self.min_id = NO_ID
        self.approximate = False  # Remove whole nodes only.
        self.limit = 0  # Visit no node that could take the count past this, unless it is 0.
        self.policy = KEEP_REFERENCES
        self.last_removed = NO_ID

    def is_asked(self) -> bool:
        return self.max_length >= 0 or self.min_id != NO_ID

    def apply(self, stream: Stream) -> int:
        """Returns the number of entries removed."""
        entries = stream.entries
        size_before = entries.size
        visited = 0
        for node in entries.nodes:
            held = len(node.ids)
            if 0 < self.limit < size_before - entries.size + held:
                break
            if self.max_length >= 0:
                whole = entries.size - held >= self.max_length
            else:
                whole = node.last_id < self.min_id
            if self.policy != KEEP_REFERENCES:
                self._trim_by_entry(stream, node)
            elif whole or not self.approximate:
                self._cut(stream, node, 0, self._excess(stream, node))
            visited += 1
            if not whole:
                break
        if entries.size < size_before:
            entries.drop_empty_nodes(0, visited)
        return size_before - entries.size

    def _excess(self, stream: Stream, node: Node) -> int:
        """How many of a node's entries are past the threshold."""
        if self.max_length >= 0:
            return min(stream.entries.size - self.max_length, len(node.ids))
        return bisect_left(node.ids, self.min_id)

    def _trim_by_entry(self, stream: Stream, node: Node) -> None:
        at = 0
        while at < len(node.ids) and self._excess(stream, node) > (
            0 if self.max_length >= 0 else at
        ):
            if stream.release(node.ids[at], self.policy):
                self._cut(stream, node, at, at + 1)
            else:
                at += 1

    def _cut(self, stream: Stream, node: Node, start: int, end: int) -> None:
        if end > start:
            self.last_removed = node.ids[end - 1]
            stream.entries.cut(node, start, end)
