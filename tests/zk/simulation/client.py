"""A ZooKeeper client on the simulated network, which resumes its session as real clients do."""

from collections import deque
from struct import pack, unpack_from
from typing import NamedTuple

from mini_zk import opcodes as op

_EVENT_XID = -1
_PING_XID = -2
_SET_WATCHES_XID = -8
_OPEN_ACL = pack(">ii", 1, 31) + b"\0\0\0\5world\0\0\0\6anyone"


def field(data):
    return pack(">i", -1) if data is None else pack(">i", len(data)) + data


class Reply(NamedTuple):
    zxid: int
    code: int
    body: bytes


def _ignore(*_):
    pass


class Client:
    """A request's `done` gets a `Reply`, or none if the connection is lost first."""

    def __init__(self, sim, timeout_ms):
        self.sim = sim
        self.timeout_ms = timeout_ms
        self.session = 0
        self.password = bytes(16)
        self.last_zxid = 0
        self.connected = False
        self.expired = False
        self.heard_ms = 0
        self.watches = set()
        self.probe = None
        self.on_reply = _ignore
        self._xid = 0
        self._waiting = deque()

    def connect(self, address):
        self.disconnect()
        self.heard_ms = self.sim.now_ms
        self.probe = self.sim.dial(address)
        self.probe.on_change = self._on_change
        hello = pack(">iqiq", 0, self.last_zxid, self.timeout_ms, self.session)
        self.probe.send(field(hello + field(self.password) + b"\0"))

    def disconnect(self):
        if self.probe is not None:
            self.probe.close()
        self.probe = None
        self.connected = False
        while self._waiting:
            self._waiting.popleft()[1](None)

    def ping(self):
        self.probe.send(field(pack(">ii", _PING_XID, op.PING)))

    def create(self, path, data, ephemeral=False, done=_ignore):
        self.request(op.CREATE, field(path) + field(data) + _OPEN_ACL + pack(">i", ephemeral), done)

    def delete(self, path, done=_ignore):
        self.request(op.DELETE, field(path) + pack(">i", -1), done)

    def set(self, path, data, version=-1, done=_ignore):
        self.request(op.SET_DATA, field(path) + field(data) + pack(">i", version), done)

    def get(self, path, watch=False, done=_ignore):
        def note_watch(reply):
            if watch and reply is not None and reply.code == 0:
                self.watches.add(path)
            done(reply)

        self.request(op.GET_DATA, field(path) + bytes([watch]), note_watch)

    def sync(self, done=_ignore):
        self.request(op.SYNC, field(b"/"), done)

    def reconfig(self, joining=None, leaving=None, members=None, version=-1, done=_ignore):
        texts = [None if text is None else text.encode() for text in (joining, leaving, members)]
        self.request(op.RECONFIG, b"".join(map(field, texts)) + pack(">q", version), done)

    def close_session(self, done=_ignore):
        self.request(op.CLOSE_SESSION, b"", done)

    def request(self, opcode, body, done):
        self._xid += 1
        self._waiting.append((self._xid, done))
        self.probe.send(field(pack(">ii", self._xid, opcode) + body))

    def call(self, method, *arguments, **options):
        """Make a request and run the simulation until it ends."""
        ended = []
        method(*arguments, **options, done=ended.append)
        return self.sim.run_until(lambda: ended)[0]

    def _on_change(self):
        probe = self.probe
        while probe is not None and probe is self.probe and len(probe.received) >= 4:
            end = 4 + int.from_bytes(probe.received[:4])
            if len(probe.received) < end:
                break
            frame = bytes(probe.received[4:end])
            del probe.received[:end]
            self.heard_ms = self.sim.now_ms
            if self.connected:
                self._on_frame(frame)
            else:
                self._on_session(frame)
        if probe is self.probe and probe is not None and probe.closed:
            self.disconnect()

    def _on_session(self, frame):
        timeout_ms, session = unpack_from(">iq", frame, 4)
        if timeout_ms <= 0:
            self.expired = True
            self.disconnect()
            return
        assert self.session in (0, session), "the session was silently replaced"
        self.session, self.password, self.connected = session, frame[20:36], True
        if self.watches:
            paths = pack(">i", len(self.watches)) + b"".join(map(field, sorted(self.watches)))
            header = pack(">iiq", _SET_WATCHES_XID, op.SET_WATCHES, self.last_zxid)
            self.probe.send(field(header + paths + bytes(8)))

    def _on_frame(self, frame):
        xid, zxid, code = unpack_from(">iqi", frame)
        if xid == _EVENT_XID:
            self.watches.discard(frame[28:])
        elif xid > 0:
            expected, done = self._waiting.popleft()
            assert xid == expected, "replies came out of order"
            reply = Reply(zxid, code, frame[16:])
            self.on_reply(reply)
            self.last_zxid = max(self.last_zxid, zxid)
            done(reply)
