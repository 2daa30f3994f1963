"""ARSCAN and ARGREP: listing the items of a range, all or those that match."""

from collections.abc import Callable
from typing import Final

from cluster_redis.commands.arrays.access import as_array, index_reply, parse_index
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError, syntax_error, wrong_arity
from cluster_redis.resp.reply import Reply
from cluster_redis.text.glob import glob_match
from cluster_redis.text.numbers import INT64_MAX, parse_int
from cluster_redis.text.regex import compile_regex
from cluster_redis.values.array import SparseArray, Walk

_MAX_PREDICATES: Final = 250
_MAX_REGEX_BYTES: Final = 2048
_LAST: Final = -1


class _Query:
    """With no predicate, every item matches."""

    def __init__(self, with_items: bool) -> None:
        self.predicates: list[Callable[[bytes], bool]] = []
        self.needs_all = True
        self.with_items = with_items
        self.limit = INT64_MAX

    def set_limit(self, raw: bytes) -> None:
        self.limit = parse_int(raw)
        if self.limit <= 0:
            raise CommandError("ERR LIMIT must be positive")

    def _accepts(self, item: bytes) -> bool:
        for predicate in self.predicates:
            if predicate(item) != self.needs_all:
                return not self.needs_all
        return self.needs_all

    def run(self, array: SparseArray, start: int, end: int) -> Reply:
        found: list[Reply] = []
        walk = Walk(array, start, end)
        while batch := walk.batch():
            for index in batch:
                item = array.items[index]
                if self._accepts(item):
                    place = index_reply(index)
                    found.append([place, item] if self.with_items else place)
                    if len(found) == self.limit:
                        return found
        return found


def arscan(call: Call, argv: list[bytes]) -> Reply:
    start = parse_index(argv[2])
    end = parse_index(argv[3])
    query = _Query(with_items=True)
    if len(argv) == 6:
        if argv[4].upper() != b"LIMIT":
            raise syntax_error()
        query.set_limit(argv[5])
    elif len(argv) != 4:
        raise wrong_arity(b"arscan")
    array = as_array(call.db.read(argv[1]))
    return [] if array is None else query.run(array, start, end)


def _predicate(kind: bytes, pattern: bytes, ignore_case: bool) -> Callable[[bytes], bool]:
    if kind == b"RE":
        return compile_regex(pattern, ignore_case)
    wanted = pattern.lower() if ignore_case else pattern
    if kind == b"GLOB":
        return lambda item: glob_match(wanted, item.lower() if ignore_case else item)
    if kind == b"EXACT":
        return lambda item: wanted == (item.lower() if ignore_case else item)
    return lambda item: wanted in (item.lower() if ignore_case else item)


def _check_predicate(kind: bytes, pattern: bytes, earlier: int) -> None:
    if earlier == _MAX_PREDICATES:
        raise CommandError(f"ERR too many predicates, maximum is {_MAX_PREDICATES}")
    if kind == b"RE" and len(pattern) > _MAX_REGEX_BYTES:
        raise CommandError(
            f"ERR regular expression is too long, maximum is {_MAX_REGEX_BYTES} bytes"
        )


def _parse_query(words: list[bytes]) -> _Query:
    query = _Query(with_items=False)
    query.needs_all = False
    patterns: list[tuple[bytes, bytes]] = []
    ignore_case = False
    at = 0
    while at < len(words):
        word = words[at].upper()
        at += 1
        if word in (b"EXACT", b"MATCH", b"GLOB", b"RE") and at < len(words):
            _check_predicate(word, words[at], len(patterns))
            patterns.append((word, words[at]))
            at += 1
        elif word == b"LIMIT" and at < len(words):
            query.set_limit(words[at])
            at += 1
        elif word in (b"AND", b"OR"):
            query.needs_all = word == b"AND"
        elif word == b"WITHVALUES":
            query.with_items = True
        elif word == b"NOCASE":
            ignore_case = True
        else:
            raise syntax_error()
    if not patterns:
        raise syntax_error()
    query.predicates = [_predicate(kind, pattern, ignore_case) for kind, pattern in patterns]
    return query


def _parse_bound(raw: bytes) -> int:
    return 0 if raw == b"-" else _LAST if raw == b"+" else parse_index(raw)


def argrep(call: Call, argv: list[bytes]) -> Reply:
    start = _parse_bound(argv[2])
    end = _parse_bound(argv[3])
    query = _parse_query(argv[4:])
    array = as_array(call.db.read(argv[1]))
    if array is None:
        return []
    last = array.span() - 1
    return query.run(array, last if start == _LAST else start, last if end == _LAST else end)
