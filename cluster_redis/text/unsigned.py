"""Unsigned 64-bit numbers, which Redis reads more leniently than signed ones."""

import re
from typing import Final

from cluster_redis.text.numbers import UINT64_MAX, to_int

_AS_STRTOULL_READS: Final = rb"\s*([+-]?)0*(\d{1,20})"


def to_unsigned(raw: bytes) -> int | None:
    plain = to_int(raw)
    if plain is not None:
        return plain if plain >= 0 else None
    match = re.fullmatch(_AS_STRTOULL_READS, raw)
    if match is None or int(match[2]) > UINT64_MAX:
        return None
    return int(match[1] + match[2]) & UINT64_MAX
