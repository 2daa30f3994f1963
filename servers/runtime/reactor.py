"""The event loop: read, fire timers, run the turn-end callbacks, send."""

from collections.abc import Callable
from typing import Final

from servers.runtime.clock import SystemClock
from servers.runtime.poller import READABLE, Poller

_LONGEST_WAIT_S: Final = 60.0


class Watcher:
    """The owner of one descriptor."""

    def on_ready(self, events: int) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Write what was queued, after a call to `Reactor.flush_later`."""


class _Reader(Watcher):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_ready(self, events: int) -> None:
        self._callback()


class Reactor:
    def __init__(self) -> None:
        self.clock = SystemClock()
        self.turn_end: list[Callable[[], None]] = []
        self._poller = Poller()
        self._watchers: list[Watcher | None] = []  # By descriptor.
        self._unflushed: list[Watcher] = []
        self._deferred: list[Callable[[], None]] = []

    def watch(self, descriptor: int, interest: int, watcher: Watcher) -> None:
        while len(self._watchers) <= descriptor:
            self._watchers.append(None)
        self._watchers[descriptor] = watcher
        self._poller.watch(descriptor, interest)

    def on_readable(self, descriptor: int, callback: Callable[[], None]) -> None:
        self.watch(descriptor, READABLE, _Reader(callback))

    def forget(self, descriptor: int) -> None:
        if descriptor < len(self._watchers):
            self._watchers[descriptor] = None
            self._poller.watch(descriptor, 0)

    def flush_later(self, watcher: Watcher) -> None:
        self._unflushed.append(watcher)

    def defer(self, callback: Callable[[], None]) -> None:
        """Call with the next timers, outside any other callback."""
        self._deferred.append(callback)

    def turn(self) -> None:
        if self._deferred or self._unflushed:
            self._read(0.0)
        else:
            self._read(max(0.0, min(self.clock.seconds_to_next_timer(), _LONGEST_WAIT_S)))
        if self._deferred:
            deferred = self._deferred
            self._deferred = []
            for callback in deferred:
                callback()
        self.clock.fire_due()
        self._finish_turn()

    def turn_links_only(self, wait_s: float) -> None:
        self._read(wait_s)
        self._finish_turn()

    def _read(self, wait_s: float) -> None:
        for descriptor, events in self._poller.wait(wait_s):
            watcher = self._watchers[descriptor]
            if watcher is not None:
                watcher.on_ready(events)

    def _finish_turn(self) -> None:
        for callback in self.turn_end:
            callback()
        while self._unflushed:
            unflushed = self._unflushed
            self._unflushed = []
            for watcher in unflushed:
                watcher.flush()
