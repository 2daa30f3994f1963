"""What to believe when another node says which role and slots it has."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.role import Role
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import each, format_slots
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Message
from cluster_redis.config.settings import Config
from servers.core.log import Log

# Two shards that each believe they took a slot from the other must not outbid each other for ever.
_MAX_INSISTENCE: Final = 16


class Ownership:
    """A slot goes to the claim with the highest config epoch."""

    def __init__(
        self, log: Log, config: Config, topology: Topology, bus: Bus, role: Role, rules: Rules
    ) -> None:
        self._log = log
        self._config = config
        self._topology = topology
        self._bus = bus
        self._role = role
        self._rules = rules
        self._insisted = 0
        self._insisted_on = 0
        # By promoted replica: its former master, while that one's epoch is not the lower one.
        self._rivals: dict[Peer, Peer] = {}
        bus.handlers[wire.UPDATE] = self._on_update

    def on_heartbeat(self, sender: Peer, message: Message, shard_id: bytes) -> None:
        if message.master:
            self._on_replica(sender, message, shard_id)
            return
        former = sender.master
        if self._is_outdated_master(sender, message.config_epoch, message.slots):
            return
        topology = self._topology
        if not sender.is_master or message.config_epoch > sender.config_epoch:
            topology.set_config_epoch(sender, message.config_epoch)
        topology.make_master(sender)
        topology.set_shard(sender, shard_id or sender.shard_id)
        if self._rules.accepts_claims_of(sender) and not self._is_replaced(sender, message.slots):
            self._note_disowned(sender, message.slots)
            self._claim(sender, message.slots, former)
        self._break_tie(sender, message)

    def _is_outdated_master(self, sender: Peer, epoch: int, slots: int) -> bool:
        """Whether it speaks as the master that it was before it became a replica."""
        former = sender.master
        if former is None or self._rules.names_as_master(sender):
            return False
        return slots & former.slots != 0 and epoch < former.config_epoch

    def _is_replaced(self, sender: Peer, slots: int) -> bool:
        """Its old epoch could still win a slot that its successor has since given away."""
        if slots == sender.slots or self._rules.names_as_master(sender):
            return False
        return any(
            slots & peer.slots and peer.config_epoch > sender.config_epoch
            for peer in self._topology.shard(sender.shard_id)
        )

    def _note_disowned(self, sender: Peer, claimed: int) -> None:
        topology = self._topology
        if claimed != sender.slots or topology.disowned:
            disowned = topology.disowned & ~sender.slots | sender.slots & ~claimed
            if disowned != topology.disowned:
                topology.disowned = disowned
                topology.reconsider()

    def _on_replica(self, sender: Peer, message: Message, shard_id: bytes) -> None:
        topology = self._topology
        master = topology.find(message.master)
        if master is sender:
            return
        if sender.slots and not self._may_step_down(sender, master, message.config_epoch):
            return
        topology.make_replica(sender, master)
        if master is None:
            topology.set_shard(sender, shard_id or sender.shard_id)

    def _may_step_down(self, sender: Peer, master: Peer | None, epoch: int) -> bool:
        """A node with slots says that it is a replica. Pass them on, if that is to be believed."""
        topology = self._topology
        if master is None:
            return False  # They stay routed until their new owner is known.
        if master.master is not sender and master.shard_id != sender.shard_id:
            return True
        if master is topology.myself:
            # Only our own nodes stamp their heartbeats, so Redis's may be an old one.
            return master.is_master and sender.traits & wire.OURS != 0
        if not self._rules.accepts_claims_of(master):
            return False
        if epoch < sender.config_epoch and not self._rules.names_as_master(master):
            return False
        # A failover, heard of first from the master that it replaced.
        topology.make_master(master)
        topology.set_config_epoch(master, max(master.config_epoch, epoch))
        self._succeed(sender, master)
        return True

    def _on_update(self, link: BusLink, sender: Peer, message: Message) -> None:
        epoch, node_id, slots = wire.read_update(message.body)
        topology = self._topology
        owner = topology.find(node_id)
        if owner is None or owner is topology.myself or epoch <= owner.config_epoch:
            return
        if self._rules.accepts_claims_of(owner) and not self._is_outdated_master(
            owner, epoch, slots
        ):
            former = owner.master
            topology.make_master(owner)
            topology.set_config_epoch(owner, epoch)
            self._claim(owner, slots, former)

    def _claim(self, claimant: Peer, slots: int, former: Peer | None) -> None:
        """`former` is the master that the claimant was a replica of until now."""
        topology = self._topology
        mine = topology.my_master()
        rival = self._rivals.pop(claimant, None)
        if former is not None and self._has_replaced(claimant, slots, former):
            self._succeed(former, claimant)
        elif (rival := former or rival) is not None and slots & rival.slots:
            if self._has_replaced(claimant, slots, rival):
                self._succeed(rival, claimant)
            else:
                self._rivals[claimant] = rival
        wanted = slots & ~claimant.slots
        if claimant is topology.myself.master:
            wanted &= ~topology.moves.all_given()
        topology.assign(wanted & ~topology.assigned, claimant)
        for owner in topology.owners_of(wanted & ~claimant.slots):
            won = self._contest(claimant, owner, wanted & owner.slots)
            if not won:
                continue
            is_successor = won == owner.slots or self._rules.names_as_master(claimant)
            if is_successor and owner.shard_id == claimant.shard_id:
                self._succeed(owner, claimant)
            else:
                topology.assign(won, claimant)
                if owner is mine:
                    self._lose(won, claimant)
        mine = topology.my_master()
        is_rival = mine is not claimant and mine.shard_id == claimant.shard_id
        if is_rival and self._rules.names_as_master(claimant):
            self._succeed(mine, claimant)
        if former is not None:
            self._note_disowned(claimant, slots)

    def _has_replaced(self, claimant: Peer, slots: int, former: Peer) -> bool:
        if self._rules.names_as_master(claimant):
            return claimant.shard_id == former.shard_id
        if claimant.config_epoch <= former.config_epoch:
            return False
        if former.slots & ~self._topology.disowned:
            return slots & former.slots != 0
        # A master that was only moving slots. Had ours been reset, its shard id would differ.
        return claimant.traits & wire.OURS != 0 and claimant.shard_id == former.shard_id

    def _contest(self, claimant: Peer, owner: Peer, slots: int) -> int:
        """Those of the owner's slots that the claimant wins."""
        topology = self._topology
        if claimant.shard_id == owner.shard_id and self._rules.names_as_master(claimant):
            return slots
        outranks = claimant.config_epoch > owner.config_epoch
        won = slots if outranks else slots & topology.disowned
        if owner is not topology.my_master():
            return won
        # The source of a migration may gain an epoch, by failing over, before it hears that the
        # slot has moved. Conceding would delete the only copy of the keys.
        taken = topology.moves.taken.get(claimant.shard_id, 0)
        if taken != self._insisted_on:
            self._insisted_on, self._insisted = taken, 0
        if not won & taken or self._insisted >= _MAX_INSISTENCE:
            return won
        if owner is topology.myself:
            self._insisted += 1
            topology.take_new_epoch()
            return 0
        return won & ~taken

    def _succeed(self, old: Peer, new: Peer) -> None:
        topology = self._topology
        topology.assign(old.slots, new)
        topology.moves.redirect(old.id, new.id)
        if old is topology.my_master():
            self._role.follow(new, "it has replaced this shard's master", same_shard=True)

    def _lose(self, slots: int, winner: Peer) -> None:
        """Slots of this node's shard have gone to another shard."""
        topology = self._topology
        mine = topology.my_master()
        if mine is topology.myself:
            moves = topology.moves
            forced = slots
            for slot in each(slots):
                if moves.migrating.pop(slot, None) is not None:
                    forced &= ~(1 << slot)
            moves.forget_history(slots)
            moves.note_given(slots, winner.id)
            if forced:
                self._log.notice(f"Slots {format_slots(forced, ',')} went to {winner.label()}")
                if self._rules.may_serve():
                    self._rules.void_promise("A slot assigned without a migration")
        else:
            topology.moves.lost |= slots
        self.follow_if_emptied(winner, took_over=slots == winner.slots)

    def follow_if_emptied(self, receiver: Peer, took_over: bool = False) -> None:
        """A shard that has given away its last slot joins the one that received it."""
        topology = self._topology
        mine = topology.my_master()
        if mine.slots or topology.moves.are_incoming() or not receiver.is_master:
            return
        heirs = [peer for peer in topology.shard(mine.shard_id) if peer.slots]
        if heirs:
            self._role.follow(heirs[0], "it has replaced this shard's master")
        elif took_over or self._config.cluster_allow_replica_migration:
            self._role.follow(receiver, "it has taken this shard's last slot")

    def _break_tie(self, sender: Peer, message: Message) -> None:
        """Two masters must not share a config epoch, so one of them takes a new one."""
        topology = self._topology
        myself = topology.myself
        if not myself.is_master or message.config_epoch != myself.config_epoch:
            return
        if sender.config_epoch != myself.config_epoch:
            return
        goes_first = myself.id < sender.id
        if myself.slots & message.slots and sender.shard_id == myself.shard_id:
            # Whoever moves wins the slots, so it has to be the one with more of the data.
            offset = self._bus.offset()
            goes_first = offset > sender.offset or (offset == sender.offset and goes_first)
        if goes_first:
            topology.take_new_epoch()
            self._log.verbose(f"Config epoch collision with {sender.label()}")

    def correct(self, link: BusLink, sender: Peer, message: Message) -> bool:
        """Send an UPDATE for each owner that outranks what the sender claims. True if any did."""
        topology = self._topology
        if message.slots == sender.slots:
            return False
        newer = [
            owner
            for owner in topology.owners_of(message.slots & ~topology.disowned)
            if owner is not sender and owner.config_epoch > message.config_epoch
        ]
        for owner in newer:
            body = wire.update_body(owner.config_epoch, owner.id, topology.claimed_by(owner))
            self._bus.send(link, self._bus.compose(wire.UPDATE, body))
        return bool(newer)
