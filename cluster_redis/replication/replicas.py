"""The serving side of replication: admitting replicas, feeding them and hearing their acks."""

from typing import Final

from cluster_redis.engine.client import CLIENT_REPLICA, Client
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.propagation import ANY_DB
from cluster_redis.persistence.persistence import Persistence
from cluster_redis.persistence.rdb.save import Contents
from cluster_redis.replication.full_sync import FullSync, is_quick
from cluster_redis.replication.history import History
from cluster_redis.replication.hooks import HookSlot
from cluster_redis.replication.replica import RECEIVING, SYNCED, WAITING, Replica

_PING: Final = [b"ping"]
_GETACK: Final = [b"REPLCONF", b"GETACK", b"*"]


class SyncCounts:
    def __init__(self) -> None:
        self.full = 0
        self.partial = 0
        self.partial_refused = 0
        self.bytes_out = 0  # To replicas that have gone, less any before CONFIG RESETSTAT.


class Replicas(ClientObserver):
    def __init__(
        self, engine: Engine, persistence: Persistence, history: History, slot: HookSlot
    ) -> None:
        self.listed: list[Replica] = []
        self.counts = SyncCounts()
        self._by_client: dict[Client, Replica] = {}
        self._sync: FullSync | None = None
        self._wants_acks = False
        self._pinged_ms = self._alone_since_ms = engine.host.clock.monotonic_ms()
        self._engine = engine
        self._config = engine.config
        self._clock = engine.host.clock
        self._log = engine.host.log
        self._view = engine.keyspace.view
        self._feed = engine.keyspace.propagation.replicas
        self._persistence = persistence
        self._history = history
        self._slot = slot
        engine.clients.observe(self)

    def of(self, client: Client) -> Replica:
        replica = self._by_client.get(client)
        if replica is None:
            replica = self._by_client[client] = Replica(client)
        return replica

    def bytes_out(self) -> int:
        return self.counts.bytes_out + sum([replica.client.bytes_out for replica in self.listed])

    def reset_counts(self) -> None:
        self.counts = SyncCounts()
        self.counts.bytes_out = -self.bytes_out()

    def resume(self, replica: Replica, offset: int) -> None:
        """A partial resync, from an offset that the history can continue."""
        backlog = self._history.backlog
        assert backlog is not None
        self._list(replica)
        self.counts.partial += 1
        replica.state = SYNCED
        new_id = b" " + self._history.id if replica.takes_new_id else b""
        replica.send(b"+CONTINUE%b\r\n%b" % (new_id, backlog.since(offset)))
        self._log.notice(
            f"Partial resynchronization request from {replica.ip}:{replica.port} accepted. "
            f"Sending {backlog.end - offset} bytes of backlog starting from offset {offset + 1}."
        )

    def start_afresh(self, replica: Replica) -> None:
        self._list(replica)
        self.counts.full += 1
        self._log.notice(f"Full resync requested by replica {replica.ip}:{replica.port}")
        if self._history.backlog is None:
            self._history.change_id()
            self._history.keep_backlog()
            self._history.lead()
        self._serve_waiting()

    def on_ack(self, replica: Replica, offset: int, synced_offset: int) -> None:
        if replica.state != SYNCED:
            return
        # An ack past the end would vouch for writes that have not been made.
        end = self._history.offset()
        moved = not replica.online or offset > replica.acked_offset
        replica.acked_offset = max(replica.acked_offset, min(offset, end))
        replica.synced_offset = max(replica.synced_offset, min(synced_offset, end))
        replica.acked_ms = self._clock.monotonic_ms()
        if not replica.online:
            replica.online = True
            replica.release_stream()
        if moved:
            self._slot.hooks.on_ack(replica)

    def request_acks(self) -> None:
        """At the end of this turn, or once writes are no longer paused."""
        self._wants_acks = True

    def ask_for_acks_now(self) -> None:
        self._wants_acks = False
        if self.listed and self._feed.active:
            self._feed.append(ANY_DB, _GETACK)

    def flush(self) -> None:
        """Send what this node has written."""
        if self._wants_acks and not self._view.writes_paused:
            self.ask_for_acks_now()
        if self._feed.pending():
            self.broadcast(self._history.take_own())

    def broadcast(self, data: bytes) -> None:
        for replica in self.listed:
            replica.stream(data)
            if self._engine.output.enforce_limit(replica.client) and not replica.online:
                self._log.warning(
                    f"Writes outgrew client-output-buffer-limit while {replica.ip}:{replica.port} "
                    "was syncing. It will start again, and fail again unless the limit is raised."
                )

    def start_waiting_for_replicas(self) -> None:
        """Give them the whole of `repl-backlog-ttl` to come."""
        self._alone_since_ms = self._clock.monotonic_ms()

    def drop_all(self) -> None:
        for replica in self.listed:
            self._engine.clients.close(replica.client)

    def tick(self) -> None:
        """Call once a second."""
        now_ms = self._clock.monotonic_ms()
        period_ms = self._config.repl_ping_replica_period * 1000
        if self.listed and self._feed.active and not self._view.writes_paused:
            # Half a tick's grace, so that a period of one second does not become two.
            if now_ms - self._pinged_ms > period_ms - 500:
                self._pinged_ms = now_ms
                self._feed.append(ANY_DB, _PING)
        elif not self.listed:
            self._pinged_ms = now_ms
            self._expire_backlog(now_ms)
        for replica in self.listed:
            self._check_link(replica, now_ms)
        if self._sync is not None:
            self._sync.drop_stalled(now_ms)
        self._serve_waiting()

    def on_close(self, client: Client) -> None:
        replica = self._by_client.pop(client, None)
        if replica is None or replica not in self.listed:
            return
        self.listed = [other for other in self.listed if other is not replica]
        self.counts.bytes_out += client.bytes_out
        self.start_waiting_for_replicas()
        self._log.notice(f"Connection with replica {replica.ip}:{replica.port} lost.")
        if self._sync is not None:
            self._sync.forget(replica)

    def _list(self, replica: Replica) -> None:
        replica.client.flags |= CLIENT_REPLICA
        replica.acked_ms = replica.waiting_since_ms = self._clock.monotonic_ms()
        self.counts.bytes_out -= replica.client.bytes_out
        self.listed = self.listed + [replica]

    def _check_link(self, replica: Replica, now_ms: int) -> None:
        sync = self._sync
        is_being_saved = replica.state == RECEIVING and sync is not None and not sync.has_begun
        is_silent = now_ms - replica.client.active_ms > self._config.repl_timeout * 1000
        if replica.state == WAITING or is_being_saved:
            replica.send(b"\n")
        elif replica.state == SYNCED and replica.speaks_psync and is_silent:
            self._log.warning(f"Disconnecting timedout replica: {replica.ip}:{replica.port}")
            self._engine.clients.close(replica.client)

    def _expire_backlog(self, now_ms: int) -> None:
        ttl_ms = self._config.repl_backlog_ttl * 1000
        # A cluster compares offsets to find out who has lost writes, so they must keep counting.
        may_expire = self._feed.active and not self._config.cluster_enabled
        if may_expire and 0 < ttl_ms < now_ms - self._alone_since_ms:
            self._history.forget()
            self._log.notice("Replication backlog freed after a time without connected replicas.")

    def _serve_waiting(self) -> None:
        waiting = [replica for replica in self.listed if replica.state == WAITING]
        if not waiting or self._should_linger(waiting):
            return
        is_small = is_quick(self._engine)
        if self._sync is not None and not is_small:
            return
        group = [replica for replica in waiting if replica.wants_same_snapshot(waiting[0])]
        self.flush()
        self._history.select_afresh()
        for replica in group:
            replica.hold_stream()
            if replica.speaks_psync:
                replica.send(b"+FULLRESYNC %b %d\r\n" % (self._history.id, self._history.offset()))
        on_end = self._serve_soon if is_small else self._on_sync_end
        sync = FullSync(self._engine, self._persistence.background, group, on_end)
        if not is_small:
            self._sync = sync
        sync.start(self._contents_for(group[0]))

    def _should_linger(self, waiting: list[Replica]) -> bool:
        """`repl-diskless-sync-delay` lets more replicas come and share a snapshot."""
        config = self._config
        if not config.repl_diskless_sync or not all(replica.takes_end_mark for replica in waiting):
            return False
        if 0 < config.repl_diskless_sync_max_replicas <= len(waiting):
            return False
        waited_ms = self._clock.monotonic_ms() - waiting[0].waiting_since_ms
        return waited_ms < config.repl_diskless_sync_delay * 1000

    def _contents_for(self, replica: Replica) -> Contents:
        whole = self._persistence.dataset.contents()
        return Contents(
            whole.dbs if replica.wants_keys else [],
            whole.libraries if replica.wants_functions else [],
            whole.fields | self._slot.hooks.snapshot_fields(),
        )

    def _on_sync_end(self) -> None:
        self._sync = None
        self._serve_soon()

    def _serve_soon(self) -> None:
        self._clock.call_later(0, self._serve_waiting)
