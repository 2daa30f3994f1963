"""Fast leader election: servers pass on the best candidate until a quorum names the same one.

An election only nominates. Safety rests on the discovery that follows it, so an election may end
early and be called off, and neither can do harm.
"""

from collections.abc import Callable
from typing import Final

from mini_zk.zab.configuration import Configuration
from mini_zk.zab.election_links import ElectionLinks, LinkEvents
from mini_zk.zab.interface import FOLLOWING, LEADING, LOOKING, OBSERVING
from mini_zk.zab.reconfig import membership_from_peer
from mini_zk.zab.votes import (
    ABSTENTION,
    Notification,
    Vote,
    decode_notification,
    encode_notification,
)
from servers.core.clock import Timer
from servers.core.host import Host

# How long a quorum waits for a better vote from a server that is neither heard nor known dead.
_STRAGGLER_WAIT_MS: Final = 25
_FIRST_REPEAT_MS: Final = 50
_LAST_REPEAT_MS: Final = 1000


class Election:
    def __init__(
        self,
        host: Host,
        configuration: Configuration,
        on_all_ips: bool,
        on_elected: Callable[[int], None],
        on_called_off: Callable[[str], None],
    ) -> None:
        events = LinkEvents(self._on_opened, self._on_message, self._on_closed, self._on_refused)
        self.links = ElectionLinks(host, configuration, on_all_ips, events)
        self.state = LOOKING
        self.vote = ABSTENTION
        self._host = host
        self._configuration = configuration
        self._on_elected = on_elected
        self._on_called_off = on_called_off
        self._my_id = configuration.me.id
        self._candidacy = ABSTENTION
        self._round = 0
        self._heard: dict[int, Notification] = {}
        self._down: set[int] = set()
        self._backers: set[int] = set()
        self._confirmed = False
        self._began_ms = 0
        self._not_before_ms = 0
        self._quorum_ms = 0
        self._repeat_ms = 0
        self._repeat_timer: Timer | None = None
        self._decide_timer: Timer | None = None

    def begin(self, epoch: int, zxid: int, hold_ms: int) -> None:
        """Look for a leader, standing with this history, and decide no sooner than `hold_ms`."""
        self._candidacy = Vote(epoch, zxid, self._my_id)
        self._began_ms = self._host.clock.monotonic_ms()
        self._not_before_ms = self._began_ms + hold_ms
        self.state = LOOKING
        self._confirmed = False
        self._open_round()

    def appoint(self, leader: int, zxid: int) -> None:
        """Accept the successor that a leader named as a reconfig removed it."""
        self._settle(
            self.vote._replace(leader=leader, zxid=zxid), set(self._configuration.voters())
        )

    def confirm(self, epoch: int) -> None:
        """The leader is established. Latecomers compare this epoch across the servers they ask."""
        self.vote = self.vote._replace(epoch=epoch)
        self._confirmed = True
        self._cancel_timers()
        self._announce()

    def lose_backer(self, server: int) -> None:
        """Call off a nomination that cannot succeed, in place of waiting out `initLimit`."""
        if self.state == LOOKING or self._confirmed:
            return
        self._backers.discard(server)
        if server == self.vote.leader:
            self._on_called_off(f"server {server} is not going to lead")
        elif self.state == LEADING and not self._configuration.is_quorum(self._backers):
            self._on_called_off("too few servers still back this one")

    def close(self) -> None:
        self._cancel_timers()
        self.links.close()

    def _open_round(self) -> None:
        self._round += 1
        self._heard.clear()
        self._back(self._own_vote())
        self._start_repeating()
        self._decide_later(0)

    def _own_vote(self) -> Vote:
        eligible = self._configuration.active.weight(self._my_id) > 0
        return self._candidacy if eligible else ABSTENTION

    def _back(self, vote: Vote) -> None:
        self.vote = vote
        self._quorum_ms = 0
        self._announce()

    def _announce(self) -> None:
        message = self._message()
        for server in self.links.connected():
            self.links.send(server, message)

    def _message(self) -> bytes:
        membership = self._configuration.active.text().encode()
        return encode_notification(Notification(self.state, self._round, self.vote, membership))

    def _start_repeating(self) -> None:
        self._cancel_timers()
        self._repeat_ms = _FIRST_REPEAT_MS
        self._reach_voters()

    def _reach_voters(self) -> None:
        for server in self._configuration.voters():
            if server != self._my_id:
                self.links.reach(server)
        self._repeat_timer = self._host.clock.call_later(self._repeat_ms, self._repeat)

    def _repeat(self) -> None:
        self._repeat_ms = min(2 * self._repeat_ms, _LAST_REPEAT_MS)
        if self.state == LOOKING:
            self.links.drop_silent(self._began_ms)
            self._announce()
        self._reach_voters()

    def _cancel_timers(self) -> None:
        for timer in (self._repeat_timer, self._decide_timer):
            if timer is not None:
                timer.cancel()

    def _on_opened(self, server: int) -> None:
        self._down.discard(server)
        self.links.send(server, self._message())

    def _on_closed(self, server: int) -> None:
        if server in self._configuration.voters():
            self._down.add(server)
        self._heard.pop(server, None)
        if self.state == LOOKING:
            self._decide_later(0)

    def _on_refused(self, server: int) -> None:
        self._on_closed(server)
        self.lose_backer(server)

    def _on_message(self, server: int, message: bytes) -> None:
        notification = decode_notification(message)
        if self.state != LOOKING:
            self._hear_when_settled(server, notification)
        if self.state == LOOKING:
            self._learn_membership(notification.membership)
            if server in self._configuration.voters():
                self._hear_when_looking(server, notification)

    def _hear_when_settled(self, server: int, notification: Notification) -> None:
        looking = notification.state == LOOKING
        agrees = notification.vote.leader == self.vote.leader
        if agrees and (not looking or notification.round == self._round):
            if not self._confirmed:
                self._backers.add(server)
        elif not looking or notification.round >= self._round:
            self.lose_backer(server)
        if looking and self.state != LOOKING:
            self.links.send(server, self._message())

    def _learn_membership(self, text: bytes) -> None:
        active = self._configuration.active
        if not self._configuration.changeable or not text or text == active.text().encode():
            return
        self._configuration.activate(membership_from_peer(text))
        if self._configuration.active.lines() != active.lines():
            self._open_round()

    def _hear_when_looking(self, server: int, notification: Notification) -> None:
        self._heard[server] = notification
        if notification.state == LOOKING:
            vote = notification.vote
            if self._configuration.active.weight(vote.leader) == 0:
                vote = ABSTENTION
            if notification.round > self._round:
                self._round = notification.round
                self._back(max(vote, self._own_vote()))
            elif notification.round == self._round and vote > self.vote:
                self._back(vote)
            elif notification.round < self._round or self._outvotes(notification.vote):
                self.links.send(server, self._message())
        self._decide()

    def _outvotes(self, vote: Vote) -> bool:
        # Only the better of two servers answers the other, so the exchange ends.
        return self.vote > vote and self._my_id in self._configuration.active.voters

    def _decide_later(self, delay_ms: int) -> None:
        if self._decide_timer is not None:
            self._decide_timer.cancel()
        self._decide_timer = self._host.clock.call_later(delay_ms, self._decide)

    def _decide(self) -> None:
        now_ms = self._host.clock.monotonic_ms()
        if now_ms < self._not_before_ms:
            self._decide_later(self._not_before_ms - now_ms)
            return
        if self._join_sitting_leader():
            return
        backers = {server for server, heard in self._heard.items() if self._agrees(heard)}
        backers.add(self._my_id)
        takes_part = self._my_id in self._configuration.voters()
        if not (
            takes_part and self.vote.leader in backers and self._configuration.is_quorum(backers)
        ):
            self._quorum_ms = 0
            return
        self._quorum_ms = self._quorum_ms or now_ms
        wait_ms = self._quorum_ms + _STRAGGLER_WAIT_MS - now_ms
        if wait_ms > 0 and set(self._configuration.voters()) - backers - self._down:
            self._decide_later(wait_ms)
        else:
            self._settle(self.vote, backers)

    def _agrees(self, heard: Notification) -> bool:
        if heard.round != self._round:
            return False
        return heard.vote == self.vote or (
            heard.state != LOOKING and heard.vote.leader == self.vote.leader
        )

    def _join_sitting_leader(self) -> bool:
        for leader, claim in self._heard.items():
            if claim.state != LEADING or claim.vote.leader != leader:
                continue
            backers = {
                server
                for server, heard in self._heard.items()
                if heard.state != LOOKING and heard.vote.leader == leader
            }
            if self._configuration.active.is_quorum(backers):
                self._round = claim.round
                self._settle(claim.vote, backers)
                return True
        return False

    def _settle(self, vote: Vote, backers: set[int]) -> None:
        if vote.leader == self._my_id:
            self.state = LEADING
        else:
            self.state = OBSERVING if self._configuration.observes() else FOLLOWING
        self._backers = backers
        self._confirmed = False
        self._back(vote)
        self._start_repeating()
        self._on_elected(vote.leader)
