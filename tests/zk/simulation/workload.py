"""Users who read, write and watch, and check each reply against the ledger.

The ledger's order is a linearization if every write, failed ones too, takes its place there between
its request and its reply, and has the outcome that the state at that place calls for.
"""

from compat_tests.zk import wire
from mini_zk import errors
from tests.zk.simulation.changes import Change, contents, outcome
from tests.zk.simulation.client import Client
from tests.zk.simulation.ledger import children_of

EPHEMERAL = [b"/lock", b"/a/seat"]
PATHS = [b"/a", b"/b", b"/a/c", *EPHEMERAL]
PARENTS = [b"/", b"/a"]
_WRITES = [wire.CREATE] * 4 + [wire.DELETE] * 2 + [wire.SET_DATA] * 6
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
        self._versions = {}  # As last read.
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
        committed = self._ledger.last_zxid
        draw = rng.random()
        if draw < 0.4:
            change = self._change(rng.choice(_WRITES), rng.choice(PATHS))
            client.request(change.request(), _if_served(self._check_write, change, committed))
        elif draw < 0.53:
            changes = [self._likely_change(rng.choice(PATHS)) for _ in range(rng.randint(2, 3))]
            multi = wire.multi(*[change.request() for change in changes])
            client.request(multi, _if_served(self._check_multi, changes, committed))
        elif draw < 0.75:
            path = rng.choice(PATHS)
            client.get(path, rng.random() < 0.5, _if_served(self._check_data, path))
        elif draw < 0.86:
            path = rng.choice(PARENTS)
            client.get_children(path, rng.random() < 0.7, _if_served(self._check_children, path))
        elif draw < 0.99:
            client.sync(_if_served(self._check_sync, committed))
        else:
            client.close_session()

    def _change(self, opcode, path):
        self._writes += 1
        data = f"{self._name}:{self._writes}".encode()
        version = self._rng.choice([-1, self._versions.get(path, 0)])
        return Change(opcode, path, data, version, path in EPHEMERAL)

    def _likely_change(self, path):
        """One that suits the committed state, or few multis would get past their first part."""
        if path not in self._ledger.at(self._ledger.last_zxid).nodes:
            return self._change(wire.CREATE, path)
        return self._change(self._rng.choice([wire.SET_DATA, wire.DELETE, wire.CHECK]), path)

    def _check_reply(self, reply):
        if reply.code in _SESSION_ERRORS:
            return
        assert reply.zxid >= self.client.last_zxid, f"{self._name} saw time go backwards"
        nodes = self._ledger.at(reply.zxid).nodes
        for path, since in self.client.data_watches.items():
            unchanged = path in nodes and nodes[path].mzxid <= since
            assert unchanged, f"{self._name} got past a change to {path} before its watch fired"
        for path, since in self.client.child_watches.items():
            unchanged = path in nodes and nodes[path].pzxid <= since
            assert unchanged, f"{self._name} got past a change under {path} before its watch fired"

    def _check_write(self, change, committed_before, reply):
        self._check_outcome([change], [reply.code], committed_before, reply.zxid)

    def _check_multi(self, changes, committed_before, reply):
        assert reply.code == errors.OK
        results = wire.Cursor(reply.body).value(wire.MULTI)
        codes = [value if kind == -1 else errors.OK for kind, value in results]
        self._check_outcome(changes, codes, committed_before, reply.zxid)

    def _check_outcome(self, changes, codes, committed_before, zxid):
        assert zxid in self._ledger.txns, f"{zxid:#x} is answered but not committed"
        assert zxid > max(committed_before, self._last_write_zxid)
        self._last_write_zxid = zxid
        wanted_codes, wanted = outcome(self._ledger.at(zxid - 1).nodes, changes)
        assert codes == wanted_codes, f"{zxid:#x} answers {changes} with {codes}"
        assert contents(self._ledger.at(zxid).nodes) == wanted, f"{zxid:#x} is not {changes}"
        self.acknowledged += not any(codes)

    def _check_data(self, path, reply):
        entry = self._ledger.at(reply.zxid).nodes.get(path)
        assert reply.code == (errors.OK if entry else errors.NO_NODE)
        if entry is not None:
            data, stat = wire.Cursor(reply.body).value(wire.GET_DATA)
            read = data, stat.version, stat.mzxid, stat.owner, stat.pzxid
            assert read == entry, f"{self._name} read a wrong {path}"
            self._versions[path] = stat.version

    def _check_children(self, path, reply):
        nodes = self._ledger.at(reply.zxid).nodes
        assert reply.code == (errors.OK if path in nodes else errors.NO_NODE)
        if path in nodes:
            names, _ = wire.Cursor(reply.body).value(wire.GET_CHILDREN2)
            wanted = {child.rpartition(b"/")[2].decode() for child in children_of(path, nodes)}
            assert set(names) - {"zookeeper"} == wanted, f"{self._name} listed a wrong {path}"

    def _check_sync(self, committed_before, reply):
        assert reply.code == errors.OK
        assert reply.zxid >= committed_before, f"{self._name} synced with a stale server"


def _if_served(check, *arguments):
    """A request that is lost with its connection or session may have had any outcome."""

    def done(reply):
        if reply is not None and reply.code not in _SESSION_ERRORS:
            check(*arguments, reply)

    return done
