"""The links between nodes: one that each node dials to every other, and those it accepts."""

from collections.abc import Callable
from typing import Final, TypeAlias

from cluster_redis.cluster import wire
from cluster_redis.cluster.peer import HANDSHAKE, MYSELF, NO_ADDRESS, Peer
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Framer, Malformed, Message
from cluster_redis.config.settings import Config
from cluster_redis.config.tls import client_tls, server_tls
from cluster_redis.engine.listeners import listen_on_bound_addresses
from servers.core.host import Host
from servers.core.links import Address, Link, LinkHandler, Listener

_REDIAL_MS: Final = 100
_REFUSAL_LOG_MS: Final = 10_000


class BusLink(LinkHandler):
    link: Link

    def __init__(self, bus: "Bus", peer: Peer | None, now_ms: int) -> None:
        self.peer = peer  # Of an accepted link: None until a known node has spoken on it.
        self.inbound = peer is None
        self.created_ms = now_ms
        self.heard_ms = now_ms
        self.is_open = self.inbound
        self.is_closed = False
        self.has_gossiped = False
        self.wants_extensions = False
        # Under sync replication: how much of the records it has carried, and its latest round.
        self.records_sent = 0
        self.round_heard = 0
        self._bus = bus
        self._framer = Framer()

    def on_open(self) -> None:
        self.is_open = True
        self._bus.on_dialled(self)

    def on_data(self, data: bytes) -> None:
        try:
            for frame in self._framer.feed(data):
                message = wire.decode(frame)
                if message is not None and not self.is_closed:
                    self._bus.receive(self, message)
        except Malformed as error:
            self._bus.refuse(self, str(error))

    def on_close(self, reason: str) -> None:
        self._bus.drop(self)


# The sender is None if it is not a member of this cluster.
HeartbeatHandler: TypeAlias = Callable[[BusLink, Peer | None, Message], None]
Handler: TypeAlias = Callable[[BusLink, Peer, Message], None]


class Bus:
    def __init__(
        self, host: Host, config: Config, topology: Topology, offset: Callable[[], int]
    ) -> None:
        self.outbound: dict[Peer, BusLink] = {}
        self.inbound: dict[Peer, BusLink] = {}
        self.handlers: dict[int, Handler] = {}
        self.on_heartbeat: HeartbeatHandler | None = None
        self.on_connected: Callable[[BusLink], None] | None = None
        self.sent: dict[int, int] = {}
        self.received: dict[int, int] = {}
        self.overflows = 0
        self.dropped_kind = -1  # For DEBUG DROP-CLUSTER-PACKET-FILTER.
        self._host = host
        self._clock = host.clock
        self._config = config
        self._topology = topology
        self.offset = offset
        self._links: dict[BusLink, None] = {}
        self._dialled_ms: dict[Peer, int] = {}
        self._listeners: list[Listener] = []
        self._boot = host.random.getrandbits(62) + 1
        self._serial = 0
        self._refused_ms = 0
        self._traits = wire.READS_EXTENSIONS | wire.OURS
        if config.cluster_sync_replication:
            self._traits |= wire.SYNC_MODE

    def listen(self, port: int) -> None:
        for listener in self._listeners:
            listener.close()
        tls = None
        if self._config.tls_cluster:
            tls = server_tls(self._config)._replace(peer_certificate="required")
        self._listeners = listen_on_bound_addresses(
            self._host, self._config, port, self._accept, tls
        )

    def _accept(self, link: Link) -> LinkHandler:
        accepted = BusLink(self, None, self._clock.monotonic_ms())
        accepted.link = link
        self._links[accepted] = None
        return accepted

    def dial(self, peer: Peer) -> BusLink:
        """A new link, which heartbeats use only if it is put in `outbound`."""
        config = self._config
        dialled = BusLink(self, peer, self._clock.monotonic_ms())
        tls = client_tls(config) if config.tls_cluster else None
        address = Address(peer.ip, peer.bus_port)
        dialled.link = self._host.network.connect(address, dialled, tls, config.bind_source_addr)
        self._links[dialled] = None
        return dialled

    def on_dialled(self, link: BusLink) -> None:
        peer = link.peer
        if peer is not None and self.outbound.get(peer) is link and self.on_connected is not None:
            peer.connected = True
            self.on_connected(link)

    def drop(self, link: BusLink) -> None:
        link.is_closed = True
        link.is_open = False
        link.link.abort()
        self._links.pop(link, None)
        peer = link.peer
        if peer is None:
            return
        if self.inbound.get(peer) is link:
            del self.inbound[peer]
        elif self.outbound.get(peer) is link:
            del self.outbound[peer]
            peer.connected = False
            # The node timeout runs from here, not from whenever the next ping would be due.
            peer.unanswered_since_ms = peer.unanswered_since_ms or self._clock.monotonic_ms()

    def drop_links_of(self, peer: Peer, outbound: bool = True, inbound: bool = True) -> None:
        if outbound and peer in self.outbound:
            self.drop(self.outbound[peer])
            self._dialled_ms.pop(peer, None)
        if inbound and peer in self.inbound:
            self.drop(self.inbound[peer])

    def drop_all(self) -> None:
        for link in list(self._links):
            self.drop(link)

    def refuse(self, link: BusLink, reason: str) -> None:
        now_ms = self._clock.monotonic_ms()
        if now_ms - self._refused_ms > _REFUSAL_LOG_MS:
            self._refused_ms = now_ms
            self._host.log.warning(f"Closing the cluster bus link with {link.link.peer}: {reason}")
        self.drop(link)

    def maintain(self) -> None:
        """Dial whoever has no link, and drop links that are useless, stuck or too full."""
        now_ms = self._clock.monotonic_ms()
        for link in list(self._links):
            if self._is_spent(link, now_ms):
                self.drop(link)
        for peer in self._topology.peers.values():
            if peer in self.outbound or peer.flags & (MYSELF | NO_ADDRESS) or not peer.ip:
                continue
            dialled_ms = self._dialled_ms.get(peer, 0)
            if now_ms - dialled_ms >= _REDIAL_MS:
                self._redial(peer, now_ms)
        if len(self._dialled_ms) >= len(self._topology.peers):
            self._dialled_ms = {
                peer: at for peer, at in self._dialled_ms.items() if not peer.removed
            }

    def _redial(self, peer: Peer, now_ms: int) -> None:
        self._dialled_ms[peer] = now_ms
        peer.unanswered_since_ms = peer.unanswered_since_ms or now_ms
        self.outbound[peer] = self.dial(peer)

    def _is_spent(self, link: BusLink, now_ms: int) -> bool:
        peer = link.peer
        timeout_ms = self._config.cluster_node_timeout
        if peer is not None and peer.removed:
            return True
        if peer is None or self.outbound.get(peer) is not link:
            is_idle = now_ms - link.heard_ms > 4 * timeout_ms
            if is_idle and (peer is None or self.inbound.get(peer) is not link):
                return True
        elif peer.unanswered_since_ms:
            # The node may be well and this one connection broken.
            is_silent = now_ms - max(peer.unanswered_since_ms, link.heard_ms) > timeout_ms // 2
            if is_silent and now_ms - link.created_ms > max(timeout_ms, _REDIAL_MS):
                return True
        limit = self._config.cluster_link_sendbuf_limit
        if limit and link.link.unsent() > limit:
            self._host.log.warning(
                f"Freeing the cluster link with {link.link.peer}: "
                "it is over cluster-link-sendbuf-limit."
            )
            self.overflows += 1
            return True
        return False

    def receive(self, link: BusLink, message: Message) -> None:
        kind = message.kind
        if kind in wire.KIND_NAMES:
            self.received[kind] = self.received.get(kind, 0) + 1
        if kind == self.dropped_kind or (link.peer is not None and link.peer.removed):
            return
        if (message.traits ^ self._traits) & wire.SYNC_MODE:
            self.refuse(link, "cluster-sync-replication must be the same on every node")
            return
        link.heard_ms = self._clock.monotonic_ms()
        link.wants_extensions = message.traits & wire.READS_EXTENSIONS != 0
        sender = self._topology.find(message.sender)
        if sender is self._topology.myself:
            sender = None
        if sender is not None:
            self._note_heard(link, sender, message)
        if kind in (wire.PING, wire.PONG, wire.MEET):
            if self.on_heartbeat is not None:
                self.on_heartbeat(link, sender, message)
        elif sender is not None and kind in self.handlers:
            self.handlers[kind](link, sender, message)

    def _note_heard(self, link: BusLink, sender: Peer, message: Message) -> None:
        sender.heard_ms = link.heard_ms
        self._topology.observe_epoch(message.current_epoch)
        if link.peer is not None or message.kind == wire.TRANSFER:
            return
        self.drop_links_of(sender, outbound=False)
        link.peer = sender
        self.inbound[sender] = link
        # It is back, or the way to it is, so there is no need to sit out a dial that hangs.
        dialled = self.outbound.get(sender)
        if dialled is None or (
            not dialled.is_open and link.heard_ms - dialled.created_ms > _REDIAL_MS
        ):
            self.drop_links_of(sender, inbound=False)
            self._dialled_ms.pop(sender, None)
            self._topology.reconsider()

    def link_to(self, peer: Peer) -> BusLink | None:
        link = self.outbound.get(peer)
        return link if link is not None and link.is_open else self.inbound.get(peer)

    def compose(self, kind: int, body: bytes = b"") -> Message:
        """A message whose header describes this node as it is now."""
        topology = self._topology
        myself = topology.myself
        master = topology.my_master()
        tls = self._config.tls_cluster
        message = Message(kind, myself.id)
        message.current_epoch = topology.current_epoch
        message.config_epoch = master.config_epoch
        message.offset = self.offset()
        message.slots = master.slots & ~topology.withheld
        message.master = b"" if master is myself else master.id
        message.ip = self._config.cluster_announce_ip
        message.port = myself.port(tls)
        message.other_port = myself.port(not tls)
        message.bus_port = myself.bus_port
        message.flags = myself.flags
        message.is_down = topology.is_down
        message.traits = self._traits | myself.traits
        message.boot = self._boot
        self._serial = message.serial = self._serial + 1
        message.body = body
        return message

    def send(self, link: BusLink, message: Message) -> None:
        self._send_frame(link, message.kind, wire.encode(message))

    def send_to_each(self, peers: list[Peer], message: Message) -> None:
        frame = wire.encode(message)
        for peer in peers:
            link = self.link_to(peer)
            if link is not None and not peer.flags & HANDSHAKE:
                self._send_frame(link, message.kind, frame)

    def _send_frame(self, link: BusLink, kind: int, frame: bytes) -> None:
        self.sent[kind] = self.sent.get(kind, 0) + 1
        link.link.send(frame)

    def reset_stats(self) -> None:
        self.sent = {}
        self.received = {}
        self.overflows = 0
