"""Clients that keep writing while an ensemble is disturbed, and then account for every write."""

from contextlib import contextmanager

from compat_tests.zk.workers import Worker, working


class Writer(Worker):
    """Its results are the names of the znodes that it was told it had created."""

    def __init__(self, zk, name):
        super().__init__(zk, name, pause_seconds=0.005)
        self.client.create(f"/load/{name}", makepath=True)
        self.client.create(f"/load/{name}-alive", ephemeral=True)

    def step(self):
        path = self.client.create(f"/load/{self.name}/w", b"x" * 100, sequence=True)
        self.results.append(path.rpartition("/")[2])


class Load:
    def __init__(self, zk):
        self.writers = [Writer(zk, f"writer-{number}") for number in range(3)]

    def wait_for_progress(self):
        for writer in self.writers:
            writer.wait_for_results(20)

    def check_nothing_is_lost(self, node):
        reader = node.client()
        reader.sync("/")
        for writer in self.writers:
            assert writer.results == sorted(set(writer.results))
            assert set(writer.results) <= set(reader.get_children(f"/load/{writer.name}"))
            assert reader.exists(f"/load/{writer.name}-alive").ephemeralOwner == writer.session


@contextmanager
def under_load(zk):
    """On leaving, every node must hold each session, ephemeral node and acknowledged write."""
    load = Load(zk)
    with working(load.writers):
        load.wait_for_progress()
        yield load
        load.wait_for_progress()
    for node in zk.nodes:
        load.check_nothing_is_lost(node)
