"""What the keyspace needs from every kind of value."""

from typing import Final, TypeAlias

from mypy_extensions import mypyc_attr

NO_DEADLINE: Final = -1


@mypyc_attr(allow_interpreted_subclasses=True)
class Value:
    """Anything stored under a key, other than a string that is never changed in place."""

    def __init__(self) -> None:
        self.counted_bytes = 0  # What `memory` said when the keyspace last asked.

    def type_name(self) -> bytes:
        """As TYPE reports it."""
        raise NotImplementedError

    def event_class(self) -> int:
        """The class of this type's keyspace notifications, from `keyspace.events`."""
        raise NotImplementedError

    def encoding(self) -> bytes:
        """As OBJECT ENCODING reports it."""
        raise NotImplementedError

    def length(self) -> int:
        raise NotImplementedError

    def memory(self) -> int:
        """An estimate in bytes. It is asked after every change, so it takes constant time."""
        raise NotImplementedError

    def copy(self) -> "Value":
        raise NotImplementedError

    def is_spent(self) -> bool:
        """Whether the key should go, now that the value has changed."""
        return self.length() == 0

    def next_member_deadline(self) -> int:
        """No later than when the first member expires. Asked after every change."""
        return NO_DEADLINE

    def expire_members(self, now_ms: int, limit: int) -> list[bytes]:
        """Remove and name up to `limit` members whose deadline is before `now_ms`."""
        return []


Stored: TypeAlias = bytes | Value


def type_name_of(value: Stored) -> bytes:
    return b"string" if isinstance(value, bytes) else value.type_name()
