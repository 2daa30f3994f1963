"""Appends each turn's writes to the open increment, and syncs it as `appendfsync` says."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.engine.output import Gate
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.propagation import ANY_DB
from cluster_redis.persistence.aof.marks import OPENING, MarkWriter
from cluster_redis.persistence.background import Background
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.files import reason_of
from servers.core.storage import File

_SYNC_PERIOD_MS: Final = 1000


class AofWriter(Gate):
    """Positions are those of the AOF feed. As a gate, it holds replies until they are synced."""

    def __init__(
        self,
        engine: Engine,
        dataset: Dataset,
        background: Background,
        on_failure: Callable[[], None],
    ) -> None:
        self.file: File | None = None
        self.stored = 0
        self.synced = 0
        self.write_error = ""  # The bytes are kept and tried again.
        self.sync_error = ""  # The kernel may have dropped the bytes, so only a new file will do.
        self.is_syncing = False
        self.delayed_syncs = 0
        self.may_have_lost_writes = True
        self._synced_offset = 0
        self._sync_started_ms = 0
        self._unwritten = b""
        self._stamped_s = 0
        self._marks = MarkWriter()
        self._feed = engine.keyspace.propagation.aof
        self._clock = engine.host.clock
        self._config = engine.config
        self._reports = engine.reports
        self._dataset = dataset
        self._background = background
        self._on_failure = on_failure

    def written(self) -> int:
        return self._feed.position()

    def safe(self) -> int:
        return self.stored if self._holds_off_syncs() else self.synced

    def buffered(self) -> int:
        return self.written() - self.stored

    def synced_offset(self) -> int:
        """How much of the replication stream a power cut would spare."""
        if self.synced == self.written():
            self._synced_offset = self._dataset.position().offset
        return self._synced_offset

    def open(self, file: File) -> None:
        """Go on in this file, whatever became of the last. Raises `OSError`, changing nothing."""
        marks = MarkWriter()
        try:
            file.write(OPENING + marks.after(b"", self._dataset.position(), self._is_safe()))
            file.sync_now()
        except OSError:
            file.close()
            raise
        self.close()
        self.file = file
        self._marks = marks
        self._stamped_s = self._synced_offset = 0
        self._feed.active = True
        self._feed.selected_db = ANY_DB

    def close(self) -> None:
        """Give up whatever is not written yet."""
        if self.file is not None:
            self.file.close()
        self.file = None
        self.is_syncing = self._feed.active = False
        self.write_error = self.sync_error = ""
        self._feed.take()
        self._unwritten = b""
        self.stored = self.synced = self.written()

    def end_turn(self) -> None:
        if self._feed.pending():
            if self.write_error:
                self._unwritten += self._feed.take()
                return
            self._append(self._is_safe())
        if self.synced != self.stored and self._config.appendfsync == "always":
            self._start_sync()

    def tick(self) -> None:
        if self.file is None:
            return
        # Pings and published messages move the replication offset without reaching this file.
        if not self._marks.says(self._dataset.position(), self._is_safe()):
            self._append(self._is_safe())
        is_due = self._clock.monotonic_ms() - self._sync_started_ms >= _SYNC_PERIOD_MS
        if is_due and self.synced != self.stored and self._config.appendfsync == "everysec":
            if self.is_syncing:
                self.delayed_syncs += 1
                self._sync_started_ms += _SYNC_PERIOD_MS
            self._start_sync()

    def settle(self, final: bool = False) -> bool:
        """Write and sync everything, blocking. `final` says that nothing more is acknowledged."""
        file = self.file
        if file is None or self.sync_error:
            return False
        safe = self._is_safe() or (final and not self.may_have_lost_writes)
        if self.synced == self.written() and self._marks.says(self._dataset.position(), safe):
            return True
        self._append(safe)
        if self.write_error:
            return False
        try:
            file.sync_now()
        except OSError as error:
            self._fail_sync(error)
            return False
        self.synced = self.stored
        return True

    def _is_safe(self) -> bool:
        config = self._config
        syncs_all = config.appendfsync == "always" and not config.no_appendfsync_on_rewrite
        return config.appendonly and syncs_all and not self.may_have_lost_writes

    def _holds_off_syncs(self) -> bool:
        return self._config.no_appendfsync_on_rewrite and self._background.running is not None

    def _append(self, safe: bool) -> None:
        file = self.file
        assert file is not None
        commands = self._unwritten + self._feed.take()
        data = commands + self._marks.after(commands, self._dataset.position(), safe)
        if commands and self._config.aof_timestamp_enabled:
            data = self._timestamp() + data
        started_ms = self._clock.monotonic_ms()
        try:
            file.write(data)
        except OSError as error:
            self._fail_write(file, commands, error)
            return
        self._unwritten = b""
        self.write_error = ""
        self.stored = self._feed.taken
        if self._config.latency_monitor_threshold:
            self._reports.latency("aof-write", self._clock.monotonic_ms() - started_ms)

    def _timestamp(self) -> bytes:
        now_s = self._clock.wall_ms() // 1000
        if now_s <= self._stamped_s:
            return b""
        self._stamped_s = now_s
        return b"#TS:%d\r\n" % now_s

    def _fail_write(self, file: File, commands: bytes, error: OSError) -> None:
        self._unwritten = commands
        self._marks = MarkWriter()
        self._stamped_s = 0
        self.write_error = reason_of(error)
        try:
            file.truncate(file.position)
        except OSError as second:
            self.sync_error = reason_of(second)
        self._on_failure()

    def _start_sync(self) -> None:
        file = self.file
        if file is None or self.is_syncing or self.sync_error or self._holds_off_syncs():
            return
        self.is_syncing = True
        self._sync_started_ms = self._clock.monotonic_ms()
        position = self._marks.position
        offset = self._synced_offset if position is None else position.offset
        file.sync(partial(self._on_synced, file, self.stored, offset))

    def _on_synced(self, file: File, stored: int, offset: int, error: OSError | None) -> None:
        is_current = file is self.file
        self.is_syncing = self.is_syncing and not is_current
        if error is not None and self.file is not None:
            self._fail_sync(error)
        if error is not None or not is_current:
            return
        self.synced = max(self.synced, stored)
        self._synced_offset = max(self._synced_offset, offset)
        if self._config.appendfsync == "always":
            duration_ms = self._clock.monotonic_ms() - self._sync_started_ms
            self._reports.latency("aof-fsync-always", duration_ms)

    def _fail_sync(self, error: OSError) -> None:
        self.sync_error = reason_of(error)
        self._on_failure()
