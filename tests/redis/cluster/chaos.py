"""Overlapping faults on a cluster under load, with its promises checked after every event."""

import re
from collections import Counter

from cluster_redis.keyspace.slots import key_slot
from tests.redis.cluster.actors import Actor, Writer, move_atomically, move_by_keys
from tests.redis.cluster.harness import TIMEOUT_MS, ClusterSim, contents, myself, topology

_TAGS = [b"a", b"b", b"c", b"d"]
_NODE_FAULTS = ["kill", "kill", "restart", "power", "power-at-write", "wipe", "stop", "pause"]
_LINK_FAULTS = ["isolate", "isolate", "cut", "unlink", "split", "reset"]
_OPENINGS = ["isolate", "isolate", "unlink", "unlink", "kill", "pause"]
_OTHER_EVENTS = ["failover", "failover", "rivals", "bump", "skew", "delay", "recover", "recover"]
_SIZES = [(3, 1), (3, 1), (3, 2), (4, 1), (3, 1), (5, 1), (3, 1)]


class Chaos:
    """A burst of faults, then healing, then a check of what has survived."""

    def __init__(self, shape, sync):
        self.fsync_always = shape % 3 == 0
        sim = self.sim = ClusterSim(
            shape,
            *_SIZES[shape % 7],
            sync,
            appendonly="yes",
            appendfsync="always" if self.fsync_always else "everysec",
            cluster_ping_interval=TIMEOUT_MS // 2,
            cluster_allow_replica_migration="no",
            cluster_require_full_coverage="no" if shape % 4 == 1 else "yes",
            min_replicas_to_write=int(sync and shape % 5 == 2),
            hz=2,
        )
        self.shards = [
            [master, *rest] for master, rest in zip(sim.masters, sim.replicas, strict=True)
        ]
        self.moved = 0
        self._move = None
        self._on_every_copy = {}
        self._unsure_shards = []
        self._damaged = []
        self._books = {}
        self._seen = {}
        sim.after_each_event(self._check_ownership)

    def run(self, seed):
        """Return how many acknowledged writes were lost."""
        sim, rng = self.sim, self.sim.rng
        sim.seed = seed
        rng.seed(seed)
        sim.set_delay(1, rng.choice([2, 6, 10, 18]))
        self.writers = [Writer(sim, tag, lossless=sim.sync) for tag in _TAGS]
        self._first_owners = {writer.slot: sim.owner_of(writer.slot) for writer in self.writers}
        self._storm()
        self._converge()
        self._check_elections()
        self._check_copies()
        return sum(self._check_writes(writer) for writer in self.writers)

    def _storm(self):
        sim, rng = self.sim, self.sim.rng
        actors = [Actor(sim, writer.script()) for writer in self.writers]
        # Faults that pile up on the shards that matter find more than scattered ones.
        slot = rng.choice(self.writers).slot
        master = sim.owner_of(slot)
        focus = self._shard_of(master)
        if rng.random() < 0.6:
            targets = rng.choice([shard for shard in self.shards if shard is not focus])
            actors.append(Actor(sim, self._reshard(slot, focus, targets)))
            focus = focus + targets
        sim.run_for(100)
        if rng.random() < 0.5:
            self._inject(rng.choice(_OPENINGS), master)
            sim.run_for(rng.choice([300, TIMEOUT_MS - 30 + rng.randrange(130), 2 * TIMEOUT_MS]))
        for _ in range(rng.randint(2, 8)):
            sim.run_for(rng.choice([0, 3, 10, 30, 300, TIMEOUT_MS + rng.randrange(600)]))
            machine = rng.choice(focus if rng.random() < 0.75 else sim.machines)
            self._inject(rng.choice(_NODE_FAULTS + _LINK_FAULTS + _OTHER_EVENTS), machine)
        sim.run_for(rng.choice([10, TIMEOUT_MS + rng.randrange(60), 2 * TIMEOUT_MS]))
        self._heal()
        for writer in self.writers:
            writer.stopping = True
        sim.run_until(lambda: all(actor.done for actor in actors))
        sim.run_for(300)

    def _note_replicated(self):
        for writer in self.writers:
            shard = self._shard_of(self._first_owners[writer.slot])
            if all(machine.running for machine in shard):
                copies = [set(_entries(machine, writer)) for machine in shard]
                self._on_every_copy[writer] = set(writer.acknowledged).intersection(*copies)

    def _shard_of(self, machine):
        return next(shard for shard in self.shards if machine in shard)

    def _reshard(self, slot, sources, targets):
        sim = self.sim
        self.moved |= 1 << slot
        self._move = (slot, sources, targets)
        yield sim.rng.choice([0, 20, 300, TIMEOUT_MS])
        yield from sim.rng.choice([move_by_keys, move_by_keys, move_atomically])(sim, *self._move)

    def _inject(self, fault, machine):
        sim, rng = self.sim, self.sim.rng
        others = [other for other in sim.machines if other is not machine]
        self._note_replicated()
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
        elif fault == "unlink":
            sim.partition(machine, [other for other in self._shard_of(machine) if other in others])
        elif fault == "split":
            side = [machine, *rng.sample(others, rng.randint(1, len(others) // 2))]
            sim.partition(side, [other for other in others if other not in side])
        elif fault == "reset":
            sim.reset_links(machine)
        elif fault == "failover":
            request = (machine, "CLUSTER", "FAILOVER", *rng.choice([(), ("FORCE",)]))
            Actor(sim, (step for step in [request]))
        elif fault == "rivals":
            for each in sim.machines:
                Actor(sim, (step for step in [(each, "CLUSTER", "FAILOVER", "FORCE")]))
        elif fault == "bump":
            Actor(sim, (step for step in [(machine, "CLUSTER", "BUMPEPOCH")] if sim.sync))
        elif fault == "skew":
            machine.skew_ms = rng.randint(-600_000, 600_000)
            sim.note(f"{machine.ip} has its clock set off by {machine.skew_ms} ms")
        elif fault == "delay":
            sim.set_delay(1, rng.choice([2, 40, 150]))
        else:
            sim.heal()
            machine.resume()
            machine.boot()

    def _damage(self, machine, fault):
        """Lose a node's data, unless that would leave the promise nothing to stand on."""
        if fault != "wipe" and self.fsync_always:
            # A replica may have shown writes that it had yet to sync.
            self._unsure_shards.append(self._shard_of(machine))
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
        self.sim.set_delay(1, 10)
        for machine in self.sim.machines:
            machine.disk.steps_until_power_cut = 0
            machine.resume()
        self.sim.run_for(1)  # A signal that was sent during a pause takes effect now.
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
        if not sim.sync and self._move:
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

    def _check_writes(self, writer):
        sim = self.sim
        owner = sim.owner_of(writer.slot)
        entries = _entries(owner, writer)
        assert len(set(entries)) == len(entries), f"{writer.log_key} has a write twice"
        lost = set(writer.acknowledged) - set(entries)
        if sim.sync:
            assert not lost, f"{writer.log_key} has lost {sorted(lost)}"
            flag = contents(owner).get(writer.flag_key)
            assert flag in writer.flag_may_be, f"{writer.flag_key} has the outdated value {flag}"
        elif not self.moved >> writer.slot & 1 and self._shard_of(owner) not in self._unsure_shards:
            safe = self._on_every_copy.get(writer, set())
            assert not lost & safe, f"{writer.log_key} has lost writes that every replica had"
        return len(lost)

    def _check_copies(self):
        for first, *others in self.shards:
            stored = contents(first)
            assert all(contents(other) == stored for other in others), f"copies of {first} differ"
            slots = topology(first).my_master().slots
            stray = [key for key in stored if not slots >> key_slot(key) & 1]
            assert not stray or not self.sim.sync, f"{first} keeps {stray} of another shard"

    def _check_ownership(self):
        """One owner a slot and epoch."""
        for machine in self.sim.machines:
            if machine.node is not None:
                view = machine.node.cluster.topology
                if self._seen.get(view) != view.version:
                    self._seen[view] = view.version
                    self._check_claim(machine, view.myself)

    def _check_claim(self, machine, me):
        if self.sim.sync:
            self._books[machine] = machine.node.cluster.rules.book
        slots = me.slots & ~self.moved
        for other in self.sim.machines if slots else ():
            if other is not machine and other.node is not None:
                rival = myself(other)
                is_shared = rival.config_epoch == me.config_epoch and rival.slots & slots
                if is_shared and self._was_granted_epoch(machine):
                    assert not self._was_granted_epoch(other), f"{machine} shares its epoch"

    def _was_granted_epoch(self, machine):
        """A move or BUMPEPOCH takes one without a vote, and a tie is then broken afterwards."""
        epoch = myself(machine).config_epoch
        won = _reported(machine, "promoted", r"at epoch (\d+)")
        return epoch <= len(self.sim.machines) or (str(epoch),) in won

    def _check_elections(self):
        """A master votes once an epoch, and a winner has had the votes of a majority."""
        sim = self.sim
        votes = Counter()
        for machine in sim.machines:
            assert not [line for line in machine.log if "Internal error" in line], machine
            cast = _reported(machine, "vote", r"granted to (\w+) .* epoch (\d+)")
            assert len({epoch for _, epoch in cast}) == len(cast), f"{machine} has voted twice"
            votes.update(cast)
        for machine in sim.machines:
            for (epoch,) in _reported(machine, "promoted", r"at epoch (\d+)"):
                count = votes[sim.ids[machine].decode(), epoch]
                assert count > len(self.shards) // 2, f"{machine} has won with {count} votes"


def _entries(machine, writer):
    log = contents(machine).get(writer.log_key, b"")
    return [log[at : at + 6] for at in range(0, len(log), 6)]


def _reported(machine, wanted, pattern):
    return [re.search(pattern, text).groups() for kind, text in machine.reports if kind == wanted]
