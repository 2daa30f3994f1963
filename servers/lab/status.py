"""A node's state, in the terms that both servers share."""

from dataclasses import dataclass, field


@dataclass
class NodeStatus:
    name: str
    port: int
    pid: int | None
    state: str  # "running", "unresponsive", "paused" or "stopped".
    role: str = ""
    follows: str = ""  # The name of its master or leader.
    epoch: int | None = None
    position: int | None = None  # The replication offset, or the zxid.
    lag: int | None = None  # Bytes or transactions behind the node that it follows.
    slots: list[tuple[int, int]] = field(default_factory=list)
    entries: int | None = None  # Keys or znodes.
    operations: int | None = None  # Served since it started.
