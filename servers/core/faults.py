"""What a launcher and its nodes agree on about their private channel."""

from typing import Final, TypeAlias

# The environment variable that gives a node the descriptor of its channel.
CHANNEL_VARIABLE: Final = "MINISERVERS_CHANNEL"

# By the port that a node dials, or CLIENTS: the (outward, inward) delays in milliseconds, or CUT.
Faults: TypeAlias = dict[int, tuple[int, int]]
CLIENTS: Final = 0
CUT: Final = -1
