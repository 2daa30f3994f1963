"""What a cluster adds to MIGRATE."""

from collections.abc import Callable, Iterable

from cluster_redis.cluster.migrate.safeguards import Safeguards
from cluster_redis.cluster.peer import MYSELF
from cluster_redis.cluster.resharding.fence import FENCE
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.keyspace.table import ABSENT
from servers.core.links import Address


class ClusterSafeguards(Safeguards):
    def __init__(self, engine: Engine, topology: Topology, move_log: MoveLog, rules: Rules) -> None:
        self._feed = engine.keyspace.propagation.replicas
        self._rules = rules
        self._config = engine.config
        self._db = engine.keyspace.dbs[0]
        self._topology = topology
        self._move_log = move_log

    def on_loaded(self) -> None:
        """nodes.conf and the data are not saved together, so the data says how a MIGRATE ended."""
        moves = self._topology.moves
        if moves.sending:
            present = self._present(moves.sending)
            moves.unsettled -= moves.sending - present
            # A replica's master may be sending them still.
            moves.sending = set() if self._topology.myself.is_master else present
            self._topology.changed()

    def _present(self, keys: Iterable[bytes]) -> set[bytes]:
        return {key for key in keys if self._db.store.table.find(key) != ABSENT}

    def is_unsettled(self, key: bytes) -> bool:
        return key in self._topology.moves.unsettled

    def unsettle(self, keys: list[bytes]) -> bool:
        moves = self._topology.moves
        if not self._config.cluster_sync_replication or key_slot(keys[0]) not in moves.migrating:
            return False
        moves.unsettled.update(keys)
        moves.sending = self._present(keys)
        self._topology.changed()
        self._move_log.share()
        # Waiting also keeps a master that has been replaced from sending its outdated values.
        return True

    def when_replicated(self, callback: Callable[[bool], None]) -> None:
        self._move_log.when_replicated(callback)

    def fence(self, keys: list[bytes]) -> list[bytes]:
        if not self.is_unsettled(keys[0]):
            return []
        shard_id = self._topology.myself.shard_id
        place = [b"%d" % self._rules.ballot_of(shard_id), b"%d" % self._feed.position()]
        return [b"CLUSTER", b"SYNCSLOTS", FENCE, shard_id, *place]

    def settle(self, keys: list[bytes]) -> None:
        moves = self._topology.moves
        if not moves.unsettled or not self._topology.myself.is_master:
            return
        is_evident = moves.sending.issuperset(keys) and not self._present(moves.sending)
        moves.unsettled.difference_update(keys)
        moves.sending = set()
        if is_evident:
            self._topology.touched()
        else:
            self._topology.changed()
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
