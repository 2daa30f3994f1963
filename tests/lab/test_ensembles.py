"""The Python API of ZooKeeper ensembles."""

import pytest
from kazoo.client import KazooState
from kazoo.exceptions import NoAuthError
from kazoo.security import make_digest_acl

from servers import WaitTimeout, ZooKeeperEnsemble, wait_until


@pytest.mark.parametrize("fault", ["kill", "pause", "isolate"])
@pytest.mark.zk_ensemble(config={"syncLimit": 3})
def test_a_follower_replaces_a_lost_leader(zk_ensemble, fault):
    zk_ensemble.client().create("/a", b"kept")
    leader = zk_ensemble.leader()
    zk_ensemble.isolate(leader) if fault == "isolate" else getattr(leader, fault)()
    successor = zk_ensemble.wait_for_leader()
    assert successor is not leader
    assert successor.client().get("/a")[0] == b"kept"


def test_without_a_majority_the_wait_says_so(zk_ensemble):
    for follower in zk_ensemble.followers():
        follower.kill()
    with pytest.raises(WaitTimeout, match="no node leads a majority"):
        zk_ensemble.wait_for_leader(timeout=0.05)


def test_an_expired_session_loses_its_ephemerals(zk_ensemble):
    client, observer, states = zk_ensemble.client(), zk_ensemble.client(), []
    client.add_listener(states.append)
    client.create("/mine", ephemeral=True)
    zk_ensemble.expire_session(client.client_id[0])
    assert observer.exists("/mine") is None
    wait_until(lambda: KazooState.LOST in states)


def test_the_clock_does_not_expire_sessions(zk_ensemble):
    client = zk_ensemble.client()
    client.create("/mine", ephemeral=True)
    zk_ensemble.advance_clock(86_400)
    client.create("/later")
    assert client.exists("/later").ctime - client.exists("/mine").ctime >= 86_400_000


def test_a_quiet_reset_deletes_even_guarded_znodes(zk_ensemble):
    client = zk_ensemble.client()
    client.create("/guarded/inner", makepath=True)
    client.set_acls("/guarded", [make_digest_acl("someone", "else", all=True)])
    pids = [node.pid for node in zk_ensemble.nodes]
    zk_ensemble.reset()
    assert [node.pid for node in zk_ensemble.nodes] == pids
    assert zk_ensemble.sessions() == []
    assert zk_ensemble.client().get_children("/") == ["zookeeper"]


def test_chosen_requests_fail(zk_ensemble):
    client = zk_ensemble.client()
    zk_ensemble.fail_command("create", "NoAuth")
    with pytest.raises(NoAuthError):
        client.create("/a")
    zk_ensemble.clear_command_faults()
    assert client.create("/a") == "/a"


def test_nodes_come_and_go(zk_ensemble):
    zk_ensemble.client().create("/a", b"kept")
    newcomer = zk_ensemble.add_node()
    zk_ensemble.remove_node(zk_ensemble.leader())
    assert newcomer.client().get("/a")[0] == b"kept"
    zk_ensemble.reset()
    assert [node.name for node in zk_ensemble.nodes] == ["zk-1", "zk-2", "zk-3"]


def test_a_reconfigured_folder_can_be_moved_resumed_and_reset(tmp_path):
    with ZooKeeperEnsemble(2, folder=tmp_path / "before") as zk:
        zk.client().create("/a", b"kept")
        zk.remove_node(zk.followers()[0])
    with ZooKeeperEnsemble(2, folder=(tmp_path / "before").rename(tmp_path / "after")) as zk:
        assert zk.client().get("/a")[0] == b"kept"
        zk.reset()
        assert [node.name for node in zk.nodes] == ["zk-1", "zk-2"]


@pytest.mark.zk_ensemble(size=1)
def test_a_reset_does_not_wait_for_clients_that_cannot_say_goodbye(zk_ensemble):
    (node,), paused_at = zk_ensemble.nodes, {}
    zk_ensemble.client().add_listener(lambda state: paused_at.update({state: node.paused}))
    node.pause()
    zk_ensemble.reset()
    assert paused_at[KazooState.LOST] is False


@pytest.mark.zk_ensemble(size=1)
def test_the_superuser_outlives_the_data(zk_ensemble):
    zk_ensemble.superuser().create("/a")
    zk_ensemble.nodes[0].restart(keep_data=False)
    assert zk_ensemble.superuser().get_children("/") == ["zookeeper"]
    assert zk_ensemble.sessions() == []


def test_a_node_without_its_data_catches_up(zk_ensemble):
    zk_ensemble.client().create("/a", b"kept")
    follower = zk_ensemble.followers()[0]
    follower.restart(keep_data=False)
    zk_ensemble.wait_healthy()
    assert follower.client().get("/a")[0] == b"kept"


@pytest.mark.parametrize(
    ("size", "observers", "last_mode"), [(1, 0, "standalone"), (1, 1, "observer")]
)
def test_a_folder_is_resumed(tmp_path, size, observers, last_mode):
    with ZooKeeperEnsemble(size, observers, folder=tmp_path) as zk:
        zk.client().create("/a", b"kept")
    with ZooKeeperEnsemble(size, observers, folder=tmp_path) as zk:
        assert zk.nodes[-1].mode() == last_mode
        assert zk.client().get("/a")[0] == b"kept"
