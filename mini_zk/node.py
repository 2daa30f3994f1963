"""One ZooKeeper server: its service, ports and timers."""

from mini_zk.admin.facts import Facts
from mini_zk.admin.words import Words
from mini_zk.clients.connection import Connection
from mini_zk.config.settings import Config, Endpoint
from mini_zk.controls import Controls
from mini_zk.ports import open_port
from mini_zk.service import Service
from mini_zk.writes.reaper import Reaper
from mini_zk.zab.membership import Membership
from servers.core.host import Fatal, Host
from servers.core.links import Link, LinkHandler, Listener


class _Refused(LinkHandler):
    def on_data(self, data: bytes) -> None:
        """The link is closed already."""

    def on_close(self, reason: str) -> None:
        """The link is closed already."""


class Node:
    """Starts serving as it is built, or raises `Fatal`."""

    def __init__(self, host: Host, config: Config) -> None:
        self._host = host
        self._config = config
        self._me = config.zab.me
        self.service = Service(host, config, self._follow_membership)
        self._facts = Facts(host, config, self.service)
        self._words = Words(self._facts, config.admin.words)
        self._reaper = Reaper(host.clock, config, self.service.database)
        self._client_listeners = self._open_client_port(config.client)
        open_port(host, config.secure_client, self._accept_secure, config.tls, self._own_name())
        if config.admin.server.port or config.admin.metrics.port:
            from mini_zk.admin.http import serve_http

            serve_http(host, config.admin, self._facts)
        Controls(self.service).offer_to(host)
        host.on_stop_request(lambda _: self._stop())
        self.service.start()
        self._tick()
        self._reap()

    def _own_name(self) -> str:
        return "" if self._me is None else self._me.host

    def _open_client_port(self, endpoint: Endpoint) -> list[Listener]:
        listeners = open_port(self._host, endpoint, self._accept, None, self._own_name())
        self._facts.client = endpoint
        for listener in listeners:
            self._host.log.notice(f"Listening for clients on {listener.address}")
        return listeners

    def _follow_membership(self, membership: Membership) -> None:
        """A reconfig can move the client port. Connections that are open stay so."""
        me, current = membership.members.get(self._config.zab.my_id), self._facts.client
        if me is None or not me.client_port:
            return
        self._me = me
        # Members exchange a bare port as 0.0.0.0, so that is no reason to listen more widely.
        address = current.host if me.client_host in ("", "0.0.0.0") else me.client_host
        if Endpoint(address, me.client_port) == current:
            return
        for listener in self._client_listeners:
            listener.close()
        try:
            self._client_listeners = self._open_client_port(Endpoint(address, me.client_port))
        except Fatal as error:
            self._host.log.warning(f"Keeping the former client port: {error}")
            self._client_listeners = self._open_client_port(current)

    def _accept_secure(self, link: Link) -> LinkHandler:
        return self._accept(link, secure=True)

    def _accept(self, link: Link, secure: bool = False) -> LinkHandler:
        service = self.service
        client = service.roster.add(link)
        if client is None:
            return _Refused()
        client.secure = secure
        service.credentials.greet(client)
        return Connection(
            client,
            service.roster,
            service.admission,
            service.pipeline,
            self._words.serve,
            self._config.zab.max_buffer,
        )

    def _tick(self) -> None:
        self._host.clock.call_later(max(1, self._config.zab.tick_ms // 2), self._tick)
        self.service.tick()
        if self._reaper.clock_has_jumped():
            self._reaper.reap(self.service.router.proposer)

    def _reap(self) -> None:
        self._host.clock.call_later(self._config.container_check_ms, self._reap)
        self._reaper.reap(self.service.router.proposer)

    def _stop(self) -> None:
        self._host.log.notice("Shutting down")
        self.service.ensemble.close()
        self._host.stop()
