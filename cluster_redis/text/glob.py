"""Glob patterns: `*`, `?`, `[a-z]`, `[^a]` and backslash escapes."""

from typing import Final

from mypy_extensions import i64

_STAR: Final = 42
_DASH: Final = 45
_QUESTION: Final = 63
_OPEN: Final = 91
_BACKSLASH: Final = 92
_CLOSE: Final = 93
_CARET: Final = 94
_NO_MATCH: Final = -1


def is_literal(pattern: bytes) -> bool:
    """Whether the pattern matches itself and nothing else."""
    return not (
        _STAR in pattern or _QUESTION in pattern or _OPEN in pattern or _BACKSLASH in pattern
    )


def glob_match(pattern: bytes, text: bytes, ignore_case: bool = False) -> bool:
    """As in Redis, only the empty pattern matches the empty text; callers treat `*` apart.

    Only the latest star is ever retried, so no pattern takes exponential time.
    """
    if ignore_case:
        pattern, text = pattern.lower(), text.lower()
    pattern_size: i64 = len(pattern)
    text_size: i64 = len(text)
    if text_size == 0:
        return pattern_size == 0
    at: i64 = 0
    index: i64 = 0
    after_star: i64 = _NO_MATCH
    star_end: i64 = 0
    while index < text_size:
        if at < pattern_size and pattern[at] == _STAR:
            at += 1
            if at == pattern_size:
                return True
            after_star = at
            star_end = index
            continue
        at = _match_byte(pattern, at, text[index]) if at < pattern_size else _NO_MATCH
        if at != _NO_MATCH:
            index += 1
        elif after_star == _NO_MATCH:
            return False
        else:
            star_end += 1
            index = star_end
            at = after_star
    while at < pattern_size and pattern[at] == _STAR:
        at += 1
    return at == pattern_size


def _match_byte(pattern: bytes, at: i64, byte: i64) -> i64:
    """Where the pattern goes on, if its element at `at` accepts `byte`."""
    element: i64 = pattern[at]
    if element == _QUESTION:
        return at + 1
    if element == _OPEN:
        return _match_class(pattern, at + 1, byte)
    if element == _BACKSLASH and at + 1 < len(pattern):
        at += 1
        element = pattern[at]
    return at + 1 if element == byte else _NO_MATCH


def _signed(byte: i64) -> i64:
    """Redis compares the ends of a range as C chars."""
    return byte - 256 if byte > 127 else byte


def _match_class(pattern: bytes, at: i64, byte: i64) -> i64:
    size: i64 = len(pattern)
    negated = at < size and pattern[at] == _CARET
    if negated:
        at += 1
    found = False
    while at < size:
        element: i64 = pattern[at]
        at += 1
        if element == _BACKSLASH and at < size:
            found = found or pattern[at] == byte
            at += 1
        elif element == _CLOSE:
            break
        elif at + 1 < size and pattern[at] == _DASH:
            low, high = _signed(element), _signed(pattern[at + 1])
            found = found or min(low, high) <= _signed(byte) <= max(low, high)
            at += 2
        elif element == byte:
            found = True
    return at if found != negated else _NO_MATCH
