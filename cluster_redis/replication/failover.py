"""FAILOVER: a master pauses writes, lets a replica catch up, and swaps roles with it."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.replica import SYNCED, Replica
from cluster_redis.replication.replication import Replication
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply, to_text
from cluster_redis.text.numbers import parse_int
from servers.core.clock import Timer
from servers.core.links import Address

# The states, by their names in INFO.
NO_FAILOVER: Final = "no-failover"
_WAITING: Final = "waiting-for-sync"
_IN_PROGRESS: Final = "failover-in-progress"

_PAUSE: Final = "failover"
_POLL_MS: Final = 2


class _Request:
    def __init__(self, words: list[bytes]) -> None:
        self.target: Address | None = None
        self.timeout_ms = 0
        self.force = False
        at = 0
        while at < len(words):
            word, left = words[at].lower(), len(words) - at - 1
            if word == b"timeout" and left >= 1 and not self.timeout_ms:
                self.timeout_ms = parse_int(words[at + 1])
                if self.timeout_ms <= 0:
                    raise CommandError("ERR FAILOVER timeout must be greater than 0")
                at += 2
            elif word == b"to" and left >= 2 and self.target is None:
                self.target = Address(to_text(words[at + 1]), parse_int(words[at + 2]))
                at += 3
            elif word == b"force" and not self.force:
                self.force = True
                at += 1
            else:
                raise syntax_error()

    def allows(self, replica: Replica) -> bool:
        target = self.target
        if target is None:
            return replica.port != 0
        return replica.ip.lower() == target.host.lower() and replica.port == target.port


class Failover:
    def __init__(self, engine: Engine, replication: Replication) -> None:
        self.state = NO_FAILOVER
        self._request = _Request([])
        self._started_ms = 0
        self._timer: Timer | None = None
        self._engine = engine
        self._replication = replication

    def command(self, call: Call, argv: list[bytes]) -> Reply:
        if call.config.cluster_enabled:
            raise CommandError(
                "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead."
            )
        if len(argv) == 2 and argv[1].lower() == b"abort":
            if self.state == NO_FAILOVER:
                raise CommandError("ERR No failover in progress.")
            self._abort("Failover manually aborted")
            return OK
        request = _Request(argv[1:])
        self._check(request)
        self._request = request
        self.state = _WAITING
        self._started_ms = self._engine.host.clock.monotonic_ms()
        self._engine.pauses.pause(_PAUSE, None)
        self._replication.serving.ask_for_acks_now()
        self._timer = self._engine.host.clock.call_later(0, self._poll)
        return OK

    def _check(self, request: _Request) -> None:
        if self.state != NO_FAILOVER:
            raise CommandError("ERR FAILOVER already in progress.")
        if self._replication.master is not None:
            raise CommandError("ERR FAILOVER is not valid when server is a replica.")
        if not self._replication.replicas:
            raise CommandError("ERR FAILOVER requires connected replicas.")
        if request.force and not (request.timeout_ms and request.target):
            raise CommandError(
                "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
            )
        if request.target is not None:
            targets = [replica for replica in self._replication.replicas if request.allows(replica)]
            if not targets:
                raise CommandError("ERR FAILOVER target HOST and PORT is not a replica.")
            if all(replica.state != SYNCED for replica in targets):
                raise CommandError("ERR FAILOVER target replica is not online.")

    def _poll(self) -> None:
        request, clock = self._request, self._engine.host.clock
        for replica in self._replication.replicas:
            is_level = replica.online and replica.acked_offset == self._replication.offset()
            if is_level and request.allows(replica):
                self._hand_over(Address(replica.ip, replica.port))
                return
        if not 0 < request.timeout_ms <= clock.monotonic_ms() - self._started_ms:
            self._timer = clock.call_later(_POLL_MS, self._poll)
        elif request.force and request.target is not None:
            self._hand_over(request.target)
        else:
            self._abort("Replica never caught up before timeout")

    def _hand_over(self, target: Address) -> None:
        self.state = _IN_PROGRESS
        self._replication.follower.on_failover_answer = self._on_answer
        self._replication.follow(target)

    def _on_answer(self, accepted: bool) -> None:
        if accepted:
            self._engine.host.report("demoted", f"Failed over to {self._replication.master}")
            self._end()
        else:
            self._abort("Failover target rejected psync request")

    def _abort(self, reason: str) -> None:
        self._engine.host.log.notice(f"FAILOVER aborted: {reason}")
        self._replication.follower.on_failover_answer = None
        self._replication.promote()
        self._end()

    def _end(self) -> None:
        self.state = NO_FAILOVER
        if self._timer is not None:
            self._timer.cancel()
        self._engine.pauses.lift(_PAUSE)
