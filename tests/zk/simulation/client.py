"""A ZooKeeper client on the simulated network, which resumes its session as real clients do."""

from collections import deque
from struct import unpack_from
from typing import NamedTuple

from compat_tests.zk import wire

_EVENT_XID = -1
_PING = wire.Request(wire.PING).frame(-2)
_SET_WATCHES_XID = -8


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
        # The zxid at which each watch was set, by path.
        self.data_watches = {}
        self.child_watches = {}
        self.probe = None
        self.on_reply = _ignore
        self._xid = 0
        self._waiting = deque()

    def connect(self, address):
        self.disconnect()
        self.heard_ms = self.sim.now_ms
        self.probe = self.sim.dial(address)
        self.probe.on_change = self._on_change
        self.probe.send(
            wire.connect_frame(self.timeout_ms, self.session, self.password, self.last_zxid)
        )

    def disconnect(self):
        if self.probe is not None:
            self.probe.close()
        self.probe = None
        self.connected = False
        while self._waiting:
            self._waiting.popleft()[1](None)

    def ping(self):
        self.probe.send(_PING)

    def create(self, path, data, ephemeral=False, done=_ignore):
        self.request(wire.create(path, data, int(ephemeral)), done)

    def set(self, path, data, done=_ignore):
        self.request(wire.set_data(path, data), done)

    def get(self, path, watch=False, done=_ignore):
        self._read(wire.GET_DATA, path, watch, self.data_watches, done)

    def get_children(self, path, watch=False, done=_ignore):
        self._read(wire.GET_CHILDREN2, path, watch, self.child_watches, done)

    def sync(self, done=_ignore):
        self.request(wire.Request(wire.SYNC, wire.string(b"/")), done)

    def reconfig(self, joining=None, leaving=None, members=None, version=-1, done=_ignore):
        body = b"".join(map(wire.string, (joining, leaving, members))) + wire.int64(version)
        self.request(wire.Request(wire.RECONFIG, body), done)

    def close_session(self, done=_ignore):
        self.request(wire.Request(wire.CLOSE_SESSION), done)

    def request(self, request, done):
        self._xid += 1
        self._waiting.append((self._xid, done))
        self.probe.send(request.frame(self._xid))

    def call(self, method, *arguments, **options):
        """Make a request and run the simulation until it ends."""
        ended = []
        method(*arguments, **options, done=ended.append)
        return self.sim.run_until(lambda: ended)[0]

    def _read(self, opcode, path, watch, watches, done):
        def note_watch(reply):
            if watch and reply is not None and reply.code == 0:
                watches[path] = reply.zxid
            done(reply)

        self.request(wire.read(opcode, path, watch), note_watch)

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
        if self.data_watches or self.child_watches:
            lists = sorted(self.data_watches), [], sorted(self.child_watches)
            self.probe.send(wire.set_watches(self.last_zxid, *lists).frame(_SET_WATCHES_XID))

    def _on_frame(self, frame):
        xid, zxid, code = unpack_from(">iqi", frame)
        if xid == _EVENT_XID:
            kind, path = int.from_bytes(frame[16:20]), frame[28:]
            if kind != wire.CHILDREN_CHANGED:
                self.data_watches.pop(path, None)
            if kind in (wire.CHILDREN_CHANGED, wire.DELETED):
                self.child_watches.pop(path, None)
        elif xid > 0:
            expected, done = self._waiting.popleft()
            assert xid == expected, "replies came out of order"
            reply = Reply(zxid, code, frame[16:])
            self.on_reply(reply)
            self.last_zxid = max(self.last_zxid, zxid)
            done(reply)
