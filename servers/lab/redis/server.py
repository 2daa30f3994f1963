"""One Redis master, with replicas if asked for."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from servers.lab.arguments import require_at_least
from servers.lab.errors import LabError, NotYet
from servers.lab.redis.node import RedisNode
from servers.lab.redis.topology import RedisTopology
from servers.lab.topology import Seat, Settings

if TYPE_CHECKING:
    import redis


class RedisServer(RedisTopology):
    """`config` holds redis.conf directives. `port` is the master's; replicas take the next."""

    def __init__(
        self,
        replicas: int = 0,
        config: Settings | None = None,
        *,
        port: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        real: bool | Sequence[bool] = False,
    ) -> None:
        require_at_least(0, replicas=replicas)
        super().__init__({"replicas": replicas}, config, port, folder, real)
        self._replica_count = replicas

    @property
    def master(self) -> RedisNode:
        """The node that started as master."""
        return self.nodes[0]

    @property
    def replicas(self) -> list[RedisNode]:
        return self.nodes[1:]

    @property
    def host(self) -> str:
        return self.master.host

    @property
    def port(self) -> int:
        return self.master.port

    @property
    def url(self) -> str:
        credentials = f":{quote(self.password, safe='')}@" if self.password else ""
        return f"redis://{credentials}{self.master.address}"

    def client(self, **options: Any) -> "redis.Redis":
        """A `redis.Redis` on the master."""
        return self.master.client(**options)

    def add_node(self) -> RedisNode:
        """Add a replica, and return it once it has caught up."""
        node = self._add_node("redis", [0])
        self._write_config(node, {}, self.master)
        node.launch()
        node.wait_started()
        self.wait_healthy()
        return node

    def remove_node(self, replica: RedisNode) -> None:
        if replica not in self.replicas:
            raise LabError(f"{replica.name} is not a replica of this server")
        self._retire(replica)

    def _seats(self) -> list[Seat]:
        return [(f"redis-{n + 1}", [0], self._port_at(n)) for n in range(1 + self._replica_count)]

    def _configure(self) -> None:
        for node in self.nodes:
            self._write_config(node, {}, None if node is self.master else self.master)

    def _check_healthy(self) -> None:
        if not self._awake():
            raise NotYet("no node is awake")
        by_port = {str(node.port): node for node in self.nodes}
        for node in self._awake():
            info = node.info("replication", "persistence")
            if info["loading"] != "0":
                raise NotYet(f"{node.name} is loading its data")
            if info.get("master_port") in by_port:
                self._check_following(node, by_port[info["master_port"]])
