"""MONITOR: every command, as a line of text."""

from cluster_redis.config.words import quote
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_MONITOR,
    CLIENT_REPLICA,
    CLIENT_SCRIPT,
    CLIENT_UNIX_SOCKET,
    Client,
)
from cluster_redis.engine.client_budget import ClientBudget
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import FOR_OPERATORS
from cluster_redis.engine.executor import CommandObserver
from cluster_redis.engine.flags import ACL_SCRIPTING, ADMIN, SKIP_MONITOR
from cluster_redis.engine.parts import Engine
from cluster_redis.observe.client_lines import peer_address
from cluster_redis.observe.redaction import redacted
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import NO_REPLY, OK, Reply, Status, to_bytes


class Monitors(CommandObserver):
    """It observes the executor only while some client monitors."""

    def __init__(self, engine: Engine, budget: ClientBudget) -> None:
        self._budget = budget
        self._clients: list[Client] = []
        self._executor = engine.executor
        self._clock = engine.host.clock
        engine.clients.observe(_Cleanup(self))

    def monitor(self, call: Call, argv: list[bytes]) -> Reply:
        client = call.client
        if not call.may_block:
            raise CommandError("ERR MONITOR isn't allowed for DENY BLOCKING client")
        if client.flags & (CLIENT_MONITOR | CLIENT_REPLICA):
            return NO_REPLY
        client.flags |= CLIENT_MONITOR
        self._clients.append(client)
        self._executor.observe(self)
        return OK

    def forget(self, client: Client) -> None:
        if client.flags & CLIENT_MONITOR:
            client.flags &= ~CLIENT_MONITOR
            self._clients.remove(client)
            if not self._clients:
                self._executor.unobserve(self)

    def before(self, call: Call, command: Command, argv: list[bytes]) -> None:
        # A script is shown ahead of the commands that it runs.
        if command.flags & SKIP_MONITOR and command.acl & ACL_SCRIPTING:
            self._show(call.client, argv)

    def after(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: int
    ) -> None:
        if not command.flags & (SKIP_MONITOR | ADMIN) and not call.rerun:
            self._show(call.client, redacted(command.full_name, argv))

    def _show(self, client: Client, argv: list[bytes]) -> None:
        seconds, microseconds = divmod(self._clock.wall_us(), 1_000_000)
        head = f"{seconds}.{microseconds:06d} [{client.db.index} {_origin(client)}]"
        line = Status(b" ".join([to_bytes(head)] + [quote(word) for word in argv]))
        self._budget.before_push(self._clients, len(line.wire))
        for monitor in self._clients:
            monitor.push(line)

    def commands(self) -> list[Command]:
        summary = "Streams every command that the server runs."
        command = Command(b"monitor", self.monitor, 1, FOR_OPERATORS, (), summary)
        return family("server", 0, [command])


def _origin(client: Client) -> str:
    if client.flags & CLIENT_SCRIPT:
        return "lua"
    if client.flags & CLIENT_UNIX_SOCKET and client.link is not None:
        return f"unix:{client.link.local.host}"
    return peer_address(client)


class _Cleanup(ClientObserver):
    def __init__(self, monitors: Monitors) -> None:
        self._monitors = monitors

    def on_reset(self, client: Client) -> None:
        self._monitors.forget(client)

    def on_close(self, client: Client) -> None:
        self._monitors.forget(client)
