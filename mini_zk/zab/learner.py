"""The following and observing roles: catch up, then store and apply what the leader sends."""

from collections import deque
from collections.abc import Callable
from struct import pack
from typing import Final

from librt.strings import BytesWriter

from mini_zk import opcodes as op
from mini_zk.jute import JuteError, Reader
from mini_zk.storage.zxid import (
    TXN_HEADER_SIZE,
    counter_of,
    epoch_of,
    epoch_start,
    follows,
    zxid_of,
)
from mini_zk.zab import packets
from mini_zk.zab.interface import FOLLOWING, OBSERVING, Identities
from mini_zk.zab.leader_link import LeaderLink
from mini_zk.zab.membership import Member, Membership
from mini_zk.zab.packets import PacketStream, ProtocolError, write_packet, write_request
from mini_zk.zab.reconfig import is_reconfig, membership_from_peer, membership_in
from mini_zk.zab.role import Replica, Role, Transitions
from mini_zk.zab.snapshot_transfer import SnapshotReceiver
from servers.core.host import Fatal

# What the learner waits for, in order.
_EPOCH: Final = 0
_METHOD: Final = 1
_NEW_LEADER: Final = 2
_UP_TO_DATE: Final = 3
_PROPOSALS: Final = 4
_NEXT_ROLE: Final = 5


class Learner(Role):
    def __init__(self, replica: Replica, transitions: Transitions, leader: Member) -> None:
        super().__init__()
        self.phase = "discovery"
        self._replica = replica
        self._host = replica.host
        self._settings = replica.settings
        self._machine = replica.machine
        self._history = replica.history
        self._configuration = replica.configuration
        self._transitions = transitions
        self._leader = leader
        self._observer = replica.configuration.observes()
        self._link = LeaderLink(self._host, self._introduce, self._on_data, transitions.resign)
        self._stream = PacketStream(packets.packet_limit(self._settings.max_buffer))
        self._out = BytesWriter()
        self._awaiting = _EPOCH
        self._epoch = 0
        self._method = ""
        self._snapshot: SnapshotReceiver | None = None
        self._behind_snapshot: list[tuple[int, int, bytes]] = []
        self._offered: Membership | None = None
        self._acked_zxid = 0
        self._syncs: deque[Callable[[], None]] = deque()
        self._revalidations: deque[tuple[int, Callable[[bool], None]]] = deque()

    def start(self) -> None:
        # A server that is heard but cannot hear can win the vote, and never takes this call.
        patience_ms = self._settings.tick_ms * self._settings.sync_limit
        self._link.dial(self._leader.quorum_address, patience_ms)

    def forward(self, session: int, cxid: int, opcode: int, body: bytes, who: Identities) -> None:
        if self._awaiting == _PROPOSALS:
            write_request(self._out, session, cxid, opcode, body, who)

    def sync(self, session: int, cxid: int, body: bytes, done: Callable[[], None]) -> None:
        if self._awaiting == _PROPOSALS:
            self._syncs.append(done)
            write_request(self._out, session, cxid, op.SYNC, body, [])

    def revalidate(self, session: int, timeout_ms: int, done: Callable[[bool], None]) -> None:
        if self._awaiting == _PROPOSALS:
            self._revalidations.append((session, done))
            write_packet(self._out, packets.REVALIDATE, -1, pack(">qi", session, timeout_ms))

    def on_durable(self) -> None:
        if self._observer or self._awaiting < _UP_TO_DATE:
            return
        # One for each proposal: ZooKeeper's leader does not let an ACK stand for earlier ones.
        durable_zxid = self._history.log.durable_zxid
        while self._acked_zxid < durable_zxid:
            self._acked_zxid += 1
            write_packet(self._out, packets.ACK, self._acked_zxid, None)

    def flush(self) -> None:
        if len(self._out) > 0:
            self._link.send(self._out.getvalue())
            self._out = BytesWriter()

    def close(self) -> None:
        super().close()
        self._awaiting = _NEXT_ROLE
        self._link.close()
        if self._snapshot is not None:
            self._snapshot.abandon()
        # This object is in a reference cycle, which a large heap's collector leaves alone.
        self._snapshot = None
        self._stream.take_rest()
        self._behind_snapshot.clear()
        self._syncs.clear()
        self._revalidations.clear()

    def _introduce(self) -> None:
        self._link.set_patience(self._settings.tick_ms * self._settings.init_limit)
        kind = packets.OBSERVER_INFO if self._observer else packets.FOLLOWER_INFO
        version = self._configuration.active.version
        info = pack(">qiq", self._settings.my_id, packets.PROTOCOL_VERSION, version)
        write_packet(self._out, kind, epoch_start(self._history.epochs.accepted), info)

    def _on_data(self, data: bytes) -> None:
        stream = self._stream
        try:
            self._feed(data)
            while self._awaiting != _NEXT_ROLE and stream.advance():
                self._on_packet(stream.kind, stream.zxid, stream.data)
        except (ProtocolError, JuteError) as error:
            self._transitions.resign(f"cannot follow server {self._leader.id}: {error}")
        except OSError as failure:  # Not `error` again: mypyc gives a name one type.
            raise Fatal(f"cannot store the leader's history: {failure}") from failure
        if self._awaiting == _PROPOSALS:
            self._history.snapshot_if_due()

    def _feed(self, data: bytes) -> None:
        snapshot = self._snapshot
        rest = data if snapshot is None or snapshot.complete else snapshot.feed(data)
        if rest is not None:
            self._stream.feed(rest)

    def _on_packet(self, kind: int, zxid: int, data: bytes) -> None:
        if self._awaiting == _EPOCH:
            self._on_leader_info(kind, zxid)
        elif self._awaiting == _METHOD:
            self._on_method(kind, zxid)
        elif self._snapshot is not None and kind != packets.NEW_LEADER:
            self._behind_snapshot.append((kind, zxid, data))
        elif kind == packets.PROPOSAL:
            self._on_proposal(zxid, data)
        elif kind == packets.COMMIT:
            self._on_commit(zxid)
        elif kind == packets.INFORM:
            self._on_proposal(zxid, data)
            self._on_commit(zxid)
        elif kind == packets.PING:
            self._on_ping(zxid)
        elif kind == packets.SYNC and self._syncs:
            self._syncs.popleft()()
        elif kind == packets.REVALIDATE and self._revalidations:
            self._on_revalidated(Reader(data))
        elif kind in (packets.COMMIT_AND_ACTIVATE, packets.INFORM_AND_ACTIVATE):
            self._on_activation(kind, zxid, Reader(data))
        elif kind == packets.NEW_LEADER and self._awaiting == _NEW_LEADER:
            self._on_new_leader(data)
        elif kind == packets.UP_TO_DATE and self._awaiting == _UP_TO_DATE:
            self._on_up_to_date()
        else:
            raise ProtocolError(f"a packet of type {kind} came out of turn")

    def _on_leader_info(self, kind: int, zxid: int) -> None:
        epochs = self._history.epochs
        epoch = self._epoch = epoch_of(zxid)
        if kind != packets.LEADER_INFO:
            raise ProtocolError("it did not begin with LEADERINFO")
        if epoch < epochs.accepted:
            raise ProtocolError(f"its epoch {epoch} is before the accepted {epochs.accepted}")
        # Two candidates can pick the same epoch; -1 keeps the second from counting on us.
        current = epochs.current if epoch > epochs.accepted else -1
        epochs.accept(epoch)
        wants_snapshot = self._history.snapshot_wanted_in_epoch == epoch
        last_zxid = -1 if wants_snapshot else self._history.log.last_zxid
        write_packet(self._out, packets.ACK_EPOCH, last_zxid, pack(">i", current))
        self.phase = "synchronization"
        self._awaiting = _METHOD

    def _on_method(self, kind: int, zxid: int) -> None:
        self._awaiting = _NEW_LEADER
        if zxid < 0 or epoch_of(zxid) > self._epoch:
            raise ProtocolError("its history is outside its epoch")
        if kind == packets.SNAP:
            self._method = "SNAP"
            self._snapshot = SnapshotReceiver(self._replica, zxid)
            self._feed(self._stream.take_rest())
            return
        if kind == packets.TRUNC:
            self._method = "TRUNC"
            self._truncate(zxid)
        elif kind == packets.DIFF:
            self._method = "DIFF"
        else:
            raise ProtocolError("it sent none of DIFF, TRUNC and SNAP")
        self._history.apply_all()

    def _truncate(self, zxid: int) -> None:
        if zxid < self._history.snapshots.last_zxid:
            self._history.snapshot_wanted_in_epoch = self._epoch
            raise ProtocolError(f"TRUNC to {zxid:#x} cuts into a snapshot, so SNAP is needed")
        self._history.truncate(zxid)
        if self._history.log.last_zxid != zxid and counter_of(zxid) != 0:
            raise ProtocolError(f"TRUNC to {zxid:#x}, which this log never held")

    def _on_proposal(self, zxid: int, txn: bytes) -> None:
        if len(txn) < TXN_HEADER_SIZE or zxid_of(txn) != zxid or epoch_of(zxid) > self._epoch:
            raise ProtocolError("a proposal is malformed")
        last_zxid = self._history.log.last_zxid
        # ZooKeeper may repeat what its snapshot already covered.
        repeated = zxid <= last_zxid and self._awaiting < _PROPOSALS
        if not repeated and not follows(zxid, last_zxid):
            self._history.snapshot_wanted_in_epoch = self._epoch
            raise ProtocolError(f"proposal {zxid:#x} does not follow {last_zxid:#x}")
        if is_reconfig(txn) and zxid > self._configuration.latest().version:
            self._configuration.propose(membership_in(txn))
        if not repeated:
            self._history.append(zxid, txn)

    def _on_commit(self, zxid: int) -> None:
        if zxid <= self._history.applied_zxid:
            return
        txn = self._history.next_to_apply()
        if txn is None or zxid_of(txn) != zxid:
            raise ProtocolError(f"the commit of {zxid:#x} is out of order")
        self._history.apply_next()

    def _on_activation(self, kind: int, zxid: int, reader: Reader) -> None:
        successor = reader.int64()
        if kind == packets.INFORM_AND_ACTIVATE:
            self._on_proposal(zxid, reader.rest())
        txn = self._history.next_to_apply()
        self._on_commit(zxid)
        if txn is not None and zxid_of(txn) == zxid:
            self._configuration.activate(membership_in(txn))
        self._machine.on_membership(self._configuration.active)
        if successor != self._leader.id or self._configuration.observes() != self._observer:
            # In the next turn, so that the client who asked for the reconfig gets its reply.
            self._awaiting = _NEXT_ROLE
            self._link.close()
            self._host.clock.call_later(0, lambda: self._hand_over(successor, zxid))

    def _hand_over(self, successor: int, zxid: int) -> None:
        if not self.closed:
            self._transitions.hand_over(successor, zxid)

    def _on_new_leader(self, membership: bytes) -> None:
        # A crash must not leave a history without the membership that it has reached, nor an epoch
        # without its history. So they are stored in this order, and only then acknowledged.
        if self._configuration.changeable and membership:
            self._offered = membership_from_peer(membership)
            self._configuration.propose(self._offered)
        if self._snapshot is not None:
            self._install(self._snapshot)
        if self._awaiting == _NEXT_ROLE:
            return
        self._history.log.drain()
        self._history.epochs.enter(self._epoch)
        write_packet(self._out, packets.ACK, epoch_start(self._epoch), None)
        self._awaiting = _UP_TO_DATE
        self._acked_zxid = self._committed_zxid()
        self.on_durable()

    def _install(self, snapshot: SnapshotReceiver) -> None:
        snapshot.install()
        self._snapshot = None
        held, self._behind_snapshot = self._behind_snapshot, []
        for kind, zxid, data in held:
            self._on_packet(kind, zxid, data)

    def _on_up_to_date(self) -> None:
        # ZooKeeper also offers a membership whose reconfig is still only proposed.
        if self._offered is not None and self._offered.version <= self._committed_zxid():
            self._configuration.activate(self._offered)
        keeps_role = self._configuration.observes() == self._observer
        if not keeps_role or self._leader.id not in self._configuration.active.voters:
            self._transitions.resign("the membership has changed")
            return
        write_packet(self._out, packets.ACK, epoch_start(self._epoch), None)
        self._link.set_patience(self._settings.tick_ms * self._settings.sync_limit)
        self.phase = "broadcast"
        self._awaiting = _PROPOSALS
        zxid = self._committed_zxid()
        self._host.report("synced", f"caught up with server {self._leader.id} by {self._method}")
        self._transitions.established(self._epoch)
        self._machine.on_membership(self._configuration.active)
        self._machine.start_serving(OBSERVING if self._observer else FOLLOWING, zxid)

    def _committed_zxid(self) -> int:
        return max(self._history.applied_zxid, epoch_start(self._epoch))

    def _on_ping(self, zxid: int) -> None:
        # ZooKeeper's leader takes any packet before the ACK of NEWLEADER for a fault.
        if self._awaiting == _PROPOSALS:
            touches = [pack(">qi", *touch) for touch in self._machine.take_touches()]
            write_packet(self._out, packets.PING, zxid, b"".join(touches))

    def _on_revalidated(self, reader: Reader) -> None:
        session, done = self._revalidations.popleft()
        if reader.int64() != session:
            raise ProtocolError("it answered for a session that was not asked about")
        done(reader.boolean())
