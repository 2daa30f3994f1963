import pytest

from compat_tests.zk.wire import Session, Socket


@pytest.fixture
def dial():
    """Opens sockets to nodes, and closes them after the test."""
    opened = []

    def dial(node):
        opened.append(Socket(node))
        return opened[-1]

    yield dial
    for transport in opened:
        transport.close()


@pytest.fixture
def connect(zk_ensemble, dial):
    """Opens a bare session, by default on the first node."""
    return lambda node=None, **options: Session(dial(node or zk_ensemble.nodes[0]), **options)
