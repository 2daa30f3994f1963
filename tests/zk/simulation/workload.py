"""Users who read, write and watch, and check each reply against the ledger.

The ledger's order is a linearization if every write, failed ones too, takes its place there between
its request and its reply, and has the outcome that the state at that place calls for.
"""

from struct import unpack_from

from mini_zk import errors
from mini_zk.jute import Reader
from tests.zk.simulation.client import Client

PERSISTENT = [b"/a", b"/b", b"/c"]
EPHEMERAL = [b"/lock", b"/seat"]
_SESSION_ERRORS = (errors.SESSION_EXPIRED, errors.SESSION_MOVED)


class User:
    def __init__(self, world, name):
        self.world = world
        self.acknowledged = 0
        self._stopped = False
        self._name = name
        self._rng = world.sim.rng
        self._ledger = world.referee.ledger
        self._writes = 0
        self._versions = {}
        self._watched = {}  # The mzxid at which each path's watch was set.
        self._last_write_zxid = 0
        self.client = self._new_client()
        self._step()

    def abandon_session(self):
        self.client.disconnect()
        self.client = self._new_client()

    def stop(self):
        self._stopped = True
        self.client.disconnect()

    def _new_client(self):
        client = Client(self.world.sim, self._rng.choice([600, 2000]))
        client.on_reply = self._check_reply
        return client

    def _step(self):
        sim, client = self.world.sim, self.client
        if self._stopped:
            return
        sim.call_later(self._rng.randint(5, 90), self._step)
        if client.expired:
            self.abandon_session()
        elif client.probe is None or sim.now_ms - client.heard_ms > client.timeout_ms // 2:
            client.connect(self.world.address_of(self._rng.choice(self.world.servers)))
        elif client.connected:
            for _ in range(self._rng.choice([1, 1, 2, 4])):
                self._request()

    def _request(self):
        rng, client = self._rng, self.client
        path = rng.choice(PERSISTENT + EPHEMERAL)
        self._writes += 1
        data = f"{self._name}:{self._writes}".encode()
        draw = rng.random()
        if draw < 0.15:
            client.create(path, data, path in EPHEMERAL, self._outcome(path, data, creates=True))
        elif draw < 0.2:
            client.delete(path, self._outcome(path, None))
        elif draw < 0.55:
            version = rng.choice([-1, self._versions.get(path, 0)])
            client.set(path, data, version, self._outcome(path, data, version))
        elif draw < 0.85:
            watch = rng.random() < 0.5
            client.get(path, watch, lambda reply: self._check_read(path, watch, reply))
        elif draw < 0.99:
            committed = self._ledger.last_zxid
            client.sync(lambda reply: self._check_sync(committed, reply))
        else:
            client.close_session()

    def _check_reply(self, reply):
        if reply.code in _SESSION_ERRORS:
            return
        assert reply.zxid >= self.client.last_zxid, f"{self._name} saw time go backwards"
        nodes = self._ledger.at(reply.zxid).nodes
        for path in self.client.watches:
            unchanged = path in nodes and nodes[path].mzxid == self._watched[path]
            assert unchanged, f"{self._name} got past a change to {path} before its watch fired"

    def _outcome(self, path, data, version=-1, creates=False):
        committed_before = self._ledger.last_zxid

        def check(reply):
            if reply is None or reply.code in _SESSION_ERRORS:
                return
            assert reply.zxid in self._ledger.txns, f"{reply.zxid:#x} is answered but not committed"
            assert reply.zxid > max(committed_before, self._last_write_zxid)
            self._last_write_zxid = reply.zxid
            before = self._ledger.at(reply.zxid - 1).nodes.get(path)
            assert reply.code == _code_for(before, version, creates), f"{reply} for {path}"
            after = self._ledger.at(reply.zxid).nodes.get(path)
            if reply.code == errors.OK:
                assert (after and after.data) == data, f"{reply.zxid:#x} is another's write"
                self.acknowledged += 1
            else:
                assert after == before

        return check

    def _check_read(self, path, watch, reply):
        if reply is None or reply.code in _SESSION_ERRORS:
            return
        entry = self._ledger.at(reply.zxid).nodes.get(path)
        assert reply.code == (errors.OK if entry else errors.NO_NODE)
        if entry is not None:
            reader = Reader(reply.body)
            data = reader.string()
            _, mzxid, _, _, version, _, _, owner = unpack_from(">qqqqiiiq", reader.rest())
            assert (data, version, mzxid, owner) == entry, f"{self._name} read a wrong {path}"
            self._versions[path] = version
            if watch:
                self._watched[path] = mzxid

    def _check_sync(self, committed_before, reply):
        if reply is not None and reply.code == errors.OK:
            assert reply.zxid >= committed_before, f"{self._name} synced with a stale server"


def _code_for(entry, version, creates):
    if creates:
        return errors.OK if entry is None else errors.NODE_EXISTS
    if entry is None:
        return errors.NO_NODE
    return errors.OK if version in (-1, entry.version) else errors.BAD_VERSION
