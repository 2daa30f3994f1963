"""The type numbers of requests, which are also those of transactions."""

from typing import Final

CLOSE_SESSION: Final = -11
CREATE_SESSION: Final = -10
ERROR: Final = -1
CREATE: Final = 1
DELETE: Final = 2
EXISTS: Final = 3
GET_DATA: Final = 4
SET_DATA: Final = 5
GET_ACL: Final = 6
SET_ACL: Final = 7
GET_CHILDREN: Final = 8
SYNC: Final = 9
PING: Final = 11
GET_CHILDREN2: Final = 12
CHECK: Final = 13
MULTI: Final = 14
CREATE2: Final = 15
RECONFIG: Final = 16
CHECK_WATCHES: Final = 17
REMOVE_WATCHES: Final = 18
CREATE_CONTAINER: Final = 19
DELETE_CONTAINER: Final = 20
CREATE_TTL: Final = 21
MULTI_READ: Final = 22
AUTH: Final = 100
SET_WATCHES: Final = 101
SASL: Final = 102
GET_EPHEMERALS: Final = 103
GET_ALL_CHILDREN_NUMBER: Final = 104
SET_WATCHES2: Final = 105
ADD_WATCH: Final = 106
WHO_AM_I: Final = 107

# How a request is served.
UNKNOWN: Final = 0
READ: Final = 1  # From this node's tree.
WRITE: Final = 2  # By a transaction.
BARRIER: Final = 3  # Once this node has caught up with the leader.
CREDENTIAL: Final = 4  # By the connection alone.

# What a client may send: its name, its tag in the output of `cons`, and how it is served.
REQUESTS: Final[dict[int, tuple[str, str, int]]] = {
    CLOSE_SESSION: ("closeSession", "CLOS", WRITE),
    CREATE: ("create", "CREA", WRITE),
    DELETE: ("delete", "DELE", WRITE),
    EXISTS: ("exists", "EXIS", READ),
    GET_DATA: ("getData", "GETD", READ),
    SET_DATA: ("setData", "SETD", WRITE),
    GET_ACL: ("getACL", "GETA", READ),
    SET_ACL: ("setACL", "SETA", WRITE),
    GET_CHILDREN: ("getChildren", "GETC", READ),
    SYNC: ("sync", "SYNC", BARRIER),
    PING: ("ping", "PING", READ),
    GET_CHILDREN2: ("getChildren2", "GETC", READ),
    MULTI: ("multi", "MULT", WRITE),
    CREATE2: ("create2", "CREA", WRITE),
    RECONFIG: ("reconfig", "RECO", WRITE),
    CHECK_WATCHES: ("checkWatches", "CHKW", READ),
    REMOVE_WATCHES: ("removeWatches", "REMW", READ),
    CREATE_CONTAINER: ("createContainer", "CREA", WRITE),
    CREATE_TTL: ("createTTL", "CREA", WRITE),
    MULTI_READ: ("multiRead", "MLTR", READ),
    AUTH: ("auth", "NA", CREDENTIAL),
    SET_WATCHES: ("setWatches", "SETW", READ),
    SASL: ("sasl", "NA", CREDENTIAL),
    GET_EPHEMERALS: ("getEphemerals", "GETE", READ),
    GET_ALL_CHILDREN_NUMBER: ("getAllChildrenNumber", "GETACN", READ),
    SET_WATCHES2: ("setWatches2", "STW2", READ),
    ADD_WATCH: ("addWatch", "ADDW", READ),
    WHO_AM_I: ("whoAmI", "HOMI", READ),
}

# Indexed by an opcode's low byte, since every request passes through here.
_KINDS: Final = bytes(
    REQUESTS.get(byte if byte < 128 else byte - 256, ("", "", UNKNOWN))[2] for byte in range(256)
)


def kind_of(opcode: int) -> int:
    return _KINDS[opcode & 0xFF] if -128 <= opcode < 128 else UNKNOWN


def is_create(opcode: int) -> bool:
    return opcode in (CREATE, CREATE2, CREATE_CONTAINER, CREATE_TTL)
