"""Transaction ids: a leader's epoch in the high 32 bits and its count of proposals in the low."""

from typing import Final

from librt.strings import read_i64_be

LAST_COUNTER: Final = 0xFFFFFFFF
LAST_EPOCH: Final = 0x7FFFFFFF

# Offsets in the header that begins every transaction.
SESSION_AT: Final = 0
CXID_AT: Final = 8
ZXID_AT: Final = 12
TIME_AT: Final = 20
TYPE_AT: Final = 28
TXN_HEADER_SIZE: Final = 32


def zxid_of(txn: bytes) -> int:
    return read_i64_be(txn, ZXID_AT)


def epoch_of(zxid: int) -> int:
    return zxid >> 32


def counter_of(zxid: int) -> int:
    return zxid & LAST_COUNTER


def epoch_start(epoch: int) -> int:
    """The zxid that marks a new leader. No transaction of an ensemble carries it."""
    return epoch << 32


def follows(zxid: int, previous: int) -> bool:
    """Whether `zxid` can come straight after `previous` in a history."""
    return zxid == previous + 1 or (counter_of(zxid) == 1 and epoch_of(zxid) > epoch_of(previous))
