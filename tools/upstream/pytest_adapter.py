"""Makes redis-py's tests report to `redis_suites.py`, and keeps them to its servers."""

import os
import socket
import sys

import pytest

PORTS = {int(port) for port in os.environ["SUITE_PORTS"].split()}
LOCAL = ("127.0.0.1", "localhost")
state = {}


def names(variable):
    with open(os.environ[variable], encoding="utf-8") as file:
        return set(file.read().splitlines())


def emit(event, nodeid, detail=""):
    os.write(1, f"\n@@\t{event}\t{nodeid.partition('::')[2]}\t{detail}\n".encode())


def confine(event, args):
    """Refuse, before it happens, any network use but reaching the servers under test."""
    if event == "socket.connect":
        allowed = isinstance(args[1], tuple) and args[1][0] in LOCAL and args[1][1] in PORTS
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        allowed = args[0] in LOCAL
    else:
        allowed = event not in ("socket.bind", "socket.sendto", "socket.gethostbyaddr")
    if not allowed:
        state["strayed"] = True
        raise ConnectionRefusedError("not a server under test")


def watch(method):
    original = getattr(socket.socket, method)

    def send(self, *args):
        if state.get("calling") and self.family == socket.AF_INET:
            state["talked"] = True
        return original(self, *args)

    setattr(socket.socket, method, send)


sys.addaudithook(confine)
for method in ("send", "sendall", "sendmsg"):
    watch(method)


def pytest_collection_modifyitems(items):
    done, wanted = names("SUITE_DONE"), names("SUITE_WANTED")

    def keep(name):  # many tests come as "single" and "pool"; one is enough
        return name not in done and "[single" not in name and (not wanted or name in wanted)

    items[:] = [item for item in items if keep(item.nodeid.partition("::")[2])]


def pytest_runtest_logstart(nodeid):
    state.clear()
    emit("start", nodeid)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    state["calling"] = True
    try:
        return (yield)
    finally:
        state["calling"] = False


def pytest_runtest_logreport(report):
    if not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        why = crash.message if crash else str(report.longrepr)
        state.setdefault("outcome", (report.outcome, " ".join(why.split())[-300:]))


def pytest_runtest_logfinish(nodeid):
    outcome, why = state.get("outcome", ("passed", ""))
    if outcome == "passed" and (state.get("strayed") or not state.get("talked")):
        outcome, why = "skipped", "does not exercise the server under test"
    emit(outcome, nodeid, why)
    if outcome == "failed":
        os.read(0, 1)
