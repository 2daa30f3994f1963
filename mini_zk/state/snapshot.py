"""A snapshot's body in ZooKeeper's format: sessions, numbered ACLs, znodes, and a closing "/"."""

from collections.abc import Callable
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i32, i64

from mini_zk.auth.acl import OPEN, Acl, decode_entries, take_acl
from mini_zk.jute import (
    JuteError,
    Reader,
    Truncated,
    write_buffer,
    write_int,
    write_long,
    write_string,
)
from mini_zk.state import paths
from mini_zk.state.database import Database
from mini_zk.state.tree import Tree
from mini_zk.state.znode import Znode
from mini_zk.zab.interface import SnapshotLoader

_PIECE_BYTES: Final = 1 << 16
_OPEN_ACL_ID: Final = -1
# ZooKeeper lists the ACLs before it walks the tree, so a znode may name one that came later. The
# transaction that brought it is then replayed; until it is, the znode is closed to everyone.
_UNLISTED: Final = Acl([(0, "world", "anyone")])

# The sections, in order.
_SESSIONS: Final = 0
_ACLS: Final = 1
_NODES: Final = 2


def write_snapshot(db: Database, write: Callable[[bytes], None]) -> None:
    out = BytesWriter()
    write_int(out, len(db.sessions))
    for session, timeout_ms in db.sessions.items():
        write_long(out, session)
        write_int(out, timeout_ms)
    acl_ids = _write_acls(out, db.tree)
    for path, node in db.tree.nodes.items():
        if path != paths.ROOT:  # The root goes by its empty name, since "/" ends the list.
            _write_node(out, path, node, acl_ids[node.acl.encoded])
            if len(out) >= _PIECE_BYTES:
                write(out.getvalue())
                out.truncate(0)
    write_string(out, paths.ROOT)
    write(out.getvalue())


def _write_acls(out: BytesWriter, tree: Tree) -> dict[bytes, int]:
    ids: dict[bytes, int] = {}
    for node in tree.nodes.values():
        if node.acl.encoded not in ids:
            ids[node.acl.encoded] = len(ids) + 1
    write_int(out, len(ids))
    for encoded, number in ids.items():
        write_long(out, number)
        out.write(encoded)
    return ids


def _write_node(out: BytesWriter, path: bytes, node: Znode, acl_id: i64) -> None:
    write_string(out, path)
    write_buffer(out, node.data)
    write_long(out, acl_id)
    write_long(out, node.czxid)
    write_long(out, node.mzxid)
    write_long(out, node.ctime)
    write_long(out, node.mtime)
    write_int(out, i64(node.version))
    write_int(out, i64(node.creations))
    write_int(out, i64(node.aversion))
    write_long(out, node.owner)
    write_long(out, node.pzxid)


class Loader(SnapshotLoader):
    """Installs what it has read into the database once the last record has arrived."""

    def __init__(self, db: Database, zxid: int) -> None:
        super().__init__()
        self._db = db
        self._zxid = zxid
        self._section = _SESSIONS
        self._left: i64 = -1  # Records left in a counted section; -1 before its count.
        self._sessions: dict[int, int] = {}
        self._acls: dict[int, Acl] = {_OPEN_ACL_ID: OPEN}
        self._tree: Tree | None = None

    def feed(self, data: bytes, start: int) -> int:
        reader = Reader(data, start)
        taken: i64 = start
        try:
            while not self.done:
                if self._section == _NODES:
                    self._read_node(reader)
                else:
                    self._read_counted(reader)
                taken = reader.position
        except Truncated:
            pass
        except JuteError as error:
            raise ValueError(str(error)) from None
        return taken

    def _read_counted(self, reader: Reader) -> None:
        if self._left < 0:
            self._left = reader.int32()
            if self._left < 0:
                raise ValueError("a negative count")
        else:
            key = reader.int64()
            if self._section == _SESSIONS:
                self._sessions[key] = reader.int32()
            else:
                self._acls[key] = Acl(decode_entries(take_acl(reader)))
            self._left -= 1
        if self._left == 0:
            self._section = _ACLS if self._section == _SESSIONS else _NODES
            self._left = -1

    def _read_node(self, reader: Reader) -> None:
        path = reader.string()
        tree = self._tree
        if tree is None:
            if path:
                raise ValueError("the first znode is not the root")
            self._tree = Tree(self._read_fields(reader))
        elif path == paths.ROOT:
            self._db.install(tree, self._sessions, self._zxid)
            self.done = True
        else:
            node = self._read_fields(reader)
            parent = tree.nodes.get(paths.parent_of(path))
            if parent is None or path in tree.nodes:
                raise ValueError(f"znode {path[:200]!r} is repeated or has no parent")
            tree.attach(path, node, parent)

    def _read_fields(self, reader: Reader) -> Znode:
        data = reader.buffer()
        acl = self._acls.get(reader.int64(), _UNLISTED)
        node = Znode(data, acl, reader.int64(), 0, 0)
        node.mzxid = reader.int64()
        node.ctime = reader.int64()
        node.mtime = reader.int64()
        node.version = i32(reader.int32())
        node.creations = i32(reader.int32())
        node.aversion = i32(reader.int32())
        node.owner = reader.int64()
        node.pzxid = reader.int64()
        return node
