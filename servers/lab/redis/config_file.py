"""Writing redis.conf."""

import os
import re
from collections.abc import Mapping
from typing import Final, TypeGuard

_NAME: Final = re.compile(r"[a-z0-9][a-z0-9_-]*")
_UNSAFE: Final = re.compile(rb'["\\]|[^ -~]')


def _quoted(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    raw = value if isinstance(value, bytes) else os.fsencode(str(value))
    return '"' + _UNSAFE.sub(lambda found: b"\\x%02x" % found[0][0], raw).decode() + '"'


def directive(name: str, value: object) -> str:
    """One line. A list gives several arguments, and nothing in a value can start another line."""
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not the name of a directive")
    arguments = value if isinstance(value, list | tuple) else [value]
    return " ".join([name, *map(_quoted, arguments)]) + "\n"


def directives(settings: Mapping[str, object]) -> str:
    """A list of lists repeats its directive."""
    return "".join(
        directive(name, line)
        for name, value in settings.items()
        for line in (value if _is_nested(value) else [value])
    )


def _is_nested(value: object) -> TypeGuard[list[object]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | tuple)
