"""Takes a heartbeat apart, and hands each part to whoever decides about it."""

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.failures import FailureDetector
from cluster_redis.cluster.heartbeats import Heartbeats
from cluster_redis.cluster.membership import Membership
from cluster_redis.cluster.ownership import Ownership
from cluster_redis.cluster.peer import NO_FAILOVER, Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Message


class HeartbeatListener:
    def __init__(
        self,
        topology: Topology,
        bus: Bus,
        heartbeats: Heartbeats,
        membership: Membership,
        failures: FailureDetector,
        ownership: Ownership,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._topology = topology
        self._heartbeats = heartbeats
        self._membership = membership
        self._failures = failures
        self._ownership = ownership
        self._rules = rules
        self._agenda = agenda
        bus.on_heartbeat = self._on_heartbeat

    def _on_heartbeat(self, link: BusLink, sender: Peer | None, message: Message) -> None:
        if not link.inbound:
            sender = self._membership.identify(link, sender, message)
            if sender is None:
                return
        extensions = dict(message.extensions)
        if wire.EXT_IN_SYNC in extensions:
            self._rules.on_extension(link, sender, extensions[wire.EXT_IN_SYNC])
        is_current = sender is not None and _advance_stamp(sender, message)
        if sender is not None and is_current:
            self._read_header(link, sender, message, extensions)
            self._read_gossip(sender, message)
        if message.kind != wire.PONG:
            self._membership.on_greeting(link, sender, message)
            self._heartbeats.send(link, wire.PONG)
        elif sender is not None and not link.inbound and not sender.removed:
            self._failures.on_pong(sender)
            if self._topology.is_down:
                self._agenda.soon()
        if sender is not None and is_current:
            self._ownership.correct(link, sender, message)

    def _read_header(
        self, link: BusLink, sender: Peer, message: Message, extensions: dict[int, bytes]
    ) -> None:
        topology = self._topology
        if link.inbound and (message.kind == wire.PING or message.traits & wire.OURS):
            self._membership.update_address(sender, message.ip or link.link.peer.host, message)
        if message.traits != sender.traits or message.slots != sender.advertised:
            self._agenda.soon()
        sender.offset = message.offset
        sender.traits = message.traits
        sender.advertised = message.slots
        flags = sender.flags & ~NO_FAILOVER | message.flags & NO_FAILOVER
        names = (sender.hostname, sender.human_name)
        if extensions:
            names = (
                wire.plain_name(extensions.get(wire.EXT_HOSTNAME, b"")),
                wire.plain_name(extensions.get(wire.EXT_NODE_NAME, b"")),
            )
        if flags != sender.flags or names != (sender.hostname, sender.human_name):
            sender.flags = flags
            sender.hostname, sender.human_name = names
            topology.touched()
        shard_id = extensions.get(wire.EXT_SHARD_ID, b"")
        self._ownership.on_heartbeat(sender, message, shard_id and wire.checked_id(shard_id))

    def _read_gossip(self, sender: Peer, message: Message) -> None:
        for entry in message.gossip:
            self._membership.on_gossip(sender, entry)
        for kind, payload in message.extensions:
            if kind == wire.EXT_FORGOTTEN:
                node_id, seconds = wire.read_forgotten(payload)
                self._membership.on_forgotten(node_id, seconds)


def _advance_stamp(sender: Peer, message: Message) -> bool:
    """False if a later heartbeat of the sender has overtaken this one on the other link."""
    if not message.traits & wire.OURS:
        return True
    if message.boot == sender.boot and message.serial < sender.serial:
        return False
    sender.boot, sender.serial = message.boot, message.serial
    return True
