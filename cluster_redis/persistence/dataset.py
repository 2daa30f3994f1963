"""Everything that a snapshot holds: the keys, the functions and the replication position."""

from collections.abc import Callable

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.persistence.libraries import Libraries
from cluster_redis.persistence.position import Position
from cluster_redis.persistence.rdb.load import RdbLoader
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.save import Contents
from cluster_redis.text.numbers import format_int
from servers.core.clock import Clock


class Dataset:
    def __init__(
        self, keyspace: Keyspace, libraries: Libraries, config: Config, clock: Clock
    ) -> None:
        self.keyspace = keyspace
        self.libraries = libraries
        self.position: Callable[[], Position] = lambda: Position()  # Replication supplies it.
        self.verifies_checksums = True
        self.keys_loaded = 0  # Of the latest snapshot, as is the next.
        self.keys_expired = 0
        self._config = config
        self._clock = clock

    def contents(self, with_position: bool = True) -> Contents:
        """A live view, to be written at once or in a background job."""
        self._read_clock()
        fields = {
            b"ctime": format_int(self._clock.wall_ms() // 1000),
            b"used-mem": format_int(self.keyspace.memory()),
        }
        if with_position:
            fields.update(self.position().as_fields())
        return Contents(self.keyspace.dbs, self.libraries.sources(), fields)

    def loader(self, reader: RdbReader, drop_expired: bool = False) -> RdbLoader:
        now_ms = self._read_clock()
        loader = RdbLoader(reader, self.keyspace, self._config, now_ms if drop_expired else 0)
        loader.verifies = self._config.rdbchecksum and self.verifies_checksums
        return loader

    def install(self, loaded: RdbLoader) -> None:
        """Replace everything, or raise `CorruptData` and nothing."""
        self.libraries.replace(loaded.libraries)
        self.keyspace.replace(loaded.stores)
        self.keys_loaded = self.keyspace.size()
        self.keys_expired = len(loaded.expired)

    def clear(self) -> None:
        self.libraries.replace([])
        self.keyspace.replace([self.keyspace.new_store() for _ in self.keyspace.dbs])

    def _read_clock(self) -> int:
        view = self.keyspace.view
        if view.depth == 0:
            view.now_ms = self._clock.data_ms()
        return view.now_ms
