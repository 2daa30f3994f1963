"""TCP among simulated machines: ordered on a link, late, cut anywhere, stalled by partitions."""

import errno
from collections import deque
from collections.abc import Callable
from typing import Final

from servers.core.links import Acceptor, Address, Link, LinkHandler, Listener, Network, Tls
from servers.sim.scheduler import Process, Scheduler

_KERNEL_BUFFER_BYTES: Final = 256 * 1024
_SPLIT_CHANCE: Final = 0.05
_LOOPBACK: Final = ("127.0.0.1", "::1", "localhost")


class Fabric:
    """The wires between all machines."""

    def __init__(self, scheduler: Scheduler, delay_ms: tuple[int, int]) -> None:
        self.scheduler = scheduler
        self.delay_ms = delay_ms
        self.bytes_carried = 0
        self.cuts: set[tuple[str, str]] = set()
        self.powered: set[str] = set()
        self.names: dict[str, str] = {}
        self.listeners: dict[Address, tuple[Process, Acceptor]] = {}
        self.links: dict[SimLink, None] = {}  # Ordered, unlike a set, so that a seed replays.
        self._stalled: list[Callable[[], None]] = []
        self._last_port = 40_000

    def latency_ms(self) -> int:
        low, high = self.delay_ms
        return low + int(self.scheduler.rng.random() * (high - low + 1))

    def passes(self, source: str, target: str) -> bool:
        return target in self.powered and (source, target) not in self.cuts

    def stall(self, retry: Callable[[], None]) -> None:
        self._stalled.append(retry)

    def retry_stalled(self) -> None:
        stalled, self._stalled = self._stalled, []
        for retry in stalled:
            self.scheduler.schedule(self.latency_ms(), retry)

    def fresh_port(self) -> int:
        self._last_port = 40_000 + (self._last_port + 1) % 20_000
        return self._last_port

    def links_of(self, ip: str) -> "list[SimLink]":
        return [link for link in self.links if link.process.ip == ip]

    def remove(self, process: Process, silently: bool) -> None:
        """A killed process's kernel closes its links. A machine that lost power says nothing."""
        self.listeners = {at: entry for at, entry in self.listeners.items() if entry[0] != process}
        for link in [link for link in self.links if link.process is process]:
            link.end(silently)


class SimLink(Link):
    def __init__(self, fabric: Fabric, process: Process, local: Address, peer: Address) -> None:
        super().__init__(local, peer)
        self.process = process
        self.handler: LinkHandler | None = None
        self.other: SimLink | None = None
        self._fabric = fabric
        self._open = False
        self._closing = False
        self._ended = False
        self._vanished = False
        self._queued: list[bytes] = []
        # On their way here, each with its time of arrival. No bytes means the peer's close.
        self._arriving: deque[tuple[int, bytes]] = deque()
        self._arriving_size = 0
        self._pumping = False
        self._paused = False
        self._delivering = False
        self._drain_asked = False
        self.descriptor = 10 + len(fabric.links)
        fabric.links[self] = None

    def send(self, data: bytes) -> None:
        if data and not self._closing:
            if not self._queued:
                self.process.at_this_turn_end(self._flush)
            self._queued.append(data)

    def unsent(self) -> int:
        travelling = 0 if self.other is None or self._ended else self.other._arriving_size
        return sum(map(len, self._queued)) + max(0, travelling - _KERNEL_BUFFER_BYTES)

    def notify_when_drained(self) -> None:
        self._drain_asked = True
        self.process.at_this_turn_end(self._check_drained)

    def pause_reading(self) -> None:
        self._paused = True

    def resume_reading(self) -> None:
        self._paused = False
        self._pump_later()

    def close(self) -> None:
        self.handler = None
        if not self._closing:
            self._closing = True
            self.process.at_this_turn_end(self._flush_and_end)

    def abort(self) -> None:
        self.end()

    def end(self, silently: bool = False) -> None:
        self.handler = None
        if self._ended:
            return
        self._closing = self._ended = True
        self._vanished = silently
        self._queued.clear()
        del self._fabric.links[self]
        if self.other is not None:
            if silently:
                self.other._arriving.clear()
            else:
                self.other._receive(b"")
        self._unstall()  # A pump that was due in a process now dead would never run.

    def reset(self, reason: str = "Connection reset by peer") -> None:
        """Break this end, losing what was on its way here."""
        self._arriving.clear()
        self._paused = True
        self.process.schedule(0, lambda: self._report_close(reason), io=True)

    def dial(self, target_ip: str) -> None:
        fabric = self._fabric
        ip = self.process.ip
        if self._ended:
            return
        if not (fabric.passes(ip, target_ip) and fabric.passes(target_ip, ip)):
            fabric.stall(lambda: self.dial(target_ip))
            return
        target = Address(target_ip, self.peer.port)
        if target not in fabric.listeners:
            self.reset("Connection refused")
            return
        process, accept = fabric.listeners[target]
        other = self.other = SimLink(fabric, process, target, self.local)
        other.other = self
        process.schedule(0, lambda: other._on_accept(accept), io=True)
        self.process.schedule(fabric.latency_ms(), self._on_connect, io=True)

    def _on_accept(self, accept: Acceptor) -> None:
        if not self._ended:
            self._open = True
            handler = accept(self)
            self.handler = None if self._closing else handler
            self._pump_later()

    def _on_connect(self) -> None:
        if self.handler is not None:
            self._open = True
            self.process.at_this_turn_end(self._flush)
            self._pump_later()
            self.handler.on_open()

    def _flush(self) -> None:
        if self._open and self._queued and self.other is not None:
            data = b"".join(self._queued)
            self._queued.clear()
            rng = self._fabric.scheduler.rng
            if len(data) > 1 and rng.random() < _SPLIT_CHANCE:
                cut = rng.randrange(1, len(data))
                self.other._receive(data[:cut])
                data = data[cut:]
            self.other._receive(data)
            self._check_drained()

    def _flush_and_end(self) -> None:
        self._flush()
        self.end()

    def _receive(self, data: bytes) -> None:
        self._arriving.append((self._fabric.scheduler.now_ms + self._fabric.latency_ms(), data))
        self._arriving_size += len(data)
        self._fabric.bytes_carried += len(data)
        self._pump_later()

    def _pump_later(self) -> None:
        if self._arriving and not self._pumping:
            self._pumping = True
            scheduler = self._fabric.scheduler
            delay_ms = max(0, self._arriving[0][0] - scheduler.now_ms)
            scheduler.schedule(delay_ms, self._pump, None if self._ended else self.process, True)

    def _unstall(self) -> None:
        self._pumping = False
        self._pump_later()

    def _pump(self) -> None:
        assert self.other is not None
        if not self._fabric.passes(self.other.process.ip, self.process.ip):
            self._fabric.stall(self._unstall)
            return
        self._pumping = False
        if self._ended:
            self._arriving.clear()
            if self._vanished:
                self._vanished = False
                self.other._receive(b"")  # A rebooted machine resets links that it does not know.
        elif self._open and self._arriving and not (self._paused or self._delivering):
            self._deliver()

    def _deliver(self) -> None:
        assert self.other is not None
        if self._arriving[0][0] <= self._fabric.scheduler.now_ms:
            data = self._arriving.popleft()[1]
            self._arriving_size -= len(data)
            self.other._check_drained()
            if not data:
                self._report_close("closed by the peer")
            elif self.handler is not None:
                self._delivering = True
                self.handler.on_data(data)
                self._delivering = False
        self._pump_later()

    def _check_drained(self) -> None:
        if self._drain_asked and not self.unsent():
            self._drain_asked = False
            self.process.schedule(0, self._report_drained)

    def _report_drained(self) -> None:
        if self.handler is not None:
            self.handler.on_drained()

    def _report_close(self, reason: str) -> None:
        handler = self.handler
        self.end()
        if handler is not None:
            handler.on_close(reason)


class _SimListener(Listener):
    def __init__(self, fabric: Fabric, address: Address, reached_at: Address | None) -> None:
        super().__init__(address)
        self._fabric = fabric
        self._reached_at = reached_at

    def close(self) -> None:
        if self._reached_at is not None:
            self._fabric.listeners.pop(self._reached_at, None)
            self._reached_at = None


class SimNetwork(Network):
    """One process's view. TLS is not simulated, and every IPv4 address reaches the machine."""

    def __init__(self, fabric: Fabric, process: Process) -> None:
        self._fabric = fabric
        self._process = process
        self._bound: set[Address] = set()

    def listen(self, address: Address, accept: Acceptor, tls: Tls | None = None) -> Listener:
        address = Address(address.host, address.port or self._fabric.fresh_port())
        reached_at = Address(self._process.ip, address.port)
        if reached_at not in self._fabric.listeners:
            self._fabric.listeners[reached_at] = (self._process, accept)
            self._bound.add(address)
            return _SimListener(self._fabric, address, reached_at)
        if address in self._bound:
            raise OSError(errno.EADDRINUSE, f"cannot listen on {address}: Address already in use")
        return _SimListener(self._fabric, address, None)  # Another address of the same machine.

    def listen_unix(self, path: str, mode: int, accept: Acceptor) -> Listener:
        raise OSError(errno.EAFNOSUPPORT, f"cannot listen on {path}: not simulated")

    def connect(
        self, address: Address, handler: LinkHandler, tls: Tls | None = None, source: str = ""
    ) -> Link:
        fabric = self._fabric
        ip = self._process.ip
        link = SimLink(fabric, self._process, Address(ip, fabric.fresh_port()), address)
        link.handler = handler
        target_ip = ip if address.host in _LOOPBACK else self.resolve(address.host)[0]
        fabric.scheduler.schedule(fabric.latency_ms(), lambda: link.dial(target_ip))
        return link

    def resolve(self, host: str) -> list[str]:
        return ["127.0.0.1" if host == "localhost" else self._fabric.names.get(host, host)]
