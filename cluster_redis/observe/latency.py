"""Latency spikes by event, as LATENCY reports them."""

from collections import deque
from typing import Final, NamedTuple

from cluster_redis.config.settings import Config
from servers.core.clock import Clock

_SAMPLES_KEPT: Final = 160
_GRAPH_COLUMNS: Final = 80
_GRAPH_ROWS: Final = 4
_GRAPH_MARKS: Final = "_o#"


class Sample(NamedTuple):
    unix_s: int
    duration_ms: int


class Series:
    def __init__(self) -> None:
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES_KEPT)  # The worst of each second.
        self.worst_ms = 0


class LatencyMonitor:
    def __init__(self, config: Config, clock: Clock) -> None:
        self.events: dict[str, Series] = {}
        self._config = config
        self._clock = clock

    def record(self, event: str, duration_ms: int) -> None:
        """Note that something held the node up, if it reached `latency-monitor-threshold`."""
        if not 0 < self._config.latency_monitor_threshold <= duration_ms:
            return
        series = self.events.setdefault(event, Series())
        series.worst_ms = max(series.worst_ms, duration_ms)
        now_s = self._clock.wall_ms() // 1000
        if series.samples and series.samples[-1].unix_s == now_s:
            duration_ms = max(duration_ms, series.samples.pop().duration_ms)
        series.samples.append(Sample(now_s, duration_ms))

    def graph(self, event: str) -> str:
        """One column a sample, with its age written downwards beneath it."""
        series = self.events[event]
        samples = list(series.samples)
        low = min(sample.duration_ms for sample in samples)
        high = max(sample.duration_ms for sample in samples)
        now_s = self._clock.wall_ms() // 1000
        columns = [
            _bar(sample.duration_ms - low, high - low) + " " + _age(now_s - sample.unix_s)
            for sample in samples
        ]
        lines = [
            f"{event} - high {high} ms, low {low} ms (all time high {series.worst_ms} ms)",
            "-" * _GRAPH_COLUMNS,
        ]
        for start in range(0, len(columns), _GRAPH_COLUMNS):
            page = columns[start : start + _GRAPH_COLUMNS]
            for row in range(max(len(column) for column in page)):
                lines.append("".join([column[row : row + 1] or " " for column in page]))
        return "\n".join(lines) + "\n"

    def report(self) -> str:
        if not self.events:
            if self._config.latency_monitor_threshold:
                return "No latency spike has been observed.\n"
            return "Latency monitoring is disabled. Set latency-monitor-threshold to enable it.\n"
        lines = ["Latency spikes were observed:"]
        for number, (event, series) in enumerate(self.events.items(), 1):
            count = len(series.samples)
            average = sum(sample.duration_ms for sample in series.samples) // count
            lines.append(
                f"{number}. {event}: {count} latency spikes (average {average}ms). "
                f"Worst all time event {series.worst_ms}ms."
            )
        if "command" in self.events or "fast-command" in self.events:
            lines.append("SLOWLOG GET names the slow commands.")
        return "\n".join(lines) + "\n"


def _bar(value: int, span: int) -> str:
    steps = _GRAPH_ROWS * len(_GRAPH_MARKS)
    full_rows, mark = divmod(min(value * steps // max(span, 1), steps - 1), len(_GRAPH_MARKS))
    return (_GRAPH_MARKS[mark] + "|" * full_rows).rjust(_GRAPH_ROWS)


def _age(seconds: int) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
