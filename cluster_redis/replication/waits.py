"""WAIT and WAITAOF, which hold a client until enough copies of its writes exist."""

from functools import partial
from typing import Final

from cluster_redis.engine.block import Block, Wait, parse_timeout_ms
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import Client
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.aof.lifecycle import AppendOnlyLog
from cluster_redis.replication.replication import Replication
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Error, Reply
from cluster_redis.text.numbers import parse_count, parse_int, parse_int_between

_NO_AOF: Final = "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."
_NOT_IN_AOF: Final = -1


class _Need:
    def __init__(self, offset: int, replicas: int, aof_position: int, local: int) -> None:
        self.offset = offset
        self.replicas = replicas
        self.aof_position = aof_position  # `_NOT_IN_AOF` for WAIT, which counts copies in memory.
        self.local = local


class Waits:
    def __init__(self, engine: Engine, replication: Replication, aof: AppendOnlyLog) -> None:
        self._needs: dict[Client, _Need] = {}
        self._blocking = engine.blocking
        self._replication = replication
        self._aof = aof
        engine.output.before_replies(self._end_turn)

    def wait(self, call: Call, argv: list[bytes]) -> Reply | Block:
        if self._replication.master is not None:
            raise CommandError(
                "ERR WAIT cannot be used with replica instances. Please also note that since "
                "Redis 4.0 if a replica is configured to be writable (which is not the default) "
                "writes to replicas are just local and are not propagated."
            )
        need = _Need(self._offset_of(call.client), parse_int(argv[1]), _NOT_IN_AOF, 0)
        return self._await(call, need, parse_timeout_ms(argv[2], call.now_ms))

    def waitaof(self, call: Call, argv: list[bytes]) -> Reply | Block:
        local = parse_int_between(argv[1], 0, 1)
        replicas = parse_count(argv[2])
        timeout_ms = parse_timeout_ms(argv[3], call.now_ms)
        if self._replication.master is not None:
            raise CommandError(
                "ERR WAITAOF cannot be used with replica instances. Please also note that writes "
                "to replicas are just local and are not propagated."
            )
        if local and not self._aof.enabled:
            raise CommandError(_NO_AOF)
        client = call.client
        need = _Need(self._offset_of(client), replicas, client.aof_position, local)
        return self._await(call, need, timeout_ms)

    def _offset_of(self, client: Client) -> int:
        # A full sync since the client's last write may have lowered the offset.
        return min(client.replication_position, self._replication.offset())

    def _await(self, call: Call, need: _Need, timeout_ms: int) -> Reply | Block:
        if self._is_met(need) or not call.may_block:
            return self._reply(need)
        self._needs[call.client] = need
        if need.replicas:
            self._replication.request_acks()
        return Wait(timeout_ms, partial(self._reply, need), partial(self._forget, call.client))

    def _forget(self, client: Client) -> None:
        self._needs.pop(client, None)

    def _copies(self, need: _Need) -> int:
        copies = 0
        for replica in self._replication.replicas:
            reached = replica.acked_offset if need.aof_position < 0 else replica.synced_offset
            if replica.online and reached >= need.offset:
                copies += 1
        return copies

    def _local_copies(self, need: _Need) -> int:
        return int(self._aof.complete and self._aof.writer.synced >= need.aof_position)

    def _is_met(self, need: _Need) -> bool:
        return self._copies(need) >= need.replicas and self._local_copies(need) >= need.local

    def _reply(self, need: _Need) -> Reply:
        if need.aof_position < 0:
            return self._copies(need)
        return [self._local_copies(need), self._copies(need)]

    def _end_turn(self) -> None:
        if not self._needs:
            return
        for client, need in list(self._needs.items()):
            if need.local and not self._aof.enabled:
                self._blocking.unblock(client, Error(_NO_AOF))
            elif self._is_met(need):
                self._blocking.unblock(client, self._reply(need))
