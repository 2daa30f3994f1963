"""What a command answers, before a protocol version gives it a form.

`bytes` and `str` are bulk strings, `None` is the null bulk, and `int`, `float`, `bool` and `list`
are what RESP3 calls them. A reply may be encoded after later commands of a transaction or script
have run, so it must not share a list with stored data.
"""

from collections.abc import Mapping, Sequence
from typing import Final, TypeAlias, final


class Shape:
    """A reply that no built-in type stands for."""


Reply: TypeAlias = bytes | int | float | Shape | Sequence["Reply"] | None


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    """Any bytes as a string that `to_bytes` turns back into the same bytes."""
    return data.decode("utf-8", "surrogateescape")


_ONE_LINE: Final = bytes.maketrans(b"\r\n", b"  ")


@final
class Status(Shape):
    def __init__(self, text: bytes) -> None:
        self.text = text.translate(_ONE_LINE)
        self.wire = b"+" + self.text + b"\r\n"


class Error(Shape):
    """A message that starts with its code, such as `ERR`."""

    def __init__(self, message: str | bytes, counted: bool = False) -> None:
        self.counted = counted  # A script is passing on an error that INFO has counted already.
        data = to_bytes(message) if isinstance(message, str) else message
        self.message = data.translate(_ONE_LINE)

    def code(self) -> bytes:
        code, space, _ = self.message[:32].partition(b" ")
        return code if space else b"ERR"


@final
class Map(Shape):
    """Keys and values in turn. RESP2: a flat array."""

    def __init__(self, items: Sequence[Reply]) -> None:
        self.items = items


@final
class Pairs(Shape):
    """Firsts and seconds in turn. RESP2: a flat array. RESP3: an array of two-item arrays."""

    def __init__(self, items: Sequence[Reply]) -> None:
        self.items = items


@final
class Set(Shape):
    def __init__(self, items: Sequence[Reply]) -> None:
        self.items = items


@final
class Push(Shape):
    def __init__(self, items: Sequence[Reply]) -> None:
        self.items = items


@final
class Several(Shape):
    """Any number of whole replies to one command, as SUBSCRIBE gives."""

    def __init__(self, items: Sequence[Reply]) -> None:
        self.items = items


@final
class Verbatim(Shape):
    def __init__(self, text: bytes, kind: bytes = b"txt") -> None:
        self.text = text
        self.kind = kind


@final
class BigNumber(Shape):
    def __init__(self, digits: bytes) -> None:
        self.digits = digits


@final
class Double(Shape):
    """A double that is already formatted, for commands with a number format of their own."""

    def __init__(self, text: bytes) -> None:
        self.text = text


@final
class Attributed(Shape):
    """A reply with RESP3 attributes (keys and values in turn), which RESP2 leaves out."""

    def __init__(self, attributes: Sequence[Reply], reply: Reply) -> None:
        self.attributes = attributes
        self.reply = reply


@final
class Encoded(Shape):
    """Bytes that are sent as they are, so that one message can go to many clients."""

    def __init__(self, wire: bytes) -> None:
        self.wire = wire


@final
class NullArray(Shape):
    """RESP2's `*-1`."""


OK: Final = Status(b"OK")
NULL_ARRAY: Final = NullArray()
NO_REPLY: Final = Several([])


def map_of(fields: Mapping[str, Reply]) -> Map:
    items: list[Reply] = []
    for name, value in fields.items():
        items.append(to_bytes(name))
        items.append(value)
    return Map(items)


def help_lines(container: str, lines: Sequence[str]) -> Reply:
    """The answer to a container's HELP subcommand, with the usual first and last lines."""
    head = f"{container} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"
    return [Status(to_bytes(line)) for line in [head, *lines, "HELP", "    Print this help."]]
