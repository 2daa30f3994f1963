"""Bare connections to the server under test."""

import pytest

from compat_tests.redis.wire import Wire


@pytest.fixture
def dial():
    wires = []

    def dial(node):
        wires.append(Wire(node))
        return wires[-1]

    yield dial
    for wire in wires:
        wire.close()


@pytest.fixture
def wire(dial, redis_server):
    return dial(redis_server)
