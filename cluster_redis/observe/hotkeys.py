"""HOTKEYS: the keys that take the most time and traffic."""

import heapq
from collections.abc import Callable
from operator import itemgetter
from typing import Final

from librt.strings import BytesWriter

from cluster_redis.admin.containers import VARYING, Subcommand, container
from cluster_redis.engine.block import Block
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_SCRIPT
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.executor import CommandObserver
from cluster_redis.engine.flags import ADMIN, NO_SCRIPT
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import SLOT_COUNT, key_slot
from cluster_redis.resp.encode import write_command, write_reply
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply, map_of
from cluster_redis.text.numbers import parse_int_between
from servers.core.clock import Timer
from servers.core.host import Host

_CANDIDATES: Final = 4096


class _Ranking:
    """Weights by key. Only the heaviest are kept, so a long session takes bounded memory."""

    def __init__(self) -> None:
        self._weights: dict[bytes, int] = {}

    def add(self, key: bytes, weight: int) -> None:
        self._weights[key] = self._weights.get(key, 0) + weight
        if len(self._weights) > 2 * _CANDIDATES:
            self._weights = dict(self._heaviest(_CANDIDATES))

    def _heaviest(self, count: int) -> list[tuple[bytes, int]]:
        return heapq.nlargest(count, self._weights.items(), key=itemgetter(1))

    def top(self, count: int) -> list[Reply]:
        items: list[Reply] = []
        for key, weight in self._heaviest(count):
            items += [key, weight]
        return items


class _Load:
    def __init__(self) -> None:
        self.time_us = 0
        self.net_bytes = 0

    def add(self, time_us: int, net_bytes: int) -> None:
        self.time_us += time_us
        self.net_bytes += net_bytes


class _Session(CommandObserver):
    def __init__(self, host: Host, metrics: list[bytes]) -> None:
        self.count = 10
        self.duration_s = 0
        self.sample_ratio = 1
        self.slots: set[int] = set()  # Empty: all of them.
        self.active = True
        self.timer: Timer | None = None
        self.own_time_us = 0
        self._host = host
        self._metrics = metrics
        self._by_time = _Ranking()
        self._by_bytes = _Ranking()
        self._all = _Load()
        self._selected = _Load()
        self._sampled = _Load()
        self._started_ms = self._ended_ms = host.clock.wall_ms()
        self._usage_at_start = self._usage_at_end = host.usage()

    def after(
        self,
        call: Call,
        command: Command,
        argv: list[bytes],
        outcome: object,
        duration_us: int,
    ) -> None:
        # A script is charged to its declared keys, and a transaction through its commands.
        if (
            call.client.flags & CLIENT_SCRIPT
            or command.name == b"exec"
            or isinstance(outcome, Block)
        ):
            return
        started_us = self._host.clock.wall_us()
        traffic = BytesWriter()
        write_command(traffic, argv)
        write_reply(traffic, outcome, call.resp3)
        size = len(traffic)
        self._charge([argv[at] for at, _ in command.keys_with_flags(argv)], duration_us, size)
        self.own_time_us += self._host.clock.wall_us() - started_us

    def _charge(self, keys: list[bytes], duration_us: int, size: int) -> None:
        if not keys:
            return
        self._all.add(duration_us, size)
        if self.slots and key_slot(keys[0]) not in self.slots:
            return
        self._selected.add(duration_us, size)
        if self._host.random.randrange(self.sample_ratio) == 0:
            self._sampled.add(duration_us, size)
            for key in keys:
                self._by_time.add(key, max(duration_us // len(keys), 1))
                self._by_bytes.add(key, size // len(keys))

    def mark_end(self) -> None:
        if self.active:
            self._ended_ms, self._usage_at_end = self._host.clock.wall_ms(), self._host.usage()

    def report(self, slot_ranges: list[list[int]]) -> Reply:
        self.mark_end()
        start, end = self._usage_at_start, self._usage_at_end
        selects = bool(self.slots)
        samples = selects and self.sample_ratio > 1
        cpu, net = b"CPU" in self._metrics, b"NET" in self._metrics
        fields: list[tuple[bool, str, Reply]] = [
            (True, "tracking-active", int(self.active)),
            (True, "sample-ratio", self.sample_ratio),
            (True, "selected-slots", slot_ranges),
            (samples, "sampled-commands-selected-slots-us", self._sampled.time_us),
            (selects, "all-commands-selected-slots-us", self._selected.time_us),
            (True, "all-commands-all-slots-us", self._all.time_us),
            (samples, "net-bytes-sampled-commands-selected-slots", self._sampled.net_bytes),
            (selects, "net-bytes-all-commands-selected-slots", self._selected.net_bytes),
            (True, "net-bytes-all-commands-all-slots", self._all.net_bytes),
            (True, "collection-start-time-unix-ms", self._started_ms),
            (True, "collection-duration-ms", self._ended_ms - self._started_ms),
            (cpu, "total-cpu-time-user-ms", int((end.user_cpu_s - start.user_cpu_s) * 1000)),
            (cpu, "total-cpu-time-sys-ms", int((end.system_cpu_s - start.system_cpu_s) * 1000)),
            (net, "total-net-bytes", self._sampled.net_bytes),
            (cpu, "by-cpu-time-us", self._by_time.top(self.count)),
            (net, "by-net-bytes", self._by_bytes.top(self.count)),
        ]
        return [map_of({name: value for shown, name, value in fields if shown})]


def _parse_metrics(argv: list[bytes]) -> list[bytes]:
    if len(argv) < 4 or argv[2].lower() != b"metrics":
        raise CommandError("ERR METRICS parameter is required")
    count = parse_int_between(argv[3], 1, 2, "ERR METRICS count must be > 0 and <= 2")
    metrics = [word.upper() for word in argv[4 : 4 + count]]
    if len(metrics) < count:
        raise CommandError("ERR METRICS count does not match number of metric types provided")
    if b"CPU" not in metrics and b"NET" not in metrics:
        raise CommandError("ERR METRICS no valid metrics passed. Supported: CPU|NET")
    if len(set(metrics)) < count:
        raise CommandError(b"ERR METRICS %b defined more than once!" % metrics[0])
    return metrics


def _ranges(slots: list[int]) -> list[list[int]]:
    """Runs of sorted slots as [first, last], or [slot] for a run of one."""
    ranges: list[list[int]] = []
    for slot in slots:
        if ranges and ranges[-1][-1] == slot - 1:
            ranges[-1][1:] = [slot]
        else:
            ranges.append([slot])
    return ranges


def _any_slot(slot: int) -> bool:
    return True


class HotKeys:
    def __init__(self, engine: Engine) -> None:
        self.owns_slot: Callable[[int], bool] = _any_slot
        self._session: _Session | None = None
        self._host = engine.host
        self._executor = engine.executor
        engine.reports.add_info("hotkeys", self._info)

    def start(self, call: Call, argv: list[bytes]) -> Reply:
        metrics = _parse_metrics(argv)
        if self._session is not None and self._session.active:
            raise CommandError("ERR hotkey tracking session already in progress")
        session = _Session(self._host, metrics)
        at = 4 + len(metrics)
        while at < len(argv):
            at = self._parse_option(call, session, argv, at)
        self._session = session
        self._executor.observe(session)
        if session.duration_s:
            session.timer = self._host.clock.call_later(session.duration_s * 1000, self._end)
        return OK

    def _parse_option(self, call: Call, session: _Session, argv: list[bytes], at: int) -> int:
        if at + 1 == len(argv):
            raise syntax_error()
        option, value = argv[at].lower(), argv[at + 1]
        if option == b"count":
            session.count = parse_int_between(value, 1, 64, "ERR COUNT must be between 1 and 64")
        elif option == b"duration":
            message = "ERR DURATION must be between 1 and 1000000"
            session.duration_s = parse_int_between(value, 1, 1_000_000, message)
        elif option == b"sample":
            message = "ERR SAMPLE ratio must be positive"
            session.sample_ratio = parse_int_between(value, 1, 2**31 - 1, message)
        elif option == b"slots":
            if not call.config.cluster_enabled:
                raise CommandError("ERR SLOTS parameter cannot be used in non-cluster mode")
            if session.slots:
                raise CommandError("ERR SLOTS parameter already specified")
            session.slots = self._parse_slots(value, argv[at + 2 :])
            at += len(session.slots)
        else:
            raise syntax_error()
        return at + 2

    def _parse_slots(self, raw_count: bytes, words: list[bytes]) -> set[int]:
        message = f"ERR SLOTS count must be between 1 and {SLOT_COUNT}"
        count = parse_int_between(raw_count, 1, SLOT_COUNT, message)
        if len(words) < count:
            raise CommandError("ERR not enough slot numbers provided")
        slots: set[int] = set()
        for word in words[:count]:
            slot = parse_int_between(word, 0, SLOT_COUNT - 1, "ERR Invalid or out of range slot")
            if not self.owns_slot(slot):
                raise CommandError(f"ERR slot {slot} not handled by this node")
            if slot in slots:
                raise CommandError("ERR duplicate slot number")
            slots.add(slot)
        return slots

    def _end(self) -> None:
        session = self._session
        assert session is not None
        session.mark_end()
        session.active = False
        if session.timer is not None:
            session.timer.cancel()
        self._executor.unobserve(session)

    def stop(self, call: Call, argv: list[bytes]) -> Reply:
        if self._session is None or not self._session.active:
            return None
        self._end()
        return OK

    def get(self, call: Call, argv: list[bytes]) -> Reply:
        session = self._session
        if session is None:
            return None
        slots = sorted(session.slots) or [s for s in range(SLOT_COUNT) if self.owns_slot(s)]
        return session.report(_ranges(slots))

    def reset(self, call: Call, argv: list[bytes]) -> Reply:
        if self._session is not None and self._session.active:
            raise CommandError("ERR hotkey tracking session in progress, stop tracking first")
        self._session = None
        return OK

    def _info(self) -> dict[str, object]:
        if self._session is None:
            return {}
        return {
            "hotkeys-tracking-active": self._session.active,
            "hotkeys-cmd-cpu-time": self._session.own_time_us // 1000,
        }

    def commands(self) -> list[Command]:
        flags, tips = ADMIN | NO_SCRIPT, "request_policy:special"
        options = "[COUNT <k>] [DURATION <seconds>] [SAMPLE <ratio>] [SLOTS <count> <slot> ...]"
        subcommands = [
            Subcommand(
                f"START METRICS <count> [CPU] [NET] {options}",
                self.start,
                -2,
                flags,
                "Starts to rank keys.",
                tips,
            ),
            Subcommand("STOP", self.stop, 2, flags, "Stops, and keeps the ranking.", tips),
            Subcommand(
                "GET",
                self.get,
                2,
                flags,
                "Gives the ranking.",
                f"{VARYING} {tips} response_policy:special",
            ),
            Subcommand("RESET", self.reset, 2, flags, "Forgets the ranking.", tips),
        ]
        return family("server", 0, [container(b"hotkeys", "Finds the busiest keys.", subcommands)])
