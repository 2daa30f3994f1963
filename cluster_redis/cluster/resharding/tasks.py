"""Atomic slot migrations, as CLUSTER MIGRATION STATUS lists them, and the messages of one."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.slot_sets import ranges
from cluster_redis.config.settings import Config
from cluster_redis.resp.reply import Reply, map_of
from servers.core.clock import Clock

# From the destination, on a bus link that it dials for the purpose.
START: Final = b"start"  # The task's id, then the slots.
APPLIED: Final = b"applied"  # One KEYS message.
READY: Final = b"ready"  # Its replicas have every key too.
# From the source.
REFUSED: Final = b"refused"  # The reason.
COPYING: Final = b"copying"  # The slots are still the source's: forget any earlier attempt.
KEYS: Final = b"keys"  # For each: its name, deadline and DUMP payload, which is empty if deleted.
END: Final = b"end"  # Writes are paused, and nothing is left to send.
HANDED: Final = b"handed"  # The source's shard has given up the slots for good.


def tell(bus: Bus, link: BusLink, words: list[bytes]) -> None:
    bus.send(link, bus.compose(wire.TRANSFER, wire.words_body(words)))


class Task:
    """Times are Unix milliseconds, or -1."""

    def __init__(self, task_id: bytes, operation: str, slots: int, now_ms: int) -> None:
        self.id = task_id
        self.operation = operation
        self.slots = slots
        self.source = b""
        self.destination = b""
        self.state = "none"
        self.last_error = ""
        self.retries = 0
        self.created_ms = now_ms
        self.started_ms = -1
        self.ended_ms = -1
        self.write_pause_ms = 0

    def describe(self) -> Reply:
        return map_of(
            {
                "id": self.id,
                "slots": " ".join(f"{first}-{last}" for first, last in ranges(self.slots)),
                "source": self.source,
                "dest": self.destination,
                "operation": self.operation,
                "state": self.state,
                "last_error": self.last_error,
                "retries": self.retries,
                "create_time": self.created_ms,
                "start_time": self.started_ms,
                "end_time": self.ended_ms,
                "write_pause_ms": self.write_pause_ms,
            }
        )


class Tasks:
    """A node takes part in one migration at a time."""

    def __init__(self, clock: Clock, config: Config) -> None:
        self.active: Task | None = None
        self._clock = clock
        self._config = config
        self._archive: list[Task] = []

    def begin(self, task_id: bytes, operation: str, slots: int) -> Task:
        task = self.active = Task(task_id, operation, slots, self._clock.wall_ms())
        task.retries = sum(old.retries + 1 for old in self._archive if old.id == task_id)
        self._archive = [old for old in self._archive if old.id != task_id]
        return task

    def end(self, state: str, error: str = "") -> None:
        task, self.active = self.active, None
        if task is not None:
            task.state, task.last_error, task.ended_ms = state, error, self._clock.wall_ms()
            kept = self._config.cluster_slot_migration_max_archived_tasks
            self._archive = [task, *self._archive][:kept]

    def everything(self) -> list[Task]:
        """The latest first."""
        return self._archive if self.active is None else [self.active, *self._archive]
