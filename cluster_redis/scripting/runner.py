"""The script that is running: what it may do, and what other clients get meanwhile."""

from collections.abc import Callable
from typing import Final

from cluster_redis.engine.admission import (
    STAGE_ACL,
    STAGE_BUSY,
    STAGE_CLUSTER,
    STAGE_DISK,
    STAGE_MEMORY,
    STAGE_MIN_REPLICAS,
    STAGE_READ_ONLY,
    STAGE_STALE,
    RefuseUnflagged,
)
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_ASKING,
    CLIENT_OBEYED,
    CLIENT_READONLY,
    CLIENT_SCRIPT,
    Client,
)
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import ALLOW_BUSY, DENY_OOM, MAY_REPLICATE, NO_SCRIPT, WRITE
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.propagation import TO_ALL
from cluster_redis.resp.errors import CommandError, bad_subcommand
from cluster_redis.resp.reply import OK, Error, Reply, to_text
from cluster_redis.scripting.flags import (
    ALLOW_CROSS_SLOT,
    ALLOW_OOM,
    NO_CLUSTER,
    NO_WRITES,
    UNDECLARED,
)
from cluster_redis.text.numbers import parse_int

# Whether a user, by name, may run a command.
Permits = Callable[[bytes, Command, list[bytes]], bool]

_LOAD_TIMEOUT_MS: Final = 500
_INHERITED_FLAGS: Final = CLIENT_OBEYED | CLIENT_READONLY | CLIENT_ASKING
_WRITE_STAGES: Final = (STAGE_READ_ONLY, STAGE_DISK, STAGE_MIN_REPLICAS)
_CLUSTER_REFUSALS: Final = {
    b"CLUSTERDOWN The cluster is down and only": (
        "Script attempted to execute a write command while the cluster is down and readonly"
    ),
    b"CLUSTERDOWN Hash slot": "Script attempted to access a slot not served",
    b"CLUSTERDOWN": "Script attempted to access a key while the cluster is down",
    b"CROSSSLOT": (
        "Command '{}' in script attempted to access keys that don't hash to the same slot"
    ),
    b"TRYAGAIN": (
        "Unable to execute command '{}' in script because undeclared keys were accessed during "
        "rehashing of the slot"
    ),
    b"": "Script attempted to access a non local key in a cluster node",
}


class Script:
    """A compiled script, named by its digest, or a function of a library."""

    def __init__(self, name: bytes, handle: int, flags: int, is_function: bool) -> None:
        self.name = name
        self.handle = handle
        self.flags = flags
        self.is_function = is_function


class Run:
    def __init__(self, script: Script, caller: Call, argv: list[bytes], started_ms: int) -> None:
        self.script = script
        self.caller: Client = caller.client
        self.argv = argv
        self.started_ms = started_ms
        self.slot = caller.slot
        self.read_only = script.flags & NO_WRITES != 0
        self.wrote = False
        self.busy = False
        self.killed = False
        self.fault: BaseException | None = None


def busy_message(script: Script) -> str:
    container = "FUNCTION" if script.is_function else "SCRIPT"
    return (
        f"BUSY Redis is busy running a script. You can only call {container} KILL or "
        "SHUTDOWN NOSAVE."
    )


class Runner:
    def __init__(self, engine: Engine, permits: Permits) -> None:
        self.current: Run | None = None
        self._permits = permits
        self._allows_debug = False
        self._call = engine.clients.internal(CLIENT_SCRIPT)
        self._host = engine.host
        self._clock = engine.host.clock
        self._config = engine.config
        self._commands = engine.commands
        self._admission = engine.admission
        self._executor = engine.executor
        self._stats = engine.stats
        self._shutdown = engine.shutdown
        self._load_deadline_ms = 0
        self._load_timed_out = False

    def begin(self, caller: Call, argv: list[bytes], script: Script, read_only: bool) -> None:
        """Admission has already judged a script by the flags that it declares."""
        if script.flags & NO_CLUSTER and self._config.cluster_enabled:
            raise CommandError("ERR Can not run script on cluster, 'no-cluster' flag is set.")
        if read_only and not script.flags & (NO_WRITES | UNDECLARED):
            raise CommandError("ERR Can not execute a script with write flag using *_ro command.")
        outer = caller.client
        client = self._call.client
        client.flags = CLIENT_SCRIPT | (outer.flags & _INHERITED_FLAGS)
        client.caller = outer
        client.db = outer.db
        client.user_name = outer.user_name
        client.protocol = 2
        client.propagate_to = TO_ALL
        if script.flags & UNDECLARED:
            self._refuse_if_stale(caller, argv)
        run = self.current = Run(script, caller, argv, self._clock.monotonic_ms())
        run.read_only = run.read_only or read_only

    def _refuse_if_stale(self, caller: Call, argv: list[bytes]) -> None:
        guard = self._admission.guard_at(STAGE_STALE)
        command = None if guard is None or caller.from_primary else self._commands.find(argv)
        if guard is not None and command is not None:
            self._call.flags = 0
            refusal = guard.check(self._call, command, argv)
            if refusal is not None:
                raise CommandError(refusal.message)

    def end(self) -> None:
        run = self.current
        self.current = self._call.client.caller = None
        if run is not None and run.busy:
            self._admission.set(STAGE_BUSY, None)
        if run is not None and run.fault is not None:
            raise run.fault

    def abandon(self, fault: BaseException) -> None:
        """Keep an exception from passing through Lua. `end` raises it."""
        if self.current is not None:
            self.current.fault = fault

    def begin_load(self, timed: bool) -> None:
        self._load_deadline_ms = self._clock.monotonic_ms() + _LOAD_TIMEOUT_MS if timed else 0
        self._load_timed_out = False

    def end_load(self) -> bool:
        """Whether the library was stopped for taking too long."""
        self._load_deadline_ms = 0
        return self._load_timed_out

    def should_stop(self) -> bool:
        """Lua asks every few thousand instructions."""
        run = self.current
        if run is None:
            self._load_timed_out = 0 < self._load_deadline_ms < self._clock.monotonic_ms()
            return self._load_timed_out
        if not run.busy and 0 < self._config.busy_reply_threshold <= self.duration_ms(run):
            run.busy = True
            self._admission.set(STAGE_BUSY, RefuseUnflagged(ALLOW_BUSY, busy_message(run.script)))
            self._host.log.warning(
                f"Slow script detected: {to_text(run.script.name)} is still running after "
                f"{self.duration_ms(run)} ms. Other clients get -BUSY until it ends or is killed."
            )
        if run.busy and not run.killed:
            try:
                self._host.serve_links()
            except BaseException as fault:
                run.fault = fault
            run.killed = run.killed or self._shutdown.stopping
        return run.killed or run.fault is not None

    def duration_ms(self, run: Run) -> int:
        return self._clock.monotonic_ms() - run.started_ms

    def stop_reason(self) -> bytes:
        killed = self.current is not None and self.current.killed
        return b"ERR Script killed by user with SCRIPT KILL..." if killed else b""

    def kill(self, functions: bool) -> Reply:
        run = self.current
        if run is None:
            raise CommandError("NOTBUSY No scripts in execution right now.")
        if run.caller.flags & CLIENT_OBEYED:
            raise CommandError(
                "UNKILLABLE The busy script was sent by a master instance in the context of "
                "replication and cannot be killed."
            )
        if run.wrote:
            raise CommandError(
                "UNKILLABLE Sorry the script already executed write commands against the dataset. "
                "You can either wait the script termination or kill the server in a hard way "
                "using the SHUTDOWN NOSAVE command."
            )
        if run.script.is_function != functions:
            raise CommandError(busy_message(run.script))
        run.killed = True
        self._host.log.warning("Lua script killed by user with SCRIPT KILL.")
        return OK

    def allow_debug(self, call: Call, argv: list[bytes]) -> Reply:
        """Redis also lets the other barred commands through, which could enter Lua again."""
        if len(argv) != 3:
            raise bad_subcommand(argv)
        self._allows_debug = parse_int(argv[2]) != 0
        return OK

    def protocol(self) -> int:
        return self._call.client.protocol

    def set_protocol(self, version: int) -> None:
        self._call.client.protocol = version

    def set_targets(self, targets: int) -> None:
        self._call.client.propagate_to = targets

    def log(self, level: int, message: bytes) -> None:
        self._host.log.write(level, to_text(message))

    def may_run(self, argv: list[bytes]) -> bool:
        command = self._commands.find(argv)
        if command is None:
            raise CommandError("ERR Invalid command passed to redis.acl_check_cmd()")
        if not command.accepts(len(argv)):
            raise CommandError("ERR Wrong number of args for redis.acl_check_cmd()")
        return self._permits(self._call.client.user_name, command, argv)

    def run_command(self, argv: list[bytes]) -> Reply:
        run = self.current
        assert run is not None
        command = self._commands.find(argv)
        if command is None:
            refusal: Error | None = Error("ERR Unknown Redis command called from script")
        else:
            self._call.client.last_command = command
            refusal = self._refusal(run, command, argv)
            if refusal is None:
                run.wrote = run.wrote or command.flags & WRITE != 0
                return self._executor.run(self._call, command, argv)
            command.stats.rejected += 1
        assert refusal is not None
        self._stats.count_error(refusal)
        return refusal

    def _refusal(self, run: Run, command: Command, argv: list[bytes]) -> Error | None:
        flags = command.flags
        if not command.accepts(len(argv)) or command.handler is None:
            return Error("ERR Wrong number of args calling Redis command from script")
        if flags & NO_SCRIPT and not (self._allows_debug and command.full_name == b"debug"):
            return Error("ERR This Redis command is not allowed from script")
        call = self._call
        call.flags = flags
        call.slot = -1
        if call.from_primary:
            return None
        admission = self._admission
        if admission.check_stage(STAGE_STALE, call, command, argv) is not None:
            return Error("ERR Can not execute the command on a stale replica")
        denial = admission.check_stage(STAGE_ACL, call, command, argv)
        if denial is not None:
            return Error(b"ERR ACL failure in script: " + denial.message.removeprefix(b"NOPERM "))
        if run.read_only and flags & (WRITE | MAY_REPLICATE):
            return Error("ERR Write commands are not allowed from read-only scripts.")
        # Once a script has written, stopping it would leave its work half done.
        if flags & (WRITE | DENY_OOM) and not run.wrote:
            denial = self._first_write_refusal(run, command, argv)
        if denial is None and self._config.cluster_enabled:
            return self._cluster_refusal(run, command, argv)
        return denial

    def _first_write_refusal(self, run: Run, command: Command, argv: list[bytes]) -> Error | None:
        for stage in _WRITE_STAGES:
            refusal = self._admission.check_stage(stage, self._call, command, argv)
            if refusal is not None:
                return refusal
        if run.script.flags & ALLOW_OOM or not command.flags & DENY_OOM:
            return None
        return self._admission.check_stage(STAGE_MEMORY, self._call, command, argv)

    def _cluster_refusal(self, run: Run, command: Command, argv: list[bytes]) -> Error | None:
        call = self._call
        redirect = self._admission.check_stage(STAGE_CLUSTER, call, command, argv)
        if redirect is not None:
            for prefix, reason in _CLUSTER_REFUSALS.items():
                if redirect.message.startswith(prefix):
                    return Error("ERR " + reason.format(to_text(command.full_name)))
        if call.slot >= 0 and not run.script.flags & (UNDECLARED | ALLOW_CROSS_SLOT):
            if run.slot >= 0 and run.slot != call.slot:
                return Error(
                    "ERR Script attempted to access keys that do not hash to the same slot"
                )
            run.slot = call.slot
        return None
