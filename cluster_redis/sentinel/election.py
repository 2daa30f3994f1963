"""Agreeing that a master is down, and on which Sentinel replaces it."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Final

from cluster_redis.resp.reply import to_bytes, to_text
from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.instance import Peer
from cluster_redis.sentinel.service import Service
from cluster_redis.sentinel.settings import ASK_PERIOD

NO_CANDIDATE: Final = "*"
_ANSWER_LIFE: Final = 5  # In ask periods.
_ASKS_WHILE_UNDECIDED: Final = 10  # In each ask period: the others usually agree a moment later.
_MAX_DESYNC_MS: Final = 1000


class Election:
    """A Sentinel has one vote for each master in each epoch, which is on disk before it is told."""

    def __init__(self, context: Context, service: Service, on_answer: Callable[[], None]) -> None:
        self.vote = ""  # Unknown after a restart, when only its epoch is.
        self.vote_epoch = 0
        self.agreed_down_since_ms = 0
        self.last_attempt_ms = 0  # Ours, or one that we voted for.
        self._context = context
        self._service = service
        self._on_answer = on_answer

    def forget_opinions(self) -> None:
        self.agreed_down_since_ms = self.last_attempt_ms = 0
        for peer in self._service.peers.values():
            peer.sees_master_down = False

    def cast_vote(self, candidate: str, epoch: int) -> None:
        """Unless this epoch is past, or has our vote already."""
        context = self._context
        context.adopt_epoch(epoch)
        if epoch <= self.vote_epoch or epoch < context.epoch:
            return
        self.vote_epoch = epoch
        self.vote = candidate if context.save() else ""
        if self.vote:
            context.announce("+vote-for-leader", f"{candidate} {epoch}")
        if candidate != context.my_id:
            self.last_attempt_ms = context.now_ms() + context.host.random.randrange(_MAX_DESYNC_MS)

    def ask_peers(self, now_ms: int, standing_in_epoch: int, at_once: bool = False) -> None:
        """Whether they too see the master down and, if we are standing, for their votes."""
        context = self._context
        master = self._service.master
        period_ms = context.periods[ASK_PERIOD]
        is_fresh = now_ms - master.down_since_ms < period_ms and not self.agreed_down_since_ms
        wait_ms = 0 if at_once else period_ms // _ASKS_WHILE_UNDECIDED if is_fresh else period_ms
        for peer in self._service.peers.values():
            if now_ms - peer.answered_ms > _ANSWER_LIFE * period_ms:
                peer.sees_master_down = False
            if master.down_since_ms and peer.can_send() and now_ms - peer.asked_ms >= wait_ms:
                peer.asked_ms = now_ms
                question = ["SENTINEL", "is-master-down-by-addr", context.shown(master.endpoint)]
                question += [str(master.endpoint.port), str(standing_in_epoch or context.epoch)]
                question.append(context.my_id if standing_in_epoch else NO_CANDIDATE)
                on_reply = partial(self._on_reply, peer, master)
                peer.send([to_bytes(word) for word in question], on_reply)

    def _on_reply(self, peer: Peer, asked_about: object, reply: object) -> None:
        if (
            asked_about is not self._service.master
            or not isinstance(reply, list)
            or len(reply) != 3
        ):
            return
        is_down, vote, epoch = reply
        if not (isinstance(vote, bytes) and isinstance(epoch, int)):
            return
        peer.answered_ms = self._context.now_ms()
        peer.sees_master_down = is_down == 1
        if to_text(vote) != NO_CANDIDATE:
            if epoch != peer.vote_epoch:
                self._context.host.log.notice(f"{peer.run_id} voted for {to_text(vote)} {epoch}")
            peer.vote, peer.vote_epoch = to_text(vote), epoch
        self._on_answer()

    def count_opinions(self, now_ms: int) -> None:
        service = self._service
        quorum = service.options.quorum
        agreeing = 1 + sum(peer.sees_master_down for peer in service.peers.values())
        if service.master.down_since_ms and agreeing >= quorum:
            if not self.agreed_down_since_ms:
                self.agreed_down_since_ms = now_ms
                service.announce("+odown", service.master, f"#quorum {agreeing}/{quorum}")
        elif self.agreed_down_since_ms:
            self.agreed_down_since_ms = 0
            service.announce("-odown", service.master)

    def majority(self) -> int:
        return (len(self._service.peers) + 1) // 2 + 1

    def _votes_needed(self) -> int:
        return max(self.majority(), self._service.options.quorum)

    def _tally(self, epoch: int) -> Counter[str]:
        votes = [peer.vote for peer in self._service.peers.values() if peer.vote_epoch == epoch]
        return Counter([*votes, self.vote] if self.vote and self.vote_epoch == epoch else votes)

    def is_won(self, epoch: int) -> bool:
        """Once we have voted in a later epoch, its winner is the one to act."""
        is_current = self.vote_epoch == epoch
        return is_current and self._tally(epoch)[self._context.my_id] >= self._votes_needed()

    def is_split(self, epoch: int) -> bool:
        """Whether nobody can win, however the votes that we have not heard of were cast."""
        tally = self._tally(epoch)
        unheard = len(self._service.peers) + 1 - tally.total()
        return len(tally) > 1 and max(tally.values()) + unheard < self._votes_needed()
