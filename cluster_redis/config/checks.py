"""Rules that textual settings must meet. Each raises `ConfigError` with Redis's wording."""

import re
from collections.abc import Callable

from cluster_redis.config.settings import ConfigError


def base_name(directive: str, noun: str) -> Callable[[str], None]:
    def check(value: str) -> None:
        if not value:
            raise ConfigError(f"{directive} can't be empty")
        if "/" in value or "\\" in value:
            raise ConfigError(f"{directive} can't be a path, just a {noun}")

    return check


def hostname(value: str) -> None:
    if len(value) >= 256:
        raise ConfigError("Hostnames must be less than 256 characters")
    if not re.fullmatch(r"[A-Za-z0-9.-]*", value):
        raise ConfigError("Hostnames may only contain alphanumeric characters, hyphens or dots")


def announced_ip(value: str) -> None:
    if len(value) >= 46:
        raise ConfigError("Hostnames for cluster-announce-ip must be less than 46 characters")
    if ":" in value:
        import ipaddress

        try:
            ipaddress.IPv6Address(value)
        except ValueError:
            hostname(value)
    else:
        hostname(value)


def node_name(value: str) -> None:
    # The name is stored in nodes.conf, between separators.
    if not re.fullmatch(r"[A-Za-z0-9+./:_-]*", value):
        raise ConfigError("Announced human node name contained invalid character")


def tls_protocols(value: str) -> None:
    if not set(value.lower().split()) <= {"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}:
        raise ConfigError(
            "Invalid tls-protocols specified. "
            "Use a combination of 'TLSv1', 'TLSv1.1', 'TLSv1.2' and 'TLSv1.3'."
        )


def bytewise_locale(value: str) -> None:
    if value not in ("", "C", "POSIX") and not value.startswith("C."):
        raise ConfigError("Invalid locale name: locale-collate supports only the C locale")
