"""The declarations of the cluster's commands, which a node outside a cluster lists too."""

from typing import Final, NamedTuple

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler
from cluster_redis.engine.flags import (
    ACL_CONNECTION,
    ACL_DANGEROUS,
    ACL_KEYSPACE,
    ADMIN,
    FAST,
    LOADING,
    NO_ASYNC_LOADING,
    NO_SCRIPT,
    STALE,
    WRITE,
)
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Reply, help_lines

_VIEW: Final = LOADING | STALE
_CHANGE: Final = ADMIN | STALE | NO_ASYNC_LOADING
_VARIES: Final = "nondeterministic_output"
_RANGES: Final = "<first> <last> [<first> <last> ...]"


class _Subcommand(NamedTuple):
    usage: str
    arity: int
    flags: int
    summary: str
    tips: str = ""

    def name(self) -> bytes:
        return self.usage.split()[0].lower().encode()


_SUBCOMMANDS: Final = [
    _Subcommand("ADDSLOTS <slot> [<slot> ...]", -3, _CHANGE, "Serve unassigned slots."),
    _Subcommand(f"ADDSLOTSRANGE {_RANGES}", -4, _CHANGE, "Serve ranges of unassigned slots."),
    _Subcommand("BUMPEPOCH", 2, _CHANGE, "Take the highest config epoch.", _VARIES),
    _Subcommand(
        "COUNT-FAILURE-REPORTS <node-id>",
        3,
        ADMIN | _VIEW,
        "Count the masters that call a node failing.",
        _VARIES,
    ),
    _Subcommand("COUNTKEYSINSLOT <slot>", 3, STALE, "Count this node's keys in a slot."),
    _Subcommand("DELSLOTS <slot> [<slot> ...]", -3, _CHANGE, "Treat slots as unassigned."),
    _Subcommand(f"DELSLOTSRANGE {_RANGES}", -4, _CHANGE, "Treat ranges of slots as unassigned."),
    _Subcommand("FAILOVER [FORCE|TAKEOVER]", -2, _CHANGE, "Have this replica replace its master."),
    _Subcommand("FLUSHSLOTS", 2, _CHANGE, "Give up all of this node's slots."),
    _Subcommand("FORGET <node-id>", 3, _CHANGE, "Remove a node from the cluster."),
    _Subcommand("GETKEYSINSLOT <slot> <count>", 4, STALE, "List keys of a slot.", _VARIES),
    _Subcommand("INFO", 2, _VIEW, "Report the state of the cluster.", _VARIES),
    _Subcommand("KEYSLOT <key>", 3, _VIEW, "Work out the slot of a key."),
    _Subcommand("LINKS", 2, _VIEW, "List the bus links to and from other nodes.", _VARIES),
    _Subcommand("MEET <ip> <port> [<bus-port>]", -4, _CHANGE, "Join another node's cluster."),
    _Subcommand(
        f"MIGRATION IMPORT {_RANGES} | (STATUS|CANCEL) (ID <task-id>|ALL)",
        -4,
        _CHANGE,
        "Start, inspect or cancel an atomic slot migration.",
    ),
    _Subcommand("MYID", 2, _VIEW, "Give this node's id."),
    _Subcommand("MYSHARDID", 2, _VIEW, "Give the id of this node's shard.", _VARIES),
    _Subcommand("NODES", 2, _VIEW, "Describe every known node, one a line.", _VARIES),
    _Subcommand("REPLICAS <node-id>", 3, ADMIN | _VIEW, "Describe a master's replicas.", _VARIES),
    _Subcommand("REPLICATE <node-id>", 3, _CHANGE, "Become a replica of a master."),
    _Subcommand("RESET [HARD|SOFT]", -2, ADMIN | NO_SCRIPT | STALE, "Leave the cluster."),
    _Subcommand("SAVECONFIG", 2, _CHANGE, "Write the cluster config file now."),
    _Subcommand("SET-CONFIG-EPOCH <epoch>", 3, _CHANGE, "Give a new node its config epoch."),
    _Subcommand(
        "SETSLOT <slot> (IMPORTING <node-id>|MIGRATING <node-id>|NODE <node-id>|STABLE)",
        -4,
        _CHANGE,
        "Open, close or assign a slot.",
    ),
    _Subcommand("SHARDS", 2, _VIEW, "List each shard's slots and nodes.", _VARIES),
    _Subcommand("SLAVES <node-id>", 3, ADMIN | _VIEW, "The older name of REPLICAS.", _VARIES),
    _Subcommand(
        "SLOT-STATS (SLOTSRANGE <first> <last>|ORDERBY <metric> [LIMIT <count>] [ASC|DESC])",
        -4,
        _VIEW,
        "Report the use of this shard's slots.",
        f"{_VARIES} request_policy:all_shards",
    ),
    _Subcommand("SLOTS", 2, _VIEW, "List each range of slots with its nodes.", _VARIES),
    _Subcommand("SYNCSLOTS <arg> ...", -3, _CHANGE, "Internal: from master to replica.", _VARIES),
]


def declare(handlers: dict[bytes, Handler]) -> list[Command]:
    """`handlers` are by command or subcommand name. Outside a cluster there are none."""

    def handler(name: bytes) -> Handler:
        return handlers[name] if handlers else _refuse

    subcommands = [
        Command(
            row.name(), handler(row.name()), row.arity, row.flags, (), row.summary, tips=row.tips
        )
        for row in _SUBCOMMANDS
    ]
    subcommands.append(Command(b"help", _help if handlers else _refuse, 2, _VIEW, (), "Show help."))
    connection = [
        Command(name, handler(name), 1, flags, (), summary, acl=ACL_CONNECTION)
        for name, flags, summary in (
            (b"asking", FAST, "Follow an ASK redirection with the next command."),
            (b"readonly", _VIEW | FAST, "Let this connection read from a replica."),
            (b"readwrite", _VIEW | FAST, "Undo READONLY."),
        )
    ]
    container = Command(b"cluster", None, -2, 0, (), "Cluster commands.", subcommands=subcommands)
    for command in [container, *subcommands, *connection]:
        command.group = "cluster"
    trim = Command(
        b"trimslots",
        handler(b"trimslots"),
        -5,
        WRITE,
        summary="Delete the keys of slots that this node does not serve.",
        acl=ACL_KEYSPACE | ACL_DANGEROUS,
        group="server",
    )
    return [container, *connection, trim]


def _refuse(call: Call, argv: list[bytes]) -> Reply:
    raise CommandError("ERR This instance has cluster support disabled")


def _help(call: Call, argv: list[bytes]) -> Reply:
    lines = [line for row in _SUBCOMMANDS for line in (row.usage, f"    {row.summary}")]
    return help_lines("CLUSTER", lines)
