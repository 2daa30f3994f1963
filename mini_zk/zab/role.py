"""What a server does between two elections, and what it does it with."""

from collections.abc import Callable
from typing import NamedTuple

from mini_zk.zab.configuration import Configuration
from mini_zk.zab.history import History
from mini_zk.zab.interface import Settings, StateMachine
from servers.core.host import Host


class Replica(NamedTuple):
    """The parts of a server that outlive its roles."""

    host: Host
    settings: Settings
    machine: StateMachine
    history: History
    configuration: Configuration


class Transitions(NamedTuple):
    """What a role tells the peer. `resign` and `hand_over` close the role before they return."""

    established: Callable[[int], None]  # The epoch.
    resign: Callable[[str], None]  # The reason.
    hand_over: Callable[[int, int], None]  # The next leader, and the zxid that named it.
    lost_backer: Callable[[int], None]


class Role:
    """A server that is looking for a leader does nothing; leaders and learners override this."""

    def __init__(self) -> None:
        self.phase = "election"
        self.closed = False

    def start(self) -> None:
        """Called once the peer has taken up the role."""

    def on_durable(self) -> None:
        """More of the log has reached the disk."""

    def flush(self) -> None:
        """Send what the turn has queued."""

    def close(self) -> None:
        self.closed = True
