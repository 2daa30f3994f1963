"""A stream, and the counters from which its groups' lag follows."""

from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.events import EVENT_STREAM
from cluster_redis.values.base import Value
from cluster_redis.values.stream.entries import Entries
from cluster_redis.values.stream.groups import UNKNOWN_COUNT, Group, Tally
from cluster_redis.values.stream.producers import Producers

# What deleting an entry does about groups that still refer to it.
KEEP_REFERENCES: Final = 1
DELETE_REFERENCES: Final = 2
ONLY_ACKNOWLEDGED: Final = 3
DELETION_POLICIES: Final = {
    b"KEEPREF": KEEP_REFERENCES,
    b"DELREF": DELETE_REFERENCES,
    b"ACKED": ONLY_ACKNOWLEDGED,
}

_EMPTY_BYTES: Final = 600


class Stream(Value):
    def __init__(self, entries: Entries, producers: Producers) -> None:
        super().__init__()
        self.entries = entries
        self.producers = producers
        self.groups: dict[bytes, Group] = {}
        self.last_id = 0
        self.max_deleted_id = 0
        self.entries_added = 0
        self._tally = Tally()

    def type_name(self) -> bytes:
        return b"stream"

    def event_class(self) -> int:
        return EVENT_STREAM

    def encoding(self) -> bytes:
        return b"stream"

    def length(self) -> int:
        return self.entries.size

    def memory(self) -> int:
        return _EMPTY_BYTES + self.entries.memory + self._tally.memory + self.producers.memory

    def is_spent(self) -> bool:
        return False

    def copy(self) -> "Stream":
        twin = Stream(self.entries.copy(), self.producers.copy())
        twin.groups = {name: group.copy(twin._tally) for name, group in self.groups.items()}
        twin.last_id = self.last_id
        twin.max_deleted_id = self.max_deleted_id
        twin.entries_added = self.entries_added
        return twin

    def add_group(self, name: bytes, last_id: int, entries_read: int) -> Group:
        group = self.groups[name] = Group(name, last_id, entries_read, self._tally)
        return group

    def sorted_groups(self) -> list[Group]:
        return [self.groups[name] for name in sorted(self.groups)]

    def release(self, entry_id: int, policy: int) -> bool:
        """Apply a deletion policy to the groups. False if it forbids deleting the entry."""
        if policy == DELETE_REFERENCES:
            for group in self.groups.values():
                group.acknowledge(entry_id)
        elif policy == ONLY_ACKNOWLEDGED:
            for group in self.groups.values():
                if group.last_id < entry_id or entry_id in group.pending:
                    return False
        return True

    def delete(self, entry_id: int) -> bool:
        if not self.entries.delete(entry_id):
            return False
        self.max_deleted_id = max(self.max_deleted_id, entry_id)
        return True

    def advance(self, group: Group, entry_id: int) -> None:
        """Move a group on to the entry after its last one."""
        if self._counts_exactly(group) and group.last_id >= self.entries.first_id():
            group.entries_read += 1
        elif self.entries_added:
            group.entries_read = self.added_up_to(entry_id)
        group.last_id = entry_id

    def lag(self, group: Group) -> int | None:
        """How many entries a group has yet to read, unless deletions hide that."""
        size = self.entries.size
        if not self.entries_added or not size:
            return 0
        if max(group.last_id, self.max_deleted_id) < self.entries.first_id():
            return size
        read = (
            group.entries_read if self._counts_exactly(group) else self.added_up_to(group.last_id)
        )
        return None if read == UNKNOWN_COUNT else self.entries_added - read

    def _counts_exactly(self, group: Group) -> bool:
        gap_ahead = self.max_deleted_id != 0 and self.max_deleted_id >= group.last_id
        return group.entries_read != UNKNOWN_COUNT and not gap_ahead

    def added_up_to(self, entry_id: int) -> int:
        """How many entries were ever added up to this id, where that can be told."""
        size = self.entries.size
        if not self.entries_added or (not size and entry_id <= self.last_id):
            return self.entries_added
        if 0 < entry_id < self.max_deleted_id or entry_id > self.last_id:
            return UNKNOWN_COUNT
        if entry_id == self.last_id:
            return self.entries_added
        first_id = self.entries.first_id()
        if self.max_deleted_id < first_id and entry_id <= first_id:
            return self.entries_added - size + (1 if entry_id == first_id else 0)
        return UNKNOWN_COUNT


def new_stream(config: Config) -> Stream:
    return Stream(Entries(), Producers(config.stream_idmp_duration, config.stream_idmp_maxsize))
