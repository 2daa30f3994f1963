"""CLUSTER SLOT-STATS, and the counting behind it."""

from typing import Final

from cluster_redis.cluster.commands.arguments import parse_slot
from cluster_redis.cluster.slot_sets import each, holds, span
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.block import Block
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler
from cluster_redis.engine.executor import CommandObserver
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import SLOT_COUNT
from cluster_redis.resp.encode import encode_command, encode_reply
from cluster_redis.resp.errors import CommandError, bad_subcommand, syntax_error
from cluster_redis.resp.reply import Reply, Shape, map_of
from cluster_redis.text.numbers import parse_int_between

_DEFAULT_LIMIT: Final = 16
_BAD_LIMIT: Final = "ERR Limit has to lie in between 1 and 16384 (maximum number of slots)."
_SWITCHES: Final = {
    "memory-bytes": "mem",
    "cpu-usec": "cpu",
    "network-bytes-in": "net",
    "network-bytes-out": "net",
}


class SlotStats(CommandObserver):
    """It observes commands only while `cluster-slot-stats-enabled` asks for it."""

    def __init__(self, engine: Engine, topology: Topology) -> None:
        self._config = engine.config
        self._executor = engine.executor
        self._keyspace = engine.keyspace
        self._topology = topology
        self._counted: dict[str, dict[int, int]] = {}
        self._slots = 0
        self._slot = -1
        engine.config.on_change(self._arrange, "cluster-slot-stats-enabled")
        engine.reports.on_reset_stats(self._reset)
        self._reset()
        self._arrange()

    def handlers(self) -> dict[bytes, Handler]:
        return {b"slot-stats": self._slot_stats}

    def _reset(self) -> None:
        self._counted = {metric: {} for metric in _SWITCHES}

    def _arrange(self) -> None:
        enabled = self._config.cluster_slot_stats_enabled
        if "cpu" in enabled or "net" in enabled:
            self._executor.observe(self)
        else:
            self._executor.unobserve(self)

    def step(self) -> None:
        """A slot that leaves and comes back starts from zero."""
        slots = self._topology.my_master().slots
        if slots != self._slots:
            self._slots = slots
            for metric, counts in self._counted.items():
                self._counted[metric] = {
                    slot: n for slot, n in counts.items() if holds(slots, slot)
                }

    def before(self, call: Call, command: Command, argv: list[bytes]) -> None:
        if self._keyspace.view.depth == 0:
            self._slot = call.slot

    def after(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: int
    ) -> None:
        if self._slot < 0 or self._keyspace.view.depth or isinstance(outcome, Block):
            return
        enabled = self._config.cluster_slot_stats_enabled
        if "cpu" in enabled:
            self._count("cpu-usec", duration_us)
        if "net" in enabled:
            self._count("network-bytes-in", len(encode_command(argv)))
            if outcome is None or isinstance(outcome, (bytes, str, int, float, Shape, list)):
                self._count("network-bytes-out", len(encode_reply(outcome, call.client.protocol)))

    def _count(self, metric: str, amount: int) -> None:
        counts = self._counted[metric]
        counts[self._slot] = counts.get(self._slot, 0) + amount

    def _metrics(self) -> list[str]:
        enabled = self._config.cluster_slot_stats_enabled
        return ["key-count", *[metric for metric, switch in _SWITCHES.items() if switch in enabled]]

    def _measure(self, metric: str, slot: int) -> int:
        store = self._keyspace.dbs[0].store
        if metric == "key-count":
            return store.count_in_slot(slot)
        if metric == "memory-bytes":
            keys = store.keys_in_slot(slot, store.size())
            return sum(store.table.memory_at(store.table.find(key)) for key in keys)
        return self._counted[metric].get(slot, 0)

    def _slot_stats(self, call: Call, argv: list[bytes]) -> Reply:
        served = self._topology.my_master().slots
        if argv[2].lower() == b"slotsrange" and len(argv) == 5:
            first, last = parse_slot(argv[3]), parse_slot(argv[4])
            if first > last:
                raise CommandError(
                    f"ERR Start slot number {first} is greater than end slot number {last}"
                )
            slots = each(served & span(first, last))
        elif argv[2].lower() == b"orderby":
            slots = self._ordered(each(served), argv)
        else:
            raise bad_subcommand(argv)
        metrics = self._metrics()
        return [
            [slot, map_of({metric: self._measure(metric, slot) for metric in metrics})]
            for slot in slots
        ]

    def _ordered(self, slots: list[int], argv: list[bytes]) -> list[int]:
        metric = argv[3].lower().decode("latin-1")
        if metric not in self._metrics():
            raise CommandError("ERR Unrecognized sort metric for ORDERBY.")
        limits: list[int] = []
        signs: list[int] = []
        at = 4
        while at < len(argv):
            option = argv[at].lower()
            if option == b"limit" and at + 1 < len(argv):
                at += 1
                limits.append(parse_int_between(argv[at], 1, SLOT_COUNT, _BAD_LIMIT))
            elif option in (b"asc", b"desc"):
                signs.append(1 if option == b"asc" else -1)
            else:
                raise syntax_error()
            if len(limits) > 1 or len(signs) > 1:
                raise CommandError("ERR Multiple filters of the same type are disallowed.")
            at += 1
        sign = signs[0] if signs else -1
        slots.sort(key=lambda slot: sign * self._measure(metric, slot))
        return slots[: limits[0] if limits else _DEFAULT_LIMIT]
