"""One server's part in ZAB: it holds the history and moves between the roles."""

from collections.abc import Callable
from typing import Final

from mini_zk import errors
from mini_zk.zab.configuration import Configuration
from mini_zk.zab.election import Election
from mini_zk.zab.feed import SYNCED
from mini_zk.zab.history import History
from mini_zk.zab.interface import (
    LEADING,
    LOOKING,
    OBSERVING,
    Ensemble,
    Identities,
    ReconfigRefused,
    Settings,
    StateMachine,
    Status,
)
from mini_zk.zab.leader import Leader
from mini_zk.zab.learner import Learner
from mini_zk.zab.membership import Membership
from mini_zk.zab.quorum_port import QuorumPort
from mini_zk.zab.role import Replica, Role, Transitions
from servers.core.host import Fatal, Host

# Each role that ends before it serves doubles the pause before the next, so that none spins.
_FIRST_HOLD_MS: Final = 4
_LAST_HOLD_MS: Final = 500


class Peer(Ensemble):
    def __init__(self, host: Host, settings: Settings, machine: StateMachine) -> None:
        self.history = History(host, settings, machine, self._on_durable)
        self.configuration = Configuration(host.disk, settings, self._listen)
        self.role = Role()
        self._host = host
        self._settings = settings
        self._machine = machine
        self._standalone = settings.membership is None
        self._replica = Replica(host, settings, machine, self.history, self.configuration)
        on_all_ips = settings.listen_on_all_ips
        self._election = Election(
            host, self.configuration, on_all_ips, self._take_role, self._look_for_leader
        )
        self._quorum_port = QuorumPort(host, on_all_ips)
        self._transitions = Transitions(
            self._on_established, self._look_for_leader, self._hand_over, self._election.lose_backer
        )
        self._serving = False
        self._hold_ms = 0

    def start(self) -> None:
        try:
            self.configuration.load()
            self.history.open()
            if not self._standalone:
                self.history.epochs.load(self.history.log.last_zxid)
        except OSError as error:
            raise Fatal(f"cannot use the data directory: {error}") from error
        self._host.at_turn_end(self._flush)
        if self._standalone:
            self._take_role(self._settings.my_id)
        else:
            self._listen()
            self._look_for_leader("started")

    def close(self) -> None:
        self._leave_role()
        self._election.close()
        self._quorum_port.port.close()
        self._quorum_port.turn_away()
        self.history.close()

    def next_zxid(self) -> int:
        role = self.role
        return role.broadcast.proposed_zxid + 1 if isinstance(role, Leader) else 0

    def propose(self, txn: bytes) -> None:
        role = self.role
        if isinstance(role, Leader):
            role.propose(txn)

    def plan_reconfig(self, joining: str, leaving: str, members: str, from_version: int) -> bytes:
        role = self.role
        if not self._settings.reconfig_enabled:
            raise ReconfigRefused(errors.RECONFIG_DISABLED, "reconfigEnabled is false")
        if self._standalone or not isinstance(role, Leader):
            raise ReconfigRefused(
                errors.UNIMPLEMENTED, "only the leader of an ensemble can reconfigure it"
            )
        return role.plan_reconfig(joining, leaving, members, from_version)

    def forward(self, session: int, cxid: int, opcode: int, body: bytes, who: Identities) -> None:
        role = self.role
        if isinstance(role, Learner):
            role.forward(session, cxid, opcode, body, who)

    def sync(self, session: int, cxid: int, body: bytes, done: Callable[[], None]) -> None:
        role = self.role
        if isinstance(role, Leader):
            role.sync(done)
        elif isinstance(role, Learner):
            role.sync(session, cxid, body, done)

    def revalidate(self, session: int, timeout_ms: int, done: Callable[[bool], None]) -> None:
        role = self.role
        if isinstance(role, Learner):
            role.revalidate(session, timeout_ms, done)

    def membership(self) -> Membership | None:
        return None if self._standalone else self.configuration.active

    def status(self) -> Status:
        role = self.role
        broadcast = role.broadcast if isinstance(role, Leader) else None
        feeds = role.feeds if isinstance(role, Leader) else []
        followers = [feed.server for feed in feeds if feed.step >= SYNCED and not feed.observer]
        voters = self.configuration.active.voters
        state = LEADING if self._standalone else self._election.state
        leader_id = self._settings.my_id if state == LEADING else self._election.vote.leader
        return Status(
            role=state,
            phase=role.phase,
            leader_id=-1 if state == LOOKING else leader_id,
            epoch=self.history.epochs.current,
            last_logged_zxid=self.history.log.last_zxid,
            learners=len(feeds),
            synced_followers=len(followers),
            synced_non_voting_followers=sum(server not in voters for server in followers),
            synced_observers=sum(feed.step >= SYNCED and feed.observer for feed in feeds),
            pending_syncs=len(broadcast.syncs) if broadcast else 0,
            last_proposal_size=broadcast.last_size if broadcast else -1,
            min_proposal_size=broadcast.min_size if broadcast else -1,
            max_proposal_size=broadcast.max_size if broadcast else -1,
            last_snapshot_zxid=self.history.snapshots.last_zxid,
            last_snapshot_ms=self.history.snapshots.last_ms,
        )

    def _listen(self) -> None:
        self._quorum_port.port.listen(self.configuration.me.quorum_address)
        self._election.links.listen()

    def _flush(self) -> None:
        self.role.flush()
        self.history.log.flush()

    def _on_durable(self) -> None:
        self.role.on_durable()

    def _look_for_leader(self, reason: str) -> None:
        self._leave_role()
        self._host.report("looking", reason)
        self._election.begin(self.history.epochs.current, self.history.log.last_zxid, self._hold_ms)
        self._hold_ms = min(max(2 * self._hold_ms, _FIRST_HOLD_MS), _LAST_HOLD_MS)

    def _hand_over(self, successor: int, zxid: int) -> None:
        self._leave_role()
        self._election.appoint(successor, zxid)

    def _leave_role(self) -> None:
        role, self.role = self.role, Role()
        if self._serving:
            self._serving = False
            self._machine.stop_serving()
        try:
            role.close()
        except OSError as error:
            raise Fatal(f"cannot use the data directory: {error}") from error
        # A vote states where the log ends, so the log must stand still and be on disk.
        self.history.log.drain()

    def _take_role(self, leader_id: int) -> None:
        member = self.configuration.member(leader_id)
        if member is None:
            self._look_for_leader(f"server {leader_id} is not a member")
            return
        if leader_id == self._settings.my_id:
            leader = self.role = Leader(self._replica, self._transitions)
            self._quorum_port.admit(leader)
        else:
            self.role = Learner(self._replica, self._transitions, member)
            self._quorum_port.turn_away()
        self.role.start()

    def _on_established(self, epoch: int) -> None:
        self._serving = True
        self._hold_ms = 0
        if self._standalone:
            return
        election = self._election
        election.confirm(epoch)
        if election.state == LEADING:
            self._host.report("leading", f"leading epoch {epoch}")
        else:
            verb = "observing" if election.state == OBSERVING else "following"
            self._host.report("following", f"{verb} server {election.vote.leader} in epoch {epoch}")
