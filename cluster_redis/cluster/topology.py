"""This node's picture of the cluster: who is in it, in which role, with which slots."""

from typing import Final

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.moves import Moves
from cluster_redis.cluster.peer import HANDSHAKE, MASTER, MYSELF, REPLICA, Peer
from cluster_redis.cluster.slot_sets import lowest, ranges
from cluster_redis.keyspace.slots import SLOT_COUNT
from servers.core.host import Host

_BAN_MS: Final = 60_000


class Topology:
    """It holds state and keeps it consistent. What to believe is decided elsewhere."""

    def __init__(self, host: Host, agenda: Agenda) -> None:
        self._host = host
        self._agenda = agenda
        self.myself = self.new_peer(self.new_id(), MYSELF | MASTER)
        self.peers = {self.myself.id: self.myself}
        self.banned_until_ms: dict[bytes, int] = {}
        self.current_epoch = 0
        self.last_vote_epoch = 0

        self.owners: list[Peer | None] = [None] * SLOT_COUNT
        self.assigned = 0
        self.disowned = 0  # Still routed to an owner that no longer claims them.
        self.withheld = 0  # Ours, but not claimed until our replicas know it.
        self.moves = Moves()

        self.holds_foreign_data = False  # It has changed shard and not yet synced.
        self.is_down = True  # As `Health` last found it.
        self.version = 0
        self.must_save = False  # Before any byte leaves.
        self.should_save = False

    def changed(self) -> None:
        """Something changed that peers or clients may count on after a restart."""
        self.must_save = True
        self.touched()

    def touched(self) -> None:
        """Something changed that a restarted node would learn again."""
        self.should_save = True
        self.reconsider()

    def reconsider(self) -> None:
        self.version += 1
        self._agenda.soon()

    def set_trait(self, trait: int, on: bool) -> None:
        """Say something about this node in every message from now on."""
        traits = self.myself.traits | trait if on else self.myself.traits & ~trait
        if traits != self.myself.traits:
            self.myself.traits = traits
            self.reconsider()

    def new_id(self) -> bytes:
        return self._host.secret(20).hex().encode()

    def new_peer(self, node_id: bytes, flags: int) -> Peer:
        return Peer(node_id, self.new_id(), flags, self._host.clock.monotonic_ms())

    def add(self, node_id: bytes, flags: int) -> Peer:
        peer = self.peers[node_id] = self.new_peer(node_id, flags)
        self.touched()
        return peer

    def find(self, node_id: bytes) -> Peer | None:
        peer = self.peers.get(node_id)
        return None if peer is None or peer.flags & HANDSHAKE else peer

    def rename(self, peer: Peer, node_id: bytes) -> None:
        del self.peers[peer.id]
        peer.id = node_id
        self.peers[node_id] = peer
        self.changed()

    def remove(self, peer: Peer) -> None:
        self.assign(peer.slots, None)
        self._detach(peer)
        for replica in peer.replicas:
            replica.master = None
        del self.peers[peer.id]
        peer.removed = True
        for other in self.peers.values():
            other.failure_reports.pop(peer.id, None)
        self.moves.redirect(peer.id, b"")
        self.touched()

    def ban(self, peer: Peer, duration_ms: int = _BAN_MS) -> None:
        """Remove a node, and keep gossip from bringing it back while the others forget it too."""
        self.banned_until_ms[peer.id] = self._host.clock.monotonic_ms() + min(duration_ms, _BAN_MS)
        self.remove(peer)
        self.changed()

    def reset(self, is_hard: bool) -> None:
        """Be a lone master without slots; if `is_hard`, one that has never been in a cluster."""
        myself = self.myself
        self.make_master(myself)
        for peer in list(self.peers.values()):
            if peer is not myself:
                self.remove(peer)
        self.assign(myself.slots, None)
        self.moves = Moves()
        self.banned_until_ms = {}
        self.holds_foreign_data = myself.deserves_replicas = False
        # With the old shard id, it would pass for the successor of that shard's master.
        myself.shard_id = self.new_id()
        if is_hard:
            self.current_epoch = self.last_vote_epoch = myself.config_epoch = 0
            self.rename(myself, self.new_id())
        self.changed()

    def others(self) -> list[Peer]:
        return [peer for peer in self.peers.values() if not peer.flags & (MYSELF | HANDSHAKE)]

    def voters(self) -> list[Peer]:
        return [peer for peer in self.peers.values() if peer.slots and peer.flags & MASTER]

    def quorum(self) -> int:
        return len(self.voters()) // 2 + 1

    def shard(self, shard_id: bytes) -> list[Peer]:
        return [peer for peer in self.peers.values() if peer.shard_id == shard_id]

    def my_master(self) -> Peer:
        """The node whose slots this one serves or copies."""
        return self.myself.master or self.myself

    def acting_master(self, node_id: bytes) -> Peer | None:
        """The node with this id or, if it has been demoted, the one that replaced it."""
        peer = self.find(node_id)
        return None if peer is None else peer.master or peer

    def owners_of(self, slots: int) -> list[Peer]:
        found: list[Peer] = []
        slots &= self.assigned
        while slots:
            owner = self.owners[lowest(slots)]
            assert owner is not None
            found.append(owner)
            slots &= ~owner.slots
        return found

    def claimed_by(self, peer: Peer) -> int:
        return peer.slots & ~(self.disowned | self.withheld)

    def assign(self, slots: int, owner: Peer | None) -> None:
        if not slots:
            return
        parties = self.owners_of(slots)
        changes_voters = owner is None or not owner.slots
        for previous in parties:
            previous.slots &= ~slots
            changes_voters = changes_voters or not previous.slots
        for first, last in ranges(slots):
            self.owners[first : last + 1] = [owner] * (last - first + 1)
        self.disowned &= ~slots
        self.withheld &= ~slots
        if owner is None:
            self.assigned &= ~slots
        else:
            if not owner.slots and any(peer.replicas for peer in self.peers.values()):
                owner.deserves_replicas = True
            owner.slots |= slots
            self.assigned |= slots
        # An fsync on every node for every slot would set the pace of a resharding.
        if changes_voters or self.my_master() is owner or self.my_master() in parties:
            self.changed()
        else:
            self.touched()

    def make_master(self, peer: Peer) -> None:
        if peer.is_master:
            return
        peer.deserves_replicas = peer.master is not None
        self._detach(peer)
        peer.flags = peer.flags & ~REPLICA | MASTER
        self.changed()

    def make_replica(self, peer: Peer, master: Peer | None) -> None:
        """`master` is None while this node has not heard of it."""
        if peer.is_replica and peer.master is master:
            return
        self.assign(peer.slots, None)
        self._detach(peer)
        peer.flags = peer.flags & ~MASTER | REPLICA
        peer.deserves_replicas = False
        peer.master = master
        if master is not None:
            master.replicas.append(peer)
            master.deserves_replicas = True
            peer.shard_id = master.shard_id
        self.changed()

    def _detach(self, peer: Peer) -> None:
        master = peer.master
        if master is not None:
            master.replicas.remove(peer)
            master.deserves_replicas = bool(master.replicas)
            peer.master = None

    def set_shard(self, peer: Peer, shard_id: bytes) -> None:
        if peer.shard_id != shard_id:
            for member in [peer, *peer.replicas]:
                member.shard_id = shard_id
            self.changed()

    def observe_epoch(self, epoch: int) -> None:
        if epoch > self.current_epoch:
            self.current_epoch = epoch
            self.touched()

    def set_config_epoch(self, peer: Peer, epoch: int) -> None:
        if peer.config_epoch != epoch:
            peer.config_epoch = epoch
            self.observe_epoch(epoch)
            self.changed()

    def take_new_epoch(self) -> None:
        """Outrank every known claim, without a vote."""
        self.set_config_epoch(self.myself, self.current_epoch + 1)

    def bump_epoch(self) -> bool:
        """As `take_new_epoch`, unless this node is alone on the highest epoch already."""
        mine = self.myself.config_epoch
        tied = any(peer.is_master and peer.config_epoch >= mine for peer in self.others())
        if mine and mine >= self.current_epoch and not tied:
            return False
        self.take_new_epoch()
        return True
