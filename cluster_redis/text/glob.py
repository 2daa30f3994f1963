"""Glob patterns: `*`, `?`, `[a-z]`, `[^a]` and backslash escapes."""

from typing import Final

from mypy_extensions import i64

from cluster_redis.resp.errors import CommandError

_STAR: Final = 42
_DASH: Final = 45
_QUESTION: Final = 63
_OPEN: Final = 91
_BACKSLASH: Final = 92
_CLOSE: Final = 93
_CARET: Final = 94
_NO_STAR: Final = -1
_MAX_STARS: Final = 1000
_FREE_STEPS: Final = 4096
_STEPS_PER_BYTE: Final = 64


def is_literal(pattern: bytes) -> bool:
    """Whether the pattern matches itself and nothing else."""
    return not (
        _STAR in pattern or _QUESTION in pattern or _OPEN in pattern or _BACKSLASH in pattern
    )


def glob_match(pattern: bytes, text: bytes, ignore_case: bool = False) -> bool:
    """As in Redis, only the empty pattern matches the empty text; callers treat `*` apart.

    Only the latest star is ever retried, and the retries are rationed, so the time is linear.
    """
    if ignore_case:
        pattern, text = pattern.lower(), text.lower()
    pattern_size: i64 = len(pattern)
    text_size: i64 = len(text)
    if text_size == 0:
        return pattern_size == 0
    at: i64 = 0
    index: i64 = 0
    after_star: i64 = _NO_STAR
    star_end: i64 = 0
    stars: i64 = 0
    steps_left: i64 = _FREE_STEPS + _STEPS_PER_BYTE * text_size
    while index < text_size:
        if steps_left < 0:
            raise _too_complex()
        if at < pattern_size and pattern[at] == _STAR:
            if at != after_star:
                stars += 1
            at += 1
            steps_left -= 1
            if at == pattern_size:
                return True
            if stars > _MAX_STARS:
                return False  # Where Redis gives up.
            after_star = at
            star_end = index
            continue
        following = -(at + 1)
        if at < pattern_size:
            following = _match_byte(pattern, at, text[index], steps_left)
        steps_left -= (following if following > 0 else -following) - at
        if following > 0:
            at = following
            index += 1
        elif after_star == _NO_STAR:
            return False
        else:
            star_end += 1
            index = star_end
            at = after_star
    while at < pattern_size and pattern[at] == _STAR:
        at += 1
        steps_left -= 1
        if steps_left < 0:
            raise _too_complex()
    return at == pattern_size


def _too_complex() -> CommandError:
    return CommandError("ERR the pattern is too complex")


def standing_match(pattern: bytes, text: bytes) -> bool:
    """For a subscription or a permission, whose complexity is no fault of the current client."""
    try:
        return glob_match(pattern, text)
    except CommandError:
        return False


def _match_byte(pattern: bytes, at: i64, byte: i64, steps_left: i64) -> i64:
    """Where the element at `at` ends, negated if it does not accept `byte`."""
    element: i64 = pattern[at]
    if element == _QUESTION:
        return at + 1
    if element == _OPEN:
        return _match_class(pattern, at + 1, byte, at + steps_left)
    if element == _BACKSLASH and at + 1 < len(pattern):
        at += 1
        element = pattern[at]
    return at + 1 if element == byte else -(at + 1)


def _signed(byte: i64) -> i64:
    """Redis compares the ends of a range as C chars."""
    return byte - 256 if byte > 127 else byte


def _match_class(pattern: bytes, at: i64, byte: i64, furthest: i64) -> i64:
    size: i64 = len(pattern)
    negated = at < size and pattern[at] == _CARET
    if negated:
        at += 1
    found = False
    while at < size:
        if at > furthest:
            raise _too_complex()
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
    return at if found != negated else -at
