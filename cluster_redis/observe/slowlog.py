"""Slow commands: SLOWLOG, and their samples for the latency monitor."""

from collections import deque
from itertools import islice

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import ANY_TIME, ON_ALL_NODES, VARYING, Subcommand, container
from cluster_redis.engine.executor import NEVER_SLOW, CommandObserver
from cluster_redis.engine.flags import ADMIN, FAST, SKIP_SLOWLOG
from cluster_redis.engine.parts import Engine
from cluster_redis.observe.client_lines import peer_address
from cluster_redis.observe.latency import LatencyMonitor
from cluster_redis.observe.redaction import redacted
from cluster_redis.resp.errors import bad_subcommand
from cluster_redis.resp.reply import OK, Reply, to_bytes
from cluster_redis.text.numbers import INT64_MAX, parse_int_between


class SlowTotals:
    def __init__(self) -> None:
        self.count = 0
        self.sum_us = 0
        self.max_us = 0

    def add(self, duration_us: int) -> None:
        self.count += 1
        self.sum_us += duration_us
        self.max_us = max(self.max_us, duration_us)


class SlowLog(CommandObserver):
    def __init__(self, engine: Engine, latency: LatencyMonitor) -> None:
        self.totals: dict[bytes, SlowTotals] = {}  # By command.
        self._entries: deque[Reply] = deque()  # Newest first.
        self._next_id = 0
        self._config = engine.config
        self._clock = engine.host.clock
        self._executor = engine.executor
        self._latency = latency
        engine.executor.slow_observer = self
        engine.config.on_change(
            self._configure,
            "slowlog-log-slower-than",
            "slowlog-max-len",
            "latency-monitor-threshold",
        )
        engine.reports.add_info("stats", self._info)
        engine.reports.on_reset_stats(self.totals.clear)
        self._configure()

    def _configure(self) -> None:
        logged_us = self._config.slowlog_log_slower_than
        sampled_us = self._config.latency_monitor_threshold * 1000 or NEVER_SLOW
        threshold_us = sampled_us if logged_us < 0 else min(logged_us, sampled_us)
        self._executor.slow_threshold_us = min(threshold_us, NEVER_SLOW)
        self._trim()

    def _trim(self) -> None:
        while len(self._entries) > self._config.slowlog_max_len:
            self._entries.pop()

    def after(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: int
    ) -> None:
        event = "fast-command" if command.flags & FAST else "command"
        self._latency.record(event, duration_us // 1000)
        config = self._config
        is_logged = config.slowlog_max_len and not command.flags & SKIP_SLOWLOG
        if not (is_logged and 0 <= config.slowlog_log_slower_than <= duration_us):
            return
        client = call.client.caller or call.client
        words = self._shortened(redacted(command.full_name, argv))
        unix_s, address = self._clock.wall_ms() // 1000, to_bytes(peer_address(client))
        self._entries.appendleft([self._next_id, unix_s, duration_us, words, address, client.name])
        self._next_id += 1
        self._trim()
        self.totals.setdefault(command.full_name, SlowTotals()).add(duration_us)

    def _shortened(self, argv: list[bytes]) -> list[bytes]:
        most_words = self._config.slowlog_entry_max_argc
        size = self._config.slowlog_entry_max_string_len
        words = [
            word
            if len(word) <= size
            else b"%b... (%d more bytes)" % (word[:size], len(word) - size)
            for word in argv[:most_words]
        ]
        if len(argv) > most_words:
            words[-1] = b"... (%d more arguments)" % (len(argv) - most_words + 1)
        return words

    def get(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 3:
            raise bad_subcommand(argv)
        message = "ERR count should be greater than or equal to -1"
        count = parse_int_between(argv[2], -1, INT64_MAX, message) if len(argv) == 3 else 10
        return list(islice(self._entries, None if count < 0 else count))

    def length(self, call: Call, argv: list[bytes]) -> Reply:
        return len(self._entries)

    def reset(self, call: Call, argv: list[bytes]) -> Reply:
        self._entries.clear()
        return OK

    def _info(self) -> dict[str, object]:
        totals = self.totals.values()
        return {
            "slowlog_commands_count": sum(total.count for total in totals),
            "slowlog_commands_time_ms_max": max((t.max_us for t in totals), default=0) / 1000,
            "slowlog_commands_time_ms_sum": sum(total.sum_us for total in totals) / 1000,
        }

    def commands(self) -> list[Command]:
        flags = ADMIN | ANY_TIME
        summed = f"request_policy:all_nodes response_policy:agg_sum {VARYING}"
        subcommands = [
            Subcommand(
                "GET [<count>]",
                self.get,
                -2,
                flags,
                "Gives the newest entries: 10, or all for -1.",
                f"request_policy:all_nodes {VARYING}",
            ),
            Subcommand("LEN", self.length, 2, flags, "Counts the entries.", summed),
            Subcommand("RESET", self.reset, 2, flags, "Empties the log.", ON_ALL_NODES),
        ]
        return family("server", 0, [container(b"slowlog", "Reports slow commands.", subcommands)])
