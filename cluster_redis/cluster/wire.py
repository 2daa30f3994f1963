"""Redis's binary cluster bus: its messages, and cutting a byte stream into them."""

import re
from struct import Struct
from typing import Final, NamedTuple

PING: Final = 0
PONG: Final = 1
MEET: Final = 2
FAIL: Final = 3
PUBLISH: Final = 4
AUTH_REQUEST: Final = 5
AUTH_ACK: Final = 6
UPDATE: Final = 7
MFSTART: Final = 8
MODULE: Final = 9
PUBLISH_SHARD: Final = 10
TRANSFER: Final = 0x4D53  # Ours: a step of an atomic slot migration.

KIND_NAMES: Final = {
    PING: "ping",
    PONG: "pong",
    MEET: "meet",
    FAIL: "fail",
    PUBLISH: "publish",
    AUTH_REQUEST: "auth-req",
    AUTH_ACK: "auth-ack",
    UPDATE: "update",
    MFSTART: "mfstart",
    MODULE: "module",
    PUBLISH_SHARD: "publishshard",
}

# The header's three bytes of message flags. Redis reads the first; the last is ours.
PAUSED: Final = 0x01_00_00
FORCE_ACK: Final = 0x02_00_00
READS_EXTENSIONS: Final = 0x04_00_00
OURS: Final = 0x80
SYNC_MODE: Final = 0x40
YIELDING: Final = 0x20  # A master that asks its replicas to replace it.
SYNCED: Final = 0x10  # A replica that holds its master's data, even at offset 0.
STANDING: Final = 0x08  # A replica that may be about to replace its master.
LOADING: Final = 0x04  # Its offset is not known yet.
HAS_MOVES: Final = 0x02  # A replica with a copy of some slot moves.

EXT_HOSTNAME: Final = 0
EXT_NODE_NAME: Final = 1
EXT_FORGOTTEN: Final = 2
EXT_SHARD_ID: Final = 3
EXT_IN_SYNC: Final = 0x4D53

MAX_COUNTER: Final = (1 << 63) - 1  # Epochs and offsets; the rest of 64 bits is room to count on.

_SIGNATURE: Final = b"RCmb"
_VERSION: Final = 1
_BITMAP_SIZE: Final = 2048
_PREFIX: Final = Struct(">4sIHHH")
# Our stamp takes the last 16 of 30 bytes that Redis leaves unused.
_HEADER: Final = Struct(">4sIHHHHQQQ40s2048s40s46sH14xQQHHHI")
_GOSSIP: Final = Struct(">40sII46sHHHH2x")
_EXTENSION: Final = Struct(">IH2x")
_LENGTHS: Final = Struct(">II")
_LENGTH: Final = Struct(">I")
_UPDATE: Final = Struct(">Q40s2048s")
_FORGOTTEN: Final = Struct(">40sQ")

HEADER_SIZE: Final = _HEADER.size
_MAX_CONTROL_SIZE: Final = 16 << 20
_CARRY_DATA: Final = (PUBLISH, PUBLISH_SHARD, MODULE, TRANSFER)

_ID: Final = re.compile(rb"[0-9a-z]{40}")
# Addresses and names end up in nodes.conf and in replies, between separators.
_NAME: Final = re.compile(rb"[A-Za-z0-9+./:%_-]{0,255}")


class Malformed(ValueError):
    """A peer sent something that no node would."""


class Gossip(NamedTuple):
    """What the sender believes about a third node. Times are Unix seconds."""

    node_id: bytes
    ping_s: int
    pong_s: int
    ip: str
    port: int
    bus_port: int
    flags: int
    other_port: int


class Message:
    """A replica sends its master's `slots` and `config_epoch`.

    `port` is the TLS port on a TLS bus and the plain one otherwise; `other_port` is the other.
    """

    def __init__(self, kind: int, sender: bytes) -> None:
        self.kind = kind
        self.sender = sender
        self.current_epoch = 0
        self.config_epoch = 0
        self.offset = 0
        self.slots = 0
        self.master = b""
        self.ip = ""
        self.port = 0
        self.other_port = 0
        self.bus_port = 0
        self.flags = 0
        self.is_down = False
        self.traits = 0
        self.boot = 0  # With `serial`, the stamp that orders one process's messages across links.
        self.serial = 0
        self.gossip: list[Gossip] = []
        self.extensions: list[tuple[int, bytes]] = []
        self.body = b""


def checked_id(raw: bytes) -> bytes:
    if _ID.fullmatch(raw) is None:
        raise Malformed("a node id is not 40 lower-case letters and digits")
    return raw


def checked_counter(value: int) -> int:
    if not 0 <= value <= MAX_COUNTER:
        raise Malformed("an epoch or offset is out of range")
    return value


def plain_name(field: bytes) -> str:
    """A zero-terminated address or name; empty if it could not be stored safely."""
    raw = field.partition(b"\0")[0]
    return raw.decode() if _NAME.fullmatch(raw) else ""


def encode(message: Message) -> bytes:
    parts = [
        _GOSSIP.pack(
            entry.node_id,
            entry.ping_s & 0xFFFFFFFF,
            entry.pong_s & 0xFFFFFFFF,
            entry.ip.encode(),
            entry.port,
            entry.bus_port,
            entry.flags,
            entry.other_port,
        )
        for entry in message.gossip
    ]
    for kind, payload in message.extensions:
        padded = payload + bytes(-len(payload) % 8)
        parts.append(_EXTENSION.pack(_EXTENSION.size + len(padded), kind) + padded)
    parts.append(message.body)
    tail = b"".join(parts)
    header = _HEADER.pack(
        _SIGNATURE,
        HEADER_SIZE + len(tail),
        _VERSION,
        message.port,
        message.kind,
        len(message.gossip),
        message.current_epoch,
        message.config_epoch,
        message.offset,
        message.sender,
        message.slots.to_bytes(_BITMAP_SIZE, "little"),
        message.master,
        message.ip.encode(),
        len(message.extensions),
        message.boot,
        message.serial,
        message.other_port,
        message.bus_port,
        message.flags,
        int(message.is_down) << 24 | message.traits,
    )
    return header + tail


def decode(frame: bytes) -> Message | None:
    """One frame from `Framer`. None for another protocol version, which is not answered."""
    fields = _HEADER.unpack_from(frame)
    if fields[2] != _VERSION:
        return None
    message = Message(fields[4], checked_id(fields[9]))
    message.port = fields[3]
    message.current_epoch = checked_counter(fields[6])
    message.config_epoch = checked_counter(fields[7])
    message.offset = checked_counter(fields[8])
    message.slots = int.from_bytes(fields[10], "little")
    message.master = checked_id(fields[11]) if fields[11][0] else b""
    message.ip = plain_name(fields[12][:-1])
    message.boot, message.serial = fields[14], fields[15]
    message.other_port, message.bus_port, message.flags = fields[16], fields[17], fields[18]
    message.is_down = fields[19] >> 24 != 0
    message.traits = fields[19] & 0xFFFFFF
    if message.kind in (PING, PONG, MEET):
        _decode_heartbeat(message, frame, fields[5], fields[13])
    else:
        message.body = frame[HEADER_SIZE:]
    return message


def _decode_heartbeat(message: Message, frame: bytes, entries: int, extensions: int) -> None:
    at = HEADER_SIZE + entries * _GOSSIP.size
    if at > len(frame):
        raise Malformed("gossip runs past the end of the message")
    for entry in _GOSSIP.iter_unpack(frame[HEADER_SIZE:at]):
        node_id, ping_s, pong_s, ip, port, bus_port, flags, other_port = entry
        message.gossip.append(
            Gossip(
                checked_id(node_id),
                ping_s,
                pong_s,
                plain_name(ip[:-1]),
                port,
                bus_port,
                flags,
                other_port,
            )
        )
    for _ in range(extensions if message.traits & READS_EXTENSIONS else 0):
        if at + _EXTENSION.size > len(frame):
            raise Malformed("an extension is missing")
        size, kind = _EXTENSION.unpack_from(frame, at)
        if size < _EXTENSION.size or size % 8:
            raise Malformed("an extension has an impossible length")
        message.extensions.append((kind, frame[at + _EXTENSION.size : at + size]))
        at += size
    if at != len(frame):
        raise Malformed("the length does not match the content")


def publish_body(channel: bytes, payload: bytes) -> bytes:
    return _LENGTHS.pack(len(channel), len(payload)) + channel + payload


def read_publish(body: bytes) -> tuple[bytes, bytes]:
    start = _LENGTHS.size
    if len(body) < start or start + sum(_LENGTHS.unpack_from(body)) != len(body):
        raise Malformed("a published message has the wrong length")
    end = start + _LENGTHS.unpack_from(body)[0]
    return body[start:end], body[end:]


def update_body(epoch: int, node_id: bytes, slots: int) -> bytes:
    return _UPDATE.pack(epoch, node_id, slots.to_bytes(_BITMAP_SIZE, "little"))


def read_update(body: bytes) -> tuple[int, bytes, int]:
    if len(body) != _UPDATE.size:
        raise Malformed("an update has the wrong length")
    epoch, node_id, bitmap = _UPDATE.unpack(body)
    return checked_counter(epoch), checked_id(node_id), int.from_bytes(bitmap, "little")


def forgotten_extension(node_id: bytes, seconds: int) -> tuple[int, bytes]:
    return EXT_FORGOTTEN, _FORGOTTEN.pack(node_id, seconds)


def read_forgotten(payload: bytes) -> tuple[bytes, int]:
    if len(payload) != _FORGOTTEN.size:
        raise Malformed("a forgotten node has the wrong length")
    node_id, seconds = _FORGOTTEN.unpack(payload)
    return checked_id(node_id), seconds


def words_body(words: list[bytes]) -> bytes:
    return b"".join([_LENGTH.pack(len(word)) + word for word in words])


def read_words(body: bytes) -> list[bytes]:
    words: list[bytes] = []
    at = 0
    while at + _LENGTH.size <= len(body):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(body, at)[0]
        words.append(body[start:at])
    if at != len(body):
        raise Malformed("a word runs past the end of the message")
    return words


class Framer:
    """Collects a link's bytes into whole frames. It holds only what has arrived."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._missing = _PREFIX.size

    def feed(self, data: bytes) -> list[bytes]:
        self._parts.append(data)
        self._missing -= len(data)
        if self._missing > 0:
            return []
        pending = b"".join(self._parts)
        frames: list[bytes] = []
        at = 0
        while True:
            left = len(pending) - at
            size = _PREFIX.size if left < _PREFIX.size else _frame_size(pending, at)
            if size > left:
                self._parts = [pending[at:]] if left else []
                self._missing = size - left
                return frames
            frames.append(pending[at : at + size])
            at += size


def _frame_size(data: bytes, at: int) -> int:
    signature, size, _, _, kind = _PREFIX.unpack_from(data, at)
    if signature != _SIGNATURE or size < HEADER_SIZE:
        raise Malformed("bad message length or signature")
    if size > _MAX_CONTROL_SIZE and kind not in _CARRY_DATA:
        raise Malformed("a control message is larger than 16 MB")
    return int(size)
