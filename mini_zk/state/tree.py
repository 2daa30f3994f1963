"""The znodes by path, with indexes of those that will be removed without being asked."""

from mypy_extensions import i64

from mini_zk.auth.acl import OPEN, READ_ONLY
from mini_zk.state import paths
from mini_zk.state.znode import Children, Znode, is_session


class Tree:
    def __init__(self, root: Znode) -> None:
        # ZooKeeper knows the root by two names, and counts both. Parents precede their children.
        self.nodes: dict[bytes, Znode] = {b"": root, paths.ROOT: root}
        self.ephemerals: dict[int, dict[bytes, None]] = {}
        self.perishable: dict[bytes, Znode] = {}  # Containers and TTL nodes.
        self.data_size: i64 = len(paths.ROOT) + root.size()

    def add_built_in_nodes(self) -> None:
        for path in (paths.SYSTEM, paths.QUOTA, paths.CONFIG):
            if path not in self.nodes:
                node = blank_node()
                if path == paths.CONFIG:
                    node.acl = READ_ONLY
                    node.aversion = -1
                self.attach(path, node, self.nodes[paths.parent_of(path)])

    def attach(self, path: bytes, node: Znode, parent: Znode) -> None:
        self.nodes[path] = node
        children = parent.children
        if children is None:
            children = parent.children = Children()
        children.add(path, node)
        self.data_size += len(path) + node.size()
        if is_session(node.owner):
            owned = self.ephemerals.get(node.owner)
            if owned is None:
                owned = self.ephemerals[node.owner] = {}
            owned[path] = None
        elif node.owner != 0:
            self.perishable[path] = node

    def detach(self, path: bytes, node: Znode, parent: Znode) -> None:
        """Remove a childless node."""
        del self.nodes[path]
        children = parent.children
        assert children is not None
        children.remove(path)
        if not children.nodes:
            parent.children = None
        self.data_size -= len(path) + node.size()
        if is_session(node.owner):
            owned = self.ephemerals[node.owner]
            del owned[path]
            if not owned:
                del self.ephemerals[node.owner]
        elif node.owner != 0:
            del self.perishable[path]

    def store(self, node: Znode, data: bytes | None) -> i64:
        """Replace a node's data and return by how much it grew."""
        before = node.size()
        node.data = data
        growth = node.size() - before
        self.data_size += growth
        return growth

    def owned_by(self, session: int) -> list[bytes]:
        owned = self.ephemerals.get(session)
        return [] if owned is None else list(owned)


def blank_node() -> Znode:
    return Znode(b"", OPEN, 0, 0, 0)


def descendants(top: Znode) -> list[bytes]:
    """The paths below a node, each ahead of its own children."""
    found: list[bytes] = []
    parents = [top]
    while parents:
        children = parents.pop().children
        if children is not None:
            for path, node in children.nodes.items():
                found.append(path)
                if node.children is not None:
                    parents.append(node)
    return found
