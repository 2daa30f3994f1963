"""The LATENCY command."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import FOR_OPERATORS, VARYING, Subcommand, container
from cluster_redis.engine.table import CommandTable
from cluster_redis.observe.latency import LatencyMonitor
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Map, Reply, Verbatim, map_of, to_bytes, to_text


def _histogram(latencies: list[tuple[int, int]]) -> Reply:
    """How many calls took at most 1, 2, 4, 8, ... microseconds."""
    buckets: dict[int, int] = {}
    calls = 0
    for duration_us, count in latencies:
        calls += count
        buckets[1 << max(duration_us - 1, 0).bit_length()] = calls
    flat = [number for bucket in buckets.items() for number in bucket]
    return map_of({"calls": calls, "histogram_usec": Map(flat)})


class LatencyCommands:
    def __init__(self, monitor: LatencyMonitor, table: CommandTable) -> None:
        self._monitor = monitor
        self._table = table

    def latest(self, call: Call, argv: list[bytes]) -> Reply:
        return [
            [to_bytes(event), *series.samples[-1], series.worst_ms]
            for event, series in self._monitor.events.items()
        ]

    def history(self, call: Call, argv: list[bytes]) -> Reply:
        series = self._monitor.events.get(to_text(argv[2]))
        return [] if series is None else [list(sample) for sample in series.samples]

    def reset(self, call: Call, argv: list[bytes]) -> Reply:
        events = self._monitor.events
        names = [to_text(name) for name in argv[2:]] or list(events)
        return sum(events.pop(name, None) is not None for name in names)

    def graph(self, call: Call, argv: list[bytes]) -> Reply:
        if to_text(argv[2]) not in self._monitor.events:
            raise CommandError(b"ERR No samples available for event '%b'" % argv[2])
        return Verbatim(to_bytes(self._monitor.graph(to_text(argv[2]))))

    def doctor(self, call: Call, argv: list[bytes]) -> Reply:
        return Verbatim(to_bytes(self._monitor.report()))

    def histogram(self, call: Call, argv: list[bytes]) -> Reply:
        commands = self._table.everything() if len(argv) == 2 else []
        for name in argv[2:]:
            named = self._table.find_by_full_name(name)
            if named is not None:
                commands += [named, *named.subcommands.values()]
        items: list[Reply] = []
        for command in commands:
            latencies = command.stats.latencies()
            if latencies:
                items += [command.full_name, _histogram(latencies)]
        return Map(items)

    def commands(self) -> list[Command]:
        admin = FOR_OPERATORS
        tips = f"{VARYING} request_policy:all_nodes response_policy:special"
        summed = "request_policy:all_nodes response_policy:agg_sum"
        subcommands = [
            Subcommand("DOCTOR", self.doctor, 2, admin, "Sums up the spikes in words.", tips),
            Subcommand("GRAPH <event>", self.graph, 3, admin, "Draws an event's spikes.", tips),
            Subcommand(
                "HISTOGRAM [<command> ...]",
                self.histogram,
                -2,
                admin,
                "Gives the distribution of commands' durations.",
                tips,
            ),
            Subcommand("HISTORY <event>", self.history, 3, admin, "Lists an event's spikes.", tips),
            Subcommand("LATEST", self.latest, 2, admin, "Gives each event's last spike.", tips),
            Subcommand("RESET [<event> ...]", self.reset, -2, admin, "Forgets spikes.", summed),
        ]
        return family("server", 0, [container(b"latency", "Reports on stalls.", subcommands)])
