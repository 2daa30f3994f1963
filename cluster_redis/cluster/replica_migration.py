"""A spare replica moves to a master that has lost all of its own."""

from typing import Final

from cluster_redis.cluster.peer import FAILED, Peer
from cluster_redis.cluster.role import Role
from cluster_redis.cluster.topology import Topology
from cluster_redis.config.settings import Config
from servers.core.clock import Clock

# Right after a failover, the new master looks orphaned until its siblings have followed it.
_ORPHAN_DELAY_MS: Final = 5000


class ReplicaMigration:
    def __init__(self, clock: Clock, config: Config, topology: Topology, role: Role) -> None:
        self._clock = clock
        self._config = config
        self._topology = topology
        self._role = role

    def step(self) -> None:
        topology = self._topology
        master = topology.myself.master
        if master is None or not self._config.cluster_allow_replica_migration:
            return
        orphan = self._longest_orphan()
        if orphan is None or topology.is_down:
            return
        healthy = sum(not replica.is_failing for replica in master.replicas)
        if healthy > max(self._config.cluster_migration_barrier, 1) and self._is_chosen():
            self._role.follow(orphan, "it had no replica left")

    def _longest_orphan(self) -> Peer | None:
        now_ms = self._clock.monotonic_ms()
        orphans: list[Peer] = []
        for master in self._topology.voters():
            is_orphan = master.deserves_replicas and not master.flags & FAILED and not _live(master)
            master.orphaned_ms = (master.orphaned_ms or now_ms) if is_orphan else 0
            if is_orphan and now_ms - master.orphaned_ms > _ORPHAN_DELAY_MS:
                orphans.append(master)
        return min(orphans, key=lambda orphan: orphan.orphaned_ms) if orphans else None

    def _is_chosen(self) -> bool:
        """Every replica works out the same one: the lowest id in the best-supplied shards."""
        groups = [_live(peer) for peer in self._topology.others() if peer.is_master]
        most = max(len(group) for group in groups)
        spare = [replica.id for group in groups if len(group) == most for replica in group]
        return min(spare) == self._topology.myself.id


def _live(master: Peer) -> list[Peer]:
    return [replica for replica in master.replicas if not replica.flags & FAILED]
