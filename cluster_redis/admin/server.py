"""TIME, LOLWUT and MODULE."""

from typing import Final

from cluster_redis.admin.configuration import is_enabled_for
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import ANY_TIME, UNORDERED, VARYING, Subcommand, container
from cluster_redis.engine.flags import ADMIN, FAST, NO_ASYNC_LOADING, NO_SCRIPT, READONLY
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Reply, Verbatim
from cluster_redis.text.numbers import format_int, parse_int
from cluster_redis.version import REDIS_VERSION

_MAZE_COLUMNS: Final = 40
_MAZE_ROWS: Final = 8
_CHANGES_MODULES: Final = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING


def require_enabled(call: Call, name: str, setting: str) -> None:
    if not is_enabled_for(call.client, setting):
        raise CommandError(
            f"ERR {name.upper()} command not allowed. If the enable-{name}-command option is set "
            'to "local", you can run it from a local connection, otherwise you need to set this '
            "option in the configuration file, and then restart the server."
        )


def time(call: Call, argv: list[bytes]) -> Reply:
    seconds, microseconds = divmod(call.keyspace.view.now_us, 1_000_000)
    return [format_int(seconds), format_int(microseconds)]


def lolwut(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) > 2 and argv[1].lower() == b"version":
        parse_int(argv[2])
    rows = ["".join(call.random.choices("/\\", k=_MAZE_COLUMNS)) for _ in range(_MAZE_ROWS)]
    return Verbatim("\n".join([*rows, f"Redis ver. {REDIS_VERSION}\n"]).encode())


def _list_modules(call: Call, argv: list[bytes]) -> Reply:
    return []


def _load_module(call: Call, argv: list[bytes]) -> Reply:
    require_enabled(call, "module", call.config.enable_module_command)
    raise CommandError("ERR Error loading the extension. Modules are not supported by this server.")


def _unload_module(call: Call, argv: list[bytes]) -> Reply:
    require_enabled(call, "module", call.config.enable_module_command)
    raise CommandError("ERR Error unloading module: no such module with that name")


_MODULE: Final = [
    Subcommand("LIST", _list_modules, 2, ADMIN | NO_SCRIPT, "Lists no modules.", UNORDERED),
    Subcommand("LOAD <path> [<arg> ...]", _load_module, -3, _CHANGES_MODULES, "Not supported."),
    Subcommand("LOADEX <path> [<arg> ...]", _load_module, -3, _CHANGES_MODULES, "Not supported."),
    Subcommand("UNLOAD <name>", _unload_module, 3, _CHANGES_MODULES, "Not supported."),
]

COMMANDS: Final = family(
    "server",
    0,
    [
        Command(b"time", time, 1, ANY_TIME | FAST, (), "Gives the server's time.", tips=VARYING),
        Command(b"lolwut", lolwut, -1, READONLY | FAST, (), "Draws a maze and gives the version."),
        container(b"module", "Refuses modules, which need the C implementation.", _MODULE),
    ],
)
