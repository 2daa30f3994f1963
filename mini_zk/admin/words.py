"""The four-letter words, in the layouts that monitoring tools parse."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Final

from mini_zk.admin.facts import NOT_SERVING, VERSION, Facts, address_text
from mini_zk.clients.client import Client
from mini_zk.sessions import session_text


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _conf(facts: Facts) -> str:
    config = facts.config
    settings: dict[str, object] = {
        "clientPort": facts.client.port or -1,
        "secureClientPort": config.secure_client.port or -1,
        "dataDir": facts.folder(log=False),
        "dataDirSize": facts.folder_size(log=False),
        "dataLogDir": facts.folder(log=True),
        "dataLogSize": facts.folder_size(log=True),
        "tickTime": config.zab.tick_ms,
        "maxClientCnxns": config.max_connections_per_host,
        "minSessionTimeout": config.min_session_timeout_ms,
        "maxSessionTimeout": config.max_session_timeout_ms,
        "clientPortListenBacklog": -1,
        "serverId": config.zab.my_id,
    }
    members = ""
    if (membership := facts.service.ensemble.membership()) is not None:
        me = membership.members.get(config.zab.my_id)
        members = f"membership: \n{membership.text()}"
        settings |= {
            "initLimit": config.zab.init_limit,
            "syncLimit": config.zab.sync_limit,
            "electionAlg": 3,
            "electionPort": -1 if me is None else me.election_port,
            "quorumPort": -1 if me is None else me.quorum_port,
            "peerType": int(me is not None and me.observer),
        }
    return _lines(f"{key}={value}" for key, value in settings.items()) + members


def _connection(facts: Facts, client: Client, brief: bool) -> str:
    info = facts.connection(client, brief)
    text = "[{interest_ops}](queued={outstanding_requests},recved={packets_received}"
    text += ",sent={packets_sent}"
    if client.session and not brief:
        text += f",sid={session_text(client.session)}"
        text += ",lop={last_operation},est={established},to={session_timeout}"
        text += ",lcxid={last_cxid:#x}" if client.last_xid >= 0 else ""
        text += f",lzxid={session_text(client.last_zxid)}"
        text += ",lresp={last_response_time},llat={last_latency},minlat={min_latency}"
        text += ",avglat={avg_latency},maxlat={max_latency}"
    return f" {address_text(client)}{text.format_map(info)})"


def _connections(facts: Facts, brief: bool) -> str:
    return _lines(_connection(facts, each, brief) for each in facts.service.roster.clients) + "\n"


def _server_summary(facts: Facts, clients: str) -> str:
    service = facts.service
    totals = service.roster.totals
    latencies = (totals.min_latency_ms, totals.average_latency_ms(), totals.max_latency_ms)
    lines = [
        f"Zookeeper version: {VERSION}",
        f"{clients}Latency min/avg/max: {'/'.join(map(str, latencies))}",
        f"Received: {totals.received}",
        f"Sent: {totals.sent}",
        f"Connections: {len(service.roster.clients)}",
        f"Outstanding: {facts.outstanding()}",
        f"Zxid: {service.database.zxid:#x}",
        f"Mode: {facts.mode()}",
        f"Node count: {len(service.database.tree.nodes)}",
    ]
    if facts.mode() == "read-only":
        lines.insert(1, "READ-ONLY mode; serving only read-only clients")
    if facts.mode() == "leader":
        status = service.ensemble.status()
        sizes = (status.last_proposal_size, status.min_proposal_size, status.max_proposal_size)
        lines.append(f"Proposal sizes last/min/max: {'/'.join(map(str, sizes))}")
    return _lines(lines)


def _indented(groups: Iterable[tuple[str, Iterable[str]]]) -> str:
    return "".join(_lines([head, *(f"\t{item}" for item in items)]) for head, items in groups)


def _dump(facts: Facts) -> str:
    clock = facts.host.clock
    to_wall_ms = clock.wall_ms() - clock.monotonic_ms()
    deadlines, ephemerals = facts.sessions_by_deadline(), facts.ephemerals()
    clients = facts.service.roster.clients

    def heading(deadline_ms: int, count: int) -> str:
        moment = datetime.fromtimestamp((deadline_ms + to_wall_ms) / 1000, UTC)
        return f"{count} expire at {moment:%a %b %d %H:%M:%S UTC %Y}:"

    if facts.service.router.proposer is None:
        sessions = facts.service.database.sessions
        tracked = f"Global Sessions({len(sessions)}):\n"
        tracked += _lines(f"{session_text(key)}\t{value}ms" for key, value in sessions.items())
    else:
        tracked = f"Session Sets ({len(deadlines)})/({sum(map(len, deadlines.values()))}):\n"
        tracked += _indented(
            (heading(at_ms, len(ids)), map(session_text, ids)) for at_ms, ids in deadlines.items()
        )
    return (
        f"SessionTracker dump:\n{tracked}"
        f"ephemeral nodes dump:\nSessions with Ephemerals ({len(ephemerals)}):\n"
        + _indented((f"{session_text(owner)}:", owned) for owner, owned in ephemerals.items())
        + f"Connections dump:\nConnections Sets (1)/({len(clients)}):\n"
        + _lines(f"\tip: {address_text(c)} sessionId: {session_text(c.session)}" for c in clients)
    )


def _envi(facts: Facts) -> str:
    return _lines(["Environment:", *(f"{k}={v}" for k, v in facts.environment().items())])


def _isro(facts: Facts) -> str:
    return {"": "null", "read-only": "ro"}.get(facts.mode(), "rw")


def _crst(facts: Facts) -> str:
    facts.reset_connection_stats()
    return "Connection stats reset.\n"


def _srst(facts: Facts) -> str:
    facts.service.roster.totals.reset()
    return "Server stats reset.\n"


def _dirs(facts: Facts) -> str:
    return f"datadir_size: {facts.folder_size(False)}\nlogdir_size: {facts.folder_size(True)}\n"


def _wchc(facts: Facts) -> str:
    watches = facts.watches_by_session().items()
    return _indented((session_text(session), watched) for session, watched in watches) + "\n"


def _wchp(facts: Facts) -> str:
    watches = facts.watches_by_path().items()
    return _indented((path, map(session_text, sessions)) for path, sessions in watches) + "\n"


def _wchs(facts: Facts) -> str:
    text = "{num_connections} connections watching {num_paths} paths\n"
    return (text + "Total watches:{num_total_watches}\n").format_map(facts.watch_summary())


_WORDS: Final[dict[str, Callable[[Facts], str]]] = {
    "conf": _conf,
    "cons": lambda facts: _connections(facts, brief=False),
    "crst": _crst,
    "dirs": _dirs,
    "dump": _dump,
    "envi": _envi,
    "gtmk": lambda facts: str(facts.trace_mask),
    "hash": lambda facts: f"{facts.service.database.zxid:x}: {facts.tree_digest()}\n",
    "isro": _isro,
    "mntr": lambda facts: _lines(f"zk_{key}\t{value}" for key, value in facts.metrics().items()),
    "ruok": lambda facts: "imok",
    "srst": _srst,
    "srvr": lambda facts: _server_summary(facts, ""),
    "stat": lambda facts: _server_summary(facts, "Clients:\n" + _connections(facts, brief=True)),
    "stmk": lambda facts: str(facts.trace_mask),
    "wchc": _wchc,
    "wchp": _wchp,
    "wchs": _wchs,
}
_ALWAYS_ANSWERED: Final = ("envi", "gtmk", "isro", "ruok", "stmk")


class Words:
    def __init__(self, facts: Facts, whitelist: frozenset[str]) -> None:
        self._facts = facts
        self._allowed = frozenset(_WORDS) if "*" in whitelist else whitelist

    def serve(self, client: Client, data: bytes) -> int:
        """A connection's `WordServer`."""
        word = data[:4].decode("latin-1")
        if word not in _WORDS:
            return 0
        size = 12 if word == "stmk" and word in self._allowed else 4
        if len(data) >= size:
            counters = (client.traffic, self._facts.service.roster.totals)
            for traffic in counters:
                traffic.received += 1
            client.out.write(self._answer(word, data[4:size]).encode("utf-8", "replace"))
            for traffic in counters:
                traffic.sent += 1
            client.finish()
        return size

    def _answer(self, word: str, argument: bytes) -> str:
        if word not in self._allowed:
            return f"{word} is not executed because it is not in the whitelist.\n"
        if word not in _ALWAYS_ANSWERED and not self._facts.mode():
            return f"{NOT_SERVING}\n"
        if word == "stmk":
            self._facts.set_trace_mask(int.from_bytes(argument, signed=True))
        return _WORDS[word](self._facts)
