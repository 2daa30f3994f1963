"""EVAL, EVALSHA and SCRIPT, over the cache of compiled scripts."""

from collections import OrderedDict
from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, FlagFinder, Handler, family
from cluster_redis.engine.containers import ON_ALL_NODES, Subcommand, container
from cluster_redis.engine.flags import (
    ACL_SCRIPTING,
    ALLOW_BUSY,
    MAY_REPLICATE,
    NO_MANDATORY_KEYS,
    NO_SCRIPT,
    READONLY,
    SKIP_MONITOR,
    STALE,
)
from cluster_redis.engine.keyspec import ACCESS, RO, RW, UPDATE, counted_keys
from cluster_redis.resp.errors import NOT_AN_INTEGER, CommandError
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.scripting.flags import command_flags, split_script
from cluster_redis.scripting.interpreter import Interpreter, check_flush_mode, parse_key_count
from cluster_redis.scripting.runner import Runner, Script
from cluster_redis.scripting.vm import sha1hex

_MAX_UNREQUESTED: Final = 500
_DIGEST_LENGTH: Final = 40
_ENTRY_BYTES: Final = 200
_NO_SCRIPT: Final = "NOSCRIPT No matching script. Please use EVAL."

ON_EVERY_SHARD: Final = "request_policy:all_shards response_policy:"  # The policy follows.


def caller_command(name: bytes, handler: Handler, find_flags: FlagFinder, summary: str) -> Command:
    """The record of a command that runs a script or function."""
    read_only = name.endswith(b"_ro")
    flags = NO_SCRIPT | STALE | SKIP_MONITOR | NO_MANDATORY_KEYS
    flags |= READONLY if read_only else MAY_REPLICATE
    keys = [counted_keys(2, RO | ACCESS if read_only else RW | ACCESS | UPDATE)]
    return Command(name, handler, -3, flags, keys, summary, find_flags=find_flags)


class Scripts:
    def __init__(self, runner: Runner, interpreter: Interpreter) -> None:
        self.by_digest: dict[bytes, Script] = {}
        self.evicted = 0
        self.memory = 0
        self._by_source: dict[bytes, Script] = {}
        # The sources that only EVAL has cached, least recently used first.
        self._unrequested: OrderedDict[bytes, bytes] = OrderedDict()
        self._runner = runner
        self._interpreter = interpreter

    def commands(self) -> list[Command]:
        by_source, by_digest = self._flags_by_source, self._flags_by_digest
        subcommands = [
            Subcommand("DEBUG NO", _debug, 3, NO_SCRIPT, "Keeps the debugger off: there is none."),
            Subcommand(
                "EXISTS <sha1> ...",
                self._exists,
                -3,
                NO_SCRIPT,
                "Tells which scripts are cached.",
                ON_EVERY_SHARD + "agg_logical_and",
            ),
            Subcommand(
                "FLUSH [ASYNC|SYNC]", self._flush, -2, NO_SCRIPT, "Empties the cache.", ON_ALL_NODES
            ),
            Subcommand(
                "KILL",
                self._kill,
                2,
                NO_SCRIPT | ALLOW_BUSY,
                "Stops the running script, if it has written nothing.",
                ON_EVERY_SHARD + "one_succeeded",
            ),
            Subcommand(
                "LOAD <script>",
                self._load,
                3,
                NO_SCRIPT | STALE,
                "Caches a script, and gives its digest.",
                ON_ALL_NODES,
            ),
        ]
        commands = [
            caller_command(b"eval", self._eval, by_source, "Runs a Lua script."),
            caller_command(b"eval_ro", self._eval_ro, by_source, "Runs a script that only reads."),
            caller_command(b"evalsha", self._evalsha, by_digest, "Runs a cached script."),
            caller_command(
                b"evalsha_ro", self._evalsha_ro, by_digest, "Runs a cached script that only reads."
            ),
            container(b"script", "Manages Lua scripts.", subcommands),
        ]
        return family("scripting", ACL_SCRIPTING, commands)

    def _flags_by_source(self, argv: list[bytes], declared: int) -> int:
        try:
            return command_flags(declared, split_script(argv[1])[0])
        except CommandError:
            return declared

    def _flags_by_digest(self, argv: list[bytes], declared: int) -> int:
        script = self._find(argv[1])
        return declared if script is None else command_flags(declared, script.flags)

    def _find(self, digest: bytes) -> Script | None:
        return self.by_digest.get(digest) or self.by_digest.get(digest.lower())

    def _compile(self, source: bytes) -> Script:
        flags, code = split_script(source)
        script = Script(sha1hex(source), self._interpreter.vm().compile(code), flags, False)
        self.by_digest[script.name] = self._by_source[source] = script
        self.memory += len(source) + _ENTRY_BYTES
        return script

    def _evict_oldest(self) -> None:
        digest, source = self._unrequested.popitem(last=False)
        del self._by_source[source]
        self._interpreter.vm().forget(self.by_digest.pop(digest).handle)
        self.memory -= len(source) + _ENTRY_BYTES
        self.evicted += 1

    def _eval(self, call: Call, argv: list[bytes]) -> Reply:
        return self._run_source(call, argv, read_only=False)

    def _eval_ro(self, call: Call, argv: list[bytes]) -> Reply:
        return self._run_source(call, argv, read_only=True)

    def _evalsha(self, call: Call, argv: list[bytes]) -> Reply:
        return self._run_digest(call, argv, read_only=False)

    def _evalsha_ro(self, call: Call, argv: list[bytes]) -> Reply:
        return self._run_digest(call, argv, read_only=True)

    def _run_source(self, call: Call, argv: list[bytes], read_only: bool) -> Reply:
        key_count = parse_key_count(argv, NOT_AN_INTEGER)
        script = self._by_source.get(argv[1])
        if script is None:
            script = self._compile(argv[1])
            if len(self._unrequested) == _MAX_UNREQUESTED:
                self._evict_oldest()
            self._unrequested[script.name] = argv[1]
        return self._run(call, argv, script, key_count, read_only)

    def _run_digest(self, call: Call, argv: list[bytes], read_only: bool) -> Reply:
        if len(argv[1]) != _DIGEST_LENGTH:
            raise CommandError(_NO_SCRIPT)
        key_count = parse_key_count(argv, NOT_AN_INTEGER)
        script = self._find(argv[1])
        if script is None:
            raise CommandError(_NO_SCRIPT)
        return self._run(call, argv, script, key_count, read_only)

    def _run(
        self, call: Call, argv: list[bytes], script: Script, key_count: int, read_only: bool
    ) -> Reply:
        if script.name in self._unrequested:
            self._unrequested.move_to_end(script.name)
        return self._interpreter.run(call, argv, script, key_count, read_only)

    def _load(self, call: Call, argv: list[bytes]) -> Reply:
        script = self._by_source.get(argv[2]) or self._compile(argv[2])
        self._unrequested.pop(script.name, None)
        return script.name

    def _exists(self, call: Call, argv: list[bytes]) -> Reply:
        return [int(self._find(digest) is not None) for digest in argv[2:]]

    def _flush(self, call: Call, argv: list[bytes]) -> Reply:
        check_flush_mode(argv, "ERR SCRIPT FLUSH only support SYNC|ASYNC option")
        self.by_digest.clear()
        self._by_source.clear()
        self._unrequested.clear()
        self.memory = 0
        self._interpreter.reset()
        return OK

    def _kill(self, call: Call, argv: list[bytes]) -> Reply:
        return self._runner.kill(functions=False)


def _debug(call: Call, argv: list[bytes]) -> Reply:
    mode = argv[2].upper()
    if mode in (b"YES", b"SYNC"):
        raise CommandError("ERR SCRIPT DEBUG is not supported: this server has no Lua debugger")
    if mode != b"NO":
        raise CommandError("ERR Use SCRIPT DEBUG YES/SYNC/NO")
    return OK
