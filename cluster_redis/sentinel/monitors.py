"""All the services that one Sentinel watches."""

from cluster_redis.config.settings import ConfigError
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import to_text
from cluster_redis.sentinel.context import Context, Endpoint
from cluster_redis.sentinel.hello import decode_hello
from cluster_redis.sentinel.monitor import Monitor
from cluster_redis.sentinel.settings import MAX_PORT


class Monitors:
    def __init__(self, context: Context) -> None:
        self.by_name: dict[str, Monitor] = {}
        self._context = context

    def locate(self, host: bytes, port: int) -> Endpoint:
        if not 0 <= port <= MAX_PORT:
            raise ConfigError("Invalid port number.")
        endpoint = self._context.locate(to_text(host), port)
        if endpoint is None:
            raise ConfigError("Invalid IP address or hostname specified")
        return endpoint

    def add(self, raw_name: bytes, host: bytes, port: int, quorum: int) -> Monitor:
        name = to_text(raw_name)
        if quorum < 1:
            raise ConfigError("Quorum must be 1 or greater.")
        if "," in name or not name.isprintable():  # It is a field of hellos and of INFO.
            raise ConfigError("Master name must not contain commas or control characters")
        endpoint = self.locate(host, port)
        if name in self.by_name:
            raise ConfigError("Duplicate master name.")
        monitor = self.by_name[name] = Monitor(self._context, name, endpoint, quorum, self.on_hello)
        return monitor

    def named(self, name: bytes) -> Monitor:
        monitor = self.by_name.get(to_text(name))
        if monitor is None:
            raise CommandError("ERR No such master with that name")
        return monitor

    def on_hello(self, message: bytes) -> None:
        hello = decode_hello(message)
        if hello is not None and hello.sender_id != self._context.my_id:
            monitor = self.by_name.get(hello.service)
            if monitor is not None:
                monitor.on_hello(hello)
