"""The config files that Debian ships, fetched into the cache, start a node as they are."""

import shutil
import subprocess

import pytest
import redis

from servers import wait_until
from servers.lab.programs import PEERS, node_environment, our_server

pytestmark = pytest.mark.peers


def stock_file(package, name):
    folder = PEERS / "debian" / package
    if not (folder / "etc").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        subprocess.run(["dpkg", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return folder / "etc/redis" / name


def answers(client):
    try:
        return client.ping()
    except redis.ConnectionError:
        return False


@pytest.mark.parametrize(
    ("package", "name", "flags", "question", "answer"),
    [
        ("redis-server", "redis.conf", [], "CONFIG GET appendonly", [b"appendonly", b"no"]),
        ("redis-sentinel", "sentinel.conf", ["--sentinel"], "ROLE", [b"sentinel", [b"mymaster"]]),
    ],
)
def test_a_stock_file_loads(tmp_path_factory, package, name, flags, question, answer):
    folder = tmp_path_factory.mktemp("s")
    shutil.copy(stock_file(package, name), folder)
    # Only what would reach outside the test's folder is overridden.
    places = f"--dir {folder} --logfile log --pidfile pid --port 0 --unixsocket socket"
    if flags:
        text = (folder / name).read_text()
        (folder / name).write_text(text.replace("127.0.0.1 6379", "127.0.0.1 1"))
    command = [*our_server("cluster_redis"), name, *places.split(), "--daemonize", "no", *flags]
    with (
        subprocess.Popen(command, cwd=folder, env=node_environment()) as server,
        redis.Redis(unix_socket_path=str(folder / "socket"), protocol=2) as client,
    ):
        try:
            wait_until(lambda: answers(client))
            assert client.execute_command(*question.split()) == answer
        finally:
            server.kill()
