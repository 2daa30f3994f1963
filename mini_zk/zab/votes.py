"""The messages of fast leader election."""

from struct import Struct
from typing import Final, NamedTuple

from mini_zk.zab.interface import LOOKING, OBSERVING
from mini_zk.zab.packets import ProtocolError

_FIELDS: Final = Struct(">iqqqqii")
_VERSION: Final = 2
_NONE: Final = -(1 << 63)
_LAST_ROUND: Final = 1 << 62


class Vote(NamedTuple):
    """The fields are in the order that ranks candidates."""

    epoch: int
    zxid: int
    leader: int


# What an observer, or a server outside the membership, votes for.
ABSTENTION: Final = Vote(_NONE, _NONE, _NONE)


class Notification(NamedTuple):
    state: int
    round: int
    vote: Vote
    membership: bytes


def encode_notification(notification: Notification) -> bytes:
    state, round_number, vote, membership = notification
    fields = (state, vote.leader, vote.zxid, round_number, vote.epoch, _VERSION, len(membership))
    return _FIELDS.pack(*fields) + membership


def decode_notification(data: bytes) -> Notification:
    if len(data) < _FIELDS.size:
        raise ProtocolError("a vote is too short")
    state, leader, zxid, round_number, epoch, _, size = _FIELDS.unpack_from(data)
    in_range = LOOKING <= state <= OBSERVING and round_number < _LAST_ROUND
    if not in_range or not 0 <= size <= len(data) - _FIELDS.size:
        raise ProtocolError("a vote is malformed")
    membership = data[_FIELDS.size : _FIELDS.size + size]
    return Notification(state, round_number, Vote(epoch, zxid, leader), membership)
