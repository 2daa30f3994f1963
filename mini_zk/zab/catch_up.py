"""Brings a learner's history level with the leader's, by DIFF, TRUNC or SNAP."""

from librt.strings import BytesWriter

from mini_zk.storage.zxid import counter_of, zxid_of
from mini_zk.zab.feed import Feed
from mini_zk.zab.packets import COMMIT, DIFF, PROPOSAL, SNAP, TRUNC, packet, write_packet
from mini_zk.zab.role import Replica


def send_history(replica: Replica, feed: Feed) -> str:
    """Send what the learner needs to hold exactly what is applied here, and name the method."""
    applied = replica.history.applied_zxid
    missing = replica.history.applied_after(feed.last_zxid)
    if missing is not None:
        out = BytesWriter()
        write_packet(out, DIFF, applied, None)
        for txn in missing:
            write_packet(out, PROPOSAL, zxid_of(txn), txn)
            write_packet(out, COMMIT, zxid_of(txn), None)
        feed.send(out.getvalue())
        return "DIFF"
    # ZooKeeper cuts its log after the entry named, so the zxid must be that of a transaction.
    if feed.last_zxid > applied and counter_of(applied) != 0:
        feed.send(packet(TRUNC, applied))
        return "TRUNC"
    feed.send(packet(SNAP, applied))
    feed.send_snapshot(replica)
    return "SNAP"
