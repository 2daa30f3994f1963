"""A snapshot that arrives from the master. The old data stays until the new has loaded."""

from io import BytesIO

from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.files import discard, reason_of
from cluster_redis.persistence.loading import RdbSource
from cluster_redis.persistence.persistence import Persistence
from servers.core.storage import File


class IncomingSnapshot:
    """It is written to where it will be kept: as the AOF's base, as the RDB file, or nowhere.

    `__init__`, `write` and `open` raise `OSError`.
    """

    def __init__(self, engine: Engine, persistence: Persistence) -> None:
        self._config = config = engine.config
        self._disk = engine.host.disk
        self._log = engine.host.log
        self._persistence = persistence
        self._memory = BytesIO()
        self._is_aof_base = persistence.aof.enabled
        self._path = ""
        mode = config.repl_diskless_load
        if self._is_aof_base:
            self._path = persistence.aof.folder.temporary("sync")
        elif mode == "disabled" or (mode == "on-empty-db" and engine.keyspace.size()):
            self._path = config.path(f"temp-sync-{engine.run_id[:8]}.rdb")
        self._file: File | None = self._disk.create(self._path) if self._path else None

    def write(self, data: bytes) -> None:
        if self._file is None:
            self._memory.write(data)
        else:
            self._file.write(data)

    def open(self) -> RdbSource:
        """Everything has arrived."""
        name = "the master's snapshot"
        dataset = self._persistence.dataset
        if self._file is not None:
            return RdbSource(dataset, name, self._disk.open(self._path), self._file.position)
        size = self._memory.tell()
        self._memory.seek(0)
        return RdbSource(dataset, name, self._memory, size)

    def keep(self) -> None:
        """It has been installed, and the replication position is now its own."""
        aof = self._persistence.aof
        self._persistence.snapshots.cancel()
        try:
            self._store()
        except OSError as error:
            self._log.warning(f"Can't keep the master's snapshot: {error}")
            if aof.enabled:
                aof.fail(reason_of(error))
                aof.restart_from_memory()
        self.discard()

    def discard(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
            if self._disk.exists(self._path):
                discard(self._disk, self._path)

    def _store(self) -> None:
        aof, snapshots = self._persistence.aof, self._persistence.snapshots
        file = self._file
        if aof.enabled and (file is None or not self._is_aof_base):
            aof.restart_from_memory()
        elif file is not None and aof.enabled:
            file.sync_now()
            aof.restart_from(self._path)
        elif file is not None and (self._config.save or not self._config.rdb_del_sync_files):
            file.sync_now()
            self._disk.rename(self._path, snapshots.path())
            snapshots.forget_changes()
            return
        snapshots.count_as_changed()
