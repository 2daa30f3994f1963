"""Clients that share one znode, and the check that what they saw is linearizable.

Each write is conditional on the version just read, so versions give the only possible order.
"""

from itertools import count
from time import monotonic
from typing import NamedTuple

from kazoo.exceptions import BadVersionError

from compat_tests.zk.workers import Worker

PATH = "/register"


class Seen(NamedTuple):
    """A synced read, or an acknowledged write."""

    began: float
    ended: float
    version: int
    data: bytes
    written: bool


class Contender(Worker):
    """Its results are what it has `Seen`."""

    def __init__(self, zk, name):
        super().__init__(zk, name, pause_seconds=0.05)
        self.client.create(f"/{name}", ephemeral=True)
        self.offers = {}  # The version that each write would make, and when it was sent.
        self.refused = set()
        self._numbers = count()

    def step(self):
        self._write(f"{self.name}:{next(self._numbers)}".encode(), self._read())

    def _read(self):
        began, changes = monotonic(), []
        self.client.add_listener(changes.append)
        self.client.sync(PATH)
        data, stat = self.client.get(PATH)
        self.client.remove_listener(changes.append)
        if not changes:  # Or the read may have gone to another server than the sync.
            self.results.append(Seen(began, monotonic(), stat.version, data, written=False))
        return stat.version

    def _write(self, data, version):
        began = monotonic()
        self.offers[data] = (version + 1, began)
        try:
            stat = self.client.set(PATH, data, version)
        except BadVersionError:
            self.refused.add(data)
        else:
            self.results.append(Seen(began, monotonic(), stat.version, data, written=True))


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
