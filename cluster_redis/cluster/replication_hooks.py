"""Passes replication's events to the parts of the cluster that act on them."""

from collections.abc import Callable

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.heartbeats import Heartbeats
from cluster_redis.cluster.manual_failover import ManualFailover
from cluster_redis.cluster.resharding.move_log import STATE_NAME, MoveLog
from cluster_redis.cluster.role import Role
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.sync.records import id_of
from cluster_redis.replication.hooks import ReplicationHooks, SyncRequest
from cluster_redis.replication.replica import Replica


class ClusterHooks(ReplicationHooks):
    def __init__(
        self,
        on_loaded: Callable[[], None],
        role: Role,
        manual: ManualFailover,
        heartbeats: Heartbeats,
        move_log: MoveLog,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._on_loaded = on_loaded
        self._role = role
        self._manual = manual
        self._heartbeats = heartbeats
        self._move_log = move_log
        self._rules = rules
        self._agenda = agenda

    def on_loaded(self) -> None:
        self._on_loaded()

    def refuse_sync(self, request: SyncRequest) -> str | None:
        # A node that has only taken over the address of a replica's master must not wipe it.
        if request.node_id and not self._role.is_master_of(id_of(request.node_id)):
            return "NOMASTERLINK This node does not know you as its replica"
        return self._rules.refuse_sync(request)

    def on_ack(self, replica: Replica) -> None:
        self._rules.on_ack(replica)
        self._move_log.on_ack()

    def on_synced(self) -> None:
        self._role.on_synced()

    def on_applied(self) -> None:
        if self._manual.is_pending():
            self._agenda.soon()

    def on_master_lost(self) -> None:
        self._heartbeats.tell_shard()

    def snapshot_fields(self) -> dict[bytes, bytes]:
        state = self._move_log.state()
        return {STATE_NAME: state} if state else {}

    def on_snapshot_fields(self, fields: dict[bytes, bytes]) -> None:
        self._move_log.adopt(fields.get(STATE_NAME, b""))
