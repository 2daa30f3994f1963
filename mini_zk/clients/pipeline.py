"""Serves each session's requests in the order sent, while many of its writes are under way.

A write leaves for the leader at once. A read behind it waits, and runs straight after that write
is applied, so it sees the session's earlier writes and none of its later ones.
"""

from functools import partial

from librt.strings import BytesWriter, read_i32_be, read_i64_be
from mypy_extensions import i64

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.clients.admission import READ_ONLY, Admission
from mini_zk.clients.backlog import Request
from mini_zk.clients.client import OPEN, Client
from mini_zk.clients.credentials import Credentials
from mini_zk.clients.faults import CommandFaults
from mini_zk.clients.reads import Reads
from mini_zk.clients.roster import Roster
from mini_zk.jute import KEPT_BUFFER_BYTES, Reader
from mini_zk.state.apply import Applier
from mini_zk.state.database import Database
from mini_zk.storage.zxid import CXID_AT, SESSION_AT, TYPE_AT
from mini_zk.writes.operation import creates_ephemeral
from mini_zk.writes.router import Router
from servers.core.clock import Clock


class Pipeline:
    def __init__(
        self,
        clock: Clock,
        database: Database,
        roster: Roster,
        admission: Admission,
        credentials: Credentials,
        reads: Reads,
        router: Router,
    ) -> None:
        self.faults = CommandFaults()
        self._clock = clock
        self._db = database
        self._roster = roster
        self._admission = admission
        self._credentials = credentials
        self._reads = reads
        self._router = router
        self._applier = Applier(database)
        self._result = BytesWriter()

    def take(self, client: Client, frame: Reader) -> bool:
        """Start on a request, or return false if it must be offered again later."""
        xid = frame.int32()
        opcode = frame.int32()
        kind = op.kind_of(opcode)
        backlog = client.backlog
        if backlog.first is not None and _must_wait(client, kind):
            return False
        if self.faults.active and self._is_stalled(client, opcode):
            return False
        if self.faults.active and opcode in self.faults.errors:
            self._refuse(client, xid, opcode, self.faults.errors[opcode])
        elif kind == op.CREDENTIAL:
            self._credentials.answer(client, xid, opcode, frame)
        elif not client.may_request:
            self._dismiss(client, xid, opcode, 0, errors.AUTH_REQUIRED)
        elif kind == op.READ and backlog.first is None:
            self._reads.answer(client, xid, opcode, frame, client.heard_ms)
        elif kind == op.READ:
            self._enqueue(client, xid, opcode, frame.rest())
        elif kind == op.WRITE:
            self._write(client, xid, opcode, frame)
        elif kind == op.BARRIER:
            self._sync(client, xid, frame)
        else:
            self._dismiss(client, xid, opcode, -1, errors.UNIMPLEMENTED)
        return True

    def apply(self, zxid: i64, txn: bytes) -> None:
        """Apply a committed transaction, and answer its request if that was made here."""
        kind = read_i32_be(txn, TYPE_AT)
        session: int = read_i64_be(txn, SESSION_AT)
        client = self._roster.by_session.get(session)
        request = None if client is None else client.backlog.first
        cxid = i64(read_i32_be(txn, CXID_AT))
        if client is not None and request is not None and request.cxid == cxid and cxid != 0:
            self._apply_and_answer(client, request, zxid, txn)
        else:
            self._applier.apply(zxid, txn, None)
        if kind == op.CREATE_SESSION and client is not None:
            self._admission.respond(client, True)
        elif kind == op.CLOSE_SESSION:
            self._roster.disconnect(session)
            self._router.forget_session(session)

    def _apply_and_answer(self, client: Client, request: Request, zxid: i64, txn: bytes) -> None:
        # The result is held aside, because the events that this write fires must go first.
        result = self._result
        result.truncate(0)
        code = self._applier.apply(zxid, txn, result)
        if code == errors.SESSION_MOVED:
            self._roster.expel(client, "its session has moved to another server")
            return
        mark = client.begin_reply(request.xid, zxid, code)
        client.out.write(result.getvalue())
        client.end_reply(mark, request.opcode, request.received_ms)
        if len(result) > KEPT_BUFFER_BYTES:
            self._result = BytesWriter()
        client.backlog.remove_first()
        if request.opcode != op.CLOSE_SESSION:
            self._drain(client)

    def _write(self, client: Client, xid: i64, opcode: i64, body: Reader) -> None:
        if client.has_local_session and not self._may_write_locally(client, xid, opcode, body):
            return
        request = Request(xid, opcode, body.remaining(), client.heard_ms)
        request.cxid = self._router.submit(client.session, opcode, body, client.who)
        client.backlog.add(request)

    def _may_write_locally(self, client: Client, xid: i64, opcode: i64, body: Reader) -> bool:
        """Whether a local session's write goes to the leader. If not, it is answered here."""
        if opcode == op.CLOSE_SESSION:
            self._enqueue(client, xid, opcode, b"")
        elif self._admission.mode == READ_ONLY:
            self._refuse(client, xid, opcode, errors.NOT_READ_ONLY)
        elif creates_ephemeral(opcode, body) and not self._admission.upgrade(client):
            self._refuse(client, xid, opcode, errors.EPHEMERAL_ON_LOCAL_SESSION)
        else:
            return True
        return False

    def _sync(self, client: Client, xid: i64, body: Reader) -> None:
        if self._admission.mode == READ_ONLY:
            self._refuse(client, xid, op.SYNC, errors.NOT_READ_ONLY)
            return
        request = Request(xid, op.SYNC, body.remaining(), client.heard_ms)
        request.body = body.rest()
        request.syncing = True
        client.backlog.add(request)
        client.backlog.syncs += 1
        done = partial(self._synced, client, request)
        self._router.ensemble.sync(client.session, xid, request.body, done)

    def _synced(self, client: Client, request: Request) -> None:
        request.syncing = False
        client.backlog.syncs -= 1
        self._drain(client)

    def _refuse(self, client: Client, xid: i64, opcode: i64, code: i64) -> None:
        self._enqueue(client, xid, opcode, b"", code)

    def _enqueue(
        self, client: Client, xid: i64, opcode: i64, body: bytes, error: i64 = errors.OK
    ) -> None:
        request = Request(xid, opcode, len(body), client.heard_ms)
        request.body = body
        request.error = error
        client.backlog.add(request)
        self._drain(client)

    def _drain(self, client: Client) -> None:
        """Answer everything up to the next request that waits for the leader."""
        while client.state == OPEN:
            request = client.backlog.first
            if request is None or request.cxid != 0 or request.syncing:
                return
            client.backlog.remove_first()
            xid, opcode = request.xid, request.opcode
            if request.error == errors.CONNECTION_LOSS:
                client.finish()
            elif request.error != errors.OK:
                mark = client.begin_reply(xid, self._db.zxid, request.error)
                client.end_reply(mark, opcode, request.received_ms)
            elif opcode == op.CLOSE_SESSION:
                self._dismiss(client, xid, opcode, self._db.zxid, errors.OK)
                self._admission.local.end(client.session)
            else:
                self._reads.answer(client, xid, opcode, Reader(request.body), request.received_ms)

    def _dismiss(self, client: Client, xid: i64, opcode: i64, zxid: i64, code: i64) -> None:
        client.end_reply(client.begin_reply(xid, zxid, code), opcode, client.heard_ms)
        client.finish()

    def _is_stalled(self, client: Client, opcode: i64) -> bool:
        delay_ms = self.faults.stalls_ms.get(opcode, 0)
        now_ms = self._clock.monotonic_ms()
        if delay_ms > 0 and not client.stalled_until_ms:
            client.stalled_until_ms = now_ms + delay_ms
            self._clock.call_later(delay_ms, client.mark_due)
        if delay_ms <= 0 or now_ms >= client.stalled_until_ms:
            client.stalled_until_ms = 0
        return client.stalled_until_ms != 0


def _must_wait(client: Client, kind: int) -> bool:
    """For a request that has others ahead of it."""
    if kind == op.WRITE and client.backlog.syncs:
        return True  # It could be applied before a read that waits for the sync.
    return kind in (op.CREDENTIAL, op.UNKNOWN) or client.backlog.is_full()
