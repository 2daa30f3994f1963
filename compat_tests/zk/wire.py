"""A bare ZooKeeper client, for what client libraries hide or will not send."""

import socket
import struct
from typing import NamedTuple

CREATE, DELETE, EXISTS, GET_DATA, SET_DATA, GET_ACL, SET_ACL, GET_CHILDREN, SYNC = range(1, 10)
PING, GET_CHILDREN2, CHECK, MULTI, CREATE2, RECONFIG, CHECK_WATCHES = range(11, 18)
REMOVE_WATCHES, CREATE_CONTAINER, DELETE_CONTAINER, CREATE_TTL, MULTI_READ = range(18, 23)
AUTH, SET_WATCHES, SASL, GET_EPHEMERALS, COUNT_DESCENDANTS, SET_WATCHES2 = range(100, 106)
ADD_WATCH, WHO_AM_I, CLOSE_SESSION = 106, 107, -11

PERSISTENT, EPHEMERAL, SEQUENTIAL, EPHEMERAL_SEQUENTIAL, CONTAINER, TTL, TTL_SEQUENTIAL = range(7)
CREATED, DELETED, CHANGED, CHILDREN_CHANGED = range(1, 5)
OPEN = [(31, "world", "anyone")]


def int32(value):
    return struct.pack(">i", value)


def int64(value):
    return struct.pack(">q", value)


def string(value):
    if value is None:
        return int32(-1)
    raw = value.encode() if isinstance(value, str) else value
    return int32(len(raw)) + raw


def strings(values):
    return int32(len(values)) + b"".join(map(string, values))


def acl_list(entries):
    parts = (int32(granted) + string(scheme) + string(name) for granted, scheme, name in entries)
    return int32(len(entries)) + b"".join(parts)


class Request(NamedTuple):
    opcode: int
    body: bytes = b""

    def frame(self, xid):
        return string(int32(xid) + int32(self.opcode) + self.body)


def create(path, data=b"", mode=PERSISTENT, acl=OPEN, opcode=CREATE, ttl=None):
    body = string(path) + string(data) + acl_list(acl) + int32(mode)
    return Request(opcode, body) if ttl is None else Request(CREATE_TTL, body + int64(ttl))


def container(path):
    return create(path, mode=CONTAINER, opcode=CREATE_CONTAINER)


def delete(path, version=-1):
    return Request(DELETE, string(path) + int32(version))


def check(path, version):
    return Request(CHECK, string(path) + int32(version))


def set_data(path, data, version=-1):
    return Request(SET_DATA, string(path) + string(data) + int32(version))


def set_acl(path, acl, version=-1):
    return Request(SET_ACL, string(path) + acl_list(acl) + int32(version))


def read(opcode, path, watch=False):
    return Request(opcode, string(path) + bytes([watch]))


def add_watch(path, recursive):
    return Request(ADD_WATCH, string(path) + int32(recursive))


def set_watches(zxid, *lists):
    return Request(
        SET_WATCHES if len(lists) == 3 else SET_WATCHES2,
        int64(zxid) + b"".join(map(strings, lists)),
    )


def add_auth(scheme, proof):
    return Request(AUTH, int32(0) + string(scheme) + string(proof))


def multi(*parts, opcode=MULTI):
    body = b"".join(int32(part.opcode) + b"\0" + int32(-1) + part.body for part in parts)
    return Request(opcode, body + int32(-1) + b"\1" + int32(-1))


def connect_frame(timeout_ms=30_000, session=0, password=bytes(16), zxid=0, read_only=False):
    head = struct.pack(">iqiq", 0, zxid, timeout_ms, session)
    return string(head + string(password) + bytes([read_only]))


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    owner: int
    size: int
    children: int
    pzxid: int


class Cursor:
    def __init__(self, data):
        self.data = data
        self.position = 0

    def unpack(self, layout):
        values = struct.unpack_from(">" + layout, self.data, self.position)
        self.position += struct.calcsize(">" + layout)
        return values

    def int32(self):
        return self.unpack("i")[0]

    def buffer(self):
        size = self.int32()
        return None if size < 0 else self.unpack(f"{size}s")[0]

    def text(self):
        return (self.buffer() or b"").decode()

    def each(self, read_one):
        return [read_one() for _ in range(self.int32())]

    def stat(self):
        return Stat(*self.unpack("4q3iq2iq"))

    def value(self, opcode):
        """A successful reply's body. Lists whose order ZooKeeper leaves open are sorted."""
        if opcode in (CREATE, SYNC):
            return self.text()
        if opcode in (CREATE2, CREATE_CONTAINER, CREATE_TTL):
            return self.text(), self.stat()
        if opcode in (EXISTS, SET_DATA, SET_ACL):
            return self.stat()
        if opcode in (GET_DATA, RECONFIG):
            return self.buffer(), self.stat()
        if opcode in (GET_CHILDREN, GET_EPHEMERALS):
            return sorted(self.each(self.text))
        if opcode == GET_CHILDREN2:
            return sorted(self.each(self.text)), self.stat()
        if opcode == GET_ACL:
            return self.each(lambda: (self.int32(), self.text(), self.text())), self.stat()
        if opcode == WHO_AM_I:
            return sorted(self.each(lambda: (self.text(), self.text())))
        if opcode in (COUNT_DESCENDANTS, ADD_WATCH, -1):
            return self.int32()
        if opcode in (MULTI, MULTI_READ):
            results = []
            while not (header := self.unpack("i?i"))[1]:
                results.append((header[0], self.value(header[0])))
            return results
        return self.buffer() if opcode == SASL else None


class Event(NamedTuple):
    kind: int
    path: str


class Reply(NamedTuple):
    xid: int
    zxid: int
    error: int
    value: object


class Session:
    """Speaks over any transport that can `write` and `read(size)`, which is short at the end."""

    def __init__(self, transport, **connect):
        self.transport = transport
        self.events = []
        self._xid = 0
        self._awaited = []
        transport.write(connect_frame(**connect))
        cursor = Cursor(self._frame())
        _, self.timeout_ms, self.id = cursor.unpack("iiq")
        self.password = cursor.buffer()
        (self.read_only,) = cursor.unpack("?")

    def send(self, *requests):
        frames = []
        for request in requests:
            self._xid += 1
            self._awaited.append((self._xid, request.opcode))
            frames.append(request.frame(self._xid))
        self.transport.write(b"".join(frames))

    def receive(self):
        """The next event or reply."""
        cursor = Cursor(self._frame())
        xid, zxid, error = cursor.unpack("iqi")
        if xid == -1:
            kind, _ = cursor.unpack("ii")
            return Event(kind, cursor.text())
        wanted, opcode = self._awaited.pop(0)
        assert xid == (-2 if opcode == PING else wanted), "a reply came out of order"
        value = None if error else cursor.value(opcode)
        assert error or cursor.position == len(cursor.data), "a reply has bytes left over"
        return Reply(xid, zxid, error, value)

    def reply(self):
        while isinstance(message := self.receive(), Event):
            self.events.append(message)
        return message

    def call(self, request):
        self.send(request)
        return self.reply()

    def ask(self, request):
        """The value of a request that must succeed."""
        reply = self.call(request)
        assert reply.error == 0, reply
        return reply.value

    def take_events(self):
        """The events of all writes that have been acknowledged to anyone."""
        self.ask(Request(SYNC, string("/")))
        events, self.events = self.events, []
        return events

    def is_closed(self):
        """Waits for the server's next move."""
        return self.transport.read(1) == b""

    def _frame(self):
        prefix = self.transport.read(4)
        if len(prefix) < 4:
            raise ConnectionError("the server closed the connection")
        return self.transport.read(struct.unpack(">i", prefix)[0])


class Socket:
    def __init__(self, node):
        self.socket = socket.create_connection((node.host, node.port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self.socket.makefile("rb")

    def write(self, data):
        self.socket.sendall(data)

    def read(self, size):
        try:
            return self._stream.read(size)
        except ConnectionResetError:
            return b""

    def close(self):
        self._stream.close()
        self.socket.close()
