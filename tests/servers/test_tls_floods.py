"""Connections to a TLS port that never begin their handshake keep nobody else out."""

import socket
import ssl
from contextlib import ExitStack

import pytest
import trustme

from servers import RedisServer, ZooKeeperEnsemble
from servers.core.links import Address
from servers.core.log import Log
from servers.lab.ports import PortClaims
from servers.lab.programs import our_server
from servers.runtime.handshakes import PendingHandshakes
from servers.runtime.reactor import Reactor
from servers.runtime.socket_link import SocketLink

AUTHORITY = trustme.CA()
PATIENCE_S = 20  # Less than the handshake's own timeout, which must not be what makes room.


def with_few_descriptors(package):
    return ["sh", "-c", 'ulimit -n 120 && exec "$@"', "sh", *our_server(package)]


@pytest.fixture
def certificate(tmp_path):
    path = tmp_path / "node.pem"
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return str(path)


@pytest.fixture
def tls_port():
    claims = PortClaims()
    yield claims.claim_free()[0]
    claims.release()


def flood_then_ask(stack, port, question):
    def connect():
        return stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S))

    oldest, *_ = [connect() for _ in range(400)]
    assert oldest.recv(1) == b""
    context = ssl.create_default_context()
    AUTHORITY.configure_trust(context)
    link = stack.enter_context(context.wrap_socket(connect(), server_hostname="127.0.0.1"))
    link.sendall(question)
    return link.recv(100)


def test_redis_serves_and_saves_under_a_flood(certificate, tls_port, monkeypatch):
    monkeypatch.setattr("servers.lab.redis.node.our_server", with_few_descriptors)
    config = {"tls-port": tls_port, "tls-auth-clients": "no"}
    config |= {"tls-cert-file": certificate, "tls-key-file": certificate}
    with RedisServer(config=config) as server, ExitStack() as stack:
        assert flood_then_ask(stack, tls_port, b"SAVE\r\n") == b"+OK\r\n"
        assert server.client().ping()


def test_zookeeper_serves_under_a_flood(certificate, tls_port, monkeypatch):
    monkeypatch.setattr("servers.lab.zookeeper.node.our_server", with_few_descriptors)
    config = {"secureClientPort": tls_port, "ssl.clientAuth": "none"}
    config |= {"ssl.keyStore.location": certificate}
    with ZooKeeperEnsemble(size=1, config=config) as zk, ExitStack() as stack:
        assert flood_then_ask(stack, tls_port, b"srvr").startswith(b"Zookeeper version")
        assert zk.client().create("/served")


def test_with_descriptors_to_spare_ten_thousand_handshakes_may_wait():
    handshakes, dropped = PendingHandshakes(), []
    reactor, log, nowhere = Reactor(), Log(print), Address("", 0)
    for number in range(10_003):
        link = SocketLink(reactor, log, nowhere, nowhere)
        handshakes.add(link, lambda number=number: dropped.append(number))
    assert dropped == [0, 1, 2]
