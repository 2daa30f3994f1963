"""The records of a Sentinel's own commands."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler
from cluster_redis.engine.flags import (
    ACL_ADMIN,
    ACL_DANGEROUS,
    ADMIN,
    FAST,
    LOADING,
    NO_SCRIPT,
    ONLY_SENTINEL,
    PUBSUB,
    STALE,
)
from cluster_redis.resp.reply import Reply, help_lines
from cluster_redis.sentinel.orders import Orders
from cluster_redis.sentinel.queries import Queries


def sentinel_commands(queries: Queries, orders: Orders) -> list[Command]:
    rows: list[tuple[str, Handler, int, str]] = [
        ("CKQUORUM <name>", queries.check_quorum, 3, "Tell whether a failover could be agreed."),
        ("CONFIG GET|SET <setting> [<value>] ...", orders.config, -4, "Read or change settings."),
        ("DEBUG [<period> <ms> ...]", orders.debug, -2, "Read or change the protocol's periods."),
        ("FAILOVER <name> [FORCE]", orders.failover, -3, "Replace a master without a vote."),
        ("FLUSHCONFIG", orders.flush_config, 2, "Rewrite the config file."),
        ("GET-MASTER-ADDR-BY-NAME <name>", queries.master_address, 3, "Give a master's address."),
        ("INFO-CACHE <name> ...", queries.info_cache, -3, "Give the servers' latest INFO."),
        (
            "IS-MASTER-DOWN-BY-ADDR <ip> <port> <epoch> <id>",
            queries.is_master_down,
            6,
            "Give an opinion on a master, and perhaps a vote.",
        ),
        ("MASTER <name>", queries.master, 3, "Describe a master."),
        ("MASTERS", queries.masters, 2, "Describe every master."),
        ("MONITOR <name> <ip> <port> <quorum>", orders.monitor, 6, "Start watching a master."),
        ("MYID", queries.my_id, 2, "Give this Sentinel's id."),
        ("PENDING-SCRIPTS", queries.pending_scripts, 2, "List the programs waiting to be run."),
        ("REMOVE <name>", orders.remove, 3, "Stop watching a master."),
        ("REPLICAS <name>", queries.replicas, 3, "Describe a master's replicas."),
        ("RESET <pattern>", orders.reset, 3, "Discover masters' replicas and Sentinels afresh."),
        ("SENTINELS <name>", queries.sentinels, 3, "Describe a master's other Sentinels."),
        ("SET <name> <option> <value> ...", orders.set, -5, "Change how a master is watched."),
        ("SIMULATE-FAILURE <point> ...", orders.simulate_failure, -3, "Exit during a failover."),
        ("SLAVES <name>", queries.replicas, 3, "The old name of REPLICAS."),
    ]
    lines = [line for usage, _, _, summary in rows for line in (usage, f"    {summary}")]

    def show_help(call: Call, argv: list[bytes]) -> Reply:
        return help_lines("SENTINEL", lines)

    admin = ADMIN | ONLY_SENTINEL
    anytime = LOADING | STALE | ONLY_SENTINEL
    subcommands = [
        Command(usage.split()[0].lower().encode(), run, arity, admin, [], summary, group="sentinel")
        for usage, run, arity, summary in rows
    ]
    subcommands.append(
        Command(b"help", show_help, 2, anytime, [], "List the subcommands.", group="sentinel")
    )
    return [
        Command(
            b"sentinel",
            None,
            -2,
            admin,
            [],
            "Ask or instruct a Sentinel.",
            group="sentinel",
            subcommands=subcommands,
        ),
        Command(
            b"role",
            queries.role,
            1,
            anytime | NO_SCRIPT | FAST,
            [],
            "Name the watched masters.",
            acl=ACL_ADMIN | ACL_DANGEROUS,
            group="server",
        ),
        Command(
            b"publish",
            queries.publish,
            3,
            anytime | PUBSUB | FAST,
            [],
            "Deliver another Sentinel's hello.",
            group="pubsub",
        ),
    ]
