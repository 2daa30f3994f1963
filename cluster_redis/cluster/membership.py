"""Nodes joining, moving and leaving: handshakes, addresses, and what gossip says of others."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.failures import FailureDetector
from cluster_redis.cluster.peer import (
    FAILING,
    HANDSHAKE,
    MASTER,
    MYSELF,
    NO_ADDRESS,
    REPLICA,
    Peer,
)
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Gossip, Message
from cluster_redis.config.settings import Config
from servers.core.host import Host

MAX_NODES: Final = 16384
_MIN_HANDSHAKE_MS: Final = 1000


class Membership:
    def __init__(
        self, host: Host, config: Config, topology: Topology, bus: Bus, failures: FailureDetector
    ) -> None:
        self.has_news = False
        self._clock = host.clock
        self._log = host.log
        self._config = config
        self._topology = topology
        self._bus = bus
        self._failures = failures

    def step(self) -> None:
        topology = self._topology
        now_ms = self._clock.monotonic_ms()
        oldest_ms = now_ms - max(self._config.cluster_node_timeout, _MIN_HANDSHAKE_MS)
        for peer in list(topology.peers.values()):
            if peer.flags & HANDSHAKE and peer.created_ms < oldest_ms:
                topology.remove(peer)
        if topology.banned_until_ms:
            bans = topology.banned_until_ms
            topology.banned_until_ms = {name: end for name, end in bans.items() if end > now_ms}

    def start_handshake(self, ip: str, port: int, bus_port: int, must_meet: bool) -> None:
        """`must_meet`: the other node does not know this one, and has to be told to trust it."""
        topology = self._topology
        for peer in topology.peers.values():
            if peer.flags & HANDSHAKE and peer.ip == ip and peer.bus_port == bus_port:
                return
        if len(topology.peers) < MAX_NODES:
            peer = topology.add(topology.new_id(), HANDSHAKE)
            peer.must_meet = must_meet
            self._set_address(peer, ip, port, 0, bus_port)

    def on_greeting(self, link: BusLink, sender: Peer | None, message: Message) -> None:
        """A PING or MEET has come."""
        myself = self._topology.myself
        is_meet = message.kind == wire.MEET
        # The address at which others reach this node is the one it can tell clients.
        may_learn = (is_meet or not myself.ip) and not self._config.cluster_announce_ip
        if may_learn and link.inbound and myself.ip != link.link.local.host:
            myself.ip = link.link.local.host
            self._log.notice(f"IP address for this node updated to {myself.ip}")
            self._topology.touched()
        if sender is None and is_meet and message.sender != myself.id:
            ip = message.ip or link.link.peer.host
            self.start_handshake(ip, message.port, message.bus_port, must_meet=False)

    def identify(self, link: BusLink, sender: Peer | None, message: Message) -> Peer | None:
        """Check who answers on a link that this node dialled. None if the link is given up."""
        topology = self._topology
        peer = link.peer
        assert peer is not None
        if peer is sender:
            return sender
        if not peer.flags & HANDSHAKE:
            self._log.notice(f"Another node now has the address of {peer.label()}")
            self._set_address(peer, "", 0, 0, 0)
            peer.flags |= NO_ADDRESS
            return None
        if message.sender in topology.peers:
            if sender is not None:
                self.update_address(sender, message.ip or peer.ip, message)
            topology.remove(peer)
            return None
        topology.rename(peer, message.sender)
        topology.observe_epoch(message.current_epoch)
        peer.flags &= ~HANDSHAKE
        peer.must_meet = False
        peer.heard_ms = peer.met_ms = link.heard_ms
        self._set_ports(peer, peer.port(self._config.tls_cluster), message.other_port)
        self.has_news = True
        return peer

    def update_address(self, sender: Peer, ip: str, message: Message) -> None:
        if self._set_address(sender, ip, message.port, message.other_port, message.bus_port):
            self._log.notice(f"Address updated for node {sender.label()}")

    def _set_address(self, peer: Peer, ip: str, port: int, other_port: int, bus_port: int) -> bool:
        tls = self._config.tls_cluster
        known = (peer.ip, peer.port(tls), peer.port(not tls), peer.bus_port)
        if known == (ip, port, other_port, bus_port):
            return False
        if (peer.ip, peer.bus_port) != (ip, bus_port):
            self._bus.drop_links_of(peer, inbound=False)
        peer.ip, peer.bus_port = ip, bus_port
        self._set_ports(peer, port, other_port)
        peer.flags &= ~NO_ADDRESS
        self._topology.touched()
        return True

    def _set_ports(self, peer: Peer, port: int, other_port: int) -> None:
        tls = self._config.tls_cluster
        peer.tls_port, peer.tcp_port = (port, other_port) if tls else (other_port, port)

    def on_gossip(self, sender: Peer, entry: Gossip) -> None:
        topology = self._topology
        peer = topology.peers.get(entry.node_id)
        has_address = bool(entry.ip) and not entry.flags & NO_ADDRESS
        if peer is None:
            if not has_address or entry.node_id in topology.banned_until_ms:
                return
            if len(topology.peers) >= MAX_NODES:
                return
            peer = topology.add(entry.node_id, REPLICA if entry.flags & REPLICA else MASTER)
        elif peer.flags & MYSELF:
            return
        else:
            self._failures.on_report(sender, peer, entry.flags & FAILING != 0)
            # Others reach it and this node does not: it may have moved.
            if not (has_address and peer.is_failing and not entry.flags & FAILING):
                return
        self._set_address(peer, entry.ip, entry.port, entry.other_port, entry.bus_port)

    def on_forgotten(self, node_id: bytes, seconds: int) -> None:
        topology = self._topology
        peer = topology.find(node_id)
        if peer is not None and peer is not topology.myself and peer is not topology.myself.master:
            topology.ban(peer, seconds * 1000)
