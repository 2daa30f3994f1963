"""The links that carry votes: one for each pair of servers, dialled by the higher id.

The lower id can only knock: it dials, names itself and hangs up, and the higher dials back.
"""

from collections.abc import Callable
from struct import Struct, pack
from typing import Final, NamedTuple

from mini_zk.zab.configuration import Configuration
from mini_zk.zab.packets import ProtocolError
from mini_zk.zab.port import Port
from servers.core.clock import Timer
from servers.core.host import Host
from servers.core.links import Address, Link, LinkHandler

_GREETING: Final = Struct(">qqi")
_ONE_ADDRESS: Final = -65536
_SEVERAL_ADDRESSES: Final = -65535
_MAX_GREETING: Final = 2048
_MAX_MESSAGE: Final = 512 << 10
_MAX_UNSENT: Final = 1 << 20
_CONNECT_TIMEOUT_MS: Final = 5000
_KNOCK_INTERVAL_MS: Final = 40


class LinkEvents(NamedTuple):
    opened: Callable[[int], None]
    message: Callable[[int, bytes], None]
    closed: Callable[[int], None]
    refused: Callable[[int], None]


class ElectionLinks:
    def __init__(
        self, host: Host, configuration: Configuration, on_all_ips: bool, events: LinkEvents
    ) -> None:
        self.host = host
        self._configuration = configuration
        self._events = events
        self._port = Port(host.network, on_all_ips, self._accept)
        self._open: dict[int, _Wire] = {}
        self._dialling: dict[int, _Wire] = {}
        self._knocked_ms: dict[int, int] = {}

    def listen(self) -> None:
        self._port.listen(self._configuration.me.election_address)

    def close(self) -> None:
        self._port.close()
        for wire in [*self._open.values(), *self._dialling.values()]:
            wire.hang_up()
        self._open.clear()
        self._dialling.clear()

    def connected(self) -> list[int]:
        return list(self._open)

    def send(self, server: int, message: bytes) -> None:
        """Dropped unless the link is open and keeping up: votes are sent again until they count."""
        wire = self._open.get(server)
        if wire is not None and wire.link is not None and wire.link.unsent() < _MAX_UNSENT:
            wire.link.send(pack(">i", len(message)) + message)

    def reach(self, server: int) -> None:
        """Dial, unless a link is open or on its way."""
        member = self._configuration.member(server)
        if member is None or server in self._open or server in self._dialling:
            return
        if self.host.clock.monotonic_ms() - self._knocked_ms.get(server, 0) >= _KNOCK_INTERVAL_MS:
            self._dial(server, member.election_address)

    def drop_silent(self, since_ms: int) -> None:
        """After a partition, a new link works long before TCP would retry on the old one."""
        deadline_ms = self.host.clock.monotonic_ms() - _CONNECT_TIMEOUT_MS
        for wire in list(self._open.values()):
            if max(wire.heard_ms, since_ms) < deadline_ms:
                self.on_lost(wire)

    def on_dialled(self, wire: "_Wire", link: Link) -> None:
        me = self._configuration.me
        address = str(me.election_address).encode()
        link.send(_GREETING.pack(_ONE_ADDRESS, me.id, len(address)) + address)
        del self._dialling[wire.server]
        if wire.server < me.id:
            self._adopt(wire)
        else:
            self._knocked_ms[wire.server] = self.host.clock.monotonic_ms()
            wire.timer.cancel()
            link.close()

    def on_greeted(self, wire: "_Wire", announced: bytes) -> None:
        server, my_id = wire.server, self._configuration.me.id
        if server > my_id:
            self._adopt(wire)
            return
        wire.hang_up()
        if server == my_id:
            raise ProtocolError(f"another server also has the id {my_id}")
        # The announced address may be a wildcard, so it serves only for servers not yet members.
        member = self._configuration.member(server)
        if server not in self._dialling:
            self._dial(server, member.election_address if member else _parse_address(announced))

    def on_message(self, wire: "_Wire", message: bytes) -> None:
        self._events.message(wire.server, message)

    def on_lost(self, wire: "_Wire") -> None:
        wire.hang_up()
        server = wire.server
        if self._open.get(server) is wire:
            del self._open[server]
            self._events.closed(server)
        elif self._dialling.get(server) is wire:
            del self._dialling[server]
            if server not in self._open:
                self._events.refused(server)

    def _accept(self, link: Link) -> LinkHandler:
        wire = _Wire(self, -1)
        wire.link = link
        return wire

    def _dial(self, server: int, address: Address) -> None:
        wire = self._dialling[server] = _Wire(self, server)
        wire.link = self.host.network.connect(address, wire)

    def _adopt(self, wire: "_Wire") -> None:
        wire.timer.cancel()
        replaced = self._open.get(wire.server)
        if replaced is not None:
            replaced.hang_up()
        self._open[wire.server] = wire
        self._knocked_ms.pop(wire.server, None)
        self._events.opened(wire.server)


class _Wire(LinkHandler):
    """One link. `server` is -1 until an accepted link's greeting has come."""

    def __init__(self, links: ElectionLinks, server: int) -> None:
        self.server = server
        self.link: Link | None = None
        self.heard_ms = links.host.clock.monotonic_ms()
        self.timer: Timer = links.host.clock.call_later(_CONNECT_TIMEOUT_MS, self._on_timeout)
        self._links = links
        self._buffer = bytearray()

    def hang_up(self) -> None:
        self.timer.cancel()
        if self.link is not None:
            self.link.abort()
        self.link = None

    def on_open(self) -> None:
        if self.link is not None:
            self._links.on_dialled(self, self.link)

    def on_data(self, data: bytes) -> None:
        self.heard_ms = self._links.host.clock.monotonic_ms()
        self._buffer += data
        try:
            while self.link is not None and (
                self._read_greeting() if self.server < 0 else self._read_message()
            ):
                pass
        except ProtocolError as error:
            self._links.host.log.warning(f"Closing an election link: {error}")
            self._links.on_lost(self)

    def on_close(self, reason: str) -> None:
        self._links.on_lost(self)

    def _on_timeout(self) -> None:
        self._links.on_lost(self)

    def _read_greeting(self) -> bool:
        if len(self._buffer) < _GREETING.size:
            return False
        version, server, size = _GREETING.unpack_from(self._buffer)
        known = version in (_ONE_ADDRESS, _SEVERAL_ADDRESSES)
        if not known or server < 0 or not 0 < size <= _MAX_GREETING:
            raise ProtocolError("the greeting is not that of a ZooKeeper server")
        announced = self._take(_GREETING.size, size)
        if announced is None:
            return False
        self.server = server
        self._links.on_greeted(self, announced)
        return True

    def _read_message(self) -> bool:
        if len(self._buffer) < 4:
            return False
        size = int.from_bytes(self._buffer[:4], "big")
        if not 0 < size <= _MAX_MESSAGE:
            raise ProtocolError(f"a vote of {size} bytes")
        message = self._take(4, size)
        if message is None:
            return False
        self._links.on_message(self, message)
        return True

    def _take(self, start: int, size: int) -> bytes | None:
        if len(self._buffer) < start + size:
            return None
        taken = bytes(self._buffer[start : start + size])
        del self._buffer[: start + size]
        return taken


def _parse_address(announced: bytes) -> Address:
    host, _, port = announced.partition(b"|")[0].rpartition(b":")
    if not host or not host.isascii() or not port.isdigit() or not 0 < int(port) < 65536:
        raise ProtocolError("the greeting holds no address")
    return Address(host.decode().strip("[]"), int(port))
