"""The commands by which an operator changes what a Sentinel does."""

from typing import Final

from cluster_redis.config.change import change
from cluster_redis.config.directives import BY_NAME
from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Map, Reply, to_bytes, to_text
from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.failover import CRASH_AFTER_ELECTION, CRASH_AFTER_PROMOTION
from cluster_redis.sentinel.monitors import Monitors
from cluster_redis.sentinel.selection import best_replica
from cluster_redis.sentinel.service import Service
from cluster_redis.sentinel.settings import SCRIPT_OPTIONS, MonitorOptions, Settings, parse_number
from cluster_redis.text.glob import glob_match
from cluster_redis.text.numbers import parse_int

_CRASH_POINTS: Final = [CRASH_AFTER_ELECTION, CRASH_AFTER_PROMOTION]
_LOG_LEVELS: Final = (b"debug", b"verbose", b"notice", b"warning", b"nothing")


def _unknown_option(subcommand: bytes, option: bytes) -> CommandError:
    return CommandError(
        b"ERR Unknown option or number of arguments for SENTINEL %b '%b'" % (subcommand, option)
    )


def _invalid_argument(subcommand: bytes, option: bytes, value: bytes) -> CommandError:
    return CommandError(
        b"ERR Invalid argument '%b' for SENTINEL %b '%b'" % (value, subcommand, option)
    )


class Orders:
    def __init__(self, context: Context, monitors: Monitors) -> None:
        self._context = context
        self._monitors = monitors

    def flush_config(self, call: Call, argv: list[bytes]) -> Reply:
        return self._saved()

    def _saved(self) -> Reply:
        if not self._context.save():
            raise CommandError("ERR Failed to save config. Check server logs.")
        return OK

    def monitor(self, call: Call, argv: list[bytes]) -> Reply:
        quorum = parse_int(argv[5], "ERR Invalid quorum")
        port = parse_int(argv[4], "ERR Invalid port")
        try:
            service = self._monitors.add(argv[2], argv[3], port, quorum).service
        except ConfigError as error:
            raise CommandError(f"ERR {error}") from None
        service.announce("+monitor", service.master, f"quorum {quorum}")
        return self._saved()

    def remove(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.named(argv[2])
        monitor.service.announce("-monitor", monitor.service.master)
        monitor.stop()
        del self._monitors.by_name[monitor.service.name]
        return self._saved()

    def reset(self, call: Call, argv: list[bytes]) -> Reply:
        by_name = self._monitors.by_name
        matching = [name for name in by_name if glob_match(argv[2], to_bytes(name))]
        for name in matching:
            by_name[name].reset()
        self._context.save()
        return len(matching)

    def failover(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.named(argv[2])
        options = [word.upper() for word in argv[3:]]
        if options not in ([], [b"FORCE"]):
            raise syntax_error()
        if monitor.failover is not None and (monitor.failover.manual or monitor.failover.chosen):
            raise CommandError("INPROG Failover already in progress")
        if best_replica(self._context, monitor.service, allow_stale=bool(options)) is None:
            raise CommandError("NOGOODSLAVE No suitable replica to promote")
        self._context.host.log.notice(f"Executing user requested FAILOVER of '{to_text(argv[2])}'")
        monitor.begin_failover(manual=True, allow_stale=bool(options))
        return OK

    def set(self, call: Call, argv: list[bytes]) -> Reply:
        service = self._monitors.named(argv[2]).service
        changes = self._checked_changes(argv[3:])
        for name, *values in changes:
            if name == b"rename-command":
                service.options.rename_command(values[0], values[1])
            else:
                service.options.set(name, values[0])
            _after_change(service, name, values)
        return self._saved()

    def _checked_changes(self, words: list[bytes]) -> list[list[bytes]]:
        """Each option in lower case with its values, so that all are applied or none."""
        trial = MonitorOptions(1, self._context.periods)
        changes: list[list[bytes]] = []
        at = 0
        while at < len(words):
            name = words[at].lower()
            end = at + (3 if name == b"rename-command" else 2)
            if name in SCRIPT_OPTIONS:
                raise CommandError(
                    b"ERR %b is not supported: this Sentinel runs no programs" % name
                )
            if end > len(words) or (name != b"rename-command" and name not in trial.values()):
                raise _unknown_option(b"SET", words[at])
            try:
                if name != b"rename-command":
                    trial.set(name, words[at + 1])
                elif not all(words[at:end]):
                    raise ConfigError("a command has a name")
            except ConfigError:
                raise _invalid_argument(b"SET", words[at], words[end - 1]) from None
            changes.append([name, *words[at + 1 : end]])
            at = end
        return changes

    def config(self, call: Call, argv: list[bytes]) -> Reply:
        action = argv[2].upper()
        if action == b"GET":
            return self._get_settings(argv[3:])
        if action == b"SET" and len(argv) > 4:
            return self._set_settings(argv[3:])
        raise CommandError(
            "ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / "
            "SET <param> <value> [<param> <value> ...] are supported."
        )

    def _live_settings(self) -> dict[bytes, bytes]:
        values = self._context.settings.values()
        del values[b"deny-scripts-reconfig"]
        return values | {b"loglevel": self._context.config.loglevel.encode()}

    def _get_settings(self, patterns: list[bytes]) -> Reply:
        items: list[Reply] = []
        for name, value in self._live_settings().items():
            if any(glob_match(pattern, name, True) for pattern in patterns):
                items += [name, value]
        return Map(items)

    def _set_settings(self, words: list[bytes]) -> Reply:
        changes: dict[bytes, bytes] = {}
        for at in range(0, len(words), 2):
            name = words[at].lower()
            if name not in self._live_settings() or name in changes:
                fault = b"Duplicate" if name in changes else b"Invalid"
                raise CommandError(
                    b"ERR %b argument '%b' to SENTINEL CONFIG SET" % (fault, words[at])
                )
            if at + 1 == len(words):
                raise CommandError(b"ERR Missing argument '%b' value" % words[at])
            changes[name] = _checked_setting(name, words[at + 1])
        for name, value in changes.items():
            if name == b"loglevel":
                change(self._context.config, [(BY_NAME["loglevel"], value.decode())])
            else:
                self._context.settings.set(name, value)
        if changes.keys() & {b"sentinel-user", b"sentinel-pass"}:
            for monitor in self._monitors.by_name.values():
                for peer in monitor.service.peers.values():
                    peer.hang_up()
        return self._saved()

    def debug(self, call: Call, argv: list[bytes]) -> Reply:
        periods = self._context.periods
        if len(argv) == 2:
            return Map([item for name, ms in periods.items() for item in (name, b"%d" % ms)])
        for at in range(2, len(argv), 2):
            if argv[at].upper() not in periods or at + 1 == len(argv):
                raise _unknown_option(b"DEBUG", argv[at])
            try:
                periods[argv[at].upper()] = parse_number(argv[at + 1], 1)
            except ConfigError:
                raise _invalid_argument(b"DEBUG", argv[at], argv[at + 1]) from None
        return OK

    def simulate_failure(self, call: Call, argv: list[bytes]) -> Reply:
        points = {word.lower() for word in argv[2:]}
        if b"help" in points:
            return _CRASH_POINTS
        if not points.issubset(_CRASH_POINTS):
            raise CommandError("ERR Unknown failure simulation specified")
        self._context.crash_points = points
        return OK


def _checked_setting(name: bytes, value: bytes) -> bytes:
    try:
        if name != b"loglevel":
            Settings().set(name, value)
        elif value.lower() not in _LOG_LEVELS:
            raise ConfigError("not a log level")
    except ConfigError:
        raise CommandError(
            b"ERR Invalid value '%b' to SENTINEL CONFIG SET '%b'" % (value, name)
        ) from None
    return value


def _after_change(service: Service, name: bytes, values: list[bytes]) -> None:
    shown = [b"******"] if name == b"auth-pass" else values
    service.announce("+set", service.master, to_text(b" ".join([name, *shown])))
    if name.startswith(b"auth-"):
        for server in service.servers():
            server.hang_up()
