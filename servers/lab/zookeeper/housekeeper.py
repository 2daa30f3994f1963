"""The lab's own session, which no ACL keeps out."""

import base64
import hashlib
import logging
import secrets
import threading
from typing import TYPE_CHECKING, Final

from servers.lab.zookeeper.node import close_client, start_client

if TYPE_CHECKING:
    from kazoo.client import KazooClient

_SYSTEM_PATHS: Final = ("/zookeeper", "/zookeeper/config", "/zookeeper/quota")


class Housekeeper:
    def __init__(self) -> None:
        self._credential = f"super:{secrets.token_hex(16)}"
        self.session_ids: set[int] = set()  # One that it has given up may not have expired yet.
        self._client: KazooClient | None = None
        self._lock = threading.RLock()

    @property
    def super_digest(self) -> str:
        digest = hashlib.sha1(self._credential.encode()).digest()
        return f"super:{base64.b64encode(digest).decode()}"

    def client(self, hosts: str) -> "KazooClient":
        with self._lock:
            # An old client would never take a server that has lost its data, or a new one.
            if self._client is None or not self._client.connected:
                self.close()
                self._client = self._connect(hosts)
            return self._client

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                close_client(self._client)
            self._client = None

    def _connect(self, hosts: str) -> "KazooClient":
        # Its reconnections are nobody's news, and would pass for those of the user's client.
        silent = logging.Logger(__name__, logging.CRITICAL)
        client = start_client(hosts, auth_data=[("digest", self._credential)], logger=silent)

        def note_session(_: object = None) -> None:
            if (identity := client.client_id) is not None:
                self.session_ids.add(identity[0])

        client.add_listener(note_session)
        note_session()
        return client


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
