"""What the monitoring commands report, before it is worded as text or JSON."""

import struct
import sys
from binascii import crc32
from os.path import join
from typing import Final

from mini_zk import opcodes as op
from mini_zk.clients import admission
from mini_zk.clients.client import OPEN, Client
from mini_zk.config.settings import Config
from mini_zk.service import Service
from mini_zk.state import paths
from mini_zk.storage.folder import Folder
from mini_zk.zab.interface import FOLLOWING, LEADING, OBSERVING
from servers.core import version
from servers.core.build import describe_build
from servers.core.host import Host
from servers.core.log import DEBUG, NOTICE

# Clients and exporters parse this shape, down to the date.
VERSION: Final = f"3.8.0-{version.NAME}-{version.VERSION}, built on 2027-01-03 00:00 UTC"
NOT_SERVING: Final = "This ZooKeeper instance is not currently serving requests"

_DEFAULT_TRACE_MASK: Final = 306
_ROLES: Final = {LEADING: "leader", FOLLOWING: "follower", OBSERVING: "observer"}
_PEER_STATES: Final = {LEADING: "leading", FOLLOWING: "following", OBSERVING: "observing"}


def mode_name(service: Service) -> str:
    """Empty while the node serves nobody."""
    if service.admission.mode == admission.READ_ONLY:
        return "read-only"
    if service.role == LEADING and service.ensemble.membership() is None:
        return "standalone"
    return _ROLES.get(service.role, "")


def address_text(client: Client) -> str:
    return f"/{client.link.peer}"


class Facts:
    def __init__(self, host: Host, config: Config, service: Service) -> None:
        self.host = host
        self.config = config
        self.service = service
        self.client = config.client  # A reconfig may move it.
        self.trace_mask = _DEFAULT_TRACE_MASK
        self._started_ms = host.clock.monotonic_ms()

    def mode(self) -> str:
        return mode_name(self.service)

    def set_trace_mask(self, mask: int) -> None:
        """There are no trace categories here: any beyond the default turns on the debug log."""
        self.trace_mask = mask
        self.host.log.level = DEBUG if mask & ~_DEFAULT_TRACE_MASK else NOTICE

    def reset_connection_stats(self) -> None:
        for client in self.service.roster.clients:
            client.traffic.reset()

    def outstanding(self) -> int:
        return sum(int(client.backlog.count) for client in self.service.roster.clients)

    def folder(self, log: bool) -> str:
        zab = self.config.zab
        return Folder(self.host.disk, zab.data_log_dir if log else zab.data_dir).path

    def folder_size(self, log: bool) -> int:
        folder, total = self.folder(log), 0
        for name in self.host.disk.names(folder):
            try:
                total += self.host.disk.size(join(folder, name))
            except FileNotFoundError:
                pass  # A snapshot was renamed or purged meanwhile.
        return total

    def environment(self) -> dict[str, str]:
        import platform

        usage = self.host.usage()
        return {
            "zookeeper.version": VERSION,
            "host.name": platform.node(),
            "miniservers.version": version.VERSION,
            "miniservers.build": describe_build(),
            "python.version": platform.python_version(),
            "python.home": sys.prefix,
            "os.name": platform.system(),
            "os.arch": platform.machine(),
            "os.version": platform.release(),
            "os.memory.max": f"{usage.machine_bytes >> 20}MB",
            "os.memory.total": f"{usage.resident_bytes >> 20}MB",
        }

    def connection(self, client: Client, brief: bool) -> dict[str, object]:
        traffic = client.traffic
        info: dict[str, object] = {
            "remote_socket_address": str(client.link.peer),
            "interest_ops": int(client.state == OPEN and client.resume is None),
            "outstanding_requests": client.backlog.count,
            "packets_received": traffic.received,
            "packets_sent": traffic.sent,
        }
        if brief:
            return info
        request = op.REQUESTS.get(client.last_opcode)
        age_ms = self.host.clock.monotonic_ms() - client.opened_ms
        return info | {
            "session_id": client.session,
            "last_operation": "SESS" if request is None else request[1],
            "established": self.host.clock.wall_ms() - age_ms,
            "session_timeout": client.timeout_ms,
            "last_cxid": client.last_xid,
            "last_zxid": client.last_zxid,
            "last_response_time": client.last_answer_ms,
            "last_latency": traffic.last_latency_ms,
            "min_latency": traffic.min_latency_ms,
            "avg_latency": int(traffic.average_latency_ms()),
            "max_latency": traffic.max_latency_ms,
        }

    def sessions_by_deadline(self) -> dict[int, list[int]]:
        """Grouped by the tick at which they expire, on the monotonic clock."""
        proposer = self.service.router.proposer
        leases = {} if proposer is None else proposer.leases.by_session
        tick_ms = self.config.zab.tick_ms
        grouped: dict[int, list[int]] = {}
        for session, lease in (leases | self.service.admission.local.leases.by_session).items():
            grouped.setdefault((lease.deadline_ms // tick_ms + 1) * tick_ms, []).append(session)
        return dict(sorted(grouped.items()))

    def ephemerals(self) -> dict[int, list[str]]:
        owners = self.service.database.tree.ephemerals
        return {session: [_text(path) for path in owned] for session, owned in owners.items()}

    def watches_by_session(self) -> dict[int, list[str]]:
        watchers = self.service.database.watches.data.by_watcher
        return {each.session: sorted(map(_text, watched)) for each, watched in watchers.items()}

    def watches_by_path(self) -> dict[str, list[int]]:
        watched = self.service.database.watches.data.by_path
        return {_text(path): [each.session for each in modes] for path, modes in watched.items()}

    def watch_summary(self) -> dict[str, int]:
        table = self.service.database.watches.data
        return {
            "num_connections": len(table.by_watcher),
            "num_paths": len(table.by_path),
            "num_total_watches": table.count(),
        }

    def tree_digest(self) -> int:
        """What ZooKeeper's running digest is at the same zxid."""
        digest = 0
        for path, node in self.service.database.tree.nodes.items():
            if path != paths.ROOT and not path.startswith(paths.SYSTEM + b"/"):
                times = (node.czxid, node.mzxid, node.pzxid, node.ctime, node.mtime)
                versions = (node.version, node.creations, node.aversion)
                stat = struct.pack(">5q3iq", *times, *versions, node.owner)
                digest += crc32(stat, crc32(node.data or b"", crc32(path)))
        return digest

    def metrics(self) -> dict[str, object]:
        service = self.service
        database, totals, usage = service.database, service.roster.totals, self.host.usage()
        return {
            "version": VERSION,
            "server_state": self.mode(),
            "avg_latency": totals.average_latency_ms(),
            "max_latency": totals.max_latency_ms,
            "min_latency": totals.min_latency_ms,
            "packets_received": totals.received,
            "packets_sent": totals.sent,
            "num_alive_connections": len(service.roster.clients),
            "outstanding_requests": self.outstanding(),
            "uptime": self.host.clock.monotonic_ms() - self._started_ms,
            "znode_count": len(database.tree.nodes),
            "watch_count": database.watches.data.count() + database.watches.children.count(),
            "ephemerals_count": sum(len(owned) for owned in database.tree.ephemerals.values()),
            "approximate_data_size": database.tree.data_size,
            "global_sessions": len(database.sessions),
            "local_sessions": len(service.admission.local.leases.by_session),
            "open_file_descriptor_count": usage.open_descriptors,
            "max_file_descriptor_count": usage.max_descriptors,
            "auth_failed_count": service.credentials.failures,
            "connection_rejected": service.roster.rejected,
        } | self._ensemble_metrics()

    def _ensemble_metrics(self) -> dict[str, object]:
        membership, status = self.service.ensemble.membership(), self.service.ensemble.status()
        if membership is None:
            return {}
        metrics: dict[str, object] = {
            "peer_state": f"{_PEER_STATES.get(status.role, 'looking')} - {status.phase}",
            "quorum_size": len(membership.voters),
        }
        if self.service.role != LEADING:
            return metrics
        return metrics | {
            "learners": status.learners,
            "synced_followers": status.synced_followers,
            "synced_non_voting_followers": status.synced_non_voting_followers,
            "synced_observers": status.synced_observers,
            "pending_syncs": status.pending_syncs,
            "leader_uptime": self.host.clock.monotonic_ms() - self.service.role_since_ms,
            "last_proposal_size": status.last_proposal_size,
            "min_proposal_size": status.min_proposal_size,
            "max_proposal_size": status.max_proposal_size,
        }


def _text(path: bytes) -> str:
    """A watched path is whatever a client sent, and must not forge lines in a report."""
    text = path.decode("utf-8", "replace")
    return text if text.isprintable() else repr(text)[1:-1]
