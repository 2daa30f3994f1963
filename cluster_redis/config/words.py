"""Redis's quoting of words on one line, shared by config files, inline commands and MONITOR."""

import re
from typing import Final

_SPACE: Final = re.compile(rb"\s*")
# A quote may open in the middle of a word, but must close at its end.
_WORD: Final = re.compile(
    rb"""([^ \t\r\n"']*+)(?:"((?:[^"\\]++|\\.)*+)"|'((?:\\'|[^'])*+)')?(?=\s|\Z)""", re.DOTALL
)
_ESCAPE: Final = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED: Final = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}
_QUOTED: Final = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0x100))},
    **{raw[0]: "\\" + letter.decode() for letter, raw in _ESCAPED.items()},
    ord("\\"): "\\\\",
    ord('"'): '\\"',
}
_PLAIN: Final = re.compile(rb"[!#-&(-\[\]-~]+")


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _ESCAPED.get(code, code)


def split_words(line: bytes) -> list[bytes] | None:
    """The words of a line, or None if its quotes are unbalanced."""
    words: list[bytes] = []
    position = 0
    while True:
        space = _SPACE.match(line, position)
        assert space is not None
        if space.end() == len(line):
            return words
        match = _WORD.match(line, space.end())
        if match is None:
            return None
        word = match[1]
        if match[2]:
            word += _ESCAPE.sub(_unescape, match[2])
        elif match[3]:
            word += match[3].replace(b"\\'", b"'")
        words.append(word)
        position = match.end()


def quote(word: bytes) -> bytes:
    """The word in double quotes, as printable ASCII."""
    return b'"' + word.decode("latin-1").translate(_QUOTED).encode() + b'"'


def join_words(words: list[bytes]) -> bytes:
    """A line that `split_words` reads back, with quotes only where they are needed."""
    return b" ".join([word if _PLAIN.fullmatch(word) else quote(word) for word in words])
