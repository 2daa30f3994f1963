"""What must hold among the servers after each turn that one of them takes."""

from mini_zk.storage.zxid import counter_of, epoch_of, epoch_start, zxid_of
from mini_zk.zab.leader import Leader
from mini_zk.zab.reconfig import is_reconfig, membership_in
from tests.zk.simulation.ledger import Ledger


class Referee:
    def __init__(self):
        self.ledger = Ledger()
        self.membership = None  # The latest that any server has put in force.
        self._leaders = {}  # By epoch.
        self._origins = {}  # Where the history that each epoch began with ends.
        self._promises = {}  # The link on which each server accepted each epoch.
        self._proposals = {}
        self._seen = {}
        self._histories = {}  # Of each machine's latest process.
        self._reigns = {}  # The role and epoch of each process that was leading when last seen.
        self._stored = {}  # The last zxid that each server has synced, by epoch and server.

    def watch(self, machine):
        node = machine.node
        peer = node.service.ensemble
        history = peer.history
        log = history.log
        applied = (peer.role, peer.role.phase, history.applied_zxid)
        position = (applied, log.last_zxid, log.durable_zxid)
        former = self._seen.get(machine)
        if former == position:
            return
        self._seen[machine] = position
        self._watch_proposals(machine, history)
        self._watch_disk(machine, peer.configuration.me.id, history)
        self._watch_last_commits(peer)
        if isinstance(peer.role, Leader) and peer.role.phase != "discovery":
            self._watch_leader(machine, peer.role, history)
        self._watch_membership(peer.membership())
        if peer.role.phase != "broadcast":
            self._check_epoch_has_its_history(machine, history)
        elif former is None or former[0] != applied:
            self._check_state(machine, node.service.database, history.applied_zxid)

    def _watch_proposals(self, machine, history):
        txns = history.unapplied()
        former, self._histories[machine] = self._histories.get(machine, history), history
        if former is not history:
            txns += former.unapplied()  # It may have logged some in the turn in which it died.
        for txn in txns:
            assert self._proposals.setdefault(zxid_of(txn), txn) == txn, "a zxid was used twice"

    def _watch_disk(self, machine, server, history):
        """What a server takes for stored, and so acknowledges, must survive a power cut."""
        zxid = history.log.durable_zxid
        stored = self._stored.setdefault(epoch_of(zxid), {})
        if zxid > stored.get(server, 0):
            stored[server] = zxid
            in_snapshot = zxid == history.snapshots.last_zxid
            safe = in_snapshot or machine.disk.has_synced(self._proposals[zxid])
            assert safe, f"{machine.ip} takes {zxid:#x} for stored, and its disk lacks it"

    def _watch_last_commits(self, peer):
        """A leader can commit, answer and step down within one turn."""
        role, epoch = self._reigns.pop(peer, (peer.role, 0))
        if role is not peer.role:
            self._commit_up_to(peer.history.applied_zxid, epoch)
        if isinstance(peer.role, Leader) and peer.role.phase == "broadcast":
            self._reigns[peer] = (peer.role, peer.history.epochs.current)

    def _watch_membership(self, membership):
        version = self.membership.version if self.membership else -1
        if membership.version > version:
            self.membership = membership
        elif membership.version == version > 0:
            assert membership.text() == self.membership.text(), "two memberships share a version"

    def _watch_leader(self, machine, role, history):
        epoch = history.epochs.current
        assert self._leaders.setdefault(epoch, role) is role, f"epoch {epoch} has two leaders"
        for feed in role.feeds:
            once = (
                not feed.promised or self._promises.setdefault((feed.server, epoch), feed) is feed
            )
            assert once, f"server {feed.server} voted twice in epoch {epoch}"
        origin = self._origins.setdefault(epoch, history.applied_zxid)
        if role.phase == "broadcast":
            if self.ledger.last_zxid < epoch_start(epoch):
                lost = f"{machine.ip} leads without the committed {self.ledger.last_zxid:#x}"
                assert origin >= self.ledger.last_zxid, lost
            self._commit_up_to(history.applied_zxid, epoch)

    def _commit_up_to(self, zxid, epoch):
        chain = []
        while zxid > self.ledger.last_zxid:
            chain.append(self._proposals[zxid])
            zxid = self._before(zxid)
        on_the_chain = zxid == self.ledger.last_zxid if chain else self._is_committed(zxid)
        assert on_the_chain, f"the committed history forks after {zxid:#x}"
        for txn in reversed(chain):
            if epoch_of(zxid_of(txn)) == epoch:
                self._check_stored_by_a_quorum(zxid_of(txn))
                if is_reconfig(txn):
                    self.membership = membership_in(txn)
                    self._check_stored_by_a_quorum(zxid_of(txn))
            self.ledger.commit(txn)

    def _check_stored_by_a_quorum(self, zxid):
        stored = self._stored.get(epoch_of(zxid), {})
        holders = {server for server in self.membership.voters if stored.get(server, 0) >= zxid}
        enough = 2 * len(holders) > len(self.membership.voters)
        assert enough, f"{zxid:#x} was committed when only {holders} had stored it"

    def _is_committed(self, zxid):
        return zxid == 0 or zxid in self.ledger.txns

    def _before(self, zxid):
        return zxid - 1 if counter_of(zxid) > 1 else self._origins[epoch_of(zxid)]

    def _check_state(self, machine, database, zxid):
        assert self._is_committed(zxid), f"{machine.ip} serves uncommitted {zxid:#x}"
        wanted = self.ledger.at(zxid)
        nodes = {
            path: (node.data, node.version, node.mzxid, node.owner, node.pzxid)
            for path, node in database.tree.nodes.items()
            if path and not path.startswith(b"/zookeeper")
        }
        assert nodes == wanted.nodes, f"{machine.ip} has the wrong znodes at {zxid:#x}"
        assert database.sessions.keys() == wanted.sessions, f"{machine.ip} has the wrong sessions"

    def _check_epoch_has_its_history(self, machine, history):
        """Votes rank by epoch first, so a server that broke this could win and erase commits."""
        epoch = history.epochs.current
        origin = self._origins.get(epoch, 0)
        if origin in self.ledger.txns:
            assert history.log.last_zxid >= origin, f"{machine.ip} lacks the history of its epoch"
