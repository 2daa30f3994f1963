"""What a launcher may ask of a node over its private channel: to fail or stall commands."""

from functools import partial

from cluster_redis.engine.admission import POSTPONE, STAGE_FAULT, Guard
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_REPLICA, Client
from cluster_redis.engine.command import Command
from cluster_redis.engine.parts import Engine
from cluster_redis.resp.reply import Error, to_bytes


class Controls(Guard):
    """A fault on a container, such as CONFIG, covers its subcommands."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._errors: dict[Command, Error] = {}
        self._stalls_ms: dict[Command, int] = {}
        self._stalled: dict[Client, tuple[list[bytes], bool]] = {}  # The request; is it due?
        engine.host.offer("fail_command", self._fail_command)
        engine.host.offer("stall_command", self._stall_command)
        engine.host.offer("clear_command_faults", self._clear)

    def _commands_named(self, name: str) -> list[Command]:
        command = self._engine.commands.find_by_full_name(b"|".join(to_bytes(name).split()))
        if command is None:
            raise ValueError(f"unknown command {name!r}")
        return [command, *command.subcommands.values()]

    def _fail_command(self, arguments: list[str]) -> None:
        name, message = arguments
        has_code = message.partition(" ")[0].isupper()
        for command in self._commands_named(name):
            self._errors[command] = Error(message if has_code else f"ERR {message}")
        self._engine.admission.set(STAGE_FAULT, self)

    def _stall_command(self, arguments: list[str]) -> None:
        name, duration = arguments
        if int(duration) < 0:
            raise ValueError("a stall cannot be negative")
        for command in self._commands_named(name):
            self._stalls_ms[command] = int(duration)
        self._engine.admission.set(STAGE_FAULT, self)

    def _clear(self, arguments: list[str]) -> None:
        self._errors, self._stalls_ms, self._stalled = {}, {}, {}
        self._engine.admission.set(STAGE_FAULT, None)
        self._engine.blocking.retry_postponed()

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        client = call.client
        if client.flags & CLIENT_REPLICA or call.rerun:
            return None
        if command in self._stalls_ms:
            stall = self._stalled.get(client)
            if stall is None or stall[0] is not argv:
                self._stalled = {
                    other: each
                    for other, each in self._stalled.items()
                    if other.postponed_argv is not None
                }
                self._stalled[client] = (argv, False)
                end = partial(self._end_stall, client, argv)
                self._engine.host.clock.call_later(self._stalls_ms[command], end)
                return POSTPONE
            if not stall[1]:
                return POSTPONE
        return self._errors.get(command)

    def _end_stall(self, client: Client, argv: list[bytes]) -> None:
        if client.postponed_argv is argv:
            self._stalled[client] = (argv, True)
            self._engine.blocking.retry_postponed()
