"""A seeded world of machines, and the faults between them."""

from collections.abc import Callable, Iterable
from random import Random
from typing import Final, TypeVar

from servers.core.host import Host
from servers.core.links import Address
from servers.sim.machine import Machine
from servers.sim.network import Fabric
from servers.sim.probe import Probe
from servers.sim.scheduler import Scheduler

T = TypeVar("T")

CLIENT_IP: Final = "10.255.0.1"
_TRACE_LINES_SHOWN: Final = 60
_MOST_EVENTS_AT_ONE_TIME: Final = 1_000_000


def _ips(side: Machine | Iterable[Machine]) -> list[str]:
    return [side.ip] if isinstance(side, Machine) else [machine.ip for machine in side]


class Simulation:
    """The same seed and calls give the same run. Any exception gains the seed and recent trace."""

    def __init__(self, seed: int, delay_ms: tuple[int, int] = (1, 5)) -> None:
        self.seed = seed
        self.rng = Random(seed)
        self.machines: list[Machine] = []
        self.trace: list[str] = []
        self._scheduler = Scheduler(self.rng)
        self._fabric = Fabric(self._scheduler, delay_ms)
        self._checks: list[Callable[[], None]] = []
        self._clients = Machine(self._fabric, CLIENT_IP, lambda _: None, lambda _: None).boot()

    @property
    def now_ms(self) -> int:
        """The time on every machine's monotonic clock."""
        return self._scheduler.now_ms

    @property
    def bytes_carried(self) -> int:
        return self._fabric.bytes_carried

    def machine(self, ip: str, start: Callable[[Host], object], name: str = "") -> Machine:
        """Add a machine, which runs nothing until `boot`. `name` resolves to it."""
        machine = Machine(self._fabric, ip, start, self.note)
        self.machines.append(machine)
        if name:
            self._fabric.names[name] = ip
        return machine

    def dial(self, address: Address, source: Machine | None = None) -> Probe:
        """Connect from `source`, or else from a machine that no partition cuts off."""
        return Probe((source or self._clients).host.network, address)

    def call_later(self, delay_ms: int, callback: Callable[[], None]) -> None:
        self._scheduler.schedule(delay_ms, callback)

    def note(self, text: str) -> None:
        self.trace.append(f"{self._scheduler.elapsed_ms / 1000:9.3f} {text}")

    def partition(
        self,
        side_a: Machine | Iterable[Machine],
        side_b: Machine | Iterable[Machine],
        one_way: bool = False,
    ) -> None:
        """Hold back all bytes between the sides, or from `side_a` only, until `heal`."""
        sources, targets = _ips(side_a), _ips(side_b)
        self.note(f"cut {' '.join(sources)} {'->' if one_way else '<->'} {' '.join(targets)}")
        for source in sources:
            for target in targets:
                self._fabric.cuts.add((source, target))
                if not one_way:
                    self._fabric.cuts.add((target, source))

    def isolate(self, machine: Machine) -> None:
        self.partition(machine, [other for other in self.machines if other is not machine])

    def reset_links(self, machine: Machine) -> None:
        """Break every link of a machine, at both ends."""
        self.note(f"{machine.ip} has its links reset")
        for link in self._fabric.links_of(machine.ip):
            link.reset()
            if link.other is not None:
                link.other.reset()

    def set_delay(self, low_ms: int, high_ms: int) -> None:
        self.note(f"delay is {low_ms}-{high_ms} ms")
        self._fabric.delay_ms = (low_ms, high_ms)

    def heal(self) -> None:
        self.note("healed")
        self._fabric.cuts.clear()
        self._fabric.retry_stalled()

    def after_each_event(self, check: Callable[[], None]) -> None:
        self._checks.append(check)

    def run_for(self, duration_ms: int) -> None:
        self._run(lambda: None, duration_ms)

    def run_until(self, condition: Callable[[], T | None], within_ms: int = 60_000) -> T:
        """Return the first true value of `condition`, which is asked after every event."""
        result = self._run(condition, within_ms)
        if not result:
            error = TimeoutError(f"the condition was still false after {within_ms} ms")
            error.add_note(self.describe())
            raise error
        return result

    def describe(self) -> str:
        return "\n".join([f"Seed {self.seed}, lately:", *self.trace[-_TRACE_LINES_SHOWN:]])

    def _run(self, condition: Callable[[], T | None], duration_ms: int) -> T | None:
        scheduler = self._scheduler
        until_ms = scheduler.now_ms + duration_ms
        instant_ms = events_in_instant = 0
        try:
            while not (result := condition()) and scheduler.step(until_ms):
                for check in self._checks:
                    check()
                events_in_instant = events_in_instant + 1 if scheduler.now_ms == instant_ms else 0
                instant_ms = scheduler.now_ms
                assert events_in_instant < _MOST_EVENTS_AT_ONE_TIME, "time has stopped passing"
        except Exception as error:
            error.add_note(self.describe())
            raise
        return result or condition()
