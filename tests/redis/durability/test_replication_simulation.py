"""Writes go on while nodes crash, links break and roles change; afterwards all copies agree."""

from contextlib import suppress

import pytest

from tests.redis.durability.kit import wait_level
from tests.redis.harness import PORT, RedisSim, ReplyError, seeds

DATABASES = (0, 3)


def logs_of(machine):
    values = [machine.node.engine.keyspace.dbs[db].peek(b"log") for db in DATABASES]
    return [[] if value is None else value.items() for value in values]


class Run:
    def __init__(self, seed):
        self.sim = sim = RedisSim(seed, delay_ms=(1, 20))
        self.rng = sim.rng
        self.nodes = [sim.node(**self._settings()) for _ in range(4)]
        self.master = self.nodes[0]
        self.written = 0
        self.by_position = {}
        sim.after_each_event(self._check_positions)

    def _settings(self):
        choose = self.rng.choice
        storage = choose([{"appendonly": "yes"}, {"save": "1 1"}, {"save": None}, {}])
        return storage | {
            "appendfsync": choose(["always", "everysec"]),
            "auto_aof_rewrite_min_size": 1000,
            "repl_diskless_sync": choose(["yes", "no"]),
            "repl_diskless_load": choose(["disabled", "swapdb"]),
            "repl_backlog_ttl": choose([2, 3600]),
            "repl_ping_replica_period": 1,
            "repl_timeout": 3,
            "key_load_delay": choose([0, 20_000]),
            "rdb_key_save_delay": choose([0, 50_000]),
        }

    def _check_positions(self):
        """Two nodes at one offset of one history hold the same data, at any time."""
        for machine in self.nodes:
            if machine.running and machine.node.persistence.is_loaded:
                history_id, offset, _ = machine.node.replication.history.position()
                if history_id:
                    logs = logs_of(machine)
                    assert self.by_position.setdefault((history_id, offset), logs) == logs

    def tell(self, machine, *commands):
        if machine.running and not machine.paused:
            client = self.sim.client(machine)
            for command in commands:
                client.send(command)
            with suppress(ReplyError, ConnectionError, TimeoutError):
                for _ in commands:
                    client.read(within_ms=200)
            client.close()

    def write(self):
        target = self.master if self.rng.random() < 0.8 else self.rng.choice(self.nodes)
        self.written += 1
        push = f"RPUSH log {self.written}"
        select = f"SELECT {self.rng.choice(DATABASES)}"
        self.tell(target, select, *self.rng.choice([[push], ["MULTI", push, push, "EXEC"]]))

    def disturb(self):
        sim, choose = self.sim, self.rng.choice
        node, other = self.rng.sample(self.nodes, 2)
        choose(
            [
                node.kill,
                node.power_cut,
                node.terminate,
                lambda: node.power_cut_at_disk_step(self.rng.randint(1, 15)),
                node.pause,
                lambda: sim.partition(node, other, one_way=choose([True, False])),
                lambda: sim.reset_links(node),
                lambda: self.tell(node, choose(["BGREWRITEAOF", "BGSAVE", "FAILOVER TIMEOUT 99"])),
                lambda: self.tell(node, f"REPLICAOF {other.ip} {PORT}"),
                lambda: self.promote(node),
                self.mend,
                self.mend,
            ]
        )()

    def promote(self, master):
        self.master = master
        self.tell(master, "REPLICAOF NO ONE")
        parents = [master]
        for node in self.nodes:
            if node is not master:
                self.tell(node, f"REPLICAOF {self.rng.choice(parents).ip} {PORT}")
                parents.append(node)

    def mend(self):
        self.sim.heal()
        for node in self.nodes:
            node.disk.steps_until_power_cut = 0
            node.resume()
            node.boot()
        self.promote(self.master)


@pytest.mark.parametrize("seed", seeds(12))
def test_copies_never_differ_at_one_offset_and_converge_after_faults(seed):
    run = Run(seed)
    sim = run.sim
    run.mend()
    for _ in range(60):
        run.write()
        if run.rng.random() < 0.4:
            run.disturb()
        sim.run_for(run.rng.choice([0, 10, 100, 700]))

    run.mend()
    sim.run_for(12_000)  # Any shutdown has ended by then.
    for node in run.nodes:
        run.tell(node, "FAILOVER ABORT", "PING")
    for _ in range(3):
        run.mend()
        sim.run_for(1500)
    assert sim.client(run.master)("RPUSH log last") > 0
    wait_level(sim, run.master, *(node for node in run.nodes if node is not run.master))
    assert all(logs_of(node) == logs_of(run.master) for node in run.nodes)
    assert not [line for line in sim.trace if "CRITICAL" in line or "Internal error" in line]
