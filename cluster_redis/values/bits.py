"""A string read as bits. Bit 0 is the most significant bit of the first byte."""

from typing import Final

# Long strings are worked on piecewise, so that no step copies much or leaves the cache.
_PIECE: Final = 1 << 16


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
    total = 0
    while start < stop:
        width = min(stop - start, _PIECE * 8 - (start & 7))
        if (start | width) & 7 == 0:
            total += int.from_bytes(data[start >> 3 : (start + width) >> 3]).bit_count()
        else:
            total += read_field(data, start, width).bit_count()
        start += width
    return total


def find_bit(data: bytes | bytearray, bit: int, start: int, stop: int) -> int:
    """The first offset from `start` to `stop - 1` that holds `bit`, or -1."""
    other = b"\x00" if bit else b"\xff"
    piece = 8
    while start < stop:
        width = min(stop - start, piece * 8 - (start & 7))
        first = start >> 3
        if not data.startswith(other * (((start + width + 7) >> 3) - first), first):
            ones = read_field(data, start, width)
            matches = ones if bit else ones ^ ((1 << width) - 1)
            if matches != 0:
                return start + width - matches.bit_length()
        start += width
        piece = min(piece * 2, _PIECE)
    return -1


def combine(operation: bytes, sources: list[bytes | bytearray]) -> bytes:
    """Apply a BITOP operation, named in lower case. Short sources are padded with zeros."""
    size = max([len(source) for source in sources])
    pieces: list[bytes] = []
    for start in range(0, size, _PIECE):
        length = min(_PIECE, size - start)
        numbers = [int.from_bytes(source[start : start + length], "little") for source in sources]
        pieces.append(_combine_numbers(operation, numbers, length * 8).to_bytes(length, "little"))
    return b"".join(pieces)


def _combine_numbers(operation: bytes, numbers: list[int], width: int) -> int:
    first = numbers[0]
    if operation == b"not":
        return first ^ ((1 << width) - 1)
    if operation == b"and":
        for number in numbers[1:]:
            first &= number
        return first
    if operation == b"xor":
        for number in numbers[1:]:
            first ^= number
        return first
    if operation == b"one":
        repeated = 0
        for number in numbers[1:]:
            repeated |= first & number
            first |= number
        return first ^ repeated
    others = 0
    for number in numbers[1:]:
        others |= number
    if operation == b"or":
        return first | others
    shared = first & others
    if operation == b"andor":
        return shared
    return (first if operation == b"diff" else others) ^ shared
