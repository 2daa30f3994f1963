"""The requests of one connection that await an answer, oldest first."""

from typing import Final

from mypy_extensions import i64

from mini_zk import errors

_MAX_REQUESTS: Final = 2000
_MAX_BYTES: Final = 8 << 20
# A read between two writes must run between them, however slowly its client takes the answers.
_MAX_READS: Final = 128


class Request:
    def __init__(self, xid: i64, opcode: i64, size: i64, received_ms: i64) -> None:
        self.xid = xid
        self.opcode = opcode
        self.size = size
        self.received_ms = received_ms
        self.cxid: i64 = 0  # Of the transaction that answers a write; zero for the rest.
        self.syncing = False
        self.error: i64 = errors.OK  # Set if it is refused already, and only awaits its turn.
        self.body = b""
        self.next: Request | None = None


class Backlog:
    def __init__(self) -> None:
        self.first: Request | None = None
        self.count: i64 = 0
        self.syncs: i64 = 0
        self._last: Request | None = None
        self._reads: i64 = 0
        self._bytes: i64 = 0

    def is_full(self) -> bool:
        return self.count >= _MAX_REQUESTS or self._reads >= _MAX_READS or self._bytes >= _MAX_BYTES

    def add(self, request: Request) -> None:
        last = self._last
        if last is None:
            self.first = request
        else:
            last.next = request
        self._last = request
        self._account(request, 1)

    def remove_first(self) -> None:
        request = self.first
        assert request is not None
        self.first = request.next
        request.next = None
        if self.first is None:
            self._last = None
        self._account(request, -1)

    def clear(self) -> None:
        while self.first is not None:
            self.remove_first()

    def _account(self, request: Request, sign: i64) -> None:
        self.count += sign
        self._bytes += sign * request.size
        if request.cxid == 0:
            self._reads += sign
