"""`redis-cli --cluster`, from bare nodes to removing one, while a client writes."""

import subprocess

import pytest

from compat_tests.redis.cluster_load import Load
from servers import RedisCluster, wait_until
from servers.lab.programs import redis_tool

pytestmark = [pytest.mark.peers, pytest.mark.timeout(600)]


def run_cli(*arguments, check=True):
    command = [redis_tool("redis-cli"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, input="yes\n" * 4, check=False)
    assert done.returncode == 0 or not check, done.stdout[-3000:] + done.stderr
    return done.stdout


def manage(action, *arguments):
    return run_cli("--cluster", action, *arguments, "--cluster-yes")


def node_id(node):
    return node.call("CLUSTER", "MYID").decode()


def make_bare(nodes):
    for node in nodes:
        node.kill()
    for node in nodes:
        for file in node.folder.glob("nodes.conf*"):
            file.unlink()
        node.restart(keep_data=False)


def wait_until_checked(node):
    def passes():
        report = run_cli("--cluster", "check", node.address, check=False)
        return "All nodes agree" in report and "All 16384" in report and "WARNING" not in report

    wait_until(passes)


@pytest.fixture(params=[False, True], ids=["async", "sync"])
def cluster(request, real):
    if real and request.param:
        pytest.skip("Redis has no cluster-sync-replication")
    config = {"cluster-sync-replication": True} if request.param else {}
    with RedisCluster(
        shards=4, config=config | {"cluster-node-timeout": 5000}, real=real
    ) as cluster:
        make_bare(cluster.nodes)
        yield cluster


def test_create_grow_reshard_rebalance_fix_and_shrink(cluster):
    *founders, master, replica = cluster.nodes
    entry = founders[0]
    manage("create", *[node.address for node in founders], "--cluster-replicas", 1)
    wait_until_checked(entry)
    assert run_cli("-c", "-p", entry.port, "SET", "foo", "bar") == "OK\n"
    manage("add-node", master.address, entry.address)
    wait_until(
        lambda: all(node_id(master).encode() in n.call("CLUSTER", "NODES") for n in founders)
    )
    wait_until_checked(master)

    with Load(cluster) as load:
        as_replica = ("--cluster-slave", "--cluster-master-id", node_id(master))
        manage("add-node", replica.address, entry.address, *as_replica)
        cluster.wait_healthy()
        ends = ("--cluster-from", "all", "--cluster-to", node_id(master))
        manage("reshard", entry.address, *ends, "--cluster-slots", 150)
        wait_until_checked(entry)
        assert 148 <= len(cluster.slots_of(master)) <= 150  # redis-cli rounds each share.

        source = cluster.master_of("foo")
        master.call("CLUSTER", "SETSLOT", 12182, "IMPORTING", node_id(source))
        source.call("CLUSTER", "SETSLOT", 12182, "MIGRATING", node_id(master))
        manage("fix", entry.address)
        wait_until_checked(entry)
        assert master.call("GET", "foo") == b"bar"

        manage("rebalance", entry.address, "--cluster-weight", f"{node_id(master)}=0")
        wait_until_checked(entry)
        for node in (replica, master):
            manage("del-node", entry.address, node_id(node))
        wait_until_checked(entry)
        load.wait_for_progress()
    for node in (replica, master):
        node.kill()
    assert b"cluster_known_nodes:6" in entry.call("CLUSTER", "INFO")
    assert load.lost() == []
