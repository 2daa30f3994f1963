"""Requests, as arrays of bulk strings or inline, from bytes that are cut anywhere."""

from typing import Final, final

from librt.strings import read_i64_le
from mypy_extensions import i64

from cluster_redis.config.words import split_words
from cluster_redis.text.numbers import to_int

LARGEST_BULK: Final = 1 << 60
MAX_LINE: Final = 64 * 1024
_MAX_ARGUMENTS: Final = (1 << 31) - 1
_WORD_BYTES: Final = 8
_STRANGER_ARGUMENTS: Final = 10
_STRANGER_BULK: Final = 16384

_CR: Final = 13
_DOLLAR: Final = 36
_STAR: Final = 42
_ZERO: Final = 48
_INCOMPLETE: Final = -1
_INVALID: Final = -2
_NEGATIVE: Final = -3
_NO_WORDS: Final[list[bytes]] = []


class ProtocolError(Exception):
    """The stream cannot be read any further. The message is what follows `Protocol error: `."""


@final
class RequestParser:
    def __init__(self, max_bulk: int = LARGEST_BULK, accepts_inline: bool = True) -> None:
        self.max_bulk: i64 = min(max_bulk, LARGEST_BULK)
        self.unauthenticated = False  # Tight limits apply.
        self.consumed: i64 = 0  # The stream's length up to the end of the latest whole request.
        self._accepts_inline = accepts_inline
        self._buffer = b""
        self._at: i64 = 0
        self._dropped: i64 = 0  # Bytes that came before `_buffer`.
        self._chunks: list[bytes] = []  # Joined to `_buffer` only when that can make progress.
        self._chunk_bytes: i64 = 0
        self._wanted: i64 = 0  # How many bytes `_chunks` must hold for that.
        self._argv: list[bytes] = []
        self._missing: i64 = 0
        self._last_name = b""
        self._last_word: i64 = 0  # That name's bytes and length in one number.

    def feed(self, data: bytes) -> None:
        if self._at == len(self._buffer) and self._chunk_bytes == 0:
            self._dropped += self._at
            self._buffer = data
            self._at = 0
        else:
            self._chunks.append(data)
            self._chunk_bytes += len(data)

    def unparsed(self) -> i64:
        """How many bytes have been fed and not yet returned as a request."""
        return self._dropped + len(self._buffer) + self._chunk_bytes - self.consumed

    def buffered(self) -> i64:
        """As `unparsed`, less the arguments that are already whole."""
        return len(self._buffer) - self._at + self._chunk_bytes

    def arguments(self) -> i64:
        """How many arguments of an unfinished request are whole."""
        return len(self._argv)

    def next(self) -> list[bytes] | None:
        """The next request, or None if more bytes are needed. A blank request has no words."""
        argv = self._parse()
        if argv is None and self._chunk_bytes and self._chunk_bytes >= self._wanted:
            self._buffer = b"".join([self._buffer[self._at :]] + self._chunks)
            self._dropped += self._at
            self._at = self._chunk_bytes = 0
            self._chunks = []
            argv = self._parse()
        if argv is not None:
            self.consumed = self._dropped + self._at
        elif self._at == len(self._buffer):
            self._dropped += self._at
            self._buffer = b""
            self._at = 0
        return argv

    def batch(self, limit: int, ends: list[int] | None = None) -> list[list[bytes]]:
        """Up to `limit` requests. An error waits until those before it have been taken.

        Where each ends in the stream is added to `ends`.
        """
        requests: list[list[bytes]] = []
        try:
            while len(requests) < limit:
                argv = self.next()
                if argv is None:
                    break
                if argv:
                    requests.append(argv)
                    if ends is not None:
                        ends.append(self.consumed)
        except ProtocolError:
            if not requests:
                raise
        return requests

    def _parse(self) -> list[bytes] | None:
        self._wanted = 0
        if self._missing == 0:
            if self._at == len(self._buffer):
                return None
            header = self._at
            if self._buffer[header] != _STAR:
                return self._parse_inline()
            count = self._read_length("too big mbulk count string")
            if count == _INCOMPLETE:
                return None
            if count == _INVALID or count > _MAX_ARGUMENTS:
                raise self._error(header, "invalid multibulk length")
            if self.unauthenticated and count > _STRANGER_ARGUMENTS:
                raise self._error(header, "unauthenticated multibulk length")
            self._missing = 0 if count == _NEGATIVE else count
            self._argv = []
        return self._parse_arguments()

    def _parse_arguments(self) -> list[bytes] | None:
        buffer = self._buffer
        size: i64 = len(buffer)
        argv = self._argv
        while self._missing:
            header = self._at
            if header == size:
                return None
            length = self._read_length("too big bulk count string")
            if length == _INCOMPLETE:
                return None
            if buffer[header] != _DOLLAR:
                raise self._error(header, f"expected '$', got '{chr(buffer[header])}'")
            if length < 0 or length > self.max_bulk:
                raise self._error(header, "invalid bulk length")
            if self.unauthenticated and length > _STRANGER_BULK:
                raise self._error(header, "unauthenticated bulk length")
            end = self._at + length
            if end + 2 > size:
                self._wanted = end + 2 - size
                self._at = header
                return None
            argv.append(buffer[self._at : end] if argv else self._name(length))
            self._at = end + 2
            self._missing -= 1
        self._argv = _NO_WORDS
        return argv

    def _name(self, length: i64) -> bytes:
        """A run of one command shares one object for its name, which is then hashed once."""
        at = self._at
        if length >= _WORD_BYTES or at + _WORD_BYTES > len(self._buffer):
            return self._buffer[at : at + length]
        word = read_i64_le(self._buffer, at) & ((i64(1) << 8 * length) - 1) | length << 56
        if word != self._last_word:
            self._last_word = word
            self._last_name = self._buffer[at : at + length]
        return self._last_name

    def _error(self, header: i64, reason: str) -> ProtocolError:
        """Steps back, since the requests before this one may yet lift the limit that it broke."""
        self._at = header
        return ProtocolError(reason)

    def _read_length(self, too_long: str) -> i64:
        """The number on the line at `_at`, after its marker. Moves past the line if it is whole."""
        first = self._at + 1
        if first + 8 <= len(self._buffer):
            # One read takes in up to six digits and the end of the line.
            word = read_i64_le(self._buffer, first)
            value = (word & 0xFF) - _ZERO
            count: i64 = 1 if 0 <= value <= 9 else 7
            while count < 7:
                word >>= 8
                digit = (word & 0xFF) - _ZERO
                if digit == _CR - _ZERO:
                    self._at = first + count + 2
                    return value
                if value == 0 or digit < 0 or digit > 9:
                    break
                value = value * 10 + digit
                count += 1
        return self._read_unusual_length(too_long)

    def _read_unusual_length(self, too_long: str) -> i64:
        buffer = self._buffer
        end = buffer.find(b"\r", self._at)
        if end < 0 and len(buffer) - self._at > MAX_LINE:
            raise ProtocolError(too_long)
        if end < 0 or end + 1 == len(buffer):
            return _INCOMPLETE
        value = to_int(buffer[self._at + 1 : end])
        self._at = end + 2
        if value is None:
            return _INVALID
        return _NEGATIVE if value < 0 else value

    def _parse_inline(self) -> list[bytes] | None:
        buffer = self._buffer
        end = buffer.find(b"\n", self._at)
        if (len(buffer) if end < 0 else end) - self._at > MAX_LINE:
            raise ProtocolError("too big inline request")
        if end < 0:
            return None
        line = buffer[self._at : end]
        words = split_words(line) if b'"' in line or b"'" in line else line.split()
        if words is None:
            raise ProtocolError("unbalanced quotes in request")
        if words and not self._accepts_inline:
            raise ProtocolError("unexpected inline request")
        self._at = end + 1
        return words
