"""ZooKeeper's error codes."""

from typing import Final

OK: Final = 0
RUNTIME_INCONSISTENCY: Final = -2
CONNECTION_LOSS: Final = -4
MARSHALLING_ERROR: Final = -5
UNIMPLEMENTED: Final = -6
BAD_ARGUMENTS: Final = -8
NEW_CONFIG_NO_QUORUM: Final = -13
RECONFIG_IN_PROGRESS: Final = -14
NO_NODE: Final = -101
NO_AUTH: Final = -102
BAD_VERSION: Final = -103
NO_CHILDREN_FOR_EPHEMERALS: Final = -108
NODE_EXISTS: Final = -110
NOT_EMPTY: Final = -111
SESSION_EXPIRED: Final = -112
INVALID_ACL: Final = -114
AUTH_FAILED: Final = -115
SESSION_MOVED: Final = -118
NOT_READ_ONLY: Final = -119
EPHEMERAL_ON_LOCAL_SESSION: Final = -120
NO_WATCHER: Final = -121
RECONFIG_DISABLED: Final = -123
AUTH_REQUIRED: Final = -124
QUOTA_EXCEEDED: Final = -125

BY_NAME: Final = {
    "SystemError": -1,
    "RuntimeInconsistency": RUNTIME_INCONSISTENCY,
    "DataInconsistency": -3,
    "ConnectionLoss": CONNECTION_LOSS,
    "MarshallingError": MARSHALLING_ERROR,
    "Unimplemented": UNIMPLEMENTED,
    "OperationTimeout": -7,
    "BadArguments": BAD_ARGUMENTS,
    "UnknownSession": -12,
    "NewConfigNoQuorum": NEW_CONFIG_NO_QUORUM,
    "ReconfigInProgress": RECONFIG_IN_PROGRESS,
    "APIError": -100,
    "NoNode": NO_NODE,
    "NoAuth": NO_AUTH,
    "BadVersion": BAD_VERSION,
    "NoChildrenForEphemerals": NO_CHILDREN_FOR_EPHEMERALS,
    "NodeExists": NODE_EXISTS,
    "NotEmpty": NOT_EMPTY,
    "SessionExpired": SESSION_EXPIRED,
    "InvalidACL": INVALID_ACL,
    "AuthFailed": AUTH_FAILED,
    "SessionMoved": SESSION_MOVED,
    "NotReadOnly": NOT_READ_ONLY,
    "EphemeralOnLocalSession": EPHEMERAL_ON_LOCAL_SESSION,
    "NoWatcher": NO_WATCHER,
    "ReconfigDisabled": RECONFIG_DISABLED,
    "SessionClosedRequireAuth": AUTH_REQUIRED,
    "QuotaExceeded": QUOTA_EXCEEDED,
    "Throttled": -127,
}


class Refused(Exception):
    """A write fails with this code."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code
