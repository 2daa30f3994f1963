"""Doubles as text by Florian Loitsch's Grisu2 ("Printing Floating-Point Numbers Quickly", 2010).

Python's `repr` finds the shortest digits. Grisu2, which Redis uses, gives others for about one
double in a thousand, and clients compare scores and coordinates as text.
"""

from math import frexp
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64, u8, u64

_HIDDEN_BIT: Final[u64] = 1 << 52
_LOW_HALF: Final[u64] = 0xFFFFFFFF
_MIN_EXPONENT: Final = -1074
_FIRST_POWER: Final = -348
_POWER_STEP: Final = 8
_LOG10_OF_2: Final = 0.30102999566398114
_ZERO: Final = 48


class _PowerOfTen:
    """`10 ** decimal`, rounded to `mantissa * 2 ** exponent` with 64 bits of mantissa."""

    def __init__(self, decimal: int) -> None:
        magnitude: int = 10 ** abs(decimal)
        bits = magnitude.bit_length()
        doubled = (magnitude << 65) >> bits if decimal >= 0 else (1 << (64 + bits)) // magnitude
        self.decimal: i64 = decimal
        self.mantissa: u64 = (doubled + 1) >> 1
        self.exponent: i64 = bits - 64 if decimal >= 0 else -63 - bits


_POWERS: Final = [_PowerOfTen(decimal) for decimal in range(_FIRST_POWER, 341, _POWER_STEP)]


def _scaling_for(exponent: i64) -> _PowerOfTen:
    """A power that leaves between 32 and 60 of a product's 64 bits after the point."""
    decimal = int(-(int(exponent) + len(_POWERS)) * _LOG10_OF_2)
    index = (decimal - _FIRST_POWER) // _POWER_STEP
    while exponent + _POWERS[index].exponent + 64 < -60:
        index += 1
    while exponent + _POWERS[index].exponent + 64 > -32:
        index -= 1
    return _POWERS[index]


def _high_product(first: u64, second: u64) -> u64:
    """The top half of a 128-bit product, rounded."""
    crossed = (first >> 32) * (second & _LOW_HALF)
    recrossed = (first & _LOW_HALF) * (second >> 32)
    carry = (first & _LOW_HALF) * (second & _LOW_HALF) >> 32
    carry += (crossed & _LOW_HALF) + (recrossed & _LOW_HALF) + 0x80000000
    return (first >> 32) * (second >> 32) + (crossed >> 32) + (recrossed >> 32) + (carry >> 32)


def _digits(value: float) -> tuple[u64, i64]:
    """A positive, finite number as `digits * 10 ** scale`."""
    fraction, binary = frexp(value)
    exponent: i64 = binary - 64
    mantissa = u64(int(fraction * 9007199254740992.0))
    # Everything within half a step of the number reads back as it. Subnormals have wider steps.
    above = u64(1) << u64(10 + max(_MIN_EXPONENT - (binary - 53), 0))
    below = above >> 1 if mantissa == _HIDDEN_BIT and above == 1 << 10 else above
    power = _scaling_for(exponent)
    middle = _high_product(mantissa << 11, power.mantissa)
    top = _high_product((mantissa << 11) + above, power.mantissa) - 1
    bottom = _high_product((mantissa << 11) - below, power.mantissa) + 1
    point = u64(-(exponent + power.exponent + 64))
    digits, scale = _truncated(top, top - bottom, top - middle, point)
    return digits, scale - power.decimal


def _truncated(top: u64, width: u64, distance: u64, point: u64) -> tuple[u64, i64]:
    """The fewest leading digits of `top` that stay within `width` of it."""
    one = u64(1) << point
    digits = top >> point
    rest = top & (one - 1)
    step = one
    scale: i64 = 0
    if rest <= width:
        while digits >= 10 and rest + digits % 10 * step <= width:
            rest += digits % 10 * step
            digits //= 10
            step *= 10
            scale += 1
    else:
        while rest >= width:
            rest *= 10
            width *= 10
            distance *= 10
            digits = digits * 10 + (rest >> point)
            rest &= one - 1
            scale -= 1
    # Step down towards the true value, which lies `distance` below the top.
    while rest < distance and width - rest >= step and _is_nearer(rest + step, rest, distance):
        digits -= 1
        rest += step
    return digits, scale


def _is_nearer(candidate: u64, present: u64, target: u64) -> bool:
    return candidate < target or target - present > candidate - target


def _write_padded(out: BytesWriter, digits: u64, count: i64, decimals: i64) -> None:
    """Append `count` digits, with a point before the last `decimals` of them."""
    if count > 1:
        _write_padded(out, digits // 10, count - 1, decimals - 1)
    if decimals == 1:
        out.append(46)
    out.append(u8(_ZERO + digits % 10))


def _count_digits(digits: u64) -> i64:
    count: i64 = 1
    while digits >= 10:
        digits //= 10
        count += 1
    return count


def format_finite(value: float) -> bytes:
    """A number other than zero, in the fixed or scientific layout that Redis would choose."""
    digits, scale = _digits(abs(value))
    count = _count_digits(digits)
    exponent = scale + count - 1
    out = BytesWriter()
    if value < 0.0:
        out.append(45)
    if 0 <= scale < 8:
        _write_padded(out, digits, count, 0)
        out.write(b"0" * int(scale))
    elif scale < 0 and (scale > -7 or -4 < exponent < 4):
        _write_padded(out, digits, max(count, 1 - scale), -scale)
    else:
        _write_padded(out, digits, count, count - 1)
        out.write(b"e%+d" % exponent)
    return out.getvalue()
