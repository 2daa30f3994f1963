"""Sends this node's writes to the leader, wherever that is."""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from mini_zk import opcodes as op
from mini_zk.jute import Reader
from mini_zk.writes.proposer import Proposer
from mini_zk.zab.interface import Ensemble, Identities

_COUNTER_MASK: Final = (1 << 24) - 1


class Router:
    def __init__(self, ensemble: Ensemble, my_id: int, first_cxid: int) -> None:
        self.ensemble = ensemble
        self.proposer: Proposer | None = None  # Set while this node leads.
        self._my_id = my_id
        self._tag: i64 = (my_id % 127 + 1) << 24
        self._counter: i64 = first_cxid

    def submit(self, session: int, opcode: i64, body: Reader, who: Identities) -> i64:
        """Return the cxid that the transaction will carry.

        It is ours and not the client's xid. Clients number afresh on each connection, so a write
        still under way from the last one could be taken for the answer to a new request.
        """
        self._counter += 1
        cxid = self._tag | self._counter & _COUNTER_MASK
        proposer = self.proposer
        if proposer is not None:
            proposer.submit(self._my_id, session, cxid, opcode, body, who)
        else:
            self.ensemble.forward(session, cxid, opcode, body.rest(), who)
        return cxid

    def create_session(self, session: int, timeout_ms: int) -> None:
        self.submit(session, op.CREATE_SESSION, Reader(timeout_ms.to_bytes(4)), [])

    def close_session(self, session: int) -> None:
        self.submit(session, op.CLOSE_SESSION, Reader(b""), [])

    def forget_session(self, session: int) -> None:
        if self.proposer is not None:
            self.proposer.leases.end(session)

    def resume_session(self, session: int, timeout_ms: int, done: Callable[[bool], None]) -> None:
        proposer = self.proposer
        if proposer is not None:
            done(proposer.take_over(self._my_id, session, timeout_ms))
        else:
            self.ensemble.revalidate(session, timeout_ms, done)
