"""The membership in force and the one proposed to succeed it. A quorum must satisfy both."""

from collections.abc import Callable, Collection

from mini_zk.zab.config_files import ConfigFiles
from mini_zk.zab.interface import Settings
from mini_zk.zab.membership import Member, Membership
from servers.core.host import Fatal
from servers.core.storage import Disk


class Configuration:
    """With `reconfigEnabled` off it never changes, whatever peers say."""

    def __init__(self, disk: Disk, settings: Settings, on_change: Callable[[], None]) -> None:
        # A removed server keeps its last entry, and goes on following without a vote.
        self.me = Member(settings.my_id, "", 0, 0)
        self.active = settings.membership or Membership([self.me])
        self.proposed: Membership | None = None
        self.changeable = settings.reconfig_enabled and settings.membership is not None
        self._configured_me = settings.me
        self._files = ConfigFiles(disk, settings.config_path)
        self._on_change = on_change

    def load(self) -> None:
        stored = self._files.load_proposed() if self.changeable else None
        if stored is not None and stored.version > self.active.version:
            self.proposed = stored
        me = self._configured_me or self.member(self.me.id)
        if me is None:
            raise Fatal(f"myid is {self.me.id}, but there is no server.{self.me.id} line")
        self.me = me

    def member(self, server: int) -> Member | None:
        member = self.active.members.get(server)
        if member is None and self.proposed is not None:
            return self.proposed.members.get(server)
        return member

    def observes(self) -> bool:
        return self.me.observer and self.me.id in self.active.members

    def latest(self) -> Membership:
        return self.proposed or self.active

    def lets_me_lead_on(self) -> bool:
        """Whether the latest membership keeps this server a voter, at the same address."""
        latest, me = self.latest(), self.me
        return (
            latest.weight(me.id) > 0 and latest.members[me.id].quorum_address == me.quorum_address
        )

    def voters(self) -> list[int]:
        if self.proposed is None:
            return self.active.voters
        return sorted({*self.active.voters, *self.proposed.voters})

    def is_quorum(self, servers: Collection[int]) -> bool:
        proposed = self.proposed
        return self.active.is_quorum(servers) and (proposed is None or proposed.is_quorum(servers))

    def quorum_floor(self, reached: dict[int, int]) -> int:
        floor = self.active.quorum_floor(reached)
        return floor if self.proposed is None else min(floor, self.proposed.quorum_floor(reached))

    def propose(self, membership: Membership) -> None:
        """Remember the leader's latest membership, in place of any that was proposed before."""
        proposed = membership if membership.version > self.active.version else None
        if self.changeable and (proposed is not None or self.proposed is not None):
            self._files.save_proposed(proposed)
            self.proposed = proposed

    def activate(self, membership: Membership) -> None:
        """Put a committed membership in force, unless a later one already is."""
        if not self.changeable or membership.version <= self.active.version:
            return
        me = membership.members.get(self.me.id)
        if me is not None:
            # Peers write a bare client port as 0.0.0.0, which must not widen the listener.
            if me.client_host == "0.0.0.0" and not self.me.client_host:
                me = me._replace(client_host="")
                membership = membership.with_member(me)
            self.me = me
        self._files.save_active(membership, self.me)
        self.active = membership
        if self.proposed is not None and self.proposed.version <= membership.version:
            self._files.save_proposed(None)
            self.proposed = None
        self._on_change()
