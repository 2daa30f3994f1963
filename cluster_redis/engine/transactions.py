"""MULTI, EXEC, DISCARD, WATCH and UNWATCH."""

from typing import Final

from cluster_redis.engine.admission import STAGE_ACL
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_MULTI,
    CLIENT_QUEUE_FAILED,
    CLIENT_WATCH_BROKEN,
    Queued,
)
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import (
    ACL_TRANSACTION,
    ALLOW_BUSY,
    FAST,
    LOADING,
    NEVER_QUEUED,
    NO_SCRIPT,
    SKIP_SLOWLOG,
    STALE,
)
from cluster_redis.engine.keyspec import RO, key_range
from cluster_redis.engine.parts import Engine
from cluster_redis.resp.encode import ReplyTooLarge, encode_reply
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import NULL_ARRAY, OK, Encoded, Reply
from cluster_redis.resp.size import OVERSIZED, ReplyMeter

_ALWAYS: Final = NO_SCRIPT | LOADING | STALE
_QUICK: Final = _ALWAYS | FAST | ALLOW_BUSY


def _in_protocol(reply: Reply, protocol: int) -> Reply:
    try:
        return Encoded(encode_reply(reply, protocol))
    except ReplyTooLarge:
        return reply  # It is refused where it is sent, once the whole transaction has run.


class Transactions:
    def __init__(self, engine: Engine) -> None:
        self._watches = engine.watches
        self._executor = engine.executor
        self._admission = engine.admission
        self._stats = engine.stats

    def commands(self) -> list[Command]:
        at_once = _QUICK | NEVER_QUEUED
        exec_flags = _ALWAYS | SKIP_SLOWLOG | NEVER_QUEUED
        watched = [key_range(1, -1, RO)]
        commands = [
            Command(b"multi", self._multi, 1, at_once, [], "Opens a transaction."),
            Command(b"exec", self._exec, 1, exec_flags, [], "Runs the queued commands as one."),
            Command(b"discard", self._discard, 1, at_once, [], "Abandons a transaction."),
            Command(b"watch", self._watch, -2, at_once, watched, "Aborts EXEC if keys change."),
            Command(b"unwatch", self._unwatch, 1, _QUICK, [], "Forgets the watched keys."),
        ]
        return family("transactions", ACL_TRANSACTION, commands)

    def _multi(self, call: Call, argv: list[bytes]) -> Reply:
        if call.client.flags & CLIENT_MULTI:
            raise CommandError("ERR MULTI calls can not be nested")
        call.client.flags |= CLIENT_MULTI
        return OK

    def _discard(self, call: Call, argv: list[bytes]) -> Reply:
        if not call.client.flags & CLIENT_MULTI:
            raise CommandError("ERR DISCARD without MULTI")
        self._watches.discard_transaction(call.client)
        return OK

    def _watch(self, call: Call, argv: list[bytes]) -> Reply:
        client = call.client
        if client.flags & CLIENT_MULTI:
            raise CommandError("ERR WATCH inside MULTI is not allowed")
        if not client.flags & CLIENT_WATCH_BROKEN:
            for key in argv[1:]:
                self._watches.watch(client, key)
        return OK

    def _unwatch(self, call: Call, argv: list[bytes]) -> Reply:
        self._watches.unwatch(call.client)
        return OK

    def _exec(self, call: Call, argv: list[bytes]) -> Reply:
        client = call.client
        if not client.flags & CLIENT_MULTI:
            raise CommandError("ERR EXEC without MULTI")
        if client.flags & CLIENT_QUEUE_FAILED:
            self._watches.discard_transaction(client)
            raise CommandError("EXECABORT Transaction discarded because of previous errors.")
        if self._watches.is_broken(client):
            self._watches.discard_transaction(client)
            return NULL_ARRAY
        self._watches.unwatch(client)
        replies = self._run_queued(call, client.queued)
        self._watches.discard_transaction(client)
        return replies

    def _run_queued(self, call: Call, commands: list[Queued]) -> list[Reply]:
        client = call.client
        replies: list[Reply] = []
        meter = ReplyMeter()
        encoded = 0
        for queued in commands:
            protocol = client.protocol
            reply = self._run_one(call, queued)
            meter.add(reply)
            if meter.is_over():
                replies = [OVERSIZED]
                continue  # A transaction runs whole, even if it cannot be answered.
            if client.protocol != protocol:
                # HELLO changes the form of the later replies only.
                for index in range(encoded, len(replies)):
                    replies[index] = _in_protocol(replies[index], protocol)
                encoded = len(replies)
            replies.append(reply)
        return replies

    def _run_one(self, call: Call, queued: Queued) -> Reply:
        call.flags = queued.flags
        guard = self._admission.guard_at(STAGE_ACL)
        if guard is not None and not call.from_primary:
            refusal = guard.recheck(call, queued.command, queued.argv)
            if refusal is not None:
                self._stats.count_error(refusal)
                return refusal
        return self._executor.run(call, queued.command, queued.argv)
