"""Patroni, which keeps a PostgreSQL cluster's leader lock in ZooKeeper."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from compat_tests.zk.applications import free_ports, http, installed_patroni, running
from servers import ZooKeeperEnsemble, wait_until

pytestmark = [pytest.mark.peers, pytest.mark.timeout(600)]


def postgres_folder():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("needs Debian's postgresql package")
    return found[-1].parent


class Database:
    def __init__(self, name, api_port, port, process):
        self.name, self.api_port, self.port, self.process = name, api_port, port, process

    def is_primary(self):
        return http(self.api_port, "/primary") is not None

    def is_streaming(self):
        return (http(self.api_port, "/replica") or {}).get("replication_state") == "streaming"

    def sql(self, statement):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        command = [postgres_folder() / "psql", *address, "-At", "-c", statement]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


@contextmanager
def patroni(name, zk, folder):
    with free_ports(2) as (api_port, port):
        config = {
            "scope": "shop",
            "name": name,
            "zookeeper": {"hosts": zk.hosts.split(",")},
            "restapi": dict.fromkeys(["listen", "connect_address"], f"127.0.0.1:{api_port}"),
            "bootstrap": {"dcs": {"ttl": 20, "loop_wait": 1, "retry_timeout": 8}},
            "postgresql": {
                **dict.fromkeys(["listen", "connect_address"], f"127.0.0.1:{port}"),
                "bin_dir": str(postgres_folder()),
                "data_dir": str(folder / name),
                "pgpass": str(folder / f"{name}.pgpass"),
                "parameters": {"unix_socket_directories": "", "fsync": "off"},
                "pg_hba": [
                    f"host {kind} all 127.0.0.1/32 trust" for kind in ("all", "replication")
                ],
                "authentication": {
                    "superuser": {"username": "postgres"},
                    "replication": {"username": "replicator", "password": "replicator"},
                },
            },
            "watchdog": {"mode": "off"},
        }
        path = folder / f"{name}.yml"
        path.write_text(json.dumps(config))
        # PostgreSQL refuses to run as root.
        unprivileged = ["unshare", "--map-user=nobody"] if os.geteuid() == 0 else []
        with running([*unprivileged, installed_patroni(), path], folder / f"{name}.log") as process:
            yield Database(name, api_port, port, process)


def test_primary_rides_out_zookeeper_failovers_and_can_still_be_succeeded(real, tmp_path):
    with ZooKeeperEnsemble(real=real) as zk, ExitStack() as databases:
        first = databases.enter_context(patroni("first", zk, tmp_path))
        wait_until(first.is_primary, 120)
        second = databases.enter_context(patroni("second", zk, tmp_path))
        wait_until(second.is_streaming, 120)
        first.sql("create table orders (id int)")
        started = first.sql("select pg_postmaster_start_time()")
        observer = zk.client()
        lock = observer.get("/service/shop/leader")

        for order in range(3):
            leader = zk.leader()
            leader.kill()
            zk.wait_for_leader()
            before = observer.retry(observer.get, "/service/shop/status")[1].version
            first.sql(f"insert into orders values ({order})")
            wait_until(
                lambda v=before: observer.retry(observer.get, "/service/shop/status")[1].version > v
            )
            leader.restart()
            zk.wait_healthy()

        assert observer.retry(observer.get, "/service/shop/leader") == lock
        assert first.sql("select pg_postmaster_start_time()") == started

        first.process.terminate()
        wait_until(second.is_primary, 120)
        assert second.sql("select id from orders order by id") == ["0", "1", "2"]
