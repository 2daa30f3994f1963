"""Overlapping faults on a cluster under load, with its promises checked after every event."""

from cluster_redis.keyspace.slots import key_slot
from tests.redis.cluster.actors import Actor, Writer, move_atomically, move_by_keys
from tests.redis.cluster.harness import TIMEOUT_MS, ClusterSim, contents, myself, topology

_TAGS = [b"a", b"b", b"c", b"d"]
_NODE_FAULTS = ["kill", "kill", "restart", "power", "power-at-write", "wipe", "stop", "pause"]
_LINK_FAULTS = ["isolate", "isolate", "cut", "split", "reset"]
_OTHER_EVENTS = ["failover", "failover", "bump", "recover", "recover"]


class Chaos:
    """Each round is a burst of faults, then healing, then a check of what has survived."""

    def __init__(self, seed, sync):
        shards, replicas = [(3, 1), (3, 1), (3, 2), (4, 1), (3, 1), (5, 1), (3, 1)][seed % 7]
        self.fsync_always = seed % 3 == 0
        sim = self.sim = ClusterSim(
            seed,
            shards,
            replicas,
            sync,
            delay_ms=(1, 2 + seed % 5 * 4),
            appendonly="yes",
            appendfsync="always" if self.fsync_always else "everysec",
            cluster_ping_interval=TIMEOUT_MS // 2,
            cluster_allow_replica_migration="no",
            cluster_require_full_coverage="no" if seed % 4 == 1 else "yes",
            min_replicas_to_write=int(sync and seed % 5 == 2),
            hz=2,
        )
        self.shards = [
            [master, *rest] for master, rest in zip(sim.masters, sim.replicas, strict=True)
        ]
        self.writers = [Writer(sim, tag, lossless=sync) for tag in _TAGS]
        self.replicated = {writer: [] for writer in self.writers}
        self.moved = 0
        self._damaged = []
        self._books = {}
        self._versions = None
        sim.after_each_event(self._check_ownership)

    def run(self, rounds=2):
        for _ in range(rounds):
            self._round()
        self._check_one_winner_an_epoch()

    def _round(self):
        sim, rng = self.sim, self.sim.rng
        self._damaged = []
        for writer in self.writers:
            writer.stopping = False
        actors = [Actor(sim, writer.script()) for writer in self.writers]
        # Faults that pile up on the shards that matter find more than scattered ones.
        slot = rng.choice(self.writers).slot
        focus = self._shard_of(sim.owner_of(slot))
        if rng.random() < 0.6:
            targets = rng.choice([shard for shard in self.shards if shard is not focus])
            actors.append(Actor(sim, self._reshard(slot, focus, targets)))
            focus = focus + targets
        for _ in range(rng.randint(3, 8)):
            sim.run_for(rng.choice([0, 3, 10, 30, 300, TIMEOUT_MS + rng.randrange(600)]))
            self._inject(rng.choice(focus if rng.random() < 0.75 else sim.machines))
        sim.run_for(rng.choice([10, TIMEOUT_MS + rng.randrange(60), 2 * TIMEOUT_MS]))
        self._heal()
        for writer in self.writers:
            writer.stopping = True
        sim.run_until(lambda: all(actor.done for actor in actors))
        sim.run_for(300)
        self._converge()
        self._check_data()

    def _shard_of(self, machine):
        return next(shard for shard in self.shards if machine in shard)

    def _reshard(self, slot, sources, targets):
        sim = self.sim
        self.moved |= 1 << slot
        self._move = (slot, sources, targets)
        yield sim.rng.choice([0, 20, 300, TIMEOUT_MS])
        yield from sim.rng.choice([move_by_keys, move_by_keys, move_atomically])(sim, *self._move)

    def _inject(self, machine):
        sim, rng = self.sim, self.sim.rng
        others = [other for other in sim.machines if other is not machine]
        fault = rng.choice(_NODE_FAULTS + _LINK_FAULTS + _OTHER_EVENTS)
        if fault in ("kill", "restart"):
            machine.kill()
            if fault == "restart":
                machine.boot()
        elif fault in ("power", "power-at-write", "wipe"):
            self._damage(machine, fault)
        elif fault == "stop":
            machine.terminate()
        elif fault == "pause":
            machine.pause()
        elif fault == "isolate":
            sim.isolate(machine)
        elif fault == "cut":
            sim.partition(
                machine, rng.sample(others, rng.randint(1, 3)), one_way=rng.random() < 0.5
            )
        elif fault == "split":
            side = [machine, *rng.sample(others, rng.randint(1, len(others) // 2))]
            sim.partition(side, [other for other in others if other not in side])
        elif fault == "reset":
            sim.reset_links(machine)
        elif fault == "failover":
            request = (machine, "CLUSTER", "FAILOVER", *rng.choice([(), ("FORCE",)]))
            Actor(sim, (step for step in [request]))
        elif fault == "bump":
            Actor(sim, (step for step in [(machine, "CLUSTER", "BUMPEPOCH")] if sim.sync))
        else:
            sim.heal()
            machine.resume()
            machine.boot()

    def _damage(self, machine, fault):
        """Lose a node's data, unless that would leave the promise nothing to stand on."""
        if fault != "wipe" and self.fsync_always:
            if fault == "power":
                machine.power_cut()
            else:
                machine.power_cut_at_disk_step(self.sim.rng.randint(1, 8))
        elif self.sim.sync and self._has_other_copy(machine):
            self._damaged.append(machine)
            machine.power_cut()
            if fault == "wipe":
                self.sim.erase_data(machine)

    def _has_other_copy(self, machine):
        shard = self._shard_of(machine)
        if any(other in self._damaged for other in shard):
            return False
        books = [self._books[other] for other in shard]
        records = [record for book in books for record in book.records.values()]
        latest = max(record for record in records if record.master in map(self.sim.ids.get, shard))
        return any(not member.startswith(self.sim.ids[machine]) for member in latest.members)

    def _heal(self):
        self.sim.heal()
        for machine in self.sim.machines:
            machine.disk.steps_until_power_cut = 0
            machine.resume()
        self.sim.run_until(lambda: not any(self._is_stopping(each) for each in self.sim.running()))
        for machine in self.sim.machines:
            machine.boot()

    def _is_stopping(self, machine):
        return "shutdown" in machine.node.engine.pauses.by_purpose

    def _converge(self):
        sim = self.sim
        for machine in sim.machines:
            machine.boot()
        sim.run_until(lambda: not any(self._is_busy(machine) for machine in sim.machines))
        if not sim.sync and self.moved:
            # A failover may have lost the last steps of a move. An operator would repeat them.
            sim.run_for(3 * TIMEOUT_MS)
            slot, sources, targets = self._move
            if sim.owner_of(slot) not in sources or sim.open_slots():
                repair = Actor(sim, move_by_keys(sim, slot, sources, targets))
                sim.run_until(lambda: repair.done)
        sim.settle()
        assert not sim.open_slots(), sim.describe()

    def _is_busy(self, machine):
        view = topology(machine)
        return view.moves.staged or machine.node.engine.pauses.by_purpose

    def _check_data(self):
        sim = self.sim
        for writer in self.writers:
            stored = contents(sim.owner_of(writer.slot))
            log = stored.get(writer.log_key, b"")
            entries = [log[at : at + 6] for at in range(0, len(log), 6)]
            assert len(set(entries)) == len(entries)
            # Without sync replication, only what every replica had received is safe.
            is_moved = self.moved >> writer.slot & 1
            safe = writer.acknowledged if sim.sync else [] if is_moved else self.replicated[writer]
            assert not set(safe) - set(entries), f"{writer.log_key} lost writes\n{sim.describe()}"
            self.replicated[writer] = entries
            if sim.sync:
                assert stored.get(writer.flag_key) in writer.flag_may_be, sim.describe()
        for shard in self.shards:
            assert all(contents(machine) == contents(shard[0]) for machine in shard), sim.describe()
            slots = topology(shard[0]).my_master().slots
            stray = [key for key in contents(shard[0]) if not slots >> key_slot(key) & 1]
            assert not stray or not sim.sync, sim.describe()

    def lost_writes(self):
        return sum(
            len(set(writer.acknowledged) - set(self.replicated[writer])) for writer in self.writers
        )

    def _check_ownership(self):
        """One owner a slot and epoch. A move takes its epoch without a vote, so it is exempt."""
        nodes = [machine for machine in self.sim.machines if machine.node is not None]
        versions = [topology(machine).version for machine in nodes]
        if versions == self._versions:
            return
        self._versions = versions
        claimed = {}
        for machine in nodes:
            me = myself(machine)
            slots = me.slots & ~self.moved
            assert not claimed.get(me.config_epoch, 0) & slots, f"{machine.ip} shares its epoch"
            claimed[me.config_epoch] = claimed.get(me.config_epoch, 0) | slots
            if self.sim.sync:
                self._books[machine] = machine.node.cluster.rules.book

    def _check_one_winner_an_epoch(self):
        reports = [report for machine in self.sim.machines for report in machine.reports]
        wins = [text for kind, text in reports if kind == "promoted"]
        assert len(wins) == len(set(wins)), wins
