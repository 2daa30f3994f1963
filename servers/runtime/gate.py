"""The fault gate: cuts and delays a node's links on its launcher's orders.

Only the node that dials knows which peer is at the other end, so it applies the faults between
the two, in both directions. It also lists the link in a folder that all nodes share, by which the
accepting node tells peers from clients.

A cut link acts as TCP does when its packets are dropped: nothing arrives, not even a close, and
all of it arrives in order once the cut heals.
"""

import os
from collections import deque
from collections.abc import Callable
from typing import Final

from servers.core.clock import Clock, Timer
from servers.core.faults import CLIENTS, CUT, Faults
from servers.core.links import Acceptor, Address, Link, LinkHandler, Listener, Network, Tls
from servers.core.log import Log
from servers.runtime.socket_link import log_bug

_NO_FAULT: Final = (0, 0)
_UNKNOWN: Final = -1
_PEER: Final = -2
_MOST_HELD_BYTES: Final = 4 * 1024 * 1024


class _Lane:
    """One direction of a link. What it carries are actions, each with a size in bytes."""

    def __init__(self, clock: Clock) -> None:
        self.clear = True
        self.size = 0
        self._clock = clock
        self._delay_ms = 0
        self._held: deque[tuple[int, int, Callable[[], None]]] = deque()
        self._timer: Timer | None = None

    def set_delay(self, delay_ms: int) -> None:
        if delay_ms != self._delay_ms:
            self._delay_ms = delay_ms
            self._schedule()

    def carry(self, action: Callable[[], None], size: int = 0) -> None:
        if self.clear:
            action()
            return
        self._held.append((self._clock.monotonic_ms(), size, action))
        self.size += size
        if len(self._held) == 1:
            self._schedule()

    def drop(self) -> None:
        self._held.clear()
        self.size = 0
        self._schedule()

    def _wait_ms(self) -> int:
        return self._held[0][0] + self._delay_ms - self._clock.monotonic_ms()

    def _schedule(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self.clear = self._delay_ms == 0 and not self._held
        if self._held and self._delay_ms != CUT:
            self._timer = self._clock.call_later(max(0, self._wait_ms()), self._release)

    def _release(self) -> None:
        while self._held and self._delay_ms != CUT and self._wait_ms() <= 0:
            _, size, action = self._held.popleft()
            self.size -= size
            action()
        self._schedule()


class _GatedLink(Link):
    def __init__(self, gate: "FaultGate", local: Address, peer: Address, target: int) -> None:
        super().__init__(local, peer)
        self.target = target  # The key of this link's faults.
        self.inner: Link | None = None
        self.handler: LinkHandler | None = None
        self.outward = _Lane(gate.clock)
        self.inward = _Lane(gate.clock)
        self._gate = gate
        self._fault = _NO_FAULT
        self._paused = False
        self._throttled = False
        self._closed = False
        self._listing = ""

    def set_fault(self, fault: tuple[int, int]) -> None:
        self._fault = fault
        self.outward.set_delay(fault[0])
        self.inward.set_delay(CUT if self._paused else fault[1])

    def send(self, data: bytes) -> None:
        if self._closed:
            return
        if self.outward.clear and self.inner is not None:
            self.inner.send(data)
        else:
            self._send_later(data)

    def unsent(self) -> int:
        return self.outward.size + (0 if self.inner is None else self.inner.unsent())

    def notify_when_drained(self) -> None:
        self._with_inner(lambda inner: inner.notify_when_drained())

    def pause_reading(self) -> None:
        self._set_paused(True)

    def resume_reading(self) -> None:
        self._set_paused(False)

    def close(self) -> None:
        self._end(lambda inner: inner.close())

    def abort(self) -> None:
        if not self._closed:
            self.outward.drop()
            self._end(lambda inner: inner.abort())

    def on_inner_open(self) -> None:
        assert self.inner is not None
        self.local = self.inner.local
        self.descriptor = self.inner.descriptor
        self.peer_subject = self.inner.peer_subject
        self._listing = self._gate.list_dial(self.local.port, self.peer.port)
        self._update_reading()
        if self.handler is not None:
            self.handler.on_open()

    def on_inner_data(self, data: bytes) -> None:
        if self.target == _UNKNOWN:
            self._gate.identify(self)
        if self.handler is None:
            return
        if self.inward.clear:
            self.handler.on_data(data)
        else:
            self._deliver_later(data)

    def on_inner_close(self, reason: str) -> None:
        self.inward.carry(lambda: self._report_close(reason))

    def _send_later(self, data: bytes) -> None:
        self._with_inner(lambda inner: inner.send(data), len(data))

    def _with_inner(self, action: Callable[[Link], None], size: int = 0) -> None:
        self.outward.carry(lambda: None if self.inner is None else action(self.inner), size)

    def _deliver_later(self, data: bytes) -> None:
        self.inward.carry(lambda: self._deliver(data), len(data))
        self._update_reading()

    def _deliver(self, data: bytes) -> None:
        self._update_reading()
        try:
            if self.handler is not None:
                self.handler.on_data(data)
        except Exception as bug:
            log_bug(self._gate.log, self.peer, bug)
            self._report_close("internal error")

    def _set_paused(self, paused: bool) -> None:
        self._paused = paused
        self.set_fault(self._fault)
        self._update_reading()

    def _update_reading(self) -> None:
        throttled = self._paused or self.inward.size > _MOST_HELD_BYTES
        if self.inner is not None and throttled != self._throttled:
            self._throttled = throttled
            if throttled:
                self.inner.pause_reading()
            else:
                self.inner.resume_reading()

    def _report_close(self, reason: str) -> None:
        handler = self.handler
        self.abort()
        if handler is not None:
            handler.on_close(reason)

    def _end(self, ending: Callable[[Link], None]) -> None:
        if self._closed:
            return
        self._closed = True
        self.handler = None
        self.inward.drop()
        if self.inner is None:
            self.outward.drop()
            self._forget()
        else:
            self._with_inner(ending)
            self.outward.carry(self._forget)

    def _forget(self) -> None:
        self._gate.forget(self, self._listing)


class _Wire(LinkHandler):
    def __init__(self, link: _GatedLink) -> None:
        self._link = link

    def on_open(self) -> None:
        self._link.on_inner_open()

    def on_data(self, data: bytes) -> None:
        self._link.on_inner_data(data)

    def on_drained(self) -> None:
        if self._link.handler is not None:
            self._link.handler.on_drained()

    def on_close(self, reason: str) -> None:
        self._link.on_inner_close(reason)


class FaultGate(Network):
    def __init__(self, network: Network, clock: Clock, log: Log, dials_folder: str) -> None:
        self.clock = clock
        self.log = log
        self._network = network
        self._dials_folder = dials_folder
        self._faults: Faults = {}
        self._links: set[_GatedLink] = set()

    def set_faults(self, faults: Faults) -> None:
        self._faults = faults
        for link in self._links:
            self._apply(link)

    def listen(self, address: Address, accept: Acceptor, tls: Tls | None = None) -> Listener:
        return self._network.listen(address, lambda inner: self._admit(inner, accept), tls)

    def listen_unix(self, path: str, mode: int, accept: Acceptor) -> Listener:
        return self._network.listen_unix(path, mode, lambda inner: self._admit(inner, accept))

    def connect(
        self, address: Address, handler: LinkHandler, tls: Tls | None = None, source: str = ""
    ) -> Link:
        link = _GatedLink(self, Address("", 0), address, address.port)
        link.handler = handler
        self._links.add(link)
        self._apply(link)

        def dial() -> None:
            link.inner = self._network.connect(address, _Wire(link), tls, source)

        link.outward.carry(dial)
        return link

    def resolve(self, host: str) -> list[str]:
        return self._network.resolve(host)

    def list_dial(self, source_port: int, target_port: int) -> str:
        listing = self._listing(source_port, target_port)
        with open(listing, "wb"):
            return listing

    def identify(self, link: _GatedLink) -> None:
        """Called on a link's first bytes, which a peer sends only after listing its dial."""
        from_peer = os.path.exists(self._listing(link.peer.port, link.local.port))
        link.target = _PEER if from_peer else CLIENTS
        self._apply(link)

    def forget(self, link: _GatedLink, listing: str) -> None:
        self._links.discard(link)
        if listing and os.path.exists(listing):
            os.remove(listing)

    def _admit(self, inner: Link, accept: Acceptor) -> LinkHandler:
        link = _GatedLink(self, inner.local, inner.peer, _UNKNOWN)
        link.inner = inner
        link.descriptor = inner.descriptor
        link.peer_subject = inner.peer_subject
        self._links.add(link)
        handler = accept(link)
        if link in self._links:
            link.handler = handler
        return _Wire(link)

    def _apply(self, link: _GatedLink) -> None:
        link.set_fault(self._faults.get(link.target, _NO_FAULT))

    def _listing(self, source_port: int, target_port: int) -> str:
        return os.path.join(self._dials_folder, f"{source_port}-{target_port}")
