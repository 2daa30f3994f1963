"""Client-side caching: remembering who read which key, and telling them when it changes."""

from collections import OrderedDict
from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_MULTI, CLIENT_SUBSCRIBED, CLIENT_TRACKING, Client
from cluster_redis.engine.client_budget import ClientBudget
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.command import Command
from cluster_redis.engine.executor import CommandObserver
from cluster_redis.engine.flags import ACL_SCRIPTING, READONLY
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.journal import KeyListener
from cluster_redis.resp.reply import Push

_CHANNEL: Final = b"__redis__:invalidate"
_EVICTIONS_PER_TURN: Final = 10_000
_NOBODY: Final = 0


class Tracker:
    """What one client asked of CLIENT TRACKING."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.redirect_id = 0
        self.redirect_broken = False
        self.broadcasts = False
        self.prefixes: list[bytes] = []
        self.opts_in = False
        self.opts_out = False
        self.skips_own_writes = False
        self.caching_given = False  # CLIENT CACHING, for the next command or transaction.

    def remembers_reads(self) -> bool:
        if self.broadcasts:
            return False
        return self.caching_given if self.opts_in else not self.caching_given


class _Broadcast:
    def __init__(self) -> None:
        self.trackers: list[Tracker] = []
        self.changed: dict[bytes, int] = {}  # With the id of each key's only writer in this turn.


class Tracking(KeyListener):
    """It watches commands and keys only while some client tracks."""

    def __init__(self, engine: Engine, budget: ClientBudget) -> None:
        self.trackers: dict[int, Tracker] = {}  # By client id.
        self._readers: OrderedDict[bytes, dict[int, None]] = OrderedDict()
        self._reads = 0
        self._broadcasts: dict[bytes, _Broadcast] = {}
        self._engine = engine
        self._budget = budget
        self._observer = _Reads(self, engine)
        self._ends_turns = False
        engine.clients.observe(_Cleanup(self))
        engine.reports.add_info("clients", lambda: {"tracking_clients": len(self.trackers)})
        engine.reports.add_info("stats", self._info)

    def enable(self, tracker: Tracker) -> None:
        """Put this in place of the client's earlier tracker, which keeps its place in the table."""
        engine = self._engine
        self._leave_broadcasts(tracker.client)
        self.trackers[tracker.client.id] = tracker
        tracker.client.flags |= CLIENT_TRACKING
        for prefix in tracker.prefixes:
            self._broadcasts.setdefault(prefix, _Broadcast()).trackers.append(tracker)
        engine.keyspace.journal.listen(self)
        engine.executor.observe(self._observer)
        if not self._ends_turns:
            self._ends_turns = True
            engine.output.before_replies(self._end_turn)

    def disable(self, client: Client) -> None:
        if not client.flags & CLIENT_TRACKING:
            return
        self._leave_broadcasts(client)
        del self.trackers[client.id]
        client.flags &= ~CLIENT_TRACKING
        if not self.trackers:
            self._forget_reads()
            self._engine.keyspace.journal.unlisten(self)
            self._engine.executor.unobserve(self._observer)

    def _leave_broadcasts(self, client: Client) -> None:
        tracker = self.trackers.get(client.id)
        if tracker is None or not tracker.prefixes:
            return
        self._broadcast()
        for prefix in tracker.prefixes:
            listeners = self._broadcasts[prefix].trackers
            listeners.remove(tracker)
            if not listeners:
                del self._broadcasts[prefix]

    def remember(self, client_id: int, key: bytes) -> None:
        readers = self._readers.get(key)
        if readers is None:
            readers = self._readers[key] = {}
        if client_id not in readers:
            readers[client_id] = None
            self._reads += 1

    def _forget_reads(self) -> None:
        self._readers.clear()
        self._reads = 0

    def on_change(self, db_index: int, key: bytes) -> None:
        current = self._engine.executor.current
        writer_id = _NOBODY if current is None else current.id
        # A key that expires as it is read was not written by its reader.
        author_id = writer_id if self._engine.keyspace.view.writing else _NOBODY
        for prefix, broadcast in self._broadcasts.items():
            if key.startswith(prefix):
                alone = broadcast.changed.get(key, author_id) == author_id
                broadcast.changed[key] = author_id if alone else _NOBODY
        readers = self._readers.pop(key, None)
        if readers is not None:
            self._invalidate(key, readers, writer_id)

    def _invalidate(self, key: bytes, readers: dict[int, None], writer_id: int) -> None:
        self._reads -= len(readers)
        for client_id in readers:
            tracker = self.trackers.get(client_id)
            if tracker is None or tracker.broadcasts:
                continue
            if not (tracker.skips_own_writes and client_id == writer_id):
                self._tell(tracker, [key])

    def on_flush(self) -> None:
        for tracker in self.trackers.values():
            self._tell(tracker, None)
        self._forget_reads()

    def _end_turn(self) -> None:
        if self._engine.keyspace.view.depth:
            return
        self._broadcast()
        limit = self._engine.config.tracking_table_max_keys
        excess = len(self._readers) - limit if limit else 0
        for _ in range(min(excess, _EVICTIONS_PER_TURN)):
            key, readers = self._readers.popitem(last=False)
            self._invalidate(key, readers, _NOBODY)

    def _broadcast(self) -> None:
        for broadcast in self._broadcasts.values():
            changed = broadcast.changed
            if not changed:
                continue
            broadcast.changed = {}
            every_key = sorted(changed)
            for tracker in broadcast.trackers:
                keys = every_key
                if tracker.skips_own_writes:
                    keys = [key for key in every_key if changed[key] != tracker.client.id]
                if keys:
                    self._tell(tracker, keys)

    def _tell(self, tracker: Tracker, keys: list[bytes] | None) -> None:
        """None stands for every key."""
        target: Client | None = tracker.client
        if tracker.redirect_id:
            target = self._engine.clients.by_id.get(tracker.redirect_id)
        if target is None:
            tracker.redirect_broken = True
            if tracker.client.protocol == 3:
                tracker.client.push(Push([b"tracking-redir-broken", tracker.redirect_id]))
        elif target.protocol == 3:
            self._push(target, [b"invalidate"], keys)
        elif tracker.redirect_id and target.flags & CLIENT_SUBSCRIBED:
            self._push(target, [b"message", _CHANNEL], keys)

    def _push(self, target: Client, head: list[bytes], keys: list[bytes] | None) -> None:
        self._budget.before_push((target,), sum(map(len, keys or ())))
        target.push(Push([*head, keys]))

    def _info(self) -> dict[str, object]:
        return {
            "tracking_total_keys": len(self._readers),
            "tracking_total_items": self._reads,
            "tracking_total_prefixes": len(self._broadcasts),
        }


class _Reads(CommandObserver):
    def __init__(self, tracking: Tracking, engine: Engine) -> None:
        self._tracking = tracking
        self._view = engine.keyspace.view

    def after(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: int
    ) -> None:
        client = call.client.caller or call.client
        if not client.flags & CLIENT_TRACKING:
            return
        tracker = self._tracking.trackers[client.id]
        # A script's reads are those of the commands that it ran, not the keys that it declared.
        is_read = command.flags & READONLY and not command.acl & ACL_SCRIPTING
        if is_read and tracker.remembers_reads():
            for position in command.key_positions(argv):
                self._tracking.remember(client.id, argv[position])
        if tracker.caching_given and self._view.depth == 0 and not client.flags & CLIENT_MULTI:
            tracker.caching_given = command.full_name.startswith(b"client|")


class _Cleanup(ClientObserver):
    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking

    def on_reset(self, client: Client) -> None:
        self._tracking.disable(client)

    def on_close(self, client: Client) -> None:
        self._tracking.disable(client)
