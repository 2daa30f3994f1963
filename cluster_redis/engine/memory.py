"""The memory that `maxmemory` limits: an estimate of what the data and the buffers take."""

from collections.abc import Callable
from typing import Final

from cluster_redis.keyspace.keyspace import Keyspace

# The interpreter's own size is left out, so that a limit holds about as much as it does in Redis.
STARTUP_BYTES: Final = 1_000_000


class Memory:
    def __init__(self, keyspace: Keyspace) -> None:
        self.peak = STARTUP_BYTES
        self.overheads: dict[str, Callable[[], int]] = {}
        self._overhead = 0
        self._keyspace = keyspace

    def add_overhead(self, name: str, measure: Callable[[], int]) -> None:
        """Count memory that is not keys, such as scripts. It is measured once a tick."""
        self.overheads[name] = measure

    def used(self) -> int:
        return STARTUP_BYTES + self._overhead + self._keyspace.memory()

    def measure(self) -> None:
        self._overhead = sum(measure() for measure in self.overheads.values())
        self.peak = max(self.peak, self.used())
