"""Clients' links: accepting them, reading their requests and enforcing their limits."""

from typing import Final, final

from mypy_extensions import i64

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_BLOCKED,
    CLIENT_CLOSED,
    CLIENT_CLOSING,
    CLIENT_HALTED,
    CLIENT_MASTER,
    CLIENT_MONITOR,
    CLIENT_POSTPONED,
    CLIENT_REPLICA,
    CLIENT_SUBSCRIBED,
    CLIENT_TLS,
    CLIENT_UNIX_SOCKET,
    Client,
)
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.table import PREFETCH_BATCH
from cluster_redis.resp.parser import LARGEST_BULK, ProtocolError, RequestParser
from cluster_redis.resp.reply import Error
from servers.core.links import Link, LinkHandler

_LARGE_OUTPUT: Final = 16 * 1024
_STRANGER_QUERY_LIMIT: Final = 1 << 20  # No configured limit is lower.
_ARGUMENT_OVERHEAD: Final = 48
_NEVER_IDLE: Final = (
    CLIENT_MASTER
    | CLIENT_REPLICA
    | CLIENT_MONITOR
    | CLIENT_SUBSCRIBED
    | CLIENT_BLOCKED
    | CLIENT_POSTPONED
)
_PROTECTED: Final = (
    b"-DENIED Redis is running in protected mode because protected mode is enabled and no "
    b"password is set for the default user, so only loopback clients are accepted. Set a "
    b"password, or run 'CONFIG SET protected-mode no' from this machine if the network is safe."
    b"\r\n"
)


def is_local(client: Client) -> bool:
    link = client.link
    return link is None or client.flags & CLIENT_UNIX_SOCKET != 0 or _is_loopback(link)


def _is_loopback(link: Link) -> bool:
    return link.peer.host.startswith(("127.", "::ffff:127.")) or link.peer.host == "::1"


@final
class Connection(LinkHandler):
    def __init__(self, engine: Engine, call: Call) -> None:
        self._engine = engine
        self._executor = engine.executor
        self._call = call
        self._client = call.client
        self._parser = RequestParser()
        self._requests: list[list[bytes]] = []
        self._next: i64 = 0
        self._serving = False

    def on_data(self, data: bytes) -> None:
        client = self._client
        engine = self._engine
        if client.flags & (CLIENT_CLOSING | CLIENT_CLOSED):
            return
        client.active_ms = engine.host.clock.monotonic_ms()
        client.bytes_in += len(data)
        engine.stats.total_net_input_bytes += len(data)
        engine.stats.total_reads_processed += 1
        self._parser.feed(data)
        if self._parser.buffered() + client.queued_bytes > _STRANGER_QUERY_LIMIT:
            self._enforce_query_limit()
        self.serve()

    def serve(self) -> None:
        """Run the requests that have arrived, until the client has to wait."""
        if not self._serving:
            self._serving = True
            try:
                self._run_requests()
            except ProtocolError as error:
                self._refuse(str(error))
            self._serving = False
        parser = self._parser
        self._client.unparsed_bytes = parser.unparsed() + parser.arguments() * _ARGUMENT_OVERHEAD

    def _run_requests(self) -> None:
        client = self._client
        executor = self._executor
        clock_is_stale = True
        while not client.flags & CLIENT_HALTED:
            argv = client.postponed_argv
            if argv is not None:
                client.postponed_argv = None
            elif self._next < len(self._requests) or self._read_ahead():
                argv = self._requests[self._next]
                self._next += 1
            else:
                return
            if clock_is_stale:
                executor.read_clock()
            owed = len(client.out)
            executor.dispatch(self._call, argv)
            if client.last_command is None:
                self._drop_if_http(argv[0])
            # Encoding a long reply must not be charged to the next command.
            clock_is_stale = len(client.out) - owed > _LARGE_OUTPUT
            if len(client.out) > _LARGE_OUTPUT:
                self._engine.output.restrain(client)

    def _read_ahead(self) -> bool:
        parser = self._parser
        engine = self._engine
        parser.max_bulk = min(engine.config.proto_max_bulk_len, LARGEST_BULK)
        parser.unauthenticated = engine.admission.auth_required and not self._client.authenticated
        requests = self._requests = parser.batch(PREFETCH_BATCH)
        self._next = 0
        self._client.db.store.table.prefetch_for(requests)
        return len(requests) > 0

    def _drop_if_http(self, name: bytes) -> None:
        # A web page can make a browser post commands to a server on loopback.
        if len(name) <= 5 and name.lower() in (b"post", b"host:"):
            self._engine.host.log.warning(
                "Possible SECURITY ATTACK detected: a client sent an HTTP request. "
                "Connection aborted."
            )
            self._engine.clients.close(self._client)

    def _refuse(self, reason: str) -> None:
        error = Error(b"ERR Protocol error: " + reason.encode("latin-1"))
        self._engine.host.log.verbose(f"Protocol error ({reason}) from client id={self._client.id}")
        self._engine.stats.count_error(error)
        self._client.reply(error)
        self._engine.clients.close_after_reply(self._client)

    def _enforce_query_limit(self) -> None:
        client = self._client
        engine = self._engine
        limit = engine.config.client_query_buffer_limit
        if engine.admission.auth_required and not client.authenticated:
            limit = _STRANGER_QUERY_LIMIT
        if self._parser.buffered() + client.queued_bytes > limit:
            engine.host.log.warning(
                f"Closing client that reached max query buffer length: id={client.id}"
            )
            engine.stats.client_query_buffer_limit_disconnections += 1
            engine.clients.close(client)

    def on_drained(self) -> None:
        if self._client.on_drained is not None:
            self._client.on_drained()

    def on_close(self, reason: str) -> None:
        self._engine.clients.close(self._client)


class _Refused(LinkHandler):
    def on_data(self, data: bytes) -> None:
        pass

    def on_close(self, reason: str) -> None:
        pass


@final
class Connections(ClientObserver):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._by_client: dict[Client, Connection] = {}
        engine.clients.observe(self)
        engine.host.at_turn_end(self._end_turn)
        engine.cron.every(1000, self._check_clients)

    def accept_tcp(self, link: Link) -> LinkHandler:
        return self._accept(link, 0)

    def accept_tls(self, link: Link) -> LinkHandler:
        return self._accept(link, CLIENT_TLS)

    def accept_unix(self, link: Link) -> LinkHandler:
        return self._accept(link, CLIENT_UNIX_SOCKET)

    def _accept(self, link: Link, flags: int) -> LinkHandler:
        engine = self._engine
        is_open = not engine.admission.auth_required
        if len(engine.clients.by_id) >= engine.config.maxclients:
            cluster = b" + cluster connections" if engine.config.cluster_enabled else b""
            return self._turn_away(link, b"-ERR max number of clients%b reached\r\n" % cluster)
        is_remote = not (flags & CLIENT_UNIX_SOCKET or _is_loopback(link))
        if is_remote and is_open and engine.config.protected_mode:
            return self._turn_away(link, _PROTECTED)
        engine.stats.total_connections_received += 1
        call = engine.clients.attach(link, flags, is_open)
        connection = self._by_client[call.client] = Connection(engine, call)
        return connection

    def _turn_away(self, link: Link, message: bytes) -> LinkHandler:
        self._engine.stats.rejected_connections += 1
        link.send(message)
        link.close()
        return _Refused()

    def on_close(self, client: Client) -> None:
        self._by_client.pop(client, None)

    def _end_turn(self) -> None:
        engine = self._engine
        clients = engine.clients
        while clients.resumable and engine.keyspace.view.depth == 0:
            resumable, clients.resumable = clients.resumable, []
            for client in resumable:
                connection = self._by_client.get(client)
                if connection is not None:
                    connection.serve()
        engine.output.flush()
        if clients.resumable and engine.keyspace.view.depth == 0:
            engine.host.clock.call_later(0, _take_a_turn)

    def _check_clients(self) -> None:
        engine = self._engine
        timeout_ms = engine.config.timeout * 1000
        now_ms = engine.host.clock.monotonic_ms()
        for client in list(self._by_client):
            owed = engine.output.pending(client)
            if (owed or client.over_soft_limit_ms) and engine.output.restrain(client):
                continue
            if owed != client.last_owed:  # Taking in a long reply is not being idle.
                client.last_owed = owed
                client.active_ms = now_ms
            if 0 < timeout_ms < now_ms - client.active_ms and not client.flags & _NEVER_IDLE:
                engine.host.log.verbose("Closing idle client")
                engine.clients.close(client)


def _take_a_turn() -> None:
    """A timer with nothing to do: it is the end of its turn that is wanted."""
