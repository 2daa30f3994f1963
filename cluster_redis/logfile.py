"""Log lines in Redis's layout, for standard output or `logfile`, and for syslog."""

import os
import sys
import time
from functools import partial
from typing import Final

from cluster_redis.config.settings import Config, ConfigError
from servers.core.log import DEBUG, NOTICE, SILENT, VERBOSE, WARNING, Log

_LEVELS: Final = {
    "debug": DEBUG,
    "verbose": VERBOSE,
    "notice": NOTICE,
    "warning": WARNING,
    "nothing": SILENT,
}
_MARKS: Final = ".-*#"


class LogFile:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._path = config.path(config.logfile) if config.logfile else ""
        if self._path:
            try:
                open(self._path, "a").close()
            except OSError as error:
                raise ConfigError(f"Can't open the log file: {error}") from None

    def govern(self, log: Log) -> None:
        """Keep the log's level at `loglevel`."""
        self._set_level(log)
        self._config.on_change(partial(self._set_level, log), "loglevel")

    def _set_level(self, log: Log) -> None:
        log.level = _LEVELS[self._config.loglevel]

    def write(self, level: int, message: str) -> None:
        config = self._config
        role = "X" if config.sentinel_mode else "M" if config.replicaof is None else "S"
        now = time.time()
        stamp = time.strftime("%d %b %Y %H:%M:%S", time.localtime(now))
        line = f"{os.getpid()}:{role} {stamp}.{int(now % 1 * 1000):03} {_MARKS[level]} {message}\n"
        data = line.encode(errors="backslashreplace")
        try:
            if self._path:
                # Opened for each line, so that rotating the file needs no signal.
                with open(self._path, "ab") as file:
                    file.write(data)
            else:
                os.write(sys.stdout.fileno(), data)
        except OSError:
            pass  # A full disk or a closed pipe must not stop the node.
        if config.syslog_enabled:
            self._write_syslog(level, data.decode().split(" ", 6)[6])

    def _write_syslog(self, level: int, message: str) -> None:
        import syslog

        facility = vars(syslog)[f"LOG_{self._config.syslog_facility.upper()}"]
        priorities = (syslog.LOG_DEBUG, syslog.LOG_INFO, syslog.LOG_NOTICE, syslog.LOG_WARNING)
        syslog.openlog(self._config.syslog_ident, syslog.LOG_PID, facility)
        syslog.syslog(priorities[level], message)
