"""Fixtures that hand tests a running topology. Nothing is loaded or started until one is used."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any, Final

import pytest

import servers

if TYPE_CHECKING:
    from servers.lab.topology import Topology

_CLASSES: Final = {
    "redis_server": "RedisServer",
    "redis_cluster": "RedisCluster",
    "redis_sentinel": "RedisSentinel",
    "zk_ensemble": "ZooKeeperEnsemble",
}
_KEPT_TOPOLOGIES: Final = 6
_EVENTS_SHOWN: Final = 40
_IN_USE: Final = pytest.StashKey[dict[str, "Topology[Any]"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("miniservers").addoption(
        "--real-servers",
        action="store_true",
        help="run the miniservers fixtures on the real Redis and ZooKeeper",
    )


def pytest_configure(config: pytest.Config) -> None:
    for fixture, class_name in _CLASSES.items():
        line = f"{fixture}(**options): the arguments of {class_name} for the {fixture} fixture"
        config.addinivalue_line("markers", line)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    error = None if call.excinfo is None else call.excinfo.value
    if error is not None and item.config.getoption("real_servers"):  # noqa: SIM102
        if isinstance(error, servers.UnsupportedFault):
            call.excinfo = pytest.ExceptionInfo.from_exception(_skip(str(error)))
    report = yield
    if report.failed:
        for fixture, topology in item.stash.get(_IN_USE, {}).items():
            report.sections.append((f"Recent events of {fixture}", _describe(topology)))
    return report


def _skip(reason: str) -> BaseException:
    try:
        pytest.skip(reason)
    except pytest.skip.Exception as skipped:
        return skipped


def _describe(topology: "Topology[Any]") -> str:
    lines = [str(event) for event in topology.events()[-_EVENTS_SHOWN:]] or ["(none)"]
    for node in topology.nodes:
        if not node.running:
            lines.append(f"{node.name} is not running. {node.describe_log()}")
    return "\n".join(lines)


class _Pool:
    """The running topologies, by fixture and options, least recently used first."""

    def __init__(self, real: bool) -> None:
        self._real = real
        self._running: dict[str, Topology[Any]] = {}
        self._placed: set[str] = set()  # The keys whose options name a port or a folder.

    def lend(self, request: pytest.FixtureRequest, fixture: str) -> Iterator[Any]:
        marker = request.node.get_closest_marker(fixture)
        arguments, options = (marker.args, marker.kwargs) if marker else ((), {})
        key = repr((fixture, arguments, sorted(options.items())))
        topology = self._running.pop(key, None)
        if topology is not None:
            try:
                topology.reset()
            except BaseException:
                topology.stop()
                raise
        else:
            if options.keys() & {"port", "folder"}:
                for rival in self._placed & self._running.keys():  # It may hold the same ones.
                    self._running.pop(rival).stop()
                self._placed.add(key)
            make = getattr(servers, _CLASSES[fixture])
            topology = make(*arguments, **{"real": self._real, **options}).start()
        request.node.stash.setdefault(_IN_USE, {})[fixture] = topology
        yield topology
        if topology.running:
            topology.set_aside()
            self._running[key] = topology
        self.trim(_KEPT_TOPOLOGIES)

    def trim(self, count: int) -> None:
        while len(self._running) > count:
            self._running.pop(next(iter(self._running))).stop()


@pytest.fixture(scope="session")
def _miniservers_pool(pytestconfig: pytest.Config) -> Iterator[_Pool]:
    pool = _Pool(pytestconfig.getoption("real_servers"))
    yield pool
    pool.trim(0)


@pytest.fixture
def redis_server(
    request: pytest.FixtureRequest, _miniservers_pool: _Pool
) -> Iterator["servers.RedisServer"]:
    """A running, empty `RedisServer`."""
    yield from _miniservers_pool.lend(request, "redis_server")


@pytest.fixture
def redis_cluster(
    request: pytest.FixtureRequest, _miniservers_pool: _Pool
) -> Iterator["servers.RedisCluster"]:
    """A healthy, empty `RedisCluster`."""
    yield from _miniservers_pool.lend(request, "redis_cluster")


@pytest.fixture
def redis_sentinel(
    request: pytest.FixtureRequest, _miniservers_pool: _Pool
) -> Iterator["servers.RedisSentinel"]:
    """A healthy, empty `RedisSentinel`."""
    yield from _miniservers_pool.lend(request, "redis_sentinel")


@pytest.fixture
def zk_ensemble(
    request: pytest.FixtureRequest, _miniservers_pool: _Pool
) -> Iterator["servers.ZooKeeperEnsemble"]:
    """A healthy, empty `ZooKeeperEnsemble`."""
    yield from _miniservers_pool.lend(request, "zk_ensemble")
