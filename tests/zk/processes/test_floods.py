"""Real processes under many connections."""

import resource
import socket
from contextlib import ExitStack, closing

import pytest

from compat_tests.zk import wire
from compat_tests.zk.wire import Event, Session, Socket
from servers import ZooKeeperEnsemble, wait_until
from servers.lab.programs import our_server
from servers.runtime.usage import raise_descriptor_limit

CONNECTIONS = 10_000
DATA_CHANGED = 3


def test_ten_thousand_sessions_each_get_their_watch_event():
    raise_descriptor_limit()
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < CONNECTIONS + 200:
        pytest.skip("the limit on open files is too low")
    config = {"forceSync": "no", "maxSessionTimeout": 600_000}
    with ZooKeeperEnsemble(size=1, config=config) as zk, ExitStack() as stack:
        (node,) = zk.nodes
        client = zk.client(timeout=60)
        client.create("/news")
        sessions = []
        for _ in range(CONNECTIONS):
            sessions.append(Session(stack.enter_context(closing(Socket(node))), timeout_ms=600_000))
            sessions[-1].send(wire.read(wire.EXISTS, "/news", watch=True))
        assert [session.reply().error for session in sessions] == [0] * CONNECTIONS

        client.set("/news", b"hello")

        assert {session.receive() for session in sessions} == {Event(DATA_CHANGED, "/news")}
        stack.close()
        wait_until(lambda: "Connections: 2\n" in node.four_letter_word("srvr"))


@pytest.mark.parametrize("port", [0, 1, 2], ids=["client port", "quorum port", "election port"])
def test_a_flood_leaves_descriptors_for_logs_and_snapshots(port, monkeypatch):
    limited = ["sh", "-c", 'ulimit -n 120 && exec "$@"', "sh", *our_server("mini_zk")]
    monkeypatch.setattr("servers.lab.zookeeper.node.our_server", lambda _: limited)
    with ZooKeeperEnsemble(size=2, config={"snapCount": 4}) as zk, ExitStack() as flood:
        leader = zk.leader()
        client = leader.client()
        for _ in range(200):
            flood.enter_context(socket.create_connection((leader.host, leader.ports[port]), 60))
        wait_until(lambda: "open files" in leader.log())

        while len(list(leader.data_folder.glob("version-2/snapshot.*"))) < 4:
            client.create("/n", sequence=True)

        assert "Cannot write a snapshot" not in leader.log()
