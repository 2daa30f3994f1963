"""Clients that share one znode, and the check that what they saw is linearizable.

Each write is conditional on the version just read, so versions give the only possible order.
"""

from contextlib import suppress
from itertools import count
from threading import Event, Thread
from time import monotonic
from typing import NamedTuple

from kazoo.exceptions import BadVersionError, ConnectionLoss

PATH = "/register"
SESSION_SECONDS = 40
_PAUSE_SECONDS = 0.05


class Seen(NamedTuple):
    """A synced read, or an acknowledged write."""

    began: float
    ended: float
    version: int
    data: bytes
    written: bool


class Worker(Thread):
    def __init__(self, zk, name):
        super().__init__(name=name, daemon=True)
        self.client = zk.client(timeout=SESSION_SECONDS)
        self.session = self.client.client_id[0]
        self.client.create(f"/{name}", ephemeral=True)
        self.seen = []
        self.offers = {}  # The version that each write would make, and when it was sent.
        self.refused = set()
        self.failure = None
        self.stopping = Event()

    def run(self):
        try:
            for number in count():
                if self.stopping.wait(_PAUSE_SECONDS):
                    return
                with suppress(ConnectionLoss):
                    self._write(f"{self.name}:{number}".encode(), self._read())
        except Exception as error:
            self.failure = error

    def _read(self):
        began, changes = monotonic(), []
        self.client.add_listener(changes.append)
        self.client.sync(PATH)
        data, stat = self.client.get(PATH)
        self.client.remove_listener(changes.append)
        if not changes:  # Or the read may have gone to another server than the sync.
            self.seen.append(Seen(began, monotonic(), stat.version, data, written=False))
        return stat.version

    def _write(self, data, version):
        began = monotonic()
        self.offers[data] = (version + 1, began)
        try:
            stat = self.client.set(PATH, data, version)
        except BadVersionError:
            self.refused.add(data)
        else:
            self.seen.append(Seen(began, monotonic(), stat.version, data, written=True))


def check_linearizable(seen, offers, refused):
    data_at = {0: b""}
    for each in seen:
        assert data_at.setdefault(each.version, each.data) == each.data, f"two values: {each}"
        if each.version:
            version, sent = offers[each.data]
            assert version == each.version and sent < each.ended, f"never written: {each}"
            assert each.data not in refused, f"a refused write took effect: {each}"
    ended = sorted(seen, key=lambda each: each.ended, reverse=True)
    floor = 0
    for each in sorted(seen):
        while ended and ended[-1].ended < each.began:
            floor = max(floor, ended.pop().version)
        assert each.version >= floor + each.written, f"{each} came after version {floor}"
