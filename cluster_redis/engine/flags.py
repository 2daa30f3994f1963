"""The flags and ACL categories of commands."""

from typing import Final

WRITE: Final = 1 << 0
READONLY: Final = 1 << 1
DENY_OOM: Final = 1 << 2
ADMIN: Final = 1 << 3
PUBSUB: Final = 1 << 4
NO_SCRIPT: Final = 1 << 5
BLOCKING: Final = 1 << 6
LOADING: Final = 1 << 7
STALE: Final = 1 << 8
SKIP_MONITOR: Final = 1 << 9
SKIP_SLOWLOG: Final = 1 << 10
ASKING: Final = 1 << 11
FAST: Final = 1 << 12
NO_AUTH: Final = 1 << 13
NO_MANDATORY_KEYS: Final = 1 << 14
NO_ASYNC_LOADING: Final = 1 << 15
NO_MULTI: Final = 1 << 16
MOVABLE_KEYS: Final = 1 << 17  # Follows from the key specs.
ALLOW_BUSY: Final = 1 << 18
# COMMAND does not show the rest.
MAY_REPLICATE: Final = 1 << 19
SENTINEL: Final = 1 << 20  # Also served by a Sentinel.
ONLY_SENTINEL: Final = 1 << 21
WHILE_SUBSCRIBED: Final = 1 << 22  # Allowed in RESP2's subscriber mode.
NEVER_QUEUED: Final = 1 << 23  # Runs at once inside MULTI.
ARBITRARY_KEYS: Final = 1 << 24  # Keys that it expires on the way are not one transaction.

TOUCHES_DATA: Final = WRITE | READONLY | MAY_REPLICATE

FLAG_NAMES: Final = {
    WRITE: "write",
    READONLY: "readonly",
    DENY_OOM: "denyoom",
    ADMIN: "admin",
    PUBSUB: "pubsub",
    NO_SCRIPT: "noscript",
    BLOCKING: "blocking",
    LOADING: "loading",
    STALE: "stale",
    SKIP_MONITOR: "skip_monitor",
    SKIP_SLOWLOG: "skip_slowlog",
    ASKING: "asking",
    FAST: "fast",
    NO_AUTH: "no_auth",
    NO_MANDATORY_KEYS: "no_mandatory_keys",
    NO_ASYNC_LOADING: "no_async_loading",
    NO_MULTI: "no_multi",
    MOVABLE_KEYS: "movablekeys",
    ALLOW_BUSY: "allow_busy",
}

ACL_KEYSPACE: Final = 1 << 0
ACL_READ: Final = 1 << 1
ACL_WRITE: Final = 1 << 2
ACL_SET: Final = 1 << 3
ACL_SORTEDSET: Final = 1 << 4
ACL_LIST: Final = 1 << 5
ACL_HASH: Final = 1 << 6
ACL_STRING: Final = 1 << 7
ACL_ARRAY: Final = 1 << 8
ACL_BITMAP: Final = 1 << 9
ACL_HYPERLOGLOG: Final = 1 << 10
ACL_GEO: Final = 1 << 11
ACL_STREAM: Final = 1 << 12
ACL_PUBSUB: Final = 1 << 13
ACL_ADMIN: Final = 1 << 14
ACL_FAST: Final = 1 << 15
ACL_SLOW: Final = 1 << 16
ACL_BLOCKING: Final = 1 << 17
ACL_DANGEROUS: Final = 1 << 18
ACL_CONNECTION: Final = 1 << 19
ACL_TRANSACTION: Final = 1 << 20
ACL_SCRIPTING: Final = 1 << 21

ACL_NAMES: Final = {
    ACL_KEYSPACE: "keyspace",
    ACL_READ: "read",
    ACL_WRITE: "write",
    ACL_SET: "set",
    ACL_SORTEDSET: "sortedset",
    ACL_LIST: "list",
    ACL_HASH: "hash",
    ACL_STRING: "string",
    ACL_ARRAY: "array",
    ACL_BITMAP: "bitmap",
    ACL_HYPERLOGLOG: "hyperloglog",
    ACL_GEO: "geo",
    ACL_STREAM: "stream",
    ACL_PUBSUB: "pubsub",
    ACL_ADMIN: "admin",
    ACL_FAST: "fast",
    ACL_SLOW: "slow",
    ACL_BLOCKING: "blocking",
    ACL_DANGEROUS: "dangerous",
    ACL_CONNECTION: "connection",
    ACL_TRANSACTION: "transaction",
    ACL_SCRIPTING: "scripting",
}


def categories_of(flags: int, declared: int) -> int:
    """The declared ACL categories with those that follow from a command's flags."""
    categories = declared | (ACL_FAST if flags & FAST else ACL_SLOW)
    if flags & WRITE:
        categories |= ACL_WRITE
    if flags & READONLY and not declared & ACL_SCRIPTING:
        categories |= ACL_READ
    if flags & ADMIN:
        categories |= ACL_ADMIN | ACL_DANGEROUS
    if flags & PUBSUB:
        categories |= ACL_PUBSUB
    if flags & BLOCKING:
        categories |= ACL_BLOCKING
    return categories
