"""Start-up: choosing between the append-only file and the snapshot, and loading the choice."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.aof.lifecycle import AppendOnlyLog
from cluster_redis.persistence.aof.replay import AofSource
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.files import copy_file, discard, fingerprint
from cluster_redis.persistence.loading import LoadError, Loading, RdbSource
from cluster_redis.persistence.position import Position, position_in
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.save import WRITER_FIELD
from servers.core.host import Fatal

_HEAD_BYTES: Final = 256
_SMALL_LOG_BYTES: Final = 1 << 16


class Startup:
    """`on_loaded` gets the data's position before the AOF is opened; `on_ready` follows."""

    def __init__(
        self,
        engine: Engine,
        dataset: Dataset,
        aof: AppendOnlyLog,
        loading: Loading,
        on_loaded: Callable[[Position], None],
        on_ready: Callable[[], None],
    ) -> None:
        self._engine = engine
        self._config = engine.config
        self._disk = engine.host.disk
        self._log = engine.host.log
        self._dataset = dataset
        self._aof = aof
        self._folder = aof.folder
        self._loading = loading
        self._on_loaded = on_loaded
        self._on_ready = on_ready
        self._snapshot = engine.config.path(engine.config.dbfilename)
        self._keeps_log = engine.config.appendonly
        self._started_ms = engine.host.clock.monotonic_ms()

    def run(self) -> None:
        self._engine.keyspace.propagation.suspended = True
        try:
            self._read_folder()
            if self._chooses_log():
                log = AofSource(self._engine, self._dataset, self._folder.paths())
                self._loading.run(log, partial(self._finish, partial(self._after_log, log)))
            elif self._disk.exists(self._snapshot):
                self._load_snapshot()
            else:
                self._finish(self._start_empty, None)
        except OSError as error:
            raise Fatal(f"Can't load the data: {error}") from None

    def _read_folder(self) -> None:
        if self._keeps_log:
            self._claim_folder()
        try:
            self._folder.read()
        except CorruptData as error:
            raise Fatal(f"Invalid AOF manifest {self._folder.manifest_path}: {error}") from None
        for path in self._folder.paths():
            if not self._disk.exists(path) and self._may_use_log():
                raise Fatal(f"{path} is listed in {self._folder.manifest_path}, but is missing")

    def _claim_folder(self) -> None:
        try:
            self._folder.claim()
        except OSError as error:
            raise Fatal(
                f"Can't open the append-only file: {error}. "
                "Give this node another --dir, or --appendonly no."
            ) from None
        for purpose in ("rewrite", "sync"):
            discard(self._disk, self._folder.temporary(purpose))

    def _may_use_log(self) -> bool:
        return self._keeps_log or self._folder.manifest.covers is not None

    def _chooses_log(self) -> bool:
        """The newer of the two, except that files of Redis's own are chosen as it would."""
        if not self._folder.manifest.parts():
            return False
        if not self._may_use_log():
            self._log.warning(f"appendonly is off, so {self._folder.path} is not loaded")
            return False
        if not self._disk.exists(self._snapshot) or not self._is_snapshot_newer():
            return self._keeps_log or self._borrow_log()
        if not self._keeps_log:
            return False
        has_log = not self._is_log_empty()
        if has_log and "appendonly" in self._config.given and not self._is_snapshot_ours():
            kept = f"{self._snapshot}.{self._label()}"
            self._disk.rename(self._snapshot, kept)
            self._log.warning(f"{self._snapshot} is newer than the AOF, and is kept as {kept}")
            return True
        if has_log:
            kept = self._folder.set_aside(self._label())
            self._log.warning(f"{self._snapshot} is newer than the AOF, which is kept as {kept}")
        return False

    def _borrow_log(self) -> bool:
        """Whether to load a log that this run will not keep."""
        if self._is_log_empty():
            return False
        if not self._folder.lock():
            self._log.warning(f"{self._folder.path} is another node's, so it is not loaded")
            return False
        self._log.warning(f"appendonly is off, but {self._folder.path} has the latest data")
        return True

    def _is_snapshot_newer(self) -> bool:
        if fingerprint(self._disk, self._snapshot) in (self._folder.manifest.covers or ()):
            return False
        written_ms = max([self._disk.modified_ms(path) for path in self._folder.paths()])
        return self._disk.modified_ms(self._snapshot) >= written_ms or self._is_log_empty()

    def _is_log_empty(self) -> bool:
        if self._folder.manifest.base is not None or self._folder.size() > _SMALL_LOG_BYTES:
            return False
        return not any(b"*" in self._disk.read(path) for path in self._folder.paths())

    def _is_snapshot_ours(self) -> bool:
        with self._disk.open(self._snapshot) as file:
            return WRITER_FIELD in file.read(_HEAD_BYTES)

    def _label(self) -> str:
        return f"unloaded-{self._engine.host.clock.wall_ms()}"

    def _load_snapshot(self) -> None:
        path = self._snapshot
        # A cluster node may turn out to be a replica, which leaves expiry to its master.
        is_master = self._config.replicaof is None and not self._config.cluster_enabled
        file = self._disk.open(path)
        source = RdbSource(self._dataset, path, file, self._disk.size(path), is_master)
        self._loading.run(source, partial(self._finish, partial(self._after_snapshot, source)))

    def _finish(self, proceed: Callable[[], None], failure: LoadError | None) -> None:
        if failure is not None:
            raise Fatal(str(failure))
        self._engine.keyspace.propagation.suspended = False
        try:
            proceed()
        except LoadError as damage:
            raise Fatal(str(damage)) from None
        except OSError as error:
            raise Fatal(f"Can't open the append-only file: {error}") from None
        self._engine.executor.end_step(atomic=False)
        self._on_ready()

    def _start_empty(self) -> None:
        self._on_loaded(Position())
        if self._keeps_log:
            self._aof.resume()

    def _after_log(self, source: AofSource) -> None:
        self._report("append only file")
        self._aof.writer.may_have_lost_writes = not (self._keeps_log and source.marks.is_safe())
        self._on_loaded(source.marks.position())
        if not self._keeps_log:
            return
        if source.cut_at >= 0:
            file = self._disk.append(self._folder.paths()[-1])
            file.truncate(source.cut_at)
            file.sync_now()
            file.close()
        self._aof.resume()
        if self._disk.exists(self._snapshot):
            self._folder.cover(fingerprint(self._disk, self._snapshot))

    def _after_snapshot(self, source: RdbSource) -> None:
        source.install()
        self._report("disk")
        self._on_loaded(position_in(source.loader.fields))
        if self._keeps_log:
            copy = self._folder.temporary("sync")
            copy_file(self._disk, self._snapshot, copy)
            self._aof.restart_from(copy, fingerprint(self._disk, self._snapshot))
        # Replicas and the new log still have the keys that were left out.
        for db_index, key in source.loader.expired:
            self._engine.keyspace.propagation.emit(db_index, [b"DEL", key])

    def _report(self, origin: str) -> None:
        elapsed_s = (self._engine.host.clock.monotonic_ms() - self._started_ms) / 1000
        self._log.notice(f"DB loaded from {origin}: {elapsed_s:.3f} seconds")
