"""All that a data command may touch."""

from random import Random
from typing import final

from mypy_extensions import i64

from cluster_redis.config.settings import Config
from cluster_redis.engine.client import CLIENT_NO_BLOCKING, CLIENT_OBEYED, Client
from cluster_redis.keyspace.db import Db
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.keyspace.propagation import TO_ALL
from cluster_redis.values.base import Stored


@final
class Call:
    """One client's view of the node. It is reused from command to command."""

    def __init__(self, client: Client, keyspace: Keyspace, config: Config, random: Random) -> None:
        self.client = client
        self.keyspace = keyspace
        self.config = config
        self.random = random
        self.flags: i64 = 0  # Of the command being admitted; for EXEC, of all that it would run.
        self.slot: i64 = -1  # Of the command's keys, once cluster routing has found it.
        self.replicated = False  # The handler has said what replicas should run.
        self.rerun = False  # The command has blocked before.
        self._view = keyspace.view

    @property
    def db(self) -> Db:
        return self.client.db

    @property
    def now_ms(self) -> int:
        """The data clock, which stands still for a whole command, transaction or script."""
        return self._view.now_ms

    @property
    def resp3(self) -> bool:
        return self.client.protocol == 3

    @property
    def from_primary(self) -> bool:
        """The command already ran elsewhere (on the master, or before a restart)."""
        return self.client.flags & CLIENT_OBEYED != 0

    @property
    def may_block(self) -> bool:
        return not self.client.flags & CLIENT_NO_BLOCKING and self._view.depth <= 1

    def changed(
        self,
        key: bytes,
        value: Stored,
        event: bytes,
        count: int = 1,
        subkeys: list[bytes] | None = None,
    ) -> None:
        """See `Db.changed`."""
        self.client.db.changed(key, value, event, count, subkeys)

    def replicate_as(self, argv: list[bytes], to: int = TO_ALL) -> None:
        """Send this to replicas and the AOF in place of the command. It may be called again."""
        self.replicated = True
        client = self.client
        self.keyspace.propagation.emit(client.db.index, argv, to & client.propagate_to)

    def replicate_nothing(self) -> None:
        self.replicated = True
