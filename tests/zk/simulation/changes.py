"""The writes that users ask for, and what ZooKeeper's rules make of them."""

from typing import NamedTuple

from compat_tests.zk import wire
from mini_zk import errors
from tests.zk.simulation.ledger import children_of, parent_of


class Change(NamedTuple):
    opcode: int
    path: bytes
    data: bytes = b""
    version: int = -1
    ephemeral: bool = False

    def request(self):
        if self.opcode == wire.CREATE:
            return wire.create(self.path, self.data, int(self.ephemeral))
        if self.opcode == wire.SET_DATA:
            return wire.set_data(self.path, self.data, self.version)
        return (wire.delete if self.opcode == wire.DELETE else wire.check)(self.path, self.version)


def contents(nodes):
    return {path: (entry.data, entry.version) for path, entry in nodes.items()}


def outcome(nodes, changes):
    """The code of each change, and the contents afterwards: all of them take effect, or none."""
    draft = contents(nodes)
    for done, change in enumerate(changes):
        if code := _attempt(draft, change):
            untried = [errors.RUNTIME_INCONSISTENCY] * (len(changes) - done - 1)
            return [errors.OK] * done + [code, *untried], contents(nodes)
    return [errors.OK] * len(changes), draft


def _attempt(draft, change):
    path = change.path
    if change.opcode == wire.CREATE:
        if parent_of(path) not in draft:
            return errors.NO_NODE
        if path in draft:
            return errors.NODE_EXISTS
        draft[path] = change.data, 0
        return errors.OK
    if path not in draft:
        return errors.NO_NODE
    _, version = draft[path]
    if change.version not in (-1, version):
        return errors.BAD_VERSION
    if change.opcode == wire.SET_DATA:
        draft[path] = change.data, version + 1
    elif change.opcode == wire.DELETE:
        if children_of(path, draft):
            return errors.NOT_EMPTY
        del draft[path]
    return errors.OK
