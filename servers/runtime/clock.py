"""The machine's time, and timers on it."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from time import monotonic
from typing import Final

from librt.time import time

from servers.core.clock import Clock, Timer

_ORIGIN_MS: Final = 10**10
_FEW_TIMERS: Final = 1024


class SystemClock(Clock):
    def __init__(self) -> None:
        super().__init__()
        self._timers: list[tuple[float, int, Timer]] = []
        self._sequence = 0
        self._sweep_at = _FEW_TIMERS
        self._next_due = float("inf")

    def monotonic_ms(self) -> int:
        return int(monotonic() * 1000.0) + _ORIGIN_MS

    def wall_us(self) -> int:
        return int(time() * 1_000_000.0)

    def call_later(self, delay_ms: int, callback: Callable[[], None]) -> Timer:
        if len(self._timers) >= self._sweep_at:
            self._sweep()
        timer = Timer(callback)
        due = monotonic() + delay_ms / 1000
        self._sequence += 1
        heappush(self._timers, (due, self._sequence, timer))
        self._next_due = min(self._next_due, due)
        return timer

    def seconds_to_next_timer(self) -> float:
        return self._next_due - monotonic()

    def fire_due(self) -> None:
        """Timers that these callbacks set wait for the next turn, so they cannot starve reads."""
        now = monotonic()
        if now < self._next_due:
            return
        due: list[Timer] = []
        while self._timers and self._timers[0][0] <= now:
            due.append(heappop(self._timers)[2])
        self._next_due = self._timers[0][0] if self._timers else float("inf")
        for timer in due:
            timer.fire()

    def _sweep(self) -> None:
        """Long timeouts are nearly all cancelled, and would pile up until their time."""
        self._timers = [entry for entry in self._timers if entry[2].callback is not None]
        heapify(self._timers)
        self._sweep_at = 2 * len(self._timers) + _FEW_TIMERS
