"""Commands that read, count, copy or remove a range of a sorted set."""

from typing import Final, final

from cluster_redis.commands.collection_tools import store_result
from cluster_redis.commands.sorted_sets.bounds import (
    BY_LEX,
    BY_RANK,
    BY_SCORE,
    Bounds,
    parse_bounds,
)
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_SORTEDSET, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, OW, RO, RW, UPDATE, key_at
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Pairs, Reply
from cluster_redis.text.numbers import parse_int
from cluster_redis.values.sorted_sets import SortedSetValue, as_sorted_set, sorted_set_of

_NO_LIMIT: Final = -1


@final
class _Query:
    def __init__(self, by: int, reverse: bool) -> None:
        self.by = by
        self.reverse = reverse
        self.with_scores = False
        self._offset = 0
        self._limit = _NO_LIMIT

    def parse(self, argv: list[bytes], key_position: int, general: bool) -> Bounds:
        """Read `key from to [options]`. Only the `general` commands take REV and BY options."""
        at = key_position + 3
        while at < len(argv):
            word = argv[at].upper()
            if word == b"WITHSCORES" and key_position == 1:
                self.with_scores = True
            elif word == b"LIMIT" and at + 2 < len(argv):
                self._offset, self._limit = parse_int(argv[at + 1]), parse_int(argv[at + 2])
                at += 2
            elif general and word == b"REV" and not self.reverse:
                self.reverse = True
            elif general and word in (b"BYSCORE", b"BYLEX") and self.by == BY_RANK:
                self.by = BY_SCORE if word == b"BYSCORE" else BY_LEX
            else:
                raise syntax_error()
            at += 1
        self._check()
        first, last = argv[key_position + 1], argv[key_position + 2]
        if self.reverse and self.by != BY_RANK:
            first, last = last, first
        return parse_bounds(self.by, first, last)

    def members(self, zset: SortedSetValue, bounds: Bounds) -> list[bytes]:
        start, stop = bounds.ranks(zset, self.reverse)
        if self.by != BY_RANK:
            if self._offset < 0:
                return []
            count = stop - start - self._offset
            if 0 <= self._limit < count:
                count = self._limit
            start = stop - self._offset - count if self.reverse else start + self._offset
            stop = start + count
        members = zset.ranking.members(start, stop)
        if self.reverse:
            members.reverse()
        return members

    def _check(self) -> None:
        if self.by == BY_RANK and self._limit != _NO_LIMIT:
            raise CommandError(
                "ERR syntax error, LIMIT is only supported in combination with either "
                "BYSCORE or BYLEX"
            )
        if self.by == BY_LEX and self.with_scores:
            raise CommandError(
                "ERR syntax error, WITHSCORES not supported in combination with BYLEX"
            )


def _range(call: Call, argv: list[bytes], query: _Query, general: bool = False) -> Reply:
    bounds = query.parse(argv, 1, general)
    zset = as_sorted_set(call.db.read(argv[1]))
    if zset is None:
        return []
    members = query.members(zset, bounds)
    return Pairs(zset.with_scores(members)) if query.with_scores else members


def zrange(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, _Query(BY_RANK, reverse=False), general=True)


def zrevrange(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, _Query(BY_RANK, reverse=True))


def zrangebyscore(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, _Query(BY_SCORE, reverse=False))


def zrevrangebyscore(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, _Query(BY_SCORE, reverse=True))


def zrangebylex(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, _Query(BY_LEX, reverse=False))


def zrevrangebylex(call: Call, argv: list[bytes]) -> Reply:
    return _range(call, argv, _Query(BY_LEX, reverse=True))


def zrangestore(call: Call, argv: list[bytes]) -> Reply:
    query = _Query(BY_RANK, reverse=False)
    bounds = query.parse(argv, 2, general=True)
    zset = as_sorted_set(call.db.read(argv[2])) or SortedSetValue()
    scores = {member: zset.score_of(member) for member in query.members(zset, bounds)}
    return store_result(call, argv[1], sorted_set_of(scores, call.config), b"zrangestore")


def _count(call: Call, argv: list[bytes], by: int) -> int:
    bounds = parse_bounds(by, argv[2], argv[3])
    zset = as_sorted_set(call.db.read(argv[1]))
    if zset is None:
        return 0
    start, stop = bounds.ranks(zset, False)
    return stop - start


def zcount(call: Call, argv: list[bytes]) -> Reply:
    return _count(call, argv, BY_SCORE)


def zlexcount(call: Call, argv: list[bytes]) -> Reply:
    return _count(call, argv, BY_LEX)


def _remove(call: Call, argv: list[bytes], by: int, event: bytes) -> int:
    bounds = parse_bounds(by, argv[2], argv[3])
    zset = as_sorted_set(call.db.for_write(argv[1]))
    if zset is None:
        return 0
    start, stop = bounds.ranks(zset, False)
    if start < stop:
        zset.remove_ranks(start, stop)
        call.changed(argv[1], zset, event, stop - start)
    return stop - start


def zremrangebyrank(call: Call, argv: list[bytes]) -> Reply:
    return _remove(call, argv, BY_RANK, b"zremrangebyrank")


def zremrangebyscore(call: Call, argv: list[bytes]) -> Reply:
    return _remove(call, argv, BY_SCORE, b"zremrangebyscore")


def zremrangebylex(call: Call, argv: list[bytes]) -> Reply:
    return _remove(call, argv, BY_LEX, b"zremrangebylex")


_READ: Final = [key_at(1, RO | ACCESS)]
_CUT: Final = [key_at(1, RW | DELETE)]
_STORED: Final = [key_at(1, OW | UPDATE), key_at(2, RO | ACCESS)]

COMMANDS: Final = family(
    "sorted-set",
    ACL_SORTEDSET,
    [
        Command(b"zrange", zrange, -4, READONLY, _READ, "Reads a range of ranks, scores or names."),
        Command(b"zrevrange", zrevrange, -4, READONLY, _READ, "As ZRANGE with REV."),
        Command(b"zrangebyscore", zrangebyscore, -4, READONLY, _READ, "As ZRANGE with BYSCORE."),
        Command(
            b"zrevrangebyscore", zrevrangebyscore, -4, READONLY, _READ, "As ZRANGE BYSCORE REV."
        ),
        Command(b"zrangebylex", zrangebylex, -4, READONLY, _READ, "As ZRANGE with BYLEX."),
        Command(b"zrevrangebylex", zrevrangebylex, -4, READONLY, _READ, "As ZRANGE BYLEX REV."),
        Command(b"zrangestore", zrangestore, -5, WRITE | DENY_OOM, _STORED, "Copies a range."),
        Command(b"zcount", zcount, 4, READONLY | FAST, _READ, "Counts a range of scores."),
        Command(b"zlexcount", zlexcount, 4, READONLY | FAST, _READ, "Counts a range of names."),
        Command(b"zremrangebyrank", zremrangebyrank, 4, WRITE, _CUT, "Removes a range of ranks."),
        Command(b"zremrangebyscore", zremrangebyscore, 4, WRITE, _CUT, "Removes a score range."),
        Command(b"zremrangebylex", zremrangebylex, 4, WRITE, _CUT, "Removes a range of names."),
    ],
)
