"""An ensemble of production nodes on simulated machines, under a referee."""

from mini_zk.config.loader import load_file
from mini_zk.node import Node
from mini_zk.zab.interface import LEADING
from servers.core.links import Address
from servers.sim import Simulation
from tests.zk.simulation.client import Client
from tests.zk.simulation.referee import Referee

CONFIG_PATH = "/etc/zoo.cfg"
SETTINGS = {
    "dataDir": "/data",
    "tickTime": 100,
    "initLimit": 8,
    "syncLimit": 4,
    "maxClientCnxns": 0,
    "skipACL": "yes",
}


def server_line(server, observer=False):
    ip = f"10.0.0.{server}"
    return f"server.{server}={ip}:2888:3888:{'observer' if observer else 'participant'};{ip}:2181"


def id_of(machine):
    return int(machine.ip.rpartition(".")[2])


class World:
    def __init__(self, seed, voters=3, observers=0, refereed=True, **settings):
        self.sim = Simulation(seed)
        self.referee = Referee()
        self.servers = []
        self._refereed = refereed
        self._settings = SETTINGS | settings
        self._lines = [server_line(n, n > voters) for n in range(1, voters + observers + 1)]
        for _ in self._lines:
            self.add_server()

    def add_server(self):
        """Start the next server. Beyond the first membership, it waits for a reconfig to add it."""

        def start_node(host):
            node = Node(host, load_file(host, CONFIG_PATH))
            if self._refereed:
                host.at_turn_end(lambda: self.referee.watch(machine))
            return node

        machine = self.sim.machine(f"10.0.0.{len(self.servers) + 1}", start_node)
        machine.may_stop_on_faulty_disk = True
        self.servers.append(machine)
        machine.disk.put("/data/myid", str(len(self.servers)).encode())
        self._write_config(machine)
        return machine.boot()

    def _write_config(self, machine):
        """The current members and, if it is not among them, the server itself."""
        members = self.referee.membership.lines() if self.referee.membership else self._lines
        if not any(line.startswith(f"server.{id_of(machine)}=") for line in members):
            members = [*members, server_line(id_of(machine))]
        lines = [f"{name}={value}" for name, value in self._settings.items()] + members
        machine.disk.put(CONFIG_PATH, "\n".join(lines).encode())

    def address_of(self, machine):
        return Address(machine.ip, 2181)

    def serving(self):
        running = [machine for machine in self.servers if machine.node is not None]
        return [each for each in running if each.node.service.ensemble.role.phase == "broadcast"]

    def leader(self):
        leaders = [
            each for each in self.serving() if each.node.service.ensemble.status().role == LEADING
        ]
        return max(
            leaders, key=lambda each: each.node.service.ensemble.status().epoch, default=None
        )

    def settle(self, within_ms=20_000):
        """Wait until every running server serves in the leader's epoch, and return the leader."""

        def followed_leader():
            serving = self.serving()
            if len(serving) < sum(machine.running for machine in self.servers):
                return None
            epochs = {machine.node.service.ensemble.history.epochs.current for machine in serving}
            return self.leader() if len(epochs) == 1 else None

        return self.sim.run_until(followed_leader, within_ms)

    def followers(self):
        leader = self.settle()
        return [machine for machine in self.serving() if machine is not leader]

    def client(self, machine, timeout_ms=2000):
        client = Client(self.sim, timeout_ms)
        client.connect(self.address_of(machine))
        self.sim.run_until(lambda: client.connected)
        return client
