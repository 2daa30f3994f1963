"""Moving pending entries between consumers."""

from typing import Final

from cluster_redis.commands.streams.deliveries import Deliveries
from cluster_redis.commands.streams.lookup import stream_and_group
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Encoded, Reply
from cluster_redis.text.numbers import INT64_MAX, parse_int, parse_int_between
from cluster_redis.values.sorted_ints import NOTHING
from cluster_redis.values.stream.groups import Pending, one_more
from cluster_redis.values.stream.ids import (
    NO_ID,
    format_id,
    parse_id,
    parse_ids,
    parse_start,
    to_id,
)

_NOT_GIVEN: Final = -1
_DEFAULT_SCAN_COUNT: Final = 100
_MAX_SCAN_COUNT: Final = INT64_MAX // 16
_LOOKS_PER_CLAIM: Final = 10
_MAX_IDS: Final = (1 << 31) - 1


def _is_claimable(pending: Pending, min_idle_ms: int, now_ms: int) -> bool:
    return pending.owner is None or min_idle_ms <= 0 or now_ms - pending.delivered_ms >= min_idle_ms


class _ClaimOptions:
    def __init__(self, words: list[bytes], now_ms: int) -> None:
        self.force = False
        self.just_id = False
        self.delivered_ms = now_ms
        self.deliveries = _NOT_GIVEN
        self.last_id = 0
        at = 0
        while at < len(words):
            option = words[at].upper()
            if option == b"FORCE":
                self.force = True
            elif option == b"JUSTID":
                self.just_id = True
            elif at + 1 < len(words) and option in (b"IDLE", b"TIME", b"RETRYCOUNT", b"LASTID"):
                at += 1
                self._set(option, words[at], now_ms)
            else:
                raise CommandError(b"ERR Unrecognized XCLAIM option '%b'" % words[at])
            at += 1
        if not 0 <= self.delivered_ms <= now_ms:
            self.delivered_ms = now_ms

    def _set(self, option: bytes, raw: bytes, now_ms: int) -> None:
        if option == b"LASTID":
            self.last_id = parse_id(raw)
            return
        number = parse_int(raw, f"ERR Invalid {option.decode()} option argument for XCLAIM")
        if option == b"RETRYCOUNT":
            self.deliveries = number
        else:
            self.delivered_ms = number if option == b"TIME" else now_ms - number

    def deliveries_after(self, pending: Pending | None) -> int:
        if self.deliveries >= 0:
            return self.deliveries
        before = 1 if pending is None else pending.deliveries
        return before if self.just_id else one_more(before)


def xclaim(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    now_ms = call.now_ms
    stream, group = stream_and_group(call.db.read(key), key, argv[2])
    min_idle_ms = parse_int(argv[4], "ERR Invalid min-idle-time argument for XCLAIM")
    ids: list[int] = []
    for word in argv[5:]:
        entry_id = to_id(word)
        if entry_id == NO_ID:
            break
        ids.append(entry_id)
    options = _ClaimOptions(argv[5 + len(ids) :], now_ms)

    advanced = options.last_id > group.last_id
    if advanced:
        group.last_id = options.last_id
    deliveries = Deliveries(call, key, stream, group, argv[3])
    claimed: list[Reply] = []
    dropped = 0
    for entry_id in ids:
        entry = stream.entries.get(entry_id)
        pending = group.pending.get(entry_id)
        if entry is None:
            dropped += deliveries.drop(entry_id)
        elif options.force if pending is None else _is_claimable(pending, min_idle_ms, now_ms):
            deliveries.give(entry_id, options.deliveries_after(pending), options.delivered_ms)
            deliveries.consumer.active_ms = now_ms
            claimed.append(format_id(entry_id) if options.just_id else Encoded(entry))
    if advanced and not claimed:
        deliveries.replicate_position()
    deliveries.finish(len(claimed) + dropped or int(advanced))
    return claimed


def _scan_options(words: list[bytes]) -> tuple[int, bool]:
    count = _DEFAULT_SCAN_COUNT
    just_id = False
    at = 0
    while at < len(words):
        option = words[at].upper()
        if option == b"COUNT" and at + 1 < len(words):
            at += 1
            count = parse_int_between(words[at], 1, _MAX_SCAN_COUNT, "ERR COUNT must be > 0")
        elif option == b"JUSTID":
            just_id = True
        else:
            raise syntax_error()
        at += 1
    return count, just_id


def xautoclaim(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    now_ms = call.now_ms
    value = call.db.read(key)
    min_idle_ms = parse_int(argv[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM")
    cursor = parse_start(argv[5])
    count, just_id = _scan_options(argv[6:])
    stream, group = stream_and_group(value, key, argv[2])

    deliveries = Deliveries(call, key, stream, group, argv[3])
    claimed: list[Reply] = []
    dropped: list[Reply] = []
    for entry_id in group.pending_ids.take(cursor, count * _LOOKS_PER_CLAIM):
        entry = stream.entries.get(entry_id)
        pending = group.pending[entry_id]
        if entry is None:
            deliveries.drop(entry_id)
            dropped.append(format_id(entry_id))
        elif _is_claimable(pending, min_idle_ms, now_ms):
            total = pending.deliveries if just_id else one_more(pending.deliveries)
            deliveries.give(entry_id, total, now_ms)
            deliveries.consumer.active_ms = now_ms
            claimed.append(format_id(entry_id) if just_id else Encoded(entry))
        cursor = entry_id + 1
        if len(claimed) + len(dropped) == count:
            break
    deliveries.finish(len(claimed) + len(dropped))
    following = group.pending_ids.at_or_after(cursor)
    return [format_id(0 if following == NOTHING else following), claimed, dropped]


class _NackOptions:
    def __init__(self, argv: list[bytes]) -> None:
        self.mode = argv[3].upper()
        if self.mode not in (b"SILENT", b"FAIL", b"FATAL"):
            raise CommandError("ERR mode must be SILENT, FAIL, or FATAL")
        self.force = False
        self.deliveries = _NOT_GIVEN
        self.ids: list[bytes] = []
        at = 4
        while at < len(argv):
            at += self._take(argv, at)
        if not self.ids:
            raise CommandError("ERR syntax error, expected IDS keyword")

    def _take(self, argv: list[bytes], at: int) -> int:
        option = argv[at].upper()
        if option == b"FORCE":
            self.force = True
            return 1
        if option == b"IDS" and at + 1 < len(argv):
            message = "ERR numids must be a positive integer"
            count = parse_int_between(argv[at + 1], 1, _MAX_IDS, message)
            self.ids = argv[at + 2 : at + 2 + count]
            if len(self.ids) < count:
                raise CommandError("ERR number of IDs doesn't match numids")
            return 2 + count
        if option == b"RETRYCOUNT" and at + 1 < len(argv):
            self.deliveries = parse_int(argv[at + 1])
            if self.deliveries < 0:
                raise CommandError("ERR Invalid RETRYCOUNT value, must be >= 0")
            return 2
        raise CommandError(b"ERR Unrecognized XNACK option '%b'" % argv[at])

    def deliveries_after(self, before: int) -> int:
        if self.deliveries != _NOT_GIVEN:
            return self.deliveries
        if self.mode == b"FATAL":
            return INT64_MAX
        return max(before - 1, 0) if self.mode == b"SILENT" else before


def xnack(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    stream, group = stream_and_group(call.db.for_write(key), key, argv[2])
    options = _NackOptions(argv)
    released = 0
    for entry_id in parse_ids(options.ids):
        if entry_id in group.pending or (options.force and stream.entries.get(entry_id)):
            pending = group.assign(entry_id, None, 0)
            pending.deliveries = options.deliveries_after(pending.deliveries)
            released += 1
    if released:
        call.db.changed_quietly(key, stream, released)
        call.db.wake(key)
    return released
