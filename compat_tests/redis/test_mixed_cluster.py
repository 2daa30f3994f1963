"""Three of our nodes and three that run Redis, in one cluster."""

import pytest

from compat_tests.redis.cluster_load import Load
from servers import RedisCluster, wait_until

pytestmark = [pytest.mark.peers, pytest.mark.ours_only("it mixes both kinds itself")]


@pytest.fixture
def cluster():
    """Every shard has one node of each kind, and both kinds vote."""
    kinds = [False, True, False, True, False, True]
    with RedisCluster(config={"cluster-node-timeout": 2000}, real=kinds) as cluster:
        yield cluster


def test_each_kind_replaces_the_other_after_a_kill(cluster):
    client = cluster.client()
    for turn in range(1, 3):
        master = cluster.master_of("b")
        master.call_all([("INCR", "b"), ("WAIT", 1, 0)])
        master.kill()
        assert cluster.wait_for_failover(master).real is not master.real
        assert client.get("b") == b"%d" % turn
        master.restart()
        cluster.wait_healthy()


def test_each_kind_replaces_the_other_on_request_under_load(cluster):
    with Load(cluster) as load:
        for master in cluster.masters()[:2]:
            cluster.replicas_of(master)[0].call("CLUSTER", "FAILOVER")
            cluster.wait_for_failover(master)
            cluster.wait_healthy()
            load.wait_for_progress()
    assert load.lost() == []


def test_slots_move_both_ways_under_load(cluster):
    ours, theirs = cluster.masters()[:2]
    ours.call("HSET", "b", "field", "value")
    with Load(cluster) as load:
        for receiver in (theirs, ours):
            cluster.move_slots(range(3200, 3400), to=receiver)
            assert receiver.call("HGET", "b", "field") == b"value"
            load.wait_for_progress()
    assert load.lost() == []


def test_our_replicas_follow_an_atomic_migration_between_redis_masters():
    with RedisCluster(shards=2, real=[True, True, False, False]) as cluster:
        source, target = cluster.masters()
        source.call("SET", "b", "1")
        target.call("CLUSTER", "MIGRATION", "IMPORT", 3000, 3999)
        replicas = [cluster.replicas_of(master)[0] for master in (source, target)]
        wait_until(lambda: [replica.call("DBSIZE") for replica in replicas] == [0, 1])
        assert [replica.info()["unexpected_error_replies"] for replica in replicas] == ["0", "0"]


def test_our_master_that_restarts_empty_yields_to_a_redis_replica(cluster):
    master = cluster.master_of("b")
    master.call_all([("SET", "b", "1"), ("WAIT", 1, 0)])
    master.kill()
    master.restart(keep_data=False)
    assert cluster.wait_for_failover(master).call("GET", "b") == b"1"


def test_names_messages_and_forgetting_cross_between_the_kinds(cluster, dial):
    ours, theirs = cluster.masters()[:2]
    for sender, receiver in ((ours, theirs), (theirs, ours)):
        subscriber = dial(receiver)
        subscriber("SUBSCRIBE news")
        sender.call("PUBLISH", "news", "hello")
        assert subscriber.read().endswith(b"hello\r\n")
        name = b"host-%d" % sender.port
        sender.call("CONFIG", "SET", "cluster-announce-hostname", name)
        wait_until(lambda: name in receiver.call("CLUSTER", "NODES"))  # noqa: B023
    for sender, receiver in ((ours, theirs), (theirs, ours)):
        (gone,) = cluster.replicas_of(sender)
        gone_id = gone.call("CLUSTER", "MYID")
        gone.kill()
        sender.call("CLUSTER", "FORGET", gone_id)
        wait_until(lambda: gone_id not in receiver.call("CLUSTER", "NODES"))  # noqa: B023


def test_each_kind_starts_from_the_others_files(cluster):
    cluster.client().set("b", "1")
    for node in cluster.replicas_of(cluster.masters()[0]) + cluster.replicas_of(
        cluster.masters()[1]
    ):
        before = node.call("CLUSTER", "MYID")
        node.stop()
        node.real = not node.real
        node.restart()
        assert node.call("CLUSTER", "MYID") == before
    cluster.wait_healthy()
