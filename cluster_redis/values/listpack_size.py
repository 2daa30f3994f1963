"""The bytes that items would take in a listpack, by which Redis picks encodings and fills nodes."""

from typing import Final

from mypy_extensions import i64

from cluster_redis.text.numbers import to_int

_NINE: Final = 57


def packed_size(item: bytes) -> i64:
    size: i64 = len(item)
    if 0 < size <= 20 and item[size - 1] <= _NINE:
        number = to_int(item)
        if number is not None:
            return packed_integer_size(number)
    size += 1 if size < 64 else 2 if size < 4096 else 5
    return size + (1 if size < 128 else 2 if size < 16383 else 3)


def packed_integer_size(number: int) -> i64:
    if 0 <= number < 128:
        return 2
    magnitude = number if number >= 0 else ~number
    if magnitude < 1 << 15:
        return 3 if magnitude < 1 << 12 else 4
    return 5 if magnitude < 1 << 23 else 6 if magnitude < 1 << 31 else 10


def total_packed_size(items: list[bytes]) -> i64:
    total: i64 = 0
    for item in items:
        total += packed_size(item)
    return total
