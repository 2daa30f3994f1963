"""The latest bytes of the replication stream, kept for replicas that reconnect."""

from collections import deque
from typing import Final

_BLOCK_BYTES: Final = 16 << 10


class Backlog:
    """Holds the stream from offset `start` to `end`: at least `limit` bytes, once it has them."""

    def __init__(self, offset: int, limit: int) -> None:
        self.start = offset
        self.end = offset
        self._limit = limit
        self._blocks: deque[bytes] = deque()
        self._open: list[bytes] = []
        self._open_bytes = 0

    def append(self, data: bytes) -> None:
        self.end += len(data)
        self._open.append(data)
        self._open_bytes += len(data)
        if self._open_bytes >= _BLOCK_BYTES:
            self._blocks.append(b"".join(self._open))
            self._open = []
            self._open_bytes = 0
            self._trim()

    def resize(self, limit: int) -> None:
        self._limit = limit
        self._trim()

    def holds(self, offset: int) -> bool:
        return self.start <= offset <= self.end

    def since(self, offset: int) -> bytes:
        """The bytes from an offset that it holds."""
        pieces = [b"".join(self._open)]
        start = self.end - self._open_bytes
        for block in reversed(self._blocks):
            if start <= offset:
                break
            pieces.append(block)
            start -= len(block)
        pieces[-1] = pieces[-1][offset - start :]
        return b"".join(reversed(pieces))

    def _trim(self) -> None:
        blocks = self._blocks
        while blocks and self.end - self.start - len(blocks[0]) >= self._limit:
            self.start += len(blocks.popleft())
        # One huge write must not stay in memory for as long as the stream is quiet.
        excess = self.end - self.start - self._limit
        if blocks and excess > max(self._limit, _BLOCK_BYTES):
            excess = min(excess, len(blocks[0]))
            blocks[0] = blocks[0][excess:]
            self.start += excess
