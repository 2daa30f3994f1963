"""Where a stored data set stands in the replication stream."""

from typing import Final, NamedTuple

from cluster_redis.text.numbers import format_int, to_int

HISTORY_ID_BYTES: Final = 40


class Position(NamedTuple):
    """The data is what the first `offset` bytes of a history make, which left `db` selected.

    Without a `history_id` the data cannot be continued, and `offset` only says how old it is.
    """

    history_id: bytes = b""
    offset: int = 0
    db: int = 0

    def as_fields(self) -> dict[bytes, bytes]:
        """As RDB aux fields."""
        if not self.history_id:
            return {}
        return {
            b"repl-stream-db": format_int(self.db),
            b"repl-id": self.history_id,
            b"repl-offset": format_int(self.offset),
        }


def position_in(fields: dict[bytes, bytes]) -> Position:
    history_id = fields.get(b"repl-id", b"")
    return Position(
        history_id if is_history_id(history_id) else b"",
        max(to_int(fields.get(b"repl-offset", b"")) or 0, 0),
        max(to_int(fields.get(b"repl-stream-db", b"")) or 0, 0),
    )


def is_history_id(text: bytes) -> bool:
    return len(text) == HISTORY_ID_BYTES and text.isalnum()
