"""Changing settings in a running node: all of them, or none."""

from collections.abc import Callable

from cluster_redis.config.directives import Directive
from cluster_redis.config.settings import Config, ConfigError


class Rejected(Exception):
    def __init__(self, directive: str, reason: str) -> None:
        super().__init__(f"{directive}: {reason}")
        self.directive = directive
        self.reason = reason


def check_together(config: Config, changed: set[str]) -> None:
    """The rules that tie one setting to another."""
    if 0 < config.array_sparse_kmax <= config.array_sparse_kmin:
        if "array-sparse-kmax" in changed:
            raise Rejected(
                "array-sparse-kmax",
                "array-sparse-kmax must be greater than array-sparse-kmin when non-zero",
            )
        raise Rejected("array-sparse-kmin", "array-sparse-kmin must be less than array-sparse-kmax")


def change(config: Config, values: list[tuple[Directive, str]]) -> None:
    """Set the values and tell their watchers, or raise `Rejected` with everything as it was."""
    parsed: list[tuple[Directive, object]] = []
    for directive, text in values:
        try:
            words = text.split() if directive.kind.many_words else [text]
            parsed.append((directive, directive.parse(config, words)))
        except ConfigError as error:
            raise Rejected(directive.name, str(error)) from None

    before = [(directive, directive.read(config)) for directive, _ in parsed]
    # Naming a certificate's file again reloads it, and `requirepass` undoes ACL SETUSER.
    changed = {
        directive.name
        for directive, value in parsed
        if value != directive.read(config) or directive.name.startswith(("tls-", "requirepass"))
    }
    for directive, value in parsed:
        directive.write(config, value)
    told: list[Callable[[], None]] = []
    try:
        check_together(config, changed)
        for names, callback in config.watchers:
            causes = [name for name in names if name in changed]
            if causes:
                told.append(callback)
                try:
                    callback()
                except ConfigError as error:
                    raise Rejected(causes[0], str(error)) from None
    except Rejected:
        for directive, value in before:
            directive.write(config, value)
        for callback in told:
            callback()
        raise
    config.given.update(directive.name for directive, _ in parsed)
