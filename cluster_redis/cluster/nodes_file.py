"""nodes.conf, and the lines of CLUSTER NODES, which are nearly the same."""

import re
from typing import Final

from cluster_redis.cluster.moves import parse_moves
from cluster_redis.cluster.peer import (
    BUS_PORT_OFFSET,
    FAILED,
    FLAG_NAMES,
    HANDSHAKE,
    MASTER,
    MYSELF,
    REPLICA,
    SUSPECTED,
    Peer,
)
from cluster_redis.cluster.slot_sets import format_slots, lowest, parse_slots
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import checked_counter, checked_id, plain_name
from servers.core.clock import Clock

_FLAGS_BY_NAME: Final = {name: flag for flag, name in FLAG_NAMES.items()} | {"noflags": 0}
_OPEN_SLOT: Final = re.compile(r"\[(\d+)-([<>])-(\w+)\]")


def describe(topology: Topology, peer: Peer, clock: Clock, tls: bool, stored: bool = False) -> str:
    """One line. `tls` picks the port to show; `stored` adds what only the file holds."""
    address = f"{peer.ip}:{peer.port(tls)}@{peer.bus_port}"
    if peer.hostname or stored:
        address += f",{peer.hostname}"
    if stored:
        address += f",tcp-port={peer.tcp_port}" if tls else f",tls-port={peer.tls_port}"
        address += f",nodename={peer.human_name}" if peer.human_name else ""
        address += f",shard-id={peer.shard_id.decode()}"
    to_wall = clock.wall_ms() - clock.monotonic_ms()
    words = [
        peer.id.decode(),
        address,
        ",".join(name for flag, name in FLAG_NAMES.items() if peer.flags & flag) or "noflags",
        "-" if peer.master is None else peer.master.id.decode(),
        str(peer.unanswered_since_ms and peer.unanswered_since_ms + to_wall),
        str(peer.pong_ms and peer.pong_ms + to_wall),
        str((peer.master or peer).config_epoch),
        "connected" if peer.connected or peer.flags & MYSELF else "disconnected",
    ]
    if peer.slots:
        words.append(format_slots(peer.slots, " "))
    # Tools read an open slot on a replica as one more end of the move.
    if peer.flags & MYSELF and (stored or peer.is_master):
        arrows = {slot: f"<-{other.decode()}" for slot, other in topology.moves.importing.items()}
        arrows |= {slot: f">-{other.decode()}" for slot, other in topology.moves.migrating.items()}
        words += [f"[{slot}-{arrows[slot]}]" for slot in sorted(arrows)]
    return " ".join(words)


def format_file(topology: Topology, clock: Clock, tls: bool) -> bytes:
    lines = [
        describe(topology, peer, clock, tls, stored=True)
        for peer in topology.peers.values()
        if not peer.flags & HANDSHAKE
    ]
    # Redis skips variables that it does not know, so ours do not keep it from loading the file.
    variables = {
        "currentEpoch": str(topology.current_epoch),
        "lastVoteEpoch": str(topology.last_vote_epoch),
    } | topology.moves.history_fields()
    if topology.moves.lost:
        variables["lostSlots"] = format_slots(topology.moves.lost, ",")
    if topology.holds_foreign_data:
        variables["foreignData"] = "1"
    lines.append("vars " + " ".join(f"{name} {value}" for name, value in variables.items()))
    return "".join(line + "\n" for line in lines).encode()


def parse_file(topology: Topology, content: bytes, now_ms: int, tls: bool) -> None:
    """Fill a new topology. Raises `ValueError`, naming the line."""
    topology.peers.clear()
    lines = [line.split() for line in content.decode("utf-8-sig", "replace").split("\n")]
    numbered = [(number, words) for number, words in enumerate(lines, 1) if words]
    # Variables go first, because they replace `topology.moves`.
    for number, words in sorted(numbered, key=lambda line: line[1][0].lower() != "vars"):
        try:
            if words[0].lower() == "vars":
                _parse_variables(topology, words[1:])
            else:
                _parse_node(topology, words, now_ms, tls)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    selves = [peer for peer in topology.peers.values() if peer.flags & MYSELF]
    if len(selves) != 1 or not (selves[0].is_master or selves[0].master):
        raise ValueError("exactly one line must be 'myself', as a master or with its master")
    topology.myself = selves[0]
    for peer in topology.peers.values():
        if peer.master is not None:
            peer.shard_id = peer.master.shard_id


def _parse_variables(topology: Topology, words: list[str]) -> None:
    if len(words) % 2:
        raise ValueError("a variable has no value")
    variables = dict(zip(words[::2], words[1::2], strict=True))
    epochs = {name.lower(): value for name, value in variables.items()}
    topology.observe_epoch(checked_counter(int(epochs.get("currentepoch", "0"))))
    topology.last_vote_epoch = checked_counter(int(epochs.get("lastvoteepoch", "0")))
    topology.holds_foreign_data = "foreignData" in variables
    topology.moves = parse_moves(variables)


def _parse_node(topology: Topology, words: list[str], now_ms: int, tls: bool) -> None:
    if len(words) < 8:
        raise ValueError("a node needs at least eight fields")
    peer = _named(topology, words[0])
    _parse_address(peer, words[1], tls)
    flags = 0
    for name in words[2].lower().split(","):
        if name not in _FLAGS_BY_NAME:
            raise ValueError(f"unknown flag {name!r}")
        flags |= _FLAGS_BY_NAME[name]
    peer.flags |= flags & ~(MASTER | REPLICA | SUSPECTED | HANDSHAKE)
    peer.failed_ms = now_ms if flags & FAILED else 0
    if words[3] == words[0]:
        raise ValueError("a node is its own master")
    if flags & REPLICA:
        topology.make_replica(peer, None if words[3] == "-" else _named(topology, words[3]))
    elif flags & MASTER:
        topology.make_master(peer)
        peer.deserves_replicas = bool(peer.replicas)
        topology.set_config_epoch(peer, checked_counter(int(words[6])))
    runs: list[str] = []
    for word in words[8:]:
        opened = _OPEN_SLOT.fullmatch(word)
        if opened is None:
            runs.append(word)
        else:
            moves = topology.moves.migrating if opened[2] == ">" else topology.moves.importing
            moves[lowest(parse_slots([opened[1]]))] = checked_id(opened[3].encode())
    topology.assign(parse_slots(runs) & ~topology.assigned, peer)


def _named(topology: Topology, name: str) -> Peer:
    node_id = checked_id(name.encode())
    return topology.peers.get(node_id) or topology.add(node_id, 0)


def _parse_address(peer: Peer, text: str, tls: bool) -> None:
    parts = text.split(",")
    extra = {name: value for name, _, value in [part.partition("=") for part in parts[2:]]}
    ip, _, ports = parts[0].rpartition(":")
    shown, _, bus = ports.partition("@")
    shows_tls = "tcp-port" in extra or (tls and "tls-port" not in extra)
    peer.ip = plain_name(ip.encode())
    peer.tcp_port = _port(extra.get("tcp-port", "0" if shows_tls else shown))
    peer.tls_port = _port(extra.get("tls-port", shown if shows_tls else "0"))
    peer.bus_port = _port(bus or str(int(shown) + BUS_PORT_OFFSET))
    peer.hostname = plain_name(parts[1].encode()) if len(parts) > 1 else ""
    peer.human_name = plain_name(extra.get("nodename", "").encode())
    if "shard-id" in extra:
        peer.shard_id = checked_id(extra["shard-id"].encode())


def _port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(f"{text} is not a port")
    return int(text)
