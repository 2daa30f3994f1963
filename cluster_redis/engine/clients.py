"""Who is connected, and telling subsystems when a client comes, resets or goes."""

from mypy_extensions import mypyc_attr

from cluster_redis.config.settings import Config
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_CLOSED, CLIENT_CLOSING, Client
from cluster_redis.keyspace.keyspace import Keyspace
from servers.core.host import Host
from servers.core.links import Link


@mypyc_attr(allow_interpreted_subclasses=True)
class ClientObserver:
    def on_connect(self, client: Client) -> None:
        pass

    def on_reset(self, client: Client) -> None:
        """The client sent RESET: forget what it had set up."""

    def on_close(self, client: Client) -> None:
        """The client has gone. This may come in the middle of another client's command."""


class Clients:
    def __init__(self, host: Host, config: Config, keyspace: Keyspace) -> None:
        self.by_id: dict[int, Client] = {}  # Those with a link, oldest first.
        self.unflushed: list[Client] = []
        self.resumable: list[Client] = []  # No longer halted, and perhaps with requests waiting.
        self._observers: list[ClientObserver] = []
        self._last_id = 0
        self._host = host
        self._config = config
        self._keyspace = keyspace

    def observe(self, observer: ClientObserver) -> None:
        self._observers.append(observer)

    def internal(self, flags: int) -> Call:
        """A client without a link, such as a script's or a replay's. It is not listed."""
        return self._create(None, flags)

    def attach(self, link: Link, flags: int = 0, authenticated: bool = True) -> Call:
        """List a link as a client. Its handler calls `close` when the link breaks."""
        call = self._create(link, flags)
        call.client.authenticated = authenticated
        self.by_id[call.client.id] = call.client
        for observer in self._observers:
            observer.on_connect(call.client)
        return call

    def _create(self, link: Link | None, flags: int) -> Call:
        self._last_id += 1
        now_ms = self._host.clock.monotonic_ms()
        client = Client(self._last_id, link, self._keyspace.dbs[0], now_ms, self.unflushed)
        client.flags = flags
        return Call(client, self._keyspace, self._config, self._host.random)

    def reset(self, client: Client) -> None:
        for observer in self._observers:
            observer.on_reset(client)

    def close(self, client: Client) -> None:
        """Drop a client now, with whatever it has not been sent."""
        if client.link is not None and not client.flags & CLIENT_CLOSED:
            client.link.abort()
            self.forget(client)

    def close_after_reply(self, client: Client) -> None:
        client.flags |= CLIENT_CLOSING
        client.request_flush()

    def forget(self, client: Client) -> None:
        """Unlist a client whose link is being closed."""
        if client.flags & CLIENT_CLOSED:
            return
        client.flags |= CLIENT_CLOSED
        del self.by_id[client.id]
        for observer in self._observers:
            observer.on_close(client)
