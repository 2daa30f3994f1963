"""Turns a reconfig request into the next membership, and reads one back from its transaction."""

from typing import Final

from librt.strings import read_i32_be

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.jute import JuteError, Reader
from mini_zk.storage.zxid import TXN_HEADER_SIZE, TYPE_AT
from mini_zk.zab.interface import ReconfigRefused
from mini_zk.zab.membership import (
    Member,
    Membership,
    parse_member,
    parse_membership_text,
)
from mini_zk.zab.packets import ProtocolError

_MAX_MEMBERS: Final = 255


def is_reconfig(txn: bytes) -> bool:
    return read_i32_be(txn, TYPE_AT) == op.RECONFIG


def membership_in(txn: bytes) -> Membership:
    reader = Reader(txn, TXN_HEADER_SIZE)
    try:
        reader.string()
        return membership_from_peer(reader.string())
    except JuteError as error:
        raise ProtocolError(f"a malformed reconfig: {error}") from error


def membership_from_peer(text: bytes) -> Membership:
    try:
        return parse_membership_text(text.decode())
    except ValueError as error:
        raise ProtocolError(f"a malformed membership: {error}") from error


def requested_membership(
    current: Membership, joining: str, leaving: str, members: str, min_voters: int
) -> Membership:
    """`members` replaces the whole membership; otherwise servers leave and join it."""
    try:
        if members:
            requested = parse_membership_text(members.replace(",", "\n"))
        else:
            requested = _changed(current, _items(joining), _items(leaving))
        _check(requested, min_voters)
    except ValueError as error:
        raise ReconfigRefused(errors.BAD_ARGUMENTS, str(error)) from error
    return requested


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _changed(current: Membership, joining: list[str], leaving: list[str]) -> Membership:
    if current.groups:
        raise ValueError("a membership with groups can only be replaced as a whole")
    members = dict(current.members)
    for server in leaving:
        members.pop(int(server), None)
    for line in joining:
        key, _, value = line.partition("=")
        member = parse_member(f"server.{key.rpartition('.')[2].strip()}", value.strip())
        if not member.client_port:
            raise ValueError(f"{line}: a joining server needs a client port")
        members[member.id] = member
    return Membership(members.values())


def _check(membership: Membership, min_voters: int) -> None:
    if len(membership.voters) < min_voters:
        raise ValueError(f"the ensemble needs at least {min_voters} participants")
    if len(membership.members) > _MAX_MEMBERS:
        raise ValueError(f"the ensemble can have at most {_MAX_MEMBERS} servers")
    owners: dict[tuple[str, int], int] = {}
    for member in membership.members.values():
        for address in _own_addresses(member):
            owner = owners.setdefault(address, member.id)
            if owner != member.id:
                raise ValueError(f"server.{member.id} and server.{owner} share port {address[1]}")


def _own_addresses(member: Member) -> list[tuple[str, int]]:
    """Wildcard and loopback addresses are left out: each machine has its own."""
    addresses = [
        (member.host, member.quorum_port),
        (member.host, member.election_port),
        (member.client_host, member.client_port),
    ]
    shared = ("", "0.0.0.0", "::", "::1", "localhost")
    return [each for each in addresses if each[0] not in shared and not each[0].startswith("127.")]
