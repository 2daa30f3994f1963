"""A process that a Sentinel watches: keeping a link to it, and judging whether it answers."""

from typing import Final

from cluster_redis.resp.errors import CommandError
from cluster_redis.sentinel.channel import Channel, ReplyHandler, ignore
from cluster_redis.sentinel.context import Context, Endpoint
from cluster_redis.sentinel.hello import HELLO_CHANNEL
from cluster_redis.sentinel.settings import (
    PING_PERIOD,
    PUBLISH_PERIOD,
    SHORTEST_LINK_LIFE,
    MonitorOptions,
)

_MAX_AWAITED: Final = 100
_SIGNS_OF_LIFE: Final = (b"LOADING", b"MASTERDOWN")


class Instance:
    """Times are on the monotonic clock, and 0 means "not now" or "never"."""

    def __init__(self, context: Context, options: MonitorOptions, endpoint: Endpoint) -> None:
        now_ms = context.now_ms()
        self.endpoint = endpoint
        self.run_id = ""
        self.down_since_ms = 0  # In this Sentinel's own opinion.
        self.last_down_ms = 0
        self.unanswered_since_ms = now_ms
        self.pinged_ms = 0
        self.replied_ms = now_ms
        self.healthy_ms = now_ms
        self.greeted_ms = 0
        self.commands: Channel | None = None
        self._context = context
        self._options = options

    def is_connected(self) -> bool:
        return self.commands is not None and self.commands.is_open

    def backlog(self) -> int:
        return 0 if self.commands is None else len(self.commands.awaited)

    def can_send(self) -> bool:
        return self.is_connected() and self.backlog() < _MAX_AWAITED

    def send(self, argv: list[bytes], on_reply: ReplyHandler = ignore) -> None:
        """A link that breaks loses the command, and its handler is not called."""
        if self.commands is not None:
            self.commands.send(self.spelled(argv), on_reply)

    def spelled(self, argv: list[bytes]) -> list[bytes]:
        return argv

    def credentials(self) -> tuple[bytes, bytes]:
        """A user name, which may be empty, and a password."""
        raise NotImplementedError

    def hang_up(self) -> None:
        if self.commands is not None:
            self.commands.close()
            self.commands = None

    def ping_period_ms(self) -> int:
        return min(self._context.periods[PING_PERIOD], self._options.down_after_ms)

    def keep_in_touch(self, now_ms: int) -> None:
        channel = self.commands
        if channel is not None and self._has_stalled(channel, now_ms):
            channel.abort()
        if channel is None or channel.is_closed:
            self.unanswered_since_ms = self.unanswered_since_ms or now_ms
        if self.may_redial(channel, now_ms):
            self.commands = self.dial(b"cmd", ignore)
            self.on_dialled()
            self._ping(now_ms)
        elif self.can_send():
            period_ms = self.ping_period_ms()
            if now_ms - self.replied_ms >= period_ms and now_ms - self.pinged_ms >= period_ms // 2:
                self._ping(now_ms)

    def on_dialled(self) -> None:
        pass

    def on_serving(self) -> None:
        """It has answered a ping with PONG itself."""

    def may_redial(self, channel: Channel | None, now_ms: int) -> bool:
        if channel is None:
            return True
        return channel.is_closed and now_ms - channel.dialled_ms >= self.ping_period_ms()

    def dial(self, purpose: bytes, on_message: ReplyHandler) -> Channel:
        context = self._context
        self.endpoint = context.locate(self.endpoint.name, self.endpoint.port) or self.endpoint
        channel = Channel(context, self.endpoint.address(), on_message)
        user, password = self.credentials()
        if password:
            channel.send(self.spelled([b"AUTH", user, password] if user else [b"AUTH", password]))
        name = b"sentinel-%b-%b" % (context.my_id[:8].encode(), purpose)
        channel.send(self.spelled([b"CLIENT", b"SETNAME", name]))
        return channel

    def is_overdue(self, channel: Channel, now_ms: int) -> bool:
        """Whether a dial has hung for long enough that a fresh one is the better hope."""
        patience_ms = max(self._context.periods[PING_PERIOD], self._options.down_after_ms // 2)
        return not channel.is_open and now_ms - channel.dialled_ms > patience_ms

    def _has_stalled(self, channel: Channel, now_ms: int) -> bool:
        if not channel.is_open:
            return self.is_overdue(channel, now_ms)
        silent_ms = min(self.unanswered_ms(now_ms), now_ms - self.replied_ms)
        is_old = now_ms - channel.dialled_ms > self._context.periods[SHORTEST_LINK_LIFE]
        return is_old and silent_ms > self._options.down_after_ms // 2

    def unanswered_ms(self, now_ms: int) -> int:
        return now_ms - self.unanswered_since_ms if self.unanswered_since_ms else 0

    def seems_down(self, now_ms: int) -> bool:
        return self.unanswered_ms(now_ms) > self._options.down_after_ms

    def _ping(self, now_ms: int) -> None:
        self.pinged_ms = now_ms
        self.unanswered_since_ms = self.unanswered_since_ms or now_ms
        self.send([b"PING"], self._on_pong)

    def _on_pong(self, reply: object) -> None:
        self.replied_ms = self._context.now_ms()
        code = reply.reply.code() if isinstance(reply, CommandError) else b""
        if reply == b"PONG" or code in _SIGNS_OF_LIFE:
            self.healthy_ms = self.replied_ms
            self.unanswered_since_ms = 0
            if not code:
                self.on_serving()
        elif code == b"BUSY" and self.down_since_ms:
            self.send([b"SCRIPT", b"KILL"])

    def is_due_hello(self, now_ms: int) -> bool:
        return self.can_send() and now_ms - self.greeted_ms >= self._context.periods[PUBLISH_PERIOD]

    def greet(self, hello: bytes, now_ms: int) -> None:
        self.greeted_ms = now_ms
        self.send([b"PUBLISH", HELLO_CHANNEL, hello])


class Peer(Instance):
    """Another Sentinel of the same master. Its port is 0 while another has taken its address."""

    def __init__(
        self, context: Context, options: MonitorOptions, endpoint: Endpoint, run_id: str
    ) -> None:
        super().__init__(context, options, endpoint)
        self.run_id = run_id
        self.hello_ms = context.now_ms()
        self.asked_ms = 0
        self.answered_ms = 0
        self.sees_master_down = False
        self.vote = ""
        self.vote_epoch = 0

    def credentials(self) -> tuple[bytes, bytes]:
        settings = self._context.settings
        if settings.password:
            return settings.user, settings.password
        return b"", self._context.config.requirepass

    def keep_in_touch(self, now_ms: int) -> None:
        if self.endpoint.port:
            super().keep_in_touch(now_ms)
