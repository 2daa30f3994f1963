"""HyperLogLog sketches, in Redis's string format byte for byte.

A 16-byte header (magic, form, cached count) is followed by 16384 registers. The dense form packs
six bits a register, least significant first. The sparse form is a series of runs:

    00nnnnnn            n + 1 zeros
    01nnnnnn nnnnnnnn   n + 1 zeros
    1vvvvvnn            n + 1 registers of value v + 1
"""

from math import inf, sqrt
from typing import Final

from librt.strings import BytesWriter, read_u64_le, write_i64_le
from librt.vecs import vec
from mypy_extensions import i64, u8, u64

from cluster_redis.resp.errors import CommandError

REGISTERS: Final = 16384

_MAGIC: Final = b"HYLL"
_FORM_AT: Final = 4
_DENSE: Final = 0
_SPARSE: Final = 1
_HEADER: Final = 16
_STALE: Final = 0x80  # In the header's last byte: the cached count is out of date.
_DENSE_SIZE: Final = _HEADER + REGISTERS * 6 // 8
_LONGEST_SPARSE: Final = _HEADER + REGISTERS * 2  # No register lies in what a forgery has beyond.
_EMPTY: Final = (_MAGIC + b"\x01").ljust(_HEADER, b"\0") + b"\x7f\xff"
_MAX_RANK: Final = 51
_MAX_SPARSE_RANK: Final = 32
_MAX_VALUE_RUN: Final = 4
_MAX_SHORT_ZEROS: Final = 64
_ALPHA: Final = 0.721347520444481703680

# Six bytes of the dense form are a group of eight registers, which one machine word holds.
_GROUP: Final = 8
_GROUPS: Final = REGISTERS // _GROUP
_GROUP_BYTES: Final = 6
_EVEN_REGISTERS: Final = 0x03F03F03F03F
_ABOVE_EVEN_REGISTERS: Final = 0x040040040040

# Compiled `u64` wraps by itself; the mask does the same for the interpreter.
_MASK: Final[u64] = 0xFFFFFFFFFFFFFFFF
_MURMUR_FACTOR: Final[u64] = 0xC6A4A7935BD1E995
_MURMUR_SEED: Final[u64] = 0xADC83B19


def _corrupt() -> CommandError:
    """The runs of a sparse sketch do not add up to its registers."""
    return CommandError("INVALIDOBJ Corrupted HLL object detected")


def empty_sketch() -> bytearray:
    return bytearray(_EMPTY)


def is_sketch(data: bytearray) -> bool:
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
    dense = bytes(union_of([sketch]))
    registers = BytesWriter()
    for number in range(i64(_GROUPS)):
        group = _group_at(dense, number)
        for within in range(i64(_GROUP)):
            registers.append(u8(group >> 6 * within & 63))
    return registers.getvalue()


def union_of(sketches: list[bytearray]) -> bytearray:
    """A dense sketch with the highest value of each register."""
    dense = [sketch for sketch in sketches if is_dense(sketch)]
    merged = bytes(dense[0]) if dense else _MAGIC.ljust(_DENSE_SIZE, b"\0")
    for sketch in dense[1:]:
        merged = _dense_union(merged, bytes(sketch))
    union = bytearray(merged)
    for sketch in sketches:
        if not is_dense(sketch):
            _raise_to_runs(union, bytes(sketch))
    return union


def absorb(sketch: bytearray, union: bytearray, dense: bool, max_sparse_bytes: int) -> None:
    """Raise the sketch to a union that includes it."""
    if dense:
        _take_registers(sketch, union)
    else:
        own, wanted = bytes(union_of([sketch])), bytes(union)
        for number in range(i64(_GROUPS)):
            group = _group_at(wanted, number)
            rising = group ^ _group_at(own, number)
            for within in range(i64(_GROUP if rising else 0)):
                if rising >> 6 * within & 63:
                    rank = group >> 6 * within & 63
                    _raise_register(sketch, number * _GROUP + within, rank, max_sparse_bytes)
    mark_stale(sketch)


def make_dense(sketch: bytearray) -> None:
    _take_registers(sketch, union_of([sketch]))


def describe_runs(sketch: bytes) -> bytes:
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


def estimate(sketch: bytearray) -> int:
    """Otmar Ertl's estimator, from "New cardinality estimation algorithms for HyperLogLog"."""
    histogram = _histogram(sketch)
    size = float(REGISTERS)
    total = size * _tau((size - int(histogram[_MAX_RANK])) / size)
    for rank in range(_MAX_RANK - 1, 0, -1):
        total = (total + int(histogram[rank])) * 0.5
    total += size * _sigma(int(histogram[0]) / size)
    limit = 2**63 - 1  # Only a forged sketch gets here.
    return limit if total == 0.0 else min(int(_ALPHA * size * size / total + 0.5), limit)


def _histogram(sketch: bytearray) -> vec[i64]:
    """How many registers hold each value."""
    histogram = vec[i64]([0] * 64)
    data = bytes(sketch)
    if is_dense(sketch):
        for number in range(i64(_GROUPS)):
            group = _group_at(data, number)
            while group:
                histogram[group & 63] += 1
                group >>= 6
        histogram[0] = REGISTERS - sum(histogram[1:])  # The loop skips a group's last zeros.
        return histogram
    position: i64 = _HEADER
    _check_runs(data)
    while position < len(data):
        histogram[_run_value(data, position)] += _run_length(data, position)
        position += _run_size(data, position)
    return histogram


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


def _group_at(dense: bytes, number: i64) -> i64:
    """Read together with the two bytes before it, since the last group has none after it."""
    return i64(read_u64_le(dense, _HEADER - 2 + number * _GROUP_BYTES) >> 16)


def _dense_union(first: bytes, second: bytes) -> bytes:
    out = BytesWriter()
    out.write(first[:_HEADER])
    for number in range(i64(_GROUPS)):
        one, other = _group_at(first, number), _group_at(second, number)
        write_i64_le(out, _higher_even(one, other) | _higher_even(one >> 6, other >> 6) << 6)
        out.truncate(_HEADER + (number + 1) * _GROUP_BYTES)
    return out.getvalue()


def _higher_even(one: i64, other: i64) -> i64:
    """The higher of two groups' registers 0, 2, 4 and 6, compared in one subtraction."""
    one &= _EVEN_REGISTERS
    other &= _EVEN_REGISTERS
    # The bit above a register survives where nothing had to be borrowed from it.
    at_least = ((one | _ABOVE_EVEN_REGISTERS) - other) & _ABOVE_EVEN_REGISTERS
    return other ^ ((one ^ other) & (at_least - (at_least >> 6)))


def _take_registers(sketch: bytearray, dense: bytearray) -> None:
    sketch[_FORM_AT] = _DENSE
    sketch[_HEADER:] = dense[_HEADER:]


def _check_runs(sparse: bytes) -> None:
    covered: i64 = 0
    position: i64 = _HEADER
    while position < len(sparse) and covered <= REGISTERS:
        covered += _run_length(sparse, position)
        position += _run_size(sparse, position)
    if covered != REGISTERS:
        raise _corrupt()


def _raise_to_runs(dense: bytearray, sparse: bytes) -> None:
    _check_runs(sparse)
    index: i64 = 0
    position: i64 = _HEADER
    while position < len(sparse):
        value = _run_value(sparse, position)
        stop = index + _run_length(sparse, position)
        while value > 0 and index < stop:
            _raise_dense(dense, index, value)
            index += 1
        index = stop
        position += _run_size(sparse, position)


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
        window |= sketch[position + 1] << 8
    if window >> shift & 63 >= rank:
        return False
    window = window & ~(63 << shift) | rank << shift
    sketch[position] = window & 0xFF
    if straddles:
        sketch[position + 1] = window >> 8
    return True


def _raise_sparse(sketch: bytearray, index: i64, rank: i64, max_sparse_bytes: int) -> bool:
    end: i64 = len(sketch)
    # Compiled code reads bytes several times faster than a bytearray.
    data = bytes(sketch) if end <= _LONGEST_SPARSE else bytes(sketch[:_LONGEST_SPARSE])
    previous: i64 = _HEADER
    position: i64 = _HEADER
    before = index  # How many registers of the run at `position` precede ours.
    while True:
        if position >= end:
            raise _corrupt()
        length = _run_length(data, position)
        if before < length:
            break
        before -= length
        previous = position
        position += _run_size(data, position)

    value = _run_value(data, position)
    if value >= rank:
        return False
    if rank <= _MAX_SPARSE_RANK:
        runs = BytesWriter()
        _write_run(runs, value, before)
        _write_run(runs, rank, 1)
        _write_run(runs, value, length - before - 1)
        size = _run_size(data, position)
        growth = len(runs) - size
        if growth <= 0 or int(end + growth) <= max_sparse_bytes:
            sketch[position : position + size] = runs.getvalue()
            _join_runs(sketch, previous)
            return True
    make_dense(sketch)
    return _raise_dense(sketch, index, rank)


def _join_runs(sketch: bytearray, position: i64) -> None:
    """Join equal neighbours among the five runs that one change can touch."""
    for _ in range(5):
        if position + 1 >= len(sketch):
            return
        code, following = i64(sketch[position]), i64(sketch[position + 1])
        length = (code & 3) + (following & 3) + 2
        if code >= 0x80 and code >> 2 == following >> 2 and length <= _MAX_VALUE_RUN:
            sketch[position] = code & ~3 | (length - 1)
            del sketch[position + 1]
        else:
            position += 2 if code >> 6 == 1 else 1


def _write_run(out: BytesWriter, value: i64, length: i64) -> None:
    if length == 0:
        return
    if value > 0:
        out.append(u8(0x80 | (value - 1) << 2 | (length - 1)))
    elif length <= _MAX_SHORT_ZEROS:
        out.append(u8(length - 1))
    else:
        out.append(u8(0x40 | (length - 1) >> 8))
        out.append(u8((length - 1) & 0xFF))


def _run_value(sketch: bytes, position: i64) -> i64:
    code: i64 = sketch[position]
    return (code >> 2 & 31) + 1 if code >= 0x80 else 0


def _run_length(sketch: bytes, position: i64) -> i64:
    code: i64 = sketch[position]
    if code >= 0x80:
        return (code & 3) + 1
    if code < 0x40:
        return code + 1
    low: i64 = sketch[position + 1] if position + 1 < len(sketch) else 0
    return ((code & 63) << 8 | low) + 1


def _run_size(sketch: bytes, position: i64) -> i64:
    return 2 if sketch[position] >> 6 == 1 else 1
