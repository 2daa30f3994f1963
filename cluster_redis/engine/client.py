"""One client's state: a connection's, or that of a script or a replay."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from cluster_redis.keyspace.db import Db
from cluster_redis.keyspace.propagation import TO_ALL
from cluster_redis.resp.encode import ReplyTooLarge, write_reply
from cluster_redis.resp.reply import Reply
from servers.core.links import Link

if TYPE_CHECKING:
    from cluster_redis.engine.command import Command

CLIENT_MASTER: Final = 1 << 0
CLIENT_REPLICA: Final = 1 << 1
CLIENT_REPLAY: Final = 1 << 2  # Reads the AOF back.
CLIENT_SCRIPT: Final = 1 << 3
CLIENT_MONITOR: Final = 1 << 4
CLIENT_SUBSCRIBED: Final = 1 << 5
CLIENT_MULTI: Final = 1 << 6
CLIENT_WATCH_BROKEN: Final = 1 << 7
CLIENT_QUEUE_FAILED: Final = 1 << 8
CLIENT_BLOCKED: Final = 1 << 9
CLIENT_POSTPONED: Final = 1 << 10  # Its next command waits for a pause or a script to end.
CLIENT_CLOSING: Final = 1 << 11  # Nothing more is read; what it is owed is still sent.
CLIENT_CLOSED: Final = 1 << 12
CLIENT_ASKING: Final = 1 << 13  # Lasts for one command or transaction after ASKING.
CLIENT_READONLY: Final = 1 << 14
CLIENT_REPLY_OFF: Final = 1 << 15
CLIENT_REPLY_SKIP_NEXT: Final = 1 << 16
CLIENT_REPLY_SKIP: Final = 1 << 17
CLIENT_NO_EVICT: Final = 1 << 18
CLIENT_NO_TOUCH: Final = 1 << 19
CLIENT_TRACKING: Final = 1 << 20
CLIENT_UNIX_SOCKET: Final = 1 << 21
CLIENT_TLS: Final = 1 << 22
CLIENT_THROTTLED: Final = 1 << 23  # Its requests wait until it has read some of its replies.

CLIENT_OBEYED: Final = CLIENT_MASTER | CLIENT_REPLAY
CLIENT_NO_BLOCKING: Final = CLIENT_OBEYED | CLIENT_SCRIPT | CLIENT_MULTI
CLIENT_HALTED: Final = (
    CLIENT_BLOCKED | CLIENT_POSTPONED | CLIENT_THROTTLED | CLIENT_CLOSING | CLIENT_CLOSED
)
_DEAF: Final = CLIENT_OBEYED | CLIENT_REPLICA | CLIENT_SCRIPT | CLIENT_CLOSED
_UNANSWERED: Final = _DEAF | CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP | CLIENT_REPLY_SKIP_NEXT
_TOO_LARGE: Final = b"-ERR the command ran, but its reply exceeds 2 GiB; closing the connection\r\n"


@final
class Queued:
    """A command that waits for EXEC."""

    def __init__(self, command: "Command", argv: list[bytes], flags: int) -> None:
        self.command = command
        self.argv = argv
        self.flags: i64 = flags


@final
class Client:
    def __init__(
        self, client_id: int, link: Link | None, db: Db, now_ms: int, unflushed: "list[Client]"
    ) -> None:
        self.id = client_id
        self.link = link
        self.db = db
        self.flags = 0
        self.protocol: i64 = 2
        self.name = b""
        self.lib_name = b""
        self.lib_version = b""
        self.user_name = b"default"
        self.authenticated = True
        self.caller: Client | None = None  # Of a script's client: who runs the script.
        self.propagate_to = TO_ALL
        self.last_command: Command | None = None
        self.queued: list[Queued] = []
        self.queued_bytes = 0
        self.watched: list[tuple[int, bytes]] = []

        # The ends of the two feeds after this client's latest write, for WAIT and WAITAOF.
        self.replication_position = 0
        self.aof_position = 0

        self.created_ms = now_ms  # On the monotonic clock, as are the next two.
        self.active_ms = now_ms
        self.over_soft_limit_ms = 0
        self.commands_run: i64 = 0
        self.bytes_in: i64 = 0
        self.bytes_out: i64 = 0
        self.unparsed_bytes = 0
        self.last_owed = 0  # The unsent output at the latest check for idleness.
        self.backlog_bytes = 0  # Output that a replica is owed but that is kept elsewhere.
        self.expected_bytes = 0  # Of messages that are counted as output before they are copied.

        self.postponed_argv: list[bytes] | None = None
        self.on_drained: Callable[[], None] | None = None  # See `Link.notify_when_drained`.

        self.out = BytesWriter()
        self.output_shows_data = False
        self.executing = False
        self.awaits_flush = False
        self._late_pushes: list[Reply] | None = None
        self._unflushed = unflushed

    def reply(self, reply: object) -> None:
        """Answer the current command."""
        if not self.flags & _UNANSWERED:
            self._write(reply)
        pushes = self._late_pushes
        if pushes is not None:
            self._late_pushes = None
            self.expected_bytes = 0
            for push in pushes:
                self._write(push)

    def push(self, message: Reply) -> None:
        """Send a message that nobody asked for, behind the reply to any command in progress."""
        if self.flags & (_DEAF | CLIENT_CLOSING):
            return
        self.output_shows_data = True
        if not self.executing:
            self._write(message)
        elif self._late_pushes is None:
            self._late_pushes = [message]
        else:
            self._late_pushes.append(message)

    def _write(self, reply: object) -> None:
        start = len(self.out)
        try:
            write_reply(self.out, reply, self.protocol == 3)
        except ReplyTooLarge:
            # The command has run, so an error alone could be mistaken for a refusal.
            self.out.truncate(start)
            self.out.write(_TOO_LARGE)
            self.flags |= CLIENT_CLOSING
        self.request_flush()

    def request_flush(self) -> None:
        if not self.awaits_flush:
            self.awaits_flush = True
            self._unflushed.append(self)

    def kind(self) -> str:
        """As CLIENT LIST TYPE and the output buffer limits name it."""
        if self.flags & CLIENT_MASTER:
            return "master"
        if self.flags & CLIENT_REPLICA:
            return "replica"
        return "pubsub" if self.flags & CLIENT_SUBSCRIBED else "normal"
