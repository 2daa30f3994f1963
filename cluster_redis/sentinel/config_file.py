"""The `sentinel` lines of the config file, which are also a Sentinel's only memory."""

from typing import Final

from cluster_redis.config.settings import ConfigError, Line
from cluster_redis.resp.reply import to_bytes, to_text
from cluster_redis.sentinel.context import Context, Endpoint
from cluster_redis.sentinel.monitor import Monitor
from cluster_redis.sentinel.monitors import Monitors
from cluster_redis.sentinel.settings import (
    DEFAULT_PERIODS,
    MAX_PORT,
    SCRIPT_OPTIONS,
    MonitorOptions,
    Settings,
    parse_number,
)

_ID_LENGTH: Final = 40
_OWN_STATE: Final = (b"myid", b"current-epoch")
_UNRECOGNIZED: Final = "Unrecognized sentinel configuration statement."


def read_lines(context: Context, monitors: Monitors) -> None:
    """Lines may stand in any order, although some depend on others."""
    own = (*_OWN_STATE, *context.settings.values())

    def stage(line: Line) -> int:
        name = line.words[0].lower()
        return 0 if name in own else 1 if name == b"monitor" else 2

    for line in sorted(context.config.sentinel_lines, key=stage):
        name, values = line.words[0].lower(), line.words[1:]
        try:
            if name in own and len(values) == 1:
                _read_own(context, name, values[0])
            elif name == b"monitor" and len(values) == 4:
                port = parse_number(values[2], 0, MAX_PORT)
                monitors.add(values[0], values[1], port, parse_number(values[3], 1))
            elif stage(line) == 2 and len(values) > 1:
                _read_service_line(context, monitors, name, values)
            else:
                raise ConfigError(_UNRECOGNIZED)
        except ConfigError as error:
            raise line.error(f"'sentinel {to_text(name)}': {error}") from None


def _read_own(context: Context, name: bytes, value: bytes) -> None:
    if name == b"current-epoch":
        context.epoch = max(context.epoch, parse_number(value, 0))
    elif name != b"myid":
        context.settings.set(name, value)
    elif len(value) == _ID_LENGTH and value.isalnum():
        context.my_id = value.decode()
    else:
        raise ConfigError("Malformed Sentinel id in myid option.")


def _read_service_line(
    context: Context, monitors: Monitors, name: bytes, words: list[bytes]
) -> None:
    monitor = monitors.by_name.get(to_text(words[0]))
    if monitor is None:
        raise ConfigError("No such master with specified name.")
    service, values = monitor.service, words[1:]
    if name in SCRIPT_OPTIONS:
        raise ConfigError("this Sentinel runs no programs; subscribe to its events instead")
    if name in service.options.values() and len(values) == 1:
        service.options.set(name, values[0])
    elif name == b"rename-command" and len(values) == 2:
        service.options.rename_command(values[0], values[1])
    elif name == b"config-epoch" and len(values) == 1:
        service.config_epoch = parse_number(values[0], 0)
        context.epoch = max(context.epoch, service.config_epoch)
    elif name == b"leader-epoch" and len(values) == 1:
        monitor.election.vote_epoch = parse_number(values[0], 0)
    elif name in (b"known-replica", b"known-slave") and len(values) == 2:
        service.add_replica(monitors.locate(values[0], parse_number(values[1], 0)))
    elif name == b"known-sentinel" and len(values) in (2, 3):
        endpoint = monitors.locate(values[0], parse_number(values[1], 0))
        if len(values) == 3 and to_text(values[2]) != context.my_id:  # Else its hello names it.
            service.add_peer(endpoint, to_text(values[2]))
    else:
        raise ConfigError(_UNRECOGNIZED)


def current_lines(context: Context, monitors: Monitors) -> list[list[bytes]]:
    lines = [[b"myid", context.my_id.encode()], [b"current-epoch", b"%d" % context.epoch]]
    defaults = Settings().values()
    lines += [
        [name, value]
        for name, value in context.settings.values().items()
        if value != defaults[name]
    ]
    for monitor in monitors.by_name.values():
        name = to_bytes(monitor.service.name)
        lines += [[words[0], name, *words[1:]] for words in _service_lines(context, monitor)]
    return lines


def _service_lines(context: Context, monitor: Monitor) -> list[list[bytes]]:
    def place(endpoint: Endpoint) -> list[bytes]:
        host = endpoint.name if context.settings.resolve_hostnames else endpoint.ip
        return [to_bytes(host), b"%d" % endpoint.port]

    service, options = monitor.service, monitor.service.options
    master = service.acting_master()
    lines = [[b"monitor", *place(master.endpoint), b"%d" % options.quorum]]
    defaults = MonitorOptions(options.quorum, DEFAULT_PERIODS).values()
    lines += [[name, value] for name, value in options.values().items() if value != defaults[name]]
    lines += [[b"rename-command", *names] for names in options.renamed_commands.items()]
    lines.append([b"config-epoch", b"%d" % service.config_epoch])
    lines.append([b"leader-epoch", b"%d" % monitor.election.vote_epoch])
    for server in service.servers():
        if server is not master:
            lines.append([b"known-replica", *place(server.endpoint)])
    for peer in service.peers.values():
        lines.append([b"known-sentinel", *place(peer.endpoint), to_bytes(peer.run_id)])
    return lines
