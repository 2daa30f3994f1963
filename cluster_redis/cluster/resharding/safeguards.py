"""What a cluster adds to MIGRATE."""

from collections.abc import Callable

from cluster_redis.cluster.peer import MYSELF
from cluster_redis.cluster.resharding.migrate import Safeguards
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.topology import Topology
from cluster_redis.config.settings import Config
from cluster_redis.keyspace.slots import key_slot
from servers.core.links import Address


class ClusterSafeguards(Safeguards):
    def __init__(self, config: Config, topology: Topology, move_log: MoveLog) -> None:
        self._config = config
        self._topology = topology
        self._move_log = move_log

    def is_unsettled(self, key: bytes) -> bool:
        return key in self._topology.moves.unsettled

    def unsettle(self, keys: list[bytes]) -> bool:
        moves = self._topology.moves
        if not self._config.cluster_sync_replication or key_slot(keys[0]) not in moves.migrating:
            return False
        moves.unsettled.update(keys)
        self._move_log.share()
        # Waiting also keeps a master that has been replaced from sending its outdated values.
        return True

    def when_replicated(self, callback: Callable[[bool], None]) -> None:
        self._move_log.when_replicated(callback)

    def settle(self, keys: list[bytes]) -> None:
        if self._topology.moves.unsettled:
            self._topology.moves.unsettled.difference_update(keys)
            self._move_log.share()

    def replicas_at(self, target: Address) -> int:
        if self._config.cluster_sync_replication:
            return 0  # The target's own replies wait for them.
        tls = self._config.tls_cluster
        for peer in self._topology.others():
            if peer.port(tls) == target.port and target.host in (peer.ip, peer.hostname):
                return sum(
                    bool(replica.connected or replica.flags & MYSELF)
                    and replica.has_data()
                    and not replica.is_failing
                    for replica in peer.replicas
                )
        return 0
