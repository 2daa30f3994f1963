"""A client that keeps what client libraries discard: the exact type of each reply."""

import socket
from typing import NamedTuple

AGGREGATES = "*~%>"


class Reply(NamedTuple):
    kind: str  # The type byte.
    body: bytes | tuple | None  # A map's body is flat: key, value, key, value.

    def __repr__(self):
        return f"{self.kind}{list(self.body) if self.is_aggregate else self.body!r}"

    @property
    def is_aggregate(self):
        return isinstance(self.body, tuple)


class Connection:
    def __init__(self, port, protocol=2):
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        if protocol == 3:
            self.call(b"HELLO", b"3")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._input.close()
        self._socket.close()

    def send(self, commands):
        parts = []
        for command in commands:
            parts.append(b"*%d\r\n" % len(command))
            parts.extend(b"$%d\r\n%b\r\n" % (len(word), word) for word in command)
        self._socket.sendall(b"".join(parts))

    def read(self):
        line = self._input.readline()
        if not line:
            raise ConnectionError("the server closed the connection")
        kind, text = chr(line[0]), line[1:-2]
        if kind not in AGGREGATES + "$=!":
            return Reply(kind, text)
        size = int(text)
        if size < 0:
            return Reply(kind, None)
        if kind in AGGREGATES:
            return Reply(kind, tuple(self.read() for _ in range(size * (2 if kind == "%" else 1))))
        return Reply(kind, self._input.read(size + 2)[:-2])

    def call_all(self, commands):
        self.send(commands)
        return [self.read() for _ in commands]

    def call(self, *command):
        return self.call_all([command])[0]
