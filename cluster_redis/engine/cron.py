"""Work that repeats."""

from collections.abc import Callable
from functools import partial

from cluster_redis.config.settings import Config
from cluster_redis.engine.call import Call
from cluster_redis.engine.reports import Reports
from cluster_redis.resp.errors import bad_subcommand
from cluster_redis.resp.reply import OK, Reply
from servers.core.clock import Clock


class Cron:
    def __init__(self, clock: Clock, config: Config, reports: Reports) -> None:
        self._clock = clock
        self._config = config
        self._paused = False
        reports.add_debug("PAUSE-CRON <0|1>", "With 1, periodic work is skipped.", self._pause)

    def every(self, period_ms: int, callback: Callable[[], None]) -> None:
        fire = partial(self._fire, period_ms, callback)
        self._clock.call_later(period_ms or 1000 // self._config.hz, fire)

    def every_tick(self, callback: Callable[[], None]) -> None:
        """Call `hz` times a second."""
        self.every(0, callback)

    def _fire(self, period_ms: int, callback: Callable[[], None]) -> None:
        self.every(period_ms, callback)
        if not self._paused:
            callback()

    def _pause(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) != 3:
            raise bad_subcommand(argv)
        self._paused = argv[2] != b"0"
        return OK
