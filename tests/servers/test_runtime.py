"""The real reactor, driven turn by turn in this process."""

import socket
import time

import pytest
import trustme

from servers.core.faults import CLIENTS, CUT
from servers.core.links import Address, LinkHandler, Tls
from servers.core.log import Log
from servers.runtime.gate import FaultGate
from servers.runtime.host import SystemHost
from servers.runtime.reactor import Reactor

ANY_PORT = Address("127.0.0.1", 0)


class Recorder(LinkHandler):
    def __init__(self):
        self.received = bytearray()
        self.closed = None
        self.drained = False

    def on_data(self, data):
        self.received += data

    def on_drained(self):
        self.drained = True

    def on_close(self, reason):
        self.closed = reason


class Echo(Recorder):
    def __init__(self, link):
        super().__init__()
        self.link = link

    def on_data(self, data):
        if data == b"bug":
            raise KeyError(data)
        self.link.send(data)


@pytest.fixture
def host():
    return SystemHost(Reactor(), Log(lambda level, message: None))


def run_until(host, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        host.clock.call_later(5, lambda: None)
        host.reactor.turn()


def dial(network, address, data=b"", tls=None):
    recorder = Recorder()
    link = network.connect(address, recorder, tls)
    link.send(data)
    return link, recorder


def test_more_than_the_kernel_takes_arrives_whole(host):
    data = bytes(range(256)) * 60_000
    link, recorder = dial(host.network, host.network.listen(ANY_PORT, Echo).address, data)
    link.notify_when_drained()
    run_until(host, lambda: recorder.drained and len(recorder.received) == len(data))
    assert recorder.received == data


def test_close_sends_what_is_queued_first(host):
    def greet(link):
        link.send(b"x" * 8_000_000)
        link.close()
        return Recorder()

    _, recorder = dial(host.network, host.network.listen(ANY_PORT, greet).address)
    run_until(host, lambda: recorder.closed)
    assert len(recorder.received) == 8_000_000


def test_a_bug_in_a_handler_costs_one_link(host):
    address = host.network.listen(ANY_PORT, Echo).address
    _, unlucky = dial(host.network, address, b"bug")
    link, bystander = dial(host.network, address)
    run_until(host, lambda: unlucky.closed)
    link.send(b"fine")
    run_until(host, lambda: bystander.received == b"fine")


def test_a_busy_port_is_named(host):
    address = host.network.listen(ANY_PORT, Echo).address
    with pytest.raises(OSError, match=f"{address}: Address already in use"):
        host.network.listen(address, Echo)


def test_names_are_resolved_and_refusals_reported(host):
    listener = host.network.listen(ANY_PORT, Echo)
    _, recorder = dial(host.network, Address("localhost", listener.address.port), b"hi")
    run_until(host, lambda: recorder.received == b"hi")
    listener.close()
    _, refused = dial(host.network, listener.address)
    run_until(host, lambda: refused.closed)
    assert "refused" in refused.closed


def test_tls_carries_bytes_and_checks_the_client(host, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    leaf = authority.issue_cert("127.0.0.1", common_name="node")
    leaf.private_key_and_cert_chain_pem.write_to_path(tmp_path / "node.pem")
    tls = Tls(cert_file=str(tmp_path / "node.pem"), ca_file=str(tmp_path / "ca.pem"))
    address = host.network.listen(ANY_PORT, Echo, tls).address
    link, trusted = dial(host.network, address, b"s" * 300_000, tls)
    _, stranger = dial(host.network, address, b"hello", tls._replace(cert_file=""))
    run_until(host, lambda: len(trusted.received) == 300_000 and stranger.closed)
    assert ("commonName", "node") in link.peer_subject
    assert not stranger.received


def test_a_snapshot_sees_memory_as_it_was(host):
    state, pieces, results = [b"before"], [], []
    host.stream_snapshot(lambda emit: emit(state[0]), pieces.append, results.append)
    state[0] = b"after"
    run_until(host, lambda: results)
    assert (pieces, results) == ([b"before"], [None])


def test_a_failed_snapshot_says_why(host, tmp_path):
    results = []
    host.snapshot(lambda: host.disk.create(str(tmp_path / "no" / "file")), results.append)
    run_until(host, lambda: results)
    assert "No such file" in results[0]


def test_syncs_report_in_order_even_after_close(host, tmp_path):
    file, results = host.disk.create(str(tmp_path / "log")), []
    for number in range(3):
        file.write(b"x")
        file.sync(lambda error, number=number: results.append((number, error)))
    file.close()
    run_until(host, lambda: len(results) == 3)
    assert results == [(0, None), (1, None), (2, None)]


def test_replacing_a_file_keeps_it_private(host, tmp_path):
    path = tmp_path / "redis.conf"
    path.touch(0o600)
    host.disk.replace(str(path), b"requirepass secret")
    assert path.stat().st_mode & 0o777 == 0o600


def test_cutting_clients_spares_peers_and_healing_delivers(host, tmp_path):
    gate = FaultGate(host.network, host.clock, host.log, str(tmp_path))
    address = gate.listen(ANY_PORT, Echo).address
    gate.set_faults({CLIENTS: (CUT, CUT)})
    _, client = dial(host.network, address, b"client")
    _, peer = dial(gate, address, b"peer")
    run_until(host, lambda: peer.received == b"peer")
    assert not client.received
    gate.set_faults({})
    run_until(host, lambda: client.received == b"client")


def test_a_delay_applies_to_each_direction(host, tmp_path):
    gate = FaultGate(host.network, host.clock, host.log, str(tmp_path))
    address = host.network.listen(ANY_PORT, Echo).address
    gate.set_faults({address.port: (40, 60)})
    started = time.monotonic()
    _, recorder = dial(gate, address, b"slow")
    run_until(host, lambda: recorder.received == b"slow")
    assert time.monotonic() - started >= 0.098


def test_a_unix_socket_is_served_and_removed(host, tmp_path):
    path = tmp_path / "s"
    accepted = Recorder()
    listener = host.network.listen_unix(str(path), 0o600, lambda link: accepted)
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(b"local")
        run_until(host, lambda: accepted.received == b"local")
    listener.close()
    assert not path.exists()
