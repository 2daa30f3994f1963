"""How each kind of value is read from words and shown again."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from os import fsdecode, fsencode
from typing import Final, Generic, TypeVar

from cluster_redis.config import events
from cluster_redis.config.settings import BufferLimit, ConfigError

T = TypeVar("T")

INT_MAX: Final = 2**31 - 1
LONG_MAX: Final = 2**63 - 1
_UNITS: Final = {"": 1, "b": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_BINARY_UNITS: Final = {"gb": 1 << 30, "mb": 1 << 20, "kb": 1 << 10}


def _integer(word: str) -> int | None:
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", word) and -LONG_MAX - 1 <= int(word) <= LONG_MAX:
        return int(word)
    return None


def memory_size(word: str) -> int | None:
    """The bytes meant by a size such as "100mb"."""
    match = re.fullmatch(r"([0-9]{1,20})([kmg]?b?)", word.lower())
    return int(match[1]) * (_UNITS | _BINARY_UNITS)[match[2]] if match else None


class Kind(ABC, Generic[T]):
    many_words = False

    @abstractmethod
    def parse(self, words: list[str], current: T) -> T:
        """The value that `words` give, or `ConfigError`. Unless `many_words`, there is one."""

    def show(self, value: T) -> str:
        """The value as CONFIG GET gives it."""
        return str(value)

    def lines(self, value: T) -> list[list[str]]:
        """The words of each line that states the value in a file."""
        shown = self.show(value)
        return [shown.split() or [""]] if self.many_words else [[shown]]


class YesNo(Kind[bool]):
    def parse(self, words: list[str], current: bool) -> bool:
        if words[0].lower() not in ("yes", "no"):
            raise ConfigError("argument must be 'yes' or 'no'")
        return words[0].lower() == "yes"

    def show(self, value: bool) -> str:
        return "yes" if value else "no"


class Integer(Kind[int]):
    def __init__(self, low: int = 0, high: int = INT_MAX) -> None:
        self._low = low
        self._high = high

    def parse(self, words: list[str], current: int) -> int:
        return self._bounded(_integer(words[0]), "argument couldn't be parsed into an integer")

    def _bounded(self, value: int | None, unreadable: str) -> int:
        if value is None:
            raise ConfigError(unreadable)
        if not self._low <= value <= self._high:
            raise ConfigError(f"argument must be between {self._low} and {self._high} inclusive")
        return value


class Hertz(Integer):
    def parse(self, words: list[str], current: int) -> int:
        return min(max(super().parse(words, current), 1), 500)


class PowerOfTwo(Integer):
    def parse(self, words: list[str], current: int) -> int:
        value = super().parse(words, current)
        if value.bit_count() != 1:
            raise ConfigError("array-slice-size must be a power of two")
        return value


class Permissions(Kind[int]):
    def parse(self, words: list[str], current: int) -> int:
        if not re.fullmatch(r"[0-7]{1,20}", words[0]):
            raise ConfigError("argument couldn't be parsed as an octal number")
        if int(words[0], 8) > 0o777:
            raise ConfigError("argument must be between 0 and 777 inclusive")
        return int(words[0], 8)

    def show(self, value: int) -> str:
        return f"{value:o}"


def _with_unit(size: int) -> str:
    for unit, factor in _BINARY_UNITS.items():
        if size and size % factor == 0:
            return f"{size // factor}{unit}"
    return str(size)


class Memory(Integer):
    def __init__(self, low: int = 0, high: int = LONG_MAX) -> None:
        super().__init__(low, high)

    def parse(self, words: list[str], current: int) -> int:
        return self._bounded(memory_size(words[0]), "argument must be a memory value")

    def lines(self, value: int) -> list[list[str]]:
        return [[self.show(value) if value < 0 else _with_unit(value)]]


class MemoryOrPercent(Memory):
    """A percentage is held as a negative number."""

    def parse(self, words: list[str], current: int) -> int:
        percent = _integer(words[0][:-1]) if words[0].endswith("%") else None
        if percent is None or percent < 0:
            size = memory_size(words[0])
            return self._bounded(size, "argument must be a memory or percent value")
        if percent > 100:
            raise ConfigError("percentage argument must be less or equal to 100")
        return -percent

    def show(self, value: int) -> str:
        return f"{-value}%" if value < 0 else str(value)


class Text(Kind[str]):
    def __init__(self, check: Callable[[str], None] | None = None) -> None:
        self._check = check

    def parse(self, words: list[str], current: str) -> str:
        if "\0" in words[0]:
            raise ConfigError("argument can't contain a null byte")
        if self._check is not None:
            self._check(words[0])
        return words[0]


class Binary(Kind[bytes]):
    def parse(self, words: list[str], current: bytes) -> bytes:
        return fsencode(words[0])

    def show(self, value: bytes) -> str:
        return fsdecode(value)


def _choose(word: str, choices: list[str]) -> str:
    for choice in choices:
        if choice.lower() == word.lower():
            return choice
    raise ConfigError(f"argument(s) must be one of the following: {', '.join(choices)}")


class Choice(Kind[str]):
    def __init__(self, choices: str) -> None:
        self._choices = choices.split()

    def parse(self, words: list[str], current: str) -> str:
        return _choose(words[0], self._choices)


class ShutdownOptions(Kind[list[str]]):
    many_words = True

    def parse(self, words: list[str], current: list[str]) -> list[str]:
        options = ["save", "nosave", "now", "force"]
        chosen = {_choose(word, ["default", *options]) for word in words or [""]}
        if {"save", "nosave"} <= chosen:
            raise ConfigError("shutdown options SAVE and NOSAVE can't be used simultaneously")
        return [option for option in options if option in chosen]

    def show(self, value: list[str]) -> str:
        return " ".join(value) or "default"


class SlotStatistics(Kind[list[str]]):
    many_words = True

    def parse(self, words: list[str], current: list[str]) -> list[str]:
        metrics = ["cpu", "net", "mem"]
        chosen = {_choose(word, ["no", "yes", *metrics]) for word in words or [""]}
        return [metric for metric in metrics if metric in chosen or "yes" in chosen]

    def show(self, value: list[str]) -> str:
        return "yes" if len(value) == 3 else " ".join(value) or "no"


class Addresses(Kind[list[str]]):
    many_words = True

    def parse(self, words: list[str], current: list[str]) -> list[str]:
        if len(words) > 16:
            raise ConfigError("Too many bind addresses specified.")
        return [address for word in words for address in word.split()]

    def show(self, value: list[str]) -> str:
        return " ".join(value)


class SavePoints(Kind[list[tuple[int, int]]]):
    many_words = True

    def parse(self, words: list[str], current: list[tuple[int, int]]) -> list[tuple[int, int]]:
        if words == [""]:
            return []
        numbers = [number for number in map(_integer, words) if number is not None and number >= 0]
        if len(numbers) != len(words) or len(numbers) % 2 or 0 in numbers[::2]:
            raise ConfigError("Invalid save parameters")
        return list(zip(numbers[::2], numbers[1::2], strict=True))

    def show(self, value: list[tuple[int, int]]) -> str:
        return " ".join(f"{seconds} {changes}" for seconds, changes in value)

    def lines(self, value: list[tuple[int, int]]) -> list[list[str]]:
        return [[str(seconds), str(changes)] for seconds, changes in value] or [[""]]


class Master(Kind[tuple[str, int] | None]):
    many_words = True

    def parse(self, words: list[str], current: tuple[str, int] | None) -> tuple[str, int] | None:
        if len(words) != 2:
            raise ConfigError("wrong number of arguments")
        if [word.lower() for word in words] == ["no", "one"]:
            return None
        port = _integer(words[1])
        if port is None or not 0 <= port <= 65535:
            raise ConfigError("Invalid master port")
        return words[0], port

    def show(self, value: tuple[str, int] | None) -> str:
        return "" if value is None else f"{value[0]} {value[1]}"

    def lines(self, value: tuple[str, int] | None) -> list[list[str]]:
        return [] if value is None else [[value[0], str(value[1])]]


class BufferLimits(Kind[dict[str, BufferLimit]]):
    many_words = True

    def parse(self, words: list[str], current: dict[str, BufferLimit]) -> dict[str, BufferLimit]:
        if len(words) % 4:
            raise ConfigError("Wrong number of arguments in buffer limit configuration.")
        limits = dict(current)
        for at in range(0, len(words), 4):
            name = "slave" if words[at].lower() == "replica" else words[at].lower()
            if name not in limits:
                raise ConfigError("Invalid client class specified in buffer limit configuration.")
            hard, soft = memory_size(words[at + 1]), memory_size(words[at + 2])
            seconds = _integer(words[at + 3])
            if hard is None or soft is None or seconds is None or seconds < 0:
                raise ConfigError(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration."
                )
            limits[name] = BufferLimit(min(hard, LONG_MAX), min(soft, LONG_MAX), seconds)
        return limits

    def show(self, value: dict[str, BufferLimit]) -> str:
        return " ".join(f"{name} {hard} {soft} {s}" for name, (hard, soft, s) in value.items())

    def lines(self, value: dict[str, BufferLimit]) -> list[list[str]]:
        return [
            [name.replace("slave", "replica"), _with_unit(hard), _with_unit(soft), str(seconds)]
            for name, (hard, soft, seconds) in value.items()
        ]


class Percentiles(Kind[list[float]]):
    many_words = True

    def parse(self, words: list[str], current: list[float]) -> list[float]:
        try:
            values = [float(word) for word in words if word]
        except ValueError:
            raise ConfigError("Invalid latency-tracking-info-percentiles parameters") from None
        if not all(0 <= value <= 100 for value in values):
            raise ConfigError(
                "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
            )
        return values

    def show(self, value: list[float]) -> str:
        return " ".join(f"{number:f}".rstrip("0").rstrip(".") for number in value)


class OomScores(Kind[str]):
    many_words = True

    def parse(self, words: list[str], current: str) -> str:
        if len(words) != 3:
            raise ConfigError("wrong number of arguments")
        if not all(score is not None and abs(score) <= 2000 for score in map(_integer, words)):
            raise ConfigError(
                "Invalid oom-score-adj-values, elements must be between -2000 and 2000."
            )
        return " ".join(words)


class EventClasses(Kind[int]):
    def parse(self, words: list[str], current: int) -> int:
        letters = {"A": events.ALL} | events.CLASS_LETTERS | events.OTHER_LETTERS
        bits = 0
        for letter in words[0]:
            if letter not in letters:
                raise ConfigError("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")
            bits |= letters[letter]
        return bits

    def show(self, value: int) -> str:
        if value & events.ALL == events.ALL:
            return "A" + self._letters(value, events.OTHER_LETTERS)
        return self._letters(value, events.CLASS_LETTERS | events.OTHER_LETTERS)

    def lines(self, value: int) -> list[list[str]]:
        # Beside "A", CONFIG GET leaves out classes that "A" does not imply. A file must keep them.
        shown = self.show(value)
        return [[shown + self._letters(value & ~self.parse([shown], 0), events.CLASS_LETTERS)]]

    @staticmethod
    def _letters(value: int, letters: dict[str, int]) -> str:
        return "".join(letter for letter, bit in letters.items() if value & bit)
