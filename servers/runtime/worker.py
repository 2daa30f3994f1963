"""A thread for calls that would block the reactor."""

import os
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread

from servers.runtime.reactor import Reactor

Done = Callable[[OSError | None], None]


class Worker:
    """Runs jobs in order, and reports each on the reactor."""

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self._jobs: SimpleQueue[tuple[Callable[[], None], Done]] = SimpleQueue()
        self._finished: deque[tuple[Done, OSError | None]] = deque()
        self._wake_reader = -1
        self._wake_writer = -1

    def submit(self, job: Callable[[], None], done: Done) -> None:
        if self._wake_reader < 0:
            self._wake_reader, self._wake_writer = os.pipe()
            os.set_blocking(self._wake_reader, False)
            self._reactor.on_readable(self._wake_reader, self._on_wake)
            Thread(target=self._work, daemon=True).start()
        self._jobs.put((job, done))

    def _work(self) -> None:
        while True:
            job, done = self._jobs.get()
            failure: OSError | None = None
            try:
                job()
            except OSError as error:
                failure = error
            self._finished.append((done, failure))
            os.write(self._wake_writer, b".")

    def _on_wake(self) -> None:
        try:
            os.read(self._wake_reader, 256)
        except BlockingIOError:
            return  # A nested turn got here first.
        self._reactor.defer(self._report)

    def _report(self) -> None:
        while self._finished:
            done, failure = self._finished.popleft()
            done(failure)
