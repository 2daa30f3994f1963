"""A Sentinel's own settings, and those that it keeps for each master."""

from typing import Final

from cluster_redis.config.settings import ConfigError
from cluster_redis.text.numbers import INT64_MAX, to_int

SCRIPT_OPTIONS: Final = (b"notification-script", b"client-reconfig-script")

# The periods that SENTINEL DEBUG can change, in milliseconds.
INFO_PERIOD: Final = b"INFO-PERIOD"
PING_PERIOD: Final = b"PING-PERIOD"
ASK_PERIOD: Final = b"ASK-PERIOD"
PUBLISH_PERIOD: Final = b"PUBLISH-PERIOD"
DEFAULT_DOWN_AFTER: Final = b"DEFAULT-DOWN-AFTER"
DEFAULT_FAILOVER_TIMEOUT: Final = b"DEFAULT-FAILOVER-TIMEOUT"
TILT_TRIGGER: Final = b"TILT-TRIGGER"
TILT_PERIOD: Final = b"TILT-PERIOD"
RECONFIGURE_TIMEOUT: Final = b"SLAVE-RECONF-TIMEOUT"
SHORTEST_LINK_LIFE: Final = b"MIN-LINK-RECONNECT-PERIOD"
ELECTION_TIMEOUT: Final = b"ELECTION-TIMEOUT"
DEFAULT_PERIODS: Final = {
    INFO_PERIOD: 10_000,
    PING_PERIOD: 1000,
    ASK_PERIOD: 1000,
    PUBLISH_PERIOD: 2000,
    DEFAULT_DOWN_AFTER: 30_000,
    DEFAULT_FAILOVER_TIMEOUT: 180_000,
    TILT_TRIGGER: 2000,
    TILT_PERIOD: 30_000,
    RECONFIGURE_TIMEOUT: 10_000,
    SHORTEST_LINK_LIFE: 15_000,
    ELECTION_TIMEOUT: 10_000,
}

MAX_PORT: Final = 65535
MAX_HEARD_EPOCH: Final = 1 << 62  # A greater one would leave no room for later elections.


def parse_number(raw: bytes, lowest: int, highest: int = INT64_MAX) -> int:
    number = to_int(raw)
    if number is None or not lowest <= number <= highest:
        bounds = f"from {lowest} to {highest}" if highest < INT64_MAX else f"of at least {lowest}"
        raise ConfigError(f"expected a whole number {bounds}")
    return number


def _parse_switch(raw: bytes) -> bool:
    if raw.lower() not in (b"yes", b"no"):
        raise ConfigError("expected yes or no")
    return raw.lower() == b"yes"


def _switch_text(value: bool) -> bytes:
    return b"yes" if value else b"no"


class Settings:
    def __init__(self) -> None:
        self.resolve_hostnames = False
        self.announce_hostnames = False
        self.announce_ip = b""
        self.announce_port = 0
        self.user = b""
        self.password = b""
        self.deny_scripts_reconfig = True

    def values(self) -> dict[bytes, bytes]:
        return {
            b"resolve-hostnames": _switch_text(self.resolve_hostnames),
            b"announce-hostnames": _switch_text(self.announce_hostnames),
            b"announce-ip": self.announce_ip,
            b"announce-port": b"%d" % self.announce_port,
            b"sentinel-user": self.user,
            b"sentinel-pass": self.password,
            b"deny-scripts-reconfig": _switch_text(self.deny_scripts_reconfig),
        }

    def set(self, name: bytes, value: bytes) -> None:
        """Of a name that `values` has. Raises `ConfigError`."""
        if name == b"resolve-hostnames":
            self.resolve_hostnames = _parse_switch(value)
        elif name == b"announce-hostnames":
            self.announce_hostnames = _parse_switch(value)
        elif name == b"announce-ip":
            self.announce_ip = value
        elif name == b"announce-port":
            self.announce_port = parse_number(value, 0, MAX_PORT)
        elif name == b"sentinel-user":
            self.user = value
        elif name == b"sentinel-pass":
            self.password = value
        else:
            self.deny_scripts_reconfig = _parse_switch(value)


class MonitorOptions:
    def __init__(self, quorum: int, periods: dict[bytes, int]) -> None:
        self.quorum = quorum
        self.down_after_ms = periods[DEFAULT_DOWN_AFTER]
        self.failover_timeout_ms = periods[DEFAULT_FAILOVER_TIMEOUT]
        self.parallel_syncs = 1
        self.down_after_reboot_ms = 0
        self.user = b""
        self.password = b""
        self.renamed_commands: dict[bytes, bytes] = {}  # By the usual name, in upper case.

    def values(self) -> dict[bytes, bytes]:
        return {
            b"quorum": b"%d" % self.quorum,
            b"down-after-milliseconds": b"%d" % self.down_after_ms,
            b"failover-timeout": b"%d" % self.failover_timeout_ms,
            b"parallel-syncs": b"%d" % self.parallel_syncs,
            b"master-reboot-down-after-period": b"%d" % self.down_after_reboot_ms,
            b"auth-user": self.user,
            b"auth-pass": self.password,
        }

    def set(self, name: bytes, value: bytes) -> None:
        """Of a name that `values` has. Raises `ConfigError`."""
        if name == b"quorum":
            self.quorum = parse_number(value, 1)
        elif name == b"down-after-milliseconds":
            self.down_after_ms = parse_number(value, 1)
        elif name == b"failover-timeout":
            self.failover_timeout_ms = parse_number(value, 1)
        elif name == b"parallel-syncs":
            self.parallel_syncs = parse_number(value, 1)
        elif name == b"master-reboot-down-after-period":
            self.down_after_reboot_ms = parse_number(value, 0)
        elif name == b"auth-user":
            self.user = value
        else:
            self.password = value

    def rename_command(self, usual: bytes, actual: bytes) -> None:
        self.renamed_commands.pop(usual.upper(), None)
        if actual.upper() != usual.upper():
            self.renamed_commands[usual.upper()] = actual
