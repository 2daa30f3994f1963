"""Work that repeats."""

from collections.abc import Callable

from cluster_redis.config.settings import Config
from servers.core.clock import Clock


class _Repeat:
    def __init__(
        self, clock: Clock, config: Config, period_ms: int, callback: Callable[[], None]
    ) -> None:
        self._clock = clock
        self._config = config
        self._period_ms = period_ms
        self._callback = callback

    def schedule(self) -> None:
        self._clock.call_later(self._period_ms or 1000 // self._config.hz, self._fire)

    def _fire(self) -> None:
        self.schedule()
        self._callback()


class Cron:
    def __init__(self, clock: Clock, config: Config) -> None:
        self._clock = clock
        self._config = config

    def every(self, period_ms: int, callback: Callable[[], None]) -> None:
        _Repeat(self._clock, self._config, period_ms, callback).schedule()

    def every_tick(self, callback: Callable[[], None]) -> None:
        """Call `hz` times a second."""
        self.every(0, callback)
