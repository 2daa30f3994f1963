"""The body of a snapshot, and replaying the log over one that ZooKeeper took while it wrote."""

from random import Random

import pytest

from compat_tests.zk import wire
from compat_tests.zk.random_requests import USERS, RandomRequests
from mini_zk.state import paths
from mini_zk.state.apply import Applier
from mini_zk.state.database import Database
from mini_zk.state.snapshot import Loader, write_snapshot
from mini_zk.state.tree import Tree
from mini_zk.state.znode import Znode
from mini_zk.storage.folder import Folder
from mini_zk.storage.log_reader import LogReader
from tests.zk.harness import SEEDS, World

FIELDS = ("czxid", "mzxid", "pzxid", "ctime", "mtime", "version", "aversion", "creations", "owner")


def random_log(seed):
    world = World(seed)
    source = RandomRequests(Random(seed), "/r")
    for last in (wire.CLOSE_SESSION, wire.CLOSE_SESSION, wire.CLOSE_SESSION, wire.PING):
        session = world.connect()
        session.ask(wire.add_auth("digest", USERS[0]))
        requests = [wire.create("/r")] + [source.next() for _ in range(200)]
        session.send(*requests, wire.Request(last))
        for _ in range(len(requests) + 1):
            session.reply()
    disk = world.machines[0].disk
    reader = LogReader(disk, Folder(disk, "/data").logs_after(0)[0])
    return list(enumerate(iter(reader.read, None), 1))


def replay(log, database=None):
    database = database or Database()
    applier = Applier(database)
    for zxid, txn in log:
        applier.apply(zxid, txn, None)
    return database


def content(database):
    tree = database.tree
    nodes = {
        path: (node.data, node.acl.entries, node.child_count(), [getattr(node, f) for f in FIELDS])
        for path, node in tree.nodes.items()
    }
    return nodes, database.sessions, tree.ephemerals, set(tree.perishable), tree.data_size


def encode(database):
    pieces = []
    write_snapshot(database, pieces.append)
    return b"".join(pieces)


def copy_of(node):
    twin = Znode(node.data, node.acl, 0, 0, 0)
    for field in FIELDS:
        setattr(twin, field, getattr(node, field))
    return twin


def fuzzy_copy(source, rng, remaining_log):
    """Walk the tree as ZooKeeper does, while transactions are applied to it between nodes."""
    sessions = dict(source.sessions)
    tree = Tree(copy_of(source.tree.nodes[paths.ROOT]))
    waiting = list(source.tree.nodes[paths.ROOT].children.nodes)
    while waiting:
        count = rng.randrange(25)
        replay(remaining_log[:count], source)
        del remaining_log[:count]
        path = waiting.pop()
        if (node := source.tree.nodes.get(path)) is not None:
            tree.attach(path, copy_of(node), tree.nodes[paths.parent_of(path)])
            waiting += [] if node.children is None else node.children.nodes
    database = Database()
    database.install(tree, sessions, 0)
    return database


@pytest.mark.parametrize("seed", SEEDS)
def test_a_snapshot_loads_the_same_however_its_bytes_are_cut(seed):
    rng, original, loaded = Random(seed), replay(random_log(seed)), Database()
    stream, loader, untaken = encode(original) + b"trailer", Loader(loaded, 7), b""
    while not loader.done:
        size = rng.randrange(1, 60)
        untaken, stream = untaken + stream[:size], stream[size:]
        untaken = untaken[loader.feed(untaken, 0) :]
    assert untaken + stream == b"trailer"
    assert content(loaded) == content(original)


@pytest.mark.parametrize("seed", SEEDS)
def test_replay_over_a_fuzzy_snapshot_gives_the_exact_state(seed):
    rng, log = Random(seed), random_log(seed)
    expected = content(replay(log))
    for _ in range(20):
        start = rng.randrange(len(log))
        fuzzy = fuzzy_copy(replay(log[:start]), rng, log[start:])
        assert content(replay(log[start:], fuzzy)) == expected
