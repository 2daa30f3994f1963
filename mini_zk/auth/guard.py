"""Checks identities against ACLs, and turns the ACL in a request into the one to store."""

from typing import Final

from mypy_extensions import i64

from mini_zk import errors
from mini_zk.auth import names
from mini_zk.auth.acl import Acl, AclCache, Entry, decode_entries
from mini_zk.config.settings import Config
from mini_zk.errors import Refused
from mini_zk.zab.interface import Identities

# The schemes whose identities an `auth` entry stands for. An address proves nothing.
_PROVEN: Final = ("digest", "sasl", "x509")
_ENTRY_OVERHEAD: Final = 12


class Guard:
    def __init__(self, config: Config) -> None:
        self._schemes = config.security.schemes
        self._skip_acl = config.security.skip_acl
        self._max_bytes = config.zab.max_buffer
        self._resolved = AclCache()

    def permits(self, acl: Acl, permission: i64, who: Identities) -> bool:
        """Whether the list grants any of the `permission` bits."""
        if acl.anyone & permission or self._skip_acl:
            return True
        return any(self._grants(acl, permission, scheme, name) for scheme, name in who)

    def require(self, acl: Acl, permission: i64, who: Identities) -> None:
        if not self.permits(acl, permission, who):
            raise Refused(errors.NO_AUTH)

    def _grants(self, acl: Acl, permission: i64, scheme: str, name: str) -> bool:
        if scheme == "super":
            return True
        if scheme not in self._schemes:
            return False
        if scheme == "ip":
            matching = [(scheme, network) for network in names.networks_of(name)]
        elif scheme == "sasl" and name == "super":
            matching = [identity for identity in acl.grants if identity[0] == scheme]
        else:
            matching = [(scheme, name)]
        return any(acl.grants.get(identity, 0) & permission for identity in matching)

    def resolve(self, encoded: bytes, who: Identities) -> Acl:
        """Validate a requested list, dropping repeats and expanding `auth` entries."""
        acl = self._resolved.get(encoded)
        if acl is not None:
            return acl
        requested = list(dict.fromkeys(decode_entries(encoded)))
        if not requested:
            raise Refused(errors.INVALID_ACL)
        entries: list[Entry] = []
        size = 0
        for entry in requested:
            for resolved in self._expand(entry, who):
                entries.append(resolved)
                size += _ENTRY_OVERHEAD + len(resolved[1]) + len(resolved[2].encode())
            if size > self._max_bytes:
                raise Refused(errors.INVALID_ACL)
        acl = Acl(entries)
        if all(entry[1] != "auth" for entry in requested):
            self._resolved.put(encoded, acl)
        return acl

    def _expand(self, entry: Entry, who: Identities) -> list[Entry]:
        permissions, scheme, name = entry
        if scheme == "auth":
            own = [(permissions, s, n) for s, n in who if s in _PROVEN and s in self._schemes]
            if own:
                return own
        elif (scheme == "world" and name == "anyone") or (
            scheme in self._schemes and names.is_valid(scheme, name)
        ):
            return [entry]
        raise Refused(errors.INVALID_ACL)
