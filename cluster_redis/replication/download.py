"""Takes a snapshot off the master's link, framed by a length or by an end mark."""

from typing import Final

from cluster_redis.persistence.rdb.save import Sink
from cluster_redis.replication.handshake import Lines, SyncFailed
from cluster_redis.resp.reply import to_text
from cluster_redis.text.numbers import to_int

_MARKED: Final = b"$EOF:"
_MARK_BYTES: Final = 40


class Download:
    def __init__(self, sink: Sink) -> None:
        self.size = -1  # Stays so if a mark ends it.
        self.received = 0
        self._sink = sink
        self._lines: Lines | None = Lines()
        self._mark = b""
        self._undecided = b""  # It may be the start of the mark.

    def feed(self, data: bytes) -> bytes | None:
        """Once the snapshot is whole, the bytes that follow it."""
        lines = self._lines
        if lines is not None:
            lines.rest += data
            header = lines.next()
            if header is None:
                return None
            self._read_header(header)
            self._lines = None
            data = lines.rest
        if not self._mark:
            missing = self.size - self.received
            self._pass_on(data[:missing])
            return data[missing:] if self.received == self.size else None
        body, found, rest = (self._undecided + data).partition(self._mark)
        if found:
            self._pass_on(body)
            return rest
        self._undecided = body[-_MARK_BYTES:]
        self._pass_on(body[:-_MARK_BYTES])
        return None

    def _pass_on(self, data: bytes) -> None:
        if data:
            self.received += len(data)
            self._sink(data)

    def _read_header(self, header: bytes) -> None:
        if header.startswith(_MARKED) and len(header) == len(_MARKED) + _MARK_BYTES:
            self._mark = header[len(_MARKED) :]
            return
        size = to_int(header[1:]) if header.startswith(b"$") else None
        if size is None or size < 0:
            raise SyncFailed(f"MASTER aborted replication with: {to_text(header[:200])}")
        self.size = size
