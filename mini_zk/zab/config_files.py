"""Keeps the membership beside zoo.cfg, in the files that ZooKeeper's reconfig uses."""

from typing import Final

from mini_zk.zab.membership import Member, Membership, is_membership_key, parse_membership_text
from servers.core.host import Fatal
from servers.core.storage import Disk

# Holds the addresses of a server that the membership lacks, so that it can start again as it is.
# Given a fresh file instead, it would forget its removal and could revive the former membership.
OUTSIDER_KEY: Final = "nonMember"


class ConfigFiles:
    def __init__(self, disk: Disk, static_path: str) -> None:
        self._disk = disk
        self._static_path = static_path
        self._next_path = f"{static_path}.dynamic.next"

    def load_proposed(self) -> Membership | None:
        if not self._disk.exists(self._next_path):
            return None
        try:
            return parse_membership_text(self._disk.read(self._next_path).decode())
        except ValueError as error:
            raise Fatal(f"{self._next_path}: {error}") from error

    def save_proposed(self, membership: Membership | None) -> None:
        try:
            if membership is None:
                self._disk.remove(self._next_path)
            else:
                self._disk.replace(self._next_path, membership.text().encode())
        except OSError as error:
            raise Fatal(f"cannot store {self._next_path}: {error}") from error

    def save_active(self, membership: Membership, me: Member) -> None:
        path = f"{self._static_path}.dynamic.{membership.version:x}"
        lines = "".join(f"{line}\n" for line in membership.lines(as_written=True))
        try:
            self._disk.replace(path, lines.encode())
            static = self._static_pointing_at(path, me, me.id in membership.members)
            self._disk.replace(self._static_path, static)
        except OSError as error:
            raise Fatal(
                f"cannot store the membership beside {self._static_path}: {error}"
            ) from error

    def _static_pointing_at(self, dynamic_path: str, me: Member, is_member: bool) -> bytes:
        """zoo.cfg without what the dynamic file now states. Comments and other lines stay."""
        from javaproperties import PropertiesFile

        text = self._disk.read(self._static_path).decode("utf-8-sig", "surrogateescape")
        entries = PropertiesFile.loads(text)
        outdated = ["dynamicconfigfile", "peertype", OUTSIDER_KEY.lower()]
        if me.client_host:
            outdated += ["clientport", "clientportaddress"]
        for key in list(entries):
            if key.lower() in outdated or is_membership_key(key.lower()):
                del entries[key]
            elif key.lower() == "clientport" and me.client_port:
                entries[key] = str(me.client_port)
        if not is_member:
            entries[OUTSIDER_KEY] = me.spec(as_written=True)
        entries["dynamicConfigFile"] = dynamic_path
        return entries.dumps().encode("utf-8", "surrogateescape")
