"""Our nodes and ZooKeeper's in one ensemble, and on one data directory."""

import pytest
from kazoo.security import make_digest_acl

from compat_tests.zk.load import under_load
from servers import ZooKeeperEnsemble, wait_until

pytestmark = [pytest.mark.peers, pytest.mark.timeout(300)]

# How a follower's log says that it caught up: ours, then ZooKeeper's.
LOG_LINES = {
    "DIFF": ("by DIFF", "Getting a diff from the leader"),
    "TRUNC": ("by TRUNC", "Truncating log to get in sync"),
    "SNAP": ("by SNAP", "Getting a snapshot from leader"),
}
CREDENTIAL = [("digest", "owner:secret")]


@pytest.fixture(params=[False, True], ids=["ours joins real", "real joins ours"])
def zk(request):
    """The last node is of one kind, and the two that it will catch up with are of the other."""
    with ZooKeeperEnsemble(real=[not request.param] * 2 + [request.param]) as ensemble:
        yield ensemble


def fill(client, top):
    """Leave a transaction of every kind in the log."""
    client.create(top, b"\x00\xff")
    client.create(f"{top}/zoë", None, include_data=True)
    client.create(f"{top}/large", bytes(900_000))
    client.create(f"{top}/ephemeral-", ephemeral=True, sequence=True)
    client.create(f"{top}/private", b"s", acl=[make_digest_acl("owner", "secret", all=True)])
    client.set_acls(f"{top}/zoë", [make_digest_acl("owner", "secret", read=True)])
    client.set(top, b"changed")
    for version in (1, 7):
        transaction = client.transaction()
        transaction.create(f"{top}/brief")
        transaction.check(top, version)
        transaction.delete(f"{top}/brief")
        transaction.commit()


def contents(node):
    client = node.client(auth_data=CREDENTIAL, timeout=60)
    client.sync("/")
    found, paths = {}, [f"/{name}" for name in client.get_children("/") if name != "zookeeper"]
    while paths:
        path = paths.pop()
        found[path] = (client.get(path), client.get_acls(path)[0])
        paths += [f"{path}/{child}" for child in client.get_children(path)]
    return found


def rejoin(zk, node, method):
    """Start `node`, and check that it catches up by `method`, serves, and stores what it got."""
    leader = zk.wait_for_leader()
    assert leader.real != node.real
    logged = len(node.log())
    node.restart()
    zk.wait_healthy()
    assert LOG_LINES[method][node.real] in node.log()[logged:]

    fill(node.client(timeout=60), "/after")
    assert contents(node) == contents(leader)
    node.restart()
    zk.wait_healthy()
    assert contents(node) == contents(leader)


def test_diff(zk):
    fill(zk.nodes[0].client(timeout=60), "/before")
    zk.nodes[2].kill()
    fill(zk.wait_for_leader().client(timeout=60), "/missed")

    rejoin(zk, zk.nodes[2], "DIFF")


def test_snap(zk):
    zk.nodes[2].kill()
    client = zk.wait_for_leader().client(timeout=60)
    fill(client, "/missed")
    for result in [client.set_async("/missed", b"%d" % number) for number in range(700)]:
        result.get()

    rejoin(zk, zk.nodes[2], "SNAP")


def test_trunc(zk):
    *others, ahead = zk.nodes
    while (leader := zk.wait_for_leader()) is not ahead:
        leader.kill()
        zk.wait_for_leader()
        leader.restart()
        zk.wait_healthy()
    client = ahead.client(timeout=60)
    fill(client, "/before")
    zk.wait_healthy()
    for node in others:
        wait_until(lambda node=node: has_logged(node, b"/before/brief", times=2))
        node.pause()
    client.create_async("/uncommitted")
    wait_until(lambda: has_logged(ahead, b"/uncommitted"))
    for node in (ahead, *others):
        node.kill()
    for node in others:
        node.restart()

    rejoin(zk, ahead, "TRUNC")
    assert "/uncommitted" not in contents(ahead)


def has_logged(node, text, times=1):
    logs = node.data_folder.glob("version-2/log.*")
    return sum(log.read_bytes().count(text) for log in logs) >= times


@pytest.mark.parametrize("real_observes", [False, True])
def test_observer_of_the_other_kind(real_observes):
    with ZooKeeperEnsemble(2, 1, real=[not real_observes] * 2 + [real_observes]) as zk:
        observer = zk.nodes[2]
        fill(observer.client(timeout=60), "/through-the-observer")

        assert observer.mode() == "observer"
        assert contents(observer) == contents(zk.leader())


@pytest.mark.parametrize("snap_count", [100_000, 10], ids=["log", "snapshot"])
def test_each_opens_the_others_data_directory(snap_count):
    with ZooKeeperEnsemble(1, config={"snapCount": snap_count}, real=True) as zk:
        (node,) = zk.nodes
        for turn in range(3):
            fill(node.client(timeout=60), f"/turn-{turn}")
            before = contents(node)
            node.kill()
            node.real = not node.real
            node.restart()
            zk.wait_healthy()

            assert contents(node) == before


@pytest.mark.parametrize("reconfig", [False, True], ids=["static", "dynamic"])
def test_real_ensemble_is_replaced_node_by_node_and_back_under_load(reconfig):
    config = {"snapCount": 500, "reconfigEnabled": reconfig}
    with ZooKeeperEnsemble(config=config, real=True) as zk, under_load(zk) as load:
        for real in (False, True):
            for node in [*zk.followers(), zk.leader()]:
                node.stop()
                load.wait_for_progress()
                node.real = real
                node.restart()
                zk.wait_healthy()
                load.wait_for_progress()
