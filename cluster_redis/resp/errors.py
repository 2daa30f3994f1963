"""How a handler refuses a command, and the refusals that many commands share."""

from typing import Final

from cluster_redis.resp.reply import Error

NOT_AN_INTEGER: Final = "ERR value is not an integer or out of range"
NOT_A_FLOAT: Final = "ERR value is not a valid float"
NOT_POSITIVE: Final = "ERR value is out of range, must be positive"


class CommandError(Exception):
    """Raised before anything is written. The message starts with its code, such as `ERR`."""

    def __init__(self, message: str | bytes) -> None:
        super().__init__(message)
        self.reply = Error(message)


def syntax_error() -> CommandError:
    return CommandError("ERR syntax error")


def wrong_type() -> CommandError:
    return CommandError("WRONGTYPE Operation against a key holding the wrong kind of value")


def no_such_key() -> CommandError:
    return CommandError("ERR no such key")


def wrong_arity(name: bytes) -> CommandError:
    return CommandError(b"ERR wrong number of arguments for '" + name + b"' command")


def bad_subcommand(argv: list[bytes]) -> CommandError:
    return CommandError(
        b"ERR unknown subcommand or wrong number of arguments for '%b'. Try %b HELP."
        % (argv[1][:128], argv[0].upper())
    )
