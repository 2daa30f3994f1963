"""A bare connection, for tests of the exact bytes that a server sends."""

import socket

import hiredis

_INCOMPLETE = object()


class Wire:
    """`wire("SET k v")` or `wire("SET", key, value)` returns one reply, unparsed."""

    def __init__(self, node):
        self.socket = socket.create_connection((node.host, node.port), timeout=30)
        self._file = self.socket.makefile("rb")

    def __call__(self, *words):
        self.send(*words)
        return self.read()

    def send(self, *words):
        self.socket.sendall(hiredis.pack_command(words if words[1:] else tuple(words[0].split())))

    def read(self):
        """The next reply, or no bytes if the server has closed the connection."""
        reader = hiredis.Reader(notEnoughData=_INCOMPLETE)
        reply = b""
        while line := self._file.readline():
            reply += line
            reader.feed(line)
            if reader.gets() is not _INCOMPLETE:
                break
        return reply

    def close(self):
        self._file.close()
        self.socket.close()
