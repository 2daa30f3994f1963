"""A node's settings, checked and with their defaults filled in."""

from typing import NamedTuple

from mini_zk.zab.interface import Settings
from servers.core.links import Tls


class Endpoint(NamedTuple):
    host: str = ""  # Empty if none is configured.
    port: int = 0  # Zero if it is not served.


class Security(NamedTuple):
    schemes: frozenset[str]  # Those that ACLs may name, besides `world` and `auth`.
    required_schemes: frozenset[str]  # If any, a client must first authenticate under one.
    skip_acl: bool
    digest_algorithm: str
    super_digest: str
    x509_super_user: str
    sasl_super_users: frozenset[str]
    sasl_passwords: dict[str, str] | None
    allow_failed_sasl: bool
    ensemble_names: frozenset[str]  # If any, the `ensemble` scheme accepts no other.


class Admin(NamedTuple):
    words: frozenset[str]
    server: Endpoint
    command_url: str
    idle_timeout_ms: int
    metrics: Endpoint
    shown: dict[str, str]  # The file's entries, with secrets masked.


class Config(NamedTuple):
    zab: Settings
    security: Security
    admin: Admin
    client: Endpoint
    secure_client: Endpoint
    tls: Tls | None
    min_session_timeout_ms: int
    max_session_timeout_ms: int
    sessionless_timeout_ms: int
    max_connections: int  # Zero is no limit, here and per host.
    max_connections_per_host: int
    read_only_mode: bool
    local_sessions: bool
    upgrade_local_sessions: bool
    leader_serves: bool
    extended_types: bool
    enforce_quota: bool
    list_closed_ephemerals: bool
    container_check_ms: int
    container_max_per_minute: int
    container_never_used_ms: int
