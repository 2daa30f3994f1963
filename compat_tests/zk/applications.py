"""Installs and runs programs that depend on ZooKeeper."""

import json
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

from servers.lab.ports import PortClaims
from servers.lab.programs import PEERS

_DIRECT = build_opener(ProxyHandler({}))


def installed_patroni():
    home = PEERS / "patroni"
    if not (home / "bin/patroni").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        wanted = "patroni[zookeeper,psycopg2-binary]>=4,<5"
        subprocess.run([home / "bin/pip", "install", "--quiet", wanted], check=True)
    return home / "bin/patroni"


def installed_solr():
    home = PEERS / "solr"
    if not (home / "bin/solr").exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", home]
        # Solr 10.0 takes every reconnection for an expiry, and fails this on ZooKeeper itself.
        subprocess.run([*create, *channel, "apache-solr=9.10", "openjdk=21"], check=True)
    return home


@contextmanager
def free_ports(count):
    claims = PortClaims()
    try:
        yield [claims.claim_free()[0] for _ in range(count)]
    finally:
        claims.release()


@contextmanager
def running(command, log_path, **options):
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
            print(log_path.read_text(errors="replace")[-4000:])


def http(port, path, body=None):
    """The JSON reply to a GET, or to a POST of `body`; none unless the status is 200."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"http://127.0.0.1:{port}{path}", data, {"Content-Type": "application/json"})
    try:
        with _DIRECT.open(request, timeout=120) as reply:
            return json.load(reply)
    except OSError:
        return None
