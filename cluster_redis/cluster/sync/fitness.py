"""Which nodes of a shard can be trusted to hold every acknowledged write."""

from typing import NamedTuple

from cluster_redis.cluster.peer import FAILED, NO_ADDRESS, Peer
from cluster_redis.cluster.sync.records import Record, id_of, incarnation_of
from cluster_redis.cluster.topology import Topology


class Standing(NamedTuple):
    """What a node says of its own data."""

    incarnation: int
    offset: int


class Fitness:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._standings: dict[bytes, Standing] = {}

    def note(self, node_id: bytes, standing: Standing) -> bool:
        """True if the node has a new incarnation."""
        known = self._standings.get(node_id, Standing(0, 0))
        if standing.incarnation >= known.incarnation:
            self._standings[node_id] = standing
        return standing.incarnation > known.incarnation

    def is_intact(self, member: bytes) -> bool:
        """A silent member counts as intact: it may be only cut off."""
        standing = self._standings.get(id_of(member))
        return standing is None or standing.incarnation <= incarnation_of(member)

    def is_fit(self, peer: Peer, record: Record) -> bool:
        """An intact member is. When every member has restarted, the one with the most data is."""
        members = [member for member in record.members if not self._is_gone(id_of(member))]
        intact = [id_of(member) for member in members if self.is_intact(member)]
        if intact:
            return peer.id in intact
        remaining = [
            other
            for other in self._topology.shard(peer.shard_id)
            if any(id_of(member) == other.id for member in members)
        ]
        if not remaining:
            return peer.is_master and not any(self._is_unmet(id_of(member)) for member in members)
        if any(self._is_unmet(id_of(member)) for member in members):
            return False
        best = max(
            remaining,
            key=lambda other: (self._standings[other.id].offset, other.is_master, other.id),
        )
        return peer is best

    def _is_unmet(self, node_id: bytes) -> bool:
        peer = self._topology.find(node_id)
        return peer is None or (peer is not self._topology.myself and not peer.pong_ms)

    def _is_gone(self, node_id: bytes) -> bool:
        """Forgotten by an operator, or failed with another node now at its address."""
        peer = self._topology.find(node_id)
        if peer is None:
            return node_id in self._topology.banned_until_ms
        return peer.flags & (FAILED | NO_ADDRESS) == FAILED | NO_ADDRESS
