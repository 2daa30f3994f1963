"""Whole nodes in the simulator, with bare sessions that block by letting virtual time pass."""

from compat_tests.zk.wire import Session
from mini_zk.config.loader import load_file
from mini_zk.node import Node
from mini_zk.zab.interface import LEADING, LOOKING
from servers.core.links import Address
from servers.sim import Simulation

SEEDS = range(4)
PORT = 2181
SETTINGS = {
    "dataDir": "/data",
    "clientPort": PORT,
    "clientPortAddress": "0.0.0.0",
    "tickTime": 200,
    "initLimit": 10,
    "syncLimit": 5,
    "preAllocSize": 4,
    "maxSessionTimeout": 600_000,
    "extendedTypesEnabled": "true",
    "4lw.commands.whitelist": "*",
}


def start_node(host):
    return Node(host, load_file(host, "/zoo.cfg"))


class Pipe:
    def __init__(self, sim, machine, port=PORT):
        self._sim = sim
        self.probe = sim.dial(Address(machine.ip, port))

    def write(self, data):
        self.probe.send(data)

    def read(self, size):
        probe = self.probe
        self._sim.run_until(lambda: len(probe.received) >= size or probe.closed)
        data = bytes(probe.received[:size])
        del probe.received[:size]
        return data


class World:
    def __init__(self, seed=0, size=1, settings=None):
        self.sim = Simulation(seed)
        members = {f"server.{n}": f"10.0.0.{n}:2888:3888" for n in range(1, size + 1)}
        entries = SETTINGS | members | (settings or {})
        text = "".join(f"{key}={value}\n" for key, value in entries.items())
        self.machines = [self.sim.machine(f"10.0.0.{n}", start_node) for n in range(1, size + 1)]
        for number, machine in enumerate(self.machines, 1):
            machine.disk.put("/zoo.cfg", text.encode())
            machine.disk.put("/data/myid", b"%d\n" % number)
            machine.boot()
        self.settle()

    def settle(self):
        """Wait until every running node serves, and return the leader."""

        def leader():
            roles = {each: each.node.service.role for each in self.machines if each.running}
            leaders = [each for each, role in roles.items() if role == LEADING]
            return LOOKING not in roles.values() and len(leaders) == 1 and leaders[0]

        return self.sim.run_until(leader)

    def followers(self):
        leader = self.settle()
        return [each for each in self.machines if each.running and each is not leader]

    def dial(self, machine=None, port=PORT):
        return Pipe(self.sim, machine or self.machines[0], port)

    def connect(self, machine=None, **options):
        return Session(self.dial(machine), **options)

    def resume(self, session, machine=None, **options):
        options = {"timeout_ms": session.timeout_ms, **options}
        return self.connect(machine, session=session.id, password=session.password, **options)

    def exchange(self, request, machine=None, port=PORT):
        """All that the server says before it closes the connection."""
        pipe = self.dial(machine, port)
        pipe.write(request)
        return pipe.read(1 << 30).decode()


def snapshot_of(machine):
    pieces = []
    machine.node.service.write_snapshot(pieces.append)
    return b"".join(pieces)


def paths_of(machine):
    return {path.decode() for path in machine.node.service.database.tree.nodes}
