"""The effects of commands, encoded for the append-only file and for replicas."""

from typing import Final, final

from librt.strings import BytesWriter

from cluster_redis.resp.encode import write_command
from cluster_redis.text.numbers import format_int

TO_AOF: Final = 1
TO_REPLICAS: Final = 2
TO_ALL: Final = TO_AOF | TO_REPLICAS

ANY_DB: Final = -1

_MULTI: Final = [b"MULTI"]
_EXEC: Final = [b"EXEC"]


@final
class Feed:
    """A stream of commands that its consumer switches on and empties once a turn."""

    def __init__(self) -> None:
        self.active = False
        self.taken = 0  # The position of the first byte not yet taken. The consumer may set it.
        self.selected_db = ANY_DB  # Set to `ANY_DB` to have the next command say SELECT.
        self._out = BytesWriter()

    def position(self) -> int:
        return self.taken + len(self._out)

    def pending(self) -> int:
        return len(self._out)

    def append(self, db_index: int, argv: list[bytes]) -> None:
        if db_index != self.selected_db and db_index != ANY_DB:
            self.selected_db = db_index
            write_command(self._out, [b"SELECT", format_int(db_index)])
        write_command(self._out, argv)

    def append_encoded(self, data: bytes) -> None:
        self._out.write(data)

    def take(self) -> bytes:
        """Whole commands and whole transactions only."""
        if len(self._out) == 0:
            return b""
        data = self._out.getvalue()
        self._out = BytesWriter()
        self.taken += len(data)
        return data


@final
class _Effect:
    def __init__(self, db_index: int, argv: list[bytes], to: int) -> None:
        self.db_index = db_index
        self.argv = argv
        self.to = to


@final
class Propagation:
    """Collects the effects of one atomic step, then feeds them as one command or transaction."""

    def __init__(self) -> None:
        self.aof = Feed()
        self.replicas = Feed()
        self.suspended = False  # While loading.
        self._effects: list[_Effect] = []

    def is_active(self) -> bool:
        return (self.aof.active or self.replicas.active) and not self.suspended

    def emit(self, db_index: int, argv: list[bytes], to: int = TO_ALL) -> None:
        """Outside a command, follow this with `Executor.end_step`."""
        if to and self.is_active():
            self._effects.append(_Effect(db_index, argv, to))

    def commit(self, atomic: bool = True) -> bool:
        """End the step. False if it had no effects."""
        effects = self._effects
        if not effects:
            return False
        wrap = atomic and len(effects) > 1
        if self.aof.active:
            _feed(self.aof, TO_AOF, effects, wrap)
        if self.replicas.active:
            _feed(self.replicas, TO_REPLICAS, effects, wrap)
        self._effects = []
        return True


def _feed(feed: Feed, target: int, effects: list[_Effect], wrap: bool) -> None:
    opened = False
    for effect in effects:
        if effect.to & target:
            if wrap and not opened:
                feed.append(ANY_DB, _MULTI)
                opened = True
            feed.append(effect.db_index, effect.argv)
    if opened:
        feed.append(ANY_DB, _EXEC)
