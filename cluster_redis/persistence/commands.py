"""The commands that save, rewrite and reload."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import (
    ACL_ADMIN,
    ACL_DANGEROUS,
    ADMIN,
    FAST,
    LOADING,
    NO_ASYNC_LOADING,
    NO_MULTI,
    NO_SCRIPT,
    STALE,
)
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.aof.replay import AofSource
from cluster_redis.persistence.loading import LoadError, RdbSource
from cluster_redis.persistence.persistence import Persistence
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.load import RdbLoader
from cluster_redis.resp.errors import CommandError, bad_subcommand, syntax_error
from cluster_redis.resp.reply import OK, Reply, Status
from cluster_redis.text.numbers import parse_int
from servers.core.host import Fatal

_SAVES: Final = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING
_ALREADY_SAVING: Final = "ERR Background save already in progress"


class StorageCommands:
    def __init__(self, engine: Engine, persistence: Persistence) -> None:
        self._engine = engine
        self._persistence = persistence
        self._snapshots = persistence.snapshots
        self._aof = persistence.aof

    def install(self) -> None:
        commands = [
            Command(b"save", self._save, 1, _SAVES | NO_MULTI, (), "Saves a snapshot, blocking."),
            Command(b"bgsave", self._bgsave, -1, _SAVES, (), "Saves a snapshot in the background."),
            Command(
                b"bgrewriteaof",
                self._bgrewriteaof,
                1,
                _SAVES,
                summary="Compacts the append-only file in the background.",
            ),
            Command(
                b"lastsave",
                self._lastsave,
                1,
                LOADING | STALE | FAST,
                summary="Gives the Unix time of the latest snapshot.",
                acl=ACL_ADMIN | ACL_DANGEROUS,
                tips="nondeterministic_output",
            ),
        ]
        self._engine.commands.add(family("server", 0, commands))
        debug = self._engine.reports.add_debug
        debug("RELOAD [NOSAVE] [NOFLUSH] [MERGE]", "Save the RDB file and load it.", self._reload)
        debug("LOADAOF", "Replace the data with what the append-only file holds.", self._loadaof)
        debug(
            "SET-SKIP-CHECKSUM-VALIDATION <0|1>",
            "Accept RDB files and RESTORE payloads whose checksum is wrong.",
            self._skip_checksums,
        )

    def _save(self, call: Call, argv: list[bytes]) -> Reply:
        if self._snapshots.is_saving():
            raise CommandError(_ALREADY_SAVING)
        self._save_or_refuse()
        return OK

    def _save_or_refuse(self) -> None:
        if not self._snapshots.save(with_position=self._engine.keyspace.view.depth <= 1):
            raise CommandError("ERR")

    def _bgsave(self, call: Call, argv: list[bytes]) -> Reply:
        may_schedule = len(argv) > 1
        if len(argv) > 2 or (may_schedule and argv[1].lower() != b"schedule"):
            raise syntax_error()
        if self._snapshots.is_saving():
            raise CommandError(_ALREADY_SAVING)
        is_busy = self._persistence.background.running is not None
        if call.keyspace.view.depth > 1 or (is_busy and may_schedule):
            self._snapshots.saves.scheduled = True
            return Status(b"Background saving scheduled")
        if is_busy:
            raise CommandError(
                "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE "
                "SCHEDULE in order to schedule a BGSAVE whenever possible."
            )
        self._snapshots.start_saving()
        return Status(b"Background saving started")

    def _bgrewriteaof(self, call: Call, argv: list[bytes]) -> Reply:
        if self._persistence.background.running is self._aof.rewrites:
            raise CommandError("ERR Background append only file rewriting already in progress")
        if not self._aof.request_rewrite():
            raise CommandError(
                "ERR Can't execute an AOF background rewriting. Please check the server logs for "
                "more information."
            )
        state = b"scheduled" if self._aof.rewrites.scheduled else b"started"
        return Status(b"Background append only file rewriting " + state)

    def _lastsave(self, call: Call, argv: list[bytes]) -> Reply:
        return self._snapshots.saved_at_s

    def _reload(self, call: Call, argv: list[bytes]) -> Reply:
        options = {word.lower() for word in argv[2:]}
        if options - {b"merge", b"noflush", b"nosave"}:
            raise CommandError(
                "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options."
            )
        self._refuse_while_loading()
        if b"nosave" not in options:
            self._save_or_refuse()
        disk, path = self._engine.host.disk, self._snapshots.path()
        try:
            source = RdbSource(self._persistence.dataset, path, disk.open(path), disk.size(path))
            source.load_all()
            if b"noflush" in options:
                self._keep_present_data(source.loader, b"merge" in options)
            source.install()
        except (OSError, LoadError, CorruptData) as error:
            self._engine.host.log.warning(str(error))
            raise CommandError(
                "ERR Error trying to load the RDB dump, check server logs."
            ) from None
        if b"nosave" in options and self._aof.enabled:
            self._aof.restart_from_memory()
        self._engine.host.log.notice("DB reloaded by DEBUG RELOAD")
        return OK

    def _keep_present_data(self, loaded: RdbLoader, may_overlap: bool) -> None:
        present = self._persistence.dataset.libraries.sources()
        if may_overlap:
            present = [source for source in present if source not in loaded.libraries]
        loaded.libraries += present
        for db, target in zip(self._engine.keyspace.dbs, loaded.stores, strict=True):
            store = db.store
            for at in range(store.size()):
                key, value, stamp = store.key_at(at), store.value_at(at), store.table.stamp_at(at)
                if not target.load(key, value, store.deadline_at(at), stamp) and not may_overlap:
                    raise CorruptData("A key of the RDB file exists already")

    def _loadaof(self, call: Call, argv: list[bytes]) -> Reply:
        self._refuse_while_loading()
        if self._aof.enabled and not (self._aof.complete and self._aof.writer.settle()):
            raise CommandError("ERR The append only file is not complete yet")
        dataset = self._persistence.dataset
        try:
            self._aof.folder.read()
            source = AofSource(self._engine, dataset, self._aof.folder.paths())
        except (OSError, CorruptData) as error:
            raise CommandError(f"ERR Can't open the append only file: {error}") from None
        propagation = self._engine.keyspace.propagation
        propagation.suspended = True
        dataset.clear()
        try:
            source.load_all()
        except LoadError as damage:
            raise Fatal(str(damage)) from None
        propagation.suspended = False
        self._snapshots.forget_changes()
        self._engine.host.log.notice("Append Only File loaded by DEBUG LOADAOF")
        return OK

    def _refuse_while_loading(self) -> None:
        if self._persistence.loading.source is not None:
            raise CommandError("LOADING Redis is loading the dataset in memory")

    def _skip_checksums(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) != 3:
            raise bad_subcommand(argv)
        self._persistence.dataset.verifies_checksums = parse_int(argv[2]) == 0
        return OK
