"""The port that learners dial. It is always open, so that none has to retry while votes settle."""

from typing import Final

from mini_zk.zab.feed import Feed
from mini_zk.zab.leader import Leader
from mini_zk.zab.port import Port
from servers.core.host import Host
from servers.core.links import Link, LinkHandler

_MAX_WAIT_MS: Final = 1000


class QuorumPort:
    def __init__(self, host: Host, on_all_ips: bool) -> None:
        self.port = Port(host.network, on_all_ips, self._accept)
        self._clock = host.clock
        self._leader: Leader | None = None
        self._waiting: list[Feed] = []

    def admit(self, leader: Leader) -> None:
        """Pass learners to `leader` until it closes, starting with those that came early."""
        self._leader = leader
        for feed in self._waiting:
            leader.adopt(feed)
            feed.link.resume_reading()
        self._waiting.clear()

    def turn_away(self) -> None:
        for feed in self._waiting:
            feed.drop()
        self._waiting.clear()

    def _accept(self, link: Link) -> LinkHandler:
        feed = Feed(link)
        if self._leader is not None and not self._leader.closed:
            self._leader.adopt(feed)
        else:
            link.pause_reading()
            self._waiting.append(feed)
            self._clock.call_later(_MAX_WAIT_MS, lambda: self._expire(feed))
        return feed

    def _expire(self, feed: Feed) -> None:
        if feed in self._waiting:
            self._waiting.remove(feed)
            feed.drop()
