"""One MIGRATE, from reading its keys to deleting those that have arrived."""

from typing import Final

from cluster_redis.cluster.migrate.request import Request
from cluster_redis.cluster.migrate.safeguards import Safeguards
from cluster_redis.cluster.migrate.target_links import TargetLink, TargetLinks
from cluster_redis.engine.call import Call
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.rdb.payload import dump_value
from cluster_redis.resp.encode import encode_command
from cluster_redis.resp.reply import OK, Error, Reply
from cluster_redis.text.numbers import format_int, to_int
from cluster_redis.values.base import NO_DEADLINE

_PURPOSE: Final = "migrate"
_MAX_REPLICA_WAIT_MS: Final = 5000
_WRITE_FAILED: Final = Error("IOERR error or timeout writing to target instance")
_READ_FAILED: Final = Error("IOERR error or timeout reading to target instance")
_UNREPLICATED: Final = Error("IOERR timeout waiting for the replicas of the target instance")
_DEMOTED: Final = Error("IOERR this node stopped being a master during the migration")


class Transfer:
    """Redis blocks while the keys travel. This node pauses writes, which keeps them as they are."""

    _link: TargetLink

    def __init__(
        self,
        engine: Engine,
        links: TargetLinks,
        safeguards: Safeguards,
        call: Call,
        request: Request,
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

    def start(self) -> None:
        may_block = self._call.may_block
        must_wait = not self._request.copy and self._safeguards.unsettle(self.keys())
        self._engine.pauses.pause(_PURPOSE, None, everything=not may_block)
        if must_wait and may_block:
            self._safeguards.when_replicated(self._send)
        else:
            self._send(is_master=True)

    def _send(self, is_master: bool) -> None:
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
