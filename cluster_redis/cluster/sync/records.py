"""Each shard's in-sync record. Every node keeps all of them, and merges what it hears."""

from typing import Final, NamedTuple

from cluster_redis.cluster.wire import checked_counter, checked_id
from servers.core.storage import Disk

_MAX_SHARDS: Final = 65536


class Promise(NamedTuple):
    """The right to write a shard's record. A higher one takes it away."""

    ballot: int
    node_id: bytes


class Record(NamedTuple):
    """The first three fields are its version: of two records, the greater is the newer."""

    ballot: int
    master: bytes
    serial: int
    members: tuple[bytes, ...]  # The master, and the replicas that hold all it has acknowledged.
    holders: tuple[bytes, ...]  # Who votes for the shard: the master, and those it may replace.
    seated: bool  # The shard has slots, and the other voters have admitted it.

    def is_settled(self) -> bool:
        return self.holders == (self.master,)


NO_PROMISE: Final = Promise(0, b"0" * 40)


def member_name(node_id: bytes, incarnation: int) -> bytes:
    """A node in one life of its data: it gets a new incarnation whenever it may have lost some."""
    return b"%b:%d" % (node_id, incarnation)


def id_of(member: bytes) -> bytes:
    return member.partition(b":")[0]


def incarnation_of(member: bytes) -> int:
    return int(member.partition(b":")[2])


class RecordBook:
    def __init__(self) -> None:
        self.incarnation = 0
        self.changes = 0
        self.records: dict[bytes, Record] = {}
        self._promises: dict[bytes, Promise] = {}
        self._changed_at: dict[bytes, int] = {}
        self._saved_changes = 0

    def promise_for(self, shard_id: bytes) -> Promise:
        return self._promises.get(shard_id, NO_PROMISE)

    def raise_promise(self, shard_id: bytes, promise: Promise) -> None:
        if promise > self.promise_for(shard_id):
            self._promises[shard_id] = promise
            self._note_change(shard_id)

    def write(self, shard_id: bytes, record: Record) -> None:
        self.raise_promise(shard_id, Promise(record.ballot, record.master))
        known = self.records.get(shard_id)
        if known is None or record > known:
            self.records[shard_id] = record
            self._note_change(shard_id)

    def _note_change(self, shard_id: bytes) -> None:
        self.changes += 1
        self._changed_at[shard_id] = self.changes

    def reincarnate(self, wall_ms: int) -> None:
        # The clock keeps the number rising even if the file was lost.
        self.incarnation = max(self.incarnation + 1, wall_ms)
        self.changes += 1

    def clear(self) -> None:
        self.records = {}
        self._promises = {}
        self._changed_at = {}
        self.changes += 1

    def lines_since(self, changes: int) -> list[bytes]:
        if changes == self.changes:
            return []
        return [self._line(shard_id) for shard_id, at in self._changed_at.items() if at > changes]

    def _line(self, shard_id: bytes) -> bytes:
        promise = self._promises[shard_id]
        line = b"%b %d %b" % (shard_id, promise.ballot, promise.node_id)
        record = self.records.get(shard_id)
        if record is None:
            return line
        version = b"%d %b %d" % (record.ballot, record.master, record.serial)
        nodes = b"%b %b" % (b",".join(record.members), b",".join(record.holders))
        return b"%b %b %b %d" % (line, version, nodes, record.seated)

    def merge(self, line: bytes) -> None:
        """Raises `ValueError` for a line that `lines_since` would not give."""
        words = line.split()
        if len(words) not in (3, 9):
            raise ValueError("an in-sync record has the wrong number of fields")
        shard_id = checked_id(words[0])
        if shard_id not in self._promises and len(self._promises) >= _MAX_SHARDS:
            raise ValueError("there are too many in-sync records")
        promise = Promise(_counter(words[1]), checked_id(words[2]))
        if len(words) == 9:
            record = _parse_record(words[3:])
            if not record.ballot:
                raise ValueError("an in-sync record has no ballot")
            self.write(shard_id, record)
        self.raise_promise(shard_id, promise)

    def load(self, content: bytes) -> None:
        lines = content.splitlines() or [b""]
        self.incarnation = _counter(lines[0].removeprefix(b"incarnation "))
        for line in lines[1:]:
            self.merge(line)
        self._saved_changes = self.changes

    def save(self, disk: Disk, path: str) -> None:
        if self._saved_changes != self.changes:
            lines = [b"incarnation %d" % self.incarnation, *self.lines_since(0)]
            disk.replace(path, b"\n".join(lines) + b"\n")
            self._saved_changes = self.changes


def _counter(word: bytes) -> int:
    return checked_counter(int(word))


def _parse_record(words: list[bytes]) -> Record:
    ballot, master, serial, members, holders, seated = words
    return Record(
        _counter(ballot),
        checked_id(master),
        _counter(serial),
        tuple(
            member_name(checked_id(id_of(member)), checked_counter(incarnation_of(member)))
            for member in members.split(b",")
        ),
        tuple(checked_id(holder) for holder in holders.split(b",")),
        seated == b"1",
    )
