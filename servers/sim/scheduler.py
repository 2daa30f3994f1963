"""Virtual time, and the processes that run in it."""

from collections.abc import Callable
from heapq import heappop, heappush
from random import Random
from typing import Final

from servers.core.host import Fatal

_ORIGIN_MS: Final = 10**10


class PowerCut(BaseException):
    """Unwinds a node in the middle of a step. No handler of the node's may catch it."""


class Process:
    """One life of a node. Its events stop for good when it dies."""

    def __init__(
        self, scheduler: "Scheduler", ip: str, on_crash: Callable[[PowerCut | Fatal], None]
    ) -> None:
        self.scheduler = scheduler
        self.ip = ip
        self.alive = True
        self.paused = False
        self.nested = False  # In a long callback, where only its links are served.
        self.parked: list[Callable[[], None]] = []
        self.turn_end: list[Callable[[], None]] = []
        self.after_turn: list[Callable[[], None]] = []  # Each runs once: sends, then an exit.
        self._on_crash = on_crash

    def schedule(self, delay_ms: int, callback: Callable[[], None], io: bool = False) -> None:
        self.scheduler.schedule(delay_ms, callback, self, io)

    def run(self, callbacks: list[Callable[[], None]]) -> None:
        """Take one turn."""
        try:
            self.scheduler.running.append(self)
            for callback in callbacks:
                if self.alive:
                    callback()
            for callback in self.turn_end:
                if self.alive:
                    callback()
            while self.after_turn and self.alive:
                self.after_turn.pop(0)()
        except (PowerCut, Fatal) as cause:
            self._on_crash(cause)
        finally:
            self.scheduler.running.pop()

    def at_this_turn_end(self, callback: Callable[[], None]) -> None:
        if not self.after_turn and self not in self.scheduler.running:
            self.schedule(0, lambda: None)  # A test has called the node directly.
        self.after_turn.append(callback)

    def unpark(self) -> None:
        parked, self.parked = self.parked, []
        for callback in parked:
            self.schedule(0, callback)


class Scheduler:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.now_ms = _ORIGIN_MS
        self.running: list[Process] = []
        self._events: list[tuple[int, int, Callable[[], None], Process | None, bool]] = []
        self._sequence = 0

    @property
    def elapsed_ms(self) -> int:
        return self.now_ms - _ORIGIN_MS

    def schedule(
        self,
        delay_ms: int,
        callback: Callable[[], None],
        process: Process | None = None,
        io: bool = False,
    ) -> None:
        self._sequence += 1
        heappush(self._events, (self.now_ms + delay_ms, self._sequence, callback, process, io))

    def step(self, until_ms: int) -> bool:
        """Run the next event. If none is due by `until_ms`, go to that time and return false."""
        events = self._events
        if not events or events[0][0] > until_ms:
            self.now_ms = max(self.now_ms, until_ms)
            return False
        self.now_ms, _, callback, process, io = heappop(events)
        if process is None:
            callback()
        elif process.paused or (process.nested and not io):
            process.parked.append(callback)
        elif process.alive:
            # As under the reactor, what is ready together shares a turn and so a flush.
            batch = [callback]
            while (
                events
                and events[0][3] is process
                and events[0][0] == self.now_ms
                and not process.nested
            ):
                batch.append(heappop(events)[2])
            process.run(batch)
        return True
