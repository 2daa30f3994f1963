"""Applies the master's stream. The offset moves by whole commands and whole transactions."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_CLOSED, CLIENT_MULTI
from cluster_redis.engine.executor import Executor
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
            argv = parser.next()
            if argv is None:
                break
            if argv:
                executor.dispatch(call, argv)
            if not client.flags & CLIENT_MULTI:
                self._whole = parser.consumed
        client.unparsed_bytes = parser.unparsed()

    def take_applied(self) -> bytes:
        return self._received.take(self._whole)
