"""A watched master or replica: what its INFO says, and telling it whom to follow."""

from collections.abc import Callable
from typing import Final

from cluster_redis.resp.reply import to_bytes, to_text
from cluster_redis.sentinel.channel import Channel
from cluster_redis.sentinel.context import Context, Endpoint
from cluster_redis.sentinel.hello import HELLO_CHANNEL
from cluster_redis.sentinel.instance import Instance
from cluster_redis.sentinel.settings import PUBLISH_PERIOD, SHORTEST_LINK_LIFE, MonitorOptions
from cluster_redis.text.numbers import to_int

_DEFAULT_PRIORITY: Final = 100
_MISSED_HELLOS: Final = 3


class Report:
    """One answer to INFO."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        lines = [line.partition(b":") for line in text.splitlines()]
        self._fields = {name: value for name, _, value in lines}
        self.run_id = self._text(b"run_id")
        self.role = self._text(b"role")
        self.master_host = self._text(b"master_host")
        self.master_port = self._number(b"master_port", 0)
        self.link_is_up = self._text(b"master_link_status") == "up"
        self.link_down_ms = self._number(b"master_link_down_since_seconds", 0) * 1000
        self.priority = self._number(b"slave_priority", _DEFAULT_PRIORITY)
        self.is_announced = self._number(b"replica_announced", 1) != 0
        self.applied_offset = self._number(b"slave_repl_offset", 0)
        self.written_offset = self._number(b"master_repl_offset", 0)

    def _text(self, name: bytes) -> str:
        return to_text(self._fields.get(name, b""))

    def _number(self, name: bytes, default: int) -> int:
        number = to_int(self._fields.get(name, b""))
        return default if number is None else number

    def replicas(self) -> list[tuple[str, int]]:
        found: list[tuple[str, int]] = []
        for name, line in self._fields.items():
            if name.startswith(b"slave") and name.removeprefix(b"slave").isdigit():
                parts = {
                    key: value for key, _, value in [p.partition(b"=") for p in line.split(b",")]
                }
                port = to_int(parts.get(b"port", b""))
                if port and b"ip" in parts:
                    found.append((to_text(parts[b"ip"]), port))
        return found


class Server(Instance):
    """`on_report` gets the server and its previous report, once `report` is the new one."""

    def __init__(
        self,
        context: Context,
        options: MonitorOptions,
        endpoint: Endpoint,
        role: str,
        on_report: Callable[["Server", Report], None],
        on_hello: Callable[[bytes], None],
    ) -> None:
        super().__init__(context, options, endpoint)
        self.report = Report(b"")
        self.reported_ms = 0
        self.role = role  # As it last reported, or until then as we expect.
        self.role_since_ms = self.following_since_ms = context.now_ms()
        self.rebooted_ms = 0  # Of a master that has not been seen to serve since.
        self.reports_due = 0
        self.told_ms = 0
        self._asked_ms = 0
        self._hellos: Channel | None = None
        self._on_report = on_report
        self._on_hello = on_hello

    def credentials(self) -> tuple[bytes, bytes]:
        return self._options.user, self._options.password

    def spelled(self, argv: list[bytes]) -> list[bytes]:
        return [self._options.renamed_commands.get(argv[0], argv[0])] + argv[1:]

    def hang_up(self) -> None:
        super().hang_up()
        if self._hellos is not None:
            self._hellos.abort()
            self._hellos = None

    def on_dialled(self) -> None:
        self.reports_due = 0
        self.request_report()

    def keep_in_touch(self, now_ms: int) -> None:
        super().keep_in_touch(now_ms)
        channel = self._hellos
        if channel is not None and (
            self.is_overdue(channel, now_ms) or self._is_mute(channel, now_ms)
        ):
            channel.abort()
        if self.may_redial(channel, now_ms):
            self._hellos = self.dial(b"pubsub", self._on_message)
            self._hellos.send(self.spelled([b"SUBSCRIBE", HELLO_CHANNEL]))

    def _is_mute(self, channel: Channel, now_ms: int) -> bool:
        """Our own hellos come back on a working link."""
        periods = self._context.periods
        is_old = now_ms - channel.dialled_ms > periods[SHORTEST_LINK_LIFE]
        return is_old and now_ms - channel.heard_ms > _MISSED_HELLOS * periods[PUBLISH_PERIOD]

    def _on_message(self, message: object) -> None:
        if isinstance(message, list) and len(message) == 3 and isinstance(message[2], bytes):
            self._on_hello(message[2])

    def on_serving(self) -> None:
        self.rebooted_ms = 0

    def poll(self, now_ms: int, period_ms: int) -> None:
        if self.can_send() and not self.reports_due and now_ms - self._asked_ms >= period_ms:
            self.request_report()

    def request_report(self) -> None:
        self.reports_due += 1
        self._asked_ms = self._context.now_ms()
        self.send([b"INFO"], self._on_info)

    def _on_info(self, reply: object) -> None:
        self.reports_due -= 1
        if not isinstance(reply, bytes):
            return
        previous, report = self.report, Report(reply)
        self.report = report
        self.reported_ms = self._context.now_ms()
        if (report.master_host, report.master_port) != (previous.master_host, previous.master_port):
            self.following_since_ms = self.reported_ms
        self._on_report(self, previous)

    def follows(self, master: "Server") -> bool:
        named = Endpoint(self.report.master_host, self.report.master_host, self.report.master_port)
        return self.role == "slave" and master.endpoint.is_at(named)

    def follow(self, master: "Server | None") -> None:
        """Clients are dropped in the same transaction, so that they ask again who the master is."""
        target = [b"NO", b"ONE"]
        if master is not None:
            target = [to_bytes(self._context.shown(master.endpoint)), b"%d" % master.endpoint.port]
        self.told_ms = self._context.now_ms()
        self.send([b"MULTI"])
        self.send([b"SLAVEOF"] + target)
        self.send([b"CONFIG", b"REWRITE"])
        self.send([b"CLIENT", b"KILL", b"TYPE", b"normal"])
        self.send([b"CLIENT", b"KILL", b"TYPE", b"pubsub"])
        self.send([b"EXEC"])
        self.request_report()
