"""The recent refusals, as ACL LOG shows them."""

from collections import deque
from itertools import islice
from typing import Final, NamedTuple

from cluster_redis.resp.reply import Reply, map_of

_GROUPING_MS: Final = 60_000
_GROUPING_DEPTH: Final = 10


class Refusal(NamedTuple):
    reason: str  # One of auth, command, key, channel and tls-cert.
    context: str  # One of toplevel, multi and lua.
    subject: bytes
    user_name: bytes


class _Entry:
    def __init__(self, entry_id: int, refusal: Refusal, now_ms: int) -> None:
        self.id = entry_id
        self.refusal = refusal
        self.count = 0
        self.client_info = b""
        self.created_ms = now_ms
        self.updated_ms = now_ms

    def reply(self, now_ms: int) -> Reply:
        return map_of(
            {
                "count": self.count,
                "reason": self.refusal.reason.encode(),
                "context": self.refusal.context.encode(),
                "object": self.refusal.subject,
                "username": self.refusal.user_name,
                "age-seconds": (now_ms - self.updated_ms) / 1000,
                "client-info": self.client_info,
                "entry-id": self.id,
                "timestamp-created": self.created_ms,
                "timestamp-last-updated": self.updated_ms,
            }
        )


class RefusalLog:
    def __init__(self) -> None:
        self.totals: dict[str, int] = {}  # By reason.
        self._entries: deque[_Entry] = deque()  # Newest first.
        self._next_id = 0

    def add(self, refusal: Refusal, client_info: bytes, now_ms: int, max_entries: int) -> None:
        self.totals[refusal.reason] = self.totals.get(refusal.reason, 0) + 1
        entry = self._take_recent(refusal, now_ms)
        if entry is None:
            entry = _Entry(self._next_id, refusal, now_ms)
            self._next_id += 1
        entry.count += 1
        entry.client_info = client_info
        entry.updated_ms = now_ms
        self._entries.appendleft(entry)
        while len(self._entries) > max_entries:
            self._entries.pop()

    def _take_recent(self, refusal: Refusal, now_ms: int) -> _Entry | None:
        for entry in islice(self._entries, _GROUPING_DEPTH):
            if entry.refusal == refusal and abs(now_ms - entry.updated_ms) <= _GROUPING_MS:
                self._entries.remove(entry)
                return entry
        return None

    def latest(self, count: int, now_ms: int) -> list[Reply]:
        return [entry.reply(now_ms) for entry in islice(self._entries, max(count, 0))]

    def clear(self) -> None:
        self._entries.clear()
