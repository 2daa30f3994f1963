"""Keeps a MIGRATE that was held up on its way from overwriting what came after it."""

from typing import Final

from cluster_redis.cluster.rules import Rules
from cluster_redis.engine.client import Client
from cluster_redis.engine.clients import Clients
from cluster_redis.resp.errors import CommandError

FENCE: Final = b"fence"  # CLUSTER SYNCSLOTS FENCE shard-id ballot offset


class Fence:
    """Under sync replication a transfer opens with its place in its shard's history."""

    def __init__(self, clients: Clients, rules: Rules) -> None:
        self._rules = rules
        self._clients = clients
        self._latest: dict[bytes, tuple[tuple[int, int], int]] = {}  # With its client's id.

    def admit(self, client: Client, shard_id: bytes, place: tuple[int, int]) -> None:
        """The outdated one of two transfers loses its connection, and so its further commands."""
        latest, client_id = self._latest.get(shard_id, (place, client.id))
        # The records outlive a restart of this node, which `_latest` does not.
        if place < latest or place[0] < self._rules.ballot_of(shard_id):
            self._clients.close_after_reply(client)
            raise CommandError("ERR This MIGRATE is outdated by a later one or by a failover")
        earlier = self._clients.by_id.get(client_id)
        if earlier is not None and earlier is not client:
            self._clients.close(earlier)
        self._latest[shard_id] = (place, client.id)
