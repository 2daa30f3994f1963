"""PING, PONG and MEET: when they are sent, and what they carry."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.peer import FAILING, HANDSHAKE, MYSELF, NO_ADDRESS, Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Gossip
from cluster_redis.config.settings import Config
from servers.core.host import Host

_MIN_GOSSIP: Final = 8
_NEWCOMER_MS: Final = 1000
_PING_SPACING_MS: Final = 20


class Heartbeats:
    """News goes to everybody at once, where Redis leaves most of it to the next ping."""

    def __init__(self, host: Host, config: Config, topology: Topology, bus: Bus) -> None:
        self.rules = Rules()
        self._clock = host.clock
        self._random = host.random
        self._config = config
        self._topology = topology
        self._bus = bus
        self._announced: tuple[object, ...] = ()
        bus.on_connected = self.ping_on

    def ping_interval_ms(self) -> int:
        """A small cluster can afford more pings than Redis sends, and sees a silent node sooner."""
        timeout_ms = self._config.cluster_node_timeout
        affordable_ms = max(timeout_ms // 10, _PING_SPACING_MS * len(self._topology.peers))
        return self._config.cluster_ping_interval or min(affordable_ms, timeout_ms // 2)

    def step(self, has_news: bool) -> None:
        topology = self._topology
        myself = topology.myself
        master = topology.my_master()
        description = (
            # HAS_MOVES flips with every slot of a resharding, and only the master reads it.
            (myself.flags, myself.traits & ~wire.HAS_MOVES, myself.shard_id, master.id),
            (myself.config_epoch, myself.slots & ~topology.withheld),
            (myself.ip, myself.tcp_port, myself.tls_port, myself.bus_port),
            (myself.hostname, myself.human_name, list(topology.banned_until_ms)),
        )
        if has_news or description != self._announced:
            self._announced = description
            self.announce(topology.others())
        oldest_ms = self._clock.monotonic_ms() - self.ping_interval_ms()
        for peer in self._bus.outbound:
            if not peer.unanswered_since_ms and peer.pong_ms <= oldest_ms:
                self.ping(peer)

    def tell_shard(self) -> None:
        """Let the other replicas know this one's final offset, by which they are ranked."""
        topology = self._topology
        self.announce(
            [peer for peer in topology.my_master().replicas if peer is not topology.myself]
        )

    def announce(self, peers: list[Peer]) -> None:
        for peer in peers:
            link = self._bus.link_to(peer)
            if link is not None:
                self.send(link, wire.PONG)

    def ping(self, peer: Peer) -> None:
        link = self._bus.outbound.get(peer)
        if link is not None and link.is_open:
            self.ping_on(link)

    def ping_on(self, link: BusLink) -> None:
        peer = link.peer
        assert peer is not None
        peer.unanswered_since_ms = peer.unanswered_since_ms or self._clock.monotonic_ms()
        self.send(link, wire.MEET if peer.must_meet else wire.PING)

    def send(self, link: BusLink, kind: int) -> None:
        message = self._bus.compose(kind)
        tls = self._config.tls_cluster
        to_wall = self._clock.wall_ms() - self._clock.monotonic_ms()
        for peer in self._subjects(link):
            message.gossip.append(
                Gossip(
                    peer.id,
                    peer.unanswered_since_ms and (peer.unanswered_since_ms + to_wall) // 1000,
                    peer.pong_ms and (peer.pong_ms + to_wall) // 1000,
                    peer.ip,
                    peer.port(tls),
                    peer.bus_port,
                    peer.flags,
                    peer.port(not tls),
                )
            )
        receiver = link.peer
        reads_them = link.wants_extensions or (receiver and receiver.traits & wire.READS_EXTENSIONS)
        if reads_them or self._config.cluster_sync_replication:
            message.extensions = self._extensions() + self.rules.extensions_for(link)
        self._bus.send(link, message)

    def _subjects(self, link: BusLink) -> list[Peer]:
        """A tenth of the nodes, and all that are new or failing; every node, on a new link."""
        known = [
            peer
            for peer in self._topology.peers.values()
            if not peer.flags & (MYSELF | HANDSHAKE)
            and peer is not link.peer
            # One that has lost its address can be replaced only if the masters compare notes.
            and (peer.flags & FAILING or not peer.flags & NO_ADDRESS)
        ]
        wanted = max(_MIN_GOSSIP, len(known) // 10)
        had_gossiped, link.has_gossiped = link.has_gossiped, True
        if len(known) <= wanted or (link.inbound and not had_gossiped):
            return known
        chosen = set(self._random.sample(known, wanted))
        new_ms = self._clock.monotonic_ms() - _NEWCOMER_MS
        return [
            peer for peer in known if peer in chosen or peer.flags & FAILING or peer.met_ms > new_ms
        ]

    def _extensions(self) -> list[tuple[int, bytes]]:
        myself = self._topology.myself
        extensions = [(wire.EXT_SHARD_ID, myself.shard_id)]
        if myself.hostname:
            extensions.append((wire.EXT_HOSTNAME, myself.hostname.encode() + b"\0"))
        if myself.human_name:
            extensions.append((wire.EXT_NODE_NAME, myself.human_name.encode() + b"\0"))
        now_ms = self._clock.monotonic_ms()
        for node_id, end_ms in self._topology.banned_until_ms.items():
            if end_ms - now_ms >= 1000:
                extensions.append(wire.forgotten_extension(node_id, (end_ms - now_ms) // 1000))
        return extensions
