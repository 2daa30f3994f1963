"""The INFO command: which sections there are, and how their fields are written."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import ANY_TIME, VARYING
from cluster_redis.engine.flags import ACL_DANGEROUS, SENTINEL
from cluster_redis.engine.reports import Reports
from cluster_redis.resp.reply import Reply, Verbatim, to_bytes, to_text

_SECTIONS: Final = (
    "Server Clients Memory Persistence Threads Stats Replication CPU Hotkeys Modules Commandstats "
    "Errorstats Latencystats Cluster Keyspace Keysizes"
)
_SENTINEL_SECTIONS: Final = "Server Clients Stats CPU Sentinel"
_NOT_BY_DEFAULT: Final = ("commandstats", "latencystats")
# Its figures take a walk over every key, which a routine INFO must not start.
_ONLY_BY_NAME: Final = "keysizes"


def _is_wanted(section: str, asked: set[str]) -> bool:
    if section in asked or section == _ONLY_BY_NAME:
        return section in asked
    if "all" in asked or "everything" in asked:
        return True
    return "default" in asked and section not in _NOT_BY_DEFAULT


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.2f}"
    text = to_text(value) if isinstance(value, bytes) else str(value)
    return text.replace("\r", " ").replace("\n", " ")


class Info:
    def __init__(self, reports: Reports) -> None:
        self._reports = reports

    def info(self, call: Call, argv: list[bytes]) -> Reply:
        asked = {to_text(name.lower()) for name in argv[1:]} or {"default"}
        titles = _SENTINEL_SECTIONS if call.config.sentinel_mode else _SECTIONS
        shown = [
            self._section(title) for title in titles.split() if _is_wanted(title.lower(), asked)
        ]
        return Verbatim(to_bytes("\r\n".join(shown)))

    def _section(self, title: str) -> str:
        fields = self._reports.info(title.lower())
        lines = [f"{name}:{_shown(value)}\r\n" for name, value in fields.items()]
        return f"# {title}\r\n" + "".join(lines)

    def commands(self) -> list[Command]:
        tips = f"{VARYING} request_policy:all_shards response_policy:special"
        summary = "Reports the server's state and counters."
        command = Command(b"info", self.info, -1, ANY_TIME | SENTINEL, (), summary, tips=tips)
        return family("server", ACL_DANGEROUS, [command])
