"""One replica, as its master sees it."""

from typing import Final

from cluster_redis.engine.client import Client

# The states, by their names in INFO.
WAITING: Final = "wait_bgsave"
RECEIVING: Final = "send_bulk"
SYNCED: Final = "online"


class Replica:
    """It exists from a client's first REPLCONF, and is listed from its PSYNC."""

    def __init__(self, client: Client) -> None:
        assert client.link is not None
        self.client = client
        self.link = client.link
        self.node_id = b""
        self.ip = client.link.peer.host
        self.port = 0
        self.takes_end_mark = False  # A snapshot of unknown length, as diskless sync sends.
        self.takes_new_id = False
        self.speaks_psync = True
        self.wants_stream = True
        self.wants_keys = True
        self.wants_functions = True

        self.state = WAITING
        self.online = False  # It has acknowledged the stream.
        self.acked_offset = 0
        self.synced_offset = -1  # What its AOF has synced, if it has one.
        self.acked_ms = 0
        self.waiting_since_ms = 0
        self._held: list[bytes] | None = None

    def lag_s(self, now_ms: int) -> int:
        return (now_ms - self.acked_ms) // 1000

    def wants_same_snapshot(self, other: "Replica") -> bool:
        return self.wants_keys == other.wants_keys and self.wants_functions == other.wants_functions

    def hold_stream(self) -> None:
        """Keep the stream back, from the moment of a snapshot until the replica can take it."""
        self.state = RECEIVING
        self._held = []

    def release_stream(self) -> None:
        held, self._held = self._held, None
        self.client.backlog_bytes = 0
        if held:
            self.send(b"".join(held))

    def stream(self, data: bytes) -> None:
        if self.state == WAITING or not self.wants_stream:
            return
        if self._held is None:
            self.send(data)
        else:
            self._held.append(data)
            self.client.backlog_bytes += len(data)

    def send(self, data: bytes) -> None:
        self.link.send(data)
        self.client.bytes_out += len(data)
