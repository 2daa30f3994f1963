"""Intersections, unions and differences of sets."""

from typing import Final

from cluster_redis.commands.collection_tools import parse_key_count, parse_limit, store_result
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_SET, DENY_OOM, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, OW, RO, UPDATE, counted_keys, key_at, key_range
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Reply, Set
from cluster_redis.values.algebra import count_common, difference, intersection, union
from cluster_redis.values.collection import Collection
from cluster_redis.values.sets import SetValue, as_set, set_grown_from, set_of


def _operands(call: Call, keys: list[bytes]) -> list[Collection]:
    return [as_set(call.db.read(key)) or SetValue() for key in keys]


def sinter(call: Call, argv: list[bytes]) -> Reply:
    return Set(intersection(_operands(call, argv[1:])))


def sunion(call: Call, argv: list[bytes]) -> Reply:
    return Set(set_grown_from(union(_operands(call, argv[1:])), call.config).members())


def sdiff(call: Call, argv: list[bytes]) -> Reply:
    return Set(difference(_operands(call, argv[1:])))


def sinterstore(call: Call, argv: list[bytes]) -> Reply:
    result = set_of(intersection(_operands(call, argv[2:])), call.config)
    return store_result(call, argv[1], result, b"sinterstore")


def sunionstore(call: Call, argv: list[bytes]) -> Reply:
    result = set_grown_from(union(_operands(call, argv[2:])), call.config)
    return store_result(call, argv[1], result, b"sunionstore")


def sdiffstore(call: Call, argv: list[bytes]) -> Reply:
    result = set_grown_from(difference(_operands(call, argv[2:])), call.config)
    return store_result(call, argv[1], result, b"sdiffstore")


def sintercard(call: Call, argv: list[bytes]) -> Reply:
    stop = 2 + parse_key_count(argv[1])
    if stop > len(argv):
        raise CommandError("ERR Number of keys can't be greater than number of args")
    limit = 0
    for at in range(stop, len(argv), 2):
        if at + 1 == len(argv) or argv[at].upper() != b"LIMIT":
            raise syntax_error()
        limit = parse_limit(argv[at + 1])
    return count_common(_operands(call, argv[2:stop]), limit)


_STORES: Final = WRITE | DENY_OOM
_READ: Final = [key_range(1, -1, RO | ACCESS)]
_COUNTED: Final = [counted_keys(1, RO | ACCESS)]
_STORED: Final = [key_at(1, OW | UPDATE), key_range(2, -1, RO | ACCESS)]
_ANY_ORDER: Final = "nondeterministic_output_order"

COMMANDS: Final = family(
    "set",
    ACL_SET,
    [
        Command(b"sinter", sinter, -2, READONLY, _READ, "Intersects sets.", tips=_ANY_ORDER),
        Command(b"sunion", sunion, -2, READONLY, _READ, "Unites sets.", tips=_ANY_ORDER),
        Command(b"sdiff", sdiff, -2, READONLY, _READ, "Subtracts sets.", tips=_ANY_ORDER),
        Command(b"sinterstore", sinterstore, -3, _STORES, _STORED, "As SINTER, into a key."),
        Command(b"sunionstore", sunionstore, -3, _STORES, _STORED, "As SUNION, into a key."),
        Command(b"sdiffstore", sdiffstore, -3, _STORES, _STORED, "As SDIFF, into a key."),
        Command(b"sintercard", sintercard, -3, READONLY, _COUNTED, "Counts an intersection."),
    ],
)
