"""All of a node's databases."""

from collections.abc import Callable
from random import Random
from typing import Final, final

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.db import Db
from cluster_redis.keyspace.journal import Journal
from cluster_redis.keyspace.propagation import Propagation
from cluster_redis.keyspace.store import Store
from cluster_redis.keyspace.table import Table
from cluster_redis.keyspace.view import KeyspaceStats, View

_FREED_AT_ONCE: Final = 100_000


@final
class Keyspace:
    """A `Db` keeps its number for good; flushing, swapping and loading replace its `Store`."""

    def __init__(self, config: Config, random: Random) -> None:
        self.view = View(config, random)
        self.journal = Journal()
        self.propagation = Propagation()
        self.stats = KeyspaceStats()
        self.after_flush_all: Callable[[], None] | None = None
        self._retired: list[Table] = []
        self._by_slot = config.cluster_enabled
        self.dbs = [
            Db(index, self.new_store(), self.view, self.journal, self.propagation, self.stats)
            for index in range(1 if config.cluster_enabled else config.databases)
        ]

    def new_store(self) -> Store:
        return Store(self._by_slot)

    def size(self) -> int:
        return sum(db.size() for db in self.dbs)

    def memory(self) -> int:
        total = 0
        for db in self.dbs:
            total += db.store.memory
        return total

    def flush(self, db: Db) -> None:
        self.journal.dirty += db.size()
        self._retire([db])
        self._install([db], [self.new_store()])
        self._announce_flush()

    def flush_all(self) -> None:
        self.journal.dirty += self.size()
        self.replace([self.new_store() for _ in self.dbs])
        if self.after_flush_all is not None:
            self.after_flush_all()

    def replace(self, stores: list[Store]) -> None:
        """Put a loaded data set, one store for each database, in place of the present one.

        The present stores are destroyed.
        """
        self._retire(self.dbs)
        self._install(self.dbs, stores)
        self._announce_flush()

    def swap(self, first: Db, second: Db) -> None:
        self.journal.dirty += 1
        if first is not second:
            self._install([first, second], [second.store, first.store])

    def _retire(self, dbs: list[Db]) -> None:
        self._retired += [db.store.table for db in dbs if db.size() > _FREED_AT_ONCE]

    def free_retired(self) -> None:
        """Free a little of what was flushed: millions of keys at once would stall the node."""
        if self._retired and not self._retired[-1].release(_FREED_AT_ONCE):
            self._retired.pop()

    def _install(self, dbs: list[Db], stores: list[Store]) -> None:
        for db, store in zip(dbs, stores, strict=True):
            for listener in self.journal.listeners:
                listener.before_replace(db.index)
            db.store = store
            for listener in self.journal.listeners:
                listener.after_replace(db.index)

    def _announce_flush(self) -> None:
        for listener in self.journal.listeners:
            listener.on_flush()
