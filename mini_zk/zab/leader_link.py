"""A learner's link to its leader: dialling until it listens, and noticing when it falls silent."""

from collections.abc import Callable
from typing import Final

from servers.core.clock import Timer
from servers.core.host import Host
from servers.core.links import Address, Link, LinkHandler

# ZooKeeper opens its quorum port only once it knows that it leads, 200 ms after the last vote.
_REDIAL_MS: Final = 20
_MAX_DIALS: Final = 50


class LeaderLink(LinkHandler):
    def __init__(
        self,
        host: Host,
        opened: Callable[[], None],
        received: Callable[[bytes], None],
        lost: Callable[[str], None],
    ) -> None:
        self._network = host.network
        self._clock = host.clock
        self._opened = opened
        self._received = received
        self._lost = lost
        self._address = Address("", 0)
        self._link: Link | None = None
        self._dials_left = _MAX_DIALS
        self._heard_ms = 0
        self._patience_ms = 0
        self._silence_timer: Timer | None = None
        self._redial_timer: Timer | None = None

    def dial(self, address: Address, patience_ms: int) -> None:
        self._address = address
        self.set_patience(patience_ms)
        self._connect()

    def set_patience(self, patience_ms: int) -> None:
        """How long the leader may be silent, counted from now."""
        self._patience_ms = patience_ms
        self._heard_ms = self._clock.monotonic_ms()
        if self._silence_timer is not None:
            self._silence_timer.cancel()
        self._check_silence()

    def send(self, data: bytes) -> None:
        if self._link is not None:
            self._link.send(data)

    def close(self) -> None:
        for timer in (self._silence_timer, self._redial_timer):
            if timer is not None:
                timer.cancel()
        if self._link is not None:
            self._link.abort()

    def on_open(self) -> None:
        self._dials_left = 0
        self._opened()

    def on_data(self, data: bytes) -> None:
        self._received(data)
        # Taken afterwards, since the time spent storing a large history is not the leader's.
        self._heard_ms = self._clock.monotonic_ms()

    def on_close(self, reason: str) -> None:
        if self._dials_left > 0:
            self._redial_timer = self._clock.call_later(_REDIAL_MS, self._connect)
        else:
            self._lost(f"lost the leader at {self._address}: {reason}")

    def _connect(self) -> None:
        self._dials_left -= 1
        self._link = self._network.connect(self._address, self)

    def _check_silence(self) -> None:
        left_ms = self._heard_ms + self._patience_ms - self._clock.monotonic_ms()
        if left_ms > 0:
            self._silence_timer = self._clock.call_later(left_ms, self._check_silence)
        else:
            self._lost(f"the leader at {self._address} was silent for {self._patience_ms} ms")
