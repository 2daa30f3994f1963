"""What the lab may ask of a node over its private channel."""

from mini_zk.admin.facts import mode_name
from mini_zk.service import Service
from mini_zk.sessions import session_text, signed
from mini_zk.zab.interface import LOOKING
from servers.core.host import Host


class Controls:
    def __init__(self, service: Service) -> None:
        self._service = service

    def offer_to(self, host: Host) -> None:
        faults = self._service.pipeline.faults
        host.offer("fail_command", faults.fail)
        host.offer("stall_command", faults.stall)
        host.offer("clear_command_faults", faults.clear)
        host.offer("expire_session", self._expire_session)
        host.offer("sessions", self._sessions)
        host.offer("status", self._status)

    def _expire_session(self, arguments: list[str]) -> None:
        (text,) = arguments
        session = signed(int(text, 0))
        service = self._service
        if service.admission.local.end(session):
            return
        if service.role == LOOKING:
            raise ValueError("this node has no leader")
        if session not in service.database.sessions:
            raise ValueError(f"there is no session {session_text(session)}")
        service.router.close_session(session)

    def _sessions(self, arguments: list[str]) -> list[dict[str, object]]:
        database = self._service.database
        return [
            {
                "id": session,
                "timeout_ms": timeout_ms,
                "ephemerals": sorted(path.decode() for path in database.tree.owned_by(session)),
            }
            for session, timeout_ms in database.sessions.items()
        ]

    def _status(self, arguments: list[str]) -> dict[str, object]:
        return {"role": mode_name(self._service) or "looking", "zxid": self._service.database.zxid}
