"""Deletes the keys of slots that have gone to another shard, a batch at a time."""

from typing import Final

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import each, set_of
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine

_BATCH: Final = 1000


class Trimmer:
    def __init__(self, engine: Engine, topology: Topology, rules: Rules, agenda: Agenda) -> None:
        self.is_running = False
        self.started = 0
        self.completed = 0
        self.job_keys = 0
        self.job_trimmed = 0
        self._keyspace = engine.keyspace
        self._db = engine.keyspace.dbs[0]
        self._executor = engine.executor
        self._topology = topology
        self._rules = rules
        self._agenda = agenda
        self._empty = 0  # Given slots that are known to hold no keys.

    def step(self) -> None:
        topology = self._topology
        if not topology.myself.is_master or not self._rules.may_serve():
            self._empty = 0
            self.is_running = False
            return
        if self._keyspace.view.writes_paused or not (topology.moves.given or self._empty):
            return
        gone = topology.moves.all_given() & ~topology.myself.slots
        occupied = self.occupied(gone & ~self._empty)
        self._empty = gone & ~occupied
        if occupied and not self.is_running:
            self.started += 1
            self.job_keys = sum(self._db.store.count_in_slot(slot) for slot in each(occupied))
            self.job_trimmed = 0
        elif self.is_running and not occupied:
            self.completed += 1
            self.job_keys = self.job_trimmed = 0
        self.is_running = occupied != 0
        if occupied:
            self._executor.read_clock()
            self.job_trimmed += self.delete(occupied, _BATCH)
            self._executor.end_step(atomic=False)
            self._agenda.soon()

    def occupied(self, slots: int) -> int:
        store = self._db.store
        if not slots or not store.size():
            return 0
        return set_of(slot for slot in each(slots) if store.count_in_slot(slot))

    def reclaim(self, slots: int) -> None:
        """These slots are coming back: finish with their old keys, and leave the new ones alone."""
        topology = self._topology
        self.delete(slots & topology.moves.all_given() & ~topology.myself.slots)
        topology.moves.forget_history(slots)
        self._empty &= ~slots

    def delete(self, slots: int, limit: int = 1 << 62) -> int:
        """Part of the present step. No keyspace event is sent: the keys have only moved."""
        db = self._db
        journal = self._keyspace.journal
        deleted = 0
        for slot in each(slots):
            while deleted < limit and db.store.count_in_slot(slot):
                keys = db.store.keys_in_slot(slot, min(limit - deleted, _BATCH))
                for key in keys:
                    db.discard(key)
                    journal.key_changed(db.index, key)
                journal.dirty += len(keys)
                deleted += len(keys)
                self._keyspace.propagation.emit(db.index, [b"DEL", *keys])
            if deleted >= limit:
                break
        return deleted
