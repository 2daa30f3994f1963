"""A link on which a Sentinel is the client."""

from collections import deque
from collections.abc import Callable
from typing import Final

import hiredis

from cluster_redis.config.tls import client_tls
from cluster_redis.resp.encode import encode_command
from cluster_redis.resp.errors import CommandError
from cluster_redis.sentinel.context import Context
from servers.core.links import Address, Link, LinkHandler

# Takes bytes, an integer, None, a `CommandError`, or a list of these.
ReplyHandler = Callable[[object], None]

_MAX_REPLY_BYTES: Final = 16 << 20


def ignore(reply: object) -> None:
    pass


class Channel(LinkHandler):
    """Replies go to the handlers of their commands, and anything after those to `on_message`."""

    def __init__(self, context: Context, address: Address, on_message: ReplyHandler) -> None:
        self.is_open = False
        self.is_closed = False
        self.dialled_ms = self.heard_ms = context.now_ms()
        self.awaited: deque[ReplyHandler] = deque()
        self._context = context
        self._on_message = on_message
        self._reader = hiredis.Reader(replyError=CommandError)
        self._unparsed_bytes = 0
        config = context.config
        tls = client_tls(config) if config.tls_replication else None
        self.link: Link = context.host.network.connect(address, self, tls, config.bind_source_addr)

    def send(self, argv: list[bytes], on_reply: ReplyHandler = ignore) -> None:
        if not self.is_closed:
            self.awaited.append(on_reply)
            self.link.send(encode_command(argv))

    def close(self) -> None:
        """What has been sent is still delivered."""
        if self.is_open:
            self.link.close()
            self.on_close("")
        else:
            self.abort()

    def abort(self) -> None:
        self.link.abort()
        self.on_close("")

    def on_open(self) -> None:
        self.is_open = True

    def on_data(self, data: bytes) -> None:
        self.heard_ms = self._context.now_ms()
        self._unparsed_bytes += len(data)
        self._reader.feed(data)
        try:
            while not self.is_closed and (reply := self._reader.gets()) is not False:
                self._unparsed_bytes = 0
                (self.awaited.popleft() if self.awaited else self._on_message)(reply)
        except hiredis.ProtocolError:
            self.abort()
        if self._unparsed_bytes > _MAX_REPLY_BYTES:
            self.abort()

    def on_close(self, reason: str) -> None:
        self.is_open = False
        self.is_closed = True
        self.awaited.clear()
        self._on_message = ignore
