"""Protocol bugs, each an edit to a copy of the source, which the storms must catch.

Run as a module on such a copy, it prints the first seed that fails.
"""

import sys
from typing import NamedTuple

from servers.core.host import Fatal
from tests.zk.simulation.storm import SHAPES, Storm

MOST_STORMS = 200
THREE, FIVE, OBSERVERS, RECONFIG = range(len(SHAPES))


class Bug(NamedTuple):
    file: str
    right: str
    wrong: str
    shape: int = THREE


BUGS = {
    "ack before fsync": Bug(
        "zab/learner.py",
        "            self._history.append(zxid, txn)\n",
        "            self._history.append(zxid, txn)\n"
        "            if self._awaiting == _PROPOSALS and not self._observer:\n"
        "                write_packet(self._out, packets.ACK, zxid, None)\n",
    ),
    "no fsync": Bug(
        "storage/txn_log.py",
        "        if self._force_sync:\n            file.sync(",
        "        if False:\n            file.sync(",
    ),
    "ack of NEWLEADER before the history is stored": Bug(
        "zab/learner.py", "        self._history.log.drain()\n", ""
    ),
    "epoch before history": Bug(
        "zab/learner.py",
        "        self._history.log.drain()\n",
        "        self._history.epochs.enter(self._epoch)\n        self._history.log.drain()\n",
    ),
    "skipping TRUNC": Bug("zab/learner.py", "            self._truncate(zxid)\n", ""),
    "TRUNC spares the tree": Bug(
        "zab/history.py",
        "            self.reload()\n            return\n",
        "            self._restart_at(zxid)\n",
    ),
    "DIFF onto a diverged log": Bug(
        "zab/history.py", "if shared == zxid or counter_of(zxid) == 0:", "if True:"
    ),
    "SNAP is not stored": Bug(
        "zab/history.py", "        self.snapshots.adopt(partial, zxid)\n", ""
    ),
    "commit on the leader's word alone": Bug(
        "zab/broadcast.py",
        "return self._configuration.quorum_floor(stored)",
        "return max(stored.values())",
    ),
    "commit by a minority": Bug(
        "zab/membership.py", "values[(len(values) - 1) // 2]", "values[-2]", FIVE
    ),
    "leading with an old epoch": Bug(
        "zab/leader.py",
        "feed.accepted_epoch for feed in self.feeds]]) + 1",
        "feed.accepted_epoch for feed in self.feeds]]) or 1",
    ),
    "promising one epoch twice": Bug(
        "zab/learner.py", "epochs.current if epoch > epochs.accepted else -1", "epochs.current"
    ),
    "promise is not stored": Bug("zab/learner.py", "        epochs.accept(epoch)\n", ""),
    "write behind its session's close": Bug(
        "writes/proposer.py", "elif lease.closing:", "elif False:"
    ),
    "restored watch misses a change": Bug(
        "clients/watch_requests.py", "node is None or node.mzxid > seen_zxid", "node is None"
    ),
    "accepting a client that has seen a newer zxid": Bug(
        "clients/admission.py", "if seen_zxid > self._db.zxid:", "if False:"
    ),
    "failed multi is applied in part": Bug(
        "state/apply.py",
        "            if errors.SESSION_MOVED in codes:\n",
        "            if codes[0] == errors.OK:\n"
        "                self._change(*parts[0], None)\n"
        "            if errors.SESSION_MOVED in codes:\n",
    ),
    "failed multi stays pending": Bug(
        "writes/proposer.py", "pending.roll_back()", "pending.commit()"
    ),
    "child watch misses a deletion": Bug(
        "state/database.py",
        "        self.watches.fire(DELETED, path, node.acl)\n"
        "        self.watches.fire(CHILDREN_CHANGED, parent_path, parent.acl)\n",
        "        self.watches.fire(DELETED, path, node.acl)\n",
    ),
    "restored child watch misses a change": Bug(
        "clients/watch_requests.py", "node is None or node.pzxid > seen_zxid", "node is None"
    ),
    "failed fsync is acknowledged": Bug(
        "storage/txn_log.py", "        if error is not None:\n", "        if False:\n"
    ),
    "write to a full disk is acknowledged": Bug(
        "storage/txn_log.py",
        "            raise self._failure(error) from error\n        return file\n",
        "            pass\n        return file\n",
    ),
    "leader skips its uncommitted tail": Bug(
        "zab/leader.py", "        self._history.apply_all()\n", ""
    ),
    "follower answers a sync itself": Bug(
        "zab/learner.py",
        "            self._syncs.append(done)\n",
        "            self._syncs.append(lambda: None)\n"
        "            self._host.clock.call_later(0, lambda: self.closed or done())\n",
    ),
    "observer counted as a voter": Bug(
        "zab/membership.py",
        "values = [reached.get(voter, -1) for voter in self.voters]",
        "values = [max(reached.values()) if self.members[n].observer else reached.get(n, -1)"
        " for n in self.members]",
        OBSERVERS,
    ),
    "reconfig without the old quorum": Bug(
        "zab/configuration.py",
        "min(floor, self.proposed.quorum_floor(reached))",
        "max(reached.values())",
        RECONFIG,
    ),
}


def first_failure(shape):
    for seed in range(shape, MOST_STORMS * len(SHAPES), len(SHAPES)):
        try:
            Storm(seed).run()
        except (AssertionError, Fatal, TimeoutError) as error:
            return f"seed {seed}: {error!r}"
    return ""


if __name__ == "__main__":
    print(first_failure(int(sys.argv[1])), end="")
