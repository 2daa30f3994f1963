"""One Redis process, and the lab's own connection to it."""

import selectors
import socket
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import hiredis

from servers.lab.errors import NotYet
from servers.lab.node import Node
from servers.lab.programs import our_server, real_redis
from servers.lab.site import Site
from servers.lab.status import NodeStatus

if TYPE_CHECKING:
    import redis

Word: TypeAlias = str | bytes | int


class RedisNode(Node):
    def __init__(
        self, site: Site, name: str, ports: list[int], real: bool, password: str | None
    ) -> None:
        super().__init__(site, name, ports, real)
        self.password = password
        self.is_sentinel = name.startswith("sentinel")
        self._connection: socket.socket | None = None
        self._reader = hiredis.Reader()
        self._lock = threading.RLock()

    @property
    def config_path(self) -> Path:
        return self.folder / ("sentinel.conf" if self.is_sentinel else "redis.conf")

    def client(self, **options: Any) -> "redis.Redis":
        """A `redis.Redis` for this node alone."""
        import redis

        client = redis.Redis(self.host, self.port, **{"password": self.password, **options})
        self._site.client_closers.append(client.close)
        return client

    def call(self, *words: Word) -> Any:
        """Run one command on the lab's connection. Strings in the reply are bytes."""
        return self.call_all([words])[0]

    def call_all(self, commands: Sequence[Sequence[Word]]) -> list[Any]:
        with self._lock:
            try:
                replies = self._exchange(commands)
            except OSError as error:
                self._forget_connections()
                raise NotYet(f"{self.name} does not answer: {error}") from None
        for command, reply in zip(commands, replies, strict=True):
            if isinstance(reply, hiredis.ReplyError):
                raise NotYet(f"{self.name} answers {command[0]!s} with: {reply}")
        return replies

    def info(self, *sections: str) -> dict[str, str]:
        return parse_fields(self.call("INFO", *sections))

    def _exchange(self, commands: Sequence[Sequence[Word]]) -> list[Any]:
        if not self.awake or self._was_dropped():
            self._forget_connections()
        greeting: list[Sequence[Word]] = []
        if self._connection is None:
            self._connection = self.dial()
            self._reader = hiredis.Reader()
            greeting = [("AUTH", self.password)] if self.password else []
        requests = [hiredis.pack_command(cast(Any, tuple(w))) for w in [*greeting, *commands]]
        self._connection.sendall(b"".join(requests))
        return [self._read_reply(self._connection) for _ in requests][len(greeting) :]

    def _was_dropped(self) -> bool:
        """Nothing is owed on an idle connection, so anything to read is its close."""
        return self._connection is not None and _is_readable(self._connection)

    def _read_reply(self, connection: socket.socket) -> Any:
        while (reply := self._reader.gets()) is False:
            data = connection.recv(65536)
            if not data:
                raise ConnectionResetError("the connection was closed")
            self._reader.feed(data)
        return reply

    def _forget_connections(self) -> None:
        with self._lock:
            if self._connection is not None:
                self.hang_up(self._connection)
            self._connection = None

    def _prepare(self) -> list[str]:
        program = real_redis() if self.real else our_server("cluster_redis")
        return [*program, str(self.config_path), *(["--sentinel"] if self.is_sentinel else [])]

    def _fill_status(self, status: NodeStatus) -> None:
        info = self.info()
        status.operations = int(info["total_commands_processed"])
        if self.is_sentinel:
            status.role = "sentinel"
            return
        status.role = "master" if info["role"] == "master" else "replica"
        status.position = replication_offset(info)
        databases = [text for text in info.values() if text.startswith("keys=")]
        status.entries = sum(
            int(text.partition(",")[0].removeprefix("keys=")) for text in databases
        )
        for name, ports in self._site.ports_by_name.items():
            if str(ports[0]) == info.get("master_port"):
                status.follows = name


def _is_readable(connection: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(0))


def parse_fields(reply: bytes) -> dict[str, str]:
    """The `name:value` lines of INFO and its like."""
    lines = reply.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def replication_offset(info: dict[str, str]) -> int:
    return int(info.get("slave_repl_offset") or info["master_repl_offset"])
