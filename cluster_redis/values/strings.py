"""Strings. A key holds plain `bytes` until a command changes part of its value."""

from typing import Final, final

from cluster_redis.keyspace.events import EVENT_STRING
from cluster_redis.resp.errors import wrong_type
from cluster_redis.text.numbers import to_int
from cluster_redis.values.base import Stored, Value

_LONGEST_EMBEDDED: Final = 41  # Redis keeps a key and a value of this size together in one block.
_BUFFER_OVERHEAD: Final = 112


@final
class StringBuffer(Value):
    """A string that APPEND, SETRANGE and the bit and HyperLogLog commands change in place."""

    def __init__(self, data: bytearray) -> None:
        super().__init__()
        self.data = data

    def type_name(self) -> bytes:
        return b"string"

    def event_class(self) -> int:
        return EVENT_STRING

    def encoding(self) -> bytes:
        return b"raw"

    def length(self) -> int:
        return len(self.data)

    def memory(self) -> int:
        return _BUFFER_OVERHEAD + len(self.data)

    def copy(self) -> "StringBuffer":
        return StringBuffer(bytearray(self.data))

    def is_spent(self) -> bool:
        return False

    def grow_to(self, size: int) -> None:
        """Pad with zeros."""
        if size > len(self.data):
            self.data.extend(bytes(size - len(self.data)))


def is_string(value: Stored) -> bool:
    return isinstance(value, (bytes, StringBuffer))


def string_of(value: Stored) -> bytes:
    """A string's content, copied if it is a buffer. Any other type is refused."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, StringBuffer):
        return bytes(value.data)
    raise wrong_type()


def string_view(value: Stored) -> bytes | bytearray:
    """As `string_of` without the copy, for commands that read a part."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, StringBuffer):
        return value.data
    raise wrong_type()


def encoding_of(value: Stored, key: bytes = b"") -> bytes:
    if not isinstance(value, bytes):
        return value.encoding()
    if to_int(value) is not None:
        return b"int"
    return b"embstr" if len(key) + len(value) <= _LONGEST_EMBEDDED else b"raw"
