"""Integers and doubles in arguments and replies."""

import math
import re
from typing import Final

from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import i64, u64

from cluster_redis.resp.errors import NOT_A_FLOAT, NOT_AN_INTEGER, NOT_POSITIVE, CommandError
from cluster_redis.text.grisu import format_finite

INT64_MAX: Final = (1 << 63) - 1
INT64_MIN: Final = -(1 << 63)
UINT64_MAX: Final = (1 << 64) - 1

_MINUS: Final = 45
_ZERO: Final = 48
_QUICK_DIGITS: Final = 18  # So many digits cannot overflow.
_QUICK_LIMIT: Final = 10**18
_WORD_DIGITS: Final = 8
_WORD_LIMIT: Final = 100_000_000
_WHOLE_DOUBLE_LIMIT: Final = 4611686018427387904.0  # 2 ** 62

# What C's strtod accepts, less NaN and leading space. Python's `float` accepts more.
DECIMAL: Final = re.compile(rb"([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?")
HEXADECIMAL: Final = re.compile(
    rb"([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?", re.IGNORECASE
)
_CURSOR: Final = re.compile(rb"\s*(?:-0+|\+?(?=\d)0*+(\d{0,20}))")
INFINITY: Final = re.compile(rb"([+-]?)inf(?:inity)?", re.IGNORECASE)


def to_int(raw: bytes) -> int | None:
    """The signed 64-bit integer that `raw` spells in its one canonical way."""
    size: i64 = len(raw)
    if size == 0 or size > 20:
        return None
    start: i64 = 1 if raw[0] == _MINUS else 0
    if start == size or (raw[start] == _ZERO and size > 1):
        return None
    if size - start > _QUICK_DIGITS:
        if not raw[start:].isdigit():
            return None
        large = int(raw)
        return large if fits_int64(large) else None
    value: i64 = 0
    for index in range(start, size):
        digit = i64(raw[index]) - _ZERO
        if digit < 0 or digit > 9:
            return None
        value = value * 10 + digit
    return int(-value if start else value)


def fits_int64(value: int) -> bool:
    # The limits themselves are too large for mypyc's unboxed integers, and slow to compare with.
    return -_QUICK_LIMIT < value < _QUICK_LIMIT or INT64_MIN <= value <= INT64_MAX


def parse_int(raw: bytes, message: str = NOT_AN_INTEGER) -> int:
    value = to_int(raw)
    if value is None:
        raise CommandError(message)
    return value


def parse_int_between(raw: bytes, low: int, high: int, message: str = "") -> int:
    value = parse_int(raw, message or NOT_AN_INTEGER)
    if not low <= value <= high:
        raise CommandError(
            message or f"ERR value is out of range, value must between {low} and {high}"
        )
    return value


def parse_count(raw: bytes, message: str = NOT_POSITIVE) -> int:
    """An integer that is zero or more."""
    return parse_int_between(raw, 0, INT64_MAX, message)


def parse_cursor(raw: bytes) -> int:
    """What C's strtoull accepts, less the negative numbers."""
    match = _CURSOR.fullmatch(raw)
    if match is None or int(match[1] or b"0") > UINT64_MAX:
        raise CommandError("ERR invalid cursor")
    return int(match[1] or b"0")


def write_digits(out: BytesWriter, value: i64) -> None:
    """Append a number that is zero or more."""
    rest = u64(value)
    least_digits: i64 = 1
    if rest >= _WORD_LIMIT:
        write_digits(out, i64(rest // _WORD_LIMIT))
        rest %= _WORD_LIMIT
        least_digits = _WORD_DIGITS
    # The digits gather in one machine word, since each write costs more than all the arithmetic.
    word: u64 = 0
    count: i64 = 0
    while rest or count < least_digits:
        word = word << 8 | _ZERO + rest % 10
        rest //= 10
        count += 1
    write_i64_le(out, i64(word))
    out.truncate(len(out) - _WORD_DIGITS + count)


def format_int(value: int) -> bytes:
    if not -_QUICK_LIMIT < value < _QUICK_LIMIT:
        return str(value).encode()
    out = BytesWriter()
    if value < 0:
        out.append(_MINUS)
        value = -value
    write_digits(out, value)
    return out.getvalue()


def is_plain_decimal(raw: bytes) -> bool:
    """Digits with at most a sign and one point, and too few of them to overflow or vanish."""
    size: i64 = len(raw)
    if size == 0 or size > 40:
        return False
    start: i64 = 1 if raw[0] == _MINUS else 0
    points: i64 = 0
    for index in range(start, size):
        byte: i64 = raw[index]
        if byte == 46:
            points += 1
        elif byte < _ZERO or byte > _ZERO + 9:
            return False
    return points <= 1 and size - start > points


def to_float(raw: bytes) -> float | None:
    """The double that `raw` spells. NaN, and numbers too large or small for a double, are none."""
    whole = to_int(raw)
    if whole is not None:
        return float(whole)
    if is_plain_decimal(raw) or raw == b"+inf" or raw == b"-inf":
        return float(raw)
    if match := DECIMAL.fullmatch(raw):
        value = float(raw)
    elif match := HEXADECIMAL.fullmatch(raw):
        try:
            value = float.fromhex(raw.decode())
        except OverflowError:
            return None
    else:
        return float(raw) if INFINITY.fullmatch(raw) else None
    vanished = value == 0 and (match[2] + (match[3] or b"")).strip(b"0") != b""
    return None if vanished or math.isinf(value) else value


def parse_float(raw: bytes, message: str = NOT_A_FLOAT) -> float:
    value = to_float(raw)
    if value is None:
        raise CommandError(message)
    return value


def format_double(value: float) -> bytes:
    """Text that reads back as `value`, with the digits and layout of Redis's replies."""
    if -_WHOLE_DOUBLE_LIMIT <= value <= _WHOLE_DOUBLE_LIMIT:
        whole = int(value)
        if float(whole) == value:
            return b"-0" if whole == 0 and math.copysign(1.0, value) < 0 else format_int(whole)
    return format_finite(value) if math.isfinite(value) else repr(value).encode()
