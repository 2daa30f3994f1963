"""The checks that a command passes before it runs, in Redis's order.

A guard is enabled only while it could refuse something, so a plain node checks nothing.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_MONITOR,
    CLIENT_MULTI,
    CLIENT_REPLICA,
    CLIENT_SUBSCRIBED,
)
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import NO_AUTH, NO_MULTI, TOUCHES_DATA, WHILE_SUBSCRIBED
from cluster_redis.resp.reply import Error

STAGE_FAULT: Final = 0
STAGE_AUTH: Final = 1
STAGE_TRANSACTION: Final = 2
STAGE_ACL: Final = 3
STAGE_CLUSTER: Final = 4
STAGE_MEMORY: Final = 5
STAGE_DISK: Final = 6
STAGE_MIN_REPLICAS: Final = 7
STAGE_READ_ONLY: Final = 8
STAGE_SUBSCRIBER: Final = 9
STAGE_STALE: Final = 10
STAGE_LOADING: Final = 11
STAGE_BUSY: Final = 12
STAGE_REPLICA_LINK: Final = 13
STAGE_PAUSE: Final = 14

_FED: Final = CLIENT_REPLICA | CLIENT_MONITOR
_RESTRICTED: Final = CLIENT_MULTI | CLIENT_SUBSCRIBED | _FED


class Redirect(Error):
    """A refusal that EXEC passes on as it is, in place of wrapping it in EXECABORT."""


# A guard's verdict that the command is to be tried again after `Blocking.retry_postponed`.
POSTPONE: Final = Error("TRYAGAIN The command was postponed")


@mypyc_attr(allow_interpreted_subclasses=True)
class Guard:
    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        """The refusal, if any. Read flags from `call.flags`, which covers all of a transaction."""
        return None

    def recheck(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        """Asked of the ACL stage for each queued command, as EXEC comes to it."""
        return None


class RefuseFlagged(Guard):
    """Refuses the commands that have any of `flags`."""

    def __init__(self, flags: int, message: str) -> None:
        self._flags = flags
        self._error = Error(message)

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        return self._error if call.flags & self._flags else None


class RefuseUnflagged(Guard):
    """Refuses the commands that lack `flag`."""

    def __init__(self, flag: int, message: str) -> None:
        self._flag = flag
        self._error = Error(message)

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        return None if call.flags & self._flag else self._error


class _Authentication(Guard):
    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        if call.client.authenticated or command.flags & NO_AUTH:
            return None
        return Error("NOAUTH Authentication required.")


class _InTransaction(Guard):
    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        if call.client.flags & CLIENT_MULTI and command.flags & NO_MULTI:
            return Error("ERR Command not allowed inside a transaction")
        return None


class _SubscriberMode(Guard):
    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        listens = call.client.flags & CLIENT_SUBSCRIBED and not call.resp3
        if not listens or command.flags & WHILE_SUBSCRIBED:
            return None
        return Error(
            b"ERR Can't execute '%b': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
            b"QUIT / RESET are allowed in this context" % command.full_name
        )


class _ReplicaLink(Guard):
    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        if call.client.flags & _FED and call.flags & TOUCHES_DATA:
            return Error("ERR Replica can't interact with the keyspace")
        return None


@final
class Admission:
    """Holds at most one guard for each stage. A master's stream and a replay pass unchecked."""

    def __init__(self) -> None:
        self.auth_required = False
        self._enabled: dict[int, Guard] = {}
        self._by_client_state: dict[int, Guard] = {
            STAGE_TRANSACTION: _InTransaction(),
            STAGE_SUBSCRIBER: _SubscriberMode(),
            STAGE_REPLICA_LINK: _ReplicaLink(),
        }
        self._for_plain_clients: list[Guard] = []
        self._for_restricted_clients: list[Guard] = []
        self._arrange()

    def set(self, stage: int, guard: Guard | None) -> None:
        """Enable a stage's guard or, with None, disable the stage."""
        if guard is self._enabled.get(stage):
            return
        if guard is None:
            del self._enabled[stage]
        else:
            self._enabled[stage] = guard
        self._arrange()

    def guard_at(self, stage: int) -> Guard | None:
        return self._enabled.get(stage)

    def require_auth(self, required: bool) -> None:
        """Whether the default user needs a password or is off, so that new clients must log in."""
        self.auth_required = required
        self.set(STAGE_AUTH, _Authentication() if required else None)

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        restricted = call.client.flags & _RESTRICTED
        for guard in self._for_restricted_clients if restricted else self._for_plain_clients:
            refusal = guard.check(call, command, argv)
            if refusal is not None:
                return refusal
        return None

    def check_stage(
        self, stage: int, call: Call, command: Command, argv: list[bytes]
    ) -> Error | None:
        """One stage alone, for a script's calls. Set `call.flags` first."""
        guard = self._enabled.get(stage)
        return None if guard is None else guard.check(call, command, argv)

    def _arrange(self) -> None:
        every = self._enabled | self._by_client_state
        self._for_plain_clients = [every[stage] for stage in sorted(self._enabled)]
        self._for_restricted_clients = [every[stage] for stage in sorted(every)]
