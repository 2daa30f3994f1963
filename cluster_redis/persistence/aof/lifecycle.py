"""The life of the append-only file: switching it on and off, rewriting it, and its failures."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.aof.command_save import write_commands
from cluster_redis.persistence.aof.folder import AofFolder
from cluster_redis.persistence.aof.manifest import Part
from cluster_redis.persistence.aof.writer import AofWriter
from cluster_redis.persistence.background import Background, JobRecord
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.files import discard, reason_of, write_file
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.save import write_rdb
from servers.core.host import Fatal

_FIRST_RETRY_MS: Final = 500
# A log that works can wait for its rewrite, and gains an increment with each attempt.
_LONGEST_RETRY_MS: Final = 3_600_000
_LONGEST_REPAIR_RETRY_MS: Final = 8000


class AppendOnlyLog:
    """While it is on but not `complete`, writes go to a file that no manifest lists yet."""

    def __init__(
        self,
        engine: Engine,
        dataset: Dataset,
        background: Background,
        on_health_change: Callable[[], None],
    ) -> None:
        self.enabled = False
        self.complete = False
        self.error = ""  # Why writes are refused.
        self.rewrites = JobRecord()
        self.base_size = 0  # Of the whole log, when it was last loaded or rewritten.
        self.folder = AofFolder(engine.host.disk, engine.config)
        self.writer = AofWriter(engine, dataset, background, self._on_failure)
        self._increment: Part | None = None
        self._closed_size = 0
        self._engine = engine
        self._config = engine.config
        self._disk = engine.host.disk
        self._log = engine.host.log
        self._dataset = dataset
        self._background = background
        self._on_health_change = on_health_change

    def size(self) -> int:
        file = self.writer.file
        return self._closed_size + (0 if file is None else file.position)

    def resume(self) -> None:
        """Append to the log that has just been loaded, or to a new, empty one."""
        folder = self.folder
        folder.adopt_single_file()
        manifest = folder.manifest
        increments = manifest.increments or (folder.next_increment(),)
        self._open(increments[-1])
        ours = manifest._replace(increments=increments, covers=manifest.covers or ())
        if ours != manifest:
            folder.commit(ours)
        self._now_complete()

    def restart_from(self, snapshot_path: str, covers: str = "") -> None:
        """Make a synced RDB file, which holds just what memory does, the base of a new log."""
        self._cancel_rewrite()
        self.complete = False
        base = self.folder.next_base("rdb")
        increment = self.folder.next_increment()
        self._disk.rename(snapshot_path, self.folder.inside(base.name))
        self._open(increment)
        self.folder.start_over(base, (increment,), covers)
        self._now_complete()

    def restart_from_memory(self) -> None:
        """The data has been replaced by some that the log does not have."""
        self._cancel_rewrite()
        self._abandon_increment()
        self.complete = False
        self.request_rewrite()

    def follow_settings(self) -> None:
        if self._config.appendonly and not self.enabled:
            try:
                self._claim_folder()
            except (OSError, CorruptData) as error:
                self._log.warning(f"Can't turn the append only file on: {error}")
                raise ConfigError("Unable to turn on AOF. Check server logs.") from None
            self.enabled = True
            self.restart_from_memory()
        elif self.enabled and not self._config.appendonly:
            self._disable()
        elif self.complete:
            self.writer.settle()
        self._arrange_gate()

    def request_rewrite(self) -> bool:
        """Start one, or schedule it if that must wait. False if starting failed."""
        # Inside a transaction, memory holds writes that the log has yet to be given.
        if self._background.running is not None or self._engine.keyspace.view.depth > 1:
            self.rewrites.scheduled = True
            return True
        try:
            self._start_rewrite()
        except (OSError, CorruptData) as error:
            self._rewrite_failed(reason_of(error) if isinstance(error, OSError) else str(error))
            return False
        return True

    def cover(self, fingerprint: str) -> None:
        """Note a snapshot that is about to be put in place, unless it is ahead of the log."""
        if self.complete and self.writer.settle():
            self.folder.cover(fingerprint)

    def tick(self) -> None:
        self.writer.tick()
        if self.complete:
            self.folder.collect_garbage()
        if self.error and self.complete and not (self.writer.write_error or self.writer.sync_error):
            self._log.notice("AOF write error looks solved, Redis can write again.")
            self._set_error("")
        if self._background.running is None and self._wants_rewrite():
            self.request_rewrite()

    def prepare_to_stop(self) -> bool:
        """False if stopping would lose acknowledged writes, which only memory has."""
        if self.enabled and not self.complete:
            self._log.warning("Writing initial AOF, can't exit.")
            return False
        self._cancel_rewrite()
        self.writer.settle()
        return True

    def fail(self, reason: str) -> None:
        """Nothing more may be acknowledged until the log works again."""
        if self._config.appendfsync == "always":
            raise Fatal(f"Can't write the AOF, and the fsync policy is 'always': {reason}")
        if self._engine.keyspace.view.is_replica:
            if not self._config.replica_ignore_disk_write_errors:
                raise Fatal(f"Replica was unable to write its AOF: {reason}")
        else:
            for client in list(self._engine.clients.by_id.values()):
                if client.aof_position > self.writer.stored:
                    self._engine.clients.close(client)
        if not self.error:
            self._log.warning(f"Error writing to the AOF file: {reason}")
        self._set_error(reason)

    def _on_failure(self) -> None:
        self.fail(self.writer.write_error or self.writer.sync_error)

    def _set_error(self, reason: str) -> None:
        self.error = reason
        self._on_health_change()

    def _claim_folder(self) -> None:
        folder = AofFolder(self._disk, self._config)
        folder.claim()
        folder.read()
        self.folder = folder

    def _open(self, increment: Part) -> None:
        self.writer.open(self._disk.append(self.folder.inside(increment.name)))
        self._increment = increment

    def _now_complete(self) -> None:
        file = self.writer.file
        self.base_size = self.folder.size()
        self._closed_size = self.base_size - (0 if file is None else file.position)
        self.enabled = self.complete = True
        self._set_error(self.writer.write_error or self.writer.sync_error)
        self._arrange_gate()

    def _arrange_gate(self) -> None:
        if self.enabled and self._config.appendfsync == "always":
            self._engine.output.add_gate(self.writer)
        else:
            self._engine.output.remove_gate(self.writer)

    def _disable(self) -> None:
        self.writer.settle()
        self._cancel_rewrite()
        self._abandon_increment()
        self.enabled = self.complete = self.rewrites.scheduled = False
        self._set_error("")
        if self.folder.manifest.covers is not None:
            try:
                self.folder.commit(self.folder.manifest._replace(covers=None))
            except OSError as error:
                self._log.warning(f"Can't mark the AOF as out of date: {reason_of(error)}")

    def _abandon_increment(self) -> None:
        self.writer.close()
        increment, self._increment = self._increment, None
        if increment is not None and increment not in self.folder.manifest.increments:
            discard(self._disk, self.folder.inside(increment.name))

    def _wants_rewrite(self) -> bool:
        record = self.rewrites
        needs_repair = self.enabled and (not self.complete or self.writer.sync_error != "")
        if record.scheduled:
            return True
        if record.failures:
            longest_ms = _LONGEST_REPAIR_RETRY_MS if needs_repair else _LONGEST_RETRY_MS
            wait_ms = min(_FIRST_RETRY_MS << min(record.failures, 20), longest_ms)
            if self._engine.host.clock.monotonic_ms() < record.ended_ms + wait_ms:
                return False
        return needs_repair or (self.enabled and not self.error and self._has_outgrown_base())

    def _has_outgrown_base(self) -> bool:
        percentage = self._config.auto_aof_rewrite_percentage
        size = self.size()
        if not percentage or size <= self._config.auto_aof_rewrite_min_size:
            return False
        return size * 100 >= self.base_size * (100 + percentage)

    def _start_rewrite(self) -> None:
        if self.enabled:
            self._open_next_increment()
        else:
            self._claim_folder()
        contents = self._dataset.contents(with_position=False)
        as_rdb = self._config.aof_use_rdb_preamble
        produce = (
            partial(write_rdb, contents, self._config)
            if as_rdb
            else partial(write_commands, contents)
        )
        work = partial(write_file, self._disk, self.folder.temporary("rewrite"), produce)
        done = partial(self._finish_rewrite, "rdb" if as_rdb else "aof")
        self._background.start(self.rewrites, work, done)
        self._log.notice("Background append only file rewriting started")

    def _open_next_increment(self) -> None:
        # Unless the old increment is synced first, a power cut could leave a hole in the log.
        self.complete = self.complete and self.writer.settle()
        if not self.complete:
            self._abandon_increment()
        size = self.size()
        increment = self.folder.next_increment()
        path = self.folder.inside(increment.name)
        try:
            self._open(increment)
        except OSError:
            discard(self._disk, path)
            raise
        self._closed_size = size
        if self.complete:
            manifest = self.folder.manifest
            try:
                self.folder.commit(manifest._replace(increments=manifest.increments + (increment,)))
            except OSError as error:
                self.complete = False
                self.fail(reason_of(error))
                raise

    def _finish_rewrite(self, suffix: str, error: str | None) -> None:
        if error is not None:
            self._rewrite_failed(error)
            return
        folder = self.folder
        base = folder.next_base(suffix)
        try:
            self._disk.rename(folder.temporary("rewrite"), folder.inside(base.name))
            folder.start_over(base, () if self._increment is None else (self._increment,))
        except OSError as failure:
            self._rewrite_failed(reason_of(failure))
            return
        folder.collect_garbage()
        self.rewrites.failures = 0
        self._log.notice("Background AOF rewrite finished successfully")
        if self.enabled:
            self._now_complete()

    def _rewrite_failed(self, reason: str) -> None:
        self._log.warning(f"Background AOF rewrite terminated with error: {reason}")
        self.rewrites.scheduled = False
        self.rewrites.failures += 1
        self.rewrites.ended_ms = self._engine.host.clock.monotonic_ms()
        discard(self._disk, self.folder.temporary("rewrite"))
        if self.enabled and not self.complete:
            self._abandon_increment()
            self._set_error(reason)

    def _cancel_rewrite(self) -> None:
        if self._background.cancel(self.rewrites):
            discard(self._disk, self.folder.temporary("rewrite"))
