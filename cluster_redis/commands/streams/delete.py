"""Acknowledging and deleting entries by id."""

from typing import Final

from cluster_redis.commands.streams.lookup import as_stream
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import INT64_MAX, parse_int_between
from cluster_redis.values.stream.ids import parse_ids
from cluster_redis.values.stream.stream import (
    DELETE_REFERENCES,
    DELETION_POLICIES,
    KEEP_REFERENCES,
    Stream,
)

_NOT_FOUND: Final = -1
_DELETED: Final = 1
_STILL_REFERENCED: Final = 2


def xack(call: Call, argv: list[bytes]) -> Reply:
    stream = as_stream(call.db.read(argv[1]))
    group = None if stream is None else stream.groups.get(argv[2])
    if stream is None or group is None:
        return 0
    acknowledged = 0
    for entry_id in parse_ids(argv[3:]):
        acknowledged += group.acknowledge(entry_id)
    if acknowledged:
        call.db.changed_quietly(argv[1], stream, acknowledged)
    return acknowledged


def xdel(call: Call, argv: list[bytes]) -> Reply:
    stream = as_stream(call.db.for_write(argv[1]))
    if stream is None:
        return 0
    deleted = 0
    for entry_id in parse_ids(argv[2:]):
        deleted += stream.delete(entry_id)
    if deleted:
        call.changed(argv[1], stream, b"xdel", deleted)
    return deleted


def _policy_and_ids(argv: list[bytes], at: int) -> tuple[int, list[bytes]]:
    policy = 0
    ids: list[bytes] = []
    while at < len(argv):
        word = argv[at].upper()
        if not policy and word in DELETION_POLICIES:
            policy = DELETION_POLICIES[word]
            at += 1
        elif word == b"IDS" and at + 1 < len(argv):
            message = "ERR Number of IDs must be a positive integer"
            count = parse_int_between(argv[at + 1], 1, INT64_MAX, message)
            if count > len(argv) - at - 2:
                raise CommandError("ERR The `numids` parameter must match the number of arguments")
            ids = argv[at + 2 : at + 2 + count]
            at += 2 + count
        else:
            raise syntax_error()
    if not ids:
        raise CommandError("ERR IDS option is required")
    return policy or KEEP_REFERENCES, ids


def _journal(call: Call, key: bytes, stream: Stream, deleted: int, other_changes: int) -> None:
    if deleted:
        call.changed(key, stream, b"xdel", max(deleted, other_changes))
    elif other_changes:
        call.db.changed_quietly(key, stream, other_changes)


def xdelex(call: Call, argv: list[bytes]) -> Reply:
    stream = as_stream(call.db.for_write(argv[1]))
    policy, words = _policy_and_ids(argv, 2)
    if stream is None:
        return [_NOT_FOUND] * len(words)
    outcomes: list[int] = []
    for entry_id in parse_ids(words):
        if not stream.release(entry_id, policy):
            outcomes.append(_STILL_REFERENCED)
        else:
            outcomes.append(_DELETED if stream.delete(entry_id) else _NOT_FOUND)
    # DELREF also clears references to entries that were already gone, which replicas must hear of.
    _journal(call, argv[1], stream, outcomes.count(_DELETED), int(policy == DELETE_REFERENCES))
    return outcomes


def xackdel(call: Call, argv: list[bytes]) -> Reply:
    stream = as_stream(call.db.read(argv[1]))
    policy, words = _policy_and_ids(argv, 3)
    group = None if stream is None else stream.groups.get(argv[2])
    if stream is None or group is None:
        return [_NOT_FOUND] * len(words)
    outcomes: list[int] = []
    deleted = 0
    for entry_id in parse_ids(words):
        if not group.acknowledge(entry_id):
            outcomes.append(_NOT_FOUND)
        elif stream.release(entry_id, policy):
            deleted += stream.delete(entry_id)
            outcomes.append(_DELETED)
        else:
            outcomes.append(_STILL_REFERENCED)
    _journal(call, argv[1], stream, deleted, len(outcomes) - outcomes.count(_NOT_FOUND))
    return outcomes
