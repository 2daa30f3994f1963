"""Quotas: limits and usage for a subtree, both held as text in znodes under /zookeeper/quota."""

import re
from typing import Final

from mini_zk.state import paths
from mini_zk.state.tree import Tree, descendants

_LIMITS: Final = b"/zookeeper_limits"
_USAGE: Final = b"/zookeeper_stats"
_PREFIX: Final = b"/zookeeper/quota/"


class Quotas:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._roots: set[bytes] = set()
        for path in descendants(tree.nodes[paths.QUOTA]):
            self._note_quota_node(path)

    def created(self, path: bytes, size: int) -> None:
        if path.startswith(_PREFIX):
            self._note_quota_node(path)
        self.changed(path, 1, size)

    def deleted(self, path: bytes, size: int) -> None:
        if self._roots and path.startswith(_PREFIX) and path.endswith(_LIMITS):
            self._roots.discard(_subject(path))
        self.changed(path, -1, -size)

    def changed(self, path: bytes, count: int, size: int) -> None:
        root = self._root_over(path)
        if root is not None:
            usage = self._read(root, _USAGE)
            self._write_usage(root, usage.get(b"count", -1) + count, usage.get(b"bytes", -1) + size)

    def excess(self, path: bytes, count: int, size: int) -> tuple[bool, str] | None:
        """The limit that such a change would pass, if any: whether it is hard, and its text."""
        root = self._root_over(path)
        if root is None:
            return None
        limits, usage = self._read(root, _LIMITS), self._read(root, _USAGE)
        passed: tuple[bool, str] | None = None
        for name, hard_name, growth in (
            (b"count", b"countHardLimit", count),
            (b"bytes", b"byteHardLimit", size),
        ):
            hard = limits.get(hard_name, -1) >= 0
            limit = limits.get(hard_name if hard else name, -1)
            if growth and name in usage and 0 <= limit < usage[name] + growth:
                passed = hard, f"{root.decode()} passes its quota of {name.decode()}={limit}"
                if hard:
                    break
        return passed

    def _root_over(self, path: bytes) -> bytes | None:
        if not self._roots:
            return None
        while path != paths.ROOT:
            if path in self._roots:
                return path
            path = paths.parent_of(path)
        return None

    def _note_quota_node(self, path: bytes) -> None:
        if path.endswith(_LIMITS):
            self._roots.add(_subject(path))
        elif path.endswith(_USAGE):
            self._measure(_subject(path))

    def _measure(self, root: bytes) -> None:
        nodes = self._tree.nodes
        inside = [root] + descendants(nodes[root]) if root in nodes else []
        self._write_usage(root, len(inside), sum(int(nodes[path].size()) for path in inside))

    def _read(self, root: bytes, leaf: bytes) -> dict[bytes, int]:
        node = self._tree.nodes.get(paths.QUOTA + root + leaf)
        # Anyone may write these nodes, so whatever does not parse is passed over.
        text = b"" if node is None else (node.data or b"")[:256]
        return {key: int(value) for key, value in re.findall(rb"(\w+)=(-?\d{1,18})", text)}

    def _write_usage(self, root: bytes, count: int, size: int) -> None:
        node = self._tree.nodes.get(paths.QUOTA + root + _USAGE)
        if node is not None:
            self._tree.store(node, b"count=%d,bytes=%d" % (count, size))


def _subject(quota_node: bytes) -> bytes:
    return paths.parent_of(quota_node)[len(paths.QUOTA) :]
