"""Growing and shrinking an ensemble while clients write."""

import pytest

from compat_tests.zk.load import under_load
from servers import ZooKeeperEnsemble


def grow_and_shrink(zk):
    with under_load(zk) as load:
        for _ in range(2):
            zk.add_node()
            load.wait_for_progress()
        for writer in load.writers:
            writer.client.set_hosts(zk.hosts)
        assert configured_ids(zk) == [1, 2, 3, 4, 5]

        zk.remove_node(zk.leader())
        load.wait_for_progress()
        zk.remove_node(zk.followers()[0])
    assert configured_ids(zk) == [node.id for node in zk.nodes] and len(zk.nodes) == 3


def configured_ids(zk):
    client = zk.leader().client()
    lines = client.get("/zookeeper/config")[0].decode().splitlines()
    return sorted(int(line[7:].partition("=")[0]) for line in lines if line.startswith("server."))


def test_ensemble_grows_to_five_and_shrinks_back_removing_its_leader(real):
    with ZooKeeperEnsemble(real=real) as zk:
        grow_and_shrink(zk)


@pytest.mark.peers
@pytest.mark.parametrize("real_leads", [True, False])
def test_mixed_ensemble_grows_and_shrinks(real_leads):
    with ZooKeeperEnsemble(real=[real_leads, real_leads, not real_leads]) as zk:
        if zk.leader() is zk.nodes[2]:
            zk.nodes[2].kill()
            zk.wait_for_leader()
            zk.nodes[2].restart()
            zk.wait_healthy()
        assert zk.leader().real == real_leads

        grow_and_shrink(zk)
