"""Who is in the ensemble and which sets of them are a quorum, as `server.N` lines state it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from servers.core.links import Address


class Member(NamedTuple):
    id: int
    host: str
    quorum_port: int
    election_port: int
    observer: bool = False
    client_host: str = ""  # Empty if the line gives a bare port, or no client part at all.
    client_port: int = 0

    @property
    def quorum_address(self) -> Address:
        return Address(self.host, self.quorum_port)

    @property
    def election_address(self) -> Address:
        return Address(self.host, self.election_port)

    def spec(self, as_written: bool = False) -> str:
        """What follows `server.N=`. Peers and clients see a bare client port on 0.0.0.0."""
        kind = "observer" if self.observer else "participant"
        text = f"{self.quorum_address}:{self.election_port}:{kind}"
        if self.client_port and as_written and not self.client_host:
            text += f";{self.client_port}"
        elif self.client_port:
            text += f";{Address(self.client_host or '0.0.0.0', self.client_port)}"
        return text


class Membership:
    """One immutable configuration. With `groups`, a quorum is a weighted majority in most."""

    def __init__(
        self,
        members: Iterable[Member],
        version: int = 0,
        groups: dict[int, list[int]] | None = None,
        weights: dict[int, int] | None = None,
    ) -> None:
        self.members = {member.id: member for member in sorted(members)}
        self.voters = [member.id for member in self.members.values() if not member.observer]
        self.version = version
        self.groups: dict[int, list[int]] = groups or {}
        self.weights: dict[int, int] = weights or {}
        self._text = ""

    def with_version(self, version: int) -> "Membership":
        return Membership(self.members.values(), version, self.groups, self.weights)

    def with_member(self, member: Member) -> "Membership":
        members = {**self.members, member.id: member}
        return Membership(members.values(), self.version, self.groups, self.weights)

    def weight(self, server: int) -> int:
        return self.weights.get(server, 1) if server in self.voters else 0

    def is_quorum(self, servers: Collection[int]) -> bool:
        counted = won = 0
        for group in self.groups.values() if self.groups else [self.voters]:
            total = sum(self.weight(server) for server in group)
            present = sum(self.weight(server) for server in group if server in servers)
            counted += total > 0
            won += 2 * present > total
        return 2 * won > counted

    def quorum_floor(self, reached: dict[int, int]) -> int:
        """The highest value that a whole quorum has reached, or -1."""
        values = [reached.get(voter, -1) for voter in self.voters]
        values.sort()
        if not self.groups:
            return values[(len(values) - 1) // 2]
        for value in reversed(values):
            if self.is_quorum([voter for voter in reached if reached[voter] >= value]):
                return value
        return -1

    def lines(self, as_written: bool = False) -> list[str]:
        lines = [f"server.{each.id}={each.spec(as_written)}" for each in self.members.values()]
        for group, servers in self.groups.items():
            lines.append(f"group.{group}={':'.join(str(server) for server in servers)}")
        if self.groups:
            lines += [f"weight.{voter}={self.weight(voter)}" for voter in self.voters]
        return lines

    def text(self) -> str:
        """The content of /zookeeper/config, which is also the form that peers exchange."""
        if not self._text:  # Every vote carries it.
            self._text = "\n".join([*self.lines(), f"version={self.version:x}"])
        return self._text


def is_membership_key(key: str) -> bool:
    return key.startswith(("server.", "group.", "weight."))


def parse_member(key: str, value: str) -> Member:
    """Read `server.N` and `host:port:port[:role][;[host:]port]`, or raise `ValueError`."""
    line = f"{key}={value}"
    server, _, client = (part.strip() for part in value.partition(";"))
    if "|" in server:
        raise ValueError(f"{line}: several addresses for one server are not supported")
    host, fields = _split_host(server, line)
    if len(fields) not in (2, 3):
        raise ValueError(f"{line}: expected host:port:port[:role][;[host:]port]")
    role = fields[2].lower() if len(fields) == 3 else "participant"
    if role not in ("participant", "observer"):
        raise ValueError(f"{line}: the role must be participant or observer")
    quorum_port, election_port = _port(fields[0], line), _port(fields[1], line)
    if quorum_port == election_port:
        raise ValueError(f"{line}: the quorum and election ports must differ")
    client_host, client_port = "", 0
    if ":" in client:
        client_host, fields = _split_host(client, line)
        client_port = _port(":".join(fields), line)
    elif client:
        client_port = _port(client, line)
    server_id = _number(key.partition(".")[2], line)
    return Member(
        server_id, host, quorum_port, election_port, role == "observer", client_host, client_port
    )


def parse_membership(entries: Iterable[tuple[str, str]], version: int = 0) -> Membership:
    """Read `server.N`, `group.N`, `weight.N` and `version` entries, or raise `ValueError`."""
    members: dict[int, Member] = {}
    groups: dict[int, list[int]] = {}
    weights: dict[int, int] = {}
    for key, value in entries:
        line = f"{key}={value}"
        kind, _, suffix = key.partition(".")
        if kind == "server":
            member = parse_member(key, value)
            members[member.id] = member
        elif kind == "group":
            groups[_number(suffix, line)] = [_number(part, line) for part in value.split(":")]
        elif kind == "weight":
            weights[_number(suffix, line)] = _number(value, line)
        elif key == "version":
            version = _number(value, line, base=16)
        else:
            raise ValueError(f"{line}: not a server, group, weight or version entry")
    membership = Membership(members.values(), version, groups, weights)
    if not membership.voters:
        raise ValueError("the ensemble has no participant")
    grouped = sorted(server for group in groups.values() for server in group)
    if (groups or weights) and [s for s in grouped if s in membership.voters] != membership.voters:
        raise ValueError("with group or weight entries, each participant must be in one group")
    return membership


def parse_membership_text(text: str) -> Membership:
    """The inverse of `Membership.text`."""
    pairs = (line.partition("=") for line in text.splitlines() if line.strip())
    return parse_membership((key.strip(), value.strip()) for key, _, value in pairs)


def _split_host(text: str, line: str) -> tuple[str, list[str]]:
    if text.startswith("["):
        host, _, rest = text[1:].partition("]:")
    else:
        host, _, rest = text.partition(":")
    host = host.strip()
    # Hosts come from clients too, by reconfig, and end up in a configuration file.
    if not host or not host.isascii() or not all(c.isalnum() or c in ".-_:%" for c in host):
        raise ValueError(f"{line}: {host!r} is not a host name or address")
    return host, [field.strip() for field in rest.split(":")]


def _number(text: str, line: str, base: int = 10) -> int:
    try:
        number = int(text, base)
    except ValueError:
        number = -1
    if not 0 <= number < 1 << 63:
        raise ValueError(f"{line}: {text!r} is not a number from 0 up")
    return number


def _port(text: str, line: str) -> int:
    port = _number(text, line)
    if not 0 < port < 65536:
        raise ValueError(f"{line}: {port} is not a port")
    return port
