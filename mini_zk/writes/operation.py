"""One requested change, alone or as part of a multi."""

from typing import Final

from mypy_extensions import i64

from mini_zk import multi
from mini_zk import opcodes as op
from mini_zk.auth.acl import take_acl
from mini_zk.jute import JuteError, Reader

# Create modes.
PERSISTENT: Final = 0
EPHEMERAL: Final = 1
SEQUENTIAL: Final = 2
EPHEMERAL_SEQUENTIAL: Final = 3
CONTAINER: Final = 4
TTL: Final = 5
TTL_SEQUENTIAL: Final = 6


class Operation:
    def __init__(self, opcode: i64, path: bytes) -> None:
        self.opcode = opcode
        self.path = path
        self.data: bytes | None = None
        self.acl = b""
        self.mode: i64 = PERSISTENT
        self.ttl_ms: i64 = -1
        self.version: i64 = -1

    def size(self) -> i64:
        data = self.data
        return 0 if data is None else len(data)

    def is_ephemeral(self) -> bool:
        return self.mode in (EPHEMERAL, EPHEMERAL_SEQUENTIAL)

    def is_sequential(self) -> bool:
        return self.mode in (SEQUENTIAL, EPHEMERAL_SEQUENTIAL, TTL_SEQUENTIAL)

    def has_ttl(self) -> bool:
        return self.mode in (TTL, TTL_SEQUENTIAL)


def read_operation(opcode: i64, reader: Reader) -> Operation:
    operation = Operation(opcode, reader.string())
    if op.is_create(opcode):
        operation.data = reader.buffer()
        operation.acl = take_acl(reader)
        operation.mode = reader.int32()
        if opcode == op.CREATE_TTL:
            operation.ttl_ms = reader.int64()
        return operation
    if opcode == op.SET_DATA:
        operation.data = reader.buffer()
    elif opcode == op.SET_ACL:
        operation.acl = take_acl(reader)
    operation.version = reader.int32()
    return operation


def read_multi(reader: Reader) -> list[Operation]:
    operations: list[Operation] = []
    while (opcode := multi.next_part(reader)) is not None:
        if not op.is_create(opcode) and opcode not in (op.DELETE, op.SET_DATA, op.CHECK):
            raise JuteError(f"a multi cannot hold opcode {opcode}")
        operation = read_operation(opcode, reader)
        if op.is_create(opcode):
            _name_by_mode(operation)
        operations.append(operation)
    return operations


def _name_by_mode(create: Operation) -> None:
    """Inside a multi, ZooKeeper takes the kind of node from the mode and not from the opcode."""
    if create.has_ttl():
        create.opcode = op.CREATE_TTL
    else:
        create.opcode = op.CREATE_CONTAINER if create.mode == CONTAINER else op.CREATE
        create.ttl_ms = -1


def creates_ephemeral(opcode: i64, body: Reader) -> bool:
    """Looks ahead, leaving the cursor where it is."""
    ahead = Reader(body.data, body.position, body.end)
    try:
        if opcode == op.MULTI:
            return any(operation.is_ephemeral() for operation in read_multi(ahead))
        return op.is_create(opcode) and read_operation(opcode, ahead).is_ephemeral()
    except JuteError:
        return False
