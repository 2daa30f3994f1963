"""A master that is cut off from its replica, and what becomes of the writes that it takes."""

import pytest
import redis

from servers import RedisServer, wait_until


def fail_over_and_rejoin(server):
    old, new = server.master, server.replicas[0]
    new.client().replicaof("NO", "ONE")
    new.client().set("after", "promotion")
    server.heal()
    old.client().replicaof(new.host, new.port)
    wait_until(lambda: old.client().get("after"))
    return old.client(), new.client()


@pytest.fixture
def ours(real):
    if real:
        pytest.skip("only our nodes can be partitioned")


def test_a_cut_off_master_accepts_writes_that_are_later_lost(ours):
    with RedisServer(replicas=1) as server:
        client = server.client()
        server.isolate(server.master)
        assert client.set("doomed", "acknowledged")
        for node in fail_over_and_rejoin(server):
            assert node.keys() == [b"after"]


def test_min_replicas_makes_it_refuse_writes_once_the_lag_bound_has_passed(ours):
    with RedisServer(replicas=1) as server:
        client = server.client()
        client.config_set("min-replicas-to-write", 1, "min-replicas-max-lag", 1)
        assert client.set("before", "the cut")
        assert client.wait(1, 0) == 1
        server.isolate(server.master)
        wait_until(lambda: client.info("replication")["min_slaves_good_slaves"] == 0)
        with pytest.raises(redis.ResponseError, match="NOREPLICAS"):
            client.set("refused", "so not lost")
        assert client.get("before") == b"the cut"
        for node in fail_over_and_rejoin(server):
            assert sorted(node.keys()) == [b"after", b"before"]


def test_the_same_holds_while_the_replica_is_frozen(real):
    with RedisServer(replicas=1, real=real) as server:
        client, replica = server.client(), server.replicas[0]
        client.config_set("min-replicas-to-write", 1, "min-replicas-max-lag", 1)
        replica.pause()
        wait_until(lambda: client.info("replication")["min_slaves_good_slaves"] == 0)
        with pytest.raises(redis.ResponseError, match="NOREPLICAS"):
            client.set("k", "v")
        replica.resume()
        wait_until(lambda: client.info("replication")["min_slaves_good_slaves"] == 1)
        assert client.set("k", "v")
