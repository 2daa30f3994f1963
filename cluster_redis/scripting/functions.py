"""FCALL and FUNCTION."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler, family
from cluster_redis.engine.containers import UNORDERED, VARYING, Subcommand, container
from cluster_redis.engine.flags import (
    ACL_SCRIPTING,
    ALLOW_BUSY,
    DENY_OOM,
    NO_SCRIPT,
    WRITE,
)
from cluster_redis.persistence.rdb.footer import seal, unseal
from cluster_redis.persistence.rdb.format import OP_FUNCTION, OP_FUNCTION_PRE_GA, CorruptData
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.resp.errors import CommandError, bad_subcommand
from cluster_redis.resp.reply import OK, Reply, Set, Status, map_of
from cluster_redis.scripting.flags import FLAGS_BY_NAME, command_flags
from cluster_redis.scripting.interpreter import Interpreter, check_flush_mode, parse_key_count
from cluster_redis.scripting.libraries import FunctionLibraries, Library
from cluster_redis.scripting.runner import Runner, Script, busy_message
from cluster_redis.scripting.scripts import ON_EVERY_SHARD, caller_command
from cluster_redis.text.glob import glob_match


def _writer(usage: str, handler: Handler, arity: int, flags: int, summary: str) -> Subcommand:
    tips = ON_EVERY_SHARD + "all_succeeded"
    return Subcommand(usage, handler, arity, flags | WRITE | NO_SCRIPT, summary, tips)


class Functions:
    def __init__(self, runner: Runner, interpreter: Interpreter) -> None:
        self.libraries = FunctionLibraries(interpreter)
        self._runner = runner
        self._interpreter = interpreter

    def commands(self) -> list[Command]:
        while_busy = NO_SCRIPT | ALLOW_BUSY
        subcommands = [
            _writer("DELETE <library>", self._delete, 3, 0, "Drops a library and its functions."),
            Subcommand("DUMP", self._dump, 2, NO_SCRIPT, "Gives every library, for RESTORE."),
            _writer("FLUSH [ASYNC|SYNC]", self._flush, -2, 0, "Drops every library."),
            Subcommand(
                "KILL",
                self._kill,
                2,
                while_busy,
                "Stops the running function, if it has written nothing.",
                ON_EVERY_SHARD + "one_succeeded",
            ),
            Subcommand(
                "LIST [LIBRARYNAME <pattern>] [WITHCODE]",
                self._list,
                -2,
                NO_SCRIPT,
                "Describes the libraries and their functions.",
                UNORDERED,
            ),
            _writer("LOAD [REPLACE] <code>", self._load, -3, DENY_OOM, "Adds a library."),
            _writer(
                "RESTORE <payload> [FLUSH|APPEND|REPLACE]",
                self._restore,
                -3,
                DENY_OOM,
                "Loads dumped libraries: in place of all, beside them, or over their namesakes.",
            ),
            Subcommand(
                "STATS",
                self._stats,
                2,
                while_busy,
                "Shows the running function, and counts libraries and functions.",
                f"{VARYING} {ON_EVERY_SHARD}special",
            ),
        ]
        commands = [
            caller_command(b"fcall", self._fcall, self._flags, "Calls a function."),
            caller_command(b"fcall_ro", self._fcall_ro, self._flags, "Calls a read-only function."),
            container(b"function", "Manages libraries.", subcommands),
        ]
        return family("scripting", ACL_SCRIPTING, commands)

    def _find(self, name: bytes) -> Script | None:
        functions = self.libraries.functions
        return functions.get(name) or functions.get(name.lower())

    def _flags(self, argv: list[bytes], declared: int) -> int:
        function = self._find(argv[1])
        return declared if function is None else command_flags(declared, function.flags)

    def _fcall(self, call: Call, argv: list[bytes]) -> Reply:
        return self._run(call, argv, read_only=False)

    def _fcall_ro(self, call: Call, argv: list[bytes]) -> Reply:
        return self._run(call, argv, read_only=True)

    def _run(self, call: Call, argv: list[bytes], read_only: bool) -> Reply:
        function = self._find(argv[1])
        if function is None:
            raise CommandError("ERR Function not found")
        key_count = parse_key_count(argv, "ERR Bad number of keys provided")
        return self._interpreter.run(call, argv, function, key_count, read_only)

    def _load(self, call: Call, argv: list[bytes]) -> Reply:
        for option in argv[2:-1]:
            if option.upper() != b"REPLACE":
                raise CommandError(b"ERR Unknown option given: " + option)
        name = self.libraries.load(argv[-1], len(argv) > 3, timed=not call.from_primary)
        call.keyspace.journal.dirty += 1
        return name

    def _delete(self, call: Call, argv: list[bytes]) -> Reply:
        self.libraries.delete(argv[2])
        call.keyspace.journal.dirty += 1
        return OK

    def _flush(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 3:
            raise bad_subcommand(argv)
        check_flush_mode(argv, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
        self.libraries.replace([])
        self._interpreter.reset()
        call.keyspace.journal.dirty += 1
        return OK

    def _dump(self, call: Call, argv: list[bytes]) -> Reply:
        writer = RdbWriter(call.config.rdbcompression)
        for source in self.libraries.sources():
            writer.write_byte(OP_FUNCTION)
            writer.write_string(source)
        return seal(writer.take())

    def _restore(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 4:
            raise bad_subcommand(argv)
        policy = argv[3].upper() if len(argv) == 4 else b"APPEND"
        if policy not in (b"FLUSH", b"APPEND", b"REPLACE"):
            raise CommandError(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."
            )
        self.libraries.restore(_sources_in(argv[2]), policy, timed=not call.from_primary)
        call.keyspace.journal.dirty += 1
        return OK

    def _list(self, call: Call, argv: list[bytes]) -> Reply:
        with_code = False
        pattern: bytes | None = None
        words = argv[:1:-1]
        while words:
            word = words.pop()
            if word.upper() == b"WITHCODE" and not with_code:
                with_code = True
            elif word.upper() == b"LIBRARYNAME" and pattern is None:
                if not words:
                    raise CommandError("ERR library name argument was not given")
                pattern = words.pop()
            else:
                raise CommandError(b"ERR Unknown argument " + word)
        return [
            _describe(library, with_code)
            for library in self.libraries.by_name.values()
            if pattern is None or glob_match(pattern, library.name, True)
        ]

    def _stats(self, call: Call, argv: list[bytes]) -> Reply:
        run = self._runner.current
        running: Reply = None
        if run is not None:
            if not run.script.is_function:
                raise CommandError(busy_message(run.script))
            duration_ms = self._runner.duration_ms(run)
            running = map_of(
                {"name": run.script.name, "command": run.argv, "duration_ms": duration_ms}
            )
        libraries = self.libraries
        counts = {
            "libraries_count": len(libraries.by_name),
            "functions_count": len(libraries.functions),
        }
        return map_of({"running_script": running, "engines": map_of({"LUA": map_of(counts)})})

    def _kill(self, call: Call, argv: list[bytes]) -> Reply:
        return self._runner.kill(functions=True)


def _sources_in(payload: bytes) -> list[bytes]:
    body = unseal(payload)
    if body is None:
        raise CommandError("ERR DUMP payload version or checksum are wrong")
    reader = RdbReader(body)
    sources: list[bytes] = []
    while reader.remaining():
        kind = reader.read_byte()
        if kind == OP_FUNCTION_PRE_GA:
            raise CommandError("ERR Pre-GA function format not supported")
        if kind != OP_FUNCTION:
            raise CommandError("ERR given type is not a function")
        try:
            sources.append(reader.read_string())
        except CorruptData:
            raise CommandError("ERR Failed loading library payload") from None
    return sources


def _describe(library: Library, with_code: bool) -> Reply:
    functions = [
        map_of(
            {
                "name": name,
                "description": library.descriptions[name],
                "flags": Set(
                    [Status(word) for word, bit in FLAGS_BY_NAME.items() if function.flags & bit]
                ),
            }
        )
        for name, function in library.functions.items()
    ]
    fields: dict[str, Reply] = {
        "library_name": library.name,
        "engine": b"LUA",
        "functions": functions,
    }
    if with_code:
        fields["library_code"] = library.source
    return map_of(fields)
