"""Typed access to a Java properties file, where every complaint names the file and line."""

import re
from typing import Final, NamedTuple

import javaproperties

from servers.core.host import Fatal
from servers.core.storage import Disk

MAX_INT: Final = (1 << 31) - 1
_UNREADABLE: Final = r"[\x00-\x08\n-\x1f\ud800-\udfff]"
_FLAGS: Final = {"true": True, "yes": True, "false": False, "no": False}


class Line(NamedTuple):
    key: str
    value: str
    place: str

    def error(self, problem: str) -> Fatal:
        return Fatal(f"{self.place}: {self.key}: {problem}")


def read_text(disk: Disk, path: str) -> str:
    try:
        return disk.read(path).decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise Fatal(f"cannot read {path}: {error.strerror or error}") from None


def parse_lines(text: str, source: str) -> list[Line]:
    if "\0" in text:
        raise Fatal(f"{source}: holds NUL bytes, as UTF-16 does; save it as UTF-8")
    lines: list[Line] = []
    number = 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                line = Line(element.key.strip(), element.value.strip(), f"{source}:{number}")
                if re.search(_UNREADABLE, line.key + line.value):
                    raise line.error(
                        "holds a control character or is not UTF-8; a backslash is \\\\"
                    )
                lines.append(line)
            number += len(re.findall(r"\r\n?|\n", element.source))
    except javaproperties.InvalidUEscapeError as error:
        raise Fatal(f"{source}:{number}: {error}") from None
    return lines


class Properties:
    """Keys match in any letter case, with or without `zookeeper.`. The last line for a key wins."""

    def __init__(self, lines: list[Line], source: str) -> None:
        self.source = source
        self.lines = {line.key.lower().removeprefix("zookeeper."): line for line in lines}
        self.asked: dict[str, str] = {}  # The proper spelling of each key that was looked for.

    def line(self, key: str) -> Line | None:
        self.asked[key.lower()] = key
        return self.lines.get(key.lower())

    def starting_with(self, prefix: str) -> list[Line]:
        keys = [key for key in self.lines if key.startswith(prefix.lower())]
        self.asked.update({key: key for key in keys})
        return [self.lines[key] for key in keys]

    def unread(self) -> dict[str, Line]:
        return {key: line for key, line in self.lines.items() if key not in self.asked}

    def error(self, key: str, problem: str) -> Fatal:
        line = self.line(key)
        return Fatal(f"{self.source}: {key}: {problem}") if line is None else line.error(problem)

    def text(self, key: str, default: str = "") -> str:
        line = self.line(key)
        return default if line is None else line.value

    def literal(self, key: str) -> str:
        """A path or host, where a comment or quotes would otherwise become part of the name."""
        value = self.text(key)
        if re.search(r"\s#|^[\"'].*[\"']$", value):
            raise self.error(key, "quotes and trailing comments count as part of a value")
        return value

    def words(self, key: str) -> list[str]:
        return [word.strip() for word in self.literal(key).split(",") if word.strip()]

    def number(self, key: str, default: int, low: int = 0, high: int = MAX_INT) -> int:
        line = self.line(key)
        if line is None:
            return default
        if re.fullmatch(r"[+-]?[0-9]{1,19}|0[xX][0-9a-fA-F]{1,16}", line.value):
            number = int(line.value, 16 if "x" in line.value.lower() else 10)
            if low <= number <= high:
                return number
        raise line.error(f"expected a whole number from {low} to {high}, not {line.value!r}")

    def flag(self, key: str, default: bool) -> bool:
        line = self.line(key)
        if line is None:
            return default
        if line.value.lower() not in _FLAGS:
            raise line.error(f"expected true or false, not {line.value!r}")
        return _FLAGS[line.value.lower()]

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        """One of `choices`, of which the first is the default."""
        value = self.text(key, choices[0])
        for choice in choices:
            if value.lower() == choice.lower():
                return choice
        raise self.error(key, f"{value!r} is not supported; use {' or '.join(choices)}")
