"""Steps that the commands of several collection types share."""

from typing import Final

from cluster_redis.commands.scan_options import parse_scan_options
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.text.numbers import INT64_MAX, parse_count, parse_int_between
from cluster_redis.values.base import Value
from cluster_redis.values.collection import Collection, total_length

# A negative count asks for repeats, so a few bytes of input could ask for any amount of output.
MAX_REPEATED_PICKS: Final = 5_000_000
MAX_REPEATED_BYTES: Final = 512 * 1024 * 1024

_OUT_OF_RANGE: Final = "ERR value is out of range"
_BAD_KEY_COUNT: Final = "ERR numkeys should be greater than 0"


def span_of(start: int, last: int, length: int) -> tuple[int, int]:
    """Inclusive indexes, negative from the end, as a slice that exists. Empty is (0, 0)."""
    if start < 0:
        start = max(start + length, 0)
    stop = min(last + length if last < 0 else last, length - 1) + 1
    return (start, stop) if start < stop else (0, 0)


def store_result(call: Call, key: bytes, value: Value, event: bytes) -> int:
    """Put a result under `key`, or delete the key if the result is empty. Returns its length."""
    length = value.length()
    if length == 0:
        call.db.delete(key)
    else:
        call.db.put(key, value)
        call.changed(key, value, event)
    return length


def parse_key_count(raw: bytes) -> int:
    return parse_int_between(raw, 1, INT64_MAX, _BAD_KEY_COUNT)


def parse_limit(raw: bytes) -> int:
    """The LIMIT of an intersection's size, where 0 means none."""
    return parse_count(raw, "ERR LIMIT can't be negative")


def parse_choice(raw: bytes, yes: bytes, no: bytes) -> bool:
    word = raw.upper()
    if word != yes and word != no:
        raise syntax_error()
    return word == yes


def parse_multi_pop(
    argv: list[bytes], at: int, front: bytes, back: bytes
) -> tuple[list[bytes], bool, int]:
    """`numkeys key... FRONT|BACK [COUNT n]` as the keys, whether it says `front`, and the count."""
    end_at = at + 1 + parse_key_count(argv[at])
    if end_at >= len(argv):
        raise syntax_error()
    from_front = parse_choice(argv[end_at], front, back)
    count = 1
    used = end_at + 1
    if used + 1 < len(argv) and argv[used].upper() == b"COUNT":
        count = parse_int_between(
            argv[used + 1], 1, INT64_MAX, "ERR count should be greater than 0"
        )
        used += 2
    if used < len(argv):
        raise syntax_error()
    return argv[at + 1 : end_at], from_front, count


def parse_picks(argv: list[bytes], with_option: bytes) -> int:
    """The count of `key count [WITH...]`."""
    count = parse_int_between(argv[2], -INT64_MAX, INT64_MAX)
    if len(argv) > 3:
        if len(argv) > 4 or argv[3].upper() != with_option:
            raise syntax_error()
        if abs(count) > INT64_MAX // 2:
            raise CommandError(_OUT_OF_RANGE)
    return count


def random_members(call: Call, collection: Collection, count: int) -> list[bytes]:
    """Distinct members or, for a negative count, exactly so many with repeats."""
    if count >= 0:
        return collection.sample(count, call.random)
    if -count > MAX_REPEATED_PICKS:
        raise CommandError(f"{_OUT_OF_RANGE}, at most {MAX_REPEATED_PICKS} picks with repeats")
    random = call.random
    return within_reply_limit([collection.pick(random) for _ in range(-count)], count)


def within_reply_limit(picks: list[bytes], count: int) -> list[bytes]:
    if count < -1 and total_length(picks) > MAX_REPEATED_BYTES:
        raise CommandError(f"{_OUT_OF_RANGE}, the picks exceed {MAX_REPEATED_BYTES} bytes")
    return picks


def scan_members(
    collection: Collection, cursor: int, argv: list[bytes]
) -> tuple[int, list[bytes], bool]:
    """One step of `key cursor [options]`: the next cursor, the matches, and whether NOVALUES."""
    options = parse_scan_options(argv, 3, collection.type_name())
    cursor, page = collection.scan(cursor, options.count)
    if options.pattern is not None:
        page = [member for member in page if options.matches(member)]
    return cursor, page, options.no_values
