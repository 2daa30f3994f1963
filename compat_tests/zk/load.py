"""Clients that keep writing while an ensemble is disturbed, and then account for every write."""

from contextlib import contextmanager
from threading import Event, Thread

from kazoo.exceptions import ConnectionLoss

from servers import wait_until

SESSION_SECONDS = 40


class Writer(Thread):
    def __init__(self, zk, name):
        super().__init__(name=name, daemon=True)
        self.client = zk.client(timeout=SESSION_SECONDS)
        self.session = self.client.client_id[0]
        self.acknowledged = []
        self.failure = None
        self.stopping = Event()
        self.client.create(f"/load/{name}", makepath=True)
        self.client.create(f"/load/{name}-alive", ephemeral=True)

    def run(self):
        try:
            while not self.stopping.wait(0.005):
                self._write()
        except Exception as error:
            self.failure = error

    def _write(self):
        try:
            path = self.client.create(f"/load/{self.name}/w", b"x" * 100, sequence=True)
        except ConnectionLoss:
            return
        self.acknowledged.append(path.rpartition("/")[2])


class Load:
    def __init__(self, zk):
        self.writers = [Writer(zk, f"writer-{number}") for number in range(3)]

    def wait_for_progress(self):
        for writer in self.writers:
            goal = len(writer.acknowledged) + 20
            wait_until(lambda w=writer, goal=goal: w.failure or len(w.acknowledged) >= goal)
            assert writer.failure is None

    def check_nothing_is_lost(self, node):
        reader = node.client()
        reader.sync("/")
        for writer in self.writers:
            assert writer.acknowledged == sorted(set(writer.acknowledged))
            assert set(writer.acknowledged) <= set(reader.get_children(f"/load/{writer.name}"))
            assert reader.exists(f"/load/{writer.name}-alive").ephemeralOwner == writer.session


@contextmanager
def under_load(zk):
    """On leaving, every node must hold each session, ephemeral node and acknowledged write."""
    load = Load(zk)
    for writer in load.writers:
        writer.start()
    try:
        load.wait_for_progress()
        yield load
        load.wait_for_progress()
    finally:
        for writer in load.writers:
            writer.stopping.set()
    for writer in load.writers:
        writer.join()
    for node in zk.nodes:
        load.check_nothing_is_lost(node)
