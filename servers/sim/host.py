"""The host of a simulated node."""

from collections import deque
from collections.abc import Callable
from random import Random
from typing import Final

from servers.core.clock import Clock, Timer
from servers.core.host import Emit, Flow, Host, Usage
from servers.core.log import Log
from servers.sim.disk import SimDisk
from servers.sim.network import Fabric, SimNetwork
from servers.sim.scheduler import Process

_JOB_STEP_MS: Final = (1, 20)


class SimClock(Clock):
    def __init__(self, process: Process, wall_ms: Callable[[], int]) -> None:
        super().__init__()
        self._process = process
        self._wall_ms = wall_ms

    def monotonic_ms(self) -> int:
        return self._process.scheduler.now_ms

    def wall_us(self) -> int:
        return self._wall_ms() * 1000

    def call_later(self, delay_ms: int, callback: Callable[[], None]) -> Timer:
        timer = Timer(callback)
        self._process.schedule(max(0, delay_ms), timer.fire)
        return timer


class _SimJob(Flow):
    """The work is done at once, which fixes what it sees; its results trickle in."""

    def __init__(
        self,
        process: Process,
        work: Callable[[Emit], None],
        on_data: Emit,
        done: Callable[[str | None], None],
    ) -> None:
        self._process = process
        self._on_data = on_data
        self._done = done
        self._pieces: deque[bytes] = deque()
        self._failure: str | None = None
        self._paused = self._over = self._scheduled = False
        try:
            work(self._pieces.append)
        except OSError as error:
            self._failure = str(error)
        self.resume()

    def cancel(self) -> None:
        self._over = True

    def pause(self) -> None:
        self._paused = True

    def resume(self) -> None:
        self._paused = False
        if not self._scheduled:
            self._scheduled = True
            self._process.schedule(self._process.scheduler.rng.randint(*_JOB_STEP_MS), self._step)

    def _step(self) -> None:
        self._scheduled = False
        if self._over or self._paused:
            return
        if self._pieces:
            self.resume()
            self._on_data(self._pieces.popleft())
        else:
            self._over = True
            self._done(self._failure)


class SimHost(Host):
    def __init__(
        self,
        process: Process,
        fabric: Fabric,
        clock: Clock,
        disk: SimDisk,
        log: Log,
        on_report: Callable[[str, str], None],
        on_exit: Callable[[int], None],
    ) -> None:
        random = Random(process.scheduler.rng.getrandbits(64))
        super().__init__(SimNetwork(fabric, process), clock, disk, random, log)
        self.stop_request: Callable[[bool], None] = lambda _: self.stop()
        self._process = process
        self._on_report = on_report
        self._on_exit = on_exit

    def report(self, kind: str, text: str) -> None:
        self.log.notice(text)
        self._on_report(kind, text)

    def at_turn_end(self, callback: Callable[[], None]) -> None:
        self._process.turn_end.append(callback)

    def stream_snapshot(
        self, work: Callable[[Emit], None], on_data: Emit, done: Callable[[str | None], None]
    ) -> Flow:
        return _SimJob(self._process, work, on_data, done)

    def serve_links(self, wait_ms: int = 0) -> None:
        process = self._process
        until_ms = process.scheduler.now_ms + max(1, wait_ms)
        process.nested = True
        while process.scheduler.step(until_ms):
            pass
        process.run([])
        process.nested = False
        process.unpark()

    def secret(self, size: int) -> bytes:
        return self.random.randbytes(size)

    def usage(self) -> Usage:
        return Usage(1, 2**24, 2**24, 2**34, 0.0, 0.0, 0.0, 0.0, 16, 65_536)

    def on_stop_request(self, callback: Callable[[bool], None]) -> None:
        self.stop_request = callback

    def stop(self, status: int = 0) -> None:
        def exit_after_sends() -> None:
            self._process.after_turn.append(lambda: self._on_exit(status))

        self._process.at_this_turn_end(exit_after_sends)
