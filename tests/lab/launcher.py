"""Running the `miniservers` command on ports of a test's own."""

import json
import socket
import subprocess
import sys
from random import SystemRandom

COMMAND = [sys.executable, "-m", "servers.cli"]


def _unclaimed_port(offsets):
    """From below the range in which topologies pick their own."""
    while True:
        first = SystemRandom().randrange(7100, 9000)
        try:
            for offset in offsets:
                socket.create_server(("127.0.0.1", first + offset)).close()
        except OSError:
            continue
        return first


class Launcher:
    def __init__(self, folder):
        self.folder = folder
        self.redis_port = _unclaimed_port([n + bus for n in range(6) for bus in (0, 10_000)])
        self.zk_port = _unclaimed_port([n + peer for n in range(3) for peer in (0, 707, 1707)])
        self.ports = ["--redis-port", str(self.redis_port), "--zk-port", str(self.zk_port)]

    def run(self, *words, status=0):
        done = subprocess.run(
            [*COMMAND, *map(str, words)], cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def state(self):
        return json.loads(self.run("status", "--json"))

    def nodes(self):
        return {node["name"]: node for part in self.state()["topologies"] for node in part["nodes"]}
