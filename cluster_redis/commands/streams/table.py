"""The records of the stream commands."""

from typing import Final

from cluster_redis.commands.streams import add, claim, delete, groups, metadata, read, report
from cluster_redis.engine.command import Command, Handler, family
from cluster_redis.engine.flags import (
    ACL_STREAM,
    BLOCKING,
    DENY_OOM,
    FAST,
    LOADING,
    READONLY,
    STALE,
    WRITE,
)
from cluster_redis.engine.keyspec import (
    ACCESS,
    DELETE,
    INSERT,
    RO,
    RW,
    UPDATE,
    key_at,
    keys_after,
)

_VARIES: Final = "nondeterministic_output"
_EDIT: Final = WRITE | FAST
_GROW: Final = WRITE | DENY_OOM
_READS: Final = [key_at(1, RO | ACCESS)]
_UPDATES: Final = [key_at(1, RW | UPDATE)]
_DELETES: Final = [key_at(1, RW | DELETE)]
_OPTION_VALUES: Final = {b"GROUP": 2, b"COUNT": 1, b"BLOCK": 1, b"CLAIM": 1, b"NOACK": 0}


def _read_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    """A group may be called `streams`, which the key spec would take for the keyword."""
    at = 1
    while at < len(argv) and (values := _OPTION_VALUES.get(argv[at].upper())) is not None:
        at += 1 + values
    if at >= len(argv) or argv[at].upper() != b"STREAMS" or (len(argv) - at) % 2 == 0:
        return []
    return [(position, RO | ACCESS) for position in range(at + 1, (at + 1 + len(argv)) // 2)]


def _reader(name: bytes, run: Handler, arity: int, flags: int, first: int, summary: str) -> Command:
    keys = [keys_after(b"STREAMS", first, RO | ACCESS, last=-1, limit=2)]
    return Command(name, run, arity, flags | BLOCKING, keys, summary, find_keys=_read_keys)


_GROUP_ADDS: Final = [key_at(2, RW | INSERT)]
_GROUP_DROPS: Final = [key_at(2, RW | DELETE)]
_XGROUP: Final = [
    Command(b"create", groups.xgroup_create, -5, _GROW, _GROUP_ADDS, "Add a consumer group."),
    Command(
        b"createconsumer", groups.xgroup_createconsumer, 5, _GROW, _GROUP_ADDS, "Add a consumer."
    ),
    Command(b"delconsumer", groups.xgroup_delconsumer, 5, WRITE, _GROUP_DROPS, "Drop a consumer."),
    Command(b"destroy", groups.xgroup_destroy, 4, WRITE, _GROUP_DROPS, "Drop a consumer group."),
    Command(b"setid", groups.xgroup_setid, -5, WRITE, [key_at(2, RW | UPDATE)], "Move a group."),
    Command(b"help", groups.xgroup_help, 2, LOADING | STALE, [], "List the subcommands."),
]

_DESCRIBED: Final = [key_at(2, RO | ACCESS)]
_XINFO: Final = [
    Command(
        b"consumers",
        report.xinfo_consumers,
        4,
        READONLY,
        _DESCRIBED,
        "List a group's consumers.",
        tips=_VARIES,
    ),
    Command(b"groups", report.xinfo_groups, 3, READONLY, _DESCRIBED, "List a stream's groups."),
    Command(b"stream", report.xinfo_stream, -3, READONLY, _DESCRIBED, "Describe a stream."),
    Command(b"help", report.xinfo_help, 2, LOADING | STALE, [], "List the subcommands."),
]

COMMANDS: Final = family(
    "stream",
    ACL_STREAM,
    [
        Command(b"xadd", add.xadd, -5, _GROW | FAST, _UPDATES, "Append an entry.", tips=_VARIES),
        Command(b"xtrim", add.xtrim, -4, WRITE, _DELETES, "Drop the oldest entries.", tips=_VARIES),
        Command(b"xdel", delete.xdel, -3, _EDIT, _DELETES, "Delete entries."),
        Command(b"xdelex", delete.xdelex, -5, _EDIT, _DELETES, "Delete entries, minding groups."),
        Command(b"xack", delete.xack, -4, _EDIT, _UPDATES, "Acknowledge pending entries."),
        Command(
            b"xackdel",
            delete.xackdel,
            -6,
            _EDIT,
            [key_at(1, RW | UPDATE | DELETE)],
            "Acknowledge entries and delete them.",
        ),
        Command(b"xlen", read.xlen, 2, READONLY | FAST, [key_at(1, RO)], "Count the entries."),
        Command(b"xrange", read.xrange, -4, READONLY, _READS, "Read entries between two ids."),
        Command(b"xrevrange", read.xrevrange, -4, READONLY, _READS, "Read a range, newest first."),
        _reader(
            b"xread", read.xread, -4, READONLY, 1, "Read entries after an id, or wait for some."
        ),
        _reader(
            b"xreadgroup", read.xreadgroup, -7, WRITE, 4, "Read or wait as a group's consumer."
        ),
        Command(b"xclaim", claim.xclaim, -6, _EDIT, _UPDATES, "Take over entries.", tips=_VARIES),
        Command(
            b"xautoclaim",
            claim.xautoclaim,
            -6,
            _EDIT,
            _DELETES,
            "Find idle entries and take them over.",
            tips=_VARIES,
        ),
        Command(b"xnack", claim.xnack, -7, _EDIT, _UPDATES, "Hand pending entries back."),
        Command(
            b"xpending",
            report.xpending,
            -3,
            READONLY,
            _READS,
            "List pending entries.",
            tips=_VARIES,
        ),
        Command(b"xsetid", metadata.xsetid, -3, _GROW | FAST, _UPDATES, "Set a stream's last id."),
        Command(b"xcfgset", metadata.xcfgset, -2, _EDIT, _UPDATES, "Set how repeats are detected."),
        Command(
            b"xidmprecord",
            metadata.xidmprecord,
            5,
            _GROW | FAST,
            _UPDATES,
            "Record which producer's message an entry is.",
        ),
        Command(b"xgroup", None, -2, summary="Manage consumer groups.", subcommands=_XGROUP),
        Command(b"xinfo", None, -2, summary="Inspect streams.", subcommands=_XINFO),
    ],
)
