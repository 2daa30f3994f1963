"""Writers that keep going while a test disturbs their cluster."""

import threading
from contextlib import suppress

import redis

from servers import wait_until

_TRANSIENT = (redis.RedisError, redis.exceptions.RedisClusterException)


class Load:
    """One `redis.RedisCluster` sets new keys, and remembers those that were acknowledged."""

    def __init__(self, cluster):
        self.acknowledged = []
        self._cluster = cluster
        self._client = cluster.client(socket_timeout=2)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def __enter__(self):
        self._thread.start()
        self.wait_for_progress()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _write(self):
        number = 0
        while not self._stopping.wait(0.002):
            number += 1
            with suppress(*_TRANSIENT):
                self._client.set(f"load:{number}", number)
                self.acknowledged.append(number)

    def wait_for_progress(self):
        goal = len(self.acknowledged) + 30
        wait_until(lambda: len(self.acknowledged) >= goal)

    def lost(self):
        values = self._cluster.client().mget_nonatomic([f"load:{n}" for n in self.acknowledged])
        return [n for n, value in zip(self.acknowledged, values, strict=True) if value != b"%d" % n]
