"""XGROUP: adding, moving and dropping groups and consumers."""

from cluster_redis.commands.streams.lookup import (
    as_stream,
    changed_metadata,
    existing_group,
)
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, bad_subcommand
from cluster_redis.resp.reply import OK, Reply, help_lines
from cluster_redis.text.numbers import parse_int
from cluster_redis.values.stream.groups import UNKNOWN_COUNT
from cluster_redis.values.stream.ids import parse_bound, parse_id
from cluster_redis.values.stream.stream import Stream, new_stream


def _group_options(argv: list[bytes], creating: bool) -> tuple[int, bool]:
    """ENTRIESREAD and MKSTREAM."""
    entries_read = UNKNOWN_COUNT
    may_create = False
    at = 5
    while at < len(argv):
        option = argv[at].upper()
        if creating and option == b"MKSTREAM":
            may_create = True
        elif option == b"ENTRIESREAD" and at + 1 < len(argv):
            at += 1
            entries_read = parse_int(argv[at])
            if entries_read < UNKNOWN_COUNT:
                raise CommandError("ERR value for ENTRIESREAD must be positive or -1")
        else:
            raise bad_subcommand(argv)
        at += 1
    return entries_read, may_create


def _required(stream: Stream | None) -> Stream:
    if stream is None:
        raise CommandError(
            "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may "
            "want to use the MKSTREAM option to create an empty stream automatically."
        )
    return stream


def _stream_of(call: Call, argv: list[bytes]) -> Stream:
    return _required(as_stream(call.db.for_write(argv[2])))


def xgroup_create(call: Call, argv: list[bytes]) -> Reply:
    key = argv[2]
    entries_read, may_create = _group_options(argv, creating=True)
    found = as_stream(call.db.for_write(key))
    stream = new_stream(call.config) if found is None and may_create else _required(found)
    if len(argv) > 8:
        raise bad_subcommand(argv)
    last_id = stream.last_id if argv[4] == b"$" else parse_id(argv[4])
    if argv[3] in stream.groups:
        raise CommandError("BUSYGROUP Consumer Group name already exists")
    if found is None:
        call.db.add(key, stream)
        call.changed(key, stream, b"", 0)
    stream.add_group(argv[3], last_id, min(entries_read, stream.entries_added))
    changed_metadata(call, key, stream, b"xgroup-create")
    return OK


def xgroup_setid(call: Call, argv: list[bytes]) -> Reply:
    entries_read, _ = _group_options(argv, creating=False)
    stream = _stream_of(call, argv)
    group = existing_group(stream, argv[2], argv[3])
    if len(argv) > 7:
        raise bad_subcommand(argv)
    group.last_id = stream.last_id if argv[4] == b"$" else parse_bound(argv[4])
    group.entries_read = min(entries_read, stream.entries_added)
    changed_metadata(call, argv[2], stream, b"xgroup-setid")
    return OK


def xgroup_destroy(call: Call, argv: list[bytes]) -> Reply:
    stream = _stream_of(call, argv)
    group = stream.groups.pop(argv[3], None)
    if group is None:
        return 0
    group.dissolve()
    changed_metadata(call, argv[2], stream, b"xgroup-destroy")
    call.db.wake(argv[2])
    return 1


def xgroup_createconsumer(call: Call, argv: list[bytes]) -> Reply:
    stream = _stream_of(call, argv)
    group = existing_group(stream, argv[2], argv[3])
    if argv[4] in group.consumers:
        return 0
    group.add_consumer(argv[4], call.now_ms)
    changed_metadata(call, argv[2], stream, b"xgroup-createconsumer")
    return 1


def xgroup_delconsumer(call: Call, argv: list[bytes]) -> Reply:
    stream = _stream_of(call, argv)
    group = existing_group(stream, argv[2], argv[3])
    consumer = group.consumers.get(argv[4])
    if consumer is None:
        return 0
    held = consumer.pending.size
    group.remove_consumer(consumer)
    changed_metadata(call, argv[2], stream, b"xgroup-delconsumer")
    return held


def xgroup_help(call: Call, argv: list[bytes]) -> Reply:
    return help_lines(
        "XGROUP",
        [
            "CREATE <key> <group> <id|$> [MKSTREAM] [ENTRIESREAD <count>]",
            "    Add a group that reads on from <id>. MKSTREAM makes a missing stream.",
            "CREATECONSUMER <key> <group> <consumer>",
            "    Add a consumer to a group.",
            "DELCONSUMER <key> <group> <consumer>",
            "    Drop a consumer together with its pending entries.",
            "DESTROY <key> <group>",
            "    Drop a group.",
            "SETID <key> <group> <id|$> [ENTRIESREAD <count>]",
            "    Make a group read on from <id>.",
        ],
    )
