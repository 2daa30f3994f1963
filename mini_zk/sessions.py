"""Session ids, passwords and deadlines."""

from collections.abc import Iterable
from typing import Final

NO_OWNER: Final = -1

_PASSWORD_SALT: Final = 0xB3415C00
_JAVA_MULTIPLIER: Final = 0x5DEECE66D
_JAVA_INCREMENT: Final = 0xB
_LOW_48: Final = (1 << 48) - 1
_LOW_56: Final = (1 << 56) - 1
_LOW_64: Final = (1 << 64) - 1


def password_of(session: int) -> bytes:
    """Sixteen bytes of `java.util.Random`, as ZooKeeper derives them, so any member can check."""
    state = (session ^ _PASSWORD_SALT ^ _JAVA_MULTIPLIER) & _LOW_48
    password = b""
    for _ in range(4):
        state = (state * _JAVA_MULTIPLIER + _JAVA_INCREMENT) & _LOW_48
        password += (state >> 16).to_bytes(4, "little")
    return password


def session_text(session: int) -> str:
    return hex(session & _LOW_64)


def signed(session: int) -> int:
    return ((session + (1 << 63)) & _LOW_64) - (1 << 63)


class SessionIds:
    """One byte of server id, five of the start time and two of a counter."""

    def __init__(self, server: int, wall_ms: int) -> None:
        self._prefix = (server & 0xFF) << 56
        self._count = (wall_ms << 16) & _LOW_56

    def skip_past(self, sessions: Iterable[int]) -> None:
        """Avoid ids still in use, which a clock that was set back would hand out again."""
        for session in sessions:
            if session & _LOW_64 & ~_LOW_56 == self._prefix:
                self._count = max(self._count, session & _LOW_56)

    def take(self) -> int:
        self._count += 1
        return signed(self._prefix | self._count & _LOW_56)


class Lease:
    def __init__(self, timeout_ms: int, now_ms: int, owner: int) -> None:
        self.timeout_ms = timeout_ms
        self.deadline_ms = now_ms + timeout_ms
        self.owner = owner  # The server whose connection may write.
        self.closing = False


class Leases:
    """The deadlines that a node enforces: as leader, or for its local sessions."""

    def __init__(self) -> None:
        self.by_session: dict[int, Lease] = {}

    def grant(self, session: int, timeout_ms: int, now_ms: int, owner: int = NO_OWNER) -> None:
        self.by_session[session] = Lease(timeout_ms, now_ms, owner)

    def renew(self, session: int, timeout_ms: int, heard_ms: int) -> Lease | None:
        lease = self.by_session.get(session)
        if lease is None or lease.closing:
            return None
        lease.timeout_ms = timeout_ms
        lease.deadline_ms = heard_ms + timeout_ms
        return lease

    def end(self, session: int) -> bool:
        return self.by_session.pop(session, None) is not None

    def overdue(self, now_ms: int) -> list[int]:
        leases = self.by_session.items()
        return [key for key, lease in leases if lease.deadline_ms < now_ms and not lease.closing]
