"""What the lab raises."""


class LabError(Exception):
    """A topology cannot do what was asked. The message says why."""


class WaitTimeout(LabError, TimeoutError):
    """A wait ran out. The message says what was seen instead."""


class UnsupportedFault(LabError):
    """The fault needs a miniservers node, and this one is the real server."""


class NotYet(LabError):
    """A node, or the topology, is not in the state asked about. Waits try again."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotYet(otherwise)
