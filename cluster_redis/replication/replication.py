"""A node's role, and all that the rest of the node may ask of replication."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.engine.admission import STAGE_MIN_REPLICAS, STAGE_READ_ONLY, STAGE_STALE
from cluster_redis.engine.parts import Engine
from cluster_redis.engine.shutdown import ShutdownStep
from cluster_redis.persistence.persistence import Persistence
from cluster_redis.persistence.position import Position
from cluster_redis.replication.follower import Follower
from cluster_redis.replication.guards import MASTER_DOWN, READ_ONLY, MinReplicas
from cluster_redis.replication.history import History
from cluster_redis.replication.hooks import HookSlot, ReplicationHooks
from cluster_redis.replication.local_expiry import LocalExpiry
from cluster_redis.replication.replica import Replica
from cluster_redis.replication.replicas import Replicas
from cluster_redis.resp.reply import Error
from servers.core.links import Address

_ROLE_CHANGED: Final = Error(
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
)


class Replication(ShutdownStep):
    def __init__(self, engine: Engine, persistence: Persistence) -> None:
        self.loaded = Position()  # Of the data that start-up found.
        self._forgets_loaded = False
        self._engine = engine
        self._config = config = engine.config
        self._persistence = persistence
        self._slot = HookSlot()
        self.history = History(engine)
        self.serving = Replicas(engine, persistence, self.history, self._slot)
        self.follower = Follower(
            engine, persistence, self.history, self.serving, self._slot, self._arrange_guards
        )
        self.min_replicas = MinReplicas(config, engine.host.clock, self.serving)
        self.local_expiry = LocalExpiry(engine)
        persistence.dataset.position = self.history.position
        engine.output.before_replies(self._end_turn)
        engine.cron.every(1000, self._tick)
        engine.shutdown.add(self)
        config.on_change(self._resize_backlog, "repl-backlog-size")
        config.on_change(
            self._arrange_guards,
            "replica-read-only",
            "replica-serve-stale-data",
            "min-replicas-to-write",
            "min-replicas-max-lag",
        )
        self._arrange_guards()
        if config.replicaof is not None:
            self.follow(Address(*config.replicaof))

    @property
    def hooks(self) -> ReplicationHooks:
        return self._slot.hooks

    @hooks.setter
    def hooks(self, hooks: ReplicationHooks) -> None:
        self._slot.hooks = hooks

    @property
    def master(self) -> Address | None:
        return self.follower.master

    @property
    def replicas(self) -> list[Replica]:
        return self.serving.listed

    @property
    def link_up(self) -> bool:
        return self.follower.is_up

    @property
    def has_synced(self) -> bool:
        return self.follower.has_synced

    @property
    def node_id(self) -> bytes:
        """What this node calls itself to its master."""
        return self.follower.node_id

    @node_id.setter
    def node_id(self, node_id: bytes) -> None:
        self.follower.node_id = node_id

    @property
    def eager_acks(self) -> bool:
        """Whether a replica acknowledges every turn, after storing it as `appendfsync` says."""
        return self.follower.eager_acks

    @eager_acks.setter
    def eager_acks(self, eager: bool) -> None:
        self.follower.eager_acks = eager

    @property
    def may_have_lost_writes(self) -> bool:
        """By a restart. It outlasts further restarts, until a sync ends or it is cleared."""
        return self._persistence.aof.writer.may_have_lost_writes

    @may_have_lost_writes.setter
    def may_have_lost_writes(self, lost: bool) -> None:
        self._persistence.aof.writer.may_have_lost_writes = lost

    def offset(self) -> int:
        return self.history.offset()

    def data_age_ms(self) -> int:
        """Since the master was last heard, or the link went down; -1 if it was never up."""
        follower = self.follower
        link = follower.link
        since_ms = link.heard_ms if link is not None and follower.is_up else follower.changed_ms
        return self._engine.host.clock.monotonic_ms() - since_ms if since_ms else -1

    def start(self, on_ready: Callable[[], None]) -> None:
        """Load the data, then take up the role."""
        self._persistence.load(self._on_loaded, partial(self._on_ready, on_ready))

    def follow(self, address: Address, forget_history: bool = False) -> None:
        """Become a replica. The data stays until a sync replaces it."""
        if address == self.master and not forget_history:
            return
        if self.master is None:
            # Inside a transaction, the writes so far still belong to this node's own stream.
            self._engine.keyspace.propagation.commit()
            self.serving.flush()
            self.history.follow()
            self._engine.blocking.interrupt_all(_ROLE_CHANGED)
        if forget_history:
            self._forgets_loaded = True
            self.serving.drop_all()
            self.history.adopt(Position())
            self.follower.has_synced = False
        self._engine.host.log.notice(f"Connecting to MASTER {address}")
        self._take_role(address)

    def promote(self) -> None:
        if self.master is None:
            return
        self.history.branch()
        self._lead()
        self._take_role(None)
        # They learn the new id by reconnecting.
        self.serving.drop_all()

    def reconnect(self) -> None:
        """If the link is down, dial now."""
        self.follower.reconnect()

    def abandon_sync(self, reason: str) -> None:
        """Close a link to the master that has yet to come up, and try again."""
        if self.follower.link is not None and not self.link_up:
            self.follower.link.fail(reason)

    def request_acks(self) -> None:
        self.serving.request_acks()

    def begin(self) -> None:
        self.serving.ask_for_acks_now()

    def is_ready(self) -> bool:
        """For shutdown: whether every replica has all that was written."""
        return self.master is not None or all(
            replica.acked_offset >= self.offset()
            for replica in self.replicas
            if replica.speaks_psync and replica.wants_stream
        )

    def _take_role(self, master: Address | None) -> None:
        self._config.replicaof = None if master is None else (master.host, master.port)
        self._engine.keyspace.view.is_replica = master is not None
        self.follower.follow(master)
        self._arrange_guards()

    def _lead(self) -> None:
        if self._config.cluster_enabled:
            self.history.keep_backlog()
        self.history.lead()
        self.serving.start_waiting_for_replicas()

    def _on_loaded(self, position: Position) -> None:
        self.loaded = position
        self.history.adopt(Position() if self._forgets_loaded else position)
        if self.master is None:
            # Replicas may hold writes that the restart lost, so the old id must end here.
            self.history.branch()
            self._lead()

    def _on_ready(self, then: Callable[[], None]) -> None:
        self.hooks.on_loaded()
        self.follower.reconnect()
        then()

    def _end_turn(self) -> None:
        self.serving.flush()
        self.follower.end_turn()

    def _tick(self) -> None:
        self.serving.tick()
        self.follower.tick()

    def _resize_backlog(self) -> None:
        if self.history.backlog is not None:
            self.history.backlog.resize(self._config.repl_backlog_size)

    def _arrange_guards(self) -> None:
        admission, config = self._engine.admission, self._config
        is_replica = self.master is not None
        is_stale = is_replica and not self.link_up and not config.replica_serve_stale_data
        counts_replicas = not is_replica and self.min_replicas.is_configured()
        admission.set(
            STAGE_READ_ONLY, READ_ONLY if is_replica and config.replica_read_only else None
        )
        self.local_expiry.arrange(is_replica, not config.replica_read_only)
        admission.set(STAGE_STALE, MASTER_DOWN if is_stale else None)
        admission.set(STAGE_MIN_REPLICAS, self.min_replicas if counts_replicas else None)
