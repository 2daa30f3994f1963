"""POSIX extended regular expressions over bytes, run by RE2 so that matching takes linear time."""

import re
from collections.abc import Callable
from typing import Final

from cluster_redis.resp.errors import CommandError

_MAX_REPEAT: Final = 255
_TOKEN: Final = rb"(?s)\\.?|\[\^?\]?(?:\[:.*?:\]|[^]])*\]?|\{[^}]*\}?|."
_RE2_REASONS: Final = {
    "missing )": "Missing ')'",
    "missing ]": "Missing ']'",
    "trailing \\": "Trailing backslash",
    "invalid character class range: [:": "Unknown character class name",
    "invalid character class range": "Invalid character range",
    "bad repetition operator": "Invalid use of repetition operators",
    "invalid repetition size": "Invalid contents of {}",
    "pattern too large": "Out of memory",
}


def _invalid(reason: str) -> CommandError:
    return CommandError(f"ERR invalid regular expression: {reason}")


def compile_regex(pattern: bytes, ignore_case: bool) -> Callable[[bytes], bool]:
    """Returns a test of whether the pattern is found in a text."""
    import re2

    if not pattern:
        raise CommandError("ERR regular expression is empty")
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.case_sensitive = not ignore_case
    options.dot_nl = True
    options.never_capture = True
    options.log_errors = False
    try:
        search = re2.compile(_for_re2(pattern), options).search
    except re2.error as error:
        text = error.args[0].decode("latin-1")
        reasons = [ours for theirs, ours in _RE2_REASONS.items() if text.startswith(theirs)]
        raise _invalid(reasons[0] if reasons else "Invalid regexp") from None
    return lambda text: search(text) is not None


def _for_re2(pattern: bytes) -> bytes:
    pieces: list[bytes] = []
    opened = closed = 0
    for token in re.findall(_TOKEN, pattern):
        at_start = not pieces or pieces[-1] in (b"(", b"|")
        if token == b"(":
            opened += 1
        elif token == b")" and closed < opened:
            closed += 1
        elif token == b")":
            token = rb"\)"
        elif token.startswith(b"\\"):
            token = _escape(token, opened)
        elif token.startswith(b"["):
            token = token.replace(b"\\", b"\\\\")  # POSIX has no escapes inside brackets.
        elif token.startswith(b"{"):
            token = _repeat(token)
        elif at_start and token in (b"*", b"+"):
            token = b"(?:)" + token
        pieces.append(token)
    return b"".join(pieces)


def _escape(token: bytes, groups: int) -> bytes:
    letter = token[1:]
    if letter.isdigit():
        if int(letter) > groups:
            raise _invalid("Invalid back reference")
        raise CommandError("ERR regular expression backreferences are not supported")
    if letter in (b"<", b">"):
        return rb"\b"
    if letter == b"e":
        return rb"\x1b"
    return letter if letter.isalpha() and letter not in b"abBdDfnrsStwWxQE" else token


def _repeat(token: bytes) -> bytes:
    if not token.endswith(b"}"):
        raise _invalid("Missing '}'")
    low, comma, high = token[1:-1].partition(b",")
    if not (low + high).isdigit():
        raise _invalid("Invalid contents of {}")
    if max(int(low or b"0"), int(high or b"0")) > _MAX_REPEAT:
        raise _invalid(f"Maximum repetition in {{}} larger than {_MAX_REPEAT}")
    return b"{%b%b%b}" % (low or b"0", comma, high)
