"""Replication as ROLE and INFO show it."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.position import HISTORY_ID_BYTES
from cluster_redis.replication.failover import Failover
from cluster_redis.replication.master_link import SYNC
from cluster_redis.replication.replica import SYNCED
from cluster_redis.replication.replication import Replication
from cluster_redis.resp.reply import Reply, to_bytes
from cluster_redis.text.numbers import format_int
from servers.core.links import Address


class ReplicationStatus:
    def __init__(self, engine: Engine, replication: Replication, failover: Failover) -> None:
        self._config = engine.config
        self._clock = engine.host.clock
        self._replication = replication
        self._follower = replication.follower
        self._failover = failover
        engine.reports.add_info("replication", self._info)
        engine.reports.add_info("stats", self._stats)
        engine.reports.add_info("memory", self._memory)
        engine.reports.on_reset_stats(replication.serving.reset_counts)
        engine.reports.on_reset_stats(replication.follower.reset_counts)

    def role(self, call: Call, argv: list[bytes]) -> Reply:
        replication = self._replication
        master = replication.master
        if master is not None:
            offset = replication.offset() if replication.link_up else -1
            phase = self._follower.phase().encode()
            return [b"slave", to_bytes(master.host), master.port, phase, offset]
        replicas: list[Reply] = [
            [to_bytes(replica.ip), format_int(replica.port), format_int(replica.acked_offset)]
            for replica in replication.replicas
            if replica.state == SYNCED
        ]
        return [b"master", replication.offset(), replicas]

    def _info(self) -> dict[str, object]:
        replication = self._replication
        master = replication.master
        fields: dict[str, object] = {"role": "master" if master is None else "slave"}
        if master is not None:
            fields.update(self._as_replica(master))
        fields["connected_slaves"] = len(replication.replicas)
        if replication.min_replicas.is_configured():
            fields["min_slaves_good_slaves"] = replication.min_replicas.good_replicas()
        now_ms = self._clock.monotonic_ms()
        for number, replica in enumerate(replication.replicas):
            lag_s = replica.lag_s(now_ms) if replica.state == SYNCED else 0
            fields[f"slave{number}"] = (
                f"ip={replica.ip},port={replica.port},state={replica.state},"
                f"offset={replica.acked_offset},lag={lag_s},io-thread=0"
            )
        fields["master_failover_state"] = self._failover.state
        return fields | self._history()

    def _as_replica(self, master: Address) -> dict[str, object]:
        follower, link = self._follower, self._follower.link
        now_ms = self._clock.monotonic_ms()
        offset = self._replication.offset()
        silent_s = -1 if link is None else (now_ms - link.heard_ms) // 1000
        unapplied = 0 if link is None else link.received.received - link.received.taken
        since_s = (now_ms - follower.changed_ms) // 1000 if follower.changed_ms else -1
        fields: dict[str, object] = {
            "master_host": master.host,
            "master_port": master.port,
            "master_link_status": "up" if follower.is_up else "down",
            "master_last_io_seconds_ago": silent_s if follower.is_up else -1,
            "master_sync_in_progress": int(follower.phase() == SYNC),
            "slave_read_repl_offset": offset + (unapplied if follower.is_up else 0),
            "slave_repl_offset": offset,
            "replica_full_sync_buffer_size": 0 if follower.is_up else unapplied,
            "master_current_sync_attempts": follower.attempts,
            "master_total_sync_attempts": follower.total_attempts,
        }
        if link is not None and link.download is not None:
            size, received = link.download.size, link.download.received
            fields["master_sync_total_bytes"] = size
            fields["master_sync_read_bytes"] = received
            fields["master_sync_left_bytes"] = max(size - received, -1)
            fields["master_sync_perc"] = f"{100 * received / size if size > 0 else 0.0:.2f}"
            fields["master_sync_last_io_seconds_ago"] = silent_s
        fields[f"master_link_{'up' if follower.is_up else 'down'}_since_seconds"] = since_s
        down_s = 0 if follower.is_up else max(since_s, 0)
        fields["total_disconnect_time_sec"] = follower.total_down_ms // 1000 + down_s
        fields["slave_priority"] = self._config.replica_priority
        fields["slave_read_only"] = int(self._config.replica_read_only)
        fields["replica_announced"] = int(self._config.replica_announced)
        return fields

    def _history(self) -> dict[str, object]:
        history = self._replication.history
        fork, backlog = history.fork, history.backlog
        return {
            "master_replid": history.id.decode(),
            "master_replid2": "0" * HISTORY_ID_BYTES if fork is None else fork.history_id.decode(),
            "master_repl_offset": history.offset(),
            "second_repl_offset": -1 if fork is None else fork.offset + 1,
            "repl_backlog_active": int(backlog is not None),
            "repl_backlog_size": self._config.repl_backlog_size,
            "repl_backlog_first_byte_offset": 0 if backlog is None else backlog.start + 1,
            "repl_backlog_histlen": self._backlog_bytes(),
        }

    def _backlog_bytes(self) -> int:
        backlog = self._replication.history.backlog
        return 0 if backlog is None else backlog.end - backlog.start

    def _stats(self) -> dict[str, object]:
        serving = self._replication.serving
        return {
            "total_net_repl_input_bytes": self._follower.bytes_in(),
            "total_net_repl_output_bytes": serving.bytes_out(),
            "slave_expires_tracked_keys": len(self._replication.local_expiry.tracked),
            "sync_full": serving.counts.full,
            "sync_partial_ok": serving.counts.partial,
            "sync_partial_err": serving.counts.partial_refused,
        }

    def _memory(self) -> dict[str, object]:
        replicas = self._replication.replicas
        owed = sum([replica.link.unsent() + replica.client.backlog_bytes for replica in replicas])
        return {
            "mem_replication_backlog": self._backlog_bytes(),
            "mem_total_replication_buffers": self._backlog_bytes() + owed,
        }
