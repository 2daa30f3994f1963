"""Cuts a client's bytes into frames, and stops reading while the client is too far ahead."""

from collections.abc import Callable
from typing import Final

from librt.strings import read_i32_be
from mypy_extensions import i64

from mini_zk.clients.admission import Admission
from mini_zk.clients.client import CLOSING, NEW, OPEN, Client
from mini_zk.clients.pipeline import Pipeline
from mini_zk.clients.roster import Roster
from mini_zk.jute import JuteError, Reader
from servers.core.links import LinkHandler

# No further request is run while this many bytes of answers have not left.
_MAX_UNSENT_BYTES: Final = 1 << 20

# Given a connection's first bytes, returns how many a four-letter word needs: zero if it is none.
# It answers once that many are there.
WordServer = Callable[[Client, bytes], int]


class Connection(LinkHandler):
    def __init__(
        self,
        client: Client,
        roster: Roster,
        admission: Admission,
        pipeline: Pipeline,
        serve_word: WordServer,
        max_frame: int,
    ) -> None:
        self._client = client
        self._roster = roster
        self._admission = admission
        self._pipeline = pipeline
        self._serve_word = serve_word
        self._max_frame: i64 = max_frame
        self._frame = Reader(b"")
        self._pieces: list[bytes] = []  # The start of a frame, joined once it is all there.
        self._missing: i64 = 0
        self._held = b""  # Whole frames that wait, from `_held_at` on.
        self._held_at: i64 = 0

    def on_data(self, data: bytes) -> None:
        self._roster.heard_from(self._client)
        if self._client.resume is not None:
            self._held += data
            return
        if self._pieces:
            self._pieces.append(data)
            self._missing -= len(data)
            if self._missing > 0:
                return
            data = b"".join(self._pieces)
            self._pieces = []
        if not self._consume(data, 0):
            self._client.resume = self._resume
            self._client.link.pause_reading()

    def on_drained(self) -> None:
        self._roster.heard_from(self._client)
        self._client.mark_due()

    def on_close(self, reason: str) -> None:
        self._roster.remove(self._client)

    def _resume(self) -> None:
        data, self._held = self._held, b""
        if self._consume(data, self._held_at):
            self._client.resume = None
            self._client.link.resume_reading()

    def _consume(self, data: bytes, position: i64) -> bool:
        """Take every whole frame, or return false and hold those that must wait."""
        client = self._client
        size: i64 = len(data)
        room: i64 = _MAX_UNSENT_BYTES - client.link.unsent()
        while position < size and client.state < CLOSING:
            end = self._frame_end(data, position)
            if end > size:
                self._pieces.append(data[position:])
                self._missing = end - size
                break
            if client.state >= CLOSING:
                break
            if len(client.out) >= room:
                client.link.notify_when_drained()
            elif self._take(data, position + 4, end):
                client.traffic.received += 1
                self._roster.totals.received += 1
                position = end
                continue
            self._held = data
            self._held_at = position
            return False
        return True

    def _frame_end(self, data: bytes, position: i64) -> i64:
        if len(data) - position < 4:
            return position + 4
        length = i64(read_i32_be(data, position))
        if 0 <= length <= self._max_frame:
            return position + 4 + length
        # Read as a length, any four letters are beyond the largest limit that can be set.
        wanted = self._serve_word(self._client, data) if self._client.state == NEW else 0
        if wanted == 0:
            self._roster.expel(self._client, f"a frame of {length} bytes passes jute.maxbuffer")
        return wanted

    def _take(self, data: bytes, start: i64, end: i64) -> bool:
        client = self._client
        frame = self._frame
        frame.reset(data, start, end)
        taken = True
        try:
            if client.state == OPEN:
                taken = self._pipeline.take(client, frame)
            else:
                taken = client.state == NEW and self._admission.connect(client, frame)
        except JuteError as error:
            self._roster.expel(client, f"a malformed frame: {error}")
        frame.data = b""
        return taken
