"""Bits, sketches, geohashes and doubles: the formats behind the commands."""

import math
import random
import struct

import pytest

from cluster_redis.resp.errors import CommandError
from cluster_redis.text.grisu import format_finite
from cluster_redis.values import bits, geohash, hyperloglog
from tests.redis.harness import seeds


def as_digits(data):
    return "".join(f"{byte:08b}" for byte in data)


@pytest.mark.parametrize("seed", seeds(20))
def test_bit_ranges_agree_with_a_string_of_digits(seed):
    rng = random.Random(seed)
    data = bytearray(rng.choice([0, 255]) for _ in range(3) for _ in range(rng.randint(1, 40)))
    for _ in range(30):
        offset = rng.randrange(len(data) * 8)
        width = rng.randint(1, min(64, len(data) * 8 - offset))
        number, before = rng.getrandbits(width), as_digits(data)
        bits.write_field(data, offset, width, number)
        digits = as_digits(data)
        assert digits == f"{before[:offset]}{number:0{width}b}{before[offset + width :]}"
        assert bits.read_field(data, offset, width) == number
        start, stop = sorted(rng.choices(range(len(digits) + 1), k=2))
        assert bits.count_ones(data, start, stop) == digits.count("1", start, stop)
        for bit in (0, 1):
            assert bits.find_bit(data, bit, start, stop) == digits.find(str(bit), start, stop)


@pytest.mark.parametrize("kind", [bytes, bytearray])
def test_the_bits_of_a_long_string_are_counted_and_left_alone(kind):
    rng = random.Random(1)
    data = kind(rng.randbytes(100_000))
    digits = as_digits(data)
    for _ in range(20):
        start, stop = sorted(rng.choices(range(len(digits) + 1), k=2))
        assert bits.count_ones(data, start, stop) == digits.count("1", start, stop)
    assert as_digits(data) == digits


def test_short_operands_are_padded_with_zeros():
    data = bytearray(300_000)
    bits.flip_bit(data, 2_000_003)
    assert bits.find_bit(data, 1, 5, len(data) * 8) == 2_000_003
    inverse = bits.combine(b"not", [data])
    assert bits.count_ones(inverse, 3, len(data) * 8) == len(data) * 8 - 4
    assert bits.combine(b"or", [data, inverse, b"\x01"]) == b"\xff" * len(data)


@pytest.mark.parametrize("seed", seeds(2))
def test_sparse_and_dense_sketches_agree_and_are_accurate(seed):
    sparse, dense = hyperloglog.empty_sketch(), hyperloglog.empty_sketch()
    hyperloglog.make_dense(dense)
    for count in range(1, 3001):
        element = b"%d-%d" % (seed, count)
        assert hyperloglog.add(sparse, element, 600) == hyperloglog.add(dense, element, 600)
        if count % 100 == 0:
            assert hyperloglog.registers_of(sparse) == hyperloglog.registers_of(dense)
            assert hyperloglog.estimate(sparse) == pytest.approx(count, rel=0.04)
    assert hyperloglog.is_dense(sparse)


def test_a_union_has_the_highest_of_each_register():
    rng = random.Random(0)
    sketches = [bytearray(b"HYLL" + bytes(12) + rng.randbytes(12288)) for _ in range(3)]
    highest = bytes(map(max, *map(hyperloglog.registers_of, sketches)))
    assert hyperloglog.registers_of(hyperloglog.union_of(sketches)) == highest


@pytest.mark.parametrize("runs", [b"", b"\x7f\xfe", b"\x7f\xff\x80", b"\x7f\xff" * 9, b"\x40"])
def test_a_sketch_whose_runs_do_not_add_up_is_refused(runs):
    with pytest.raises(CommandError, match="INVALIDOBJ"):
        hyperloglog.registers_of(hyperloglog.empty_sketch()[:16] + runs)


@pytest.mark.parametrize("seed", seeds(20))
def test_the_ranges_of_an_area_hold_every_point_inside_it(seed):
    rng = random.Random(seed)
    longitude, latitude = rng.uniform(-180, 180), rng.uniform(-70, 70)
    radius_m = 10 ** rng.uniform(1, 5.5)
    area = geohash.Area(longitude, latitude, radius_m, radius_m, seed % 2 == 0)
    reach = radius_m / 100_000
    inside = 0
    for _ in range(200):
        east = (longitude + rng.uniform(-2, 2) * reach + 180) % 360 - 180
        score = geohash.encode(east, latitude + rng.uniform(-reach, reach))
        if area.distance_inside_m(*geohash.decode(float(score))) >= 0:
            inside += 1
            assert any(low <= score < high for low, high in area.score_ranges())
    assert inside > 0


@pytest.mark.parametrize("seed", seeds(2))
def test_a_formatted_double_reads_back_exactly(seed):
    rng = random.Random(seed)
    for _ in range(2000):
        [value] = struct.unpack("d", rng.randbytes(8))
        for number in (value, rng.uniform(-1e3, 1e3), 2.0 ** rng.randint(-1074, 1023)):
            assert not math.isfinite(number) or float(format_finite(number)) == number


@pytest.mark.parametrize(
    "text",
    ["0.1", "-2.5", "1e+300", "5e-324", "0.00003", "1.5e-7", "-157.23260253667831", "1234.5678"],
)
def test_doubles_are_spelt_as_redis_spells_them(text):
    assert format_finite(float(text)) == text.encode()
