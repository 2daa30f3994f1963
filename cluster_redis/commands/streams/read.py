"""Reading entries: by range, after an id, or as a consumer of a group."""

from typing import Final

from cluster_redis.commands.streams.deliveries import Deliveries
from cluster_redis.commands.streams.lookup import as_stream, stream_and_group
from cluster_redis.engine.block import Block, parse_timeout_ms
from cluster_redis.engine.call import Call
from cluster_redis.resp.encode import encode_reply
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import NULL_ARRAY, Map, Reply
from cluster_redis.resp.size import OVERSIZED, ReplyMeter
from cluster_redis.text.numbers import parse_int
from cluster_redis.values.stream.entries import entries_reply, with_delivery
from cluster_redis.values.stream.groups import Group, Pending, one_more
from cluster_redis.values.stream.ids import MAX_ID, format_id, parse_end, parse_id, parse_start
from cluster_redis.values.stream.stream import Stream

_UNLIMITED: Final = 1 << 60
_NOT_GIVEN: Final = -1
_SOONEST_RETRY_MS: Final = 10
_LATEST_RETRY_MS: Final = 1000  # The data clock may jump, and XCLAIM can backdate an entry.
_UNDELIVERED: Final = MAX_ID  # What `>` stands for.


def xlen(call: Call, argv: list[bytes]) -> Reply:
    stream = as_stream(call.db.read(argv[1]))
    return 0 if stream is None else stream.entries.size


def xrange(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, parse_start(argv[2]), parse_end(argv[3]), backward=False)


def xrevrange(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, parse_start(argv[3]), parse_end(argv[2]), backward=True)


def _range(call: Call, argv: list[bytes], start: int, end: int, backward: bool) -> Reply:
    count = _UNLIMITED
    for at in range(4, len(argv), 2):
        if argv[at].upper() != b"COUNT" or at + 1 == len(argv):
            raise syntax_error()
        count = parse_int(argv[at + 1])
    stream = as_stream(call.db.read(argv[1]))
    if stream is None:
        return []
    if count <= 0:
        return NULL_ARRAY
    if backward:
        return entries_reply(stream.entries.backward(start, end, count))
    return entries_reply(stream.entries.forward(start, end, count, None))


class _Read:
    """The arguments of XREAD or XREADGROUP."""

    def __init__(self, call: Call, argv: list[bytes], in_group: bool) -> None:
        self.count = _UNLIMITED
        self.timeout_ms = _NOT_GIVEN
        self.claim_after_ms = _NOT_GIVEN
        self.group: bytes | None = None
        self.consumer = b""
        self.awaits_ack = True
        self._in_group = in_group
        at = 1
        while at + 1 >= len(argv) or argv[at].upper() != b"STREAMS":
            if at == len(argv):
                raise syntax_error()
            at += self._take_option(call, argv, at)
        if (len(argv) - at) % 2 == 0:
            name, forms = ("xreadgroup", "ID or '>'") if in_group else ("xread", "ID, '+', or '$'")
            raise CommandError(
                f"ERR Unbalanced '{name}' list of streams: "
                f"for each stream key an {forms} must be specified."
            )
        self.ids_at = (at + 1 + len(argv)) // 2
        self.keys = argv[at + 1 : self.ids_at]

    def _take_option(self, call: Call, argv: list[bytes], at: int) -> int:
        """Returns the number of words taken."""
        word = argv[at].upper()
        left = len(argv) - at - 1
        if word == b"COUNT" and left:
            count = parse_int(argv[at + 1])
            self.count = count if count > 0 else _UNLIMITED
        elif word == b"BLOCK" and left:
            self.timeout_ms = parse_timeout_ms(argv[at + 1], call.now_ms)
        elif word == b"GROUP" and left >= 2:
            self._require_group(word)
            self.group = argv[at + 1]
            self.consumer = argv[at + 2]
            return 3
        elif word == b"CLAIM" and left:
            self._require_group(word)
            message = "ERR min-idle-time is not an integer or out of range"
            self.claim_after_ms = parse_int(argv[at + 1], message)
            if self.claim_after_ms < 0:
                raise CommandError("ERR min-idle-time must be a positive integer")
        elif word == b"NOACK":
            self._require_group(word)
            self.awaits_ack = False
            return 1
        else:
            raise syntax_error()
        return 2

    def _require_group(self, option: bytes) -> None:
        if not self._in_group:
            raise CommandError(
                b"ERR The %b option is only supported by XREADGROUP. You called XREAD instead."
                % option
            )


def _by_stream(call: Call, found: list[Reply]) -> Reply:
    if call.resp3:
        return Map(found)
    return [found[at : at + 2] for at in range(0, len(found), 2)]


def _position(stream: Stream | None, raw: bytes) -> int:
    """The id after which XREAD starts."""
    if raw == b"$":
        return 0 if stream is None else stream.last_id
    if raw == b"+":
        return 0 if stream is None else max(stream.entries.last_id() - 1, 0)
    if raw == b">":
        raise CommandError(
            "ERR The > ID can be specified only when calling XREADGROUP "
            "using the GROUP <group> <consumer> option."
        )
    return parse_id(raw)


def xread(call: Call, argv: list[bytes]) -> Reply | Block:
    read = _Read(call, argv, in_group=False)
    found: list[Reply] = []
    meter = ReplyMeter()
    resolved = argv[: read.ids_at]
    for index, key in enumerate(read.keys):
        stream = as_stream(call.db.read(key))
        raw = argv[read.ids_at + index]
        after = _position(stream, raw)
        resolved.append(format_id(after) if raw == b"$" else raw)
        if stream is not None and stream.entries.last_id() > after:
            found.append(key)
            found.append(entries_reply(stream.entries.forward(after + 1, MAX_ID, read.count, None)))
            meter.add(found[-1])
            if meter.is_over():
                return OVERSIZED
    if found:
        return _by_stream(call, found)
    if read.timeout_ms == _NOT_GIVEN:
        return NULL_ARRAY
    return Block(read.keys, b"stream", read.timeout_ms, argv=resolved)


def _group_position(raw: bytes) -> int:
    if raw == b"$" or raw == b"+":
        raise CommandError(
            b"ERR The %b ID is meaningless in the context of XREADGROUP: you want to read the "
            b"history of this consumer by specifying a proper ID, or use the > ID to get new "
            b"messages. The %b ID would just return an empty result set." % (raw, raw)
        )
    return _UNDELIVERED if raw == b">" else parse_id(raw)


class _GroupRead:
    """One stream's share of an XREADGROUP."""

    def __init__(self, call: Call, read: _Read, name: bytes, key: bytes, raw_id: bytes) -> None:
        context = b" in XREADGROUP with GROUP option"
        stream, group = stream_and_group(call.db.read(key), key, name, context)
        self.key = key
        self._stream: Stream = stream
        self._group: Group = group
        self._after = _group_position(raw_id)
        self._call = call
        self._read = read

    def serve(self) -> Reply:
        """None if there is nothing to give."""
        read = self._read
        deliveries = Deliveries(self._call, self.key, self._stream, self._group, read.consumer)
        if self._after != _UNDELIVERED:
            read.claim_after_ms = _NOT_GIVEN
            history = self._history(deliveries)
            deliveries.finish(0)
            return entries_reply(history)
        entries = [] if read.claim_after_ms == _NOT_GIVEN else self._claim(deliveries)
        entries += self._undelivered(deliveries, read.count - len(entries))
        deliveries.finish(1 if entries else 0)
        return entries_reply(entries) if entries else None

    def _history(self, deliveries: Deliveries) -> list[bytes]:
        entries: list[bytes] = []
        for entry_id in deliveries.consumer.pending.take(self._after + 1, self._read.count):
            entry = self._stream.entries.get(entry_id)
            if entry is None:
                entry = encode_reply([format_id(entry_id), NULL_ARRAY], self._call.client.protocol)
            else:
                count = one_more(self._group.pending[entry_id].deliveries)
                deliveries.give(entry_id, count, self._call.now_ms)
            entries.append(entry)
        return entries

    def _claim(self, deliveries: Deliveries) -> list[bytes]:
        now_ms = self._call.now_ms
        claimed: list[Pending] = []
        entries: list[bytes] = []
        pending = self._group.next_oldest(None)
        while pending is not None and len(entries) < self._read.count:
            idle_ms = max(now_ms - pending.delivered_ms, 0)
            if idle_ms < self._read.claim_after_ms:
                break
            entry = self._stream.entries.get(pending.id)
            if entry is not None:
                claimed.append(pending)
                entries.append(with_delivery(entry, idle_ms, pending.deliveries))
            pending = self._group.next_oldest(pending)
        for stale in claimed:
            deliveries.give(stale.id, one_more(stale.deliveries), now_ms)
            deliveries.consumer.active_ms = now_ms
        return entries

    def _undelivered(self, deliveries: Deliveries, count: int) -> list[bytes]:
        stream = self._stream
        group = self._group
        if count == 0 or stream.entries.last_id() <= group.last_id:
            return []
        ids: list[int] = []
        entries = stream.entries.forward(group.last_id + 1, MAX_ID, count, ids)
        now_ms = self._call.now_ms
        for entry_id in ids:
            stream.advance(group, entry_id)
            if self._read.awaits_ack:
                deliveries.give(entry_id, 1, now_ms)
                deliveries.consumer.active_ms = now_ms
        deliveries.replicate_position()
        if self._read.claim_after_ms == _NOT_GIVEN:
            return entries
        return [with_delivery(entry, 0, 0) for entry in entries]

    def claimable_in_ms(self) -> int:
        """No entry can become idle enough to claim sooner than this."""
        pending = self._group.next_oldest(None)
        while pending is not None and self._stream.entries.get(pending.id) is None:
            pending = self._group.next_oldest(pending)
        idle_ms = 0 if pending is None else self._call.now_ms - pending.delivered_ms
        return self._read.claim_after_ms - idle_ms


def xreadgroup(call: Call, argv: list[bytes]) -> Reply | Block:
    read = _Read(call, argv, in_group=True)
    name = read.group
    if name is None:
        raise CommandError("ERR Missing GROUP option for XREADGROUP")
    shares = [
        _GroupRead(call, read, name, key, argv[read.ids_at + index])
        for index, key in enumerate(read.keys)
    ]
    found: list[Reply] = []
    meter = ReplyMeter()
    for share in shares:
        entries = share.serve()
        if entries is not None:
            found.append(share.key)
            found.append(entries)
            meter.add(entries)
            if meter.is_over():
                return OVERSIZED
    if found:
        return _by_stream(call, found)
    if read.timeout_ms == _NOT_GIVEN:
        return NULL_ARRAY
    block = Block(read.keys, b"stream", read.timeout_ms, wake_on_loss=True)
    if read.claim_after_ms != _NOT_GIVEN:
        soonest = min([share.claimable_in_ms() for share in shares])
        block.retry_ms = min(max(soonest, _SOONEST_RETRY_MS), _LATEST_RETRY_MS)
    return block
