"""XPENDING and XINFO."""

from typing import Final

from cluster_redis.commands.streams.lookup import existing_group, existing_stream, stream_and_group
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import bad_subcommand, syntax_error
from cluster_redis.resp.reply import NULL_ARRAY, Encoded, Reply, help_lines, map_of
from cluster_redis.text.numbers import INT64_MAX, format_int, parse_int
from cluster_redis.values.sorted_ints import SortedInts
from cluster_redis.values.stream.entries import entries_reply
from cluster_redis.values.stream.groups import NEVER, UNKNOWN_COUNT, Consumer, Group, Pending
from cluster_redis.values.stream.ids import MAX_ID, format_id, parse_end, parse_start
from cluster_redis.values.stream.stream import Stream

_DEFAULT_DETAIL: Final = 10
_SCAN_STEP: Final = 256


def _owner_name(pending: Pending) -> bytes:
    return b"" if pending.owner is None else pending.owner.name


def xpending(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    if len(argv) == 3:
        return _pending_summary(stream_and_group(call.db.read(key), key, argv[2])[1])
    if not 6 <= len(argv) <= 9:
        raise syntax_error()
    words = argv[3:]
    min_idle_ms = 0
    if words[0].upper() == b"IDLE":
        min_idle_ms = parse_int(words[1])
        words = words[2:]
        if len(words) < 3:
            raise syntax_error()
    count = parse_int(words[2])
    start = parse_start(words[0])
    end = parse_end(words[1])
    group = stream_and_group(call.db.read(key), key, argv[2])[1]
    ids = group.pending_ids
    if len(words) > 3:
        consumer = group.consumers.get(words[3])
        ids = SortedInts() if consumer is None else consumer.pending

    rows: list[Reply] = []
    while len(rows) < count and (batch := ids.take(start, _SCAN_STEP)):
        for entry_id in batch:
            if entry_id > end or len(rows) == count:
                return rows
            pending = group.pending[entry_id]
            idle_ms = NEVER if pending.owner is None else max(call.now_ms - pending.delivered_ms, 0)
            if idle_ms == NEVER or idle_ms >= min_idle_ms:
                rows.append(
                    [format_id(entry_id), _owner_name(pending), idle_ms, pending.deliveries]
                )
        start = batch[-1] + 1
    return rows


def _pending_summary(group: Group) -> Reply:
    ids = group.pending_ids
    if not ids.size:
        return [0, None, None, NULL_ARRAY]
    holders = [
        [consumer.name, format_int(consumer.pending.size)]
        for consumer in group.sorted_consumers()
        if consumer.pending.size
    ]
    return [ids.size, format_id(ids.first()), format_id(ids.last()), holders]


def _progress(stream: Stream, group: Group) -> dict[str, Reply]:
    return {
        "last-delivered-id": format_id(group.last_id),
        "entries-read": None if group.entries_read == UNKNOWN_COUNT else group.entries_read,
        "lag": stream.lag(group),
    }


def xinfo_groups(call: Call, argv: list[bytes]) -> Reply:
    stream = existing_stream(call.db.read(argv[2]))
    return [
        map_of(
            {
                "name": group.name,
                "consumers": len(group.consumers),
                "pending": len(group.pending),
                **_progress(stream, group),
            }
        )
        for group in stream.sorted_groups()
    ]


def xinfo_consumers(call: Call, argv: list[bytes]) -> Reply:
    group = existing_group(existing_stream(call.db.read(argv[2])), argv[2], argv[3])
    now_ms = call.now_ms
    return [
        map_of(
            {
                "name": consumer.name,
                "pending": consumer.pending.size,
                "idle": max(now_ms - consumer.seen_ms, 0),
                "inactive": NEVER if consumer.active_ms == NEVER else now_ms - consumer.active_ms,
            }
        )
        for consumer in group.sorted_consumers()
    ]


def xinfo_stream(call: Call, argv: list[bytes]) -> Reply:
    stream = existing_stream(call.db.read(argv[2]))
    options = [word.upper() for word in argv[3:5]]
    if (len(argv), options) not in ((3, []), (4, [b"FULL"]), (6, [b"FULL", b"COUNT"])):
        raise bad_subcommand(argv)
    count = parse_int(argv[5]) if len(argv) == 6 else _DEFAULT_DETAIL
    count = _DEFAULT_DETAIL if count < 0 else count or INT64_MAX

    stream.producers.expire_all(call.now_ms)
    fields = _stream_figures(stream)
    entries = stream.entries
    if options:
        fields["entries"] = entries_reply(entries.forward(0, MAX_ID, count, None))
        fields["groups"] = [_group_detail(stream, group, count) for group in stream.sorted_groups()]
    else:
        fields["groups"] = len(stream.groups)
        fields["first-entry"] = Encoded(entries.nodes[0].entries[0]) if entries.size else None
        fields["last-entry"] = Encoded(entries.nodes[-1].entries[-1]) if entries.size else None
    return map_of(fields)


def _stream_figures(stream: Stream) -> dict[str, Reply]:
    entries = stream.entries
    producers = stream.producers
    return {
        "length": entries.size,
        "radix-tree-keys": len(entries.nodes),
        "radix-tree-nodes": len(entries.nodes) + 1,  # Our index is one level deep.
        "last-generated-id": format_id(stream.last_id),
        "max-deleted-entry-id": format_id(stream.max_deleted_id),
        "entries-added": stream.entries_added,
        "recorded-first-entry-id": format_id(entries.first_id()),
        "idmp-duration": producers.duration_s,
        "idmp-maxsize": producers.max_size,
        "pids-tracked": len(producers.records),
        "iids-tracked": sum(len(records) for records in producers.records.values()),
        "iids-added": producers.added,
        "iids-duplicates": producers.duplicates,
    }


def _group_detail(stream: Stream, group: Group, count: int) -> Reply:
    oldest = [group.pending[entry_id] for entry_id in group.pending_ids.take(0, count)]
    return map_of(
        {
            "name": group.name,
            **_progress(stream, group),
            "pel-count": len(group.pending),
            "nacked-count": group.released_count,
            "pending": [
                [format_id(each.id), _owner_name(each), each.delivered_ms, each.deliveries]
                for each in oldest
            ],
            "consumers": [
                _consumer_detail(group, each, count) for each in group.sorted_consumers()
            ],
        }
    )


def _consumer_detail(group: Group, consumer: Consumer, count: int) -> Reply:
    oldest = [group.pending[entry_id] for entry_id in consumer.pending.take(0, count)]
    return map_of(
        {
            "name": consumer.name,
            "seen-time": consumer.seen_ms,
            "active-time": consumer.active_ms,
            "pel-count": consumer.pending.size,
            "pending": [
                [format_id(each.id), each.delivered_ms, each.deliveries] for each in oldest
            ],
        }
    )


def xinfo_help(call: Call, argv: list[bytes]) -> Reply:
    return help_lines(
        "XINFO",
        [
            "CONSUMERS <key> <group>",
            "    List a group's consumers.",
            "GROUPS <key>",
            "    List a stream's groups.",
            "STREAM <key> [FULL [COUNT <count>]]",
            "    Describe a stream; with FULL, also its entries and pending lists.",
        ],
    )
