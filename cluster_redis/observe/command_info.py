"""INFO's sections about commands: their calls, errors and latency."""

from typing import Final

from cluster_redis.engine.parts import Engine
from cluster_redis.observe.slowlog import SlowLog
from cluster_redis.resp.reply import to_text

# A script chooses its error codes, which must not end a field's name or begin a section.
_SAFE_NAME: Final = bytes.maketrans(b"#:\r\n", b"____")


def _percentile(latencies: list[tuple[int, int]], percent: float) -> int:
    remaining = sum(count for _, count in latencies) * percent / 100
    for duration_us, count in latencies:
        remaining -= count
        if remaining <= 0:
            return duration_us
    return latencies[-1][0]


class CommandInfo:
    def __init__(self, engine: Engine, slowlog: SlowLog) -> None:
        self._table = engine.commands
        self._stats = engine.stats
        self._config = engine.config
        self._slowlog = slowlog
        engine.reports.add_info("commandstats", self._calls)
        engine.reports.add_info("errorstats", self._errors)
        engine.reports.add_info("latencystats", self._latencies)

    def _calls(self) -> dict[str, object]:
        fields: dict[str, object] = {}
        for command in self._table.everything():
            stats = command.stats
            if not (stats.calls or stats.rejected or stats.failed):
                continue
            text = (
                f"calls={stats.calls},usec={stats.total_us},"
                f"usec_per_call={stats.total_us / max(stats.calls, 1):.2f},"
                f"rejected_calls={stats.rejected},failed_calls={stats.failed}"
            )
            slow = self._slowlog.totals.get(command.full_name)
            if slow is not None:
                text += (
                    f",slowlog_count={slow.count},slowlog_time_ms_sum={slow.sum_us / 1000:.2f},"
                    f"slowlog_time_ms_max={slow.max_us / 1000:.2f}"
                )
            fields[f"cmdstat_{to_text(command.full_name)}"] = text
        return fields

    def _errors(self) -> dict[str, object]:
        return {
            f"errorstat_{to_text(code.translate(_SAFE_NAME))}": f"count={count}"
            for code, count in sorted(self._stats.errors.items())
        }

    def _latencies(self) -> dict[str, object]:
        percents = self._config.latency_tracking_info_percentiles
        fields: dict[str, object] = {}
        if self._config.latency_tracking and percents:
            for command in self._table.everything():
                latencies = command.stats.latencies()
                if latencies:
                    parts = [f"p{p:.9g}={_percentile(latencies, p)}.000" for p in percents]
                    name = f"latency_percentiles_usec_{to_text(command.full_name)}"
                    fields[name] = ",".join(parts)
        return fields
