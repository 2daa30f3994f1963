"""The AdminServer's commands, each of which gives a JSON object."""

from collections.abc import Callable
from typing import Final, NamedTuple

from mini_zk.admin.facts import NOT_SERVING, VERSION, Facts
from mini_zk.storage.zxid import counter_of, epoch_of
from servers.core.links import Address

Report = dict[str, object]


class Command(NamedTuple):
    names: tuple[str, ...]  # The first is the one that the index lists.
    run: Callable[[Facts], Report]
    needs_service: bool = True


def _configuration(facts: Facts) -> Report:
    config = facts.config
    return {
        "client_port": facts.client.port or -1,
        "data_dir": facts.folder(log=False),
        "data_log_dir": facts.folder(log=True),
        "tick_time": config.zab.tick_ms,
        "max_client_cnxns": config.max_connections_per_host,
        "min_session_timeout": config.min_session_timeout_ms,
        "max_session_timeout": config.max_session_timeout_ms,
        "server_id": config.zab.my_id,
        "client_port_listen_backlog": -1,
    }


def _connections(facts: Facts, brief: bool = False) -> Report:
    clients = facts.service.roster.clients
    return {
        "connections": [facts.connection(each, brief) for each in clients if not each.secure],
        "secure_connections": [facts.connection(each, brief) for each in clients if each.secure],
    }


def _reset_connections(facts: Facts) -> Report:
    facts.reset_connection_stats()
    return {}


def _reset_server(facts: Facts) -> Report:
    facts.service.roster.totals.reset()
    return {}


def _dirs(facts: Facts) -> Report:
    return {"datadir_size": facts.folder_size(False), "logdir_size": facts.folder_size(True)}


def _dump(facts: Facts) -> Report:
    return {
        "expiry_time_to_session_ids": facts.sessions_by_deadline(),
        "session_id_to_ephemeral_paths": facts.ephemerals(),
    }


def _hash(facts: Facts) -> Report:
    zxid = facts.service.database.zxid
    return {"digests": [{"zxid": zxid, "digest": facts.tree_digest(), "digest_version": 2}]}


def _initial_configuration(facts: Facts) -> Report:
    entries = facts.config.admin.shown.items()
    return {"initial_configuration": "".join(f"{key}={value}\n" for key, value in entries)}


def _last_snapshot(facts: Facts) -> Report:
    status = facts.service.ensemble.status()
    seconds = status.last_snapshot_ms // 1000
    return {"zxid": f"{status.last_snapshot_zxid % (1 << 64):x}", "timestamp": seconds}


def _leader(facts: Facts) -> Report:
    membership = facts.service.ensemble.membership()
    if membership is None:
        return {"error": "server is not initialized"}
    leader_id = facts.service.ensemble.status().leader_id
    leader = membership.members.get(leader_id)
    return {
        "is_leader": facts.mode() == "leader",
        "leader_id": leader_id,
        "leader_ip": "" if leader is None else leader.host,
    }


def _server_stats(facts: Facts) -> Report:
    metrics = facts.metrics()
    shared = ("packets_sent", "packets_received", "outstanding_requests", "server_state", "uptime")
    latencies = ("min_latency", "avg_latency", "max_latency")
    report: Report = {
        "version": VERSION,
        "read_only": facts.mode() == "read-only",
        "server_stats": {key: metrics[key] for key in shared + latencies}
        | {
            "num_alive_client_connections": metrics["num_alive_connections"],
            "auth_failed_count": metrics["auth_failed_count"],
            "last_processed_zxid": facts.service.database.zxid,
            "data_dir_size": facts.folder_size(log=False),
            "log_dir_size": facts.folder_size(log=True),
        },
        "node_count": metrics["znode_count"],
    }
    if facts.mode() == "leader":
        report["proposal_stats"] = {
            f"{kind}_buffer_size": metrics[f"{kind}_proposal_size"]
            for kind in ("last", "min", "max")
        }
    return report


def _voting_view(facts: Facts) -> Report:
    membership = facts.service.ensemble.membership()
    voters = [] if membership is None else [membership.members[n] for n in membership.voters]
    view = {
        voter.id: {
            "server_addresses": [str(voter.quorum_address)],
            "election_addresses": [str(voter.election_address)],
            "client_address": voter.spec().partition(";")[2],
            "learner_type": "participant",
        }
        for voter in voters
    }
    return {"current_config": view}


def _zab_state(facts: Facts) -> Report:
    membership = facts.service.ensemble.membership()
    if membership is None:
        return {"voting": False, "zabstate": ""}
    my_id, zxid = facts.config.zab.my_id, int(facts.service.database.zxid)
    me = membership.members.get(my_id)
    return {
        "myid": my_id,
        "is_leader": facts.mode() == "leader",
        "quorum_address": None if me is None else str(me.quorum_address),
        "election_address": None if me is None else str(me.election_address),
        "client_address": str(Address(facts.client.host or "127.0.0.1", facts.client.port)),
        "voting": my_id in membership.voters,
        "last_zxid": f"{zxid:#x}",
        "zab_epoch": epoch_of(zxid),
        "zab_counter": counter_of(zxid),
        "zabstate": facts.service.ensemble.status().phase,
    }


def _trace_mask(facts: Facts) -> Report:
    return {"tracemask": facts.trace_mask}


COMMANDS: Final = (
    Command(("configuration", "conf", "config"), _configuration),
    Command(("connection_stat_reset", "crst"), _reset_connections),
    Command(("connections", "cons"), _connections),
    Command(("dirs",), _dirs),
    Command(("dump",), _dump),
    Command(("environment", "env", "envi"), lambda facts: {**facts.environment()}, False),
    Command(("get_trace_mask", "gtmk"), _trace_mask, False),
    Command(("hash",), _hash),
    Command(("initial_configuration", "icfg"), _initial_configuration),
    Command(("is_read_only", "isro"), lambda facts: {"read_only": facts.mode() == "read-only"}),
    Command(("last_snapshot", "lsnp"), _last_snapshot),
    Command(("leader", "lead"), _leader),
    Command(("monitor", "mntr"), Facts.metrics, False),
    Command(
        ("observers", "obsr"),
        lambda facts: {"synced_observers": facts.service.ensemble.status().synced_observers},
    ),
    Command(("ruok",), lambda facts: {}),
    Command(("server_stats", "srvr"), _server_stats),
    Command(("set_trace_mask", "stmk"), _trace_mask, False),
    Command(("stat_reset", "srst"), _reset_server),
    Command(("stats", "stat"), lambda facts: _server_stats(facts) | _connections(facts, True)),
    Command(("system_properties", "sysp"), lambda facts: {**facts.config.admin.shown}, False),
    Command(("voting_view",), _voting_view),
    Command(("watch_summary", "wchs"), lambda facts: {**facts.watch_summary()}),
    Command(
        ("watches", "wchc"),
        lambda facts: {"session_id_to_watched_paths": facts.watches_by_session()},
    ),
    Command(
        ("watches_by_path", "wchp"), lambda facts: {"path_to_session_ids": facts.watches_by_path()}
    ),
    Command(("zabstate",), _zab_state, False),
)


def run_command(facts: Facts, name: str, arguments: dict[str, str]) -> Report:
    command = next((command for command in COMMANDS if name in command.names), None)
    if command is None:
        return {"command": name, "error": f"Unknown command: {name}"}
    if command.needs_service and not facts.mode():
        return {"command": name, "error": NOT_SERVING}
    if command.names[0] == "set_trace_mask":
        try:
            facts.set_trace_mask(int(arguments.get("traceMask", "")))
        except ValueError:
            return {"command": name, "error": "setTraceMask requires long traceMask argument"}
    return {"command": command.names[0], "error": None} | command.run(facts)
