"""A controller election as Kafka ran it, where an epoch fences off a deposed controller."""

from kazoo.exceptions import BadVersionError

from servers import ZooKeeperEnsemble, wait_until


class Broker:
    def __init__(self, client, name):
        self.client, self.name = client, name
        self.epoch = None

    def run_for_controller(self):
        """Take the seat and raise the epoch in one transaction, so that neither comes alone."""
        version = self.client.exists("/controller_epoch").version
        attempt = self.client.transaction()
        attempt.create("/controller", self.name.encode(), ephemeral=True)
        attempt.set_data("/controller_epoch", b"", version)
        won = not any(isinstance(result, Exception) for result in attempt.commit())
        if won:
            self.epoch = version + 1
        return won

    def assign_partition(self):
        order = self.client.transaction()
        order.check("/controller_epoch", self.epoch)
        order.set_data("/partition_leader", self.name.encode())
        return order.commit()[0]


with ZooKeeperEnsemble() as zk:
    first, second = Broker(zk.client(), "first"), Broker(zk.client(), "second")
    first.client.create("/controller_epoch")
    first.client.create("/partition_leader")
    assert first.run_for_controller()
    second.client.sync("/")
    assert not second.run_for_controller()
    print(f"first is the controller, in epoch {first.epoch}")

    old_session = first.client.client_id[0]
    zk.expire_session(old_session)  # As after a long pause, of which it knows nothing.
    assert second.run_for_controller()
    assert second.assign_partition() is True
    print(f"second takes over, in epoch {second.epoch}")

    wait_until(lambda: (first.client.client_id or [old_session])[0] != old_session)
    assert isinstance(first.assign_partition(), BadVersionError)
    assert second.client.get("/partition_leader")[0] == b"second"
    print("first still thinks it is the controller, and its order is refused")
