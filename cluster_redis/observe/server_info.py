"""INFO's fields about the process, its clients and its traffic."""

import os
import sys
from collections import deque
from typing import Final

from cluster_redis.engine.client import CLIENT_REPLICA, CLIENT_SUBSCRIBED
from cluster_redis.engine.parts import Engine
from cluster_redis.pubsub.broker import Broker
from cluster_redis.version import REDIS_VERSION
from servers.core.build import describe_build
from servers.core.version import NAME, VERSION

_RATE_SAMPLES: Final = 16
_RATE_PERIOD_MS: Final = 100


class ServerInfo:
    def __init__(self, engine: Engine, broker: Broker) -> None:
        self._engine = engine
        self._broker = broker
        # The time, and the commands run and bytes in and out by then.
        self._samples: deque[tuple[int, int, int, int]] = deque(maxlen=_RATE_SAMPLES)
        self._sample()
        engine.cron.every(_RATE_PERIOD_MS, self._sample)
        reports = engine.reports
        reports.add_info("server", self._server)
        reports.add_info("clients", self._clients)
        reports.add_info("threads", self._threads)
        reports.add_info("stats", self._stats)
        reports.add_info("cpu", self._cpu)
        reports.add_info("cluster", lambda: {"cluster_enabled": engine.config.cluster_enabled})
        reports.on_reset_stats(self._restart_rates)

    def _sample(self) -> None:
        stats = self._engine.stats
        self._samples.append(
            (
                self._engine.host.clock.monotonic_ms(),
                stats.total_commands_processed,
                stats.total_net_input_bytes,
                stats.total_net_output_bytes,
            )
        )

    def _restart_rates(self) -> None:
        self._samples.clear()
        self._sample()

    def _server(self) -> dict[str, object]:
        engine = self._engine
        config, clock = engine.config, engine.host.clock
        uptime_s = (clock.monotonic_ms() - engine.started_ms) // 1000
        system = os.uname()
        fields: dict[str, object] = {
            "redis_version": REDIS_VERSION,
            f"{NAME}_version": VERSION,
            f"{NAME}_build": describe_build(),
            "redis_git_sha1": "00000000",
            "redis_git_dirty": 0,
            "redis_build_id": 0,
            "redis_mode": config.mode(),
            "os": f"{system.sysname} {system.release} {system.machine}",
            "arch_bits": 64,
            "multiplexing_api": "epoll" if system.sysname == "Linux" else "kqueue",
            "python_version": sys.version.split()[0],
            "process_id": engine.host.usage().pid,
            "process_supervised": config.supervised,
            "run_id": engine.run_id,
            "tcp_port": config.port or config.tls_port,
            "server_time_usec": clock.data_us(),
            "uptime_in_seconds": uptime_s,
            "uptime_in_days": uptime_s // 86400,
            "hz": config.hz,
            "configured_hz": config.hz,
            "lru_clock": engine.keyspace.view.idle_stamp(0),
            "executable": sys.executable,
            "config_file": config.file,
            "io_threads_active": 0,
        }
        return fields | {f"listener{at}": text for at, text in enumerate(self._listeners()) if text}

    def _listeners(self) -> list[str]:
        config = self._engine.config
        binds = "".join([f",bind={address}" for address in config.bind])
        return [
            f"name=tcp{binds},port={config.port}" if config.port else "",
            f"name=unix,bind={config.unixsocket}" if config.unixsocket else "",
            f"name=tls{binds},port={config.tls_port}" if config.tls_port else "",
        ]

    def _clients(self) -> dict[str, object]:
        engine = self._engine
        clients = list(engine.clients.by_id.values())
        ordinary = [client for client in clients if not client.flags & CLIENT_REPLICA]
        waiters = engine.blocking.waiters.values()
        woken_by_loss = {
            (waiter.db_index, key)
            for waiter in waiters
            if waiter.block.wake_on_loss
            for key in waiter.block.keys
        }
        return {
            "connected_clients": len(ordinary),
            "cluster_connections": 0,
            "maxclients": engine.config.maxclients,
            "client_recent_max_input_buffer": max([0] + [c.unparsed_bytes for c in clients]),
            "client_recent_max_output_buffer": max([0, *map(engine.output.pending, clients)]),
            "blocked_clients": len(waiters) + len(engine.blocking.postponed),
            "pubsub_clients": sum(client.flags & CLIENT_SUBSCRIBED != 0 for client in clients),
            "watching_clients": engine.watches.watching_clients,
            "clients_in_timeout_table": sum(waiter.timer is not None for waiter in waiters),
            "total_watched_keys": engine.watches.key_count(),
            "total_blocking_keys": len(engine.blocking.queues),
            "total_blocking_keys_on_nokey": len(woken_by_loss),
        }

    def _threads(self) -> dict[str, object]:
        stats = self._engine.stats
        return {
            "io_thread_0": f"clients={len(self._engine.clients.by_id)},"
            f"reads={stats.total_reads_processed},writes={stats.total_writes_processed}"
        }

    def _stats(self) -> dict[str, object]:
        stats, keys, broker = self._engine.stats, self._engine.keyspace.stats, self._broker
        oldest, newest = self._samples[0], self._samples[-1]
        seconds = max(newest[0] - oldest[0], 1) / 1000
        return {
            "total_connections_received": stats.total_connections_received,
            "total_commands_processed": stats.total_commands_processed,
            "instantaneous_ops_per_sec": int((newest[1] - oldest[1]) / seconds),
            "total_net_input_bytes": stats.total_net_input_bytes,
            "total_net_output_bytes": stats.total_net_output_bytes,
            "instantaneous_input_kbps": (newest[2] - oldest[2]) / seconds / 1024,
            "instantaneous_output_kbps": (newest[3] - oldest[3]) / seconds / 1024,
            "rejected_connections": stats.rejected_connections,
            "expired_subkeys": keys.expired_subkeys,
            "expired_subkeys_active": keys.expired_subkeys_active,
            "expired_keys": keys.expired_keys,
            "expired_keys_active": keys.expired_keys_active,
            "expired_time_cap_reached_count": keys.expired_time_cap_reached_count,
            "expire_cycle_cpu_milliseconds": keys.expire_cycle_cpu_us // 1000,
            "evicted_keys": keys.evicted_keys,
            "evicted_clients": stats.evicted_clients,
            "keyspace_hits": keys.keyspace_hits,
            "keyspace_misses": keys.keyspace_misses,
            "pubsub_channels": len(broker.channels.by_name),
            "pubsub_patterns": len(broker.patterns.by_name),
            "pubsubshard_channels": len(broker.shard_channels.by_name),
            "unexpected_error_replies": stats.unexpected_error_replies,
            "total_error_replies": stats.total_error_replies,
            "total_reads_processed": stats.total_reads_processed,
            "total_writes_processed": stats.total_writes_processed,
            "client_query_buffer_limit_disconnections": (
                stats.client_query_buffer_limit_disconnections
            ),
            "client_output_buffer_limit_disconnections": (
                stats.client_output_buffer_limit_disconnections
            ),
        }

    def _cpu(self) -> dict[str, object]:
        usage = self._engine.host.usage()
        return {
            "used_cpu_sys": f"{usage.system_cpu_s:.6f}",
            "used_cpu_user": f"{usage.user_cpu_s:.6f}",
            "used_cpu_sys_children": f"{usage.children_system_cpu_s:.6f}",
            "used_cpu_user_children": f"{usage.children_user_cpu_s:.6f}",
        }
