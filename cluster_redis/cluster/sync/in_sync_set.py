"""The replicas that a master waits for before it answers, and when it stops waiting for one."""

from typing import Final

from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.sync.records import id_of
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.output import Gate
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.replica import Replica
from cluster_redis.replication.replication import Replication

_RECONNECT_MS: Final = 250
_CATCH_UP_MS: Final = 500


class _Progress:
    def __init__(self, target: int, now_ms: int) -> None:
        self.acked = -1
        self.target = target  # The master's offset at `since_ms`.
        self.since_ms = now_ms
        self.linked_ms = now_ms


class InSyncSet(Gate):
    """A replica is waited for before any record names it, and until a decided one does not."""

    def __init__(
        self, engine: Engine, replication: Replication, topology: Topology, agenda: Agenda
    ) -> None:
        self.decided: list[bytes] = []  # The replicas of the latest decided record.
        self.is_excusing = False  # Nothing is held back, so no write may be accepted.
        self._clock = engine.host.clock
        self._config = engine.config
        self._replication = replication
        self._topology = topology
        self._agenda = agenda
        self._awaited: dict[bytes, _Progress] = {}
        self._named: set[bytes] = set()  # By the decided record, or by any proposal since.
        self._approaching: dict[bytes, _Progress] = {}
        self._released = 0

    def written(self) -> int:
        return self._replication.offset()

    def safe(self) -> int:
        return self._released if self._awaited and not self.is_excusing else self.written()

    def restart(self, replicas: list[bytes]) -> None:
        """This node has become the master of a record that names these replicas."""
        now_ms = self._clock.monotonic_ms()
        self._awaited = {member: _Progress(self.written(), now_ms) for member in replicas}
        self._approaching = {}
        self._released = 0
        self.is_excusing = False
        self.decide(replicas)
        for replica in self._replication.replicas:
            self.on_ack(replica)

    def on_ack(self, replica: Replica) -> None:
        progress = self._awaited.get(replica.node_id)
        if progress is None:
            self._agenda.at(self._clock.monotonic_ms() + 1)
        elif replica.online:
            progress.acked = replica.acked_offset
            self._release()
            if replica.node_id not in self._named:
                self._agenda.soon()

    def _release(self) -> None:
        lowest = self.written()
        for progress in self._awaited.values():
            lowest = min(lowest, progress.acked)
        self._released = max(self._released, lowest)

    def propose(self, replicas: list[bytes]) -> None:
        self._named.update(replicas)

    def decide(self, replicas: list[bytes]) -> None:
        for member in self._named.difference(replicas):
            self._awaited.pop(member, None)
        self._named = set(replicas)
        self.decided = replicas
        self._release()

    def review(self) -> tuple[list[bytes], list[bytes]]:
        """The replicas that belong in the record, and the named ones that have fallen behind."""
        now_ms = self._clock.monotonic_ms()
        linked = {
            replica.node_id: replica for replica in self._replication.replicas if replica.online
        }
        self._admit(linked, now_ms)
        sound: list[bytes] = []
        lost: list[bytes] = []
        for member, progress in list(self._awaited.items()):
            if member in linked:
                progress.linked_ms = now_ms
            if progress.acked >= progress.target:
                progress.target, progress.since_ms = self.written(), now_ms
            if not self._is_lost(member, progress, member in linked):
                if member in self._named or progress.acked >= self._released:
                    sound.append(member)
            elif member in self._named:
                lost.append(member)
            else:
                del self._awaited[member]
                self._release()
        return sound, lost

    def _admit(self, linked: dict[bytes, Replica], now_ms: int) -> None:
        """Start waiting for replicas that are close enough not to stall the clients."""
        earlier, self._approaching = self._approaching, {}
        for member, replica in linked.items():
            peer = self._topology.find(id_of(member))
            if member in self._awaited or peer is None or peer.master is not self._topology.myself:
                continue
            progress = earlier.get(member)
            if progress is None or now_ms - progress.since_ms > _CATCH_UP_MS:
                progress = _Progress(self.written(), now_ms)
            if replica.acked_offset < progress.target or peer.is_failing:
                self._approaching[member] = progress
                continue
            if not self._awaited:
                self._released = self.written()
            progress.acked = replica.acked_offset
            self._awaited[member] = progress

    def _is_lost(self, member: bytes, progress: _Progress, is_linked: bool) -> bool:
        peer = self._topology.find(id_of(member))
        if peer is None:
            return True
        # One that lacks nothing stays, however silent: it could still replace this master.
        if progress.acked >= progress.target:
            return False
        timeout_ms = self._config.cluster_node_timeout
        if peer.is_failing or self._agenda.is_due(progress.since_ms + timeout_ms):
            return True
        grace_ms = min(timeout_ms, _RECONNECT_MS)
        return not is_linked and self._agenda.is_due(progress.linked_ms + grace_ms)
