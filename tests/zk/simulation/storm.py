"""One seeded run: users at work under overlapping faults, then calm, in which all must recover.

Run as a module with a seed, it replays that storm and prints its whole trace.
"""

import sys
from random import Random

from tests.zk.simulation.workload import User
from tests.zk.simulation.world import World, server_line

SHAPES = [
    {"voters": 3},
    {"voters": 5},
    {"voters": 3, "observers": 2},
    {"voters": 3, "reconfigEnabled": "true"},
]
_FAULTS = 24
_LONGEST_SESSION_MS = 2000


class Storm:
    def __init__(self, seed):
        choices = Random(seed)
        shape = SHAPES[seed % len(SHAPES)]
        # Small limits bring snapshots, log rolls and SNAP within reach of a short run.
        snap_count, kept = choices.choice([20, 80, 10_000]), choices.choice([4, 500])
        world = World(seed, **shape, snapCount=snap_count, commitLogCount=kept)
        self.world = world
        self.sim = world.sim
        self.rng = world.sim.rng
        self.users = [User(world, name) for name in ("user-1", "user-2", "user-3")]
        faults = [
            self._kill,
            self._cut_power,
            self._cut_power_while_catching_up,
            self._break_a_sync,
            self._strand_the_leader,
            self._replace_the_leader_unawares,
            self._black_out,
            self._partition,
            self._isolate,
            self._reset_links,
            self._pause,
            self._slow_network,
            self._slow_disk,
            self._break_disk,
            self._skew_clock,
            self._abandon_session,
        ]
        # Each seed leaves some kinds out, so that the others get to go deep.
        self._faults = self.rng.sample(faults, self.rng.randint(3, len(faults)))
        if "reconfigEnabled" in shape:
            world.add_server()
            world.add_server()
            self._faults += [self._reconfigure] * (len(self._faults) // 2 + 1)

    def run(self):
        try:
            self._rage()
            self._calm_down()
        except Exception as error:
            error.add_note(f"To replay: python -m tests.zk.simulation.storm {self.sim.seed}")
            raise

    def _rage(self):
        for _ in range(_FAULTS):
            self.sim.run_for(self.rng.choice([2, 10, 40, 150, 400]))
            self.rng.choice(self._faults)()
            for machine in self.world.servers:
                if not machine.running and self.rng.random() < 0.3:
                    machine.boot()

    def _calm_down(self):
        sim, world = self.sim, self.world
        self._faults = []
        sim.heal()
        sim.set_delay(1, 5)
        for machine in world.servers:
            machine.disk.sync_delay_ms = (1, 4)
            machine.disk.full = machine.disk.failing_syncs = False
            machine.power_cut_at_disk_step(0)
            machine.resume()
            machine.boot()
        world.settle()
        self._expect_progress()
        self._expect_only_live_sessions_to_last()

    def _expect_progress(self):
        before = [user.acknowledged for user in self.users]
        for user, count in zip(self.users, before, strict=True):
            self.sim.run_until(lambda user=user, count=count: user.acknowledged > count, 20_000)

    def _expect_only_live_sessions_to_last(self):
        world, ledger = self.world, self.world.referee.ledger
        for user in self.users:
            user.stop()
        self.sim.run_for(200)  # A late reconfig may still be changing roles.
        world.settle()
        keeper = world.client(self.rng.choice(world.serving()), timeout_ms=600)
        assert keeper.call(keeper.create, b"/kept", b"kept", ephemeral=True).code == 0
        for _ in range(_LONGEST_SESSION_MS // 200 + 3):
            self.sim.run_for(200)
            keeper.ping()
        state = ledger.at(ledger.last_zxid)
        assert state.sessions == {keeper.session}, self.sim.describe()
        assert [path for path, entry in state.nodes.items() if entry.owner] == [b"/kept"]
        for machine in world.servers:
            assert machine.node.service.ensemble.history.applied_zxid == ledger.last_zxid

    def _victim(self):
        leader = self.world.leader()
        return leader if leader and self.rng.random() < 0.4 else self.rng.choice(self.world.servers)

    def _later(self, action):
        """Undo a fault after a while, unless calm has done so first."""
        delay_ms = self.rng.choice([5, 60, 300, 900])
        self.sim.call_later(delay_ms, lambda: action() if self._faults else None)

    def _kill(self):
        machine = self._victim()
        machine.kill()
        self._later(machine.boot)

    def _cut_power(self):
        self._victim().power_cut_at_disk_step(self.rng.randint(1, 6))

    def _cut_power_while_catching_up(self):
        machine = self._victim()
        machine.kill()
        self.sim.run_for(100)
        machine.boot()
        machine.power_cut_at_disk_step(self.rng.randint(1, 10))
        self.sim.reset_links(self.world.leader() or machine)

    def _break_a_sync(self):
        machine = self._victim()
        machine.kill()
        self.sim.run_for(self.rng.choice([20, 300]))
        machine.boot()
        for _ in range(100):
            self.sim.run_for(1)
            if machine.node and machine.node.service.ensemble.role.phase == "synchronization":
                self.sim.run_for(self.rng.randrange(30))
                self.sim.reset_links(self.rng.choice([machine, self.world.leader() or machine]))
                return

    def _strand_the_leader(self):
        """Leave it with logged transactions that nobody else has, and soon bring it back."""
        leader = self._victim()
        self.sim.isolate(leader)
        self.sim.run_for(80)
        self.sim.reset_links(leader)
        leader.kill()
        leader.boot()
        self.sim.heal()
        if self.rng.random() < 0.7:
            leader.pause()
            self.sim.call_later(self.rng.randrange(50, 90), leader.resume)

    def _replace_the_leader_unawares(self):
        """It serves on until syncLimit, and users come to it who have seen its successor's work."""
        former = self._victim()
        self.sim.isolate(former)
        for machine in self.world.servers:
            if machine is not former:
                machine.kill()
                machine.boot()
        self.sim.run_for(self.rng.randrange(150, 300))
        for user in self.users:
            user.client.connect(self.world.address_of(former))
        self._later(self.sim.heal)

    def _black_out(self):
        for machine in self.world.servers:
            machine.power_cut()
            self._later(machine.boot)

    def _partition(self):
        servers = self.rng.sample(self.world.servers, len(self.world.servers))
        cut = self.rng.randrange(1, len(servers))
        end = self.rng.randint(cut + 1, len(servers))
        self.sim.partition(servers[:cut], servers[cut:end], one_way=self.rng.random() < 0.5)
        self._later(self.sim.heal)

    def _isolate(self):
        self.sim.isolate(self._victim())
        self._later(self.sim.heal)

    def _reset_links(self):
        self.sim.reset_links(self._victim())

    def _pause(self):
        machine = self._victim()
        machine.pause()
        self._later(machine.resume)

    def _slow_network(self):
        self.sim.set_delay(1, self.rng.choice([2, 20, 60]))

    def _slow_disk(self):
        for machine in self.world.servers:
            machine.disk.sync_delay_ms = (1, self.rng.choice([4, 40, 200]))

    def _break_disk(self):
        """It may break while the server catches up, and lose power before it is mended."""
        machine = self._victim()
        if self.rng.random() < 0.4:
            machine.kill()
            self.sim.run_for(self.rng.choice([20, 200]))
            machine.boot()
            self.sim.run_for(self.rng.randrange(40))
        fault = self.rng.choice(["full", "failing_syncs"])
        self.sim.note(f"{machine.ip} has a disk fault: {fault}")
        setattr(machine.disk, fault, True)

        def mend():
            self.sim.note(f"{machine.ip} has its disk mended")
            setattr(machine.disk, fault, False)
            if self.rng.random() < 0.3:
                machine.power_cut()
            machine.boot()

        self._later(mend)

    def _skew_clock(self):
        self._victim().skew_ms = self.rng.randint(-60_000, 60_000)

    def _abandon_session(self):
        self.rng.choice(self.users).abandon_session()

    def _reconfigure(self):
        """Any server may come, go or change its role, several at once."""
        servers = self.rng.sample(range(1, 6), self.rng.randint(2, 5))
        members = ",".join(server_line(n, observer=self.rng.random() < 0.15) for n in servers)
        for user in self.users:
            if user.client.connected:
                self.sim.note(f"asks for {members}")
                user.client.reconfig(members=members)
                return


if __name__ == "__main__":
    storm = Storm(int(sys.argv[1]))
    try:
        storm.run()
    finally:
        print(*storm.sim.trace, sep="\n")
