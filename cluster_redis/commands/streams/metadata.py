"""The commands that set a stream's counters, and what it remembers of its producers."""

from cluster_redis.commands.streams.lookup import (
    changed_metadata,
    existing_stream,
)
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import parse_int
from cluster_redis.values.stream.groups import UNKNOWN_COUNT
from cluster_redis.values.stream.ids import NO_ID, parse_id
from cluster_redis.values.stream.producers import MAX_DURATION_S, MAX_SIZE


def _setid_options(argv: list[bytes], last_id: int) -> tuple[int, int]:
    """ENTRIESADDED and MAXDELETEDID."""
    entries_added = UNKNOWN_COUNT
    max_deleted_id = 0
    for at in range(3, len(argv), 2):
        option = argv[at].upper() if at + 1 < len(argv) else b""
        if option == b"ENTRIESADDED":
            entries_added = parse_int(argv[at + 1])
            if entries_added < 0:
                raise CommandError("ERR entries_added must be positive")
        elif option == b"MAXDELETEDID":
            max_deleted_id = parse_id(argv[at + 1])
            if last_id < max_deleted_id:
                raise _too_small("ID", "the provided max_deleted_entry_id")
        else:
            raise syntax_error()
    return entries_added, max_deleted_id


def _too_small(what: str, bound: str) -> CommandError:
    return CommandError(f"ERR The {what} specified in XSETID is smaller than {bound}")


def xsetid(call: Call, argv: list[bytes]) -> Reply:
    last_id = parse_id(argv[2])
    entries_added, max_deleted_id = _setid_options(argv, last_id)
    stream = existing_stream(call.db.for_write(argv[1]))
    if last_id < stream.max_deleted_id:
        raise _too_small("ID", "current max_deleted_entry_id")
    if last_id < stream.entries.last_id():
        raise _too_small("ID", "the target stream top item")
    if UNKNOWN_COUNT < entries_added < stream.entries.size:
        raise _too_small("entries_added", "the target stream length")
    stream.last_id = last_id
    if entries_added != UNKNOWN_COUNT:
        stream.entries_added = entries_added
    stream.max_deleted_id = max_deleted_id or stream.max_deleted_id
    changed_metadata(call, argv[1], stream, b"xsetid")
    return OK


def _setting(name: str, raw: bytes, earlier: int, largest: int, unit: str) -> int:
    if earlier:
        raise CommandError(f"ERR {name} specified multiple times")
    value = parse_int(raw)
    if not 1 <= value <= largest:
        raise CommandError(f"ERR {name} must be between 1 and {largest} {unit}")
    return value


def xcfgset(call: Call, argv: list[bytes]) -> Reply:
    stream = existing_stream(call.db.for_write(argv[1]))
    duration_s = max_size = 0
    for at in range(2, len(argv), 2):
        option = argv[at].upper() if at + 1 < len(argv) else b""
        if option == b"IDMP-DURATION":
            duration_s = _setting(
                "IDMP-DURATION", argv[at + 1], duration_s, MAX_DURATION_S, "seconds"
            )
        elif option == b"IDMP-MAXSIZE":
            max_size = _setting("IDMP-MAXSIZE", argv[at + 1], max_size, MAX_SIZE, "entries")
        else:
            raise syntax_error()
    if not (duration_s or max_size):
        raise CommandError("ERR At least one parameter must be specified")
    producers = stream.producers
    duration_s = duration_s or producers.duration_s
    max_size = max_size or producers.max_size
    if duration_s != producers.duration_s or max_size != producers.max_size:
        producers.duration_s = duration_s
        producers.max_size = max_size
        producers.clear()
        call.db.changed_quietly(argv[1], stream)
    return OK


def xidmprecord(call: Call, argv: list[bytes]) -> Reply:
    _, key, producer, message, raw_id = argv
    entry_id = parse_id(raw_id)
    if not producer:
        raise CommandError("ERR producer ID must be non-empty")
    if not message:
        raise CommandError("ERR idempotent ID must be non-empty")
    stream = existing_stream(call.db.for_write(key))
    if stream.entries.get(entry_id) is None:
        raise CommandError("ERR No such message in stream")
    earlier = NO_ID if call.from_primary else stream.producers.find(producer, message, call.now_ms)
    if earlier == NO_ID:
        stream.producers.record(producer, message, entry_id)
        stream.producers.added += 1
        call.db.changed_quietly(key, stream)
    elif earlier != entry_id:
        raise CommandError("ERR IID already exists for this producer with a different stream ID")
    return OK
