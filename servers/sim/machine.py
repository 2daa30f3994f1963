"""A simulated machine, which keeps its address and disk while its node comes and goes."""

from collections.abc import Callable
from typing import Any, Final

from servers.core.host import Fatal, Host
from servers.core.log import Log
from servers.sim.disk import SimDisk
from servers.sim.host import SimClock, SimHost
from servers.sim.network import Fabric
from servers.sim.scheduler import PowerCut, Process

_EPOCH_MS: Final = 1_800_000_000_000


class Machine:
    def __init__(
        self, fabric: Fabric, ip: str, start: Callable[[Host], object], trace: Callable[[str], None]
    ) -> None:
        self.ip = ip
        self.start = start
        self.disk = SimDisk(fabric.scheduler, _EPOCH_MS)
        self.node: Any = None  # What `start` returned, while it runs.
        self.exit_status: int | None = None
        self.may_stop_on_faulty_disk = False  # If so, its `Fatal` is no failure of the test.
        self.skew_ms = 0  # Of the wall clock.
        self.reports: list[tuple[str, str]] = []
        self.log: list[str] = []
        self._fabric = fabric
        self._trace = trace
        self._process: Process | None = None
        self._host: SimHost | None = None
        fabric.powered.add(ip)

    def __repr__(self) -> str:
        return f"Machine({self.ip})"

    @property
    def running(self) -> bool:
        return self._process is not None

    @property
    def paused(self) -> bool:
        return self._process is not None and self._process.paused

    @property
    def host(self) -> SimHost:
        assert self._host is not None, f"{self.ip} never booted"
        return self._host

    def boot(self) -> "Machine":
        """Start the node, unless it runs. `Fatal` reaches the caller."""
        if self._process is not None:
            return self
        self._note("boots")
        process = Process(self._fabric.scheduler, self.ip, self._on_crash)
        self._process = self.disk.process = process
        clock = SimClock(process, lambda: self.disk.wall_ms() + self.skew_ms)
        clock.data_offset_ms = 0 if self._host is None else self._host.clock.data_offset_ms
        self._host = SimHost(
            process,
            self._fabric,
            clock,
            self.disk,
            Log(self._on_log),
            lambda kind, text: self.reports.append((kind, text)),
            self._on_exit,
        )
        self.exit_status = None
        self._fabric.powered.add(self.ip)
        self._fabric.retry_stalled()
        process.run([lambda: setattr(self, "node", self.start(self.host))])
        return self

    def kill(self) -> None:
        """As `kill -9`: links close, and written bytes survive."""
        self._note("is killed")
        self._end(silently=False)

    def power_cut(self) -> None:
        """Links go silent, and unsynced bytes may be lost."""
        self._note("loses power")
        self._end(silently=True)
        self._fabric.powered.discard(self.ip)
        self.disk.lose_power()

    def power_cut_at_disk_step(self, step: int) -> None:
        """Lose power just before the node's `step`th change to its disk from now, from 1."""
        self.disk.steps_until_power_cut = step

    def terminate(self) -> None:
        """As SIGTERM."""
        if self._process is not None:
            self._process.schedule(0, lambda: self.host.stop_request(False))

    def pause(self) -> None:
        if self._process is not None:
            self._note("is paused")
            self._process.paused = True

    def resume(self) -> None:
        if self._process is not None and self._process.paused:
            self._note("resumes")
            self._process.paused = False
            self._process.unpark()

    def control(self, request: str, *arguments: str) -> Any:
        """Make a request as the launcher would, in a turn of its own."""
        assert self._process is not None, f"{self.ip} is down"
        results: list[object] = []
        self._process.run([lambda: results.append(self.host.controls[request](list(arguments)))])
        return results[0]

    def _end(self, silently: bool) -> None:
        process, self._process, self.node = self._process, None, None
        if process is not None:
            process.alive = process.paused = False
            self._fabric.remove(process, silently)

    def _on_crash(self, cause: PowerCut | Fatal) -> None:
        if isinstance(cause, PowerCut):
            self.power_cut()
            return
        self._note(f"stops: {cause}")
        self._on_exit(1)
        if not (self.may_stop_on_faulty_disk and self.disk.faulty):
            raise cause

    def _on_exit(self, status: int) -> None:
        self._note(f"exits with status {status}")
        self.exit_status = status
        self._end(silently=False)

    def _on_log(self, level: int, message: str) -> None:
        self.log.append(message)
        self._note(message)

    def _note(self, text: str) -> None:
        self._trace(f"{self.ip} {text}")
