"""Commands on single members of a sorted set."""

from math import isnan
from typing import Final

from cluster_redis.commands.collection_tools import parse_picks, random_members, scan_members
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_SORTEDSET, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, RO, RW, UPDATE, key_at
from cluster_redis.resp.errors import CommandError, syntax_error, wrong_arity
from cluster_redis.resp.reply import NULL_ARRAY, Pairs, Reply
from cluster_redis.text.numbers import format_double, format_int, parse_cursor, parse_float
from cluster_redis.values.sorted_sets import SortedSetValue, as_sorted_set

_NX: Final = 1
_XX: Final = 2
_GT: Final = 4
_LT: Final = 8
_CH: Final = 16
_INCR: Final = 32
_ADD_OPTIONS: Final = {b"NX": _NX, b"XX": _XX, b"GT": _GT, b"LT": _LT, b"CH": _CH, b"INCR": _INCR}
_FIRST_LETTER: Final = 65


def _option_of(word: bytes) -> int:
    if len(word) == 0 or word[0] < _FIRST_LETTER:
        return 0
    return _ADD_OPTIONS.get(word.upper(), 0)


def _check_options(options: int, count: int) -> None:
    if options & _NX and options & _XX:
        raise CommandError("ERR XX and NX options at the same time are not compatible")
    if options & (_GT | _LT | _NX) not in (0, _GT, _LT, _NX):
        raise CommandError("ERR GT, LT, and/or NX options at the same time are not compatible")
    if options & _INCR and count > 1:
        raise CommandError("ERR INCR option supports a single increment-element pair")


def _refuses(options: int, old: float, new: float) -> bool:
    return (options & _GT != 0 and new <= old) or (options & _LT != 0 and new >= old)


def _add(call: Call, argv: list[bytes], options: int) -> Reply:
    first = 2
    while first < len(argv) and (option := _option_of(argv[first])):
        options |= option
        first += 1
    count = (len(argv) - first) // 2
    if count == 0 or (len(argv) - first) % 2 == 1:
        raise syntax_error()
    _check_options(options, count)
    scores = [parse_float(argv[at]) for at in range(first, len(argv), 2)]

    key = argv[1]
    zset = as_sorted_set(call.db.for_write(key))
    if zset is None:
        if options & _XX:
            return None if options & _INCR else 0
        zset = SortedSetValue()
        call.db.add(key, zset)
    zset.expect(count, call.config)
    if options & _INCR:
        return _increment(call, key, zset, argv[-1], scores[0], options)

    added = moved = 0
    for index in range(count):
        member, score = argv[first + 2 * index + 1], scores[index]
        old = zset.score(member)
        if old is None:
            if not options & _XX:
                zset.add(member, score, call.config)
                added += 1
        elif score != old and not options & _NX and not _refuses(options, old, score):
            zset.move(member, old, score)
            moved += 1
    if added + moved > 0:
        call.changed(key, zset, b"zadd", added + moved)
    return added + moved if options & _CH else added


def _increment(
    call: Call, key: bytes, zset: SortedSetValue, member: bytes, amount: float, options: int
) -> float | None:
    old = zset.score(member)
    if options & (_XX if old is None else _NX):
        return None
    if old is None:
        score = amount
        zset.add(member, score, call.config)
    else:
        score = old + amount
        if isnan(score):
            raise CommandError("ERR resulting score is not a number (NaN)")
        if _refuses(options, old, score):
            return None
        if score == old:
            return score
        zset.move(member, old, score)
    call.changed(key, zset, b"zincr")
    return score


def zadd(call: Call, argv: list[bytes]) -> Reply:
    return _add(call, argv, 0)


def zincrby(call: Call, argv: list[bytes]) -> Reply:
    return _add(call, argv, _INCR)


def zrem(call: Call, argv: list[bytes]) -> Reply:
    zset = as_sorted_set(call.db.for_write(argv[1]))
    if zset is None:
        return 0
    removed = 0
    for at in range(2, len(argv)):
        if zset.remove(argv[at]):
            removed += 1
    if removed > 0:
        call.changed(argv[1], zset, b"zrem", removed)
    return removed


def zcard(call: Call, argv: list[bytes]) -> Reply:
    zset = as_sorted_set(call.db.read(argv[1]))
    return 0 if zset is None else zset.length()


def zscore(call: Call, argv: list[bytes]) -> Reply:
    zset = as_sorted_set(call.db.read(argv[1]))
    return None if zset is None else zset.score(argv[2])


def zmscore(call: Call, argv: list[bytes]) -> Reply:
    zset = as_sorted_set(call.db.read(argv[1]))
    return [None if zset is None else zset.score(argv[at]) for at in range(2, len(argv))]


def _rank(call: Call, argv: list[bytes], reverse: bool) -> Reply:
    if len(argv) > 4:
        raise wrong_arity(argv[0].lower())
    with_score = len(argv) == 4
    if with_score and argv[3].upper() != b"WITHSCORE":
        raise syntax_error()
    zset = as_sorted_set(call.db.read(argv[1]))
    score = None if zset is None else zset.score(argv[2])
    if zset is None or score is None:
        return NULL_ARRAY if with_score else None
    rank = zset.ranking.rank(score, argv[2])
    if reverse:
        rank = zset.length() - 1 - rank
    return [rank, score] if with_score else rank


def zrank(call: Call, argv: list[bytes]) -> Reply:
    return _rank(call, argv, reverse=False)


def zrevrank(call: Call, argv: list[bytes]) -> Reply:
    return _rank(call, argv, reverse=True)


def zrandmember(call: Call, argv: list[bytes]) -> Reply:
    count = parse_picks(argv, b"WITHSCORES") if len(argv) > 2 else 1
    zset = as_sorted_set(call.db.read(argv[1]))
    if len(argv) == 2:
        return None if zset is None else zset.pick(call.random)
    if zset is None:
        return []
    members = random_members(call, zset, count)
    members.reverse()  # Asked for all, Redis gives the highest first.
    return members if len(argv) == 3 else Pairs(zset.with_scores(members))


def zscan(call: Call, argv: list[bytes]) -> Reply:
    cursor = parse_cursor(argv[2])
    zset = as_sorted_set(call.db.read(argv[1]))
    if zset is None:
        return [b"0", []]
    cursor, members, _ = scan_members(zset, cursor, argv)
    page: list[bytes] = []
    for member in members:
        score = zset.score_of(member)
        page.append(member)
        # Here alone, Redis spells the scores of an unpacked set with all 17 digits.
        is_plain = zset.compact or (abs(score) < 1e17 and score == float(int(score)))
        page.append(format_double(score) if is_plain else b"%.17g" % score)
    return [format_int(cursor), page]


_GROWS: Final = WRITE | DENY_OOM | FAST
_QUICK_READ: Final = READONLY | FAST
_READ: Final = [key_at(1, RO | ACCESS)]
_COUNTED: Final = [key_at(1, RW | ACCESS | UPDATE)]
_RANDOM: Final = "nondeterministic_output"

COMMANDS: Final = family(
    "sorted-set",
    ACL_SORTEDSET,
    [
        Command(b"zadd", zadd, -4, _GROWS, [key_at(1, RW | UPDATE)], "Sets members' scores."),
        Command(b"zincrby", zincrby, 4, _GROWS, _COUNTED, "Adds to a member's score."),
        Command(b"zrem", zrem, -3, WRITE | FAST, [key_at(1, RW | DELETE)], "Removes members."),
        Command(b"zcard", zcard, 2, _QUICK_READ, [key_at(1, RO)], "Counts the members."),
        Command(b"zscore", zscore, 3, _QUICK_READ, _READ, "Reads a member's score."),
        Command(b"zmscore", zmscore, -3, _QUICK_READ, _READ, "Reads several members' scores."),
        Command(b"zrank", zrank, -3, _QUICK_READ, _READ, "Ranks a member, lowest first."),
        Command(b"zrevrank", zrevrank, -3, _QUICK_READ, _READ, "Ranks a member, highest first."),
        Command(b"zrandmember", zrandmember, -2, READONLY, _READ, "Picks members.", tips=_RANDOM),
        Command(b"zscan", zscan, -3, READONLY, _READ, "Pages through the members.", tips=_RANDOM),
    ],
)
