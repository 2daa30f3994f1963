"""A data set of every type, ways to compare data sets, and helpers for faults."""

from tests.redis.harness import PORT

FOLDER = "/data/appendonlydir"
MANIFEST = f"{FOLDER}/appendonly.aof.manifest"
SNAPSHOT = "/data/dump.rdb"
FAR = 4_102_444_800_000  # The year 2100.
LIBRARY = "#!lua name=kit\nredis.register_function('answer', function() return 42 end)"


def every_type(large=600):
    """Commands that make each type in each encoding, given `large` above the listpack limits."""
    numbers = [str(n) for n in range(large)]
    words = [f"word-{n}" for n in range(large)]
    edges = [0, -1, 127, 128, -129, 4095, -4097, 2**15, 2**23, -(2**31), 2**31, 2**63 - 1, "007"]
    return [
        ["SET", "string", "hello"],
        ["SET", "empty", ""],
        ["SET", b"binary\x00\xff\r\n", bytes(range(256))],
        ["SET", "compressible", "abc" * large],
        ["SET", "expiring", "v", "PXAT", FAR],
        ["MSET", *(word for edge in edges for word in (f"number:{edge}", edge))],
        ["APPEND", "appended", "a"],
        ["APPEND", "appended", "b"],
        ["SETBIT", "bits", 100, 1],
        ["PFADD", "hll", "a", "b", "c"],
        ["RPUSH", "list:small", "a", "", *edges],
        ["RPUSH", "list:large", *words, "x" * 15 * large, *numbers],
        ["SADD", "set:integers", *edges[:-1]],
        ["SADD", "set:small", "a", "b", 1],
        ["SADD", "set:large", *words],
        ["ZADD", "zset:small", "-inf", "a", 1.5, "b", 1e-300, "c", 3, 7, "inf", "e"],
        ["ZADD", "zset:large", *(word for n in range(large) for word in (n / 7, words[n]))],
        ["GEOADD", "places", 13.361389, 38.115556, "Palermo"],
        ["HSET", "hash:small", "a", 1, "b", ""],
        ["HSET", "hash:large", *words, *numbers],
        ["HSET", "hash:expiring", "a", 1, "b", 2, "c", 3, "d", 4],
        ["HPEXPIREAT", "hash:expiring", FAR, "FIELDS", 2, "a", "c"],
        ["HPEXPIREAT", "hash:expiring", FAR + 5, "FIELDS", 1, "b"],
        ["HSET", "hash:large-expiring", "long", "x" * 100, "b", 2],
        ["HPEXPIREAT", "hash:large-expiring", FAR, "FIELDS", 1, "b"],
        *(["XADD", "stream", f"5-{n + 1}", "n", n] for n in range(large // 4)),
        ["XADD", "stream", "6-0", "other", "fields", "x", ""],
        ["XDEL", "stream", "5-2"],
        ["XGROUP", "CREATE", "stream", "workers", 0],
        ["XREADGROUP", "GROUP", "workers", "alice", "COUNT", 2, "STREAMS", "stream", ">"],
        ["XGROUP", "CREATE", "stream:empty", "idle", "$", "MKSTREAM"],
        ["ARSET", "array", 0, "a", 1, 2.5],
        ["ARSET", "array", 1_000_000, "far"],
        ["FUNCTION", "LOAD", LIBRARY],
        ["SELECT", 3],
        ["SET", "elsewhere", "1"],
        ["SELECT", 0],
    ]


def fill(call, large=600):
    for command in every_type(large):
        call(*command)


def contents(call):
    """All data, as RESP2 commands show it, in a form that does not depend on the encoding."""
    found = {"functions": call("FUNCTION", "LIST", "WITHCODE")}
    for db in (3, 0):
        call("SELECT", db)
        for key in call("KEYS", "*"):
            found[db, key] = _value(call, key), call("PEXPIRETIME", key)
    return found


def _value(call, key):
    kind = call("TYPE", key)
    if kind == b"string":
        return call("GET", key)
    if kind == b"list":
        return call("LRANGE", key, 0, -1)
    if kind == b"set":
        return set(call("SMEMBERS", key))
    if kind == b"zset":
        return call("ZRANGE", key, 0, -1, "WITHSCORES")
    if kind == b"hash":
        fields = sorted(call("HKEYS", key))
        deadlines = call("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
        return fields, call("HMGET", key, *fields), deadlines
    if kind == b"array":
        return call("ARSCAN", key, 0, 2**62)
    groups = call("XINFO", "GROUPS", key)
    pending = [call("XPENDING", key, group[1]) for group in groups]
    return call("XRANGE", key, "-", "+"), groups, pending


def restart(sim, machine, **settings):
    """Kill a node and start it on the same disk, perhaps with other settings. Gives a client."""
    machine.kill()
    if settings:
        machine.start = sim.node(boot=False, **settings).start
        sim.machines.pop()
    machine.boot()
    sim.run_until(lambda: machine.node.persistence.is_loaded)
    return sim.client(machine)


def wait_for_jobs(sim, machine):
    persistence = machine.node.persistence
    records = persistence.snapshots.saves, persistence.aof.rewrites
    sim.run_until(
        lambda: not persistence.background.running and not any(r.scheduled for r in records)
    )


def last_increment(machine):
    return machine.node.persistence.aof.folder.paths()[-1]


def follow(sim, master, **settings):
    """A new replica that has caught up."""
    replica = sim.node(replicaof=f"{master.ip} {PORT}", **settings)
    wait_level(sim, master, replica)
    return replica


def is_level(master, replica):
    ours, theirs = master.node.replication, replica.node.replication
    return theirs.link_up and (theirs.history.id, theirs.offset()) == (
        ours.history.id,
        ours.offset(),
    )


def wait_level(sim, master, *replicas):
    sim.run_until(lambda: all(is_level(master, replica) for replica in replicas))


def syncs(machine):
    """How many full and partial syncs a node has served."""
    counts = machine.node.replication.serving.counts
    return counts.full, counts.partial
