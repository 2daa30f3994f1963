"""This node's own changes of role, and making replication follow them."""

from cluster_redis.cluster import wire
from cluster_redis.cluster.moves import Moves
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import holds
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.replication import Replication


class Role:
    def __init__(
        self, engine: Engine, replication: Replication, topology: Topology, rules: Rules
    ) -> None:
        self._host = engine.host
        self._config = engine.config
        self._replication = replication
        self._topology = topology
        self._rules = rules
        self._must_forget_history = topology.holds_foreign_data
        self._master_boot = 0
        self._master_signs: tuple[bool, int] | None = None

    def follow(self, master: Peer, reason: str, same_shard: bool = False) -> None:
        """Become a replica. The data is left alone until `apply`, as a script may be running."""
        topology = self._topology
        myself = topology.myself
        if myself.master is master:
            return
        changes_shard = not same_shard and master.shard_id != myself.shard_id
        self._rules.before_demotion(changes_shard)
        if changes_shard:
            topology.moves = Moves()
            topology.holds_foreign_data = self._must_forget_history = True
        topology.make_replica(myself, master)
        topology.withheld = 0
        self._master_boot = 0
        self._host.report("demoted", f"Now a replica of {master.label()}: {reason}")

    def take_over(self, epoch: int, reason: str) -> None:
        """Replace this node's master."""
        topology = self._topology
        myself = topology.myself
        old = topology.my_master()
        topology.make_master(myself)
        topology.set_config_epoch(myself, epoch)
        topology.assign(old.slots, myself)
        topology.holds_foreign_data = False
        self._master_boot = 0
        moves = topology.moves
        moves.sending = set()
        moves.migrating = {
            slot: target for slot, target in moves.migrating.items() if holds(myself.slots, slot)
        }
        # The old master may never have passed on its deletions of these keys.
        lost = moves.lost & ~(myself.slots | moves.all_incoming())
        moves.lost = 0
        for owner in topology.owners_of(lost):
            moves.note_given(lost & owner.slots, owner.id)
        self.apply()
        self._host.report("promoted", f"Now the master, at epoch {epoch}: {reason}")

    def is_master_of(self, node_id: bytes) -> bool:
        myself = self._topology.myself
        return myself.is_master and any(replica.id == node_id for replica in myself.replicas)

    def step(self) -> None:
        master = self._topology.myself.master
        boot = 0 if master is None else master.boot
        if self._master_boot not in (0, boot):
            # A machine that lost power closes nothing, and a sync would wait for `repl-timeout`.
            self._replication.abandon_sync("it has restarted")
        self._master_boot = boot
        signs = None if master is None else (master.connected, master.traits)
        if signs != self._master_signs:
            # It may have come back, or stopped refusing: do not sit out the back-off.
            self._master_signs = signs
            self._replication.reconnect()
        if master is not None and master.runs_redis and self._topology.moves.lost:
            # Redis would not say when it imports these slots again, and fills them with new keys.
            self._topology.moves.lost = 0
            self._topology.changed()
        above = None if master is None else master.master
        if above is not None and above.is_master and above is not self._topology.myself:
            same_shard = above.shard_id == self._topology.myself.shard_id
            self.follow(above, "its master has become a replica", same_shard)
        self.apply()

    def apply(self) -> None:
        topology = self._topology
        master = topology.myself.master
        if master is None:
            self._must_forget_history = False
            self._replication.promote()
        elif master.ip:
            address = master.address(self._config.tls_replication)
            if self._must_forget_history or address != self._replication.master:
                self._replication.follow(address, self._must_forget_history)
                self._must_forget_history = False
        topology.set_trait(wire.SYNCED, master is not None and self._replication.has_synced)

    def on_synced(self) -> None:
        topology = self._topology
        if topology.holds_foreign_data and not self._must_forget_history:
            topology.holds_foreign_data = False
            topology.changed()
        topology.reconsider()
