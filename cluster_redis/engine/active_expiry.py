"""Deleting expired keys and hash fields that nobody reads, in slices too short to notice."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.db import Db
from cluster_redis.resp.errors import bad_subcommand
from cluster_redis.resp.reply import OK, Reply

_BATCH: Final = 64
_SLICE_US: Final = 1000  # For each unit of `active-expire-effort`.
_REST_MS: Final = 1


class ActiveExpiry:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._keyspace = engine.keyspace
        self._enabled = True
        self._is_behind = False
        self._first_db = 0
        engine.cron.every_tick(self._on_tick)
        engine.reports.add_debug(
            "SET-ACTIVE-EXPIRE <0|1>", "With 0, keys expire only when used.", self._switch
        )

    def _switch(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) != 3:
            raise bad_subcommand(argv)
        self._enabled = argv[2] != b"0"
        return OK

    def _on_tick(self) -> None:
        if not self._is_behind:
            self._run_slice()

    def _run_slice(self) -> None:
        engine, keyspace = self._engine, self._keyspace
        self._is_behind = False
        view = keyspace.view
        if not self._enabled or view.is_replica or view.writes_paused:
            return
        if keyspace.propagation.suspended:
            return
        clock = engine.host.clock
        started_us = clock.wall_us()
        end_us = started_us + _SLICE_US * engine.config.active_expire_effort
        engine.executor.read_clock()
        dbs = keyspace.dbs
        for db in dbs[self._first_db :] + dbs[: self._first_db]:
            while not self._is_behind and self._expire_batch(db):
                engine.executor.end_step(atomic=False)
                self._is_behind = not started_us <= clock.wall_us() < end_us
                self._first_db = (db.index + 1) % len(dbs)
        spent_us = max(clock.wall_us() - started_us, 0)
        keyspace.stats.expire_cycle_cpu_us += spent_us
        engine.reports.latency("expire-cycle", spent_us // 1000)
        if self._is_behind:
            keyspace.stats.expired_time_cap_reached_count += 1
            clock.call_later(_REST_MS, self._run_slice)

    def _expire_batch(self, db: Db) -> bool:
        """False if nothing was due."""
        deadlines = db.store.deadlines
        count = 0
        while count < _BATCH and deadlines.size and db.is_expired_at(deadlines.position_in(0)):
            at = deadlines.position_in(0)
            db.expire_at(at, db.store.key_at(at))
            count += 1
        self._keyspace.stats.expired_keys_active += count
        return self._expire_members(db) or count > 0

    def _expire_members(self, db: Db) -> bool:
        now_ms = db.view.now_ms
        key = db.store.key_with_due_members(now_ms)
        if key is None:
            return False
        value = db.peek(key)
        if value is None or isinstance(value, bytes):
            return True
        members = value.expire_members(now_ms, _BATCH)
        if members:
            self._keyspace.stats.expired_subkeys_active += len(members)
            db.members_expired(key, value, members)
            return True
        db.store.recount(key, value)
        return db.store.key_with_due_members(now_ms) != key
