"""Threads that each repeat one step on a session of their own, while an ensemble is disturbed."""

from contextlib import contextmanager, suppress
from threading import Event, Thread

from kazoo.exceptions import ConnectionLoss

from servers import wait_until

SESSION_SECONDS = 40


class Worker(Thread):
    """A subclass gives `step`, which adds to `results` whatever the ensemble answered."""

    def __init__(self, zk, name, pause_seconds):
        super().__init__(name=name, daemon=True)
        self.client = zk.client(timeout=SESSION_SECONDS)
        self.session = self.client.client_id[0]
        self.results = []
        self.failure = None
        self.stopping = Event()
        self._pause_seconds = pause_seconds

    def run(self):
        try:
            while not self.stopping.wait(self._pause_seconds):
                with suppress(ConnectionLoss):
                    self.step()
        except Exception as error:
            self.failure = error

    def wait_for_results(self, count):
        goal = len(self.results) + count
        wait_until(lambda: self.failure or len(self.results) >= goal)
        assert self.failure is None


@contextmanager
def working(workers):
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.stopping.set()
    for worker in workers:
        worker.join()
