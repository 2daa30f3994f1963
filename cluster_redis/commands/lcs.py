"""LCS: the longest common subsequence of two strings."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_STRING, READONLY
from cluster_redis.engine.keyspec import ACCESS, RO, key_range
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Map, Reply
from cluster_redis.text.numbers import parse_int
from cluster_redis.values.strings import is_string, string_of


def _rows(first: bytes, second: bytes) -> list[int]:
    """The usual table of lengths, each row as the bits at which it steps up (Hyyrö's method)."""
    places = {
        byte: int(second[::-1].translate(b"0" * byte + b"1" + b"0" * (255 - byte)), 2)
        for byte in set(first) & set(second)
    }
    everything = (1 << len(second)) - 1
    flat = everything
    rows = [0]
    for byte in first:
        matched = flat & places.get(byte, 0)
        flat = ((flat + matched) | (flat - matched)) & everything
        rows.append(flat ^ everything)
    return rows


def common_runs(first: bytes, second: bytes) -> list[tuple[int, int, int]]:
    """The start in each string and the length of each unbroken part, last part first."""
    if not second:
        return []
    rows = _rows(first, second)
    runs: list[tuple[int, int, int]] = []
    row, column = len(first), len(second)
    while row and column:
        length = 0
        while row and column and first[row - 1] == second[column - 1]:
            row, column, length = row - 1, column - 1, length + 1
        if length:
            runs.append((row, column, length))
            continue
        # Each look at a row takes time in its length, so idle columns are passed all at once.
        last_step = (rows[row] & ((1 << column) - 1)).bit_length()
        if last_step == column:
            row -= 1  # Without this column the subsequence would be shorter.
        else:
            column = max(second.rfind(first[row - 1], last_step, column) + 1, last_step)
    return runs


def _string(call: Call, key: bytes) -> bytes:
    value = call.db.read(key)
    if value is not None and not is_string(value):
        raise CommandError("ERR The specified keys must contain string values")
    return b"" if value is None else string_of(value)


def lcs(call: Call, argv: list[bytes]) -> Reply:
    first, second = _string(call, argv[1]), _string(call, argv[2])
    options: set[bytes] = set()
    shortest = 0
    at = 3
    while at < len(argv):
        option = argv[at].lower()
        if option == b"minmatchlen" and at + 1 < len(argv):
            at += 1
            shortest = parse_int(argv[at])
        elif option not in (b"idx", b"len", b"withmatchlen"):
            raise syntax_error()
        options.add(option)
        at += 1
    if b"idx" in options and b"len" in options:
        raise CommandError("ERR If you want both the length and indexes, please just use IDX.")
    if 4 * (len(first) + 1) * (len(second) + 1) > call.config.proto_max_bulk_len:
        raise CommandError(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len"
        )
    runs = common_runs(first, second)
    total = sum(length for _, _, length in runs)
    if b"len" in options:
        return total
    if b"idx" not in options:
        return b"".join([first[start : start + length] for start, _, length in runs[::-1]])
    matches: list[Reply] = []
    for start, other, length in runs:
        if length >= shortest:
            match: list[Reply] = [[start, start + length - 1], [other, other + length - 1]]
            matches.append(match + [length] if b"withmatchlen" in options else match)
    return Map([b"matches", matches, b"len", total])


COMMANDS: Final = family(
    "string",
    ACL_STRING,
    [
        Command(
            b"lcs",
            lcs,
            -3,
            READONLY,
            [key_range(1, 2, RO | ACCESS)],
            "Finds the longest common subsequence of two strings.",
        )
    ],
)
