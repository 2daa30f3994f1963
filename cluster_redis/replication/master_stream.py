"""Applies the master's stream. The offset moves by whole commands and whole transactions."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_CLOSED, CLIENT_MULTI
from cluster_redis.engine.executor import Executor
from cluster_redis.keyspace.table import PREFETCH_BATCH
from cluster_redis.resp.recorded import RecordedStream


class MasterStream:
    def __init__(self, executor: Executor, call: Call, received: RecordedStream) -> None:
        self.call = call
        self._executor = executor
        self._received = received
        self._whole = 0

    def apply(self) -> None:
        """Run what has arrived. Raises `ProtocolError`."""
        call = self.call
        client = call.client
        parser = self._received.parser
        executor = self._executor
        executor.read_clock()
        while not client.flags & CLIENT_CLOSED:
            ends: list[int] = []
            requests = parser.batch(PREFETCH_BATCH, ends)
            if not requests:
                self._reach(parser.consumed)  # Blank lines count too.
                break
            client.db.store.table.prefetch_for(requests)
            for index in range(len(requests)):
                if not client.flags & CLIENT_CLOSED:
                    executor.dispatch(call, requests[index])
                    self._reach(ends[index])
        client.unparsed_bytes = parser.unparsed()

    def _reach(self, position: int) -> None:
        if not self.call.client.flags & CLIENT_MULTI:
            self._whole = position

    def take_applied(self) -> bytes:
        return self._received.take(self._whole)
