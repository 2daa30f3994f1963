"""MIGRATE's connections to other servers, which are kept for a while between commands."""

from collections.abc import Callable
from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.config.tls import client_tls
from servers.core.clock import Timer
from servers.core.host import Host
from servers.core.links import Address, Link, LinkHandler

_MAX_KEPT: Final = 64
_KEPT_MS: Final = 10_000
_MAX_LINE: Final = 64 * 1024


class TargetLink(LinkHandler):
    """Sends commands whose replies are one line each."""

    _link: Link

    def __init__(self, host: Host, config: Config, address: Address) -> None:
        self.db_index = -1
        self.was_open = False
        self.is_closed = False
        self.lines: list[bytes] = []
        self._clock = host.clock
        self._partial = b""
        self._expected = 0
        self._on_done: Callable[[], None] | None = None
        self._timer: Timer | None = None
        self._timeout_ms = _KEPT_MS
        self._active_ms = 0
        self._unsent = 0
        tls = client_tls(config) if config.tls_cluster else None
        self._link = host.network.connect(address, self, tls, config.bind_source_addr)

    def ask(self, data: bytes, replies: int, timeout_ms: int, on_done: Callable[[], None]) -> None:
        """`on_done` finds the replies in `lines`: fewer, if the link broke or fell silent."""
        self.lines = []
        self._expected = replies
        self._on_done = on_done
        self._link.send(data)
        self._wait(timeout_ms)

    def _wait(self, timeout_ms: int) -> None:
        self._timeout_ms = timeout_ms
        self._active_ms = self._clock.monotonic_ms()
        self._unsent = self._link.unsent()
        self.check_timeout()

    def check_timeout(self) -> None:
        now_ms = self._clock.monotonic_ms()
        if self.was_open and self._link.unsent() < self._unsent:
            self._active_ms = now_ms
        self._unsent = self._link.unsent()
        if self._timer is not None:
            self._timer.cancel()
        left_ms = self._active_ms + self._timeout_ms - now_ms
        if left_ms <= 0:
            self.close()
        elif not self.is_closed:
            self._timer = self._clock.call_later(min(left_ms, 100), self.check_timeout)

    def on_open(self) -> None:
        self.was_open = True

    def on_data(self, data: bytes) -> None:
        self._active_ms = self._clock.monotonic_ms()
        lines = (self._partial + data).split(b"\r\n")
        self._partial = lines.pop()
        is_expected = self._on_done is not None and len(self.lines) + len(lines) <= self._expected
        are_replies = all(line[:1] in (b"+", b"-", b":") for line in lines)
        if not is_expected or not are_replies or len(self._partial) > _MAX_LINE:
            self.close()
            return
        self.lines += lines
        if len(self.lines) == self._expected:
            self._wait(_KEPT_MS)
            self._finish()

    def on_close(self, reason: str) -> None:
        self.close()

    def close(self) -> None:
        self.is_closed = True
        self._link.abort()
        self._finish()

    def _finish(self) -> None:
        on_done, self._on_done = self._on_done, None
        if on_done is not None:
            on_done()


class TargetLinks:
    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._config = config
        self._links: dict[Address, TargetLink] = {}

    def count(self) -> int:
        self._links = {address: link for address, link in self._links.items() if not link.is_closed}
        return len(self._links)

    def get(self, address: Address) -> TargetLink:
        if self.count() >= _MAX_KEPT and address not in self._links:
            self._links.pop(next(iter(self._links))).close()
        if address not in self._links:
            self._links[address] = TargetLink(self._host, self._config, address)
        return self._links[address]
