"""What a cluster needs to hear from replication, and to decide for it."""

from typing import NamedTuple

from cluster_redis.replication.replica import Replica


class SyncRequest(NamedTuple):
    node_id: bytes
    ip: str
    port: int
    history_id: bytes  # b"?" if the replica has none.
    offset: int  # How many bytes of that history it holds.


class ReplicationHooks:
    def on_loaded(self) -> None:
        """Start-up has read the data, and the offset that goes with it."""

    def refuse_sync(self, request: SyncRequest) -> str | None:
        """An error for the replica, which tries again."""
        return None

    def on_ack(self, replica: Replica) -> None:
        """A replica has come online, or its `acked_offset` has moved."""

    def on_synced(self) -> None:
        """The link to the master has come up."""

    def on_applied(self) -> None:
        """This replica's offset has moved."""

    def on_master_lost(self) -> None:
        """The link to the master has gone down."""

    def snapshot_fields(self) -> dict[bytes, bytes]:
        """RDB aux fields to send with a full sync."""
        return {}

    def on_snapshot_fields(self, fields: dict[bytes, bytes]) -> None:
        """The aux fields of the full sync that has just been loaded."""


class HookSlot:
    """Shared by the parts of replication, which are built before the cluster is."""

    def __init__(self) -> None:
        self.hooks = ReplicationHooks()
