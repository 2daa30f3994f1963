"""One Lua interpreter, with the sandbox and libraries of the `lua` folder loaded into it."""

import operator
import pkgutil
from collections.abc import Callable
from typing import Any, Final

from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Encoded, Error, Reply, Status
from cluster_redis.scripting.conversion import (
    ReplyConverter,
    float_to_words,
    to_arguments,
    to_integer,
    words_to_float,
)
from cluster_redis.scripting.flags import FLAGS_BY_NAME
from cluster_redis.scripting.runner import Runner, Script
from cluster_redis.text.numbers import format_double
from cluster_redis.version import REDIS_VERSION

_ARGUMENT_BYTES: Final = 128
_MAX_DIRECT_ARGUMENTS: Final = 100
_OUT_OF_MEMORY: Final = b"ERR not enough memory"

# The kinds of value that cross as a pair, the kind second.
_STATUS: Final = 1
_ERROR: Final = 2
_COUNTED_ERROR: Final = 3  # Already in INFO's error counts.
_WIRE: Final = 4
_STOP: Final = 5

_MODULES: Final = (
    *("support", "null", "compiler", "watchdog", "random", "matcher", "patterns", "standard"),
    *("binary", "bit", "struct", "cmsgpack", "json_encoder", "json_decoder", "cjson"),
    *("redis", "reply", "registration", "entry"),
)

# Takes a function's name, description and flags, and gives the handle for it.
Registrar = Callable[[bytes, bytes | None, bytes], int]


def sha1hex(data: bytes) -> bytes:
    import hashlib

    return hashlib.sha1(data, usedforsecurity=False).hexdigest().encode()


def _hide_attribute(owner: object, name: object, is_setting: bool) -> None:
    raise AttributeError("scripts cannot use Python objects")


def _format_number(number: float | int) -> bytes:
    return format_double(float(number))


class Vm:
    """Lua cannot recover from running out of memory while Python is handing it a value.

    So nothing crosses unless there is room for it, and for Lua's table of strings to grow by half
    of all that is in use.
    """

    def __init__(self, runner: Runner, seed: int, for_eval: bool, memory_limit: int) -> None:
        from lupa import lua51

        self._runner = runner
        self._memory_limit = memory_limit
        self._crowded_bytes = memory_limit * 6 // 10  # Past this, a script may not call Python.
        self._always_fits = memory_limit // 20
        self._held: list[object] = []
        self._registrar: Registrar | None = None
        self._last_handle = 0
        self._lua_error: type[Exception] = lua51.LuaError
        lua: Any = lua51.LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            unpack_returned_tuples=True,
            attribute_filter=_hide_attribute,
            max_memory=memory_limit,
        )
        self._table_from: Callable[..., object] = lua.table_from
        self._memory_used: Callable[[bool], int] = lua.get_memory_used
        self._set_limit: Callable[[int, bool], None] = lua.set_max_memory
        host = lua.table_from(self._services(seed, for_eval))
        modules = lua.table()
        for name in _MODULES:
            source = pkgutil.get_data("cluster_redis.scripting", f"lua/{name}.lua")
            modules[name.encode()] = lua.compile(source, name="=library")(host, modules)
        self._entry: Any = modules[b"entry"]
        self._run: Callable[..., object] = self._entry[b"run"]

    def _services(self, seed: int, for_eval: bool) -> dict[bytes, object]:
        runner = self._runner
        major, minor, patch = [int(part) for part in REDIS_VERSION.split(".")]
        return {
            b"STATUS": _STATUS,
            b"ERROR": _ERROR,
            b"COUNTED_ERROR": _COUNTED_ERROR,
            b"WIRE": _WIRE,
            b"STOP": _STOP,
            b"crowded_kb": self._crowded_bytes // 1024,
            b"for_eval": for_eval,
            b"seed": seed,
            b"version": REDIS_VERSION.encode(),
            b"version_number": major << 16 | minor << 8 | patch,
            b"run_command": self._run_command,
            b"hold_arguments": self._hold_arguments,
            b"run_held_command": self._run_held_command,
            b"may_run_held_command": self._may_run_held_command,
            b"register": self._register,
            b"should_stop": runner.should_stop,
            b"log": runner.log,
            b"script_protocol": runner.protocol,
            b"set_protocol": runner.set_protocol,
            b"set_targets": runner.set_targets,
            b"is_flag": FLAGS_BY_NAME.__contains__,
            b"sha1hex": sha1hex,
            b"format_double": _format_number,
            b"float_to_words": float_to_words,
            b"words_to_float": words_to_float,
            b"band": operator.and_,
            b"bor": operator.or_,
            b"bxor": operator.xor,
        }

    def memory(self) -> int:
        return self._memory_used(True)

    def new_handle(self) -> int:
        self._last_handle += 1
        return self._last_handle

    def forget(self, handle: int) -> None:
        self._keep_house(b"forget", (handle,))

    def reset(self) -> None:
        """Forget every function, and the settings that scripts gave to `cjson`."""
        self._keep_house(b"reset", ())

    def _keep_house(self, entry_name: bytes, arguments: tuple[object, ...]) -> None:
        """This must work when the interpreter is full, and runs none of a script's code."""
        self._set_limit(0, True)
        try:
            self._entry[entry_name](*arguments)
        except self._lua_error:  # The watchdog is still stopping the script that has just ended.
            self._entry[entry_name](*arguments)
        finally:
            self._set_limit(self._memory_limit, True)

    def _has_room(self, size: int) -> bool:
        return self.memory() * 3 // 2 + size + self._always_fits < self._memory_limit

    def _require_room(self, size: int) -> None:
        if not self._has_room(size):
            self._keep_house(b"collect", ())
            if not self._has_room(size):
                raise CommandError(_OUT_OF_MEMORY)

    def _tidy(self) -> None:
        """A script may have left the interpreter full, and each entry to it needs some room."""
        if self.memory() > self._crowded_bytes // 2:
            self._keep_house(b"collect", ())

    def _refusal_from(self, entry_name: bytes, arguments: tuple[object, ...]) -> bytes | None:
        try:
            refusal: bytes | None = self._entry[entry_name](*arguments)
        except self._lua_error:
            return b"not enough memory"
        return refusal

    def compile(self, code: bytes) -> int:
        self._require_room(len(code))
        handle = self.new_handle()
        refusal = self._refusal_from(b"compile", (handle, code))
        self._tidy()
        if refusal is not None:
            raise CommandError(b"ERR Error compiling script (new function): " + refusal)
        return handle

    def load_library(self, code: bytes, registrar: Registrar, timed: bool) -> None:
        self._require_room(len(code))
        self._registrar = registrar
        self._runner.begin_load(timed)
        refusal = self._refusal_from(b"load_library", (code,))
        self._registrar = None
        if self._runner.end_load():
            refusal = b"Error registering functions: ERR FUNCTION LOAD timeout"
        self._tidy()
        self._keep_house(b"end_load", ())
        if refusal is not None:
            raise CommandError(b"ERR " + refusal)

    def run(self, script: Script, protocol: int, key_count: int, words: list[bytes]) -> Reply:
        """`words` are the keys and then the other arguments."""
        size = 0
        for word in words:
            size += _ARGUMENT_BYTES + len(word)
        self._require_room(size)
        try:
            if len(words) <= _MAX_DIRECT_ARGUMENTS:
                result = self._run(script.handle, protocol, key_count, *words)
            else:
                tables = [self._table_from(words[:key_count]), self._table_from(words[key_count:])]
                result = self._entry[b"run_with_tables"](script.handle, protocol, *tables)
        except self._lua_error:  # While writing out the reply.
            result = (_OUT_OF_MEMORY, _ERROR, False)
        self._tidy()
        return self._to_reply(script, result)

    def _to_reply(self, script: Script, result: object) -> Reply:
        if isinstance(result, (bytes, int)) or result is None:
            return result
        if isinstance(result, float):
            return to_integer(result)
        assert isinstance(result, tuple)
        text, kind, place = result
        if kind == _WIRE:
            return Encoded(text)
        message = self._runner.stop_reason() or text.partition(b"\0")[0]
        if place:
            message += b" script: %b, on %b." % (script.name, place)
        return Error(message, counted=kind == _COUNTED_ERROR)

    def _run_command(self, *values: object) -> object:
        return self._answer(values)

    def _hold_arguments(self, first: bool, *values: object) -> None:
        if first:
            self._held = []
        self._held += values

    def _take_held(self) -> tuple[object, ...]:
        values = tuple(self._held)
        self._held = []
        return values

    def _run_held_command(self) -> object:
        return self._answer(self._take_held())

    def _may_run_held_command(self) -> object:
        try:
            return self._runner.may_run(_argv_of(self._take_held()))
        except CommandError as refusal:
            return refusal.reply.message, _ERROR

    def _answer(self, values: tuple[object, ...]) -> object:
        try:
            return self._to_lua(self._runner.run_command(_argv_of(values)))
        except CommandError as refusal:
            return refusal.reply.message, _ERROR
        except BaseException as fault:
            self._runner.abandon(fault)
            return None, _STOP

    def _to_lua(self, reply: Reply) -> object:
        if isinstance(reply, bytes) and len(reply) < self._always_fits:
            return reply
        if isinstance(reply, Status):
            return reply.text, _STATUS
        if isinstance(reply, Error):
            return reply.message, _COUNTED_ERROR
        converter = ReplyConverter(self._runner.protocol() == 3)
        value = converter.convert(reply)
        if converter.size > self._always_fits and not self._has_room(converter.size):
            return _OUT_OF_MEMORY, _ERROR
        if isinstance(value, (list, dict)):
            if converter.nested:
                return self._table_from(value, recursive=True)
            return self._table_from(value)
        return value

    def _register(self, name: bytes, description: bytes | None, flags: bytes) -> object:
        assert self._registrar is not None
        try:
            return self._registrar(name, description, flags)
        except CommandError as refusal:
            return None, refusal.reply.message.removeprefix(b"ERR ")


def _argv_of(values: tuple[object, ...]) -> list[bytes]:
    argv = to_arguments(values)
    if argv is None:
        raise CommandError("ERR Lua redis lib command arguments must be strings or integers")
    if not argv:
        raise CommandError("ERR Please specify at least one argument for this redis lib call")
    return argv
