"""The host of a node that runs as a process of its own."""

import os
import signal
from collections.abc import Callable
from random import Random

from servers.core.host import Emit, Flow, Host, Usage
from servers.core.log import Log
from servers.runtime.disk import SystemDisk
from servers.runtime.fork import ForkedJob
from servers.runtime.network import SystemNetwork
from servers.runtime.reactor import Reactor
from servers.runtime.usage import measure_usage
from servers.runtime.worker import Worker


class SystemHost(Host):
    def __init__(self, reactor: Reactor, log: Log) -> None:
        network = SystemNetwork(reactor, log)
        super().__init__(network, reactor.clock, SystemDisk(Worker(reactor)), Random(), log)
        self.reactor = reactor
        self.on_report: Callable[[str, str], None] | None = None
        self._on_stop_request: Callable[[bool], None] | None = None
        self._status: int | None = None
        self._signals = -1

    def run(self) -> int:
        """Take turns until the node stops, and return its exit status."""
        while self._status is None:
            self.reactor.turn()
        return self._status

    def catch_signals(self) -> None:
        self._signals, writer = os.pipe()
        os.set_blocking(self._signals, False)
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)  # The wake-up byte does the work.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        self.reactor.on_readable(self._signals, self._on_signal)

    def report(self, kind: str, text: str) -> None:
        self.log.notice(text)
        if self.on_report is not None:
            self.on_report(kind, text)

    def at_turn_end(self, callback: Callable[[], None]) -> None:
        self.reactor.turn_end.append(callback)

    def stream_snapshot(
        self, work: Callable[[Emit], None], on_data: Emit, done: Callable[[str | None], None]
    ) -> Flow:
        return ForkedJob(self.reactor, work, on_data, done)

    def serve_links(self, wait_ms: int = 0) -> None:
        self.reactor.turn_links_only(wait_ms / 1000)
        if self._status is not None:
            os._exit(self._status)  # The callback that we are inside may never return.

    def secret(self, size: int) -> bytes:
        return os.urandom(size)

    def usage(self) -> Usage:
        return measure_usage()

    def on_stop_request(self, callback: Callable[[bool], None]) -> None:
        self._on_stop_request = callback

    def stop(self, status: int = 0) -> None:
        if self._status is None:
            self._status = status

    def _on_signal(self) -> None:
        try:
            numbers = os.read(self._signals, 64)
        except BlockingIOError:
            return
        if self._on_stop_request is None:
            self.stop()
        else:
            self._on_stop_request(numbers[0] == signal.SIGINT)
