"""Clients and operators that act while the simulation runs, written as generators.

An actor yields a number of milliseconds to sleep, or `(machine, *words)` to get that command's
reply. An error reply comes back as a `ReplyError` value, and a lost one as `UNKNOWN`.
"""

from cluster_redis.keyspace.slots import key_slot
from tests.redis.cluster.harness import myself
from tests.redis.harness import PORT, ReplyError

UNKNOWN = object()
_PATIENCE_MS = (1500, 5000)


class Actor:
    def __init__(self, sim, script):
        self.done = False
        self._sim = sim
        self._script = script
        self._clients = {}
        self._request = None
        sim.call_later(0, self._advance)

    def _advance(self, result=None):
        self._request = None
        try:
            step = self._script.send(result)
        except StopIteration:
            self.done = True
            for client in self._clients.values():
                client.close()
            return
        if isinstance(step, int):
            self._sim.call_later(step, self._advance)
            return
        machine, *words = step
        client = self._clients.get(machine)
        if client is None or client.closed:
            client = self._clients[machine] = self._sim.client(machine)
        request = self._request = object()
        client.probe.on_change = lambda: self._sim.call_later(
            0, lambda: self._poll(client, request)
        )
        client.send(*words)
        patience_ms = self._sim.rng.choice(_PATIENCE_MS)
        self._sim.call_later(patience_ms, lambda: self._poll(client, request, give_up=True))

    def _poll(self, client, request, give_up=False):
        if request is not self._request:
            return
        if client.has_reply():
            self._advance(_reply_of(client))
        elif client.closed or give_up:
            client.close()
            self._advance(UNKNOWN)


def _reply_of(client):
    try:
        return client.read()
    except ReplyError as error:
        return error


class Writer:
    """Appends numbered entries to one key, and now and then sets or deletes a second."""

    def __init__(self, sim, tag, lossless):
        self.log_key = b"{%b}log" % tag
        self.flag_key = b"{%b}flag" % tag
        self.slot = key_slot(self.log_key)
        self.acknowledged = []
        self.flag_may_be = {None}
        self.stopping = False
        self._sim = sim
        self._lossless = lossless
        self._written = 0
        self._machine = sim.rng.choice(sim.machines)

    def script(self):
        rng = self._sim.rng
        while not self.stopping:
            self._written += 1
            entry = b"%05d," % self._written
            if rng.random() < 0.7:
                yield from self._append(entry)
            else:
                yield from self._change_flag(rng.choice([entry, None]))
            yield rng.choice([1, 20, 100, 200])

    def _append(self, entry):
        length = yield from self._send("APPEND", self.log_key, entry)
        if isinstance(length, int):
            self.acknowledged.append(entry)
            least = len(entry) * len(self.acknowledged)
            assert length >= least or not self._lossless, f"{self.log_key} has lost a write"

    def _change_flag(self, value):
        words = ("DEL", self.flag_key) if value is None else ("SET", self.flag_key, value)
        reply = yield from self._send(*words)
        if reply is UNKNOWN:
            self.flag_may_be.add(value)
        elif not isinstance(reply, ReplyError):
            self.flag_may_be = {value}

    def _send(self, *words):
        machine = self._machine
        for _ in range(3):
            reply = yield (machine, *words)
            code, *details = str(reply).split() if isinstance(reply, ReplyError) else [""]
            if code not in ("MOVED", "ASK"):
                break
            machine = self._sim.machine_at(details[1].rpartition(":")[0])
            if code == "MOVED":
                self._machine = machine
            elif (yield (machine, "ASKING")) is UNKNOWN:
                break
        if reply is UNKNOWN or code == "CLUSTERDOWN":
            self._machine = self._sim.rng.choice(self._sim.machines)
        assert code in ("", "MOVED", "ASK", "CLUSTERDOWN", "TRYAGAIN", "NOREPLICAS", "LOADING"), (
            reply
        )
        return reply


def _some_master(sim, shard):
    """Any node of the shard that takes itself for its master, as a tool with an old map might."""
    return sim.rng.choice(
        [each for each in shard if each.running and myself(each).is_master] or shard
    )


def _failed(reply, *harmless):
    is_error = isinstance(reply, ReplyError) and not any(text in str(reply) for text in harmless)
    return reply is UNKNOWN or is_error


def move_by_keys(sim, slot, sources, targets):
    """Reshard as redis-cli does, and start over after any failure until it has all worked."""
    while not (yield from _try_move(sim, slot, sources, targets)):
        yield 200


def _try_move(sim, slot, sources, targets):
    source, target = _some_master(sim, sources), _some_master(sim, targets)

    def set_slot(machine, action, other, *harmless):
        reply = yield (machine, "CLUSTER", "SETSLOT", slot, action, sim.ids[other])
        yield sim.rng.choice([0, 0, 100, 400])
        return not _failed(reply, *harmless)

    if not (yield from set_slot(target, "IMPORTING", source, "already the owner")):
        return False
    if not (yield from set_slot(source, "MIGRATING", target, "not the owner")):
        return False
    while keys := (yield (source, "CLUSTER", "GETKEYSINSLOT", slot, 1)):
        if _failed(keys):
            return False
        reply = yield (source, "MIGRATE", target.ip, PORT, "", 0, 500, "REPLACE", "KEYS", *keys)
        if str(reply).startswith("MOVED") and not sim.sync:
            break  # These are outdated copies, which a failover has brought back.
        if _failed(reply):
            return False
        yield sim.rng.choice([0, 0, 100, 400])
    if not (yield from set_slot(target, "NODE", target)):
        return False
    return (yield from set_slot(source, "NODE", target))


def move_atomically(sim, slot, sources, targets):
    request = ("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
    while _failed(
        (yield (_some_master(sim, targets), *request)), "already the owner", "overlapping"
    ):
        yield 200
