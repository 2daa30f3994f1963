"""A node's storage, put together: what it reports, and what it refuses when the disk fails."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.engine.admission import STAGE_DISK, Guard
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import WRITE
from cluster_redis.engine.parts import Engine
from cluster_redis.engine.shutdown import ShutdownStep
from cluster_redis.persistence.aof.lifecycle import AppendOnlyLog
from cluster_redis.persistence.background import Background
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.libraries import Libraries
from cluster_redis.persistence.loading import Loading
from cluster_redis.persistence.position import Position
from cluster_redis.persistence.snapshots import Snapshots
from cluster_redis.persistence.startup import Startup
from cluster_redis.resp.reply import Error

_SNAPSHOTS_FAIL: Final = (
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to "
    "disk. Commands that may modify the data set are disabled, because this instance is "
    "configured to report errors during writes if RDB snapshotting fails "
    "(stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB "
    "error."
)
# Zero, as Redis reports them without modules and on systems where it cannot measure them.
_UNMEASURED: Final = (
    "current_cow_peak",
    "current_cow_size",
    "current_cow_size_age",
    "rdb_last_cow_size",
    "aof_last_cow_size",
    "module_fork_in_progress",
    "module_fork_last_cow_size",
)


class _DiskFailure(Guard):
    """PING fails too, so that health checks notice."""

    def __init__(self, message: str) -> None:
        self._error = Error(message)

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        return self._error if call.flags & WRITE or command.name == b"ping" else None


class Persistence(ShutdownStep):
    def __init__(self, engine: Engine, libraries: Libraries) -> None:
        self.is_loaded = False
        self._engine = engine
        self._config = config = engine.config
        self.dataset = Dataset(engine.keyspace, libraries, config, engine.host.clock)
        self.background = Background(engine)
        self.loading = Loading(engine)
        self.aof = AppendOnlyLog(engine, self.dataset, self.background, self._arrange_guard)
        self.snapshots = Snapshots(
            engine, self.dataset, self.background, self.aof, self._arrange_guard
        )
        engine.output.before_replies(self.aof.writer.end_turn)
        engine.cron.every_tick(self._tick)
        engine.shutdown.add(self)
        engine.reports.add_info("persistence", self._info)
        engine.reports.add_info("stats", self._stats)
        engine.reports.add_info("memory", lambda: {"mem_aof_buffer": self.aof.writer.buffered()})
        engine.reports.on_reset_stats(self._reset_stats)
        engine.keyspace.after_flush_all = self._after_flush_all
        config.on_change(self._arrange_guard, "save", "stop-writes-on-bgsave-error")
        config.on_change(
            self._follow_settings, "appendonly", "appendfsync", "no-appendfsync-on-rewrite"
        )

    def load(self, on_loaded: Callable[[Position], None], on_ready: Callable[[], None]) -> None:
        ready = partial(self._on_ready, on_ready)
        Startup(self._engine, self.dataset, self.aof, self.loading, on_loaded, ready).run()

    def finish(self, options: set[str]) -> bool:
        if not self.is_loaded:
            return True
        if not self.aof.prepare_to_stop() and "force" not in options:
            return False
        self.snapshots.cancel()
        if "save" in options or (self._config.save and "nosave" not in options):
            self._engine.host.log.notice("Saving the final RDB snapshot before exiting.")
            if not self.snapshots.save():
                return False
        self.aof.writer.settle(final=True)
        return True

    def _on_ready(self, then: Callable[[], None]) -> None:
        self.is_loaded = True
        self.snapshots.forget_changes()
        if self.aof.enabled != self._config.appendonly:
            self.aof.follow_settings()
        then()

    def _tick(self) -> None:
        if self.is_loaded:
            self.aof.tick()
            self.snapshots.tick()

    def _follow_settings(self) -> None:
        if self.is_loaded:
            self.aof.follow_settings()

    def _after_flush_all(self) -> None:
        if not self._engine.keyspace.propagation.suspended:
            self.snapshots.after_flush_all()

    def _arrange_guard(self) -> None:
        config = self._config
        guard: Guard | None = None
        if self.snapshots.saves.failures and config.save and config.stop_writes_on_bgsave_error:
            guard = _DiskFailure(_SNAPSHOTS_FAIL)
        elif self.aof.error:
            guard = _DiskFailure(f"MISCONF Errors writing to the AOF file: {self.aof.error}")
        self._engine.admission.set(STAGE_DISK, guard)

    def _info(self) -> dict[str, object]:
        loading, background = self.loading, self.background
        saves, rewrites = self.snapshots.saves, self.aof.rewrites
        is_loading = loading.source is not None
        fields: dict[str, object] = {
            "loading": int(is_loading and not loading.serves_old_data),
            "async_loading": int(is_loading and loading.serves_old_data),
            "rdb_changes_since_last_save": self.snapshots.unsaved_changes(),
            "rdb_bgsave_in_progress": int(background.running is saves),
            "rdb_last_save_time": self.snapshots.saved_at_s,
            "rdb_last_bgsave_status": saves.status(),
            "rdb_last_bgsave_time_sec": saves.last_duration_s,
            "rdb_current_bgsave_time_sec": background.seconds_running(saves),
            "rdb_saves": saves.started,
            "rdb_saves_consecutive_failures": saves.failures,
            "rdb_last_load_keys_expired": self.dataset.keys_expired,
            "rdb_last_load_keys_loaded": self.dataset.keys_loaded,
            "aof_enabled": int(self.aof.enabled),
            "aof_rewrite_in_progress": int(background.running is rewrites),
            "aof_rewrite_scheduled": int(rewrites.scheduled),
            "aof_last_rewrite_time_sec": rewrites.last_duration_s,
            "aof_current_rewrite_time_sec": background.seconds_running(rewrites),
            "aof_last_bgrewrite_status": rewrites.status(),
            "aof_rewrites": rewrites.started,
            "aof_rewrites_consecutive_failures": rewrites.failures,
            "aof_last_write_status": "err" if self.aof.error else "ok",
        }
        fields.update(dict.fromkeys(_UNMEASURED, 0))
        if self.aof.enabled:
            fields["aof_current_size"] = self.aof.size()
            fields["aof_base_size"] = self.aof.base_size
            fields["aof_pending_rewrite"] = int(rewrites.scheduled)
            fields["aof_buffer_length"] = self.aof.writer.buffered()
            fields["aof_pending_bio_fsync"] = int(self.aof.writer.is_syncing)
            fields["aof_delayed_fsync"] = self.aof.writer.delayed_syncs
        return fields | loading.info()

    def _stats(self) -> dict[str, object]:
        background = self.background
        return {"latest_fork_usec": background.latest_fork_us, "total_forks": background.forks}

    def _reset_stats(self) -> None:
        self.background.forks = self.background.latest_fork_us = 0
        self.snapshots.saves.started = self.aof.rewrites.started = 0
        self.aof.writer.delayed_syncs = 0
