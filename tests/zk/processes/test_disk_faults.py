"""A real process whose disk fills up, fails to sync or holds a damaged file."""

import re

import pytest
from kazoo.exceptions import ConnectionLoss

from servers import ZooKeeperEnsemble, wait_until
from servers.lab.errors import LabError
from tests.zk.processes import disk

pytestmark = [pytest.mark.drill, disk.needs_linux]


@pytest.fixture
def node(tmp_path, monkeypatch):
    disk.allow_sync_failures(tmp_path, monkeypatch)
    with ZooKeeperEnsemble(size=1) as zk:
        zk.client().create("/first", b"kept")
        yield zk.nodes[0]


def test_a_full_disk_stops_the_node_and_loses_nothing_that_was_acknowledged(node):
    client, acknowledged = node.client(), []
    disk.fill_disk(node, room=50_000)
    with pytest.raises(ConnectionLoss):
        while True:
            acknowledged.append(client.create("/first/n", b"x" * 1000, sequence=True))
    wait_until(lambda: not node.running)
    assert "cannot store the transaction log" in node.log() and len(acknowledged) > 40

    node.restart()

    assert sorted(f"/first/{name}" for name in node.client().get_children("/first")) == acknowledged


def test_a_write_whose_fsync_fails_is_not_acknowledged(node):
    client = node.client()
    disk.fail_syncs(node)

    with pytest.raises(ConnectionLoss):
        client.create("/second")

    wait_until(lambda: not node.running)
    assert "Input/output error" in node.log()
    disk.mend_and_restart(node)
    assert node.client().get("/first")[0] == b"kept"


def test_a_torn_tail_is_dropped(node):
    node.client().create("/torn", b"half of this")
    node.kill()
    log = disk.newest(node, "log")
    log.write_bytes(log.read_bytes().partition(b" of this")[0])

    node.restart()

    assert sorted(node.client().get_children("/")) == ["first", "zookeeper"]


@pytest.mark.parametrize("kind", ["log", "snapshot"])
def test_damage_stops_start_up_and_is_named(node, kind):
    node.kill()
    path = disk.newest(node, kind)
    disk.flip_a_bit(path, 60)
    damaged = path.read_bytes()

    with pytest.raises(LabError, match=re.escape(f"{path} is damaged at offset ")):
        node.restart()

    assert path.read_bytes() == damaged
