"""What the Redis topologies share: config files, replication checks and emptying."""

import re
from typing import Final

from servers.lab.errors import NotYet, expect
from servers.lab.ports import HOST
from servers.lab.redis.config_file import directives
from servers.lab.redis.node import RedisNode, Word, replication_offset
from servers.lab.status import NodeStatus
from servers.lab.topology import Settings, Topology

_OWN_DIRECTIVES: Final = ("port", "dir", "daemonize", "cluster-port", "cluster-config-file")
_REPLICAOF: Final = re.compile(r"^replicaof .*\n", re.MULTILINE)
_CATCH_UP_MS: Final = 1000


class RedisTopology(Topology[RedisNode]):
    _fresh_settings: object

    @property
    def password(self) -> str | None:
        return str(self._given().get("requirepass") or "") or None

    def status(self) -> list[NodeStatus]:
        statuses = super().status()
        offsets = {status.name: status.position for status in statuses}
        for status in statuses:
            ahead = offsets.get(status.follows)
            if ahead is not None and status.position is not None:
                status.lag = max(0, ahead - status.position)
        return statuses

    def _given(self) -> dict[str, object]:
        return {name.lower(): value for name, value in self.config.items()}

    def _make_node(self, name: str, ports: list[int], real: bool) -> RedisNode:
        return RedisNode(self._site, name, ports, real, self.password)

    def _data_nodes(self) -> list[RedisNode]:
        return [node for node in self.nodes if not node.is_sentinel]

    def _write_config(self, node: RedisNode, own: Settings, follows: RedisNode | None) -> None:
        """`own` holds the topology's defaults, which the user's settings override."""
        given = self._given()
        for name in _OWN_DIRECTIVES:
            if name in given:
                raise ValueError(f"the lab sets {name} itself, for each node")
        settings = {"bind": HOST, "port": node.port, "dir": node.data_folder, **own}
        settings["repl-diskless-sync-delay"] = 0
        if not given.keys() & {"save", "appendonly"}:
            settings |= {"appendonly": True, "save": ""}
        if self.password:
            settings["masterauth"] = self.password
        text = directives(settings | given)
        if node.config_path.exists():
            # Whom it follows now is state, written there by a failover.
            text += "".join(_REPLICAOF.findall(node.config_path.read_text(errors="replace")))
        elif follows is not None:
            text += directives({"replicaof": [follows.host, follows.port]})
        node.write_config(text)

    def _check_following(self, replica: RedisNode, master: RedisNode) -> None:
        self._check_joined(replica, master)
        ahead = master.info("replication")
        info = replica.info("replication")
        expect(
            info.get("master_port") == str(master.port) and info["master_link_status"] == "up",
            f"{replica.name} has no link to {master.name}",
        )
        expect(
            f"port={replica.port},state=online" in str(ahead),
            f"{master.name} does not count {replica.name} as online",
        )
        behind = replication_offset(ahead) - replication_offset(info)
        expect(behind <= 0, f"{replica.name} is {behind} bytes behind {master.name}")

    def _on_started(self) -> None:
        self._fresh_settings = self._settings()

    def _settings(self) -> object:
        """All that a client can change besides data, and that `_empty` does not undo."""
        questions = [("CONFIG", "GET", "*"), ("ACL", "LIST")]
        try:
            return [node.call_all(questions) for node in self._data_nodes()]
        except NotYet:
            return object()  # Unknown, so never equal.

    def _empty(self) -> bool:
        nodes = self._data_nodes()
        try:
            expect(self._settings() == self._fresh_settings, "settings or roles have changed")
            roles = [node.call_all([*self._tidying(), ("ROLE",)])[-1] for node in nodes]
            for node, role in zip(nodes, roles, strict=True):
                if role[0] == b"master":
                    wait = ("WAIT", len(role[2]), _CATCH_UP_MS)
                    replies = node.call_all([("FLUSHALL",), ("FUNCTION", "FLUSH"), wait])
                    expect(replies[-1] >= len(role[2]), "a replica lags")
        except NotYet:
            return False
        snapshot = str(self._given().get("dbfilename", "dump.rdb"))
        for node in nodes:  # FLUSHALL may leave it, and a restart would bring the data back.
            (node.data_folder / snapshot).unlink(missing_ok=True)
        return True

    def _tidying(self) -> list[tuple[Word, ...]]:
        commands: list[tuple[Word, ...]] = [("CLIENT", "UNPAUSE")]
        if len(self._data_nodes()) == len(self.nodes):  # Sentinels' links look like any client's.
            commands += [("CLIENT", "KILL", "TYPE", kind) for kind in ("normal", "pubsub")]
        commands += [("SCRIPT", "FLUSH"), ("ACL", "LOG", "RESET"), ("CONFIG", "RESETSTAT")]
        return [*commands, ("SLOWLOG", "RESET"), ("LATENCY", "RESET")]
