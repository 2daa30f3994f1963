"""Whether a command's keys are served here, and where its client is sent if not."""

from typing import Final

from cluster_redis.cluster.health import Health
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import holds
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.admission import Guard, Redirect
from cluster_redis.engine.blocking import Waiter
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_ASKING,
    CLIENT_MULTI,
    CLIENT_READONLY,
    CLIENT_TLS,
    Client,
)
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import ASKING, PUBSUB, WRITE
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.resp.reply import Error

_CROSS_SLOT: Final = Redirect("CROSSSLOT Keys in request don't hash to the same slot")
_TRY_AGAIN: Final = Redirect("TRYAGAIN Multiple keys request during rehashing of slot")
_DOWN: Final = Redirect("CLUSTERDOWN The cluster is down")
_READS_ONLY: Final = Redirect("CLUSTERDOWN The cluster is down and only accepts read commands")
_UNBOUND: Final = Redirect("CLUSTERDOWN Hash slot not served")


def is_told_tls_ports(client: Client, tls_cluster: bool) -> bool:
    """A client is told the ports of the kind that it has connected to."""
    asker = client.caller or client
    return tls_cluster if asker.link is None else asker.flags & CLIENT_TLS != 0


class Router(Guard):
    def __init__(self, engine: Engine, topology: Topology, health: Health, rules: Rules) -> None:
        self._config = engine.config
        self._blocking = engine.blocking
        self._db = engine.keyspace.dbs[0]
        self._topology = topology
        self._owners = topology.owners
        self._health = health
        self._rules = rules
        self._calm_version = -1  # The topology's, while it is healthy and no slot is open.
        self._waiters_version = -1

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        topology = self._topology
        if command.only_key and self._calm_version == topology.version:
            slot = key_slot(argv[command.only_key])
            if self._owners[slot] is topology.myself:
                call.slot = slot
                return None
        return self._check_fully(call, command, argv)

    def _check_fully(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        client = call.client
        keys = [argv[position] for position in command.key_positions(argv)]
        is_pubsub = command.flags & PUBSUB != 0
        if client.flags & CLIENT_MULTI and command.name == b"exec":
            for queued in client.queued:
                positions = queued.command.key_positions(queued.argv)
                keys += [queued.argv[position] for position in positions]
                is_pubsub = is_pubsub or (bool(positions) and queued.command.flags & PUBSUB != 0)
        refusal = self._route(call, command, keys, is_pubsub) if keys else None
        if refusal is not None:
            # Under sync replication, a client must not act on a move that a failover could undo.
            client.output_shows_data = True
            return refusal
        return self._rules.refuse_write() if call.flags & WRITE else None

    def _route(
        self, call: Call, command: Command, keys: list[bytes], is_pubsub: bool
    ) -> Error | None:
        topology = self._topology
        slot = key_slot(keys[0])
        owner = self._owners[slot]
        if owner is None:
            return _UNBOUND
        for index in range(1, len(keys)):
            if key_slot(keys[index]) != slot:
                return _CROSS_SLOT
        if not self._is_healthy():
            refusal = self._refusal_while_down(call, is_pubsub)
            if refusal is not None:
                return refusal
        call.slot = slot
        myself = topology.myself
        if owner is myself:
            if is_pubsub or slot not in topology.moves.migrating or command.name == b"migrate":
                return None
            return self._route_migrating(call.client, slot, keys)
        if myself.is_master and slot in topology.moves.importing:
            if command.name == b"migrate":
                return None
            if call.client.flags & CLIENT_ASKING or call.flags & ASKING:
                is_split = len(set(keys)) > 1 and not all(self._db.contains(key) for key in keys)
                return _TRY_AGAIN if is_split and not is_pubsub else None
        reads_here = is_pubsub or call.client.flags & CLIENT_READONLY
        if owner is myself.master and reads_here and not call.flags & WRITE:
            return None
        return self._redirect("MOVED", slot, owner, call.client)

    def _is_healthy(self) -> bool:
        topology = self._topology
        if self._calm_version == topology.version:
            return True
        is_ok = self._health.is_ok()
        if is_ok and not topology.moves.migrating and self._rules.refuse_write() is None:
            self._calm_version = topology.version
        return is_ok

    def _refusal_while_down(self, call: Call, is_pubsub: bool) -> Error | None:
        if is_pubsub:
            return None if self._config.cluster_allow_pubsubshard_when_down else _DOWN
        if not self._config.cluster_allow_reads_when_down:
            return _DOWN
        return _READS_ONLY if call.flags & WRITE else None

    def _route_migrating(self, client: Client, slot: int, keys: list[bytes]) -> Error | None:
        moves = self._topology.moves
        here = sum(self._db.contains(key) or key in moves.unsettled for key in keys)
        if here == len(keys):
            return None
        target = self._topology.acting_master(moves.migrating[slot])
        if here or target is None or self._rules.refuse_write() is not None:
            return _TRY_AGAIN
        return self._redirect("ASK", slot, target, client)

    def _redirect(self, code: str, slot: int, node: Peer, client: Client) -> Error:
        config = self._config
        port = node.port(is_told_tls_ports(client, config.tls_cluster))
        return Redirect(
            f"{code} {slot} {node.endpoint(config.cluster_preferred_endpoint_type)}:{port}"
        )

    def step(self) -> None:
        """Send away the blocked clients that nothing could wake here any more."""
        if self._waiters_version == self._topology.version:
            return
        self._waiters_version = self._topology.version
        for client, waiter in list(self._blocking.waiters.items()):
            refusal = self._refusal_to_wait(waiter) if waiter.block.keys else None
            if refusal is not None:
                self._blocking.unblock(client, refusal)

    def _refusal_to_wait(self, waiter: Waiter) -> Error | None:
        if not self._health.is_ok():
            return _DOWN
        topology = self._topology
        myself = topology.myself
        slot = key_slot(waiter.block.keys[0])
        if holds(myself.slots, slot) or (myself.is_master and slot in topology.moves.importing):
            return None
        owner = self._owners[slot]
        if owner is None:
            return _UNBOUND
        reads_here = waiter.client.flags & CLIENT_READONLY and not waiter.command.flags & WRITE
        if owner is myself.master and reads_here:
            return None
        return self._redirect("MOVED", slot, owner, waiter.client)
