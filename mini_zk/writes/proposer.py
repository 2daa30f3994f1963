"""The leader's part in a write: it turns each request into exactly one proposed transaction."""

from librt.strings import BytesWriter
from mypy_extensions import i64

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.auth.guard import Guard
from mini_zk.config.settings import Config
from mini_zk.errors import Refused
from mini_zk.jute import (
    KEPT_BUFFER_BYTES,
    JuteError,
    Reader,
    begin_frame,
    end_frame,
    write_int,
    write_long,
    write_string,
    write_strings,
)
from mini_zk.sessions import NO_OWNER, Leases, session_text
from mini_zk.state.database import Database
from mini_zk.writes.operation import Operation, read_multi, read_operation
from mini_zk.writes.prepare import Preparer
from mini_zk.zab.interface import Ensemble, Identities, ReconfigRefused
from servers.core.host import Host


class Proposer:
    """Lives for one term of leadership."""

    def __init__(
        self, host: Host, config: Config, database: Database, guard: Guard, ensemble: Ensemble
    ) -> None:
        self._host = host
        self._config = config
        self._ensemble = ensemble
        self._max_buffer = config.zab.max_buffer
        self._preparer = Preparer(host, config, database, guard)
        self._out = BytesWriter()
        self._zxid: i64 = 0
        self.leases = Leases()
        # Clients could reach nobody during the election, so each gets a whole timeout afresh.
        now_ms = host.clock.monotonic_ms()
        for session, timeout_ms in database.sessions.items():
            self.leases.grant(session, timeout_ms, now_ms)

    def submit(
        self, origin: int, session: int, cxid: i64, opcode: i64, body: Reader, who: Identities
    ) -> None:
        """A failure is a transaction too, which keeps its reply in order with the others."""
        self._begin(session, cxid, opcode)
        code = errors.OK
        try:
            self._prepare(origin, session, opcode, body, who)
        except Refused as refusal:
            code = refusal.code
        except JuteError:
            code = errors.MARSHALLING_ERROR
        if code != errors.OK:
            self._begin(session, cxid, op.ERROR)
            write_int(self._out, code)
        self._propose()

    def take_over(self, origin: int, session: int, timeout_ms: int) -> bool:
        """Let a live session continue on server `origin`, and no longer on any other."""
        lease = self.leases.renew(session, timeout_ms, self._host.clock.monotonic_ms())
        if lease is not None:
            lease.owner = origin
        return lease is not None

    def expire_overdue(self) -> None:
        for session in self.leases.overdue(self._host.clock.monotonic_ms()):
            self._host.log.notice(f"Session {session_text(session)} has expired")
            self.submit(NO_OWNER, session, 0, op.CLOSE_SESSION, Reader(b""), [])

    def reap(self, path: bytes) -> None:
        """Delete a spent container or TTL node, unless a write to it is under way."""
        if not self._preparer.pending.is_changing(path):
            self._begin(0, 0, op.DELETE_CONTAINER)
            self._preparer.remove(path, self._zxid)
            write_string(self._out, path)
            self._propose()

    def _begin(self, session: int, cxid: i64, kind: i64) -> None:
        self._zxid = self._ensemble.next_zxid()
        out = self._out
        out.truncate(0)
        write_long(out, session)
        write_int(out, cxid)
        write_long(out, self._zxid)
        write_long(out, self._host.clock.data_ms())
        write_int(out, kind)

    def _propose(self) -> None:
        txn = self._out.getvalue()
        if len(txn) > KEPT_BUFFER_BYTES:
            self._out = BytesWriter()
        self._ensemble.propose(txn)
        self._preparer.pending.sweep()

    def _prepare(
        self, origin: int, session: int, opcode: i64, body: Reader, who: Identities
    ) -> None:
        if opcode == op.CREATE_SESSION:
            timeout_ms = body.int32()
            self.leases.grant(session, timeout_ms, self._host.clock.monotonic_ms(), origin)
            write_int(self._out, timeout_ms)
        elif opcode == op.CLOSE_SESSION:
            self._close_session(session)
        elif op.kind_of(opcode) != op.WRITE:
            raise Refused(errors.UNIMPLEMENTED)
        elif opcode == op.MULTI:
            operations = read_multi(body)
            self._check_session(origin, session, any(each.is_ephemeral() for each in operations))
            self._multi(operations, session, who)
        elif opcode == op.RECONFIG:
            self._check_session(origin, session, False)
            self._reconfig(body, who)
        else:
            operation = read_operation(opcode, body)
            self._check_session(origin, session, operation.is_ephemeral())
            self._preparer.prepare(operation, session, who, self._zxid, self._out)

    def _check_session(self, origin: int, session: int, must_be_global: bool) -> None:
        lease = self.leases.by_session.get(session)
        if lease is None:
            # Only the server that holds a local session knows of it.
            if must_be_global or not self._config.local_sessions:
                raise Refused(errors.SESSION_EXPIRED)
        elif lease.closing:
            # An ephemeral node created behind the close would stay for ever.
            raise Refused(errors.SESSION_EXPIRED)
        elif lease.owner == NO_OWNER:
            lease.owner = origin
        elif lease.owner != origin:
            raise Refused(errors.SESSION_MOVED)

    def _close_session(self, session: int) -> None:
        lease = self.leases.by_session.get(session)
        if lease is not None:
            lease.closing = True
        owned = self._preparer.pending.ephemerals_of(session)
        for path in owned:
            self._preparer.remove(path, self._zxid)
        # The list is optional, and a peer would refuse a transaction that it made too long.
        fits = sum(4 + len(path) for path in owned) <= self._max_buffer
        if fits and self._config.list_closed_ephemerals:
            write_strings(self._out, owned)

    def _multi(self, operations: list[Operation], session: int, who: Identities) -> None:
        out = self._out
        pending = self._preparer.pending
        write_int(out, len(operations))
        pending.begin()
        for index, operation in enumerate(operations):
            start = len(out)
            write_int(out, operation.opcode)
            mark = begin_frame(out)
            try:
                self._preparer.prepare(operation, session, who, self._zxid, out)
                if len(out) > 2 * self._max_buffer:  # `auth` entries can grow that much.
                    raise Refused(errors.BAD_ARGUMENTS)
            except Refused as refusal:
                pending.roll_back()
                out.truncate(start)
                _write_failed_part(out, refusal.code)
                for _ in range(index + 1, len(operations)):
                    _write_failed_part(out, errors.RUNTIME_INCONSISTENCY)
                return
            end_frame(out, mark)
        pending.commit()

    def _reconfig(self, body: Reader, who: Identities) -> None:
        joining, leaving, members = body.text(), body.text(), body.text()
        from_version = body.int64()
        try:
            data = self._ensemble.plan_reconfig(joining, leaving, members, from_version)
        except ReconfigRefused as refusal:
            self._host.log.warning(f"Refused a reconfig: {refusal}")
            raise Refused(refusal.code) from None
        self._preparer.reconfigure(data, who, self._zxid, self._out)


def _write_failed_part(out: BytesWriter, code: i64) -> None:
    write_int(out, op.ERROR)
    write_int(out, 4)
    write_int(out, code)
