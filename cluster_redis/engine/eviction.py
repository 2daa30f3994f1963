"""Keeping within `maxmemory`."""

from bisect import insort
from typing import Final

from mypy_extensions import i64

from cluster_redis.engine.admission import STAGE_MEMORY, Guard
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import DENY_OOM
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.db import Db
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.reply import Error
from cluster_redis.values.base import NO_DEADLINE

_OUT_OF_MEMORY: Final = Error("OOM command not allowed when used memory > 'maxmemory'.")
_POOL_SIZE: Final = 16
_KEYS_BETWEEN_CLOCK_READS: Final = 16


class Eviction(Guard):
    """Before each command, evicts the stalest of sampled keys, as Redis does."""

    def __init__(self, engine: Engine) -> None:
        self.out_of_memory = False  # As it was when the outermost command was admitted.
        self._engine = engine
        self._config = engine.config
        self._view = engine.keyspace.view
        self._pool: list[tuple[int, int, bytes]] = []  # Staleness, database and key, rising.
        self._next_db = 0
        self._is_continuing = False
        self._configure()
        engine.config.on_change(self._configure, "maxmemory", "maxmemory-policy")

    def _configure(self) -> None:
        config = self._config
        self._view.by_frequency = config.maxmemory_policy.endswith("lfu")
        self._view.by_modification = config.maxmemory_policy.endswith("lrm")
        self._pool = []
        self.out_of_memory = False
        self._engine.admission.set(STAGE_MEMORY, self if config.maxmemory else None)
        if config.maxmemory:
            self._continue_soon()

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        if self._view.depth == 0:
            self.out_of_memory = self._is_over() and not self._make_room()
        return _OUT_OF_MEMORY if self.out_of_memory and call.flags & DENY_OOM else None

    def _is_over(self) -> bool:
        return 0 < self._config.maxmemory < self._engine.memory.used()

    def _make_room(self) -> bool:
        """False if there is nothing left to evict. Work past the time limit is put off."""
        engine, view = self._engine, self._view
        if view.writes_paused or engine.keyspace.propagation.suspended:
            return True
        if view.is_replica and self._config.replica_ignore_maxmemory:
            return True
        if self._config.maxmemory_policy == "noeviction":
            return False
        clock = engine.host.clock
        started_us = clock.wall_us()
        evicted = 0
        succeeded = True
        while succeeded and self._is_over():
            succeeded = self._evict_one()
            evicted += 1
            checks_time = evicted % _KEYS_BETWEEN_CLOCK_READS == 0
            if checks_time and clock.wall_us() - started_us > self._time_limit_us():
                self._continue_soon()
                break
        engine.executor.end_step(atomic=False)
        engine.reports.latency("eviction-cycle", (clock.wall_us() - started_us) // 1000)
        return succeeded

    def _time_limit_us(self) -> int:
        tenacity = self._config.maxmemory_eviction_tenacity
        if tenacity == 100:
            return 1 << 60
        return 50 * tenacity if tenacity <= 10 else int(500 * 1.15 ** (tenacity - 10))

    def _continue_soon(self) -> None:
        if not self._is_continuing:
            self._is_continuing = True
            self._engine.host.clock.call_later(0, self._continue)

    def _continue(self) -> None:
        self._is_continuing = False
        if self._is_over():
            self._engine.executor.read_clock()
            self._make_room()

    def _evict_one(self) -> bool:
        policy = self._config.maxmemory_policy
        volatile = policy.startswith("volatile")
        dbs = [db for db in self._engine.keyspace.dbs if _candidates(db, volatile)]
        if not dbs:
            return False
        if policy.endswith("random"):
            self._next_db += 1
            db = dbs[self._next_db % len(dbs)]
            db.evict_at(self._sample(db, volatile))
        elif policy == "volatile-ttl":
            db = min(dbs, key=_first_deadline)
            db.evict_at(db.store.deadlines.position_in(0))
        else:
            self._evict_stalest(dbs, volatile)
        return True

    def _sample(self, db: Db, volatile: bool) -> i64:
        pick: i64 = int(self._engine.host.random.random() * _candidates(db, volatile))
        return db.store.deadlines.position_in(pick) if volatile else pick

    def _staleness(self, db: Db, at: i64) -> int:
        stamp = db.store.table.stamp_at(at)
        view = self._view
        return -view.frequency(stamp) if view.by_frequency else view.idle_seconds(stamp)

    def _evict_stalest(self, dbs: list[Db], volatile: bool) -> None:
        pool = self._pool
        while True:
            for db in dbs:
                for _ in range(self._config.maxmemory_samples):
                    at = self._sample(db, volatile)
                    staleness = self._staleness(db, at)
                    if len(pool) < _POOL_SIZE or staleness > pool[0][0]:
                        insort(pool, (staleness, db.index, db.store.key_at(at)))
            del pool[:-_POOL_SIZE]
            while pool:
                staleness, index, key = pool.pop()
                db = self._engine.keyspace.dbs[index]
                at = db.store.table.find(key)
                # Since it was sampled, the key may have been deleted, used or made persistent.
                if at == ABSENT or self._staleness(db, at) < staleness:
                    continue
                if not volatile or db.store.deadline_at(at) != NO_DEADLINE:
                    db.evict_at(at)
                    return


def _candidates(db: Db, volatile: bool) -> int:
    return db.store.deadlines.size if volatile else db.size()


def _first_deadline(db: Db) -> int:
    return db.store.deadline_at(db.store.deadlines.position_in(0))
