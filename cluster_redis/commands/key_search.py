"""Finding keys: KEYS, SCAN and RANDOMKEY."""

from typing import Final

from mypy_extensions import i64

from cluster_redis.commands.scan_options import parse_scan_options
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_DANGEROUS, ACL_KEYSPACE, ARBITRARY_KEYS, READONLY
from cluster_redis.keyspace.table import scan_span
from cluster_redis.resp.reply import Reply
from cluster_redis.text.glob import glob_match, is_literal
from cluster_redis.text.numbers import format_int, parse_cursor
from cluster_redis.values.base import type_name_of

_RANDOM_TRIES: Final = 100


def keys(call: Call, argv: list[bytes]) -> Reply:
    db, pattern = call.db, argv[1]
    if is_literal(pattern):
        return [pattern] if db.contains(pattern) else []
    found: list[bytes] = []
    for at in range(i64(db.size())):
        key = db.store.key_at(at)
        if (pattern == b"*" or glob_match(pattern, key)) and not db.is_expired_at(at):
            found.append(key)
    return found


def _drops_expired(call: Call) -> bool:
    """Inside a transaction or script, the DELs would be replicated as a part of it."""
    view = call.db.view
    is_allowed = view.depth <= 1 or call.config.lazyexpire_nested_arbitrary_keys
    return is_allowed and view.may_delete_expired()


def scan(call: Call, argv: list[bytes]) -> Reply:
    cursor = parse_cursor(argv[1])
    options = parse_scan_options(argv, 2)
    type_name = options.type_name
    db = call.db
    low, high = scan_span(db.size(), cursor, options.count)
    found: list[bytes] = []
    # Downwards, since dropping a key moves only keys from above it.
    for at in range(high - 1, low - 1, -1):
        key = db.store.key_at(at)
        if not options.matches(key):
            continue
        if db.is_expired_at(at):
            if _drops_expired(call):
                db.expire_at(at, key)
        elif type_name is None or type_name_of(db.store.value_at(at)) == type_name:
            found.append(key)
    found.reverse()
    return [format_int(low), found]


def randomkey(call: Call, argv: list[bytes]) -> Reply:
    db = call.db
    tries = 0
    while db.size():
        at = call.random.randrange(db.size())
        key = db.store.key_at(at)
        if not db.is_expired_at(at):
            return key
        if _drops_expired(call):
            db.expire_at(at, key)
        elif (tries := tries + 1) == _RANDOM_TRIES:
            return key  # Perhaps every key has expired, and none may be deleted.
    return None


COMMANDS: Final = family(
    "generic",
    ACL_KEYSPACE,
    [
        Command(
            b"keys",
            keys,
            2,
            READONLY,
            [],
            "Lists the keys that match a pattern.",
            acl=ACL_DANGEROUS,
            tips="request_policy:all_shards nondeterministic_output_order",
        ),
        Command(
            b"scan",
            scan,
            -2,
            READONLY | ARBITRARY_KEYS,
            [],
            "Lists the keys, a page at a time.",
            tips="nondeterministic_output request_policy:special response_policy:special",
        ),
        Command(
            b"randomkey",
            randomkey,
            1,
            READONLY | ARBITRARY_KEYS,
            [],
            "Picks a key at random.",
            tips="request_policy:all_shards response_policy:special nondeterministic_output",
        ),
    ],
)
