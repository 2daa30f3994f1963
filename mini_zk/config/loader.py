"""Turns zoo.cfg into a `Config`, or raises `Fatal` with the file and line at fault."""

from typing import Final

from mini_zk.config.ensemble import read_ensemble
from mini_zk.config.leftovers import refuse_unsupported, report_unknown
from mini_zk.config.properties import Line, Properties, parse_lines, read_text
from mini_zk.config.security import read_security, read_tls
from mini_zk.config.settings import Admin, Config, Endpoint
from mini_zk.zab.interface import Settings
from mini_zk.zab.membership import parse_member
from servers.core.host import Host

_METRICS_PROVIDERS: Final = (
    "org.apache.zookeeper.metrics.impl.DefaultMetricsProvider",
    "org.apache.zookeeper.metrics.impl.NullMetricsProvider",
    "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
)


def load_file(host: Host, path: str) -> Config:
    lines = parse_lines(read_text(host.disk, path), path)
    return _build(host, Properties(lines, path), path)


def load_entries(host: Host, entries: dict[str, str]) -> Config:
    """For a node that has no file."""
    lines = [Line(key, value, "arguments") for key, value in entries.items()]
    return _build(host, Properties(lines, "arguments"), "")


def _build(host: Host, properties: Properties, path: str) -> Config:
    refuse_unsupported(properties)
    zab = read_ensemble(properties, host.disk, path)
    secure = _endpoint(properties, "secureClientPort", "secureClientPortAddress")
    client = _client_endpoint(properties, zab)
    if zab.membership is None and not client.port and not secure.port:
        raise properties.error("clientPort", "is not set")
    shortest, longest = _session_timeouts(properties, zab.tick_ms)
    extended_types = properties.flag("extendedTypesEnabled", False)
    if extended_types and zab.my_id > 254:
        raise properties.error("extendedTypesEnabled", "needs a server id below 255")
    read_only_mode = properties.flag("readonlymode.enabled", False)
    config = Config(
        zab=zab,
        security=read_security(properties, host.disk, secure.port != 0),
        admin=_admin(properties, read_only_mode),
        client=client,
        secure_client=secure,
        tls=read_tls(properties, host.disk, secure.port != 0),
        min_session_timeout_ms=shortest,
        max_session_timeout_ms=longest,
        sessionless_timeout_ms=properties.number("nio.sessionlessCnxnTimeout", 10_000, low=1),
        max_connections=properties.number("maxCnxns", 0),
        max_connections_per_host=max(0, properties.number("maxClientCnxns", 60, low=-1)),
        read_only_mode=read_only_mode,
        local_sessions=properties.flag("localSessionsEnabled", False) and bool(zab.membership),
        upgrade_local_sessions=properties.flag("localSessionsUpgradingEnabled", False),
        leader_serves=properties.flag("leaderServes", True) or zab.membership is None,
        extended_types=extended_types,
        enforce_quota=properties.flag("enforceQuota", False),
        list_closed_ephemerals=properties.flag("closeSessionTxn.enabled", True),
        container_check_ms=properties.number("znode.container.checkIntervalMs", 60_000, low=1),
        container_max_per_minute=properties.number("znode.container.maxPerMinute", 10_000, low=1),
        container_never_used_ms=properties.number("znode.container.maxNeverUsedIntervalMs", 0),
    )
    report_unknown(properties, host.log)
    login_file = properties.text("java.security.auth.login.config")
    if login_file and config.security.sasl_passwords is None:
        host.log.warning(f"{login_file} has no section for this server, so SASL is off")
    return config


def _endpoint(properties: Properties, port_key: str, host_key: str, port: int = 0) -> Endpoint:
    host = properties.literal(host_key).strip("[]")
    return Endpoint(host, properties.number(port_key, port, high=65535))


def _client_endpoint(properties: Properties, zab: Settings) -> Endpoint:
    """From `clientPort` and this server's own `server.N` line, which must not disagree."""
    static = _endpoint(properties, "clientPort", "clientPortAddress")
    if zab.membership is not None:
        me = zab.me
    else:
        lines = properties.starting_with("server.")
        me = parse_member(lines[0].key, lines[0].value) if lines else None
    if me is None or not me.client_port:
        return static
    if static.port not in (0, me.client_port):
        raise properties.error("clientPort", f"server.{me.id} gives {me.client_port} instead")
    # A bare port is rewritten as 0.0.0.0 when members exchange it, which must widen nothing.
    narrower = static.host if me.client_host in ("", "0.0.0.0") else ""
    return Endpoint(narrower or me.client_host, me.client_port)


def _session_timeouts(properties: Properties, tick_ms: int) -> tuple[int, int]:
    shortest = properties.number("minSessionTimeout", -1, low=-1)
    longest = properties.number("maxSessionTimeout", -1, low=-1)
    shortest = 2 * tick_ms if shortest < 0 else max(shortest, 1)
    longest = 20 * tick_ms if longest < 0 else longest
    if shortest > longest:
        raise properties.error("minSessionTimeout", f"is above maxSessionTimeout ({longest})")
    return shortest, longest


def _admin(properties: Properties, read_only_mode: bool) -> Admin:
    words = {"srvr", *(word.lower() for word in properties.words("4lw.commands.whitelist"))}
    server = _endpoint(properties, "admin.serverPort", "admin.serverAddress", 8080)
    metrics = _endpoint(properties, "metricsProvider.httpPort", "metricsProvider.httpHost", 7000)
    provider = properties.choice("metricsProvider.className", _METRICS_PROVIDERS)
    return Admin(
        words=frozenset(words | {"isro"} if read_only_mode else words),
        server=server if properties.flag("admin.enableServer", False) else Endpoint(),
        command_url="/" + properties.text("admin.commandURL", "commands").strip("/"),
        idle_timeout_ms=properties.number("admin.idleTimeout", 30_000, low=1),
        metrics=metrics if "Prometheus" in provider else Endpoint(),
        shown={
            line.key: "***" if "password" in key or "superdigest" in key else line.value
            for key, line in properties.lines.items()
        },
    )
