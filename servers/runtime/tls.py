"""TLS, as a link on top of another link."""

import ssl
from typing import Final

from servers.core.clock import Timer
from servers.core.links import Acceptor, Link, LinkHandler, Tls
from servers.core.log import Log
from servers.runtime.handshakes import PendingHandshakes
from servers.runtime.reactor import Reactor, Watcher
from servers.runtime.socket_link import SocketLink

_HANDSHAKE_MS: Final = 30_000
_RECORD_BYTES: Final = 16 * 1024
_VERIFY: Final = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}


def _context(tls: Tls, serving: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serving else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # Nodes know each other by address, as upstream's do.
    context.verify_mode = _VERIFY[tls.peer_certificate]
    versions = [ssl.TLSVersion[name.replace(".", "_")] for name in tls.protocols]
    context.minimum_version = min(versions)
    context.maximum_version = max(versions)
    loading = f"the ciphers {tls.ciphers}"
    try:
        if tls.ciphers:
            context.set_ciphers(tls.ciphers)
        if tls.cert_file:
            loading = f"the certificate {tls.cert_file} with the key {tls.key_file or 'in it'}"
            context.load_cert_chain(tls.cert_file, tls.key_file or None, tls.key_password)
        if tls.ca_file or tls.ca_dir:
            loading = f"the authorities in {tls.ca_file or tls.ca_dir}"
            context.load_verify_locations(tls.ca_file or None, tls.ca_dir or None)
    except OSError as error:
        raise OSError(f"cannot load {loading}: {error}") from None
    return context


class _Port:
    """What the links that one listener accepts have in common."""

    def __init__(self, log: Log, handshakes: PendingHandshakes, accept: Acceptor) -> None:
        self.log = log
        self.handshakes = handshakes
        self.accept = accept


def secure_acceptor(
    reactor: Reactor, log: Log, handshakes: PendingHandshakes, tls: Tls, accept: Acceptor
) -> Acceptor:
    context = _context(tls, serving=True)
    port = _Port(log, handshakes, accept)

    def accept_secured(inner: Link) -> LinkHandler:
        link = _TlsLink(reactor, context, inner, None, port)
        handshakes.add(link, link.give_up_handshake)
        return _Wire(link)

    return accept_secured


def secure_dial(reactor: Reactor, tls: Tls, inner: SocketLink, handler: LinkHandler) -> Link:
    link = _TlsLink(reactor, _context(tls, serving=False), inner, handler, None)
    inner.adopt(_Wire(link))
    return link


class _TlsLink(Link):
    """A dialled link starts with its `handler`; an accepted one gets it from its `port`."""

    def __init__(
        self,
        reactor: Reactor,
        context: ssl.SSLContext,
        inner: Link,
        handler: LinkHandler | None,
        port: _Port | None,
    ) -> None:
        super().__init__(inner.local, inner.peer)
        self._reactor = reactor
        self._inner = inner
        self._handler = handler
        self._port = port
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, port is not None)
        self._secured = False
        self._ended = False
        self._queued: list[bytes] = []
        self._queued_size = 0
        self._deadline: Timer | None = None
        self._deadline = reactor.clock.call_later(_HANDSHAKE_MS, self.give_up_handshake)

    def send(self, data: bytes) -> None:
        if self._ended:
            return
        if not self._queued:
            self._reactor.flush_later(_Sealer(self))  # One record a turn, not one a reply.
        self._queued.append(data)
        self._queued_size += len(data)

    def unsent(self) -> int:
        return self._queued_size + self._inner.unsent()

    def notify_when_drained(self) -> None:
        self.seal()
        self._inner.notify_when_drained()

    def pause_reading(self) -> None:
        self._inner.pause_reading()

    def resume_reading(self) -> None:
        self._inner.resume_reading()

    def close(self) -> None:
        self.seal()
        if self._secured and not self._ended:
            try:
                self._session.unwrap()
            except ssl.SSLError:
                pass  # Our notice is written; the peer's answer is not waited for.
            self._send_records()
        self._end()
        self._inner.close()

    def abort(self) -> None:
        self._end()
        self._inner.abort()

    def seal(self) -> None:
        if self._secured and self._queued:
            data = b"".join(self._queued)
            self._queued.clear()
            self._queued_size = 0
            try:
                self._session.write(data)
            except ssl.SSLError:
                return  # The session has failed, which the reading side reports.
            self._send_records()

    def on_records(self, records: bytes) -> None:
        self._incoming.write(records)
        pieces: list[bytes] = []
        failure = ""
        try:
            if not self._secured:
                self._session.do_handshake()
                self._on_secured()
            while self._incoming.pending and not (failure or self._ended):
                piece = self._session.read(_RECORD_BYTES)
                pieces.append(piece)
                failure = "" if piece else "closed by the peer"
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            failure = f"TLS error: {error.reason}"
        self._send_records()
        data = b"".join(pieces)
        if data and self._handler is not None:
            self._handler.on_data(data)
        if failure:
            self.seal()
            self._inner.close()
            self.on_inner_close(failure)

    def on_inner_drained(self) -> None:
        if self._handler is not None:
            self._handler.on_drained()

    def on_inner_close(self, reason: str) -> None:
        handler = self._handler
        if self._port is not None and not self._secured:
            self._port.log.verbose(f"No TLS handshake with {self.peer}: {reason}")
        self._end()
        if handler is not None:
            handler.on_close(reason)

    def give_up_handshake(self) -> None:
        self._inner.abort()
        self.on_inner_close("the TLS handshake took too long")

    def _on_secured(self) -> None:
        self._secured = True
        self._end_handshake()
        self.local = self._inner.local
        self.descriptor = self._inner.descriptor
        certificate = self._session.getpeercert() or {}
        self.peer_subject = [
            (pair[0], pair[1]) for part in certificate.get("subject", ()) for pair in part
        ]
        if self._port is not None:
            handler = self._port.accept(self)
            self._handler = None if self._ended else handler
        elif self._handler is not None:
            self._handler.on_open()
        self.seal()

    def _send_records(self) -> None:
        if self._outgoing.pending:
            self._inner.send(self._outgoing.read())

    def _end_handshake(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
        if self._port is not None:
            self._port.handshakes.discard(self)

    def _end(self) -> None:
        self._ended = True
        self._handler = None
        self._queued.clear()
        self._queued_size = 0
        self._end_handshake()


class _Sealer(Watcher):
    def __init__(self, link: _TlsLink) -> None:
        self._link = link

    def flush(self) -> None:
        self._link.seal()


class _Wire(LinkHandler):
    def __init__(self, link: _TlsLink) -> None:
        self._link = link

    def on_open(self) -> None:
        self._link.on_records(b"")

    def on_data(self, data: bytes) -> None:
        self._link.on_records(data)

    def on_drained(self) -> None:
        self._link.on_inner_drained()

    def on_close(self, reason: str) -> None:
        self._link.on_inner_close(reason)
