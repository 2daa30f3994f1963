"""Choosing the replica to promote."""

from typing import Final

from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.server import Server
from cluster_redis.sentinel.service import Service
from cluster_redis.sentinel.settings import INFO_PERIOD, PING_PERIOD

_MISSED_PINGS: Final = 5
_MISSED_REPORTS: Final = 3
_STALENESS_FACTOR: Final = 10


def objection(context: Context, service: Service, replica: Server, allow_stale: bool) -> str:
    """Why a replica may not be promoted, if there is a reason."""
    now_ms = context.now_ms()
    quiet_limit_ms = _MISSED_PINGS * context.periods[PING_PERIOD]
    if replica.down_since_ms or not replica.is_connected():
        return "it is not reachable"
    if now_ms - replica.healthy_ms > quiet_limit_ms:
        return "it has not answered pings lately"
    if replica.report.priority == 0:
        return "its replica-priority is 0"
    down_since_ms = service.master.down_since_ms
    report_life_ms = (
        quiet_limit_ms if down_since_ms else _MISSED_REPORTS * context.periods[INFO_PERIOD]
    )
    if now_ms - replica.reported_ms > report_life_ms:
        return "it has not answered INFO lately"
    limit_ms = _STALENESS_FACTOR * service.options.down_after_ms
    limit_ms += now_ms - down_since_ms if down_since_ms else 0
    if replica.report.link_down_ms > limit_ms and not allow_stale:
        return (
            f"it lost its master {replica.report.link_down_ms // 1000} s ago, so its data may be "
            f"stale; SENTINEL FAILOVER {service.name} FORCE accepts that"
        )
    return ""


def _rank(replica: Server) -> tuple[int, int, str]:
    return replica.report.priority, -replica.report.applied_offset, replica.run_id


def best_replica(context: Context, service: Service, allow_stale: bool) -> Server | None:
    """If there is none, the log says what is wrong with each."""
    objections = {each: objection(context, service, each, allow_stale) for each in service.replicas}
    eligible = [replica for replica, reason in objections.items() if not reason]
    if eligible:
        return min(eligible, key=_rank)
    for replica, reason in objections.items():
        context.host.log.warning(f"Cannot promote {service.describe(replica)}: {reason}")
    return None
