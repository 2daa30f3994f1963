"""A Redis master and its replicas, watched by Sentinels."""

import os
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final

from servers.lab.arguments import require_at_least
from servers.lab.errors import NotYet, expect
from servers.lab.redis.config_file import directives
from servers.lab.redis.node import RedisNode
from servers.lab.redis.topology import RedisTopology
from servers.lab.topology import Seat, Settings
from servers.lab.waiting import DEFAULT_TIMEOUT, wait_for

if TYPE_CHECKING:
    import redis

_SENTINEL_PORT_DISTANCE: Final = 20_000
_MONITOR_DEFAULTS: Final = {"down-after-milliseconds": 2000, "failover-timeout": 5000}


def _record(flat: list[bytes]) -> dict[str, str]:
    words = [word.decode() for word in flat]
    return dict(zip(words[::2], words[1::2], strict=True))


class RedisSentinel(RedisTopology):
    """`config` is for the servers; `sentinel_config` holds the per-master Sentinel options."""

    def __init__(
        self,
        replicas: int = 2,
        sentinels: int = 3,
        config: Settings | None = None,
        sentinel_config: Settings | None = None,
        *,
        service: str = "mymaster",
        quorum: int | None = None,
        port: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        real: bool | Sequence[bool] = False,
    ) -> None:
        require_at_least(0, replicas=replicas)
        require_at_least(1, sentinels=sentinels)
        shape = {"replicas": replicas, "sentinels": sentinels, "service": service, "quorum": quorum}
        super().__init__(shape, config, port, folder, real)
        self.service = service
        self._counts = (1 + replicas, sentinels)
        self._quorum = quorum or sentinels // 2 + 1
        self._monitor_options = {**_MONITOR_DEFAULTS, **(sentinel_config or {})}

    @property
    def sentinels(self) -> list[RedisNode]:
        return [node for node in self.nodes if node.is_sentinel]

    @property
    def addresses(self) -> list[tuple[str, int]]:
        """Of the Sentinels, as `redis.Sentinel` takes them."""
        return [(node.host, node.port) for node in self.sentinels]

    def master(self) -> RedisNode:
        """The node that most Sentinels name as master."""
        votes: Counter[str] = Counter()
        for sentinel in self.sentinels:
            with suppress(NotYet):
                votes[self._named_master(sentinel)] += 1
        expect(votes, "no Sentinel answers")
        return self.node(votes.most_common(1)[0][0])

    def replicas(self) -> list[RedisNode]:
        master = self.master()
        return [node for node in self._data_nodes() if node is not master]

    def client(self, **options: Any) -> "redis.Redis":
        """A `redis.Redis` that finds the master through the Sentinels, and follows failovers."""
        import redis

        watching = {"password": self.password, "socket_timeout": 1}
        sentinel: Any = redis.Sentinel(self.addresses, sentinel_kwargs=watching)
        client: redis.Redis = sentinel.master_for(
            self.service, **{"password": self.password, **options}
        )
        self._site.client_closers += [client.close, *(link.close for link in sentinel.sentinels)]
        return client

    def wait_for_failover(self, master: RedisNode, timeout: float = DEFAULT_TIMEOUT) -> RedisNode:
        """Wait until another node has replaced `master`, and return it."""

        def successor() -> RedisNode:
            named = self.master()
            expect(named is not master, f"the Sentinels still name {master.name}")
            expect(named.call("ROLE")[0] == b"master", f"{named.name} is not promoted yet")
            for node in self._reachable_from(named):
                if node.is_sentinel:
                    agrees = self._named_master(node) == str(named.port)
                    expect(agrees, f"{node.name} does not name {named.name} yet")
            return named

        return wait_for(f"a failover from {master.name}", successor, timeout)

    def add_node(self) -> RedisNode:
        """Add a replica, and return it once it has caught up and the Sentinels know it."""
        master = self.master()
        node = self._add_node("redis", [0])
        self._write_config(node, {}, master)
        node.launch()
        node.wait_started()
        self.wait_healthy()
        return node

    def remove_node(self, replica: RedisNode) -> None:
        expect(replica in self.replicas(), f"{replica.name} is not a replica")
        self._retire(replica)

    def _named_master(self, sentinel: RedisNode) -> str:
        address = sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.service)
        expect(address, f"{sentinel.name} does not monitor {self.service}")
        return str(int(address[1]))

    def _seats(self) -> list[Seat]:
        servers, sentinels = self._counts
        seats: list[Seat] = [(f"redis-{n + 1}", [0], self._port_at(n)) for n in range(servers)]
        for n in range(sentinels):
            seats.append((f"sentinel-{n + 1}", [0], self._port_at(_SENTINEL_PORT_DISTANCE + n)))
        return seats

    def _configure(self) -> None:
        master = self._data_nodes()[0]
        for node in self._data_nodes():
            self._write_config(node, {}, None if node is master else master)
        ids = {node: secrets.token_hex(20) for node in self.sentinels}
        for node in self.sentinels:
            self._write_sentinel_config(node, ids)

    def _launch_order(self) -> list[list[RedisNode]]:
        # A Sentinel that starts first tries a failover, and then rests before it may try again.
        return [self._data_nodes(), self.sentinels]

    def _write_sentinel_config(self, node: RedisNode, ids: dict[RedisNode, str]) -> None:
        own: dict[str, object] = {"bind": node.host, "port": node.port, "dir": node.data_folder}
        options = dict(self._monitor_options)
        if self.password:
            own["requirepass"] = options["auth-pass"] = self.password
        resumes = node.config_path.exists()
        memory = self._memory_of(node) if resumes else self._first_memory(node, ids)
        tuning = [[name, self.service, value] for name, value in options.items()]
        node.write_config(directives(own) + memory + directives({"sentinel": tuning}))

    def _memory_of(self, sentinel: RedisNode) -> str:
        """What it has written into its own file, less the options that each start gives anew."""
        given = [[name, self.service] for name in ("auth-pass", *self._monitor_options)]
        return "".join(
            line
            for line in sentinel.config_path.read_text().splitlines(keepends=True)
            if line.startswith("sentinel ") and line.replace('"', "").split()[1:3] not in given
        )

    def _first_memory(self, node: RedisNode, ids: dict[RedisNode, str]) -> str:
        master, *replicas = self._data_nodes()
        lines: list[list[object]] = [
            ["myid", ids[node]],
            ["monitor", self.service, master.host, master.port, self._quorum],
        ]
        # Listed from the start, since discovering each other would take them seconds.
        lines += [["known-replica", self.service, peer.host, peer.port] for peer in replicas]
        lines += [
            ["known-sentinel", self.service, peer.host, peer.port, peer_id]
            for peer, peer_id in ids.items()
            if peer is not node
        ]
        return directives({"sentinel": lines})

    def _check_healthy(self) -> None:
        master = self.master()
        expect(master.call("ROLE")[0] == b"master", f"{master.name} is not a master")
        others = [node for node in self._awake() if node is not master]
        for node in others:
            if node.is_sentinel:
                self._check_watching(node, master, [peer for peer in others if peer is not node])
            else:
                self._check_following(node, master)

    def _check_watching(
        self, sentinel: RedisNode, master: RedisNode, peers: list[RedisNode]
    ) -> None:
        asked = [("SENTINEL", kind, self.service) for kind in ("MASTER", "REPLICAS", "SENTINELS")]
        named, replicas, sentinels = sentinel.call_all(asked)
        records = {int(record["port"]): record for record in map(_record, replicas + sentinels)}
        records[int(_record(named)["port"])] = _record(named)
        for node in [master, *peers]:
            self._check_joined(sentinel, node)
            role = "master" if node is master else "sentinel" if node.is_sentinel else "slave"
            record = records.get(node.port, {"flags": "unknown"})
            expect(record["flags"] == role, f"{sentinel.name} has {node.name} as {record['flags']}")
            expect(record["runid"], f"{sentinel.name} has not heard from {node.name}")

    def _settings(self) -> object:
        # A Sentinel writes every other change into its file. It may reorder the lines.
        files = [sorted(node.config_path.read_bytes().splitlines()) for node in self.sentinels]
        return super()._settings(), files, [node.call("ACL", "LIST") for node in self.sentinels]
