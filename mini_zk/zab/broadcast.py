"""The leader's pipeline: propose, count acknowledgements, commit, and answer syncs in order."""

from collections import deque
from collections.abc import Callable
from struct import pack
from typing import NamedTuple

from librt.strings import BytesWriter

from mini_zk.storage.zxid import zxid_of
from mini_zk.zab.feed import SERVING, Feed
from mini_zk.zab.packets import (
    COMMIT,
    COMMIT_AND_ACTIVATE,
    INFORM,
    INFORM_AND_ACTIVATE,
    PING,
    PROPOSAL,
    packet,
    write_packet,
)
from mini_zk.zab.reconfig import is_reconfig, membership_in
from mini_zk.zab.role import Replica


class _Sync(NamedTuple):
    after_zxid: int
    ping: int
    done: Callable[[], None]


class Broadcast:
    def __init__(self, replica: Replica, on_succeeded: Callable[[int, int], None]) -> None:
        self.proposed_zxid = 0
        self.retired = False  # It proposes and commits nothing more.
        self.feeds: list[Feed] = []
        self.syncs: deque[_Sync] = deque()
        self.last_size = -1
        self.min_size = -1
        self.max_size = -1
        self._machine = replica.machine
        self._history = replica.history
        self._configuration = replica.configuration
        self._my_id = replica.settings.my_id
        self._on_succeeded = on_succeeded
        self._committed_zxid = 0
        self._observers = 0
        self._to_followers = BytesWriter()
        self._to_observers = BytesWriter()
        self._pings = 0
        self._ping_due = False
        self._activation_ping = 0  # The first after a change of membership, until it is answered.

    def start_at(self, zxid: int) -> None:
        self.proposed_zxid = self._committed_zxid = zxid

    def add(self, feed: Feed) -> None:
        """Take on a learner that has been sent all that is committed."""
        self._send_queued()
        self.feeds.append(feed)
        if feed.observer:
            self._observers += 1
            return
        for txn in self._history.unapplied():
            feed.send(packet(PROPOSAL, zxid_of(txn), txn))

    def remove(self, feed: Feed) -> None:
        """Its acknowledgements go too: when it returns, it is told to drop what is uncommitted."""
        if feed in self.feeds:
            self.feeds.remove(feed)
            self._observers -= feed.observer

    def propose(self, txn: bytes) -> None:
        zxid = self.proposed_zxid + 1
        assert zxid_of(txn) == zxid, "a proposal does not carry the next zxid"
        if is_reconfig(txn):
            self._configuration.propose(membership_in(txn))
        self.proposed_zxid = zxid
        self._history.append(zxid, txn)
        if self.feeds:
            write_packet(self._to_followers, PROPOSAL, zxid, txn)
        size = self.last_size = len(txn)
        if size > self.max_size:
            self.max_size = size
        if size < self.min_size or self.min_size < 0:
            self.min_size = size

    def sync(self, done: Callable[[], None]) -> None:
        """Call `done` once earlier proposals are committed and a quorum shows we still lead."""
        self.syncs.append(_Sync(self.proposed_zxid, self._pings + 1, done))
        self._ping_due = True

    def ping(self) -> None:
        self._ping_due = True

    def activate_membership(self) -> None:
        """Put the proposed membership in force. Commits wait until its quorum knows of that.

        Otherwise that quorum could hold commits that the former one lacks, and still help one of
        the former members to lead.
        """
        if self._configuration.proposed is not None:
            self._configuration.activate(self._configuration.proposed)
            self._activation_ping = self._pings + 1
            self._ping_due = True

    def send_to(self, feed: Feed, data: bytes) -> None:
        """Send to one learner, behind what is queued for all."""
        self._send_queued()
        feed.send(data)

    def flush(self) -> None:
        self._send_queued()
        if self._ping_due:
            self._ping_due = False
            self._pings += 1
            for feed in self.feeds:
                if feed.step == SERVING:
                    feed.unanswered_pings.append(self._pings)
                    feed.send(packet(PING, self.proposed_zxid))

    def advance(self) -> None:
        """Commit what a quorum has stored, and answer the syncs that can be answered."""
        stored = self._stored_by_quorum()
        while self._committed_zxid < stored and not self.retired:
            if self.syncs:
                # A later proposal's quorum proves as much as a ping. ZooKeeper's followers also
                # depend on hearing of a sync before the writes that they forwarded after it.
                self._answer_syncs(self._pings + 1)
            txn = self._history.next_to_apply()
            assert txn is not None, "an acknowledgement is ahead of the proposals"
            self._committed_zxid += 1
            if is_reconfig(txn):
                self._commit_reconfig(txn)
                stored = self._stored_by_quorum()
            else:
                self._commit(txn)
        if self.syncs and not self.retired:
            self._answer_syncs(self._answered_by_quorum())
        self._history.snapshot_if_due()

    def _successor(self, zxid: int) -> int:
        """Who should lead the latest membership: this server if it can, else the best stocked."""
        if self._configuration.lets_me_lead_on():
            return self._my_id
        latest = self._configuration.latest()
        candidates = [
            (feed.acked_zxid, feed.server)
            for feed in self.feeds
            if feed.acked_zxid >= zxid and latest.weight(feed.server) > 0
        ]
        return max(candidates)[1] if candidates else self._my_id

    def _answered_by_quorum(self) -> int:
        answered = {feed.server: feed.answered_ping for feed in self.feeds}
        answered[self._my_id] = self._pings + 1
        return self._configuration.quorum_floor(answered)

    def _stored_by_quorum(self) -> int:
        if self._activation_ping:
            if self._answered_by_quorum() < self._activation_ping:
                return -1
            self._activation_ping = 0
        stored = {self._my_id: self._history.log.durable_zxid}
        for feed in self.feeds:
            stored[feed.server] = feed.acked_zxid
        return self._configuration.quorum_floor(stored)

    def _commit(self, txn: bytes) -> None:
        if self.feeds:
            write_packet(self._to_followers, COMMIT, self._committed_zxid, None)
        if self._observers:
            write_packet(self._to_observers, INFORM, self._committed_zxid, txn)
        self._history.apply_next()

    def _commit_reconfig(self, txn: bytes) -> None:
        zxid = self._committed_zxid
        successor = self._successor(zxid)
        named = pack(">q", successor)
        self.activate_membership()
        write_packet(self._to_followers, COMMIT_AND_ACTIVATE, zxid, named)
        write_packet(self._to_observers, INFORM_AND_ACTIVATE, zxid, named + txn)
        self._history.apply_next()
        self._machine.on_membership(self._configuration.active)
        if successor != self._my_id:
            self.retired = True
            self._on_succeeded(successor, zxid)

    def _answer_syncs(self, answered_ping: int) -> None:
        syncs = self.syncs
        while syncs and syncs[0].after_zxid <= self._committed_zxid:
            if syncs[0].ping > answered_ping:
                return
            syncs.popleft().done()

    def _send_queued(self) -> None:
        if len(self._to_followers) > 0:
            self._send_to_all(False, self._to_followers.getvalue())
            self._to_followers = BytesWriter()
        if len(self._to_observers) > 0:
            self._send_to_all(True, self._to_observers.getvalue())
            self._to_observers = BytesWriter()

    def _send_to_all(self, observers: bool, data: bytes) -> None:
        for feed in self.feeds:
            if feed.observer == observers:
                feed.send(data)
