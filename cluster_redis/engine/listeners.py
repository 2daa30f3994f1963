"""The client ports and the Unix socket, which follow the settings as they change."""

import errno
from typing import Final

from cluster_redis.config.settings import Config, ConfigError
from cluster_redis.config.tls import server_tls
from cluster_redis.engine.connection import Connections
from servers.core.host import Host
from servers.core.links import Acceptor, Address, Listener, Tls

_WILDCARDS: Final = {"*": "0.0.0.0", "::*": "::"}
# Kept from clients, so that a flood of them cannot stop the node from opening its files and links.
_RESERVED_DESCRIPTORS: Final = 32
_TLS_SETTINGS: Final = (
    "tls-port tls-cert-file tls-key-file tls-key-file-pass tls-ca-cert-file tls-ca-cert-dir "
    "tls-auth-clients tls-protocols tls-ciphers"
)


def listen_on_bound_addresses(
    host: Host, config: Config, port: int, accept: Acceptor, tls: Tls | None = None
) -> list[Listener]:
    """Listen on a port of every `bind` address, or on none and raise `ConfigError`."""
    missing = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.ENOPROTOOPT)
    listeners: list[Listener] = []
    for entry in config.bind:
        name = entry.removeprefix("-")
        try:
            address = Address(_WILDCARDS.get(name, name), port)
            listeners.append(host.network.listen(address, accept, tls))
        except OSError as error:
            if entry == name or error.errno not in missing:
                _close_all(listeners)
                raise ConfigError(f"Failed listening on port {port}: {error}") from None
    return listeners


def _close_all(listeners: list[Listener]) -> None:
    for listener in listeners:
        listener.close()
    listeners.clear()


class Listeners:
    def __init__(self, host: Host, config: Config, connections: Connections) -> None:
        self.tcp: list[Listener] = []
        self.tls: list[Listener] = []
        self.unix: list[Listener] = []
        self._host = host
        self._config = config
        self._connections = connections

    def open(self) -> None:
        config = self._config
        self._fit_maxclients()
        self._open_tcp()
        self._open_tls()
        if config.unixsocket:
            path, accept = config.path(config.unixsocket), self._connections.accept_unix
            try:
                self.unix = [self._host.network.listen_unix(path, config.unixsocketperm, accept)]
            except OSError as error:
                raise ConfigError(f"Failed opening Unix socket: {error}") from None
        if not (self.tcp or self.tls or self.unix):
            raise ConfigError("Configured to not listen anywhere, exiting.")
        config.on_change(self._check_maxclients, "maxclients")
        config.on_change(self._rebind, "bind")
        config.on_change(self._move_tcp, "port")
        config.on_change(self._move_tls, *_TLS_SETTINGS.split())

    def kinds(self) -> list[str]:
        by_kind = {"tcp": self.tcp, "unix": self.unix, "tls": self.tls}
        return [kind for kind, listeners in by_kind.items() if listeners]

    def _most_clients(self) -> int:
        return self._host.usage().max_descriptors - _RESERVED_DESCRIPTORS

    def _fit_maxclients(self) -> None:
        most = self._most_clients()
        if most < 1:
            raise ConfigError("Your current 'ulimit -n' is not enough for the server to start.")
        if most < self._config.maxclients:
            self._config.maxclients = most
            self._host.log.warning(
                f"maxclients has been reduced to {most}. If you need more, increase 'ulimit -n'."
            )

    def _check_maxclients(self) -> None:
        if self._config.maxclients > (most := self._most_clients()):
            raise ConfigError(
                "The operating system is not able to handle the specified number of clients, "
                f"try with {most}"
            )

    def _open_tcp(self) -> None:
        _close_all(self.tcp)
        if self._config.port:
            self.tcp = listen_on_bound_addresses(
                self._host, self._config, self._config.port, self._connections.accept_tcp
            )

    def _open_tls(self) -> None:
        config = self._config
        _close_all(self.tls)
        if config.tls_port:
            accept = self._connections.accept_tls
            self.tls = listen_on_bound_addresses(
                self._host, config, config.tls_port, accept, server_tls(config)
            )

    def _rebind(self) -> None:
        try:
            self._open_tcp()
            self._open_tls()
        except ConfigError as error:
            raise self._explain(error, "Failed to bind to specified addresses.") from None

    def _move_tcp(self) -> None:
        try:
            self._open_tcp()
        except ConfigError as error:
            raise self._explain(error, "Unable to listen on this port") from None

    def _move_tls(self) -> None:
        try:
            self._open_tls()
        except ConfigError as error:
            raise self._explain(error, "Unable to update TLS configuration") from None

    def _explain(self, error: ConfigError, summary: str) -> ConfigError:
        self._host.log.warning(str(error))
        return ConfigError(f"{summary.rstrip('.')}. Check server logs.")
