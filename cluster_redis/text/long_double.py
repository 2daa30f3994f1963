"""The x87 80-bit arithmetic behind INCRBYFLOAT, so that 0.1 + 0.2 prints as 0.3 here too."""

from typing import Final, final

from cluster_redis.resp.errors import NOT_A_FLOAT, CommandError
from cluster_redis.text.numbers import DECIMAL, HEXADECIMAL, INFINITY, is_plain_decimal, to_int

_PRECISION: Final = 64
_MAX_BITS: Final = 16384
_MIN_EXPONENT: Final = -16445
_MAX_TEXT: Final = 5 * 1024
_MAX_SCALE: Final = 40_000  # Past this, no text of the allowed length is in range.
_DECIMALS: Final = 17
_DECIMAL_SCALE: Final[int] = 10**_DECIMALS
_SHORT_LIMIT: Final = 10**16
_DIGITS_AT_ONCE: Final = 4000  # Python refuses to convert more than 4300.


@final
class LongDouble:
    """`mantissa * 2 ** exponent`, or an infinity with the sign of `mantissa`."""

    def __init__(self, mantissa: int, exponent: int, finite: bool = True) -> None:
        self.mantissa = mantissa
        self.exponent = exponent
        self.finite = finite

    def is_short_integer(self) -> bool:
        """Whether it is whole and under 17 digits, so that sums and printing need no rounding."""
        return self.finite and self.exponent == 0 and -_SHORT_LIMIT < self.mantissa < _SHORT_LIMIT

    def plus(self, other: "LongDouble") -> "LongDouble":
        if not (self.finite and other.finite):
            return other if self.finite else self
        if self.is_short_integer() and other.is_short_integer():
            return LongDouble(self.mantissa + other.mantissa, 0)
        exponent = min(self.exponent, other.exponent)
        total = self.mantissa << (self.exponent - exponent)
        total += other.mantissa << (other.exponent - exponent)
        return _nearest(total, 1, exponent)

    def negated(self) -> "LongDouble":
        return LongDouble(-self.mantissa, self.exponent, self.finite)

    def times(self, factor: int) -> "LongDouble":
        return _nearest(self.mantissa * factor, 1, self.exponent) if self.finite else self

    def ceiling(self) -> int:
        """Of a finite number."""
        if self.exponent >= 0:
            return self.mantissa << self.exponent
        return -(-self.mantissa >> -self.exponent)

    def exceeds(self, other: "LongDouble") -> bool:
        if self.finite == other.finite and self.exponent == other.exponent:
            return self.mantissa > other.mantissa
        return self.plus(other.negated()).mantissa > 0

    def text(self) -> bytes:
        """A finite number to 17 decimals, without trailing zeros."""
        scaled = abs(self.mantissa) * _DECIMAL_SCALE
        if self.exponent >= 0:
            scaled <<= self.exponent
        else:
            scaled = _divide_to_even(scaled, 1 << -self.exponent)
        digits = _digits_of(scaled).rjust(_DECIMALS + 1, "0")
        text = f"{digits[:-_DECIMALS]}.{digits[-_DECIMALS:]}".rstrip("0").rstrip(".")
        return (f"-{text}" if self.mantissa < 0 and scaled else text).encode()


LARGEST: Final = LongDouble((1 << _PRECISION) - 1, _MAX_BITS - _PRECISION)


def _digits_of(number: int) -> str:
    if number.bit_length() < 3 * _DIGITS_AT_ONCE:
        return str(number)
    high, low = divmod(number, 10**_DIGITS_AT_ONCE)
    return (str(high) + str(low).rjust(_DIGITS_AT_ONCE, "0")).lstrip("0")


def _number_of(digits: bytes) -> int:
    if len(digits) <= _DIGITS_AT_ONCE:
        return int(digits)
    shift: int = 10**_DIGITS_AT_ONCE
    return int(digits[:-_DIGITS_AT_ONCE]) * shift + int(digits[-_DIGITS_AT_ONCE:])


def _divide_to_even(dividend: int, divisor: int) -> int:
    quotient, remainder = divmod(dividend, divisor)
    if 2 * remainder > divisor or (2 * remainder == divisor and quotient & 1):
        return quotient + 1
    return quotient


def _nearest(numerator: int, denominator: int, exponent: int) -> LongDouble:
    """Round `numerator / denominator * 2 ** exponent` to 64 bits."""
    if numerator == 0:
        return LongDouble(0, 0)
    sign = -1 if numerator < 0 else 1
    numerator = abs(numerator)
    bits = numerator.bit_length() - denominator.bit_length()
    if numerator << max(-bits, 0) >= denominator << max(bits, 0):
        bits += 1
    dropped = max(bits - _PRECISION, _MIN_EXPONENT - exponent)
    mantissa = _divide_to_even(numerator << max(-dropped, 0), denominator << max(dropped, 0))
    if mantissa.bit_length() + exponent + dropped > _MAX_BITS:
        return LongDouble(sign, 0, finite=False)
    return LongDouble(sign * mantissa, exponent + dropped)


def _scale_of(text: bytes | None) -> int:
    digits = (text or b"").lstrip(b"+-0")
    size = min(int(b"0" + digits[:9]), _MAX_SCALE)
    return -size if text and text.startswith(b"-") else size


def to_long_double(raw: bytes) -> LongDouble | None:
    whole = to_int(raw)
    if whole is not None:
        return LongDouble(whole, 0)
    if len(raw) >= _MAX_TEXT:
        return None
    if is_plain_decimal(raw):
        units, _, fraction = raw.partition(b".")
        return _nearest(int(units + fraction), 10 ** len(fraction), 0)
    sign = -1 if raw.startswith(b"-") else 1
    if match := DECIMAL.fullmatch(raw):
        fraction = match[3] or b""
        digits = _number_of(match[2] + fraction)
        scale = _scale_of(match[4]) - len(fraction)
        value = _nearest(sign * digits * 10 ** max(scale, 0), 10 ** max(-scale, 0), 0)
    elif match := HEXADECIMAL.fullmatch(raw):
        fraction = match[3] or b""
        digits = int(match[2] + fraction, 16)
        value = _nearest(sign * digits, 1, _scale_of(match[4]) - 4 * len(fraction))
    else:
        return LongDouble(sign, 0, finite=False) if INFINITY.fullmatch(raw) else None
    return value if value.finite and (value.mantissa != 0 or digits == 0) else None


def parse_long_double(raw: bytes, message: str = NOT_A_FLOAT) -> LongDouble:
    value = to_long_double(raw)
    if value is None:
        raise CommandError(message)
    return value
