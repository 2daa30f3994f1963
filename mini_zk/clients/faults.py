"""Failures and delays that a test has asked for, by request name."""

from mini_zk import errors
from mini_zk import opcodes as op


class CommandFaults:
    def __init__(self) -> None:
        self.active = False
        self.errors: dict[int, int] = {}
        self.stalls_ms: dict[int, int] = {}

    def fail(self, arguments: list[str]) -> None:
        name, error = arguments
        self.errors.update(dict.fromkeys(_opcodes(name), _error_code(error)))
        self.active = True

    def stall(self, arguments: list[str]) -> None:
        name, delay_ms = arguments
        self.stalls_ms.update(dict.fromkeys(_opcodes(name), int(delay_ms)))
        self.active = True

    def clear(self, arguments: list[str]) -> None:
        self.errors.clear()
        self.stalls_ms.clear()
        self.active = False


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _opcodes(name: str) -> list[int]:
    """`create` covers `create2` as well: which one is sent is the client library's choice."""
    known = {opcode: request[0] for opcode, request in op.REQUESTS.items()}
    found = [
        key for key, each in known.items() if _plain(each) in (_plain(name), _plain(name) + "2")
    ]
    if not found:
        raise ValueError(f"unknown request {name!r}; the names are {', '.join(known.values())}")
    return found


def _error_code(error: str) -> int:
    for name, code in errors.BY_NAME.items():
        if _plain(error) in (_plain(name), _plain(name) + "error", str(code)):
            return code
    raise ValueError(f"unknown error {error!r}; the names are {', '.join(errors.BY_NAME)}")
