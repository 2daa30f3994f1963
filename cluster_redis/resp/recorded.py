"""A stream of commands whose bytes are needed as well as their meaning."""

from collections import deque

from cluster_redis.resp.parser import RequestParser


class RecordedStream:
    """Keeps what its parser is fed until `take` asks for it."""

    def __init__(self, accepts_inline: bool) -> None:
        self.parser = RequestParser(accepts_inline=accepts_inline)
        self.taken = 0
        self.received = 0
        self._pieces: deque[bytes] = deque()
        self._skipped = 0  # Of the first piece.

    def feed(self, data: bytes) -> None:
        self.parser.feed(data)
        self._pieces.append(data)
        self.received += len(data)

    def take(self, end: int) -> bytes:
        """The bytes from `taken` up to a position in the stream."""
        wanted = end - self.taken
        self.taken = end
        parts: list[bytes] = []
        while wanted:
            piece = self._pieces[0]
            part = piece[self._skipped : self._skipped + wanted]
            parts.append(part)
            wanted -= len(part)
            self._skipped += len(part)
            if self._skipped == len(piece):
                self._pieces.popleft()
                self._skipped = 0
        return b"".join(parts)
