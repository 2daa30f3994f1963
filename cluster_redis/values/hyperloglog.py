"""HyperLogLog sketches, in Redis's string format byte for byte.

A 16-byte header (magic, form, cached count) is followed by 16384 registers. The dense form packs
six bits a register, least significant first. The sparse form is a series of runs:

    00nnnnnn            n + 1 zeros
    01nnnnnn nnnnnnnn   n + 1 zeros
    1vvvvvnn            n + 1 registers of value v + 1
"""

from binascii import a2b_base64, b2a_base64
from math import inf, sqrt
from typing import Final

from librt.strings import read_u64_le
from mypy_extensions import i64, u64

from cluster_redis.resp.errors import CommandError

REGISTERS: Final = 16384

_MAGIC: Final = b"HYLL"
_FORM_AT: Final = 4
_DENSE: Final = 0
_SPARSE: Final = 1
_HEADER: Final = 16
_STALE: Final = 0x80  # In the header's last byte: the cached count is out of date.
_DENSE_SIZE: Final = _HEADER + REGISTERS * 6 // 8
_MAX_RANK: Final = 51
_MAX_SPARSE_RANK: Final = 32
_MAX_VALUE_RUN: Final = 4
_MAX_SHORT_ZEROS: Final = 64
_ALPHA: Final = 0.721347520444481703680

# Base64 also cuts bytes into groups of six bits, so read backwards it is the dense form's codec.
_BASE64: Final = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_FROM_BASE64: Final = bytes.maketrans(_BASE64, bytes(range(64)))
_TO_BASE64: Final = bytes.maketrans(bytes(range(64)), _BASE64)

# Compiled `u64` wraps by itself; the mask does the same for the interpreter.
_MASK: Final[u64] = 0xFFFFFFFFFFFFFFFF
_MURMUR_FACTOR: Final[u64] = 0xC6A4A7935BD1E995
_MURMUR_SEED: Final[u64] = 0xADC83B19


def _corrupt() -> CommandError:
    """The runs of a sparse sketch do not add up to its registers."""
    return CommandError("INVALIDOBJ Corrupted HLL object detected")


def empty_sketch() -> bytearray:
    return bytearray(_MAGIC + bytes([_SPARSE]) + bytes(11) + _run(0, REGISTERS))


def is_sketch(data: bytes | bytearray) -> bool:
    if len(data) < _HEADER or not data.startswith(_MAGIC):
        return False
    return data[_FORM_AT] == _SPARSE or (data[_FORM_AT] == _DENSE and len(data) == _DENSE_SIZE)


def is_dense(sketch: bytearray) -> bool:
    return sketch[_FORM_AT] == _DENSE


def cached_count(sketch: bytearray) -> int:
    """The count in the header, or -1 if it is stale."""
    return -1 if sketch[_HEADER - 1] & _STALE else int.from_bytes(sketch[8:_HEADER], "little")


def cache_count(sketch: bytearray, count: int) -> None:
    sketch[8:_HEADER] = count.to_bytes(8, "little")


def mark_stale(sketch: bytearray) -> None:
    sketch[_HEADER - 1] |= _STALE


def add(sketch: bytearray, element: bytes, max_sparse_bytes: int) -> bool:
    """Whether a register rose."""
    bits = _murmur64a(element)
    index = i64(bits & (REGISTERS - 1))
    bits >>= 14
    rank: i64 = 1
    while rank < _MAX_RANK and bits & 1 == 0:
        bits >>= 1
        rank += 1
    return _raise_register(sketch, index, rank, max_sparse_bytes)


def registers_of(sketch: bytearray) -> bytes:
    """One byte a register."""
    if is_dense(sketch):
        return b2a_base64(sketch[: _HEADER - 1 : -1], newline=False).translate(_FROM_BASE64)[::-1]
    registers = bytearray(REGISTERS)
    index: i64 = 0
    position: i64 = _HEADER
    while position < len(sketch):
        value = _run_value(sketch, position)
        stop = index + _run_length(sketch, position)
        if stop > REGISTERS:
            raise _corrupt()
        while value > 0 and index < stop:
            registers[index] = value
            index += 1
        index = stop
        position += _run_size(sketch, position)
    if index != REGISTERS:
        raise _corrupt()
    return bytes(registers)


def union_of(sketches: list[bytearray]) -> bytes:
    """The highest value of each register."""
    # The registers are compared all at once as lanes of one integer, whose top bits are spare.
    spare = int.from_bytes(b"\x80" * REGISTERS)
    highest = 0
    for sketch in sketches:
        other = int.from_bytes(registers_of(sketch))
        no_borrow = ((highest | spare) - other) & spare
        keep = no_borrow - (no_borrow >> 7)
        highest = other ^ ((highest ^ other) & keep)
    return highest.to_bytes(REGISTERS)


def absorb(sketch: bytearray, registers: bytes, dense: bool, max_sparse_bytes: int) -> None:
    """Raise the sketch to `registers`, which are nowhere lower than its own."""
    if dense:
        _pack_dense(sketch, registers)
    else:
        for index in range(REGISTERS):
            if registers[index] > 0:
                _raise_register(sketch, index, registers[index], max_sparse_bytes)
    mark_stale(sketch)


def make_dense(sketch: bytearray) -> None:
    _pack_dense(sketch, registers_of(sketch))


def describe_runs(sketch: bytearray) -> bytes:
    """A sparse sketch's runs as text."""
    words: list[bytes] = []
    position: i64 = _HEADER
    while position < len(sketch):
        value = _run_value(sketch, position)
        length = _run_length(sketch, position)
        size = _run_size(sketch, position)
        if value > 0:
            words.append(b"v:%d,%d" % (value, length))
        else:
            words.append((b"z:%d" if size == 1 else b"Z:%d") % length)
        position += size
    return b" ".join(words)


def estimate(registers: bytes) -> int:
    """Otmar Ertl's estimator, from "New cardinality estimation algorithms for HyperLogLog"."""
    histogram = [0] * 64
    counted = 0
    value = 0
    while counted < REGISTERS:
        histogram[value] = registers.count(value)
        counted += histogram[value]
        value += 1
    size = float(REGISTERS)
    total = size * _tau((size - histogram[_MAX_RANK]) / size)
    for rank in range(_MAX_RANK - 1, 0, -1):
        total = (total + histogram[rank]) * 0.5
    total += size * _sigma(histogram[0] / size)
    limit = 2**63 - 1  # Only a forged sketch gets here.
    return limit if total == 0.0 else min(int(_ALPHA * size * size / total + 0.5), limit)


def _sigma(x: float) -> float:
    if x == 1.0:
        return inf
    weight = 1.0
    total = x
    previous = -1.0
    while total != previous:
        previous = total
        x *= x
        total += x * weight
        weight += weight
    return total


def _tau(x: float) -> float:
    if x == 0.0 or x == 1.0:
        return 0.0
    weight = 1.0
    total = 1.0 - x
    previous = -1.0
    while total != previous:
        previous = total
        x = sqrt(x)
        weight *= 0.5
        total -= (1.0 - x) * (1.0 - x) * weight
    return total / 3.0


def _murmur64a(data: bytes) -> u64:
    size: i64 = len(data)
    whole = size & ~7
    state = _MURMUR_SEED ^ (u64(size) * _MURMUR_FACTOR & _MASK)
    position: i64 = 0
    while position < whole:
        word = read_u64_le(data, position) * _MURMUR_FACTOR & _MASK
        word = (word ^ word >> 47) * _MURMUR_FACTOR & _MASK
        state = (state ^ word) * _MURMUR_FACTOR & _MASK
        position += 8
    if whole < size:
        while position < size:
            state ^= u64(data[position]) << u64((position - whole) * 8)
            position += 1
        state = state * _MURMUR_FACTOR & _MASK
    state = (state ^ state >> 47) * _MURMUR_FACTOR & _MASK
    return state ^ state >> 47


def _pack_dense(sketch: bytearray, registers: bytes) -> None:
    sketch[_FORM_AT] = _DENSE
    sketch[_HEADER:] = a2b_base64(registers[::-1].translate(_TO_BASE64))[::-1]


def _raise_register(sketch: bytearray, index: i64, rank: i64, max_sparse_bytes: int) -> bool:
    if is_dense(sketch):
        return _raise_dense(sketch, index, rank)
    return _raise_sparse(sketch, index, rank, max_sparse_bytes)


def _raise_dense(sketch: bytearray, index: i64, rank: i64) -> bool:
    position = _HEADER + (index * 6 >> 3)
    shift = index * 6 & 7
    straddles = shift > 2
    window: i64 = sketch[position]
    if straddles:
        window |= i64(sketch[position + 1]) << 8
    if window >> shift & 63 >= rank:
        return False
    window = window & ~(63 << shift) | rank << shift
    sketch[position] = window & 0xFF
    if straddles:
        sketch[position + 1] = window >> 8
    return True


def _raise_sparse(sketch: bytearray, index: i64, rank: i64, max_sparse_bytes: int) -> bool:
    end: i64 = len(sketch)
    previous: i64 = _HEADER
    position: i64 = _HEADER
    before = index  # How many registers of the run at `position` precede ours.
    while True:
        if position >= end:
            raise _corrupt()
        length = _run_length(sketch, position)
        if before < length:
            break
        before -= length
        previous = position
        position += _run_size(sketch, position)

    value = _run_value(sketch, position)
    if value >= rank:
        return False
    if rank <= _MAX_SPARSE_RANK:
        runs = _run(value, before) + _run(rank, 1) + _run(value, length - before - 1)
        size = _run_size(sketch, position)
        growth = len(runs) - size
        if growth <= 0 or int(end + growth) <= max_sparse_bytes:
            sketch[position : position + size] = runs
            _join_runs(sketch, previous)
            return True
    make_dense(sketch)
    return _raise_dense(sketch, index, rank)


def _join_runs(sketch: bytearray, position: i64) -> None:
    """Join equal neighbours among the five runs that one change can touch."""
    for _ in range(5):
        if position + 1 >= len(sketch):
            return
        value = _run_value(sketch, position)
        if value > 0 and value == _run_value(sketch, position + 1):
            length = _run_length(sketch, position) + _run_length(sketch, position + 1)
            if length <= _MAX_VALUE_RUN:
                sketch[position : position + 2] = _run(value, length)
                continue
        position += _run_size(sketch, position)


def _run(value: i64, length: i64) -> bytes:
    if length == 0:
        return b""
    if value > 0:
        return bytes([0x80 | (value - 1) << 2 | (length - 1)])
    if length <= _MAX_SHORT_ZEROS:
        return bytes([length - 1])
    return bytes([0x40 | (length - 1) >> 8, (length - 1) & 0xFF])


def _run_value(sketch: bytearray, position: i64) -> i64:
    code: i64 = sketch[position]
    return (code >> 2 & 31) + 1 if code >= 0x80 else 0


def _run_length(sketch: bytearray, position: i64) -> i64:
    code: i64 = sketch[position]
    if code >= 0x80:
        return (code & 3) + 1
    if code < 0x40:
        return code + 1
    low: i64 = sketch[position + 1] if position + 1 < len(sketch) else 0
    return ((code & 63) << 8 | low) + 1


def _run_size(sketch: bytearray, position: i64) -> i64:
    return 2 if sketch[position] >> 6 == 1 else 1
