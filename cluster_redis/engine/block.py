"""What a handler returns when its client must wait."""

from collections.abc import Callable

from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import NULL_ARRAY, Reply
from cluster_redis.text.long_double import parse_long_double
from cluster_redis.text.numbers import INT64_MAX, parse_int


class Block:
    """Run the command again when one of `keys` changes and holds a value of `type_name`.

    A `timeout_ms` of 0 never ends; later runs keep the first deadline. `argv` replaces the
    arguments, so that one meaning "now" can be resolved before waiting. With `wake_on_loss`, the
    command also runs again when a key is deleted or changes type.
    """

    def __init__(
        self,
        keys: list[bytes],
        type_name: bytes,
        timeout_ms: int,
        on_timeout: Reply = NULL_ARRAY,
        argv: list[bytes] | None = None,
        wake_on_loss: bool = False,
    ) -> None:
        self.keys = keys
        self.type_name = type_name
        self.timeout_ms = timeout_ms
        self.argv = argv
        self.wake_on_loss = wake_on_loss
        self.retry_ms = 0  # If set, also run again after this long, though no key has changed.
        self.interruptible = True  # By CLIENT UNBLOCK, or by the node becoming a replica.
        self._on_timeout = on_timeout

    def timeout_reply(self) -> Reply:
        """Also the answer inside MULTI or a script, where nothing may wait."""
        return self._on_timeout

    def ended(self) -> None:
        """The wait is over, for whatever reason."""


class Wait(Block):
    """Wait for something other than a key, until `Blocking.unblock` supplies the reply."""

    def __init__(
        self,
        timeout_ms: int,
        on_timeout: Callable[[], Reply],
        on_end: Callable[[], None] | None = None,
        interruptible: bool = True,
    ) -> None:
        super().__init__([], b"", timeout_ms)
        self.interruptible = interruptible
        self._make_reply = on_timeout
        self._on_end = on_end

    def timeout_reply(self) -> Reply:
        return self._make_reply()

    def ended(self) -> None:
        if self._on_end is not None:
            self._on_end()


def parse_timeout(raw: bytes, now_ms: int) -> int:
    """Seconds, with any fraction, as milliseconds."""
    if raw == b"0":
        return 0
    timeout = parse_long_double(raw, "ERR timeout is not a float or out of range").times(1000)
    return _checked(timeout.ceiling() if timeout.finite else timeout.mantissa * INT64_MAX, now_ms)


def parse_timeout_ms(raw: bytes, now_ms: int) -> int:
    return _checked(parse_int(raw, "ERR timeout is not an integer or out of range"), now_ms)


def _checked(timeout_ms: int, now_ms: int) -> int:
    if timeout_ms < 0:
        raise CommandError("ERR timeout is negative")
    if timeout_ms > INT64_MAX - now_ms:
        raise CommandError("ERR timeout is out of range")
    return timeout_ms
