"""Sentinel mode, as one subsystem of a node: its heartbeat, TILT mode and INFO section."""

from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.parts import Engine
from cluster_redis.sentinel.commands import sentinel_commands
from cluster_redis.sentinel.config_file import current_lines, read_lines
from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.failover import CRASH_AFTER_ELECTION, CRASH_AFTER_PROMOTION
from cluster_redis.sentinel.monitor import Monitor
from cluster_redis.sentinel.monitors import Monitors
from cluster_redis.sentinel.orders import Orders
from cluster_redis.sentinel.queries import Queries
from cluster_redis.sentinel.settings import TILT_PERIOD, TILT_TRIGGER
from servers.core.log import WARNING

# Ticks are uneven, so that Sentinels which were started together drift apart.
_SHORTEST_TICK_MS: Final = 50
_LONGEST_TICK_MS: Final = 100


class Sentinel:
    def __init__(self, engine: Engine, publish: Callable[[bytes, bytes], int]) -> None:
        config = engine.config
        if not config.file:
            raise ConfigError("Sentinel needs config file on disk to save state.")
        context = self.context = Context(engine.host, config, publish)
        self.monitors = Monitors(context)
        self._ticked_ms = 0
        self._tilts = 0
        read_lines(context, self.monitors)
        config.line_sources["sentinel"] = partial(current_lines, context, self.monitors)
        if not context.save():
            raise ConfigError(f"Sentinel config file {config.file} is not writable.")

        engine.commands.add(
            sentinel_commands(Queries(context, self.monitors), Orders(context, self.monitors))
        )
        engine.reports.add_info("sentinel", self._info)
        engine.host.log.notice(f"Sentinel ID is {context.my_id}")
        for monitor in self.monitors.by_name.values():
            service = monitor.service
            service.announce("+monitor", service.master, f"quorum {service.options.quorum}")
        engine.host.clock.call_later(0, self._tick)

    def _tick(self) -> None:
        host = self.context.host
        host.clock.call_later(host.random.randint(_SHORTEST_TICK_MS, _LONGEST_TICK_MS), self._tick)
        self._check_for_tilt()
        for monitor in self.monitors.by_name.values():
            monitor.tick()

    def _check_for_tilt(self) -> None:
        """After being held up, we cannot tell others' silence from our own deafness."""
        context = self.context
        now_ms = context.now_ms()
        if self._ticked_ms and now_ms - self._ticked_ms > context.periods[TILT_TRIGGER]:
            context.tilted_since_ms = now_ms
            self._tilts += 1
            context.announce("+tilt", "#tilt mode entered", WARNING)
        elif 0 < context.tilted_since_ms <= now_ms - context.periods[TILT_PERIOD]:
            context.tilted_since_ms = 0
            context.announce("-tilt", "#tilt mode exited", WARNING)
        self._ticked_ms = now_ms

    def _info(self) -> dict[str, object]:
        context = self.context
        tilted_ms = context.now_ms() - context.tilted_since_ms
        crash_flags = int(CRASH_AFTER_ELECTION in context.crash_points)
        crash_flags |= int(CRASH_AFTER_PROMOTION in context.crash_points) << 1
        fields: dict[str, object] = {
            "sentinel_masters": len(self.monitors.by_name),
            "sentinel_tilt": int(context.tilted_since_ms != 0),
            "sentinel_tilt_since_seconds": tilted_ms // 1000 if context.tilted_since_ms else -1,
            "sentinel_total_tilt": self._tilts,
            "sentinel_running_scripts": 0,
            "sentinel_scripts_queue_length": 0,
            "sentinel_simulate_failure_flags": crash_flags,
        }
        for index, monitor in enumerate(self.monitors.by_name.values()):
            fields[f"master{index}"] = self._summary(monitor)
        return fields

    def _summary(self, monitor: Monitor) -> str:
        service = monitor.service
        master = service.master
        status = "sdown" if master.down_since_ms else "ok"
        status = "odown" if monitor.election.agreed_down_since_ms else status
        address = f"{self.context.shown(master.endpoint)}:{master.endpoint.port}"
        counts = f"slaves={len(service.replicas)},sentinels={len(service.peers) + 1}"
        return f"name={service.name},status={status},address={address},{counts}"
