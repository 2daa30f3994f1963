"""Reading and writing parts of a string."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_STRING, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, INSERT, RO, RW, UPDATE, key_at
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import parse_int
from cluster_redis.values.strings import StringBuffer, string_view


def _check_size(call: Call, size: int) -> None:
    if size > call.config.proto_max_bulk_len and not call.from_primary:
        raise CommandError("ERR string exceeds maximum allowed size (proto-max-bulk-len)")


def strlen(call: Call, argv: list[bytes]) -> Reply:
    value = call.db.read(argv[1])
    return 0 if value is None else len(string_view(value))


def getrange(call: Call, argv: list[bytes]) -> Reply:
    start, end = parse_int(argv[2]), parse_int(argv[3])
    value = call.db.read(argv[1])
    if value is None:
        return b""
    data = string_view(value)
    if end < start < 0:
        return b""
    start = max(start + len(data), 0) if start < 0 else start
    end = max(end + len(data), 0) if end < 0 else end
    return bytes(data[start : end + 1])


def append(call: Call, argv: list[bytes]) -> Reply:
    key, suffix = argv[1], argv[2]
    buffer = call.db.buffer_for_write(key)
    if buffer is None:
        call.db.add(key, suffix)
        call.changed(key, suffix, b"append")
        return len(suffix)
    _check_size(call, len(buffer.data) + len(suffix))
    buffer.data.extend(suffix)
    call.changed(key, buffer, b"append")
    return len(buffer.data)


def setrange(call: Call, argv: list[bytes]) -> Reply:
    key, offset, patch = argv[1], parse_int(argv[2]), argv[3]
    if offset < 0:
        raise CommandError("ERR offset is out of range")
    value = call.db.for_write(key)
    size = 0 if value is None else len(string_view(value))
    if not patch:
        return size
    _check_size(call, offset + len(patch))
    buffer = call.db.buffer_for_write(key)
    if buffer is None:
        buffer = StringBuffer(bytearray(offset + len(patch)))
        call.db.add(key, buffer)
    buffer.grow_to(offset + len(patch))
    buffer.data[offset : offset + len(patch)] = patch
    call.changed(key, buffer, b"setrange")
    return len(buffer.data)


_READ: Final = [key_at(1, RO | ACCESS)]

COMMANDS: Final = family(
    "string",
    ACL_STRING,
    [
        Command(b"strlen", strlen, 2, READONLY | FAST, [key_at(1, RO)], "Measures a string."),
        Command(b"getrange", getrange, 4, READONLY, _READ, "Reads part of a string."),
        Command(b"substr", getrange, 4, READONLY, _READ, "The old name of GETRANGE."),
        Command(
            b"append",
            append,
            3,
            WRITE | DENY_OOM | FAST,
            [key_at(1, RW | INSERT)],
            "Adds to the end of a string.",
        ),
        Command(
            b"setrange",
            setrange,
            4,
            WRITE | DENY_OOM,
            [key_at(1, RW | UPDATE)],
            "Overwrites part of a string.",
        ),
    ],
)
