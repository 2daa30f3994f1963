"""Quorum packets: a type, a zxid, data and a client's identities, with no frame around them."""

from typing import Final

from librt.strings import BytesWriter, read_i32_be, read_i64_be
from mypy_extensions import i64

from mini_zk.jute import NULL_LENGTH, write_buffer, write_int, write_long, write_string
from mini_zk.zab.interface import Identities

REQUEST: Final = 1
PROPOSAL: Final = 2
ACK: Final = 3
COMMIT: Final = 4
PING: Final = 5
REVALIDATE: Final = 6
SYNC: Final = 7
INFORM: Final = 8
COMMIT_AND_ACTIVATE: Final = 9
NEW_LEADER: Final = 10
FOLLOWER_INFO: Final = 11
UP_TO_DATE: Final = 12
DIFF: Final = 13
TRUNC: Final = 14
SNAP: Final = 15
OBSERVER_INFO: Final = 16
LEADER_INFO: Final = 17
ACK_EPOCH: Final = 18
INFORM_AND_ACTIVATE: Final = 19

PROTOCOL_VERSION: Final = 0x10000
SNAPSHOT_SIGNATURE: Final = b"\x00\x00\x00\x0aBenWasHere"

_SMALLEST: Final = 20
# A session's close lists its ephemeral nodes, so a transaction can far exceed `jute.maxbuffer`.
_MIN_PACKET_LIMIT: Final = 64 << 20


class ProtocolError(Exception):
    """A peer broke the protocol, which costs it the link."""


def packet_limit(max_buffer: int) -> int:
    return max(_MIN_PACKET_LIMIT, 2 * max_buffer)


def write_packet(out: BytesWriter, kind: i64, zxid: i64, data: bytes | None) -> None:
    write_int(out, kind)
    write_long(out, zxid)
    write_buffer(out, data)
    write_int(out, NULL_LENGTH)


def packet(kind: int, zxid: int, data: bytes | None = None) -> bytes:
    out = BytesWriter()
    write_packet(out, kind, zxid, data)
    return out.getvalue()


def write_request(
    out: BytesWriter, session: i64, cxid: i64, opcode: i64, body: bytes, who: Identities
) -> None:
    write_int(out, REQUEST)
    write_long(out, -1)
    write_int(out, 16 + len(body))
    write_long(out, session)
    write_int(out, cxid)
    write_int(out, opcode)
    out.write(body)
    write_int(out, len(who))
    for scheme, name in who:
        write_string(out, scheme.encode())
        write_string(out, name.encode())


class PacketStream:
    """Cuts a link's bytes into packets. After `advance`, its fields are those of one packet."""

    def __init__(self, limit: int) -> None:
        self.limit: i64 = limit
        self.kind: i64 = 0
        self.zxid: i64 = 0
        self.data = b""
        self.who: Identities = []
        self._buffer = b""
        self._position: i64 = 0
        # Pieces of a large packet wait here, so that they are joined only once.
        self._pieces: list[bytes] = []
        self._missing: i64 = 0

    def feed(self, data: bytes) -> None:
        self._missing -= len(data)
        if self._missing > 0:
            self._pieces.append(data)
            return
        if self._position < len(self._buffer) or self._pieces:
            data = b"".join([self._buffer[self._position :], *self._pieces, data])
            self._pieces.clear()
        self._buffer = data
        self._position = self._missing = 0

    def take_rest(self) -> bytes:
        """The bytes after the current packet, for when a snapshot follows it."""
        rest = self._buffer[self._position :]
        self._buffer = b""
        self._position = 0
        return rest

    def advance(self) -> bool:
        """Move to the next packet, if it has all arrived; or raise `ProtocolError`."""
        buffer = self._buffer
        start = self._position
        if self._missing > 0 or len(buffer) - start < _SMALLEST:
            return False
        data_end = self._field_end(start + 12)
        if not self._has(data_end + 4):
            return False
        end = data_end + 4
        count = i64(read_i32_be(buffer, data_end))
        if count > 0:
            end = self._read_identities(end, count)
            if end < 0:
                return False
        elif self.who:
            self.who = []
        self.kind = i64(read_i32_be(buffer, start))
        self.zxid = read_i64_be(buffer, start + 4)
        self.data = buffer[start + 16 : data_end] if data_end > start + 16 else b""
        self._position = end
        return True

    def _has(self, end: i64) -> bool:
        if end - self._position > self.limit:
            raise ProtocolError(f"a packet is larger than {self.limit} bytes")
        if end <= len(self._buffer):
            return True
        self._missing = end - len(self._buffer)
        return False

    def _field_end(self, position: i64) -> i64:
        size = i64(read_i32_be(self._buffer, position))
        if size < NULL_LENGTH:
            raise ProtocolError("a packet holds a negative length")
        return position + 4 + (size if size > 0 else 0)

    def _read_identities(self, position: i64, count: i64) -> i64:
        """Returns where they end, or -1 if they have not all arrived."""
        who: Identities = []
        while count > 0:
            if not self._has(position + 8 * count):
                return -1
            middle = self._field_end(position)
            if not self._has(middle + 4):
                return -1
            end = self._field_end(middle)
            if not self._has(end):
                return -1
            who.append((self._text(position + 4, middle), self._text(middle + 4, end)))
            position = end
            count -= 1
        self.who = who
        return position

    def _text(self, start: i64, end: i64) -> str:
        return self._buffer[start:end].decode("utf-8", "replace")
