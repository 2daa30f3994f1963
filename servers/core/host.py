"""Everything outside a node, as one argument.

A turn is: read every ready link, fire due timers, run the turn-end callbacks, send.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from mypy_extensions import mypyc_attr

from servers.core.clock import Clock
from servers.core.links import Network
from servers.core.log import Log
from servers.core.storage import Disk

# Takes a launcher's arguments and returns what JSON can carry; `ValueError` refuses the request.
ControlHandler = Callable[[list[str]], object]
Emit = Callable[[bytes], None]


class Fatal(Exception):
    """The node cannot start or safely go on. It exits with status 1 and this message."""


class Usage(NamedTuple):
    pid: int
    resident_bytes: int
    peak_resident_bytes: int
    machine_bytes: int
    user_cpu_s: float
    system_cpu_s: float
    children_user_cpu_s: float
    children_system_cpu_s: float
    open_descriptors: int
    max_descriptors: int


@mypyc_attr(allow_interpreted_subclasses=True)
class Job(ABC):
    @abstractmethod
    def cancel(self) -> None:
        """Stop the job, which may leave a partial file. Its `done` is not called."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Flow(Job):
    """A job that produces bytes, and waits while it is paused."""

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def resume(self) -> None: ...


@mypyc_attr(allow_interpreted_subclasses=True)
class Host(ABC):
    def __init__(
        self, network: Network, clock: Clock, disk: Disk, random: Random, log: Log
    ) -> None:
        self.network = network
        self.clock = clock
        self.disk = disk
        self.random = random
        self.log = log
        self.controls: dict[str, ControlHandler] = {}

    def offer(self, request: str, handler: ControlHandler) -> None:
        """Serve a named request from the launcher or the simulator. Clients cannot reach it."""
        self.controls[request] = handler

    @abstractmethod
    def report(self, kind: str, text: str) -> None:
        """Log a step of an election, failover or sync, and add it to the launcher's timeline."""

    @abstractmethod
    def at_turn_end(self, callback: Callable[[], None]) -> None:
        """Call in every turn, in the order given, before any bytes leave: the one flush point."""

    def snapshot(self, work: Callable[[], None], done: Callable[[str | None], None]) -> Job:
        """Run `work` in the background on memory as it is now; `done` gets its error or None.

        `work` may only read memory and write files that it opens itself.
        """
        return self.stream_snapshot(lambda _: work(), lambda _: None, done)

    @abstractmethod
    def stream_snapshot(
        self, work: Callable[[Emit], None], on_data: Emit, done: Callable[[str | None], None]
    ) -> Flow:
        """As `snapshot`; what `work` emits reaches `on_data` in later turns, ahead of `done`."""

    @abstractmethod
    def serve_links(self, wait_ms: int = 0) -> None:
        """From inside a long callback, run one nested turn without timers or disk completions."""

    @abstractmethod
    def secret(self, size: int) -> bytes:
        """Bytes that a client cannot predict, which those of `random` are not."""

    @abstractmethod
    def usage(self) -> Usage: ...

    @abstractmethod
    def on_stop_request(self, callback: Callable[[bool], None]) -> None:
        """Call on SIGTERM, or with True on SIGINT, in place of stopping at once."""

    @abstractmethod
    def stop(self, status: int = 0) -> None:
        """Exit after this turn, whose bytes are still sent."""
