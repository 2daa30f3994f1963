"""SORT: the elements of a list, set or sorted set in order, joined with other keys."""

from typing import Final, final

from cluster_redis.commands.collection_tools import store_result
from cluster_redis.commands.hashes.fields import hide_expired
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_SCRIPT
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import (
    ACL_DANGEROUS,
    ACL_LIST,
    ACL_SET,
    ACL_SORTEDSET,
    DENY_OOM,
    READONLY,
    WRITE,
)
from cluster_redis.engine.keyspec import ACCESS, OW, RO, UPDATE, key_at, unknown_keys
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.resp.errors import CommandError, syntax_error, wrong_type
from cluster_redis.resp.reply import Reply
from cluster_redis.resp.size import OVERSIZED, ReplyMeter
from cluster_redis.text.glob import is_literal
from cluster_redis.text.numbers import parse_float, parse_int
from cluster_redis.values.hashes import HashValue
from cluster_redis.values.lists import ListValue, list_of
from cluster_redis.values.sets import SetValue
from cluster_redis.values.sorted_sets import SortedSetValue
from cluster_redis.values.strings import StringBuffer, string_of

_OPERAND_COUNTS: Final = {b"LIMIT": 2, b"BY": 1, b"GET": 1, b"STORE": 1}


@final
class _Pattern:
    """`#` for the element itself, or `key` or `key->field` with a `*` in the key to replace."""

    def __init__(self, text: bytes) -> None:
        self._is_element = text == b"#"
        self._prefix, star, rest = text.partition(b"*")
        self.has_star = star != b""
        self._suffix, _, self._field = rest.partition(b"->")
        if not self._field:
            self._suffix = rest

    def look_up(self, call: Call, element: bytes) -> bytes | None:
        if not self.has_star:
            return element if self._is_element else None
        key = self._prefix + element + self._suffix
        value = call.db.read(key)
        if not self._field:
            return string_of(value) if isinstance(value, bytes | StringBuffer) else None
        if not isinstance(value, HashValue):
            return None
        record = hide_expired(call, key, value, [self._field])
        return None if record is None else record.get(self._field)


@final
class _Options:
    def __init__(self, call: Call, argv: list[bytes], may_store: bool) -> None:
        self.descending = False
        self.as_text = False
        self.sorts = True
        self.by: _Pattern | None = None
        self.gets: list[_Pattern] = []
        self.target: bytes | None = None
        self._offset = 0
        self._count = -1
        at = 2
        while at < len(argv):
            word = argv[at].upper()
            stop = at + 1 + _OPERAND_COUNTS.get(word, 0)
            if stop > len(argv) or (word == b"STORE" and not may_store):
                raise syntax_error()
            self._take(call, argv[1], word, argv[at + 1 : stop])
            at = stop

    def page(self, length: int) -> tuple[int, int]:
        start = min(max(self._offset, 0), length)
        return start, length if self._count < 0 else min(start + self._count, length)

    def _take(self, call: Call, key: bytes, word: bytes, operands: list[bytes]) -> None:
        if word in (b"ASC", b"DESC"):
            self.descending = word == b"DESC"
        elif word == b"ALPHA":
            self.as_text = True
        elif word == b"LIMIT":
            self._offset, self._count = parse_int(operands[0]), parse_int(operands[1])
        elif word == b"STORE":
            self.target = operands[0]
        elif word == b"BY":
            self.by = _Pattern(operands[0])
            if self.by.has_star:
                _require_same_slot(call, key, word, operands[0])
            else:
                self.sorts = False
        elif word == b"GET":
            if operands[0] != b"#":
                _require_same_slot(call, key, word, operands[0])
            self.gets.append(_Pattern(operands[0]))
        else:
            raise syntax_error()


def _require_same_slot(call: Call, key: bytes, option: bytes, pattern: bytes) -> None:
    if not call.config.cluster_enabled:
        return
    opening = pattern.find(b"{")
    closing = pattern.find(b"}", opening + 1)
    deciding = pattern[:closing] if 0 <= opening < closing - 1 else pattern
    if not is_literal(deciding) or key_slot(pattern) != key_slot(key):
        raise CommandError(
            b"ERR %b option of SORT denied in Cluster mode when keys formed by the pattern "
            b"may be in different slots." % option
        )


def _number(text: bytes | None) -> float:
    if text is None:
        return 0.0
    return parse_float(text, "ERR One or more scores can't be converted into double")


def _sort(call: Call, elements: list[bytes], options: _Options) -> None:
    by = options.by
    weights = {
        element: element if by is None else by.look_up(call, element) for element in elements
    }
    if options.as_text:
        whole = options.target is not None
        texts = {element: _text_key(weight, whole) for element, weight in weights.items()}
        elements.sort(key=texts.__getitem__, reverse=options.descending)
        return
    numbers = {element: _number(weight) for element, weight in weights.items()}
    elements.sort()
    elements.sort(key=numbers.__getitem__)
    if options.descending:
        elements.reverse()


def _text_key(text: bytes | None, whole: bool) -> bytes:
    """A missing value comes first. Unless it stores, Redis compares only up to a zero byte."""
    if text is None:
        return b""
    return b"." + (text if whole or 0 not in text else text.partition(b"\0")[0])


def _page_in_stored_order(value: ListValue | SortedSetValue, options: _Options) -> list[bytes]:
    length = value.length()
    start, stop = options.page(length)
    if options.descending:
        start, stop = length - stop, length - start
    if isinstance(value, ListValue):
        page = value.span(start, stop)
    else:
        page = value.ranking.members(start, stop)
    if options.descending:
        page.reverse()
    return page


def _page(call: Call, key: bytes, options: _Options) -> list[bytes]:
    value = call.db.read(key)
    if value is None:
        return []
    if not isinstance(value, ListValue | SetValue | SortedSetValue):
        raise wrong_type()
    if isinstance(value, SortedSetValue):
        value.compact = False  # Redis unpacks it to sort it, and OBJECT ENCODING shows that.
    if not options.sorts and not isinstance(value, SetValue):
        return _page_in_stored_order(value, options)
    elements = value.items() if isinstance(value, ListValue) else value.members()
    # A set's own order may differ on a replica, so it must not reach stored data.
    if options.sorts:
        if isinstance(value, SetValue) and options.target is not None:
            elements.sort()
        _sort(call, elements, options)
    elif options.target is not None or call.client.flags & CLIENT_SCRIPT:
        elements.sort(reverse=options.descending)
    start, stop = options.page(len(elements))
    return elements[start:stop]


def _run(call: Call, argv: list[bytes], may_store: bool) -> Reply:
    options = _Options(call, argv, may_store)
    page = _page(call, argv[1], options)
    gets = options.gets or [_Pattern(b"#")]
    if options.target is None:
        return _joined(call, page, gets)
    found = [pattern.look_up(call, element) or b"" for element in page for pattern in gets]
    return store_result(call, options.target, list_of(found, call.config), b"sortstore")


def _joined(call: Call, page: list[bytes], gets: list[_Pattern]) -> Reply:
    found: list[bytes | None] = []
    meter = ReplyMeter()
    for element in page:
        for pattern in gets:
            text = pattern.look_up(call, element)
            found.append(text)
            meter.add(text)
            if meter.is_over():
                return OVERSIZED
    return found


def sort(call: Call, argv: list[bytes]) -> Reply:
    return _run(call, argv, may_store=True)


def sort_ro(call: Call, argv: list[bytes]) -> Reply:
    return _run(call, argv, may_store=False)


def _sorted_key(argv: list[bytes]) -> list[tuple[int, int]]:
    return [(1, RO | ACCESS)]


def _sorted_and_stored_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    stored: list[tuple[int, int]] = []
    at = 2
    while at + 1 < len(argv):
        word = argv[at].upper()
        if word == b"STORE":
            stored = [(at + 1, OW | UPDATE)]
        at += 1 + _OPERAND_COUNTS.get(word, 0)
    return _sorted_key(argv) + stored


_ACL: Final = ACL_SET | ACL_SORTEDSET | ACL_LIST | ACL_DANGEROUS
_READ: Final = [
    key_at(1, RO | ACCESS),
    unknown_keys(RO | ACCESS, "BY and GET form their keys from the sorted elements."),
]

COMMANDS: Final = [
    Command(
        b"sort",
        sort,
        -2,
        WRITE | DENY_OOM,
        _READ + [unknown_keys(OW | UPDATE, "STORE may stand anywhere among the options.")],
        "Sorts a list, set or sorted set, and may store the result.",
        acl=_ACL,
        group="generic",
        find_keys=_sorted_and_stored_keys,
    ),
    Command(
        b"sort_ro",
        sort_ro,
        -2,
        READONLY,
        _READ,
        "Sorts a list, set or sorted set.",
        acl=_ACL,
        group="generic",
        find_keys=_sorted_key,
    ),
]
