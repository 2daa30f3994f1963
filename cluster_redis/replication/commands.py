"""Declares the replication commands, and serves those that change a node's role."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_MASTER, CLIENT_REPLICA
from cluster_redis.engine.command import Command, Handler, family
from cluster_redis.engine.flags import (
    ACL_ADMIN,
    ACL_CONNECTION,
    ACL_DANGEROUS,
    ADMIN,
    ALLOW_BUSY,
    BLOCKING,
    FAST,
    LOADING,
    NO_ASYNC_LOADING,
    NO_MULTI,
    NO_SCRIPT,
    STALE,
)
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.propagation import ANY_DB, TO_REPLICAS
from cluster_redis.persistence.aof.lifecycle import AppendOnlyLog
from cluster_redis.replication.failover import NO_FAILOVER, Failover
from cluster_redis.replication.replication import Replication
from cluster_redis.replication.status import ReplicationStatus
from cluster_redis.replication.sync_commands import SyncCommands
from cluster_redis.replication.waits import Waits
from cluster_redis.resp.errors import CommandError, bad_subcommand
from cluster_redis.resp.reply import OK, Reply, Status, to_text
from cluster_redis.text.numbers import parse_int_between
from servers.core.links import Address

_ADMIN: Final = ADMIN | NO_SCRIPT
_SYNCS: Final = _ADMIN | NO_ASYNC_LOADING | NO_MULTI
_FOLLOWS: Final = _ADMIN | STALE | NO_ASYNC_LOADING


class ReplicationCommands:
    def __init__(self, engine: Engine, replication: Replication, aof: AppendOnlyLog) -> None:
        self._engine = engine
        self._replication = replication
        self._failover = Failover(engine, replication)
        self._status = ReplicationStatus(engine, replication, self._failover)
        self._sync = SyncCommands(engine, replication, self._failover)
        self._waits = Waits(engine, replication, aof)

    def install(self) -> None:
        follow, sync = self._replicaof, self._sync.sync
        commands = [
            Command(b"replicaof", follow, 3, _FOLLOWS, (), "Follows a master, or becomes one."),
            Command(b"slaveof", follow, 3, _FOLLOWS, (), "The older name of REPLICAOF."),
            Command(b"psync", sync, -3, _SYNCS, (), "Asks for the stream from an offset on."),
            Command(b"sync", sync, 1, _SYNCS, (), "Asks for a snapshot, and then the stream."),
            Command(
                b"replconf",
                self._sync.replconf,
                -1,
                _ADMIN | LOADING | STALE | ALLOW_BUSY,
                summary="Describes a replica to its master, or acknowledges the stream.",
            ),
            Command(
                b"failover",
                self._failover.command,
                -1,
                _ADMIN | STALE,
                summary="Swaps roles with a replica, losing no write.",
            ),
            Command(
                b"role",
                self._status.role,
                1,
                NO_SCRIPT | LOADING | STALE | FAST,
                summary="Says whether this node is a master or a replica, and of whom.",
                acl=ACL_ADMIN | ACL_DANGEROUS,
            ),
            _waiting(b"wait", self._waits.wait, 3, "Waits until replicas have one's writes."),
            _waiting(b"waitaof", self._waits.waitaof, 4, "Waits until one's writes are on disk."),
        ]
        self._engine.commands.add(family("server", 0, commands))
        debug = self._engine.reports.add_debug
        debug("CHANGE-REPL-ID", "Take a new replication id, and forget the old.", self._change_id)
        debug("REPLICATE <word> ...", "Send a command to the replicas alone.", self._replicate)

    def _replicaof(self, call: Call, argv: list[bytes]) -> Reply:
        replication, host = self._replication, self._engine.host
        if call.config.cluster_enabled:
            raise CommandError("ERR REPLICAOF not allowed in cluster mode.")
        if self._failover.state != NO_FAILOVER:
            raise CommandError("ERR REPLICAOF not allowed while failing over.")
        if call.client.flags & (CLIENT_REPLICA | CLIENT_MASTER):
            raise CommandError("ERR Command is not valid when client is a replica.")
        current = replication.master
        if argv[1].lower() == b"no" and argv[2].lower() == b"one":
            if current is not None:
                replication.promote()
                host.report("promoted", "MASTER MODE enabled (user request)")
            return OK
        port = parse_int_between(argv[2], 0, 65535, "ERR Invalid master port")
        address = Address(to_text(argv[1]), port)
        if not address.host.isprintable() or " " in address.host or not address.host:
            raise CommandError("ERR Invalid master host")
        if current is not None and (current.host.lower(), current.port) == (
            address.host.lower(),
            port,
        ):
            return Status(b"OK Already connected to specified master")
        replication.follow(address)
        kind = "demoted" if current is None else "following"
        host.report(kind, f"REPLICAOF {address} enabled (user request)")
        return OK

    def _change_id(self, call: Call, argv: list[bytes]) -> Reply:
        self._replication.history.change_id()
        return OK

    def _replicate(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) < 3:
            raise bad_subcommand(argv)
        call.keyspace.propagation.emit(ANY_DB, argv[2:], TO_REPLICAS)
        return OK


def _waiting(name: bytes, handler: Handler, arity: int, summary: str) -> Command:
    return Command(
        name,
        handler,
        arity,
        BLOCKING,
        summary=summary,
        acl=ACL_CONNECTION,
        tips="request_policy:all_shards response_policy:agg_min",
        group="generic",
    )
