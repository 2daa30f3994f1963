"""The requests that add, check, remove and restore watches."""

from typing import Final

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.auth.acl import OPEN
from mini_zk.clients.client import Client
from mini_zk.jute import Reader, write_int
from mini_zk.state import watches as watch
from mini_zk.state.database import Database
from mini_zk.state.watches import Watches

# The bits of a watcher type.
_CHILDREN: Final = 1
_DATA: Final = 2


def manage(watches: Watches, client: Client, opcode: int, path: bytes, kind: int) -> int:
    if opcode == op.ADD_WATCH:
        if kind not in (watch.PERSISTENT, watch.RECURSIVE):
            return errors.MARSHALLING_ERROR
        watches.add_lasting(path, client, kind)
        write_int(client.out, errors.OK)
        return errors.OK
    if not _CHILDREN <= kind <= _CHILDREN | _DATA:
        return errors.MARSHALLING_ERROR
    tables = [
        table for bit, table in ((_CHILDREN, watches.children), (_DATA, watches.data)) if kind & bit
    ]
    if opcode == op.REMOVE_WATCHES:
        found = [table.remove(path, client) for table in tables]
    else:
        # ZooKeeper 3.8 is satisfied by any connection's watch on the path.
        found = [path in table.by_path for table in tables]
    return errors.OK if any(found) else errors.NO_WATCHER


def restore(db: Database, client: Client, body: Reader, with_lasting: bool) -> None:
    """Set a reconnected client's watches, firing those whose event came after it last looked."""
    seen_zxid = body.int64()
    on_data, on_creation, on_children = body.strings(), body.strings(), body.strings()
    persistent = body.strings() if with_lasting else []
    recursive = body.strings() if with_lasting else []
    nodes = db.tree.nodes
    for path in on_data:
        node = nodes.get(path)
        if node is None or node.mzxid > seen_zxid:
            _fire(client, watch.DELETED if node is None else watch.DATA_CHANGED, path)
        else:
            db.watches.data.add(path, client, watch.ONCE)
    for path in on_creation:
        if path in nodes:
            _fire(client, watch.CREATED, path)
        else:
            db.watches.data.add(path, client, watch.ONCE)
    for path in on_children:
        node = nodes.get(path)
        if node is None or node.pzxid > seen_zxid:
            _fire(client, watch.DELETED if node is None else watch.CHILDREN_CHANGED, path)
        else:
            db.watches.children.add(path, client, watch.ONCE)
    for path in persistent:
        db.watches.add_lasting(path, client, watch.PERSISTENT)
    for path in recursive:
        db.watches.add_lasting(path, client, watch.RECURSIVE)


def _fire(client: Client, kind: int, path: bytes) -> None:
    # It tells no more than `exists` would, and the client may not have authenticated again yet.
    client.notify(watch.encode_event(kind, path), OPEN)
