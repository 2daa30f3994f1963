"""The state of one client connection, and its outgoing bytes."""

from collections.abc import Callable
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from mini_zk import opcodes as op
from mini_zk.auth.acl import READ, Acl
from mini_zk.auth.digest_md5 import DigestMd5
from mini_zk.auth.guard import Guard
from mini_zk.auth.names import ip_name
from mini_zk.clients.backlog import Backlog
from mini_zk.clients.traffic import Traffic
from mini_zk.jute import KEPT_BUFFER_BYTES, begin_frame, end_frame, write_int, write_long
from mini_zk.state.watches import Watcher
from mini_zk.zab.interface import Identities
from servers.core.links import Link

NEW: Final = 0  # Its first frame has not been taken.
ADMITTING: Final = 1  # Its session is being created or checked.
OPEN: Final = 2
CLOSING: Final = 3  # It closes once this turn's bytes are sent.
CLOSED: Final = 4


class Client(Watcher):
    """Bytes gather in `out` and leave in one piece when the turn ends."""

    def __init__(self, link: Link, guard: Guard, due: "list[Client]", now_ms: int) -> None:
        super().__init__()
        self.link = link
        self.state: i64 = NEW
        self.secure = False
        self.who: Identities = [("ip", ip_name(link.peer.host))]
        self.may_request = True  # False until it has an identity that the settings require.
        self.sasl: DigestMd5 | None = None
        self.timeout_ms = 0
        self.has_local_session = False
        self.knows_read_only = False
        self.backlog = Backlog()
        self.out = BytesWriter()
        self.resume: Callable[[], None] | None = None  # Set while its input waits.
        self.stalled_until_ms = 0
        self.opened_ms = now_ms
        self.heard_ms: i64 = now_ms
        self.touched = False
        self.is_due = False
        self.unread_event_bytes: i64 = 0
        self.traffic = Traffic()
        self.last_opcode: i64 = op.CREATE_SESSION
        self.last_xid: i64 = -1
        self.last_zxid: i64 = -1
        self.last_answer_ms: i64 = 0
        self._guard = guard
        self._due = due
        self._events: i64 = 0
        self._answers: i64 = 0
        self._received_sum_ms: i64 = 0
        self._oldest_ms: i64 = 0
        self._newest_ms: i64 = 0

    def mark_due(self) -> None:
        """Ask for attention at the end of this turn."""
        if not self.is_due:
            self.is_due = True
            self._due.append(self)

    def begin_reply(self, xid: i64, zxid: i64, code: i64) -> i64:
        """Return the mark that `end_reply` needs."""
        out = self.out
        mark = begin_frame(out)
        write_int(out, xid)
        write_long(out, zxid)
        write_int(out, code)
        self.last_zxid = zxid
        if xid >= 0:
            self.last_xid = xid
        return mark

    def end_reply(self, mark: i64, opcode: i64, received_ms: i64) -> None:
        end_frame(self.out, mark)
        self.last_opcode = opcode
        if self._answers == 0:
            self._oldest_ms = received_ms
        self._newest_ms = received_ms
        self._received_sum_ms += received_ms
        self._answers += 1
        self.mark_due()

    def notify(self, event: bytes, acl: Acl) -> None:
        if self.state == OPEN and self._guard.permits(acl, READ, self.who):
            self.out.write(event)
            self._events += 1
            self.unread_event_bytes += len(event)
            self.mark_due()

    def finish(self) -> None:
        """Take no more requests, and close behind what has been written."""
        if self.state < CLOSING:
            self.state = CLOSING
            self.backlog.clear()
            self.mark_due()

    def flush(self, now_ms: i64, totals: Traffic) -> None:
        size = len(self.out)
        if size == 0:
            return
        self.link.send(self.out.getvalue())
        if size > KEPT_BUFFER_BYTES:
            self.out = BytesWriter()
        else:
            self.out.truncate(0)
        self._count_sent(self.traffic, now_ms)
        self._count_sent(totals, now_ms)
        self.last_answer_ms = now_ms
        self._events = self._answers = self._received_sum_ms = 0

    def _count_sent(self, traffic: Traffic, now_ms: i64) -> None:
        traffic.sent += self._events
        if self._answers:
            total_ms = self._answers * now_ms - self._received_sum_ms
            quickest_ms, slowest_ms = now_ms - self._newest_ms, now_ms - self._oldest_ms
            traffic.add_answers(self._answers, total_ms, quickest_ms, slowest_ms)
