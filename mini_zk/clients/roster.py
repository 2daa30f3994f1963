"""All client connections of a node."""

from typing import Final

from mypy_extensions import i64

from mini_zk.auth.guard import Guard
from mini_zk.clients.client import CLOSED, CLOSING, OPEN, Client
from mini_zk.clients.traffic import Traffic
from mini_zk.config.settings import Config
from mini_zk.state.watches import Watches
from servers.core.host import Host
from servers.core.links import Link

# Requests can be left unread when a client is slow, but events cannot be held back.
_MAX_UNREAD_EVENT_BYTES: Final = 64 << 20
_LINGER_MS: Final = 10_000
_DESCRIPTORS_FOR_PEERS_AND_FILES: Final = 64


class Roster:
    def __init__(self, host: Host, config: Config, guard: Guard, watches: Watches) -> None:
        self.clients: dict[Client, None] = {}
        self.by_session: dict[int, Client] = {}
        self.totals = Traffic()
        self.rejected = 0
        self._host = host
        self._config = config
        self._guard = guard
        self._watches = watches
        self._room = host.usage().max_descriptors - _DESCRIPTORS_FOR_PEERS_AND_FILES
        self._per_host: dict[str, int] = {}
        self._due: list[Client] = []
        self._touched: list[Client] = []

    def add(self, link: Link) -> Client | None:
        """Refuses the link if it passes a connection limit."""
        from_host = self._per_host.get(link.peer.host, 0)
        if 0 < self._config.max_connections_per_host <= from_host:
            return self._reject(link, "maxClientCnxns")
        if 0 < self._config.max_connections <= len(self.clients):
            return self._reject(link, "maxCnxns")
        if 0 < self._room <= len(self.clients):
            return self._reject(link, "the limit on open files")
        self._per_host[link.peer.host] = from_host + 1
        client = Client(link, self._guard, self._due, self._host.clock.monotonic_ms())
        self.clients[client] = None
        return client

    def _reject(self, link: Link, limit: str) -> Client | None:
        self._host.log.warning(f"Refused a connection from {link.peer.host}: {limit} is reached")
        self.rejected += 1
        link.abort()
        return None

    def bind(self, client: Client, session: int) -> None:
        """A session has one connection, so this ends any other."""
        self.disconnect(session)
        client.session = session
        self.by_session[session] = client

    def disconnect(self, session: int) -> None:
        client = self.by_session.pop(session, None)
        if client is not None:
            client.finish()

    def expel(self, client: Client, reason: str) -> None:
        self._host.log.notice(f"Closing the connection from {client.link.peer}: {reason}")
        client.finish()

    def remove(self, client: Client) -> None:
        if client.state == CLOSED:
            return
        client.finish()
        client.state = CLOSED
        client.resume = None
        del self.clients[client]
        if self.by_session.get(client.session) is client:
            del self.by_session[client.session]
        peer = client.link.peer.host
        self._per_host[peer] -= 1
        if not self._per_host[peer]:
            del self._per_host[peer]
        self._watches.forget(client)

    def heard_from(self, client: Client) -> None:
        client.heard_ms = self._host.clock.monotonic_ms()
        if not client.touched and client.state == OPEN:
            client.touched = True
            self._touched.append(client)

    def take_touched(self) -> list[Client]:
        """The clients with a session that were heard from since the last call."""
        touched, self._touched = self._touched, []
        for client in touched:
            client.touched = False
        return touched

    def drop_silent(self) -> None:
        """Close what never opened a session. The end of a session closes its own connection."""
        limit_ms = self._host.clock.monotonic_ms() - self._config.sessionless_timeout_ms
        for client in self.clients:
            if client.state < OPEN and client.opened_ms < limit_ms:
                client.finish()

    def end_turn(self) -> None:
        due = self._due
        if not due:
            return
        index = 0
        while index < len(due):  # Resuming one client may add others.
            resume = due[index].resume
            if resume is not None:
                resume()
            index += 1
        now_ms: i64 = self._host.clock.monotonic_ms()
        for client in due:
            if client.state != CLOSED:
                self._flush(client, now_ms)
            client.is_due = False
        due.clear()

    def _flush(self, client: Client, now_ms: i64) -> None:
        link = client.link
        if client.unread_event_bytes:
            if link.unsent() == 0:
                client.unread_event_bytes = 0
            elif client.unread_event_bytes > _MAX_UNREAD_EVENT_BYTES:
                self.expel(client, "it does not read its watch events")
                link.abort()
        client.flush(now_ms, self.totals)
        if client.state == CLOSING:
            self.remove(client)
            link.close()
            if link.unsent():
                self._host.clock.call_later(_LINGER_MS, link.abort)
