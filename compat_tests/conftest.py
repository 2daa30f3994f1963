"""These tests use real clients over sockets alone, so that they also run on the real servers."""

import pytest


@pytest.fixture(scope="session")
def real(pytestconfig):
    """For tests that start a topology of their own: `RedisCluster(real=real)`."""
    return pytestconfig.getoption("real_servers")


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("ours_only")
    if marker and item.config.getoption("real_servers"):
        pytest.skip(marker.args[0])
