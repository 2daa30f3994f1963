"""A real process under many connections and enormous replies."""

import resource
import socket
import subprocess
from contextlib import ExitStack

import pytest

from servers import RedisServer, wait_until
from servers.lab.programs import node_environment, our_server
from servers.runtime.usage import raise_descriptor_limit

CONNECTIONS = 10_000


def test_ten_thousand_connections_are_served_and_one_more_is_refused():
    raise_descriptor_limit()
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < CONNECTIONS + 200:
        pytest.skip("the limit on open files is too low")
    with RedisServer() as server, ExitStack() as stack:
        node = server.master
        others = int(node.info("clients")["connected_clients"])
        node.call("CONFIG", "SET", "maxclients", CONNECTIONS + others)
        links = []
        for _ in range(CONNECTIONS):
            links.append(stack.enter_context(socket.create_connection((node.host, node.port), 60)))
            links[-1].sendall(b"SUBSCRIBE news\r\n")
        for link in links:
            assert link.recv(100).startswith(b"*3\r\n$9\r\nsubscribe")
        with socket.create_connection((node.host, node.port), 60) as extra:
            assert extra.recv(100) == b"-ERR max number of clients reached\r\n"

        assert node.call("PUBLISH", "news", "hello") == CONNECTIONS
        for link in links:
            assert link.recv(100).endswith(b"hello\r\n")
        stack.close()
        wait_until(lambda: int(node.info("clients")["connected_clients"]) == others)


def test_a_flood_leaves_descriptors_for_saving(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    limited = ["sh", "-c", 'ulimit -n 100 && exec "$@"', "sh", *our_server("cluster_redis")]

    def connect():
        link = stack.enter_context(socket.socket(socket.AF_UNIX))
        link.settimeout(60)
        wait_until(lambda: link.connect_ex(str(folder / "socket")) == 0)
        return link

    with ExitStack() as stack:
        flags = ["--port", "0", "--unixsocket", "socket", "--logfile", "log"]
        server = subprocess.Popen(limited + flags, cwd=folder, env=node_environment())
        stack.enter_context(server)
        stack.callback(server.kill)
        first, *_, last = [connect() for _ in range(120)]
        assert last.recv(100) == b"-ERR max number of clients reached\r\n"
        first.sendall(b"SAVE\r\n")
        assert first.recv(100) == b"+OK\r\n"
        first.sendall(b"CONFIG SET maxclients 1000\r\n")
        assert first.recv(200).endswith(b"try with 68\r\n")


def test_a_reply_of_ten_gigabytes_costs_its_client_the_connection(redis_server):
    node = redis_server.master
    node.call("SETRANGE", "k", 1 << 20, "x")
    with socket.create_connection((node.host, node.port), 100) as link:
        link.sendall(b"PING\r\nMGET" + b" k" * 10_000 + b"\r\n")
        assert link.makefile("rb").read() == (
            b"+PONG\r\n"
            b"-ERR the command ran, but its reply exceeds 2 GiB; closing the connection\r\n"
        )
    assert node.call("DEL", "k") == 1
