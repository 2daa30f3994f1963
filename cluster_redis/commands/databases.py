"""Commands on whole databases."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import (
    ACL_CONNECTION,
    ACL_DANGEROUS,
    ACL_KEYSPACE,
    FAST,
    LOADING,
    READONLY,
    STALE,
    WRITE,
)
from cluster_redis.keyspace.db import Db
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import parse_int_between


def parse_db_index(raw: bytes, message: str = "") -> int:
    return parse_int_between(raw, -(2**31), 2**31 - 1, message)


def db_at(call: Call, index: int) -> Db:
    if not 0 <= index < len(call.keyspace.dbs):
        raise CommandError("ERR DB index is out of range")
    return call.keyspace.dbs[index]


def refuse_in_cluster(call: Call, command: str) -> None:
    if call.config.cluster_enabled:
        raise CommandError(f"ERR {command} is not allowed in cluster mode")


def select(call: Call, argv: list[bytes]) -> Reply:
    index = parse_db_index(argv[1])
    if index != 0:
        refuse_in_cluster(call, "SELECT")
    call.client.db = db_at(call, index)
    return OK


def swapdb(call: Call, argv: list[bytes]) -> Reply:
    refuse_in_cluster(call, "SWAPDB")
    first = parse_db_index(argv[1], "ERR invalid first DB index")
    second = parse_db_index(argv[2], "ERR invalid second DB index")
    call.keyspace.swap(db_at(call, first), db_at(call, second))
    return OK


def dbsize(call: Call, argv: list[bytes]) -> Reply:
    return call.db.size()


def _begin_flush(call: Call, argv: list[bytes]) -> None:
    if len(argv) > 2 or (len(argv) == 2 and argv[1].lower() not in (b"sync", b"async")):
        raise syntax_error()
    # Even if there is nothing to flush here: a writable replica may hold more.
    call.replicate_as(argv)


def flushdb(call: Call, argv: list[bytes]) -> Reply:
    _begin_flush(call, argv)
    call.keyspace.flush(call.db)
    return OK


def flushall(call: Call, argv: list[bytes]) -> Reply:
    _begin_flush(call, argv)
    call.keyspace.flush_all()
    return OK


_EVERYWHERE: Final = "request_policy:all_shards response_policy:all_succeeded"

COMMANDS: Final = family(
    "connection",
    ACL_CONNECTION,
    [Command(b"select", select, 2, LOADING | STALE | FAST, [], "Changes the client's database.")],
) + family(
    "server",
    ACL_KEYSPACE,
    [
        Command(b"swapdb", swapdb, 3, WRITE | FAST, [], "Swaps two databases.", acl=ACL_DANGEROUS),
        Command(
            b"dbsize",
            dbsize,
            1,
            READONLY | FAST,
            [],
            "Counts the database's keys.",
            tips="request_policy:all_shards response_policy:agg_sum",
        ),
        Command(
            b"flushdb",
            flushdb,
            -1,
            WRITE,
            [],
            "Empties the database.",
            acl=ACL_DANGEROUS,
            tips=_EVERYWHERE,
        ),
        Command(
            b"flushall",
            flushall,
            -1,
            WRITE,
            [],
            "Empties every database.",
            acl=ACL_DANGEROUS,
            tips=_EVERYWHERE,
        ),
    ],
)
