"""Listening and dialling on the machine's sockets."""

import errno
import os
import resource
import socket
import stat
from typing import Final

from servers.core.links import Acceptor, Address, Link, LinkHandler, Listener, Network, Tls
from servers.core.log import Log
from servers.runtime.handshakes import PendingHandshakes
from servers.runtime.reactor import Reactor
from servers.runtime.socket_link import SocketLink
from servers.runtime.worker import Worker

_BACKLOG: Final = 4096
_ACCEPTS_PER_TURN: Final = 256
_ACCEPT_REST_MS: Final = 100
# A flood of connections must leave a node the means to open its log and to dial its peers.
_SPARED_DESCRIPTORS: Final = 16


def _family(ip: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in ip else socket.AF_INET


def _is_ip(host: str) -> bool:
    try:
        socket.inet_pton(_family(host), host)
    except (OSError, ValueError):
        return False
    return True


def _tune(connection: socket.socket) -> None:
    connection.setblocking(False)
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)


class _SocketListener(Listener):
    def __init__(
        self,
        reactor: Reactor,
        log: Log,
        handshakes: PendingHandshakes,
        server: socket.socket,
        address: Address,
        accept: Acceptor,
    ) -> None:
        super().__init__(address)
        self._reactor = reactor
        self._log = log
        self._handshakes = handshakes
        self._server = server
        self._accept = accept
        self._first_spared = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARED_DESCRIPTORS
        self._highest_descriptor = 0
        server.setblocking(False)
        self._watch()

    def close(self) -> None:
        if self._server.fileno() >= 0:
            self._reactor.forget(self._server.fileno())
            if self._server.family == socket.AF_UNIX and os.path.exists(self.address.host):
                os.remove(self.address.host)
            self._server.close()

    def _watch(self) -> None:
        if self._server.fileno() >= 0:
            self._reactor.on_readable(self._server.fileno(), self._accept_waiting)

    def _check_room(self) -> None:
        """The kernel hands out the lowest free descriptor, so a number tells how many are used."""
        if 0 < self._first_spared <= self._highest_descriptor:
            lowest_free = os.dup(self._server.fileno())
            os.close(lowest_free)
            if lowest_free >= self._first_spared:
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    def _accept_waiting(self) -> None:
        for _ in range(_ACCEPTS_PER_TURN):
            try:
                self._check_room()
                connection, peer = self._server.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:
                if error.errno == errno.EMFILE and self._handshakes.drop_oldest():
                    continue
                # Out of descriptors, the listener stays readable and would spin the reactor.
                self._log.warning(f"Cannot accept on {self.address}: {error.strerror}")
                self._reactor.forget(self._server.fileno())
                self._reactor.clock.call_later(_ACCEPT_REST_MS, self._watch)
                return
            self._highest_descriptor = max(self._highest_descriptor, connection.fileno())
            local = remote = self.address
            try:
                _tune(connection)
                if connection.family != socket.AF_UNIX:
                    local = Address(connection.getsockname()[0], self.address.port)
                    remote = Address(peer[0], peer[1])
            except OSError:
                connection.close()  # The peer has already reset it.
                continue
            link = SocketLink(self._reactor, self._log, local, remote)
            link.attach(connection, connected=True)
            link.adopt(self._accept(link))


class SystemNetwork(Network):
    def __init__(self, reactor: Reactor, log: Log) -> None:
        self._reactor = reactor
        self._log = log
        self._resolver = Worker(reactor)
        self._handshakes = PendingHandshakes()

    def listen(self, address: Address, accept: Acceptor, tls: Tls | None = None) -> Listener:
        if tls is not None:
            from servers.runtime.tls import secure_acceptor

            accept = secure_acceptor(self._reactor, self._log, self._handshakes, tls, accept)
        try:
            ip = address.host if _is_ip(address.host) else socket.gethostbyname(address.host)
            server = socket.create_server((ip, address.port), family=_family(ip), backlog=_BACKLOG)
        except OSError as error:
            code = error.errno or 0
            reason = os.strerror(code) if code > 0 else error.strerror
            raise OSError(code, f"cannot listen on {address}: {reason}") from None
        bound = Address(ip, server.getsockname()[1])
        return _SocketListener(self._reactor, self._log, self._handshakes, server, bound, accept)

    def listen_unix(self, path: str, mode: int, accept: Acceptor) -> Listener:
        server = socket.socket(socket.AF_UNIX)
        try:
            if os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode):
                os.remove(path)
            server.bind(path)
            if mode:
                os.chmod(path, mode)
            server.listen(_BACKLOG)
        except OSError as error:
            server.close()
            reason = error.strerror or error
            raise OSError(error.errno, f"cannot listen on {path}: {reason}") from None
        return _SocketListener(
            self._reactor, self._log, self._handshakes, server, Address(path, 0), accept
        )

    def connect(
        self, address: Address, handler: LinkHandler, tls: Tls | None = None, source: str = ""
    ) -> Link:
        link = SocketLink(self._reactor, self._log, Address("", 0), address)
        outer: Link = link
        link.adopt(handler)
        if tls is not None:
            from servers.runtime.tls import secure_dial

            try:
                outer = secure_dial(self._reactor, tls, link, handler)
            except OSError as error:
                link.fail(str(error))
                return link
        if _is_ip(address.host):
            self._dial(link, [address.host], source)
        else:
            found: list[str] = []
            self._resolver.submit(
                lambda: found.extend(self.resolve(address.host)),
                lambda _: self._dial(link, found, source),
            )
        return outer

    def resolve(self, host: str) -> list[str]:
        if _is_ip(host):
            return [host]
        try:
            entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, ValueError):
            return []
        ips = dict.fromkeys(str(entry[4][0]) for entry in entries)
        return sorted(ips, key=lambda ip: ":" in ip)

    def _dial(self, link: SocketLink, ips: list[str], source: str) -> None:
        if link.closed:
            return
        if not ips:
            link.fail("unknown host")
            return
        connection: socket.socket | None = None
        try:
            connection = socket.socket(_family(ips[0]))
            _tune(connection)
            if source:
                connection.bind((source, 0))
            code = connection.connect_ex((ips[0], link.peer.port))
            if code not in (0, errno.EINPROGRESS):
                raise OSError(code, os.strerror(code))
        except (OSError, OverflowError) as error:
            if connection is not None:
                connection.close()
            link.fail(str(error))
            return
        link.attach(connection, connected=False)
