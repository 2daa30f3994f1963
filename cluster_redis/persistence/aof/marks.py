"""Our annotations in the append-only file, which Redis skips as comments.

Each write ends with `#AT crc offset db`: a CRC-32 of the commands since the previous such line
and of the rest of the line, then the position in the replication stream. When they change, the
history's id (or `-`) and `safe` or `unsafe` follow: whether everything acknowledged is certain to
be in the file if the file ends there.
"""

from binascii import crc32
from typing import Final

from cluster_redis.persistence.position import Position, is_history_id
from cluster_redis.persistence.rdb.format import CorruptData

MARK: Final = b"#AT "
# Starts the checksum afresh, behind commands that a crash or another server left without a mark.
OPENING: Final = b"#OPEN\r\n"

_CRC_END: Final = len(MARK) + 8
_MISMATCH: Final = (
    "the commands from here on do not match their checksum (if they were edited on purpose, "
    "change the next #AT line to #OPEN)"
)


class MarkWriter:
    def __init__(self) -> None:
        self.position: Position | None = None
        self._safe = False

    def says(self, position: Position, safe: bool) -> bool:
        """Whether the latest mark does."""
        return position == self.position and safe == self._safe

    def after(self, commands: bytes, position: Position, safe: bool) -> bytes:
        last = self.position
        text = b" %d %d" % (position.offset, position.db)
        if last is None or position.history_id != last.history_id or safe != self._safe:
            text += b" %b %b" % (position.history_id or b"-", b"safe" if safe else b"unsafe")
        self.position = position
        self._safe = safe
        return b"%b%08x%b\r\n" % (MARK, crc32(text, crc32(commands)), text)


class MarkReader:
    def __init__(self) -> None:
        self._position = Position()
        self._safe = False
        self._crc = 0
        self._unmarked = False
        self._after_mark = False
        # A damaged length can make a command swallow the last marks, and so escape their check.
        self.may_have_swallowed_mark = False

    def on_commands(self, data: bytes) -> None:
        if data:
            self._crc = crc32(data, self._crc)
            self._unmarked = True
            if self._after_mark and b"\n" + MARK in data:
                self.may_have_swallowed_mark = True

    def on_annotation(self, line: bytes) -> None:
        if not line.startswith(b"#"):
            raise CorruptData("unknown command")
        if line.strip() == OPENING.strip():
            self._crc = 0
            self._after_mark = self.may_have_swallowed_mark = False
        elif line.startswith(MARK):
            text = line[_CRC_END:].rstrip()
            if line[len(MARK) : _CRC_END] != b"%08x" % crc32(text, self._crc):
                raise CorruptData(_MISMATCH)
            self._read(text.split())
            self._crc = 0
            self._after_mark = True
            self.may_have_swallowed_mark = False

    def position(self) -> Position:
        return self._position._replace(history_id=b"") if self._unmarked else self._position

    def is_safe(self) -> bool:
        return self._safe

    def _read(self, words: list[bytes]) -> None:
        if len(words) < 2 or not words[0].isdigit() or not words[1].isdigit():
            raise CorruptData("invalid replication position")
        history_id = self._position.history_id
        if len(words) >= 4:
            history_id = words[2] if is_history_id(words[2]) else b""
            self._safe = words[3] == b"safe"
        self._position = Position(history_id, int(words[0]), int(words[1]))
        self._unmarked = False
