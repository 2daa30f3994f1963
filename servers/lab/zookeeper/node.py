"""One ZooKeeper process."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from servers.lab.errors import NotYet, expect
from servers.lab.node import PROBE_TIMEOUT, Node
from servers.lab.programs import our_server, real_zookeeper
from servers.lab.site import Site
from servers.lab.status import NodeStatus

if TYPE_CHECKING:
    from kazoo.client import KazooClient


def start_client(hosts: str, **options: Any) -> "KazooClient":
    from kazoo.client import KazooClient

    # kazoo's own back-off grows to an hour, far beyond any failover here.
    retry = {"max_tries": -1, "delay": 0.02, "max_delay": 0.5}
    client = KazooClient(hosts, **{"connection_retry": retry, **options})
    client.start()
    return client


def check_connected(client: "KazooClient") -> None:
    """It takes a round trip to know: a client may not have noticed that its server has gone."""
    if client.client_state != "CLOSED":
        answered = client.exists_async("/").wait(PROBE_TIMEOUT)
        expect(answered and client.connected, "a client has not connected again")


def close_client(client: "KazooClient") -> None:
    client.stop()
    client.close()


class ZooKeeperNode(Node):
    def __init__(self, site: Site, name: str, ports: list[int], real: bool) -> None:
        super().__init__(site, name, ports, real)
        self.id = int(name.rpartition("-")[2])
        self.observer = False

    @property
    def config_path(self) -> Path:
        return self.folder / "zoo.cfg"

    @property
    def server_line(self) -> str:
        """The value of its `server.N` setting."""
        kind = "observer" if self.observer else "participant"
        return f"{self.host}:{self.ports[1]}:{self.ports[2]}:{kind};{self.address}"

    def client(self, **options: Any) -> "KazooClient":
        """A started `KazooClient` that connects to this node alone."""
        client = start_client(self.address, **options)
        self._site.client_closers.append(lambda: close_client(client))
        return client

    def four_letter_word(self, word: str) -> str:
        connection = self.dial()
        try:
            connection.sendall(word.encode())
            with connection.makefile("r", errors="replace") as reply:
                return reply.read()
        except OSError as error:
            raise NotYet(f"{self.name} does not answer {word}: {error}") from None
        finally:
            self.hang_up(connection)

    def mode(self) -> str:
        """`leader`, `follower`, `observer`, `standalone`, `read-only`, or `looking`."""
        return self._standing()[0]

    def zxid(self) -> int:
        mode, zxid = self._standing()
        expect(mode != "looking", f"{self.name} is not serving")
        return zxid

    def _standing(self) -> tuple[str, int]:
        if not self.real:  # The channel is several times quicker than a new connection.
            status = self.control("status")
            return status["role"], status["zxid"]
        summary = self._summary()
        return summary.get("Mode", "looking"), int(summary.get("Zxid", "0"), 16)

    def _summary(self) -> dict[str, str]:
        lines = self.four_letter_word("srvr").splitlines()
        return dict(line.split(": ", 1) for line in lines if ": " in line)

    def _prepare(self) -> list[str]:
        (self.data_folder / "myid").write_text(f"{self.id}\n")
        return [*(real_zookeeper() if self.real else our_server("mini_zk")), str(self.config_path)]

    def _fill_status(self, status: NodeStatus) -> None:
        summary = self._summary()
        status.role = summary.get("Mode", "looking")
        if "Zxid" in summary:
            status.position = int(summary["Zxid"], 16)
            status.epoch = status.position >> 32
            status.entries = int(summary["Node count"])
            status.operations = int(summary["Received"])
