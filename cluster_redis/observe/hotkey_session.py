"""One session of HOTKEYS: what each key cost in time and traffic while it ran."""

import heapq
from operator import itemgetter
from typing import Final

from librt.strings import BytesWriter

from cluster_redis.engine.block import Block
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_SCRIPT
from cluster_redis.engine.command import Command
from cluster_redis.engine.executor import CommandObserver
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.resp.encode import ReplyTooLarge, write_command, write_reply
from cluster_redis.resp.reply import Reply, map_of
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


class Session(CommandObserver):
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
        try:
            write_reply(traffic, outcome, call.resp3)
        except ReplyTooLarge:
            pass  # It is refused where it is sent. Raising here would cut a transaction short.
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
