"""The CLUSTER subcommands that only describe the cluster."""

from collections.abc import Callable

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus
from cluster_redis.cluster.commands.arguments import known_node
from cluster_redis.cluster.failures import FailureDetector
from cluster_redis.cluster.health import Health
from cluster_redis.cluster.nodes_file import describe
from cluster_redis.cluster.peer import FAILED, HANDSHAKE, SUSPECTED, Peer
from cluster_redis.cluster.routing import is_told_tls_ports
from cluster_redis.cluster.slot_sets import ranges
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Handler
from cluster_redis.engine.parts import Engine
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Reply, Verbatim, map_of


class Views:
    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        bus: Bus,
        health: Health,
        failures: FailureDetector,
        more_info: Callable[[], dict[str, object]],
    ) -> None:
        self._clock = engine.host.clock
        self._config = engine.config
        self._topology = topology
        self._bus = bus
        self._health = health
        self._failures = failures
        self._more_info = more_info

    def handlers(self) -> dict[bytes, Handler]:
        return {
            b"count-failure-reports": self._count_failure_reports,
            b"info": self._info,
            b"links": self._links,
            b"myid": lambda call, argv: self._topology.myself.id,
            b"myshardid": lambda call, argv: self._topology.myself.shard_id,
            b"nodes": self._nodes,
            b"replicas": self._replicas,
            b"shards": self._shards,
            b"slaves": self._replicas,
            b"slots": self._slots,
        }

    def _count_failure_reports(self, call: Call, argv: list[bytes]) -> Reply:
        return len(self._failures.reporters_of(known_node(self._topology, argv[2])))

    def _info(self, call: Call, argv: list[bytes]) -> Reply:
        topology = self._topology
        peers = topology.peers.values()
        assigned = topology.assigned.bit_count()
        failed = sum(peer.slots.bit_count() for peer in peers if peer.flags & FAILED)
        suspected = sum(peer.slots.bit_count() for peer in peers if peer.flags & SUSPECTED)
        fields: dict[str, object] = {
            "cluster_state": "ok" if self._health.is_ok() else "fail",
            "cluster_slots_assigned": assigned,
            "cluster_slots_ok": assigned - suspected - failed,
            "cluster_slots_pfail": suspected,
            "cluster_slots_fail": failed,
            "cluster_known_nodes": len(peers),
            "cluster_size": len(topology.voters()),
            "cluster_current_epoch": topology.current_epoch,
            "cluster_my_epoch": topology.my_master().config_epoch,
        }
        for direction, counts in (("sent", self._bus.sent), ("received", self._bus.received)):
            for kind, name in wire.KIND_NAMES.items():
                if kind in counts:
                    fields[f"cluster_stats_messages_{name}_{direction}"] = counts[kind]
            total = sum(counts.get(kind, 0) for kind in wire.KIND_NAMES)
            fields[f"cluster_stats_messages_{direction}"] = total
        fields["total_cluster_links_buffer_limit_exceeded"] = self._bus.overflows
        fields |= self._more_info()
        return Verbatim("".join(f"{name}:{value}\r\n" for name, value in fields.items()).encode())

    def _links(self, call: Call, argv: list[bytes]) -> Reply:
        to_wall = self._clock.wall_ms() - self._clock.monotonic_ms()
        return [
            map_of(
                {
                    "direction": "from" if link.inbound else "to",
                    "node": peer.id,
                    "create-time": link.created_ms + to_wall,
                    "events": "rw" if link.link.unsent() else "r",
                    "send-buffer-allocated": link.link.unsent(),
                    "send-buffer-used": link.link.unsent(),
                }
            )
            for peer in self._topology.peers.values()
            for link in (self._bus.outbound.get(peer), self._bus.inbound.get(peer))
            if link is not None
        ]

    def _lines(self, call: Call, peers: list[Peer]) -> list[str]:
        tls = is_told_tls_ports(call.client, self._config.tls_cluster)
        return [describe(self._topology, peer, self._clock, tls) for peer in peers]

    def _nodes(self, call: Call, argv: list[bytes]) -> Reply:
        lines = self._lines(call, list(self._topology.peers.values()))
        return Verbatim("".join(line + "\n" for line in lines).encode())

    def _replicas(self, call: Call, argv: list[bytes]) -> Reply:
        master = known_node(self._topology, argv[2])
        if master.is_replica:
            raise CommandError("ERR The specified node is not a master")
        return self._lines(call, master.replicas)

    def _slots(self, call: Call, argv: list[bytes]) -> Reply:
        topology = self._topology
        topology.myself.offset = self._bus.offset()
        tls = is_told_tls_ports(call.client, self._config.tls_cluster)
        by_first: dict[int, Reply] = {}
        for owner in topology.owners_of(topology.assigned):
            replicas = [
                peer for peer in owner.replicas if peer.has_data() and not peer.flags & FAILED
            ]
            nodes = [self._slot_node(peer, tls) for peer in [owner, *replicas]]
            for first, last in ranges(owner.slots):
                by_first[first] = [first, last, *nodes]
        return [by_first[first] for first in sorted(by_first)]

    def _slot_node(self, peer: Peer, tls: bool) -> Reply:
        preferred = self._config.cluster_preferred_endpoint_type
        others: dict[str, Reply] = {}
        if preferred != "ip":
            others["ip"] = peer.ip
        if preferred != "hostname" and peer.hostname:
            others["hostname"] = peer.hostname
        endpoint = None if preferred == "unknown-endpoint" else peer.endpoint(preferred)
        return [endpoint, peer.port(tls), peer.id, map_of(others)]

    def _shards(self, call: Call, argv: list[bytes]) -> Reply:
        self._topology.myself.offset = self._bus.offset()
        shards: dict[bytes, list[Peer]] = {}
        for peer in self._topology.peers.values():
            if not peer.flags & HANDSHAKE:
                shards.setdefault(peer.shard_id, []).append(peer)
        return [self._shard(members) for members in shards.values()]

    def _shard(self, members: list[Peer]) -> Reply:
        members.sort(key=lambda peer: (not peer.slots, not peer.is_master))
        slots = 0
        for peer in members:
            slots |= peer.slots
        bounds = [bound for run in ranges(slots) for bound in run]
        return map_of({"slots": bounds, "nodes": [self._shard_node(peer) for peer in members]})

    def _shard_node(self, peer: Peer) -> Reply:
        fields: dict[str, Reply] = {"id": peer.id}
        if peer.tcp_port:
            fields["port"] = peer.tcp_port
        if peer.tls_port:
            fields["tls-port"] = peer.tls_port
        fields["ip"] = peer.ip
        fields["endpoint"] = peer.endpoint(self._config.cluster_preferred_endpoint_type)
        if peer.hostname:
            fields["hostname"] = peer.hostname
        fields["role"] = "replica" if peer.is_replica else "master"
        fields["replication-offset"] = peer.offset
        health = "loading" if peer.is_replica and not peer.has_data() else "online"
        fields["health"] = "fail" if peer.flags & FAILED else health
        return map_of(fields)
