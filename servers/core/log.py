"""A node's log."""

from collections.abc import Callable
from typing import Final

DEBUG: Final = 0
VERBOSE: Final = 1
NOTICE: Final = 2
WARNING: Final = 3
SILENT: Final = 4

# Messages quote what clients and peers sent, which must not forge lines or drive a terminal.
_ESCAPES: Final = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


class Log:
    """Passes one-line messages at or above `level` to `sink`, which a `main` may replace."""

    def __init__(self, sink: Callable[[int, str], None]) -> None:
        self.sink = sink
        self.level = NOTICE

    def write(self, level: int, message: str) -> None:
        if level >= self.level:
            self.sink(level, message.translate(_ESCAPES))

    def debug(self, message: str) -> None:
        self.write(DEBUG, message)

    def verbose(self, message: str) -> None:
        self.write(VERBOSE, message)

    def notice(self, message: str) -> None:
        self.write(NOTICE, message)

    def warning(self, message: str) -> None:
        self.write(WARNING, message)
