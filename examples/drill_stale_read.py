"""A ZooKeeper follower answers reads from its own copy, which `sync` brings up to date."""

from servers import ZooKeeperEnsemble

with ZooKeeperEnsemble(config={"syncLimit": 100}) as zk:
    leader, follower = zk.leader(), zk.followers()[0]
    writer, reader = leader.client(), follower.client()
    writer.create("/config", b"old")
    reader.sync("/config")

    zk.partition(leader, follower, one_way=True)
    writer.set("/config", b"new")  # The other follower makes a majority.
    assert reader.get("/config")[0] == b"old"
    print("The write is acknowledged, and the lagging follower still reads the old value")

    reader.sync_async("/config")
    read = reader.get_async("/config")
    zk.heal()
    assert read.get()[0] == b"new"
    print("A read after sync waits for the follower to catch up")
