"""A ZooKeeper load generator that does almost no work per request.

Each client sends `depth` requests, encoded beforehand, and waits for their replies. Those have a
known size, so they are counted by the byte and only a batch's last header is read.

    python benchmarks/zk_load.py 127.0.0.1:2181,127.0.0.1:2182 get --clients 30 --depth 16
"""

import argparse
import json
import select
import socket
import struct
import time
from typing import NamedTuple

_CREATE, _EXISTS, _GET, _SET, _CHILDREN, _CLOSE = 1, 3, 4, 5, 8, -11
_SEQUENTIAL = 2
_HEADER, _STAT, _SEQUENCE = 20, 68, 10
_LISTED_CHILDREN = 20
_OPEN_ACL = struct.pack(">iii5si6s", 1, 31, 5, b"world", 6, b"anyone")
_TIMEOUT_S = 30

# `mixed` is nine reads to one write. `create` adds sequential children to one parent a client.
WORKLOADS = ("get", "exists", "children", "set", "create", "mixed")


class Result(NamedTuple):
    requests: int
    per_second: float
    p50_ms: float  # Of a whole batch.
    p99_ms: float
    max_ms: float


class Batch(NamedTuple):
    frames: bytes
    reply_bytes: int
    last_reply_bytes: int


def _string(value: bytes) -> bytes:
    return struct.pack(">i", len(value)) + value


def _frame(xid: int, opcode: int, body: bytes) -> bytes:
    return _string(struct.pack(">ii", xid, opcode) + body)


def _create_body(path: bytes, data: bytes, mode: int) -> bytes:
    return _string(path) + _string(data) + _OPEN_ACL + struct.pack(">i", mode)


def _request(workload: str, home: bytes, value: bytes) -> tuple[int, bytes, int]:
    """The opcode, the body, and the size of the reply."""
    unwatched = _string(home) + b"\0"
    if workload == "get":
        return _GET, unwatched, _HEADER + 4 + len(value) + _STAT
    if workload == "exists":
        return _EXISTS, unwatched, _HEADER + _STAT
    if workload == "children":
        return _CHILDREN, unwatched, _HEADER + 4 + _LISTED_CHILDREN * (4 + 1 + _SEQUENCE)
    if workload == "set":
        return _SET, _string(home) + _string(value) + struct.pack(">i", -1), _HEADER + _STAT
    prefix = home + b"/n"
    return _CREATE, _create_body(prefix, value, _SEQUENTIAL), _HEADER + 4 + len(prefix) + _SEQUENCE


def _batches(workload: str, home: bytes, value: bytes, depth: int) -> list[Batch]:
    pattern = ["set"] + ["get"] * 9 if workload == "mixed" else [workload]
    batches = []
    for first in range(0, len(pattern) * depth, depth):
        numbers = range(first, first + depth)
        requests = [_request(pattern[number % len(pattern)], home, value) for number in numbers]
        frames = [_frame(xid, opcode, body) for xid, (opcode, body, _) in enumerate(requests, 1)]
        batches.append(Batch(b"".join(frames), sum(r[2] for r in requests), requests[-1][2]))
    return batches


class _Client:
    def __init__(self, address: str, workload: str, value: bytes, depth: int) -> None:
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), _TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._exchange(_string(struct.pack(">iqiq", 0, 0, 30_000, 0) + _string(bytes(16))))
        home = self._call(_CREATE, _create_body(b"/load-", value, _SEQUENTIAL))[4:]
        for _ in range(_LISTED_CHILDREN if workload == "children" else 0):
            self._call(_CREATE, _create_body(home + b"/n", b"", _SEQUENTIAL))
        self.socket.settimeout(None)  # A timeout costs a `poll` before every send and receive.
        self._batches = _batches(workload, home, value, depth)
        self._sent = 0
        self.missing = 0
        self.last_reply_bytes = 0
        self.sent_at = 0.0

    def send_batch(self, now: float) -> None:
        frames, self.missing, self.last_reply_bytes = self._batches[self._sent % len(self._batches)]
        self._sent += 1
        self.sent_at = now
        self.socket.sendall(frames)

    def close(self) -> None:
        self._call(_CLOSE, b"")
        self.socket.close()

    def _call(self, opcode: int, body: bytes) -> bytes:
        reply = self._exchange(_frame(1, opcode, body))
        if code := struct.unpack_from(">i", reply, 12)[0]:
            raise RuntimeError(f"opcode {opcode} failed with error {code}")
        return reply[16:]

    def _exchange(self, frame: bytes) -> bytes:
        self.socket.sendall(frame)
        with self.socket.makefile("rb") as stream:
            return stream.read(struct.unpack(">i", stream.read(4))[0])


def run(
    hosts: list[str],
    workload: str,
    clients: int = 30,
    depth: int = 1,
    seconds: float = 3.0,
    value_size: int = 100,
    requests: int = 0,
) -> Result:
    """Clients are spread over `hosts`. Given `requests`, stop after that many and not by time."""
    value = b"x" * value_size
    crowd = [_Client(hosts[n % len(hosts)], workload, value, depth) for n in range(clients)]
    started = time.perf_counter()
    if requests:
        latencies = _drive(crowd, float("inf"), -(-requests // depth))
    else:
        latencies = _drive(crowd, started + seconds, 1 << 62)
    elapsed = time.perf_counter() - started
    for client in crowd:
        client.close()
    latencies.sort()
    p50, p99, most = (1000 * latencies[int(q * (len(latencies) - 1))] for q in (0.5, 0.99, 1.0))
    return Result(len(latencies) * depth, len(latencies) * depth / elapsed, p50, p99, most)


def _drive(crowd: list[_Client], deadline: float, batches: int) -> list[float]:
    poller, timeout = (
        (select.epoll(), _TIMEOUT_S) if hasattr(select, "epoll") else (select.poll(), 30_000)
    )
    active = {client.socket.fileno(): client for client in crowd[:batches]}
    for descriptor, client in active.items():
        poller.register(descriptor, select.POLLIN)
        client.send_batch(time.perf_counter())
    batches -= len(active)
    latencies: list[float] = []
    buffer = bytearray(1 << 20)
    while active:
        events = poller.poll(timeout)
        if not events:
            raise RuntimeError("the replies stopped, or were errors and so shorter than expected")
        now = time.perf_counter()
        for descriptor, _ in events:
            client = active[descriptor]
            size = client.socket.recv_into(buffer)
            client.missing -= size
            if client.missing > 0 and size:
                continue
            last = size - client.last_reply_bytes
            if client.missing or (last >= 0 and buffer[last + 16 : last + 20] != b"\0\0\0\0"):
                raise RuntimeError("a request failed, or the server hung up")
            latencies.append(now - client.sent_at)
            if now < deadline and batches > 0:
                batches -= 1
                client.send_batch(now)
            else:
                poller.unregister(descriptor)
                del active[descriptor]
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description="Load a ZooKeeper server or ensemble.")
    parser.add_argument("hosts", help="host:port[,host:port...]")
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--clients", type=int, default=30)
    parser.add_argument("--depth", type=int, default=1, help="requests in flight for each client")
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--value-size", type=int, default=100)
    parser.add_argument("--requests", type=int, default=0, help="stop by count and not by time")
    options = vars(parser.parse_args())
    print(json.dumps(run(options.pop("hosts").split(","), **options)._asdict()))


if __name__ == "__main__":
    main()
