"""Overlapping faults on Sentinels and their servers, with promises checked after every event."""

import re

from cluster_redis.sentinel.failover import ELECTING
from tests.redis.cluster.actors import Actor
from tests.redis.cluster.harness import contents
from tests.redis.sentinel_harness import DOWN_AFTER_MS, SentinelSim

_FAULTS = ["kill", "restart", "power", "pause", "isolate", "split", "cut", "reset", "skew", "heal"]
_MASTER_FAULTS = ["kill", "power", "pause", "isolate"]


class SentinelStorm:
    def __init__(self, shape):
        sim = self.sim = SentinelSim(
            shape,
            replicas=1 + shape % 2,
            sentinels=5 if shape % 7 == 0 else 3,
            appendonly="yes",
            hz=1,
        )
        self._leaders = {}
        self._masters = {}
        self._config_epochs = {}
        self._is_stopping = False
        sim.after_each_event(self._check_epochs)

    def run(self, seed):
        sim, rng = self.sim, self.sim.rng
        sim.seed = seed
        rng.seed(seed)
        sim.set_delay(1, rng.choice([5, 40, 150]))
        writer = Actor(sim, self._write())
        self._inject(rng.choice(_MASTER_FAULTS), sim.first_master)
        for _ in range(rng.randint(2, 6)):
            sim.run_for(rng.choice([10, 100, 300, DOWN_AFTER_MS + rng.randrange(1000)]))
            self._inject(rng.choice(_FAULTS), rng.choice(sim.machines))
        sim.run_for(rng.randrange(2 * DOWN_AFTER_MS))
        sim.heal()
        for machine in sim.machines:
            machine.resume()
            machine.boot()
        self._is_stopping = True
        sim.run_until(lambda: writer.done)
        self._converge()
        self._check_votes()

    def _write(self):
        """To the server that any Sentinel names, so that both sides of a split get writes."""
        sim = self.sim
        while not self._is_stopping:
            if awake := [sentinel for sentinel in sim.sentinels if sentinel.running]:
                yield (sim.master_by(sim.rng.choice(awake)), "APPEND", "log", f"{sim.now_ms},")
            yield 250

    def _inject(self, fault, machine):
        sim, rng = self.sim, self.sim.rng
        others = [other for other in sim.machines if other is not machine]
        if fault in ("kill", "restart"):
            machine.kill()
            if fault == "restart":
                machine.boot()
        elif fault == "power":
            machine.power_cut()
        elif fault == "pause":
            machine.pause()
        elif fault == "isolate":
            sim.isolate(machine)
        elif fault == "split":
            side = [machine, *rng.sample(others, len(others) // 2)]
            sim.partition(side, [other for other in others if other not in side])
        elif fault == "cut":
            sim.partition(machine, rng.sample(others, rng.randint(1, 3)), one_way=True)
        elif fault == "reset":
            sim.reset_links(machine)
        elif fault == "skew":
            machine.skew_ms = rng.randint(-600_000, 600_000)
        else:
            sim.heal()
            machine.resume()
            machine.boot()

    def _converge(self):
        """Every Sentinel names one master, and every other server is a copy of it."""
        sim = self.sim
        for _ in range(1200):
            sim.run_for(100)
            master = sim.settled_master()
            if master and all(contents(server) == contents(master) for server in sim.servers):
                return
        raise AssertionError("the Sentinels and servers do not converge")

    def _check_epochs(self):
        for sentinel in self.sim.sentinels:
            if sentinel.node is None:
                continue
            monitor = sentinel.node.sentinel.monitors.by_name["main"]
            failover, service = monitor.failover, monitor.service
            if failover is not None and failover.state != ELECTING:
                leader = self._leaders.setdefault(failover.epoch, sentinel)
                assert leader is sentinel, f"epoch {failover.epoch} has two leaders"
            epoch, ip = service.config_epoch, service.acting_master().endpoint.ip
            assert self._masters.setdefault(epoch, ip) == ip, f"epoch {epoch} has two masters"
            assert epoch >= self._config_epochs.get(sentinel, 0), f"{sentinel} has gone back"
            self._config_epochs[sentinel] = epoch

    def _check_votes(self):
        for machine in self.sim.machines:
            assert not [line for line in machine.log if "Internal error" in line], machine
            epochs = re.findall(r"\+vote-for-leader \w+ (\d+)", "\n".join(machine.log))
            assert len(set(epochs)) == len(epochs), f"{machine} has voted twice in an epoch"
