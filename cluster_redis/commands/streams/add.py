"""XADD and XTRIM, which share their trimming options."""

from typing import Final

from cluster_redis.commands.streams.lookup import as_stream
from cluster_redis.engine.call import Call
from cluster_redis.keyspace.events import EVENT_STREAM
from cluster_redis.resp.errors import CommandError, syntax_error, wrong_arity
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import UINT64_MAX, format_int, parse_int
from cluster_redis.values.stream.ids import MAX_ID, NO_ID, format_id, make_id, ms_of, parse_id
from cluster_redis.values.stream.producers import content_id
from cluster_redis.values.stream.stream import DELETION_POLICIES, Stream, new_stream
from cluster_redis.values.stream.trim import Trim

_NODES_PER_TRIM: Final = 100
_DEFAULT_TRIM_LIMIT: Final = 10_000
_MAX_TRIM_LIMIT: Final = 1_000_000


def _refusal(reason: str) -> CommandError:
    return CommandError(f"ERR syntax error, {reason}")


class _Options:
    """The words between the key and, for XADD, the id, which is left at `argv[at]`."""

    def __init__(self, call: Call, argv: list[bytes], adding: bool) -> None:
        self.trim = Trim()
        self.policy_word = b""
        self.may_create = True
        self.producer = b""
        self.message = b""
        self.entry_id = NO_ID
        self.any_sequence = False
        self.at = 2
        self._limit_given = False
        while self.at < len(argv) and not (adding and argv[self.at] == b"*"):
            word = argv[self.at].upper()
            if self._take_trim_option(argv, word) or (adding and self._take_add_option(argv, word)):
                self.at += 1
            elif adding:
                self._take_id(call, argv[self.at])
                break
            else:
                raise syntax_error()
        self._settle_limit(call, adding)

    def _next(self, argv: list[bytes]) -> bytes:
        self.at += 1
        return argv[self.at]

    def _take_trim_option(self, argv: list[bytes], word: bytes) -> bool:
        has_value = self.at + 1 < len(argv)
        if has_value and (word == b"MAXLEN" or word == b"MINID"):
            self._take_threshold(argv, word == b"MAXLEN")
        elif has_value and word == b"LIMIT":
            self.trim.limit = parse_int(self._next(argv))
            self._limit_given = True
            if self.trim.limit < 0:
                raise CommandError("ERR The LIMIT argument must be >= 0.")
        elif not self.policy_word and word in DELETION_POLICIES:
            self.policy_word = word
            self.trim.policy = DELETION_POLICIES[word]
        else:
            return False
        return True

    def _take_threshold(self, argv: list[bytes], by_length: bool) -> None:
        trim = self.trim
        if trim.is_asked():
            raise _refusal("MAXLEN and MINID options at the same time are not compatible")
        threshold = self._next(argv)
        if self.at + 1 < len(argv) and (threshold == b"~" or threshold == b"="):
            trim.approximate = threshold == b"~"
            threshold = self._next(argv)
        if by_length:
            trim.max_length = parse_int(threshold)
            if trim.max_length < 0:
                raise CommandError("ERR The MAXLEN argument must be >= 0.")
        else:
            trim.min_id = parse_id(threshold)

    def _take_add_option(self, argv: list[bytes], word: bytes) -> bool:
        if word == b"NOMKSTREAM":
            self.may_create = False
            return True
        values = 2 if word == b"IDMP" else 1 if word == b"IDMPAUTO" else 0
        if not values or self.at + values >= len(argv):
            return False
        if self.producer:
            raise _refusal("IDMP/IDMPAUTO specified multiple times")
        self.producer = self._next(argv)
        if not self.producer:
            raise _refusal(f"{word.decode()} requires a non-empty producer ID")
        if values == 2:
            self.message = self._next(argv)
            if not self.message:
                raise _refusal("IDMP requires a non-empty idempotent ID")
        return True

    def _take_id(self, call: Call, raw: bytes) -> None:
        self.any_sequence = raw.endswith(b"-*")
        self.entry_id = parse_id(raw[:-1] + b"0" if self.any_sequence else raw)
        if self.producer and not call.from_primary:
            raise _refusal("IDMP/IDMPAUTO can be used only with auto-generated IDs")

    def _settle_limit(self, call: Call, adding: bool) -> None:
        trim = self.trim
        if not trim.is_asked():
            if trim.limit:
                raise _refusal("LIMIT cannot be used without specifying a trimming strategy")
            if not adding:
                raise _refusal("XTRIM must be called with a trimming strategy")
        if call.from_primary:
            trim.limit = 0
        elif self._limit_given:
            if not trim.approximate:
                raise _refusal("LIMIT cannot be used without the special ~ option")
        elif trim.approximate:
            limit = _NODES_PER_TRIM * call.config.stream_node_max_entries
            trim.limit = min(limit or _DEFAULT_TRIM_LIMIT, _MAX_TRIM_LIMIT)

    def exact_trim(self, stream: Stream) -> list[bytes]:
        """Options that repeat the trimming just done, however a replica's nodes are laid out."""
        if self.trim.last_removed == NO_ID:
            return []
        policy = [self.policy_word] if self.policy_word else []
        if self.trim.max_length >= 0:
            return policy + [b"MAXLEN", b"=", format_int(stream.entries.size)]
        return policy + [b"MINID", b"=", format_id(self.trim.last_removed + 1)]

    def idempotency(self) -> list[bytes]:
        if not self.producer:
            return []
        return (
            [b"IDMP", self.producer, self.message] if self.message else [b"IDMPAUTO", self.producer]
        )


def _next_id(stream: Stream, options: _Options, now_ms: int) -> int:
    last_id = stream.last_id
    if last_id == MAX_ID:
        raise CommandError(
            "ERR The stream has exhausted the last possible ID, unable to add more items"
        )
    entry_id = options.entry_id
    if entry_id == NO_ID:
        return make_id(now_ms, 0) if now_ms > ms_of(last_id) else last_id + 1
    if options.any_sequence and entry_id <= last_id < entry_id + UINT64_MAX:
        return last_id + 1
    if entry_id <= last_id:
        raise CommandError(
            "ERR The ID specified in XADD is equal or smaller than the target stream top item"
        )
    return entry_id


def _earlier_entry(call: Call, stream: Stream, options: _Options, message: bytes) -> int:
    """The entry that this message already became, or `NO_ID`."""
    stream.producers.expire_quiet(call.now_ms)
    if call.from_primary:
        # Our clock may differ, so the primary decides: it leaves `*` in place only for a repeat.
        return stream.last_id if options.entry_id == NO_ID else NO_ID
    return stream.producers.find(options.producer, message, call.now_ms)


def xadd(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    options = _Options(call, argv, adding=True)
    fields = argv[options.at + 1 :]
    if not fields or len(fields) % 2:
        raise wrong_arity(b"xadd")
    if options.entry_id == 0 and not options.any_sequence:
        raise CommandError("ERR The ID specified in XADD must be greater than 0-0")
    stream = as_stream(call.db.for_write(key))
    if stream is None:
        if not options.may_create:
            return None
        stream = new_stream(call.config)
        call.db.add(key, stream)

    message = b""
    if options.producer:
        message = options.message or content_id(fields)
        earlier = _earlier_entry(call, stream, options, message)
        if earlier != NO_ID:
            stream.producers.duplicates += 1
            call.db.changed_quietly(key, stream)
            return format_id(earlier)

    entry_id = _next_id(stream, options, call.now_ms)
    id_text = format_id(entry_id)
    config = call.config
    stream.entries.append(
        entry_id, id_text, fields, config.stream_node_max_entries, config.stream_node_max_bytes
    )
    stream.last_id = entry_id
    stream.entries_added += 1
    if message:
        stream.producers.record(options.producer, message, entry_id)
        stream.producers.added += 1

    call.db.notify(EVENT_STREAM, b"xadd", key)
    trimmed = options.trim.is_asked() and options.trim.apply(stream) > 0
    call.changed(key, stream, b"xtrim" if trimmed else b"")
    if call.keyspace.propagation.is_active():
        words = options.idempotency() + options.exact_trim(stream)
        call.replicate_as(argv[:2] + words + [id_text] + fields)
    return id_text


def xtrim(call: Call, argv: list[bytes]) -> Reply:
    options = _Options(call, argv, adding=False)
    stream = as_stream(call.db.for_write(argv[1]))
    if stream is None:
        return 0
    removed = options.trim.apply(stream)
    if removed:
        call.changed(argv[1], stream, b"xtrim", removed)
        call.replicate_as(argv[:2] + options.exact_trim(stream))
    return removed
