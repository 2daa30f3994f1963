"""The one committed history, and the state that each prefix of it must give.

It decodes and applies transactions with code of its own, so that it can disagree with a server.
"""

from bisect import bisect_right
from struct import unpack_from
from typing import NamedTuple

from mini_zk import opcodes as op
from mini_zk.jute import Reader


class Entry(NamedTuple):
    data: bytes
    version: int
    mzxid: int
    owner: int
    pzxid: int


class State(NamedTuple):
    nodes: dict
    sessions: frozenset


def parent_of(path):
    return path.rpartition(b"/")[0] or b"/"


def children_of(parent, paths):
    return [path for path in paths if path != parent and parent_of(path) == parent]


class Ledger:
    def __init__(self):
        self.zxids = [0]
        self.txns = {}
        self._states = [State({b"/": Entry(b"", 0, 0, 0, 0)}, frozenset())]
        self._payloads = set()

    @property
    def last_zxid(self):
        return self.zxids[-1]

    def at(self, zxid):
        """The state once everything up to `zxid` is applied."""
        return self._states[bisect_right(self.zxids, zxid) - 1]

    def commit(self, txn):
        session, _, zxid, _, kind = unpack_from(">qiqqi", txn)
        nodes, sessions = dict(self._states[-1].nodes), self._states[-1].sessions
        if kind == op.CREATE_SESSION:
            sessions |= {session}
        elif kind == op.CLOSE_SESSION:
            sessions -= {session}
            for path in [path for path, entry in nodes.items() if entry.owner == session]:
                _delete(nodes, path, zxid)
        elif kind not in (op.ERROR, op.RECONFIG):
            assert session in sessions, f"{zxid:#x} is a write by a session that has ended"
            for part_kind, part in _parts(kind, Reader(txn, 32)):
                self._change(nodes, part_kind, part, session, zxid)
        self.zxids.append(zxid)
        self.txns[zxid] = txn
        self._states.append(State(nodes, sessions))

    def _change(self, nodes, kind, reader, session, zxid):
        path = reader.string()
        fits = (path in nodes) == (kind != op.CREATE) and parent_of(path) in nodes
        assert fits, f"{zxid:#x} does not fit the state"
        if kind == op.DELETE:
            _delete(nodes, path, zxid)
        elif kind == op.CREATE:
            data = self._take_payload(reader, zxid)
            for _ in range(reader.count()):
                reader.int32(), reader.string(), reader.string()
            nodes[path] = Entry(data, 0, zxid, session if reader.boolean() else 0, zxid)
            _mark_parent(nodes, path, zxid)
        else:
            data = self._take_payload(reader, zxid) if kind == op.SET_DATA else None
            old = nodes[path]
            assert reader.int32() == old.version + 1, f"{zxid:#x} was made from a stale version"
            if kind == op.SET_DATA:
                nodes[path] = Entry(data, old.version + 1, zxid, old.owner, old.pzxid)

    def _take_payload(self, reader, zxid):
        data = reader.string()
        assert data not in self._payloads, f"{zxid:#x} repeats a write"
        self._payloads.add(data)
        return data


def _parts(kind, reader):
    """The changes that a transaction makes: none, for a multi of which any part failed."""
    if kind != op.MULTI:
        return [(kind, reader)]
    parts = [(reader.int32(), Reader(reader.string())) for _ in range(reader.count())]
    return [] if any(kind == op.ERROR for kind, _ in parts) else parts


def _delete(nodes, path, zxid):
    assert not children_of(path, nodes), f"{zxid:#x} leaves an orphan"
    del nodes[path]
    _mark_parent(nodes, path, zxid)


def _mark_parent(nodes, path, zxid):
    parent = parent_of(path)
    nodes[parent] = nodes[parent]._replace(pzxid=zxid)
