"""MIGRATE, in or out of a cluster."""

from collections.abc import Callable
from typing import Final

from cluster_redis.cluster.resharding.target_links import TargetLink, TargetLinks
from cluster_redis.engine.block import Block, Wait
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import ACL_DANGEROUS, ACL_KEYSPACE, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, INCOMPLETE, RW, key_at, keys_after
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.payload import dump_value
from cluster_redis.resp.encode import encode_command
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Error, Reply, Status, to_text
from cluster_redis.text.numbers import format_int, parse_int, to_int
from cluster_redis.values.base import NO_DEADLINE
from servers.core.links import Address

_PURPOSE: Final = "migrate"
_KEY_FLAGS: Final = RW | ACCESS | DELETE
_OPTION_SIZES: Final = {b"copy": 1, b"replace": 1, b"auth": 2, b"auth2": 3}
_MAX_REPLICA_WAIT_MS: Final = 5000
_NO_KEY: Final = Status(b"NOKEY")
_WRITE_FAILED: Final = Error("IOERR error or timeout writing to target instance")
_READ_FAILED: Final = Error("IOERR error or timeout reading to target instance")
_UNREPLICATED: Final = Error("IOERR timeout waiting for the replicas of the target instance")
_DEMOTED: Final = Error("IOERR this node stopped being a master during the migration")


class Safeguards:
    """What a cluster adds to MIGRATE, so that a failover at either end loses no key."""

    def is_unsettled(self, key: bytes) -> bool:
        """Whether an earlier attempt may have left a copy of the key on the target."""
        return False

    def unsettle(self, keys: list[bytes]) -> bool:
        """Note that keys are about to leave. True if the replicas must know it before they do."""
        return False

    def when_replicated(self, callback: Callable[[bool], None]) -> None:
        callback(True)

    def fence(self, keys: list[bytes]) -> list[bytes]:
        """The command, if any, by which the target tells this transfer from an outdated one."""
        return []

    def settle(self, keys: list[bytes]) -> None:
        """The transfer is over, and these of its keys are known to be on one node only."""

    def replicas_at(self, target: Address) -> int:
        """How many replicas of the target should have the keys before they are deleted here."""
        return 0


class _Request:
    def __init__(self, argv: list[bytes]) -> None:
        self.copy = False
        self.replace = False
        self.login: list[bytes] = []
        self.keys = argv[3:4]
        at = 6
        while at < len(argv) and argv[at].lower() != b"keys":
            option = argv[at].lower()
            size = _OPTION_SIZES.get(option, 0)
            if not size or at + size > len(argv):
                raise syntax_error()
            self.copy |= option == b"copy"
            self.replace |= option == b"replace"
            self.login = argv[at + 1 : at + size] or self.login
            at += size
        if at < len(argv):
            if argv[3]:
                raise CommandError(
                    "ERR When using MIGRATE KEYS option, the key argument must be set to the "
                    "empty string"
                )
            self.keys = list(dict.fromkeys(argv[at + 1 :]))
        timeout_ms = parse_int(argv[5])
        self.timeout_ms = timeout_ms if timeout_ms > 0 else 1000
        self.db_index = parse_int(argv[4])
        self.target = Address(to_text(argv[1]), to_int(argv[2]) or 0)


def _find_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    at = 6
    while at < len(argv):
        option = argv[at].lower()
        if option == b"keys":
            return [] if argv[3] else [(key, _KEY_FLAGS) for key in range(at + 1, len(argv))]
        at += _OPTION_SIZES.get(option, 1)
    return [(3, _KEY_FLAGS)]


class _Transfer:
    """Redis blocks while the keys travel. This node pauses writes, which keeps them as they are."""

    _link: TargetLink

    def __init__(
        self,
        engine: Engine,
        links: TargetLinks,
        safeguards: Safeguards,
        call: Call,
        request: _Request,
    ) -> None:
        self.reply: Reply = None
        self._engine = engine
        self._links = links
        self._safeguards = safeguards
        self._call = call
        self._db = call.db
        self._request = request
        self._doubtful = {key for key in request.keys if safeguards.is_unsettled(key)}
        self._settled: list[bytes] = []
        self._commands: list[bytes] = []
        self._opening = 0  # How many commands come before those for the keys.
        self._expected = 0
        self._reply_at: dict[bytes, int] = {}
        self._replicas = 0 if request.copy else safeguards.replicas_at(request.target)
        for key in request.keys:
            self._add(key)

    def keys(self) -> list[bytes]:
        return list(self._reply_at)

    def _add(self, key: bytes) -> None:
        config = self._engine.config
        value = self._db.read(key)
        if value is not None:
            deadline_ms = self._db.deadline(key)
            ttl_ms = 0 if deadline_ms == NO_DEADLINE else max(deadline_ms - self._call.now_ms, 1)
            name = b"RESTORE-ASKING" if config.cluster_enabled else b"RESTORE"
            argv = [name, key, format_int(ttl_ms), dump_value(value, config)]
            replaces = self._request.replace or key in self._doubtful
            self._commands.append(encode_command([*argv, b"REPLACE"] if replaces else argv))
        elif key in self._doubtful:
            # It was deleted here after a copy may have reached the target.
            self._commands += [encode_command([b"ASKING"]), encode_command([b"DEL", key])]
        else:
            return
        self._reply_at[key] = len(self._commands) - 1

    def send(self, is_master: bool = True) -> None:
        request = self._request
        if not is_master or not 0 < request.target.port < 65536:
            self._end(_WRITE_FAILED if is_master else _DEMOTED)
            return
        self._link = self._links.get(request.target)
        opening = [encode_command([b"AUTH", *request.login])] if request.login else []
        if self._link.db_index != request.db_index:
            opening.append(encode_command([b"SELECT", format_int(request.db_index)]))
        fence = [] if request.copy else self._safeguards.fence(self.keys())
        if fence:
            opening.append(encode_command(fence))
        self._opening = len(opening)
        commands = opening + self._commands
        self._commands = []
        if self._replicas:
            wait_ms = max(min(request.timeout_ms * 3 // 4, _MAX_REPLICA_WAIT_MS), 1)
            commands.append(encode_command([b"WAIT", b"%d" % self._replicas, b"%d" % wait_ms]))
        self._expected = len(commands)
        self._link.ask(b"".join(commands), len(commands), request.timeout_ms, self._on_replies)

    def check_timeout(self) -> None:
        self._link.check_timeout()

    def _on_replies(self) -> None:
        lines = self._link.lines
        errors = [
            line[1:] for line in lines[: self._expected - bool(self._replicas)] if line[:1] == b"-"
        ]
        reply: Reply = OK
        if errors:
            reply = Error(b"ERR Target instance replied with error: " + errors[0])
        elif len(lines) < self._expected:
            reply = _READ_FAILED if self._link.was_open else _WRITE_FAILED
        self._link.db_index = self._request.db_index if reply is OK else -1
        if self._replicas and not self._has_reached_replicas(lines):
            self._end(_UNREPLICATED if reply is OK else reply)
        elif self._engine.keyspace.view.is_replica and self._engine.config.cluster_enabled:
            self._end(_DEMOTED)
        else:
            if all(line[:1] != b"-" for line in lines[: self._opening]):
                self._settle(lines[self._opening :])
            self._end(reply)

    def _has_reached_replicas(self, lines: list[bytes]) -> bool:
        if len(lines) < self._expected:
            return False
        # An error means that the user may not run WAIT, which Redis would not have asked of it.
        count = to_int(lines[-1][1:])
        needed = min(self._replicas, self._safeguards.replicas_at(self._request.target))
        return count is None or count >= needed

    def _settle(self, lines: list[bytes]) -> None:
        if self._request.copy:
            return
        engine = self._engine
        engine.executor.read_clock()
        answered = {key: lines[at] for key, at in self._reply_at.items() if at < len(lines)}
        moved = [key for key, line in answered.items() if line[:1] != b"-"]
        deleted = [key for key in moved if self._db.discard(key)]
        for key in deleted:
            self._db.changed_generic(key, b"del")
        if deleted:
            engine.keyspace.propagation.emit(self._db.index, [b"DEL", *deleted])
        self._settled = moved + [key for key in answered if key not in self._doubtful]

    def _end(self, reply: Reply) -> None:
        engine = self._engine
        client = self._call.client
        self.reply = reply
        self._safeguards.settle(self._settled)
        engine.pauses.lift(_PURPOSE)
        engine.executor.end_step()
        client.output_shows_data = True
        client.replication_position = engine.keyspace.propagation.replicas.position()
        client.aof_position = engine.keyspace.propagation.aof.position()
        engine.blocking.unblock(client, reply)


class Migrate:
    def __init__(self, engine: Engine, safeguards: Safeguards) -> None:
        self._engine = engine
        self._safeguards = safeguards
        self._links = TargetLinks(engine.host, engine.config)
        engine.reports.add_info("stats", lambda: {"migrate_cached_sockets": self._links.count()})
        command = Command(
            b"migrate",
            self._migrate,
            -6,
            WRITE,
            [key_at(3, _KEY_FLAGS), keys_after(b"KEYS", -2, _KEY_FLAGS | INCOMPLETE, last=-1)],
            "Move keys to another server.",
            acl=ACL_KEYSPACE | ACL_DANGEROUS,
            tips="nondeterministic_output",
            group="generic",
            find_keys=_find_keys,
        )
        engine.commands.add([command])

    def _migrate(self, call: Call, argv: list[bytes]) -> Reply | Block:
        engine = self._engine
        request = _Request(argv)
        call.replicate_nothing()
        transfer = _Transfer(engine, self._links, self._safeguards, call, request)
        if not transfer.keys():
            return _NO_KEY
        must_wait = not request.copy and self._safeguards.unsettle(transfer.keys())
        engine.pauses.pause(_PURPOSE, None, everything=not call.may_block)
        if must_wait and call.may_block:
            self._safeguards.when_replicated(transfer.send)
        else:
            transfer.send()
        # Inside a transaction or script, everything waits, as it does in Redis.
        while transfer.reply is None and not call.may_block:
            engine.host.serve_links(10)
            transfer.check_timeout()
        return (
            Wait(0, lambda: None, interruptible=False) if transfer.reply is None else transfer.reply
        )
