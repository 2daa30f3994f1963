"""Streams in RDB form, and as the commands that rebuild them."""

from collections.abc import Iterator
from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.persistence.rdb.format import (
    TYPE_STREAM_1,
    TYPE_STREAM_2,
    TYPE_STREAM_3,
    TYPE_STREAM_4,
    TYPE_STREAM_5,
    CorruptData,
)
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.stream_nodes import pack_node, unpack_node
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.text.numbers import INT64_MAX, UINT64_MAX, format_int
from cluster_redis.values.stream.effects import claim_command, consumer_command, position_command
from cluster_redis.values.stream.entries import fields_of, id_text_of
from cluster_redis.values.stream.groups import UNKNOWN_COUNT, Consumer, Group
from cluster_redis.values.stream.ids import MAX_ID, format_id, make_id, ms_of, sequence_of
from cluster_redis.values.stream.producers import MAX_DURATION_S, MAX_SIZE, Producers
from cluster_redis.values.stream.stream import Stream, new_stream

STREAM_TYPES: Final = (TYPE_STREAM_1, TYPE_STREAM_2, TYPE_STREAM_3, TYPE_STREAM_4, TYPE_STREAM_5)
_ID_BYTES: Final = 16


def stream_type(stream: Stream) -> int:
    """The oldest form that loses nothing, so that older servers can load it."""
    released = any(group.released_count for group in stream.groups.values())
    return TYPE_STREAM_3 if stream.producers.is_untouched() and not released else TYPE_STREAM_5


def write_stream(writer: RdbWriter, stream: Stream) -> None:
    extended = stream_type(stream) == TYPE_STREAM_5
    entries = stream.entries
    writer.write_length(len(entries.nodes))
    for node in entries.nodes:
        writer.write_string(_raw_id(node.ids[0]))
        writer.write_string(pack_node(node))
    writer.write_length(entries.size)
    for entry_id in (stream.last_id, entries.first_id(), stream.max_deleted_id):
        _write_id(writer, entry_id)
    writer.write_length(stream.entries_added)
    writer.write_length(len(stream.groups))
    for group in stream.sorted_groups():
        _write_group(writer, group)
        if extended:
            _write_raw_ids(writer, [pending.id for pending in group.released()])
    if extended:
        _write_producers(writer, stream.producers)


def _raw_id(entry_id: int) -> bytes:
    return entry_id.to_bytes(_ID_BYTES, "big")


def _write_raw_ids(writer: RdbWriter, ids: list[int]) -> None:
    writer.write_length(len(ids))
    for entry_id in ids:
        writer.write_raw(_raw_id(entry_id))


def _write_id(writer: RdbWriter, entry_id: int) -> None:
    writer.write_length(ms_of(entry_id))
    writer.write_length(sequence_of(entry_id))


def _write_group(writer: RdbWriter, group: Group) -> None:
    writer.write_string(group.name)
    _write_id(writer, group.last_id)
    writer.write_length(group.entries_read & UINT64_MAX)
    writer.write_length(len(group.pending))
    for entry_id in group.pending_ids.all():
        pending = group.pending[entry_id]
        writer.write_raw(_raw_id(entry_id))
        writer.write_i64(pending.delivered_ms)
        writer.write_length(pending.deliveries)
    writer.write_length(len(group.consumers))
    for consumer in group.sorted_consumers():
        writer.write_string(consumer.name)
        writer.write_i64(consumer.seen_ms)
        writer.write_i64(consumer.active_ms)
        _write_raw_ids(writer, consumer.pending.all())


def _write_producers(writer: RdbWriter, producers: Producers) -> None:
    writer.write_length(producers.duration_s)
    writer.write_length(producers.max_size)
    writer.write_length(len(producers.records))
    for producer in sorted(producers.records):
        writer.write_string(producer)
        writer.write_length(len(producers.records[producer]))
        for message, entry_id in producers.records[producer].items():
            writer.write_string(message)
            _write_id(writer, entry_id)
    writer.write_length(producers.added)
    writer.write_length(producers.duplicates)


def read_stream(reader: RdbReader, value_type: int, config: Config) -> Stream:
    stream = new_stream(config)
    for _ in range(reader.read_count()):
        base = reader.read_string()
        if len(base) != _ID_BYTES:
            raise CorruptData("a stream node's key is not an id")
        unpack_node(reader.read_string(), int.from_bytes(base, "big"), stream.entries)
    stream.entries_added = reader.read_length()
    stream.last_id = _read_id(reader)
    if stream.entries_added != stream.entries.size or stream.last_id < stream.entries.last_id():
        raise CorruptData("a stream's length or last id contradicts its entries")
    if value_type >= TYPE_STREAM_2:
        _read_id(reader)  # The first entry's id, which the entries have told us.
        stream.max_deleted_id = _read_id(reader)
        stream.entries_added = _read_counter(reader)
    for _ in range(reader.read_count()):
        _read_group(reader, value_type, stream)
    if value_type >= TYPE_STREAM_4:
        stream.producers = _read_producers(reader)
    return stream


def _read_counter(reader: RdbReader) -> int:
    """Clients cannot parse an integer reply beyond 63 bits."""
    return min(reader.read_length(), INT64_MAX)


def _read_id(reader: RdbReader) -> int:
    ms = reader.read_length()
    return make_id(ms, reader.read_length())


def _read_raw_id(reader: RdbReader) -> int:
    return int.from_bytes(reader.read_raw(_ID_BYTES), "big")


def _read_group(reader: RdbReader, value_type: int, stream: Stream) -> None:
    name = reader.read_string()
    last_id = _read_id(reader)
    read = reader.read_length() if value_type >= TYPE_STREAM_2 else stream.added_up_to(last_id)
    if name in stream.groups:
        raise CorruptData("duplicate consumer group")
    group = stream.add_group(name, last_id, UNKNOWN_COUNT if read > INT64_MAX else read)

    count = reader.read_count()
    for _ in range(count):
        entry_id = _read_raw_id(reader)
        pending = group.assign(entry_id, None, reader.read_i64())
        pending.deliveries = _read_counter(reader)
    if len(group.pending) != count:
        raise CorruptData("duplicate pending entry")
    owners: dict[int, Consumer | None] = {}
    for _ in range(reader.read_count()):
        _read_owned_ids(reader, _read_consumer(reader, value_type, group), owners)
    if value_type >= TYPE_STREAM_5:
        _read_owned_ids(reader, None, owners)
    if owners.keys() != group.pending.keys():
        raise CorruptData("a group's pending entries are not those of its consumers")
    owned = sorted([entry_id for entry_id, owner in owners.items() if owner is not None])
    for entry_id in owned + [entry_id for entry_id, owner in owners.items() if owner is None]:
        group.assign(entry_id, owners[entry_id], group.pending[entry_id].delivered_ms)


def _read_consumer(reader: RdbReader, value_type: int, group: Group) -> Consumer:
    name = reader.read_string()
    if name in group.consumers:
        raise CorruptData("duplicate consumer")
    consumer = group.add_consumer(name, reader.read_i64())
    consumer.active_ms = reader.read_i64() if value_type >= TYPE_STREAM_3 else consumer.seen_ms
    return consumer


def _read_owned_ids(
    reader: RdbReader, owner: Consumer | None, owners: dict[int, Consumer | None]
) -> None:
    for _ in range(reader.read_count()):
        entry_id = _read_raw_id(reader)
        if entry_id in owners:
            raise CorruptData("a pending entry has two owners")
        owners[entry_id] = owner


def _read_producers(reader: RdbReader) -> Producers:
    duration_s = reader.read_length()
    producers = Producers(duration_s, reader.read_length())
    if not (1 <= duration_s <= MAX_DURATION_S and 1 <= producers.max_size <= MAX_SIZE):
        raise CorruptData("a stream's idempotency settings are out of range")
    for _ in range(reader.read_count()):
        producer = reader.read_string()
        for _ in range(reader.read_count()):
            message = reader.read_string()
            producers.record(producer, message, _read_id(reader))
    producers.added = _read_counter(reader)
    producers.duplicates = _read_counter(reader)
    return producers


def stream_commands(key: bytes, stream: Stream) -> Iterator[list[bytes]]:
    """Commands can only refer to entries that exist, so deleted ones get stand-ins for a while."""
    referenced = {entry_id for group in stream.groups.values() for entry_id in group.pending}
    for records in stream.producers.records.values():
        referenced.update(records.values())
    stand_ins = sorted([each for each in referenced if stream.entries.get(each) is None])
    if not stand_ins and not stream.entries.size:
        stand_ins = [1]
    yield from _entry_commands(key, stream, stand_ins)

    added = [
        b"ENTRIESADDED",
        format_int(max(stream.entries_added, len(stand_ins) + stream.length())),
    ]
    yield [b"XSETID", key, format_id(MAX_ID), *added]  # So that no group's count is cut down.
    for group in stream.sorted_groups():
        yield from _group_commands(key, group)
    yield from _producer_commands(key, stream.producers)

    first_id = stream.entries.first_id()
    if not stream.entries.size:
        yield [b"XTRIM", key, b"MAXLEN", b"0"]
    elif stand_ins:
        yield [b"XTRIM", key, b"MINID", format_id(first_id)]
        yield from ([b"XDEL", key, format_id(each)] for each in stand_ins if each > first_id)
    yield [
        *(b"XSETID", key, format_id(stream.last_id)),
        *(b"ENTRIESADDED", format_int(stream.entries_added)),
        *(b"MAXDELETEDID", format_id(stream.max_deleted_id)),
    ]


def _entry_commands(key: bytes, stream: Stream, stand_ins: list[int]) -> Iterator[list[bytes]]:
    waiting = stand_ins[::-1]
    for node in stream.entries.nodes:
        for entry_id, entry in zip(node.ids, node.entries, strict=True):
            while waiting and waiting[-1] < entry_id:
                yield [b"XADD", key, format_id(waiting.pop()), b"x", b"y"]
            yield [b"XADD", key, id_text_of(entry), *fields_of(entry)]
    while waiting:
        yield [b"XADD", key, format_id(waiting.pop()), b"x", b"y"]


def _group_commands(key: bytes, group: Group) -> Iterator[list[bytes]]:
    yield position_command(b"CREATE", key, group)
    for consumer in group.sorted_consumers():
        yield consumer_command(key, group, consumer)
    for pending in group.in_delivery_order():
        if pending.owner is not None:
            yield claim_command(key, group, pending.owner, pending)
        else:
            options = [b"RETRYCOUNT", format_int(pending.deliveries), b"FORCE"]
            yield [
                b"XNACK",
                key,
                group.name,
                b"FAIL",
                b"IDS",
                b"1",
                format_id(pending.id),
                *options,
            ]


def _producer_commands(key: bytes, producers: Producers) -> Iterator[list[bytes]]:
    if producers.is_untouched():
        return
    duration = [b"IDMP-DURATION", format_int(producers.duration_s)]
    yield [b"XCFGSET", key, *duration, b"IDMP-MAXSIZE", format_int(producers.max_size)]
    for producer, records in producers.records.items():
        for message, entry_id in records.items():
            yield [b"XIDMPRECORD", key, producer, message, format_id(entry_id)]
