"""The replicated state and the changes that can be made to it.

ZooKeeper takes its snapshots while writes go on, so a change replayed over one may find its
effect, or a later one, already there. Each change here gives the right end state regardless.
"""

from mypy_extensions import i32, i64

from mini_zk.jute import wrap32
from mini_zk.state import paths
from mini_zk.state.quotas import Quotas
from mini_zk.state.tree import Tree, blank_node, descendants
from mini_zk.state.watches import CHILDREN_CHANGED, CREATED, DATA_CHANGED, DELETED, Watches
from mini_zk.state.znode import Znode


class Database:
    def __init__(self) -> None:
        tree = Tree(blank_node())
        tree.add_built_in_nodes()
        self.tree = tree
        self.quotas = Quotas(tree)
        self.sessions: dict[int, int] = {}  # Timeouts by id.
        self.zxid: i64 = 0
        self.watches = Watches()

    def install(self, tree: Tree, sessions: dict[int, int], zxid: int) -> None:
        tree.add_built_in_nodes()
        self.tree = tree
        self.quotas = Quotas(tree)
        self.sessions = sessions
        self.zxid = zxid

    def clear(self) -> None:
        self.install(Tree(blank_node()), {}, 0)

    def create(self, path: bytes, node: Znode, parent_creations: i64) -> None:
        tree = self.tree
        parent_path = paths.parent_of(path)
        parent = tree.nodes.get(parent_path)
        if parent is None:
            return
        if node.czxid >= parent.pzxid:
            parent.pzxid = node.czxid
            if wrap32(parent_creations - i64(parent.creations)) > 0:
                parent.creations = i32(parent_creations)
        existing = tree.nodes.get(path)
        if existing is not None:
            existing.acl = node.acl  # The snapshot may lack it. Any later one is replayed too.
            return
        tree.attach(path, node, parent)
        self.quotas.created(path, node.size())
        self.watches.fire(CREATED, path, node.acl)
        self.watches.fire(CHILDREN_CHANGED, parent_path, parent.acl)

    def delete(self, path: bytes, zxid: i64) -> None:
        tree = self.tree
        parent_path = paths.parent_of(path)
        parent = tree.nodes.get(parent_path)
        if parent is None:
            return
        if zxid > parent.pzxid:
            parent.pzxid = zxid
        node = tree.nodes.get(path)
        if node is None:
            return
        if node.children is not None:
            # These belong to a later life of the path, and the log goes on to create them again.
            for below in reversed(descendants(node)):
                self.delete(below, zxid)
        tree.detach(path, node, parent)
        self.quotas.deleted(path, node.size())
        self.watches.fire(DELETED, path, node.acl)
        self.watches.fire(CHILDREN_CHANGED, parent_path, parent.acl)

    def set_data(
        self, path: bytes, data: bytes | None, version: i64, zxid: i64, time: i64
    ) -> Znode | None:
        node = self.tree.nodes.get(path)
        if node is not None:
            node.version = i32(version)
            node.mzxid = zxid
            node.mtime = time
            self.quotas.changed(path, 0, self.tree.store(node, data))
            self.watches.fire(DATA_CHANGED, path, node.acl)
        return node

    def close_session(self, session: int, listed: list[bytes], zxid: i64) -> None:
        self.sessions.pop(session, None)
        for path in listed:
            self.delete(path, zxid)
        for path in self.tree.owned_by(session):
            self.delete(path, zxid)
