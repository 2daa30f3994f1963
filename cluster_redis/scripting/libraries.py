"""The function libraries that a node holds. Every change to them is all or nothing."""

from typing import Final

from cluster_redis.persistence.libraries import Libraries
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import to_text
from cluster_redis.scripting.flags import FLAGS_BY_NAME, split_header
from cluster_redis.scripting.interpreter import Interpreter
from cluster_redis.scripting.runner import Script
from cluster_redis.scripting.vm import Vm

_ENTRY_BYTES: Final = 200


def _check_name(name: bytes) -> None:
    if not name.replace(b"_", b"a").isalnum():
        raise CommandError(
            "ERR Library names can only contain letters, numbers, or underscores(_) and must be "
            "at least one character long"
        )


def _split_library(source: bytes) -> tuple[bytes, bytes]:
    """A library's name and code."""
    if not source.startswith(b"#!"):
        raise CommandError("ERR Missing library metadata")
    words, code = split_header(source, "ERR Invalid library metadata")
    name: bytes | None = None
    for word in words[1:]:
        if not word.lower().startswith(b"name="):
            raise CommandError(b"ERR Invalid metadata value given: " + word)
        if name is not None:
            raise CommandError("ERR Invalid metadata value, name argument was given multiple times")
        name = word[len(b"name=") :]
    if name is None:
        raise CommandError("ERR Library name was not given")
    _check_name(name)
    if words[0].lower() != b"#!lua":
        raise CommandError(b"ERR Engine '%b' not found" % words[0][2:])
    return name, code


class Library:
    def __init__(self, name: bytes, source: bytes, vm: Vm) -> None:
        self.name = name
        self.source = source
        self.functions: dict[bytes, Script] = {}
        self.descriptions: dict[bytes, bytes | None] = {}
        self._vm = vm

    def register(self, name: bytes, description: bytes | None, flag_names: bytes) -> int:
        _check_name(name)
        if name in self.functions:
            raise CommandError("ERR Function already exists in the library")
        flags = 0
        for flag_name in flag_names.split(b","):
            flags |= FLAGS_BY_NAME.get(flag_name, 0)
        function = self.functions[name] = Script(name, self._vm.new_handle(), flags, True)
        self.descriptions[name] = description
        return function.handle

    def release(self) -> None:
        for function in self.functions.values():
            self._vm.forget(function.handle)


class FunctionLibraries(Libraries):
    def __init__(self, interpreter: Interpreter) -> None:
        self.by_name: dict[bytes, Library] = {}
        self.functions: dict[bytes, Script] = {}  # By name in lower case.
        self.memory = 0
        self._interpreter = interpreter

    def sources(self) -> list[bytes]:
        return [library.source for library in self.by_name.values()]

    def replace(self, sources: list[bytes]) -> None:
        try:
            self.restore(sources, b"FLUSH", timed=False)
        except CommandError as refusal:
            reason = to_text(refusal.reply.message.removeprefix(b"ERR "))
            raise CorruptData(f"a function library does not load: {reason}") from None

    def load(self, source: bytes, may_replace: bool, timed: bool) -> bytes:
        """Returns the library's name."""
        name = _split_library(source)[0]
        if name in self.by_name and not may_replace:
            raise CommandError(b"ERR Library '%b' already exists" % name)
        self.restore([source], b"REPLACE", timed)
        return name

    def restore(self, sources: list[bytes], policy: bytes, timed: bool) -> None:
        """FLUSH drops the present libraries, REPLACE their namesakes, and APPEND none.

        What a master or a file holds is not `timed`: it loaded once, and a slow moment here must
        not lose it.
        """
        added: dict[bytes, Library] = {}
        try:
            for source in sources:
                self._compile(source, added, timed)
            for name in added:
                if policy == b"APPEND" and name in self.by_name:
                    raise CommandError(b"ERR Library %b already exists" % name)
            dropped = self.by_name if policy == b"FLUSH" else added
            self._exchange([name for name in dropped if name in self.by_name], added)
        except CommandError:
            for library in added.values():
                library.release()
            raise

    def delete(self, name: bytes) -> None:
        if name not in self.by_name:
            raise CommandError("ERR Library not found")
        self._exchange([name], {})

    def _compile(self, source: bytes, added: dict[bytes, Library], timed: bool) -> None:
        name, code = _split_library(source)
        if name in added:
            raise CommandError(b"ERR Library '%b' already exists" % name)
        vm = self._interpreter.vm()
        library = added[name] = Library(name, source, vm)
        vm.load_library(code, library.register, timed)
        if not library.functions:
            raise CommandError("ERR No functions registered")

    def _exchange(self, dropped: list[bytes], added: dict[bytes, Library]) -> None:
        freed = {name.lower() for library in dropped for name in self.by_name[library].functions}
        arriving: dict[bytes, Script] = {}
        for library in added.values():
            for name, function in library.functions.items():
                key = name.lower()
                if key in arriving or (key in self.functions and key not in freed):
                    raise CommandError(b"ERR Function %b already exists" % name)
                arriving[key] = function
        for key in freed:
            del self.functions[key]
        for name in dropped:
            library = self.by_name.pop(name)
            library.release()
            self.memory -= len(library.source) + _ENTRY_BYTES
        self.functions.update(arriving)
        self.by_name.update(added)
        self.memory += sum(len(library.source) + _ENTRY_BYTES for library in added.values())
