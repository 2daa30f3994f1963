"""A Redis Cluster."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from servers.lab.arguments import require_at_least
from servers.lab.errors import LabError, NotYet, expect
from servers.lab.redis import resharding
from servers.lab.redis.node import RedisNode, parse_fields
from servers.lab.redis.slot_map import SLOT_COUNT, Member, SlotMap, slot_of
from servers.lab.redis.topology import RedisTopology
from servers.lab.status import NodeStatus
from servers.lab.topology import Seat, Settings
from servers.lab.waiting import DEFAULT_TIMEOUT, wait_for

if TYPE_CHECKING:
    import redis

_PORT_OFFSETS: Final = (0, 10_000)
_NODE_TIMEOUT_MS: Final = 2000


def _view(node: RedisNode) -> SlotMap:
    return SlotMap(node.call("CLUSTER", "NODES"))


def _cluster_info(node: RedisNode) -> dict[str, str]:
    return parse_fields(node.call("CLUSTER", "INFO"))


def _check_serving(node: RedisNode) -> None:
    state = _cluster_info(node)["cluster_state"]
    expect(state == "ok", f"{node.name} has cluster_state:{state}")


class RedisCluster(RedisTopology):
    """`shards` masters with `replicas` replicas each. `config` holds redis.conf directives."""

    def __init__(
        self,
        shards: int = 3,
        replicas: int = 1,
        config: Settings | None = None,
        *,
        port: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        real: bool | Sequence[bool] = False,
    ) -> None:
        require_at_least(1, shards=shards)
        require_at_least(0, replicas=replicas)
        super().__init__({"shards": shards, "replicas": replicas}, config, port, folder, real)
        self._shards = shards
        self._size = shards * (1 + replicas)

    @property
    def addresses(self) -> list[tuple[str, int]]:
        return [(node.host, node.port) for node in self.nodes]

    def client(self, **options: Any) -> "redis.RedisCluster":
        """A `redis.RedisCluster` that starts from the nodes that are awake."""
        from redis.cluster import ClusterNode, RedisCluster

        starts = [ClusterNode(node.host, node.port) for node in self._awake()]
        client = RedisCluster(startup_nodes=starts, **{"password": self.password, **options})
        self._site.client_closers.append(client.close)
        return client

    def masters(self) -> list[RedisNode]:
        """The masters that have slots, in the order of their first slots."""
        return [self.node(member.port) for member in self._newest_view().owners()]

    def master_of(self, key: str | bytes) -> RedisNode:
        slot = slot_of(key)
        for member in self._newest_view().owners():
            if member.owns(slot):
                return self.node(member.port)
        raise LabError(f"no node has slot {slot}")

    def replicas_of(self, master: RedisNode) -> list[RedisNode]:
        view = self._newest_view()
        master_id = self._member(view, master).id
        ports = {member.port for member in view.members if member.master_id == master_id}
        return [node for node in self.nodes if node.port in ports]

    def slots_of(self, master: RedisNode) -> list[int]:
        return self._member(self._newest_view(), master).slots

    def wait_for_failover(self, master: RedisNode, timeout: float = DEFAULT_TIMEOUT) -> RedisNode:
        """Wait until a replica has replaced `master` and serves, and return it."""
        return wait_for(f"a failover from {master.name}", partial(self._successor, master), timeout)

    def add_node(self, replica_of: RedisNode | None = None) -> RedisNode:
        """Add a master with no slots, or a replica. Returns once the cluster is healthy."""
        if replica_of is not None:
            self._require_masters([replica_of])
        peers = self._awake()
        node = self._add_node("redis", _PORT_OFFSETS)
        self._write_node_config(node)
        node.launch()
        node.wait_started()
        self._meet(node, peers)
        if replica_of is not None:
            self._replicate(node, replica_of)
        self.wait_healthy()
        return node

    def remove_node(self, node: RedisNode) -> None:
        """Spread its slots over the other masters, give them its replicas, and delete it."""
        self._require_member(node)
        heirs = [master for master in self.masters() if master is not node]
        if not heirs:
            raise LabError(f"{node.name} is the only master with slots")
        orphans = self.replicas_of(node)
        if self.slots_of(node):
            self.rebalance(heirs)
        for number, orphan in enumerate(orphans):
            self._replicate(orphan, heirs[number % len(heirs)])
        node_id = self._member(self._newest_view(), node).id
        self._retire(node)
        for peer in self._awake():
            with suppress(NotYet):  # Gossip may have brought the news first.
                peer.call("CLUSTER", "FORGET", node_id)
        self.wait_healthy()

    def move_slots(self, slots: Iterable[int], to: RedisNode) -> None:
        """Move slots and their keys to a master, while clients go on."""
        wanted = set(slots)
        if not wanted <= set(range(SLOT_COUNT)):
            raise ValueError(f"slots run from 0 to {SLOT_COUNT - 1}")
        self._require_masters([to])
        self._site.note_fault(to.name, f"takes over {len(wanted)} slots")
        for owner in self._newest_view().owners():
            moving = sorted(wanted.intersection(owner.slots))
            if moving and owner.port != to.port:
                resharding.move_slots(moving, self.node(owner.port), to)
                self.wait_healthy()

    def rebalance(self, masters: Sequence[RedisNode] | None = None) -> None:
        """Give these masters, or all that are awake, an equal share of the slots."""
        held = self._holdings()
        takers = [node for node in held if node.awake] if masters is None else list(masters)
        require_at_least(1, masters=len(takers))
        self._require_masters(takers)
        shares = {node: len(range(n, SLOT_COUNT, len(takers))) for n, node in enumerate(takers)}
        spare = [slot for node, slots in held.items() for slot in slots[shares.get(node, 0) :]]
        for node in takers:
            missing = shares[node] - len(held[node])
            if missing > 0:
                self.move_slots(spare[:missing], node)
                del spare[:missing]

    def status(self) -> list[NodeStatus]:
        statuses = super().status()
        for status in statuses:
            if status.state == "running":
                with suppress(NotYet):
                    myself = _view(self.node(status.name)).myself
                    status.epoch, status.slots = myself.epoch, list(myself.ranges)
        return statuses

    def _seats(self) -> list[Seat]:
        return [(f"redis-{n + 1}", _PORT_OFFSETS, self._port_at(n)) for n in range(self._size)]

    def _configure(self) -> None:
        for node in self.nodes:
            self._write_node_config(node)

    def _write_node_config(self, node: RedisNode) -> None:
        own = {
            "cluster-enabled": True,
            # Beside the data, so that a node restarted without its data keeps its identity.
            "cluster-config-file": node.folder / "nodes.conf",
            "cluster-node-timeout": _NODE_TIMEOUT_MS,
        }
        self._write_config(node, own, None)

    def _form(self) -> None:
        if any(len(_view(node).members) > 1 or _view(node).myself.ranges for node in self.nodes):
            return  # The folder has lost its layout, but not its nodes.
        masters = self.nodes[: self._shards]
        for number, node in enumerate(masters):
            # Rounded as redis-cli rounds, so that a key lands where it would in any new cluster.
            first, end = (round(SLOT_COUNT * n / self._shards) for n in (number, number + 1))
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for number, node in enumerate(self.nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.nodes):
            self._meet(node, self.nodes[:number])
        for number, node in enumerate(self.nodes[self._shards :]):
            self._replicate(node, masters[number % self._shards])

    def _meet(self, node: RedisNode, peers: list[RedisNode]) -> None:
        node.call_all([("CLUSTER", "MEET", peer.host, *peer.ports) for peer in peers])

    def _replicate(self, replica: RedisNode, master: RedisNode) -> None:
        master_id = master.call("CLUSTER", "MYID")
        attempt = partial(replica.call, "CLUSTER", "REPLICATE", master_id)
        wait_for(f"{replica.name} to follow {master.name}", attempt)

    def _newest_view(self) -> SlotMap:
        """A node that is cut off has missed failovers, and each of those raised an epoch."""
        views = []
        for node in self._awake():
            with suppress(NotYet):
                views.append(_view(node))
        expect(views, "no node answers")
        return max(views, key=lambda view: sum(owner.epoch for owner in view.owners()))

    def _holdings(self) -> dict[RedisNode, list[int]]:
        """Every master's slots, also of those that have none."""
        slots = {m.port: m.slots for m in self._newest_view().members if m.master_id is None}
        return {node: slots[node.port] for node in self.nodes if node.port in slots}

    def _require_masters(self, nodes: list[RedisNode]) -> None:
        masters = self._holdings()
        for node in nodes:
            self._require_member(node)
            if node not in masters or not node.awake:
                raise LabError(f"{node.name} is not a master that is awake")

    def _member(self, view: SlotMap, node: RedisNode) -> Member:
        for member in view.members:
            if member.port == node.port:
                return member
        raise NotYet(f"{node.name} is not a member")

    def _successor(self, master: RedisNode) -> RedisNode:
        view = self._newest_view()
        former = self._member(view, master)
        flags = ",".join(sorted(former.flags))
        expect(not former.ranges, f"it still has its slots, and the flags {flags}")
        shard = self._shard_ids(self.node(view.myself.port), former.id)
        heirs = [member for member in view.owners() if member.id in shard]
        expect(heirs, "no node of its shard has slots")
        heir = self.node(heirs[0].port)
        expect(heir.awake, f"{heir.name} took over and is down too")
        for node in self._reachable_from(heir):
            known = self._member(_view(node), heir)
            expect(known.ranges, f"{node.name} has not heard of {heir.name}'s promotion")
            _check_serving(node)
        return heir

    def _shard_ids(self, witness: RedisNode, node_id: str) -> set[str]:
        for shard in witness.call("CLUSTER", "SHARDS"):
            members = shard[shard.index(b"nodes") + 1]
            ids = {member[member.index(b"id") + 1].decode() for member in members}
            if node_id in ids:
                return ids
        return set()

    def _check_healthy(self) -> None:
        awake = {node.port: node for node in self._awake()}
        expect(awake, "no node is awake")
        views = {node: _view(node) for node in awake.values()}
        first, agreed = next(iter(views.items()))
        for node, view in views.items():
            agrees = view.roles(awake) == agreed.roles(awake)
            expect(agrees, f"{node.name} and {first.name} disagree on roles")
            for peer in awake.values():
                self._check_joined(node, peer)
                doubted = self._member(view, peer).in_doubt
                expect(not doubted, f"{node.name} has no good link to {peer.name}")
            _check_serving(node)
        for member in agreed.members:
            expect(
                member.port in awake or not member.ranges, f"the master on {member.port} is down"
            )
            master = agreed.by_id.get(member.master_id or "")
            if member.port in awake and master is not None and master.port in awake:
                self._check_following(awake[member.port], awake[master.port])
                electable = _cluster_info(awake[member.port]).get("cluster_in_sync") != "0"
                expect(electable, f"{awake[member.port].name} is not in the in-sync set")

    def _settings(self) -> object:
        ports = {node.port for node in self.nodes}
        views = [_view(node) for node in self.nodes]
        return super()._settings(), [(v.roles(ports), len(v.members), v.migrating) for v in views]
