"""An ensemble's znodes, sessions and lock queues, for showing."""

import re
from collections import defaultdict
from typing import Any, Final

from kazoo.exceptions import KazooException, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError

from servers.lab.errors import LabError
from servers.lab.zookeeper.ensemble import ZooKeeperEnsemble

_SEQUENTIAL: Final = re.compile(r"(?P<parent>.*)/(?P<name>[^/]*(?P<number>\d{10}))")
_MOST_SHOWN: Final = 500
_DATA_BYTES_SHOWN: Final = 4096
_TIMEOUT: Final = 2.0


def _session_name(session_id: int) -> str:
    """As text, since JavaScript's numbers cannot hold 64 bits."""
    return f"{session_id % 2**64:#x}"


def read_znode(ensemble: ZooKeeperEnsemble, path: str) -> dict[str, Any]:
    ensemble.leader()  # Without one, say so at once.
    try:
        client = ensemble.superuser()
        data, stat = client.get_async(path).get(timeout=_TIMEOUT)
        children = client.get_children_async(path).get(timeout=_TIMEOUT)
    except NoNodeError:
        raise LabError(f"{path} does not exist") from None
    except (KazooException, KazooTimeoutError) as error:
        raise LabError(f"cannot read {path}: {error!r}") from None
    return {
        "path": path,
        "data": (data or b"")[:_DATA_BYTES_SHOWN].decode(errors="backslashreplace"),
        "size": stat.dataLength,
        "version": stat.version,
        "owner": _session_name(stat.ephemeralOwner) if stat.ephemeralOwner else None,
        "children": sorted(children)[:_MOST_SHOWN],
        "child_count": len(children),
    }


def read_sessions(ensemble: ZooKeeperEnsemble) -> dict[str, Any]:
    """A lock queue is the ephemeral sequential children of one znode, lowest number first."""
    sessions = []
    queues: defaultdict[str, list[tuple[str, str, str]]] = defaultdict(list)
    for session in ensemble.sessions():
        name, paths = _session_name(session["id"]), session["ephemerals"]
        sessions.append({"id": name, "timeout_ms": session["timeout_ms"], "ephemerals": len(paths)})
        for found in filter(None, map(_SEQUENTIAL.fullmatch, paths)):
            queues[found["parent"] or "/"].append((found["number"], found["name"], name))
    return {
        "sessions": sessions[:_MOST_SHOWN],
        "queues": [
            {
                "path": path,
                "waiters": [
                    {"name": child, "session": owner}
                    for _, child, owner in sorted(waiters)[:_MOST_SHOWN]
                ],
            }
            for path, waiters in sorted(queues.items())[:_MOST_SHOWN]
        ],
    }
