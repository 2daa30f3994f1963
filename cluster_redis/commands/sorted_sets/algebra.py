"""Intersections, unions and differences of sorted sets. A plain set's members all score 1."""

from math import isnan
from typing import Final, final

from cluster_redis.commands.collection_tools import parse_limit, store_result
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_SORTEDSET, DENY_OOM, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, OW, RO, UPDATE, counted_keys, key_at
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Pairs, Reply
from cluster_redis.text.numbers import parse_float, parse_int
from cluster_redis.values.algebra import count_common, difference, intersection, smallest_first
from cluster_redis.values.collection import Collection
from cluster_redis.values.sets import SetValue
from cluster_redis.values.sorted_sets import (
    SortedSetValue,
    as_sorted_set,
    in_score_order,
    sorted_set_of,
)

_SUM: Final = 0
_MIN: Final = 1
_MAX: Final = 2
_COUNT: Final = 3
_AGGREGATES: Final = {b"SUM": _SUM, b"MIN": _MIN, b"MAX": _MAX, b"COUNT": _COUNT}

# Which options a command takes.
_WEIGHTED: Final = 1
_WITH_SCORES: Final = 2
_LIMITED: Final = 4


@final
class _Combination:
    """The arguments from `numkeys` on."""

    def __init__(self, call: Call, argv: list[bytes], at: int, allowed: int) -> None:
        count = parse_int(argv[at])
        if count < 1:
            raise CommandError(
                b"ERR at least 1 input key is needed for '%b' command" % argv[0].lower()
            )
        stop = at + 1 + count
        if stop > len(argv):
            raise syntax_error()
        self.operands = [_operand(call, key) for key in argv[at + 1 : stop]]
        self.with_scores = False
        self.limit = 0
        self._weights = [1.0] * count
        self._aggregate = _SUM
        while stop < len(argv):
            stop = self._parse_option(argv, stop, allowed)

    def union(self) -> dict[bytes, float]:
        scores: dict[bytes, float] = {}
        for index in smallest_first(self.operands):
            operand, weight = self.operands[index], self._weights[index]
            for member in operand.members():
                score = _or_zero(self._weighted(operand, member, weight))
                total = scores.get(member)
                scores[member] = score if total is None else self._combined(total, score)
        return scores

    def intersection(self) -> dict[bytes, float]:
        members = intersection(self.operands)
        scores: dict[bytes, float] = {}
        for index in smallest_first(self.operands):
            operand, weight = self.operands[index], self._weights[index]
            for member in members:
                score = self._weighted(operand, member, weight)
                total = scores.get(member)
                scores[member] = _or_zero(score) if total is None else self._combined(total, score)
        return scores

    def difference(self) -> dict[bytes, float]:
        first = self.operands[0]
        return {member: _score(first, member) for member in difference(self.operands)}

    def _weighted(self, operand: Collection, member: bytes, weight: float) -> float:
        return weight if self._aggregate == _COUNT else weight * _score(operand, member)

    def _combined(self, total: float, score: float) -> float:
        if self._aggregate == _MIN:
            return score if score < total else total
        if self._aggregate == _MAX:
            return score if score > total else total
        return _or_zero(total + score)

    def _parse_option(self, argv: list[bytes], at: int, allowed: int) -> int:
        """Returns where the next option starts."""
        word = argv[at].upper()
        count = len(self.operands)
        if word == b"WEIGHTS" and allowed & _WEIGHTED and at + count < len(argv):
            self._weights = [
                parse_float(raw, "ERR weight value is not a float")
                for raw in argv[at + 1 : at + 1 + count]
            ]
            return at + 1 + count
        if word == b"WITHSCORES" and allowed & _WITH_SCORES:
            self.with_scores = True
            return at + 1
        if at + 1 == len(argv):
            raise syntax_error()
        if word == b"AGGREGATE" and allowed & _WEIGHTED and argv[at + 1].upper() in _AGGREGATES:
            self._aggregate = _AGGREGATES[argv[at + 1].upper()]
        elif word == b"LIMIT" and allowed & _LIMITED:
            self.limit = parse_limit(argv[at + 1])
        else:
            raise syntax_error()
        return at + 2


def _operand(call: Call, key: bytes) -> Collection:
    value = call.db.read(key)
    return value if isinstance(value, SetValue) else as_sorted_set(value) or SetValue()


def _score(operand: Collection, member: bytes) -> float:
    return operand.score_of(member) if isinstance(operand, SortedSetValue) else 1.0


def _or_zero(score: float) -> float:
    """Infinity times zero, and the sum of opposite infinities, count as 0."""
    return 0.0 if isnan(score) else score


def _listed(scores: dict[bytes, float], with_scores: bool) -> Reply:
    members = in_score_order(scores)
    if not with_scores:
        return members
    pairs: list[bytes | float] = []
    for member in members:
        pairs.append(member)
        pairs.append(scores[member])
    return Pairs(pairs)


def _stored(call: Call, key: bytes, scores: dict[bytes, float], event: bytes) -> int:
    return store_result(call, key, sorted_set_of(scores, call.config), event)


def zunion(call: Call, argv: list[bytes]) -> Reply:
    combination = _Combination(call, argv, 1, _WEIGHTED | _WITH_SCORES)
    return _listed(combination.union(), combination.with_scores)


def zinter(call: Call, argv: list[bytes]) -> Reply:
    combination = _Combination(call, argv, 1, _WEIGHTED | _WITH_SCORES)
    return _listed(combination.intersection(), combination.with_scores)


def zdiff(call: Call, argv: list[bytes]) -> Reply:
    combination = _Combination(call, argv, 1, _WITH_SCORES)
    return _listed(combination.difference(), combination.with_scores)


def zunionstore(call: Call, argv: list[bytes]) -> Reply:
    return _stored(call, argv[1], _Combination(call, argv, 2, _WEIGHTED).union(), b"zunionstore")


def zinterstore(call: Call, argv: list[bytes]) -> Reply:
    scores = _Combination(call, argv, 2, _WEIGHTED).intersection()
    return _stored(call, argv[1], scores, b"zinterstore")


def zdiffstore(call: Call, argv: list[bytes]) -> Reply:
    return _stored(call, argv[1], _Combination(call, argv, 2, 0).difference(), b"zdiffstore")


def zintercard(call: Call, argv: list[bytes]) -> Reply:
    combination = _Combination(call, argv, 1, _LIMITED)
    return count_common(combination.operands, combination.limit)


_STORES: Final = WRITE | DENY_OOM
_READ: Final = [counted_keys(1, RO | ACCESS)]
_STORED: Final = [key_at(1, OW | UPDATE), counted_keys(2, RO | ACCESS)]

COMMANDS: Final = family(
    "sorted-set",
    ACL_SORTEDSET,
    [
        Command(b"zunion", zunion, -3, READONLY, _READ, "Unites sorted sets."),
        Command(b"zinter", zinter, -3, READONLY, _READ, "Intersects sorted sets."),
        Command(b"zdiff", zdiff, -3, READONLY, _READ, "Subtracts sorted sets."),
        Command(b"zunionstore", zunionstore, -4, _STORES, _STORED, "As ZUNION, into a key."),
        Command(b"zinterstore", zinterstore, -4, _STORES, _STORED, "As ZINTER, into a key."),
        Command(b"zdiffstore", zdiffstore, -4, _STORES, _STORED, "As ZDIFF, into a key."),
        Command(b"zintercard", zintercard, -3, READONLY, _READ, "Counts an intersection."),
    ],
)
