"""A string read as bits. Bit 0 is the most significant bit of the first byte."""

from typing import Final

from bitarray import bitarray
from stringzilla import bytesum, translate

_ONES_IN_BYTE: Final = bytes([byte.bit_count() for byte in range(256)])
_COUNTED_AT_ONCE: Final = 64 * 1024  # Bytes: the counts of so many stay in the processor's cache.


def read_bit(data: bytes | bytearray, offset: int) -> int:
    """Bits past the end are zero."""
    return data[offset >> 3] >> (7 - (offset & 7)) & 1 if offset >> 3 < len(data) else 0


def flip_bit(data: bytearray, offset: int) -> None:
    data[offset >> 3] ^= 0x80 >> (offset & 7)


def read_field(data: bytes | bytearray, offset: int, width: int) -> int:
    """The unsigned number in `width` bits from `offset`. Bits past the end are zero."""
    first = offset >> 3
    stop = (offset + width + 7) >> 3
    window = data[first:stop]
    number = int.from_bytes(window) << (stop - first - len(window)) * 8
    return number >> (stop * 8 - offset - width) & ((1 << width) - 1)


def write_field(data: bytearray, offset: int, width: int, number: int) -> None:
    """Store the low `width` bits of a number. The string must be long enough."""
    first = offset >> 3
    stop = (offset + width + 7) >> 3
    shift = stop * 8 - offset - width
    mask = ((1 << width) - 1) << shift
    window = int.from_bytes(data[first:stop]) & ~mask | (number << shift) & mask
    data[first:stop] = window.to_bytes(stop - first)


def count_ones(data: bytes | bytearray, start: int, stop: int) -> int:
    """How many of the bits `start` to `stop - 1` are set."""
    if start >= stop:
        return 0
    first = start >> 3
    end = (stop + 7) >> 3
    total = 0
    # These two use vector instructions, which makes them several times faster than bitarray.
    for at in range(first, end, _COUNTED_AT_ONCE):
        total += bytesum(translate(data, _ONES_IN_BYTE, False, at, min(at + _COUNTED_AT_ONCE, end)))
    before = data[first] >> (8 - (start & 7))
    after = data[end - 1] & ((1 << (end * 8 - stop)) - 1)
    return total - _ONES_IN_BYTE[before] - _ONES_IN_BYTE[after]


def find_bit(data: bytes | bytearray, bit: int, start: int, stop: int) -> int:
    """The first offset from `start` to `stop - 1` that holds `bit`, or -1."""
    return _view(data).find(bit, start, stop)


def combine(operation: bytes, sources: list[bytes | bytearray]) -> bytearray:
    """Apply a BITOP operation, named in lower case. Short sources are padded with zeros."""
    size = max([len(source) for source in sources])
    result = bytearray(_padded(sources[0], size))
    first = _view(result)
    if operation == b"not":
        first.invert()
    elif operation in (b"and", b"or", b"xor"):
        _fold(operation, first, sources[1:], size)
    elif operation == b"one":
        repeated = bitarray(size * 8)
        for source in sources[1:]:
            other = _view(_padded(source, size))
            repeated |= first & other
            first |= other
        first ^= repeated
    else:
        others = bitarray(size * 8)
        _fold(b"or", others, sources[1:], size)
        if operation == b"diff1":
            first.invert()
        first &= ~others if operation == b"diff" else others
    return result


def _fold(operation: bytes, total: bitarray, sources: list[bytes | bytearray], size: int) -> None:
    for source in sources:
        other = _view(_padded(source, size))
        if operation == b"and":
            total &= other
        elif operation == b"or":
            total |= other
        else:
            total ^= other


def _padded(data: bytes | bytearray, size: int) -> bytes | bytearray:
    return data if len(data) == size else data.ljust(size, b"\0")


def _view(data: bytes | bytearray) -> bitarray:
    """It shares the string's memory, which cannot be resized while the view lives."""
    return bitarray(buffer=data)
