"""The lab's own session, which no ACL keeps out."""

import base64
import hashlib
import logging
import secrets
from typing import TYPE_CHECKING, Final

from servers.lab.zookeeper.node import close_client, start_client

if TYPE_CHECKING:
    from kazoo.client import KazooClient

_SYSTEM_PATHS: Final = ("/zookeeper", "/zookeeper/config", "/zookeeper/quota")


class Housekeeper:
    def __init__(self) -> None:
        self._credential = f"super:{secrets.token_hex(16)}"
        self._client: KazooClient | None = None

    @property
    def super_digest(self) -> str:
        digest = hashlib.sha1(self._credential.encode()).digest()
        return f"super:{base64.b64encode(digest).decode()}"

    @property
    def session_id(self) -> int | None:
        identity = None if self._client is None else self._client.client_id
        return None if identity is None else int(identity[0])

    def client(self, hosts: str) -> "KazooClient":
        if self._client is None:
            # Its reconnections are nobody's news, and would pass for those of the user's client.
            silent = logging.Logger(__name__, logging.CRITICAL)
            auth = [("digest", self._credential)]
            self._client = start_client(hosts, auth_data=auth, logger=silent)
        return self._client

    def close(self) -> None:
        if self._client is not None:
            close_client(self._client)
        self._client = None


def delete_everything(client: "KazooClient") -> None:
    """Delete all but ZooKeeper's own znodes, with one round trip for each level of the tree."""
    client.sync("/")
    doomed: list[str] = []
    level = [""]
    while level:
        listings = [client.get_children_async(path or "/") for path in level]
        level = [
            f"{path}/{child}"
            for path, listing in zip(level, listings, strict=True)
            for child in listing.get()
        ]
        doomed += [path for path in level if path not in _SYSTEM_PATHS]
    for deletion in [client.delete_async(path) for path in reversed(doomed)]:
        deletion.get()
