"""What every part of one Sentinel shares: its identity, settings, epoch and ways to the outside."""

import ipaddress
from collections.abc import Callable
from typing import Final, NamedTuple

from cluster_redis.config.rewrite import rewrite
from cluster_redis.config.settings import Config
from cluster_redis.resp.reply import to_bytes
from cluster_redis.sentinel.settings import DEFAULT_PERIODS, MAX_PORT, Settings
from servers.core.host import Host
from servers.core.links import Address
from servers.core.log import NOTICE

_TIMELINE_KINDS: Final = {
    "+sdown": "suspected",
    "+odown": "failed",
    "-sdown": "recovered",
    "+try-failover": "election",
    "+vote-for-leader": "vote",
    "+promoted-slave": "promoted",
    "+convert-to-slave": "demoted",
    "+switch-master": "following",
}


class Endpoint(NamedTuple):
    """An address as it was given, and the IP address that it stood for then."""

    name: str
    ip: str
    port: int

    def address(self) -> Address:
        return Address(self.ip, self.port)

    def is_at(self, other: "Endpoint | None") -> bool:
        if other is None or other.port != self.port:
            return False
        return other.ip == self.ip or other.name.lower() == self.name.lower()


class Context:
    def __init__(self, host: Host, config: Config, publish: Callable[[bytes, bytes], int]) -> None:
        self.host = host
        self.config = config
        self.settings = Settings()
        self.periods = DEFAULT_PERIODS.copy()
        self.my_id = host.secret(20).hex()
        self.epoch = 0
        self.tilted_since_ms = 0
        self.crash_points: set[bytes] = set()  # From SENTINEL SIMULATE-FAILURE.
        self._publish = publish

    def now_ms(self) -> int:
        return self.host.clock.monotonic_ms()

    def announce(self, event: str, text: str, level: int = NOTICE) -> None:
        """Log an event, and publish it on the channel of its name."""
        kind = _TIMELINE_KINDS.get(event)
        if kind is None:
            self.host.log.write(level, f"{event} {text}")
        else:
            self.host.report(kind, f"{event} {text}")
        self._publish(event.encode(), to_bytes(text))

    def save(self) -> bool:
        """Write all that must outlive a restart to the config file, durably."""
        try:
            rewrite(self.config, self.host.disk)
        except OSError as error:
            self.host.log.warning(f"Sentinel was not able to save its state: {error}")
            return False
        return True

    def adopt_epoch(self, epoch: int) -> None:
        if epoch > self.epoch:
            self.epoch = epoch
            self.save()
            self.announce("+new-epoch", str(epoch))

    def locate(self, name: str, port: int) -> Endpoint | None:
        """None for a bad port, or a name that is unknown or that we may not look up."""
        if not 0 <= port <= MAX_PORT:
            return None
        try:
            return Endpoint(name, str(ipaddress.ip_address(name)), port)
        except ValueError:
            found = self.host.network.resolve(name) if self.settings.resolve_hostnames else []
            return Endpoint(name, min(found, key=_is_ipv6), port) if found else None

    def shown(self, endpoint: Endpoint) -> str:
        """The host, as clients and other nodes are told it."""
        return endpoint.name if self.settings.announce_hostnames else endpoint.ip

    def crashes_at(self, point: bytes) -> bool:
        if point in self.crash_points:
            self.host.log.warning("Sentinel CRASH because of SENTINEL simulate-failure")
            self.host.stop(99)
        return point in self.crash_points


def _is_ipv6(ip: str) -> bool:
    return ":" in ip
