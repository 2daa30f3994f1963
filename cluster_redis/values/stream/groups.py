"""Consumer groups, and the entries that they have been given but not acknowledged."""

from typing import Final

from cluster_redis.text.numbers import INT64_MAX
from cluster_redis.values.sorted_ints import NOTHING, SortedInts
from cluster_redis.values.stream.ids import MAX_ID

UNKNOWN_COUNT: Final = -1
NEVER: Final = -1
_PENDING_BYTES: Final = 200
_MEMBER_BYTES: Final = 300


class Tally:
    """The memory of all of one stream's groups."""

    def __init__(self) -> None:
        self.memory = 0


class Consumer:
    def __init__(self, name: bytes, seen_ms: int) -> None:
        self.name = name
        self.seen_ms = seen_ms
        self.active_ms = NEVER
        self.pending = SortedInts()


class Pending:
    """One unacknowledged entry. It has no owner once XNACK has released it."""

    def __init__(self, entry_id: int) -> None:
        self.id = entry_id
        self.owner: Consumer | None = None
        self.delivered_ms = 0
        self.deliveries = 0
        self.turn = 0  # Orders deliveries within one millisecond.

    def age_key(self) -> int:
        return (max(self.delivered_ms, 0) << 64 | self.turn) << 128 | self.id


class Group:
    def __init__(self, name: bytes, last_id: int, entries_read: int, tally: Tally) -> None:
        self.name = name
        self.last_id = last_id
        self.entries_read = entries_read
        self.consumers: dict[bytes, Consumer] = {}
        self.pending: dict[int, Pending] = {}
        self.pending_ids = SortedInts()
        self.released_count = 0
        self._by_age: SortedInts | None = None  # Only kept for groups that are read with CLAIM.
        self._turns = 0
        self._tally = tally
        tally.memory += _MEMBER_BYTES + len(name)

    def add_consumer(self, name: bytes, now_ms: int) -> Consumer:
        consumer = self.consumers[name] = Consumer(name, now_ms)
        self._tally.memory += _MEMBER_BYTES + len(name)
        return consumer

    def remove_consumer(self, consumer: Consumer) -> None:
        for entry_id in consumer.pending.all():
            self.acknowledge(entry_id)
        del self.consumers[consumer.name]
        self._tally.memory -= _MEMBER_BYTES + len(consumer.name)

    def sorted_consumers(self) -> list[Consumer]:
        return [self.consumers[name] for name in sorted(self.consumers)]

    def assign(self, entry_id: int, owner: Consumer | None, delivered_ms: int) -> Pending:
        """Make an entry pending, if it is not, and give it to `owner`."""
        by_age = self._by_age
        pending = self.pending.get(entry_id)
        if pending is None:
            pending = self.pending[entry_id] = Pending(entry_id)
            self.pending_ids.add(entry_id)
            self._tally.memory += _PENDING_BYTES
        else:
            self._unlink(pending)
        pending.owner = owner
        if owner is None:
            self.released_count += 1
        else:
            owner.pending.add(entry_id)
        self._turns += 1
        pending.turn = self._turns
        pending.delivered_ms = delivered_ms
        if by_age is not None:
            by_age.add(pending.age_key())
        return pending

    def acknowledge(self, entry_id: int) -> bool:
        pending = self.pending.pop(entry_id, None)
        if pending is None:
            return False
        self._unlink(pending)
        self.pending_ids.remove(entry_id)
        self._tally.memory -= _PENDING_BYTES
        return True

    def _unlink(self, pending: Pending) -> None:
        if pending.owner is None:
            self.released_count -= 1
        else:
            pending.owner.pending.remove(pending.id)
        if self._by_age is not None:
            self._by_age.remove(pending.age_key())

    def next_oldest(self, after: Pending | None) -> Pending | None:
        """Walk the pending entries from the one that has been idle longest."""
        if self._by_age is None:
            self._by_age = SortedInts()
            for key in sorted([pending.age_key() for pending in self.pending.values()]):
                self._by_age.add(key)
        key = self._by_age.at_or_after(0 if after is None else after.age_key() + 1)
        return None if key == NOTHING else self.pending[key & MAX_ID]

    def in_delivery_order(self) -> list[Pending]:
        return sorted(self.pending.values(), key=Pending.age_key)

    def released(self) -> list[Pending]:
        if not self.released_count:
            return []
        return [pending for pending in self.in_delivery_order() if pending.owner is None]

    def dissolve(self) -> None:
        """Take the group out of its stream's memory figure."""
        names = [self.name, *self.consumers]
        self._tally.memory -= sum(_MEMBER_BYTES + len(name) for name in names)
        self._tally.memory -= _PENDING_BYTES * len(self.pending)

    def copy(self, tally: Tally) -> "Group":
        twin = Group(self.name, self.last_id, self.entries_read, tally)
        for consumer in self.consumers.values():
            twin.add_consumer(consumer.name, consumer.seen_ms).active_ms = consumer.active_ms
        for pending in self.in_delivery_order():
            owner = None if pending.owner is None else twin.consumers[pending.owner.name]
            twin.assign(pending.id, owner, pending.delivered_ms).deliveries = pending.deliveries
        return twin


def one_more(deliveries: int) -> int:
    """The largest count marks an entry that failed for good, and stays."""
    return deliveries if deliveries == INT64_MAX else deliveries + 1
