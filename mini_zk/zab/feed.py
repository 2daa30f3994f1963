"""The leader's end of its link to one learner."""

from collections import deque
from collections.abc import Callable
from typing import Final

from mini_zk.zab.packets import PacketStream
from mini_zk.zab.role import Replica
from mini_zk.zab.snapshot_transfer import SnapshotSender
from servers.core.links import Link, LinkHandler

# The steps that a learner has taken, in order.
CONNECTED: Final = 0
INTRODUCED: Final = 1
TOLD_EPOCH: Final = 2
ACKED_EPOCH: Final = 3
SYNCING: Final = 4
SYNCED: Final = 5
SERVING: Final = 6

_MAX_INTRODUCTION: Final = 1024


class Feed(LinkHandler):
    def __init__(self, link: Link) -> None:
        self.link = link
        self.packets = PacketStream(_MAX_INTRODUCTION)
        self.step = CONNECTED
        self.server = -1
        self.observer = False
        self.accepted_epoch = 0
        self.last_zxid = 0  # Where its log ended when it connected.
        self.promised = False  # It accepted our epoch from us, not from a rival.
        self.acked_zxid = -1
        self.awaited_zxid = -1  # A proposal that it must acknowledge by `ack_deadline_ms`.
        self.ack_deadline_ms = 0
        self.deadline_ms = 0
        self.unanswered_pings: deque[int] = deque()
        self.answered_ping = 0
        self.dropped = False
        self.on_packets: Callable[[Feed], None] | None = None
        self.on_lost: Callable[[Feed, str], None] | None = None
        self._snapshot: SnapshotSender | None = None
        self._behind_snapshot: list[bytes] = []
        self._held_bytes = 0

    def send(self, data: bytes) -> None:
        if self._snapshot is None:
            self.link.send(data)
        else:
            self._behind_snapshot.append(data)
            self._held_bytes += len(data)

    def backlog(self) -> int:
        return self.link.unsent() + self._held_bytes

    def send_snapshot(self, replica: Replica) -> None:
        """Whatever is sent from now on waits until the snapshot has gone."""
        self._snapshot = SnapshotSender(replica, self.link, self._on_snapshot_ended)

    def drop(self, gently: bool = False) -> None:
        self.dropped = True
        self.on_packets = self.on_lost = None
        if self._snapshot is not None:
            self._snapshot.cancel()
            self._snapshot = None
        if gently:
            self.link.close()
        else:
            self.link.abort()

    def on_data(self, data: bytes) -> None:
        self.packets.feed(data)
        if self.on_packets is not None:
            self.on_packets(self)

    def on_drained(self) -> None:
        if self._snapshot is not None:
            self._snapshot.on_drained()

    def on_close(self, reason: str) -> None:
        if self.on_lost is not None:
            self.on_lost(self, reason)

    def _on_snapshot_ended(self, problem: str | None) -> None:
        if problem is not None:
            self.on_close(f"its snapshot could not be made: {problem}")
            return
        self._snapshot = None
        for data in self._behind_snapshot:
            self.link.send(data)
        self._behind_snapshot.clear()
        self._held_bytes = 0
