"""The RDB file: saving it on request, at save points, after FLUSHALL and at shutdown."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.aof.lifecycle import AppendOnlyLog
from cluster_redis.persistence.background import Background, JobRecord
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.files import discard, fingerprint, write_file
from cluster_redis.persistence.rdb.save import write_rdb

_RETRY_MS: Final = 5000


class Snapshots:
    def __init__(
        self,
        engine: Engine,
        dataset: Dataset,
        background: Background,
        aof: AppendOnlyLog,
        on_health_change: Callable[[], None],
    ) -> None:
        self.saves = JobRecord()
        self.saved_at_s = engine.host.clock.wall_ms() // 1000
        self._saved_ms = engine.host.clock.monotonic_ms()
        self._saved_changes = 0
        self._temporary_name = f"temp-{engine.run_id[:8]}.rdb"
        self._temporary = ""
        self._journal = engine.keyspace.journal
        self._config = engine.config
        self._clock = engine.host.clock
        self._disk = engine.host.disk
        self._log = engine.host.log
        self._dataset = dataset
        self._background = background
        self._aof = aof
        self._on_health_change = on_health_change

    def path(self) -> str:
        return self._config.path(self._config.dbfilename)

    def unsaved_changes(self) -> int:
        return self._journal.dirty - self._saved_changes

    def forget_changes(self) -> None:
        """Memory has just been loaded from disk."""
        self._saved_changes = self._journal.dirty

    def count_as_changed(self) -> None:
        """Memory has been replaced by data that the RDB file does not have."""
        self._journal.dirty += max(self._dataset.keyspace.size(), 1)

    def is_saving(self) -> bool:
        return self._background.running is self.saves

    def save(self, with_position: bool = True) -> bool:
        """Save, blocking, in place of any background save."""
        self.cancel()
        self.saves.started += 1
        try:
            self._writer(with_position)()
            self._put_in_place(self._journal.dirty)
        except OSError as error:
            self._log.warning(f"Failed saving the DB: {error}")
            discard(self._disk, self._temporary)
            return False
        self._log.notice("DB saved on disk")
        return True

    def start_saving(self) -> None:
        done = partial(self._finish, self._journal.dirty)
        self._background.start(self.saves, self._writer(True), done)
        self._log.notice("Background saving started")

    def cancel(self) -> None:
        if self._background.cancel(self.saves):
            discard(self._disk, self._temporary)

    def after_flush_all(self) -> None:
        self.cancel()
        # With a log, saving only serves to keep an old snapshot from bringing the keys back.
        if self._config.save and (not self._aof.complete or self._disk.exists(self.path())):
            # The replication offset does not count the running command yet.
            self.save(with_position=False)

    def tick(self) -> None:
        if self._background.running is None and self._is_due():
            self.start_saving()

    def _is_due(self) -> bool:
        now_ms = self._clock.monotonic_ms()
        if self.saves.failures and now_ms < self.saves.started_ms + _RETRY_MS:
            return False
        age_ms = now_ms - self._saved_ms
        for seconds, changes in self._config.save:
            if self.unsaved_changes() >= changes and age_ms > seconds * 1000:
                return True
        return self.saves.scheduled

    def _writer(self, with_position: bool) -> Callable[[], None]:
        self._temporary = self._config.path(self._temporary_name)
        produce = partial(write_rdb, self._dataset.contents(with_position), self._config)
        return partial(write_file, self._disk, self._temporary, produce)

    def _finish(self, changes: int, error: str | None) -> None:
        if error is None:
            try:
                self._put_in_place(changes)
            except OSError as failure:
                error = str(failure)
        if error is None:
            self._log.notice("Background saving terminated with success")
            return
        self._log.warning(f"Background saving error: {error}")
        discard(self._disk, self._temporary)
        self.saves.failures += 1
        self._on_health_change()

    def _put_in_place(self, changes: int) -> None:
        self._aof.cover(fingerprint(self._disk, self._temporary))
        self._disk.rename(self._temporary, self.path())
        self._saved_changes = changes
        self._saved_ms = self._clock.monotonic_ms()
        self.saved_at_s = self._clock.wall_ms() // 1000
        self.saves.failures = 0
        self._on_health_change()
