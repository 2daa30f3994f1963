"""WAIT counts copies of a write, but has no say in which copy is promoted."""

from servers import RedisCluster

with RedisCluster(replicas=2, config={"cluster-node-timeout": 1000}) as cluster:
    master = cluster.master_of("order")
    has_it, lacks_it = cluster.replicas_of(master)

    cluster.partition(master, lacks_it)
    client = master.client(single_connection_client=True)
    client.set("order", "paid")
    assert client.wait(1, 0) == 1
    print("WAIT confirms the write on one replica")

    cluster.isolate(has_it)
    master.kill()
    assert cluster.wait_for_failover(master) is lacks_it
    cluster.heal()
    cluster.wait_healthy()
    assert cluster.client().get("order") is None
    print("The other replica is promoted, and the write is gone from both")
