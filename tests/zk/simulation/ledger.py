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


class State(NamedTuple):
    nodes: dict
    sessions: frozenset


class Ledger:
    def __init__(self):
        self.zxids = [0]
        self.txns = {}
        self._states = [State({}, frozenset())]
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
            nodes = {path: entry for path, entry in nodes.items() if entry.owner != session}
        elif kind not in (op.ERROR, op.RECONFIG):
            assert session in sessions, f"{zxid:#x} is a write by a session that has ended"
            self._change(nodes, kind, Reader(txn, 32), session, zxid)
        self.zxids.append(zxid)
        self.txns[zxid] = txn
        self._states.append(State(nodes, sessions))

    def _change(self, nodes, kind, reader, session, zxid):
        path = reader.string()
        assert (path in nodes) == (kind != op.CREATE), f"{zxid:#x} does not fit the state"
        if kind == op.DELETE:
            del nodes[path]
            return
        data = reader.string()
        assert data not in self._payloads, f"{zxid:#x} repeats a write"
        self._payloads.add(data)
        if kind == op.SET_DATA:
            old = nodes[path]
            assert reader.int32() == old.version + 1, f"{zxid:#x} was made from a stale version"
            nodes[path] = Entry(data, old.version + 1, zxid, old.owner)
        else:
            for _ in range(reader.count()):
                reader.int32(), reader.string(), reader.string()
            nodes[path] = Entry(data, 0, zxid, session if reader.boolean() else 0)
