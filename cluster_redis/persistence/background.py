"""Background saves and rewrites. One runs at a time, since each may double the memory in use."""

from collections.abc import Callable
from functools import partial

from cluster_redis.engine.parts import Engine
from servers.core.clock import Timer
from servers.core.host import Job


class JobRecord:
    """How one kind of job has fared."""

    def __init__(self) -> None:
        self.scheduled = False
        self.started = 0
        self.failures = 0  # In a row.
        self.started_ms = 0
        self.ended_ms = 0
        self.last_duration_s = -1

    def status(self) -> str:
        return "err" if self.failures else "ok"


class Background:
    def __init__(self, engine: Engine) -> None:
        self.running: JobRecord | None = None
        self.forks = 0
        self.latest_fork_us = 0
        self._job: Job | None = None
        self._timer: Timer | None = None
        self._host = engine.host
        self._config = engine.config
        self._keyspace = engine.keyspace
        self._reports = engine.reports

    def start(
        self, record: JobRecord, work: Callable[[], None], done: Callable[[str | None], None]
    ) -> None:
        assert self.running is None
        clock = self._host.clock
        self.running = record
        record.scheduled = False
        record.started += 1
        record.started_ms = clock.monotonic_ms()
        due_ms = record.started_ms + self.slowdown_ms()
        started_us = clock.wall_us()
        self._job = self._host.snapshot(work, partial(self._on_exit, due_ms, done))
        self.count_fork(started_us)

    def count_fork(self, started_us: int) -> None:
        self.forks += 1
        self.latest_fork_us = max(self._host.clock.wall_us() - started_us, 0)
        self._reports.latency("fork", self.latest_fork_us // 1000)

    def slowdown_ms(self) -> int:
        """The least time that a snapshot takes, for tests that set `rdb-key-save-delay`."""
        return max(self._config.rdb_key_save_delay, 0) * self._keyspace.size() // 1000

    def cancel(self, record: JobRecord) -> bool:
        """Whether a job of this kind was running."""
        if self.running is not record:
            return False
        if self._job is not None:
            self._job.cancel()
        if self._timer is not None:
            self._timer.cancel()
        self.running = self._job = self._timer = None
        return True

    def seconds_running(self, record: JobRecord) -> int:
        if self.running is not record:
            return -1
        return (self._host.clock.monotonic_ms() - record.started_ms) // 1000

    def _on_exit(self, due_ms: int, done: Callable[[str | None], None], error: str | None) -> None:
        self._job = None
        early_ms = due_ms - self._host.clock.monotonic_ms()
        if early_ms > 0:
            finish = partial(self._on_exit, due_ms, done, error)
            self._timer = self._host.clock.call_later(early_ms, finish)
            return
        record = self.running
        assert record is not None
        record.last_duration_s = self.seconds_running(record)
        self.running = self._timer = None
        done(error)
