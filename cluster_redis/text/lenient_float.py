"""Doubles where Redis only asks that C's strtod leave nothing over: score ranges and SORT."""

from cluster_redis.text.numbers import DECIMAL, to_float


def to_lenient_float(raw: bytes, may_overflow: bool = True) -> float | None:
    """Unlike `to_float`, it skips leading space, stops at a zero byte and reads nothing as 0."""
    value = to_float(raw)
    if value is not None:
        return value
    text = raw.partition(b"\0")[0]
    if not text:
        return 0.0
    text = text.lstrip()
    return float(text) if may_overflow and DECIMAL.fullmatch(text) else to_float(text)
