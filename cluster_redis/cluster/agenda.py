"""When the cluster logic next looks at its state."""

from collections.abc import Callable

from servers.core.clock import Clock, Timer


class Agenda:
    """One timer for all of it. Each run asks again for whatever it still waits for."""

    def __init__(self, clock: Clock, run: Callable[[], None]) -> None:
        self._clock = clock
        self._run = run
        self._timer: Timer | None = None
        self._due_ms = 0

    def soon(self) -> None:
        self.at(0)

    def at(self, due_ms: int) -> None:
        if self._timer is not None:
            if self._due_ms <= due_ms:
                return
            self._timer.cancel()
        self._due_ms = due_ms
        delay_ms = max(due_ms - self._clock.monotonic_ms(), 0)
        self._timer = self._clock.call_later(delay_ms, self._fire)

    def is_due(self, due_ms: int) -> bool:
        """Whether that time has come. If not, there will be a run when it has."""
        if self._clock.monotonic_ms() >= due_ms:
            return True
        self.at(due_ms)
        return False

    def _fire(self) -> None:
        self._timer = None
        self._run()
