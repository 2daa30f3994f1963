"""Entry ids. One integer holds both halves, so that ids compare and step as numbers do."""

from typing import Final

from cluster_redis.resp.errors import CommandError
from cluster_redis.text.numbers import UINT64_MAX, format_int
from cluster_redis.text.unsigned import to_unsigned

MAX_ID: Final = (1 << 128) - 1
NO_ID: Final = -1
_LONGEST_TEXT: Final = 127


def make_id(ms: int, sequence: int) -> int:
    return ms << 64 | sequence


def ms_of(entry_id: int) -> int:
    return entry_id >> 64


def sequence_of(entry_id: int) -> int:
    return entry_id & UINT64_MAX


def format_id(entry_id: int) -> bytes:
    return b"-".join([format_int(ms_of(entry_id)), format_int(sequence_of(entry_id))])


def to_id(raw: bytes, missing_sequence: int = 0) -> int:
    """The id that `ms` or `ms-sequence` spells, or `NO_ID`."""
    if len(raw) > _LONGEST_TEXT:
        return NO_ID
    dash = raw.find(b"-")
    ms = to_unsigned(raw if dash < 0 else raw[:dash])
    sequence = missing_sequence if dash < 0 else to_unsigned(raw[dash + 1 :])
    return NO_ID if ms is None or sequence is None else make_id(ms, sequence)


def parse_id(raw: bytes, missing_sequence: int = 0) -> int:
    entry_id = to_id(raw, missing_sequence)
    if entry_id == NO_ID:
        raise CommandError("ERR Invalid stream ID specified as stream command argument")
    return entry_id


def parse_ids(words: list[bytes]) -> list[int]:
    return [parse_id(word) for word in words]


def parse_bound(raw: bytes, missing_sequence: int = 0) -> int:
    """An id, or `-` or `+` for the smallest or largest."""
    if raw == b"-":
        return 0
    return MAX_ID if raw == b"+" else parse_id(raw, missing_sequence)


def parse_start(raw: bytes) -> int:
    """The first id of a range, whose start may be exclusive."""
    if not raw.startswith(b"("):
        return parse_bound(raw)
    excluded = parse_id(raw[1:])
    if excluded == MAX_ID:
        raise CommandError("ERR invalid start ID for the interval")
    return excluded + 1


def parse_end(raw: bytes) -> int:
    """The last id of a range, whose end may be exclusive."""
    if not raw.startswith(b"("):
        return parse_bound(raw, UINT64_MAX)
    excluded = parse_id(raw[1:], UINT64_MAX)
    if excluded == 0:
        raise CommandError("ERR invalid end ID for the interval")
    return excluded - 1
