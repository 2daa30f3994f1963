"""Expires the keys that clients gave a writable replica, which its master knows nothing of."""

from itertools import islice
from typing import Final

from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.journal import KeyListener
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.values.base import NO_DEADLINE

_KEYS_PER_TICK: Final = 2000


class LocalExpiry(KeyListener):
    def __init__(self, engine: Engine) -> None:
        self.tracked: dict[tuple[int, bytes], None] = {}  # Longest unvisited first.
        self._keyspace = engine.keyspace
        self._executor = engine.executor
        engine.cron.every_tick(self._tick)

    def arrange(self, is_replica: bool, is_writable: bool) -> None:
        if is_replica and is_writable:
            self._keyspace.journal.listen(self)
        else:
            self._keyspace.journal.unlisten(self)
        if not is_replica:
            self.tracked = {}

    def on_change(self, db_index: int, key: bytes) -> None:
        keyspace = self._keyspace
        if keyspace.view.from_primary or keyspace.dbs[db_index].deadline(key) == NO_DEADLINE:
            self.tracked.pop((db_index, key), None)
        else:
            self.tracked[db_index, key] = None

    def on_flush(self) -> None:
        self.tracked = {}

    def _tick(self) -> None:
        if not self.tracked or self._keyspace.view.writes_paused:
            return
        self._executor.read_clock()
        for place in list(islice(self.tracked, _KEYS_PER_TICK)):
            del self.tracked[place]
            db, key = self._keyspace.dbs[place[0]], place[1]
            at = db.store.table.find(key)
            if at != ABSENT and db.is_expired_at(at):
                db.expire_at(at, key)
            elif at != ABSENT and db.store.deadline_at(at) != NO_DEADLINE:
                self.tracked[place] = None
        self._executor.end_step(atomic=False)
