"""Changing this shard's record so that a majority of the masters knows: one Paxos register."""

from cluster_redis.cluster.heartbeats import Heartbeats
from cluster_redis.cluster.slot_sets import ALL_SLOTS
from cluster_redis.cluster.sync.records import Promise, Record, RecordBook
from cluster_redis.cluster.topology import Topology


class Council:
    """Both of Paxos's phases are a round: write to the local book, then ping the masters.

    A heartbeat carries whatever of its sender's book the link has not carried yet, and leaves only
    once that is on disk. So when a majority has echoed the round, it has stored this node's write,
    and this node has seen every write that an earlier round brought to a majority.
    """

    def __init__(self, topology: Topology, book: RecordBook, heartbeats: Heartbeats) -> None:
        self.round = 0
        self.proposal: Record | None = None
        self._topology = topology
        self._book = book
        self._heartbeats = heartbeats
        self._echoes: dict[bytes, int] = {}
        self._promise: Promise | None = None
        self._is_prepared = False

    def record(self) -> Record | None:
        return self._book.records.get(self._topology.myself.shard_id)

    def on_echo(self, node_id: bytes, round_number: int) -> bool:
        """True if it is news."""
        if self._echoes.get(node_id, 0) < round_number <= self.round:
            self._echoes[node_id] = round_number
            return True
        return False

    def prepare(self, lead: int = 1) -> None:
        """Outbid whoever may write the record now."""
        myself = self._topology.myself
        ballot = self._book.promise_for(myself.shard_id).ballot + lead
        self._promise = Promise(ballot, myself.id)
        self._book.raise_promise(myself.shard_id, self._promise)
        self._is_prepared = False
        self.proposal = None
        self._open_round()

    def give_up(self) -> None:
        self._promise = None
        self.proposal = None

    def holds_promise(self) -> bool:
        return self._promise == self._book.promise_for(self._topology.myself.shard_id)

    def is_prepared(self) -> bool:
        """Whether `record` is the latest, and this node may replace it."""
        if not self.holds_promise():
            return False
        self._is_prepared = self._is_prepared or self._has_majority()
        return self._is_prepared

    def propose(self, members: list[bytes], holders: list[bytes], seated: bool) -> None:
        self.proposal = self.write(members, holders, seated)
        self._open_round()

    def take_decision(self) -> Record | None:
        """The proposal, once, when no later holder of the promise can miss it."""
        proposal = self.proposal
        if proposal is None or not self.holds_promise() or not self._has_majority():
            return None
        self.proposal = None
        return proposal

    def write(self, members: list[bytes], holders: list[bytes], seated: bool) -> Record:
        """Replace the record without waiting for anybody."""
        assert self._promise is not None
        myself = self._topology.myself
        known = self.record()
        record = Record(
            self._promise.ballot,
            myself.id,
            1 if known is None else known.serial + 1,
            tuple(sorted(members)),
            tuple(sorted(set(holders))),
            seated,
        )
        self._book.write(myself.shard_id, record)
        return record

    def _open_round(self) -> None:
        self.round += 1
        topology = self._topology
        asked = {node_id for holders, _ in self._seats() for node_id in holders}
        for peer in topology.others():
            if peer.id in asked or peer.shard_id == topology.myself.shard_id:
                self._heartbeats.ping(peer)
        topology.reconsider()

    def _seats(self) -> list[tuple[tuple[bytes, ...], bool]]:
        """For each shard with a vote: who casts it, and whether it has been admitted."""
        topology = self._topology
        records = self._book.records
        seats: dict[bytes, tuple[tuple[bytes, ...], bool]] = {}
        for voter in topology.voters():
            record = records.get(voter.shard_id)
            seats[voter.shard_id] = (
                ((voter.id,), False) if record is None else (record.holders, record.seated)
            )
        if topology.assigned != ALL_SLOTS:
            # The missing slots may be those of a voter that this node has yet to hear from.
            for shard_id, record in records.items():
                master = topology.find(record.master)
                if record.seated and master and not (master.heard_ms or master is topology.myself):
                    seats.setdefault(shard_id, (record.holders, True))
        return list(seats.values())

    def _has_majority(self) -> bool:
        """Of all seats, and of the admitted ones, so that newcomers cannot admit each other."""
        seats = self._seats()
        answered = [seated for holders, seated in seats if self._have_echoed(holders)]
        admitted = sum(seated for _, seated in seats)
        if admitted and sum(answered) <= admitted // 2:
            return False
        return not seats or len(answered) > len(seats) // 2

    def _have_echoed(self, holders: tuple[bytes, ...]) -> bool:
        # While a seat changes hands, either holder may know something that the other does not.
        my_id = self._topology.myself.id
        return all(name == my_id or self._echoes.get(name, 0) == self.round for name in holders)
