"""The leading role: agree on a new epoch, bring a quorum level, then broadcast."""

from collections.abc import Callable
from struct import pack
from typing import Final

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.jute import JuteError, Reader
from mini_zk.storage.zxid import LAST_COUNTER, LAST_EPOCH, counter_of, epoch_of, epoch_start
from mini_zk.zab import packets, reconfig
from mini_zk.zab.broadcast import Broadcast
from mini_zk.zab.catch_up import send_history
from mini_zk.zab.feed import (
    ACKED_EPOCH,
    CONNECTED,
    INTRODUCED,
    SERVING,
    SYNCED,
    SYNCING,
    TOLD_EPOCH,
    Feed,
)
from mini_zk.zab.interface import LEADING, ReconfigRefused
from mini_zk.zab.packets import ProtocolError, packet
from mini_zk.zab.role import Replica, Role, Transitions
from servers.core.clock import Timer

_MAX_BACKLOG: Final = 512 << 20


class Leader(Role):
    def __init__(self, replica: Replica, transitions: Transitions) -> None:
        super().__init__()
        self.phase = "discovery"
        self.feeds: list[Feed] = []
        self.broadcast = Broadcast(replica, self._on_succeeded)
        self._replica = replica
        self._host = replica.host
        self._settings = replica.settings
        self._machine = replica.machine
        self._history = replica.history
        self._configuration = replica.configuration
        self._transitions = transitions
        self._standalone = replica.settings.membership is None
        self._init_ms = self._settings.tick_ms * self._settings.init_limit
        self._sync_ms = self._settings.tick_ms * self._settings.sync_limit
        self._epoch = 0  # Until a quorum has said which epochs it has accepted.
        self._established = False
        self._deadline_ms = 0
        self._timer: Timer | None = None
        self._reader = Reader(b"")

    def start(self) -> None:
        self._history.apply_all()
        if self._standalone:
            self.broadcast.start_at(self._history.applied_zxid)
            self._serve()
            return
        self._deadline_ms = self._host.clock.monotonic_ms() + self._init_ms
        self._tick()
        self._make_progress()

    def adopt(self, feed: Feed) -> None:
        feed.on_packets = self._on_packets
        feed.on_lost = self._drop
        feed.deadline_ms = self._host.clock.monotonic_ms() + self._init_ms
        self.feeds.append(feed)

    def propose(self, txn: bytes) -> None:
        broadcast = self.broadcast
        if broadcast.retired or not self._established:
            return
        if counter_of(broadcast.proposed_zxid + 1) == LAST_COUNTER and not self._standalone:
            broadcast.retired = True
            self._soon(lambda: self._transitions.resign("the epoch has run out of zxids"))
        else:
            broadcast.propose(txn)

    def plan_reconfig(self, joining: str, leaving: str, members: str, from_version: int) -> bytes:
        active = self._configuration.active
        if self._configuration.proposed is not None:
            raise ReconfigRefused(errors.RECONFIG_IN_PROGRESS, "another reconfig is under way")
        if from_version not in (-1, active.version):
            raise ReconfigRefused(errors.BAD_VERSION, f"the version is {active.version:x}")
        min_voters = 2 if self._settings.standalone_enabled else 1
        requested = reconfig.requested_membership(active, joining, leaving, members, min_voters)
        if not requested.is_quorum(self._acknowledging()):
            reason = "no quorum of the new membership is connected and up to date"
            raise ReconfigRefused(errors.NEW_CONFIG_NO_QUORUM, reason)
        return requested.with_version(self.broadcast.proposed_zxid + 1).text().encode()

    def sync(self, done: Callable[[], None]) -> None:
        self.broadcast.sync(done)
        if self._configuration.is_quorum([self._settings.my_id]):
            self._soon(self.on_durable)

    def on_durable(self) -> None:
        if self._established:
            self.broadcast.advance()

    def flush(self) -> None:
        self.broadcast.flush()

    def close(self) -> None:
        super().close()
        if self._timer is not None:
            self._timer.cancel()
        self.broadcast.flush()
        for feed in self.feeds:
            feed.drop(gently=self.broadcast.retired)
        # This object is in a reference cycle, which a large heap's collector leaves alone.
        self.feeds = []
        self.broadcast.feeds = []
        self.broadcast.syncs.clear()

    def _soon(self, action: Callable[[], None]) -> None:
        self._host.clock.call_later(0, lambda: None if self.closed else action())

    def _on_succeeded(self, successor: int, zxid: int) -> None:
        # In the next turn, so that the client who asked for the reconfig gets its reply.
        self._soon(lambda: self._transitions.hand_over(successor, zxid))

    def _on_packets(self, feed: Feed) -> None:
        stream = feed.packets
        try:
            while not feed.dropped and stream.advance():
                if feed.step >= SYNCED:
                    self._on_packet(feed)
                else:
                    self._on_handshake(feed)
        except (ProtocolError, JuteError) as error:
            self._drop(feed, str(error))
        if feed.step == SERVING and not self.closed:
            feed.deadline_ms = self._host.clock.monotonic_ms() + self._sync_ms
            self.broadcast.advance()

    def _on_packet(self, feed: Feed) -> None:
        stream = feed.packets
        if stream.kind == packets.ACK:
            if stream.zxid > self.broadcast.proposed_zxid:
                raise ProtocolError("it acknowledged a proposal that was never made")
            if stream.zxid > feed.acked_zxid and not feed.observer:
                feed.acked_zxid = stream.zxid
            return
        if feed.step != SERVING:
            raise ProtocolError(f"a packet of type {stream.kind} came before UPTODATE")
        reader = self._reader
        reader.reset(stream.data, 0, len(stream.data))
        if stream.kind == packets.REQUEST:
            self._on_request(feed, reader)
        elif stream.kind == packets.PING:
            if feed.unanswered_pings:
                feed.answered_ping = feed.unanswered_pings.popleft()
            while reader.remaining() > 0:
                self._machine.on_touch(reader.int64(), reader.int32())
        elif stream.kind == packets.REVALIDATE:
            session = reader.int64()
            lives = self._machine.on_revalidate(feed.server, session, reader.int32())
            answer = packet(packets.REVALIDATE, stream.zxid, pack(">q?", session, lives))
            self.broadcast.send_to(feed, answer)
        else:
            raise ProtocolError(f"a packet of the unknown type {stream.kind}")

    def _on_request(self, feed: Feed, reader: Reader) -> None:
        session = reader.int64()
        cxid = reader.int32()
        opcode = reader.int32()
        if opcode == op.SYNC:
            self._sync_for(feed)
        else:
            who = feed.packets.who
            self._machine.on_forwarded(feed.server, session, cxid, opcode, reader.rest(), who)

    def _sync_for(self, feed: Feed) -> None:
        self.broadcast.sync(lambda: self.broadcast.send_to(feed, packet(packets.SYNC, 0)))

    def _on_handshake(self, feed: Feed) -> None:
        kind = feed.packets.kind
        if feed.step == CONNECTED and kind in (packets.FOLLOWER_INFO, packets.OBSERVER_INFO):
            self._on_introduction(feed)
        elif feed.step == TOLD_EPOCH and kind == packets.ACK_EPOCH:
            self._on_epoch_ack(feed)
        elif feed.step == SYNCING and kind == packets.ACK:
            # ZooKeeper's acknowledgements of the DIFF can overtake that of NEWLEADER.
            if feed.packets.zxid == epoch_start(self._epoch):
                feed.step = SYNCED
                feed.acked_zxid = -1 if feed.observer else feed.packets.zxid
        else:
            raise ProtocolError(f"a packet of type {kind} came out of turn")
        self._make_progress()

    def _on_introduction(self, feed: Feed) -> None:
        reader = Reader(feed.packets.data)
        server, version, config_version = reader.int64(), reader.int32(), reader.int64()
        accepted = epoch_of(feed.packets.zxid)
        if server < 0 or server == self._settings.my_id or not 0 <= accepted < LAST_EPOCH - 1:
            raise ProtocolError("its id or epoch is impossible")
        if version < packets.PROTOCOL_VERSION:
            raise ProtocolError("it speaks the protocol of ZooKeeper 3.3")
        for earlier in [each for each in self.feeds if each.server == server]:
            self._forget(earlier)
        feed.server = server
        feed.observer = feed.packets.kind == packets.OBSERVER_INFO
        feed.accepted_epoch = accepted
        feed.step = INTRODUCED
        if config_version > self._configuration.active.version and self._configuration.changeable:
            raise ProtocolError("it knows a later membership")
        if 0 < self._epoch < accepted and self._configuration.member(server) is not None:
            # It promised a failed candidate to refuse this epoch, and would be shut out for good.
            self._history.epochs.accept(accepted)
            self._transitions.resign(f"server {server} has accepted the later epoch {accepted}")
        else:
            self._check_quorum()

    def _on_epoch_ack(self, feed: Feed) -> None:
        current = Reader(feed.packets.data).int32()
        feed.last_zxid = feed.packets.zxid
        feed.promised = current != -1 and feed.last_zxid != -1
        feed.packets.limit = packets.packet_limit(self._settings.max_buffer)
        feed.step = ACKED_EPOCH
        if self.phase != "discovery" or feed.server not in self._configuration.voters():
            return
        # An epoch's start stands for the history before it, which an equal epoch implies.
        theirs = (current, feed.last_zxid if counter_of(feed.last_zxid) else 0)
        ours = (self._history.epochs.current, self._history.log.last_zxid)
        if not feed.promised:
            self._transitions.lost_backer(feed.server)
        elif feed.server in self._configuration.active.voters and theirs > ours:
            # One that is only proposed cannot be elected, and what it alone has is uncommitted.
            self._transitions.resign(f"server {feed.server} has a later history")

    def _make_progress(self) -> None:
        """Take each step that a quorum allows, and lead every learner through those taken."""
        if self.closed:
            return
        if self._epoch == 0:
            if not self._configuration.is_quorum(self._reached(INTRODUCED)):
                return
            self._choose_epoch()
        for feed in self._at(INTRODUCED):
            feed.step = TOLD_EPOCH
            version = pack(">i", packets.PROTOCOL_VERSION)
            feed.send(packet(packets.LEADER_INFO, epoch_start(self._epoch), version))
        if self.phase == "discovery":
            promised = [feed.server for feed in self.feeds if feed.promised]
            if not self._configuration.is_quorum([self._settings.my_id, *promised]):
                return
            self._enter_epoch()
        for feed in self._at(ACKED_EPOCH):
            self._synchronize(feed)
        if self._established:
            self._release_synced()
        elif self._configuration.is_quorum(self._reached(SYNCED)):
            self._establish()

    def _choose_epoch(self) -> None:
        epochs = self._history.epochs
        self._epoch = max([epochs.accepted, *[feed.accepted_epoch for feed in self.feeds]]) + 1
        epochs.accept(self._epoch)
        self.broadcast.start_at(epoch_start(self._epoch))

    def _enter_epoch(self) -> None:
        self.phase = "synchronization"
        self._deadline_ms = self._host.clock.monotonic_ms() + self._init_ms
        latest = self._configuration.latest()
        if latest.version == 0:
            # From now on it outranks the unversioned membership that a joining server starts with.
            self._configuration.propose(latest.with_version(epoch_start(self._epoch)))
        self._history.epochs.enter(self._epoch)

    def _synchronize(self, feed: Feed) -> None:
        method = send_history(self._replica, feed)
        self._host.log.notice(f"Sending {method} to server {feed.server} at {feed.last_zxid:#x}")
        # A learner activates this membership at UPTODATE, so by then it must be committed.
        membership = (
            self._configuration.active if self._established else self._configuration.latest()
        )
        feed.send(packet(packets.NEW_LEADER, epoch_start(self._epoch), membership.text().encode()))
        feed.step = SYNCING
        self.broadcast.add(feed)

    def _establish(self) -> None:
        stays = self._configuration.lets_me_lead_on()
        self.broadcast.activate_membership()
        self._release_synced()
        if not stays:
            self.broadcast.retired = True
            self._transitions.resign("the new membership has no place for this leader")
            return
        self._machine.on_membership(self._configuration.active)
        self._serve()

    def _release_synced(self) -> None:
        for feed in self._at(SYNCED):
            feed.step = SERVING
            feed.deadline_ms = self._host.clock.monotonic_ms() + self._sync_ms
            self.broadcast.send_to(feed, packet(packets.UP_TO_DATE, -1))
            self.broadcast.ping()

    def _serve(self) -> None:
        self.phase = "broadcast"
        self._established = True
        self._transitions.established(self._epoch)
        self._machine.start_serving(LEADING, self.broadcast.proposed_zxid)

    def _at(self, step: int) -> list[Feed]:
        return [feed for feed in self.feeds if feed.step == step]

    def _reached(self, step: int) -> list[int]:
        """With observers: one that a pending reconfig promotes may be needed and not know it."""
        return [self._settings.my_id, *[feed.server for feed in self.feeds if feed.step >= step]]

    def _acknowledging(self) -> list[int]:
        synced = [feed.server for feed in self.feeds if feed.step >= SYNCED and not feed.observer]
        return [self._settings.my_id, *synced]

    def _tick(self) -> None:
        self._timer = self._host.clock.call_later(max(self._settings.tick_ms // 2, 1), self._tick)
        now_ms = self._host.clock.monotonic_ms()
        if not self._established and now_ms > self._deadline_ms:
            self._transitions.resign("no quorum caught up within initLimit")
            return
        self.broadcast.ping()
        for feed in list(self.feeds):
            if now_ms > feed.deadline_ms:
                self._drop(feed, "it has been silent for too long")
            elif feed.backlog() > _MAX_BACKLOG or self._is_slow_to_ack(feed, now_ms):
                self._drop(feed, "it cannot keep up")
        self._check_quorum()

    def _is_slow_to_ack(self, feed: Feed, now_ms: int) -> bool:
        if feed.step != SERVING or feed.observer:
            return False
        if feed.acked_zxid >= feed.awaited_zxid:
            # What was committed before it caught up came as history, and is not acknowledged.
            waiting = self._history.next_to_apply() is not None
            feed.awaited_zxid = self.broadcast.proposed_zxid if waiting else -1
            feed.ack_deadline_ms = now_ms + self._sync_ms
        return now_ms > feed.ack_deadline_ms

    def _drop(self, feed: Feed, reason: str) -> None:
        if feed.dropped:
            return
        self._host.log.notice(f"Dropping server {feed.server} at {feed.link.peer}: {reason}")
        self._forget(feed)
        if not self._established:
            self._transitions.lost_backer(feed.server)
        self._check_quorum()

    def _forget(self, feed: Feed) -> None:
        feed.drop()
        self.feeds.remove(feed)
        self.broadcast.remove(feed)

    def _check_quorum(self) -> None:
        active = self._established and not self.closed and not self.broadcast.retired
        if active and not self._configuration.is_quorum(self._acknowledging()):
            self._transitions.resign("a quorum no longer follows")
