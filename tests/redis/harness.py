"""Nodes under the simulator, and a client whose calls run it until their replies arrive."""

import os

import hiredis

from cluster_redis.config.loader import load
from cluster_redis.node import Node
from cluster_redis.resp.encode import encode_command
from servers.core.links import Address
from servers.sim import Simulation

PORT = 6379
PENDING = object()


def seeds(default):
    return range(int(os.environ.get("SEEDS", default)))


class ReplyError(Exception):
    """An error reply, code included. Inside an array it is a value, equal to its like."""

    def __eq__(self, other):
        return isinstance(other, ReplyError) and self.args == other.args

    __hash__ = Exception.__hash__


def words_of(args):
    """One string is split at spaces; several arguments are one word each."""
    if len(args) == 1 and isinstance(args[0], str):
        args = args[0].split()
    return [arg if isinstance(arg, bytes) else str(arg).encode() for arg in args]


class SimClient:
    """`client("SET k v")` or `client("SET", key, value)`. Statuses and bulks are both `bytes`."""

    def __init__(self, sim, address, source=None):
        self.sim = sim
        self.probe = sim.dial(address, source)
        self._reader = hiredis.Reader(replyError=ReplyError, notEnoughData=PENDING)
        self._next = PENDING

    def __call__(self, *args, within_ms=60_000):
        self.send(*args)
        return self.read(within_ms)

    def send(self, *args):
        self.probe.send(encode_command(words_of(args)))

    def has_reply(self):
        if self._next is PENDING:
            self._reader.feed(self.probe.take())
            self._next = self._reader.gets()
        return self._next is not PENDING

    def read(self, within_ms=60_000):
        """The next reply or push. Raises `ReplyError`, `ConnectionError` or `TimeoutError`."""
        self.sim.run_until(lambda: self.has_reply() or self.closed, within_ms)
        if not self.has_reply():
            raise ConnectionError("the node closed the connection")
        reply, self._next = self._next, PENDING
        if isinstance(reply, ReplyError):
            raise reply
        return reply

    def error(self, *args):
        """The text of the error that the command must give."""
        try:
            reply = self(*args)
        except ReplyError as error:
            return str(error)
        raise AssertionError(f"expected an error, got {reply!r}")

    def raw(self, *args):
        """The reply as it is on the wire."""
        self.send(*args)
        self.sim.run_until(lambda: self.probe.received)
        wire = b""
        while self._next is PENDING:
            self.sim.run_until(lambda: self.probe.received)
            wire += self.probe.received
            self.has_reply()
        self._next = PENDING
        return wire

    def info(self, section="everything"):
        lines = self("INFO", section).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    @property
    def closed(self):
        return self.probe.closed

    def close(self):
        self.probe.close()


class RedisSim(Simulation):
    def __init__(self, seed=0, delay_ms=(1, 2)):
        super().__init__(seed, delay_ms)

    def node(self, *flags, boot=True, **settings):
        """A machine that runs a node, such as `sim.node(appendonly="yes", maxmemory="2mb")`.

        It saves nothing unless asked; a setting of None keeps the server's own default.
        """
        defaults = {"dir": "/data", "bind": "0.0.0.0", "protected_mode": "no", "save": ""}
        argv = list(flags)
        for name, value in (defaults | settings).items():
            if value is not None:
                argv += [f"--{name.replace('_', '-')}", *(str(value).split() or [""])]

        def start(host):
            host.disk.make_folder("/data")
            return Node(host, load(argv))

        machine = self.machine(f"10.0.0.{len(self.machines) + 1}", start)
        return machine.boot() if boot else machine

    def client(self, machine, port=PORT, source=None):
        return SimClient(self, Address(machine.ip, port), source)
