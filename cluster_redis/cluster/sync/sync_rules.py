"""The cluster's rules under `cluster-sync-replication`."""

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import BusLink
from cluster_redis.cluster.heartbeats import Heartbeats
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.sync.council import Council
from cluster_redis.cluster.sync.fitness import Fitness, Standing
from cluster_redis.cluster.sync.in_sync_set import InSyncSet
from cluster_redis.cluster.sync.leadership import Leadership
from cluster_redis.cluster.sync.records import Record, RecordBook, id_of, member_name
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.guards import NO_REPLICAS
from cluster_redis.replication.hooks import SyncRequest
from cluster_redis.replication.replica import Replica
from cluster_redis.replication.replication import Replication
from cluster_redis.resp.reply import Error
from servers.core.host import Fatal


class SyncRules(Rules):
    def __init__(
        self,
        engine: Engine,
        replication: Replication,
        topology: Topology,
        heartbeats: Heartbeats,
        agenda: Agenda,
    ) -> None:
        self._host = engine.host
        self._config = engine.config
        self._replication = replication
        self._topology = topology
        self._agenda = agenda
        self._path = engine.config.path(engine.config.cluster_config_file + ".in-sync")
        self.book = RecordBook()
        self._council = Council(topology, self.book, heartbeats)
        self._fitness = Fitness(topology)
        self._in_sync = InSyncSet(engine, replication, topology, agenda)
        self._leadership = Leadership(
            engine, topology, self._council, self._fitness, self._in_sync, agenda
        )
        self._is_loaded = False
        self._loaded_offset = -1  # Until the data has been renewed by a sync or by leading.
        self._is_gated = False
        self._challenged_ms = 0  # When a record named another master, while this node led.
        replication.eager_acks = True
        if self._host.disk.exists(self._path):
            try:
                self.book.load(self._host.disk.read(self._path))
            except ValueError as error:
                raise Fatal(f"Corrupted in-sync records in {self._path}: {error}") from None

    def on_loaded(self) -> None:
        self._is_loaded = True
        self._loaded_offset = self._replication.offset()
        if self._replication.may_have_lost_writes or not self.book.incarnation:
            self.book.reincarnate(self._host.clock.wall_ms())
            self.save()
            self._replication.may_have_lost_writes = False
        self._name_myself()

    def _name_myself(self) -> None:
        member = member_name(self._topology.myself.id, self.book.incarnation)
        self._leadership.member = self._replication.node_id = member
        self._standing()

    def _standing(self) -> Standing:
        if not self._is_loaded:
            return Standing(0, 0)
        if self._leadership.is_leading or self._replication.has_synced:
            self._loaded_offset = -1
        # Keys that expire on a waiting master move its offset, but give it nothing that it lacked.
        offset = self._replication.offset() if self._loaded_offset < 0 else self._loaded_offset
        standing = Standing(
            self.book.incarnation, 0 if self._topology.holds_foreign_data else offset
        )
        self._fitness.note(self._topology.myself.id, standing)
        return standing

    def save(self) -> None:
        self.book.save(self._host.disk, self._path)

    def info(self) -> dict[str, object]:
        record = self._council.record()
        replicas = len(self._in_sync.decided) if self._leadership.is_leading else 0
        is_member = record is not None and self._leadership.member in record.members
        return {"cluster_in_sync_replicas": replicas, "cluster_in_sync": int(is_member)}

    def step(self) -> None:
        leadership = self._leadership
        record = self._council.record()
        self._standing()
        if not self._topology.myself.is_master:
            if self._is_gated:
                self._is_gated = False
                leadership.close_gate()
            return
        if leadership.is_leading and record is not None and not self._names_me(record):
            self._challenged_ms = self._host.clock.monotonic_ms()
            leadership.stand_down()
        if not leadership.is_leading:
            self._recover(record)
        if leadership.is_leading:
            self._is_gated = True
            self._challenged_ms = 0
            self._topology.set_trait(wire.YIELDING, False)
            leadership.maintain()

    def _names_me(self, record: Record) -> bool:
        return (
            record.master == self._topology.myself.id and self._leadership.member in record.members
        )

    def _recover(self, record: Record | None) -> None:
        """This node is a master by its role, but has restarted or has been challenged."""
        topology = self._topology
        if record is None:
            self._leadership.lead_new_shard()
            return
        is_fit = self._fitness.is_fit(topology.myself, record)
        if self._challenged_ms:
            # The challenger is about to announce itself. Meanwhile the gate keeps replies safe.
            is_over = self._agenda.is_due(
                self._challenged_ms + self._config.cluster_node_timeout // 2
            )
            if topology.myself.traits & wire.PAUSED or (is_fit and not is_over):
                return
            self._challenged_ms = 0
            topology.reconsider()
        successor = topology.find(record.master)
        is_replaced = successor is not topology.myself and record.is_settled()
        may_claim = is_fit and not (is_replaced and successor and not successor.is_failing)
        if not may_claim and not topology.myself.traits & wire.YIELDING:
            self._host.report("demoted", "This master may lack acknowledged writes: not serving")
        topology.set_trait(wire.YIELDING, not may_claim)
        if may_claim:
            self._leadership.bid()
            self._leadership.advance_claim()

    def extensions_for(self, link: BusLink) -> list[tuple[int, bytes]]:
        incarnation, offset = self._standing()
        head = b"%d %d %d %d" % (incarnation, offset, self._council.round, link.round_heard)
        lines = self.book.lines_since(link.records_sent)
        link.records_sent = self.book.changes
        return [(wire.EXT_IN_SYNC, b"\n".join([head, *lines]))]

    def on_extension(self, link: BusLink, sender: Peer | None, payload: bytes) -> None:
        changes = self.book.changes
        lines = payload.rstrip(b"\0").split(b"\n")
        try:
            incarnation, offset, round_number, echo = [
                wire.checked_counter(int(word)) for word in lines[0].split()
            ]
            for line in lines[1:]:
                self.book.merge(line)
        except ValueError as error:
            raise wire.Malformed(str(error)) from None
        link.round_heard = round_number
        is_news = self.book.changes != changes
        if sender is not None:
            is_news |= self._fitness.note(sender.id, Standing(incarnation, offset))
            is_news |= self._council.on_echo(sender.id, echo)
        if is_news:
            self._agenda.soon()

    def accepts_claims_of(self, master: Peer) -> bool:
        return master.shard_id not in self.book.records or self.names_as_master(master)

    def names_as_master(self, master: Peer) -> bool:
        record = self.book.records.get(master.shard_id)
        return record is not None and record.master == master.id and record.is_settled()

    def may_vote_for(self, replica: Peer) -> bool:
        record = self.book.records.get(replica.shard_id)
        return record is not None and any(id_of(member) == replica.id for member in record.members)

    def is_fit_to_lead(self, replica: Peer) -> bool:
        record = self._council.record()
        return record is not None and self._fitness.is_fit(replica, record)

    def objection_to_standing(self, invited: bool) -> str:
        if self._is_loaded and self.is_fit_to_lead(self._topology.myself):
            return ""
        return "This replica may lack acknowledged writes (cluster-sync-replication)."

    def begin_claim(self) -> None:
        self._council.prepare()

    def finish_claim(self) -> bool:
        return self._leadership.advance_claim()

    def is_claim_alive(self) -> bool:
        return self._council.holds_promise()

    def abandon_claim(self) -> None:
        if not self._leadership.is_leading:
            self._council.give_up()

    def force_claim(self) -> None:
        self.void_promise("CLUSTER FAILOVER TAKEOVER")
        self._leadership.force_claim()

    def may_serve(self) -> bool:
        return self._leadership.is_leading or self._challenged_ms != 0

    def ballot_of(self, shard_id: bytes) -> int:
        record = self.book.records.get(shard_id)
        return 0 if record is None else record.ballot

    def refuse_write(self) -> Error | None:
        is_below = self._leadership.is_below_floor and self._topology.myself.is_master
        return NO_REPLICAS if is_below else None

    def refuse_sync(self, request: SyncRequest) -> str | None:
        if self._topology.myself.is_master and not self._leadership.is_leading:
            return "LOADING This master may lack acknowledged writes"
        return None

    def on_ack(self, replica: Replica) -> None:
        if self._is_gated and self._topology.myself.is_master:
            self._in_sync.on_ack(replica)

    def replicas_have(self, position: int, waited_ms: int) -> bool:
        in_sync = self._in_sync
        return (
            self._leadership.is_leading and not in_sync.is_excusing and in_sync.safe() >= position
        )

    def before_demotion(self, changes_shard: bool) -> None:
        self._leadership.stand_down()
        self._challenged_ms = 0
        self._topology.set_trait(wire.YIELDING, False)
        if changes_shard:
            self.book.reincarnate(self._host.clock.wall_ms())
            self._name_myself()

    def void_promise(self, cause: str) -> None:
        self._host.log.warning(
            f"{cause} overrides cluster-sync-replication: acknowledged writes may be lost"
        )

    def reset(self) -> None:
        self.void_promise("CLUSTER RESET")
        self.book.clear()
        self.before_demotion(changes_shard=True)
        self._leadership.close_gate()
