"""Background work on a copy of the process's memory."""

import gc
import os
import signal
import socket
from collections.abc import Callable
from threading import Thread
from typing import Final

from servers.core.host import Emit, Flow
from servers.runtime.reactor import Reactor

_READ_BYTES: Final = 256 * 1024
_COMPLAINT_BYTES: Final = 512  # Any pipe takes this much without blocking.


def _exit_with_parent(output: socket.socket) -> None:
    try:
        output.recv(1)
    finally:
        os._exit(1)


def _run_child(work: Callable[[Emit], None], output: socket.socket, complaints: int) -> None:
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # Inherited sockets and locks would outlive a killed node, and keep its successor out.
        low, high = sorted([output.fileno(), complaints])
        os.closerange(3, low)
        os.closerange(low + 1, high)
        os.closerange(high + 1, os.sysconf("SC_OPEN_MAX"))
        Thread(target=_exit_with_parent, args=(output,), daemon=True).start()
        work(output.sendall)
        os._exit(0)
    except Exception as error:
        os.write(complaints, os.fsencode(str(error) or repr(error))[:_COMPLAINT_BYTES])
    finally:
        os._exit(1)


class ForkedJob(Flow):
    def __init__(
        self,
        reactor: Reactor,
        work: Callable[[Emit], None],
        on_data: Emit,
        done: Callable[[str | None], None],
    ) -> None:
        self._reactor = reactor
        self._on_data = on_data
        self._done: Callable[[str | None], None] | None = done
        self._pid = 0
        self._output: socket.socket | None = None
        self._complaints = -1
        self._paused = False
        try:
            self._start(work)
        except OSError as error:
            failure = f"cannot fork: {error.strerror}"
            reactor.defer(lambda: self._report(failure))

    def cancel(self) -> None:
        self._done = None
        if self._output is not None:
            os.kill(self._pid, signal.SIGKILL)
            self._reap(self._output)

    def pause(self) -> None:
        self._paused = True
        if self._output is not None:
            self._reactor.forget(self._output.fileno())

    def resume(self) -> None:
        self._paused = False
        if self._output is not None:
            # Deferred, since a nested turn must deliver nothing but links' bytes.
            self._reactor.on_readable(
                self._output.fileno(), lambda: self._reactor.defer(self._read)
            )

    def _start(self, work: Callable[[Emit], None]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._complaints, complaints = os.pipe()
            try:
                self._pid = os.fork()
                if self._pid == 0:
                    _run_child(work, theirs, complaints)
            except OSError:
                os.close(self._complaints)
                raise
            finally:
                os.close(complaints)
        ours.setblocking(False)
        self._output = ours
        self.resume()

    def _read(self) -> None:
        if self._output is None or self._paused:
            return
        try:
            data = self._output.recv(_READ_BYTES)
        except BlockingIOError:
            return
        if data:
            self._on_data(data)
        else:
            self._report(self._reap(self._output))

    def _reap(self, output: socket.socket) -> str | None:
        """Wait for the child, and return its error if it had one."""
        self._output = None
        self._reactor.forget(output.fileno())
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        complaint = os.fsdecode(os.read(self._complaints, _COMPLAINT_BYTES))
        os.close(self._complaints)
        output.close()
        return None if status == 0 else complaint or f"exit status {status}"

    def _report(self, failure: str | None) -> None:
        if self._done is not None:
            self._done(failure)
