"""The two ends of a range in a sorted set: ranks, scores or members."""

from typing import Final, final

from cluster_redis.commands.collection_tools import span_of
from cluster_redis.resp.errors import CommandError
from cluster_redis.text.numbers import DECIMAL, parse_float, parse_int, to_float
from cluster_redis.values.sorted_sets import SortedSetValue

BY_RANK: Final = 0
BY_SCORE: Final = 1
BY_LEX: Final = 2


class Bounds:
    def ranks(self, zset: SortedSetValue, reverse: bool) -> tuple[int, int]:
        """The ascending ranks `start` to `stop - 1` that lie inside. `stop` is never lower."""
        raise NotImplementedError


@final
class _RankBounds(Bounds):
    def __init__(self, first: bytes, last: bytes) -> None:
        self._first = parse_int(first)
        self._last = parse_int(last)

    def ranks(self, zset: SortedSetValue, reverse: bool) -> tuple[int, int]:
        length = zset.length()
        start, stop = span_of(self._first, self._last, length)
        return (length - stop, length - start) if reverse else (start, stop)


@final
class _ScoreBounds(Bounds):
    def __init__(self, low: bytes, high: bytes) -> None:
        self._low_is_open = low.startswith(b"(")
        self._high_is_open = high.startswith(b"(")
        self._low = _parse_score(low[1:] if self._low_is_open else low)
        self._high = _parse_score(high[1:] if self._high_is_open else high)

    def ranks(self, zset: SortedSetValue, reverse: bool) -> tuple[int, int]:
        start = zset.ranking.count_scores_below(self._low, self._low_is_open)
        stop = zset.ranking.count_scores_below(self._high, not self._high_is_open)
        return start, max(start, stop)


@final
class _LexBounds(Bounds):
    def __init__(self, low: bytes, high: bytes) -> None:
        for edge in (low, high):
            if edge not in (b"-", b"+") and not edge.startswith((b"(", b"[")):
                raise CommandError("ERR min or max not valid string range item")
        self._low = low
        self._high = high

    def ranks(self, zset: SortedSetValue, reverse: bool) -> tuple[int, int]:
        start = _count_below(zset, self._low, self._low.startswith(b"("))
        stop = _count_below(zset, self._high, self._high.startswith(b"["))
        return start, max(start, stop)


def _parse_score(raw: bytes) -> float:
    score = to_float(raw)
    if score is not None:
        return score
    # Unlike a score, a bound may overflow, be empty, start with space or end at a zero byte.
    text = raw.partition(b"\0")[0].lstrip() if raw[:1].strip(b"\0") else b"0"
    if DECIMAL.fullmatch(text):
        return float(text)
    return parse_float(text, "ERR min or max is not a float")


def _count_below(zset: SortedSetValue, edge: bytes, or_equal: bool) -> int:
    if edge == b"-":
        return 0
    if edge == b"+":
        return zset.length()
    return zset.ranking.count_members_below(edge[1:], or_equal)


def parse_bounds(by: int, low: bytes, high: bytes) -> Bounds:
    if by == BY_RANK:
        return _RankBounds(low, high)
    return _ScoreBounds(low, high) if by == BY_SCORE else _LexBounds(low, high)
