"""Where subsystems leave what INFO, LATENCY and DEBUG show of them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from cluster_redis.engine.command import Handler

InfoProvider: TypeAlias = Callable[[], Mapping[str, object]]


class DebugCommand(NamedTuple):
    handler: Handler  # It gets the whole `argv`, from DEBUG on, and checks its length itself.
    usage: str
    summary: str


class Reports:
    def __init__(self) -> None:
        self.debug_commands: dict[bytes, DebugCommand] = {}
        self.on_latency: Callable[[str, int], None] | None = None
        self._providers: dict[str, list[InfoProvider]] = {}
        self._resets: list[Callable[[], None]] = []

    def add_info(self, section: str, provider: InfoProvider) -> None:
        """Add fields to a section of INFO, named in lower case."""
        self._providers.setdefault(section, []).append(provider)

    def info(self, section: str) -> dict[str, object]:
        """Of two fields with one name, the later provider's is kept."""
        fields: dict[str, object] = {}
        for provider in self._providers.get(section, []):
            fields.update(provider())
        return fields

    def on_reset_stats(self, callback: Callable[[], None]) -> None:
        self._resets.append(callback)

    def reset_stats(self) -> None:
        for callback in self._resets:
            callback()

    def latency(self, event: str, duration_ms: int) -> None:
        """Offer a sample, such as `expire-cycle` or `aof-write`, to the latency monitor."""
        if self.on_latency is not None:
            self.on_latency(event, duration_ms)

    def add_debug(self, usage: str, summary: str, handler: Handler) -> None:
        """Serve the DEBUG subcommand that is the first word of `usage`."""
        name = usage.split()[0].lower().encode()
        self.debug_commands[name] = DebugCommand(handler, usage, summary)
