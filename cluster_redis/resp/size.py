"""The limit on one reply, for the commands whose reply can be many times larger than the data."""

from collections.abc import Sequence
from typing import Final, final

from mypy_extensions import i64

from cluster_redis.resp.reply import Encoded, Error, Map, Pairs, Set, Verbatim

LARGEST_REPLY: Final = 1 << 31
# Stands for a reply that was given up. A script sees the error; encoding it raises `ReplyTooLarge`.
OVERSIZED: Final = Error("ERR the reply exceeds 2 GiB")

_SMALLEST_FRAME: Final = 3  # A marker and the end of a line.


@final
class ReplyMeter:
    """Adds up a reply as it is gathered: by the time it is encoded, it may have filled memory."""

    def __init__(self) -> None:
        self._size: i64 = 0

    def add(self, part: object) -> None:
        self._size += _least_size(part)

    def is_over(self) -> bool:
        return self._size > LARGEST_REPLY


def _least_size(reply: object) -> i64:
    """No more than the reply takes in either protocol."""
    if isinstance(reply, bytes):
        return _SMALLEST_FRAME + len(reply)
    if isinstance(reply, list):
        return _least_size_of_all(reply)
    if isinstance(reply, Encoded):
        return len(reply.wire)
    if isinstance(reply, (Map, Set, Pairs)):
        return _least_size_of_all(reply.items)
    return len(reply.text) if isinstance(reply, Verbatim) else _SMALLEST_FRAME


def _least_size_of_all(items: Sequence[object]) -> i64:
    listed: list[object] = items if isinstance(items, list) else list(items)
    size: i64 = _SMALLEST_FRAME
    for item in listed:
        size += _least_size(item)
    return size
