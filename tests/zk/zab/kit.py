"""ZAB peers on a state machine that only lists its transactions, and a way to speak to them."""

from struct import pack, unpack_from

from mini_zk.storage.zxid import zxid_of
from mini_zk.zab.interface import Settings, SnapshotLoader, StateMachine
from mini_zk.zab.membership import parse_membership
from mini_zk.zab.peer import Peer
from servers.sim import Simulation

QUORUM_PORT = 2888
ELECTION_PORT = 3888
FOLDER = "/data/version-2"


def z(epoch, counter):
    return epoch << 32 | counter


def txn(zxid, body=b"payload"):
    return pack(">qiqqi", 1, 1, zxid, 0, 5) + body


def snapshot_body(zxids):
    return b"".join(record(txn(zxid)) for zxid in zxids) + record(b"")


def record(data):
    return pack(">i", len(data)) + data


class ListLoader(SnapshotLoader):
    def __init__(self, txns):
        super().__init__()
        self._txns = txns

    def feed(self, data, start):
        while not self.done and len(data) - start >= 4:
            (size,) = unpack_from(">i", data, start)
            if size < 0 or 0 < size < 32:
                raise ValueError("an impossible length")
            if len(data) - start - 4 < size:
                break
            if size:
                self._txns.append(data[start + 4 : start + 4 + size])
            self.done = size == 0
            start += 4 + size
        return start


class ListMachine(StateMachine):
    def __init__(self, host, settings):
        self.txns = []
        self.serving = None
        self.touched = []
        self.peer = Peer(host, settings, self)
        self.peer.start()

    @property
    def zxids(self):
        return [zxid_of(each) for each in self.txns]

    def write(self, body=b"payload"):
        zxid = self.peer.next_zxid()
        self.peer.propose(txn(zxid, body))
        return zxid

    def reset(self):
        self.txns = []

    def load_snapshot(self, zxid):
        self.txns = []
        return ListLoader(self.txns)

    def write_snapshot(self, write):
        for each in [*self.txns, b""]:
            write(record(each))

    def apply(self, zxid, txn):
        self.txns.append(txn)

    def start_serving(self, role, zxid):
        self.serving = role

    def stop_serving(self):
        self.serving = None

    def on_membership(self, membership):
        pass

    def on_forwarded(self, origin, session, cxid, opcode, body, who):
        self.write(body)

    def take_touches(self):
        return []

    def on_touch(self, session, timeout_ms):
        self.touched.append(session)

    def on_revalidate(self, origin, session, timeout_ms):
        return session > 0


def ip_of(server):
    return f"10.0.0.{server}"


def membership_of(size):
    return parse_membership(
        (f"server.{server}", f"{ip_of(server)}:{QUORUM_PORT}:{ELECTION_PORT}")
        for server in range(1, size + 1)
    )


def add_peer(sim, server=1, size=0, **overrides):
    """A machine, not yet booted. With no `size` it is standalone."""
    fields = {"data_dir": "/data", "data_log_dir": "/data", "tick_ms": 200} | overrides
    settings = Settings(my_id=server, membership=membership_of(size) if size else None, **fields)
    return sim.machine(ip_of(server), lambda host: ListMachine(host, settings))


def write(sim, machine, count=1, body=b"payload"):
    """Propose in one turn and wait for the commits."""
    node = machine.node
    zxids = in_turn(machine, lambda: [node.write(body) for _ in range(count)])
    sim.run_until(lambda: node.peer.history.applied_zxid >= zxids[-1])
    return zxids


def in_turn(machine, action):
    machine.host.offer("run", lambda _: action())
    return machine.control("run")


def standalone(seed=0, **overrides):
    sim = Simulation(seed)
    return sim, add_peer(sim, **overrides).boot()


def ensemble(size=3, seed=0, delay_ms=(1, 2), **overrides):
    sim = Simulation(seed, delay_ms)
    machines = [add_peer(sim, server, size, **overrides).boot() for server in range(1, size + 1)]
    return sim, machines


def settled_leader(sim, machines, within_ms=20_000):
    """Wait until all of `machines` serve in one epoch that one of them leads."""

    def leader():
        statuses = [machine.node.peer.status() for machine in machines]
        if {(status.phase, status.epoch) for status in statuses} != {
            ("broadcast", statuses[0].epoch)
        }:
            return None
        return next((each for each in machines if each.ip == ip_of(statuses[0].leader_id)), None)

    return sim.run_until(leader, within_ms)


def files(machine, kind, folder=FOLDER):
    names = [name for name in machine.disk.names(folder) if name.startswith(f"{kind}.")]
    return [f"{folder}/{name}" for name in sorted(names, key=lambda n: int(n.split(".")[1], 16))]
