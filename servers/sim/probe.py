"""A test's end of a simulated link."""

from collections.abc import Callable

from servers.core.links import Address, LinkHandler, Network


class Probe(LinkHandler):
    """Collects what arrives in `received`, then calls `on_change` if it is set."""

    def __init__(self, network: Network, address: Address) -> None:
        self.received = bytearray()
        self.opened = False
        self.closed = False
        self.on_change: Callable[[], None] | None = None
        self.link = network.connect(address, self)

    def send(self, data: bytes) -> None:
        self.link.send(data)

    def take(self) -> bytes:
        data = bytes(self.received)
        self.received.clear()
        return data

    def close(self) -> None:
        self.closed = True
        self.link.close()

    def on_open(self) -> None:
        self.opened = True

    def on_data(self, data: bytes) -> None:
        self.received += data
        self._changed()

    def on_close(self, reason: str) -> None:
        self.closed = True
        self._changed()

    def _changed(self) -> None:
        if self.on_change is not None:
            self.on_change()
