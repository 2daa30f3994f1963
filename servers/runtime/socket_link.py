"""A link over a non-blocking socket."""

import os
import socket
from collections import deque
from typing import Final

from servers.core.clock import Timer
from servers.core.host import Fatal
from servers.core.links import Address, Link, LinkHandler
from servers.core.log import Log
from servers.runtime.poller import READABLE, WRITABLE
from servers.runtime.reactor import Reactor, Watcher

_SMALL_READ: Final = 32 * 1024
_LARGE_READ: Final = 256 * 1024
_LINGER_MS: Final = 30_000

_DIALLING: Final = 0
_OPEN: Final = 1
_CLOSING: Final = 2
_CLOSED: Final = 3


def log_bug(log: Log, peer: Address, error: Exception) -> None:
    """Record an error that costs one link, or raise it again if the node must not go on."""
    if isinstance(error, Fatal | AssertionError):
        raise error
    import traceback

    log.warning(f"Internal error; closing the connection with {peer}")
    for line in "".join(traceback.format_exception(error)).splitlines():
        log.warning(line)


class SocketLink(Link):
    def __init__(self, reactor: Reactor, log: Log, local: Address, peer: Address) -> None:
        super().__init__(local, peer)
        self._handler: LinkHandler | None = None
        self._reactor = reactor
        self._log = log
        self._socket: socket.socket | None = None
        self._watcher: _LinkWatcher | None = _LinkWatcher(self)
        self._state = _DIALLING
        self._queued: list[bytes] = []  # In this turn.
        self._backlog: deque[bytes] = deque()  # Refused by the kernel so far.
        self._backlog_start = 0
        self._unsent = 0
        self._flush_asked = False
        self._drain_asked = False
        self._paused = False
        self._delivering = False
        self._read_size = _SMALL_READ
        self._linger: Timer | None = None

    @property
    def closed(self) -> bool:
        return self._state == _CLOSED

    def adopt(self, handler: LinkHandler) -> None:
        if self._state <= _OPEN:  # An acceptor may have turned the link away.
            self._handler = handler

    def attach(self, connection: socket.socket, connected: bool) -> None:
        self._socket = connection
        self.descriptor = connection.fileno()
        if connected:
            self._state = _OPEN
        self._update_interest()

    def send(self, data: bytes) -> None:
        if self._state <= _OPEN:
            self._queued.append(data)
            self._unsent += len(data)
            self._ask_flush()

    def unsent(self) -> int:
        return self._unsent

    def notify_when_drained(self) -> None:
        self._drain_asked = True
        self._ask_flush()

    def pause_reading(self) -> None:
        self._paused = True
        self._update_interest()

    def resume_reading(self) -> None:
        self._paused = False
        self._update_interest()

    def close(self) -> None:
        self._handler = None
        if self._state == _OPEN:
            self._state = _CLOSING
            self._ask_flush()
        elif self._state == _DIALLING:
            self._release()

    def abort(self) -> None:
        self._handler = None
        self._release()

    def fail(self, reason: str) -> None:
        """End the link, and tell the handler once the current callback is over."""
        self._release()
        self._reactor.defer(lambda: self._report_close(reason))

    def on_ready(self, events: int) -> None:
        connection = self._socket
        if connection is None:
            return
        if self._state == _DIALLING:
            self._finish_dial(connection)
            return
        if events != READABLE and self._backlog:
            self._write_backlog(connection)
        # A nested turn must not feed a handler that is still busy with its last bytes.
        if events != WRITABLE and self._state == _OPEN and not (self._paused or self._delivering):
            self._read(connection)

    def flush(self) -> None:
        self._flush_asked = False
        connection = self._socket
        if connection is None or self._state == _DIALLING:
            return
        queued = self._queued
        if queued:
            data = queued[0] if len(queued) == 1 else b"".join(queued)
            queued.clear()
            if len(data) != self._unsent:
                self._backlog.append(data)
            else:
                self._write_fresh(connection, data)
        if self._state == _CLOSING or self._drain_asked:
            self._after_write()

    def _ask_flush(self) -> None:
        if not self._flush_asked and self._watcher is not None:
            self._flush_asked = True
            self._reactor.flush_later(self._watcher)

    def _read(self, connection: socket.socket) -> None:
        try:
            data = connection.recv(self._read_size)
        except BlockingIOError:
            return
        except OSError as error:
            self._release()
            self._report_close(error.strerror or str(error))
            return
        if not data:
            self._release()
            self._report_close("closed by the peer")
            return
        self._read_size = _LARGE_READ if len(data) >= _SMALL_READ else _SMALL_READ
        handler = self._handler
        if handler is not None:
            self._delivering = True
            try:
                handler.on_data(data)
            except Exception as bug:
                log_bug(self._log, self.peer, bug)
                self.fail("internal error")
            self._delivering = False

    def _write_fresh(self, connection: socket.socket, data: bytes) -> None:
        try:
            sent = connection.send(data)
        except OSError:
            sent = 0  # If the link is broken, the retry will say so.
        self._unsent -= sent
        if self._unsent:
            self._backlog.append(data)
            self._backlog_start = sent
            self._update_interest()

    def _write_backlog(self, connection: socket.socket) -> None:
        backlog = self._backlog
        while backlog:
            try:
                sent = connection.send(memoryview(backlog[0])[self._backlog_start :])
            except BlockingIOError:
                return
            except OSError as error:
                self._lose_output(error)
                return
            self._unsent -= sent
            self._backlog_start += sent
            if self._backlog_start < len(backlog[0]):
                return
            backlog.popleft()
            self._backlog_start = 0
        self._update_interest()
        self._after_write()

    def _lose_output(self, error: OSError) -> None:
        if self._state == _CLOSING or self._paused:
            self.fail(error.strerror or str(error))
            return
        # What the peer sent before it left is still to be read; the end of that closes the link.
        self._backlog.clear()
        self._queued.clear()
        self._backlog_start = self._unsent = 0
        self._update_interest()

    def _after_write(self) -> None:
        if self._state == _CLOSING:
            if not self._unsent:
                self._release()
            elif self._linger is None:
                self._update_interest()
                self._linger = self._reactor.clock.call_later(_LINGER_MS, self._release)
        elif self._drain_asked and not self._unsent:
            self._drain_asked = False
            self._reactor.defer(self._report_drained)

    def _finish_dial(self, connection: socket.socket) -> None:
        code = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            self.fail(os.strerror(code))
            return
        try:
            peer = connection.getpeername()
        except OSError:
            return  # The event was for the last owner of this descriptor's number.
        local = connection.getsockname()
        if local == peer:
            # TCP joins a dial to itself when the kernel picks the dead peer's port as its source.
            self.fail("Connection refused")
            return
        self.local = Address(local[0], local[1])
        self._state = _OPEN
        self._update_interest()
        self._ask_flush()
        if self._handler is not None:
            self._handler.on_open()

    def _update_interest(self) -> None:
        if self._socket is None or self._watcher is None:
            return
        interest = WRITABLE if self._backlog or self._state == _DIALLING else 0
        if self._state == _OPEN and not self._paused:
            interest |= READABLE
        self._reactor.watch(self.descriptor, interest, self._watcher)

    def _release(self) -> None:
        self._state = _CLOSED
        self._watcher = None
        self._queued.clear()
        self._backlog.clear()
        self._unsent = 0
        if self._linger is not None:
            self._linger.cancel()
        if self._socket is not None:
            self._reactor.forget(self.descriptor)
            self._socket.close()
            self._socket = None

    def _report_drained(self) -> None:
        if self._handler is not None and self._state == _OPEN:
            self._handler.on_drained()

    def _report_close(self, reason: str) -> None:
        handler = self._handler
        self._handler = None
        if handler is not None:
            handler.on_close(reason)


class _LinkWatcher(Watcher):
    def __init__(self, link: SocketLink) -> None:
        self._link = link

    def on_ready(self, events: int) -> None:
        self._link.on_ready(events)

    def flush(self) -> None:
        self._link.flush()
