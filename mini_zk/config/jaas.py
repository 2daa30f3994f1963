"""The users and passwords in a JAAS login file."""

import re
from typing import Final

from servers.core.host import Fatal

_TOKEN: Final = r'//[^\r\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|[{};=]|[^\s{};="]+|"'
_MARKS: Final = ("{", "}", ";", "=", '"', "")


class _Tokens:
    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        found = re.finditer(_TOKEN, text, re.DOTALL)
        self._ahead = [match for match in found if not match[0].startswith(("//", "/*"))][::-1]

    def peek(self) -> str:
        return self._ahead[-1][0] if self._ahead else ""

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.error(f"expected {mark!r}")
        self._ahead.pop()

    def word(self) -> str:
        if self.peek() in _MARKS:
            raise self.error("expected a name or a value")
        if self.peek().startswith("#"):
            raise self.error("a comment begins with //, not #")
        token = self._ahead.pop()[0]
        return re.sub(r"\\(.)", r"\1", token[1:-1]) if token.startswith('"') else token

    def error(self, problem: str) -> Fatal:
        offset = self._ahead[-1].start() if self._ahead else len(self._text)
        number = len(re.findall(r"\r\n?|\n", self._text[:offset])) + 1
        return Fatal(f"{self._source}:{number}: {problem}")


def parse_passwords(text: str, source: str, section: str) -> dict[str, str] | None:
    """The `user_NAME` options of one section, or none if the file has no such section."""
    tokens = _Tokens(text, source)
    passwords: dict[str, str] | None = None
    while tokens.peek():
        wanted = tokens.word() == section
        tokens.expect("{")
        users: dict[str, str] = {}
        while tokens.peek() != "}":
            if wanted and tokens.peek().endswith("Krb5LoginModule"):
                raise tokens.error("Kerberos is not supported; use DigestLoginModule")
            users |= _read_module(tokens)
        tokens.expect("}")
        tokens.expect(";")
        if wanted:
            passwords = users
    return passwords


def _read_module(tokens: _Tokens) -> dict[str, str]:
    tokens.word()  # The class.
    tokens.word()  # Whether it is required.
    users: dict[str, str] = {}
    while tokens.peek() != ";":
        option = tokens.word()
        tokens.expect("=")
        value = tokens.word()
        if option.startswith("user_"):
            users[option.removeprefix("user_")] = value
    tokens.expect(";")
    return users
