"""An instance as SENTINEL MASTER, REPLICAS and SENTINELS describe it."""

from cluster_redis.resp.reply import Reply, map_of
from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.instance import Instance, Peer
from cluster_redis.sentinel.monitor import Monitor
from cluster_redis.sentinel.server import Server


def describe(context: Context, monitor: Monitor, instance: Instance) -> Reply:
    service, now_ms = monitor.service, context.now_ms()
    is_master = instance is service.master
    fields: dict[str, object] = {
        "name": service.name_of(instance),
        "ip": context.shown(instance.endpoint),
        "port": instance.endpoint.port,
        "runid": instance.run_id,
        "flags": ",".join(_flags(monitor, instance)),
        "link-pending-commands": instance.backlog(),
        "link-refcount": 1,
    }
    if is_master and monitor.failover is not None:
        fields["failover-state"] = monitor.failover.state
    fields["last-ping-sent"] = instance.unanswered_ms(now_ms)
    fields["last-ok-ping-reply"] = now_ms - instance.healthy_ms
    fields["last-ping-reply"] = now_ms - instance.replied_ms
    if instance.down_since_ms:
        fields["s-down-time"] = now_ms - instance.down_since_ms
    if is_master and monitor.election.agreed_down_since_ms:
        fields["o-down-time"] = now_ms - monitor.election.agreed_down_since_ms
    fields["down-after-milliseconds"] = service.options.down_after_ms
    if isinstance(instance, Server):
        fields["info-refresh"] = now_ms - instance.reported_ms if instance.reported_ms else 0
        fields["role-reported"] = instance.role
        fields["role-reported-time"] = now_ms - instance.role_since_ms
        fields.update(_master_fields(monitor) if is_master else _replica_fields(instance))
    elif isinstance(instance, Peer):
        fields["last-hello-message"] = now_ms - instance.hello_ms
        fields["voted-leader"] = instance.vote or "?"
        fields["voted-leader-epoch"] = instance.vote_epoch
    return map_of({name: str(value) for name, value in fields.items()})


def _flags(monitor: Monitor, instance: Instance) -> list[str]:
    service, failover = monitor.service, monitor.failover
    is_master = instance is service.master
    flags = {
        "s_down": instance.down_since_ms != 0,
        "o_down": is_master and monitor.election.agreed_down_since_ms != 0,
        service.kind_of(instance): True,
        "disconnected": not instance.is_connected(),
        "master_down": isinstance(instance, Peer) and instance.sees_master_down,
    }
    if failover is not None and isinstance(instance, Server):
        flags["failover_in_progress"] = is_master
        flags["promoted"] = instance is failover.chosen
        flags[failover.progress.get(instance, "")] = instance in failover.progress
        flags["force_failover"] = is_master and failover.manual
    return [name for name, is_set in flags.items() if is_set]


def _master_fields(monitor: Monitor) -> dict[str, object]:
    service = monitor.service
    return {
        "config-epoch": service.config_epoch,
        "num-slaves": len(service.replicas),
        "num-other-sentinels": len(service.peers),
        "quorum": service.options.quorum,
        "failover-timeout": service.options.failover_timeout_ms,
        "parallel-syncs": service.options.parallel_syncs,
    }


def _replica_fields(replica: Server) -> dict[str, object]:
    report = replica.report
    return {
        "master-link-down-time": report.link_down_ms,
        "master-link-status": "ok" if report.link_is_up else "err",
        "master-host": report.master_host or "?",
        "master-port": report.master_port,
        "slave-priority": report.priority,
        "slave-repl-offset": report.applied_offset,
        "replica-announced": int(report.is_announced),
    }
