"""A replica's opening exchange, up to the master's answer to PSYNC."""

from collections import deque
from typing import Final, NamedTuple

from cluster_redis.config.settings import Config
from cluster_redis.persistence.position import Position, is_history_id
from cluster_redis.resp.encode import encode_command
from cluster_redis.resp.reply import to_bytes, to_text
from cluster_redis.text.numbers import format_int, to_int
from servers.core.links import Link

_LONGEST_LINE: Final = 4096
# A master that wants a password first, or has renamed PING, is alive all the same.
_SIGNS_OF_LIFE: Final = (b"-NOAUTH", b"-NOPERM", b"-ERR")


class SyncFailed(Exception):
    pass


class SyncRefused(SyncFailed):
    """The master answered with an error."""


class Answer(NamedTuple):
    is_full: bool
    history_id: bytes
    offset: int  # Of the snapshot.


class Lines:
    """The lines at the start of a stream, less the blank ones that keep a link alive."""

    def __init__(self) -> None:
        self.rest = b""

    def next(self) -> bytes | None:
        line, found, rest = self.rest.lstrip(b"\r\n").partition(b"\n")
        self.rest = rest if found else line
        if len(line) > _LONGEST_LINE:
            raise SyncFailed("the master does not speak Redis's protocol")
        return line.rstrip(b"\r") if found else None


class Handshake:
    """Takes two round trips: Redis refuses a PSYNC that arrives with replies still to send."""

    def __init__(self, link: Link, config: Config, node_id: bytes, psync: list[bytes]) -> None:
        self.lines = Lines()
        self._link = link
        self._psync = psync
        commands = _introduction(config, node_id)
        self._unanswered = deque([argv[0] for argv in commands])
        link.send(b"".join([encode_command(argv) for argv in commands]))

    def feed(self, data: bytes) -> Answer | None:
        """Raises `SyncFailed`. What follows the answer is left in `lines`."""
        self.lines.rest += data
        while (line := self.lines.next()) is not None:
            if not self._unanswered:
                return _read_answer(line)
            _check_reply(self._unanswered.popleft(), line)
            if not self._unanswered:
                self._link.send(encode_command(self._psync))
        return None


def psync_command(position: Position, failover: bool) -> list[bytes]:
    if not position.history_id:
        return [b"PSYNC", b"?", b"-1"]
    argv = [b"PSYNC", position.history_id, format_int(position.offset + 1)]
    return argv + [b"FAILOVER"] if failover else argv


def _introduction(config: Config, node_id: bytes) -> list[list[bytes]]:
    commands = [[b"PING"]]
    if config.masterauth:
        user = [config.masteruser] if config.masteruser else []
        commands.append([b"AUTH"] + user + [config.masterauth])
    port = config.tls_port if config.tls_replication and config.tls_port else config.port
    port = config.replica_announce_port or port
    commands.append([b"REPLCONF", b"listening-port", format_int(port)])
    if config.replica_announce_ip:
        commands.append([b"REPLCONF", b"ip-address", to_bytes(config.replica_announce_ip)])
    if node_id:
        commands.append([b"REPLCONF", b"node-id", node_id])
    commands.append([b"REPLCONF", b"capa", b"eof", b"capa", b"psync2"])
    return commands


def _check_reply(command: bytes, line: bytes) -> None:
    if not line.startswith((b"+", b"-")):
        raise SyncFailed("the master does not speak Redis's protocol")
    if line.startswith(b"-"):
        if command == b"AUTH":
            raise SyncRefused(f"Unable to AUTH to MASTER: {to_text(line)}")
        if command == b"PING" and not line.startswith(_SIGNS_OF_LIFE):
            raise SyncFailed(f"Error reply to PING from master: {to_text(line)}")


def _read_answer(line: bytes) -> Answer:
    words = line.split()
    if words[:1] == [b"+CONTINUE"] and all(is_history_id(word) for word in words[1:]):
        return Answer(False, words[1] if len(words) > 1 else b"", 0)
    if len(words) == 3 and words[0] == b"+FULLRESYNC" and is_history_id(words[1]):
        offset = to_int(words[2])
        if offset is not None and 0 <= offset < 1 << 62:
            return Answer(True, words[1], offset)
    raise SyncRefused(f"Master is currently unable to PSYNC: {to_text(line)}")
