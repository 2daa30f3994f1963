"""Routing and the CLUSTER command, byte for byte. The first master has slot 3300, of key `b`."""

import re

import pytest

from servers import wait_until

REFUSALS = [
    ("MGET a b", "CROSSSLOT Keys in request don't hash to the same slot"),
    ("SELECT 1", "ERR SELECT is not allowed in cluster mode"),
    ("MOVE b 1", "ERR MOVE is not allowed in cluster mode"),
    ("SWAPDB 0 1", "ERR SWAPDB is not allowed in cluster mode"),
    ("REPLICAOF NO ONE", "ERR REPLICAOF not allowed in cluster mode."),
    ("CLUSTER ADDSLOTS 1", "ERR Slot 1 is already busy"),
    ("CLUSTER ADDSLOTS 1 16384", "ERR Invalid or out of range slot"),
    ("CLUSTER DELSLOTS 1 1", "ERR Slot 1 specified multiple times"),
    ("CLUSTER DELSLOTSRANGE 5 1", "ERR start slot number 5 is greater than end slot number 1"),
    (
        "CLUSTER ADDSLOTSRANGE 1 2 3",
        "ERR wrong number of arguments for 'cluster|addslotsrange' command",
    ),
    ("CLUSTER COUNTKEYSINSLOT -1", "ERR Invalid slot"),
    ("CLUSTER GETKEYSINSLOT 1 -1", "ERR Invalid slot or number of keys"),
    ("CLUSTER MEET localhost 7000", "ERR Invalid node address specified: localhost:7000"),
    ("CLUSTER MEET 127.0.0.1 60000", "ERR Invalid node address specified: 127.0.0.1:60000"),
    ("CLUSTER MEET 127.0.0.1 x", "ERR Invalid base port specified: x"),
    ("CLUSTER FORGET x", "ERR Unknown node x"),
    ("CLUSTER FORGET {me}", "ERR I tried hard but I can't forget myself..."),
    ("CLUSTER REPLICATE {me}", "ERR Can't replicate myself"),
    ("CLUSTER REPLICATE {replica}", "ERR I can only replicate a master, not a replica."),
    (
        "CLUSTER REPLICATE {other}",
        "ERR To set a master the node must be empty and without assigned slots.",
    ),
    ("CLUSTER REPLICAS {replica}", "ERR The specified node is not a master"),
    ("CLUSTER FAILOVER", "ERR You should send CLUSTER FAILOVER to a replica"),
    ("CLUSTER FAILOVER NOW", "ERR syntax error"),
    ("CLUSTER RESET", "ERR CLUSTER RESET can't be called with master nodes containing keys"),
    ("CLUSTER FLUSHSLOTS", "ERR DB must be empty to perform CLUSTER FLUSHSLOTS."),
    ("CLUSTER SET-CONFIG-EPOCH -1", "ERR Invalid config epoch specified: -1"),
    ("CLUSTER SETSLOT 1 IMPORTING {other}", "ERR I'm already the owner of hash slot 1"),
    ("CLUSTER SETSLOT 9000 MIGRATING {other}", "ERR I'm not the owner of hash slot 9000"),
    ("CLUSTER SETSLOT 1 MIGRATING x", "ERR I don't know about node x"),
    ("CLUSTER SETSLOT 1 MIGRATING {replica}", "ERR Target node is not a master"),
    (
        "CLUSTER SETSLOT 1 STABLE x",
        "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP",
    ),
    (
        "CLUSTER SLOT-STATS SLOTSRANGE 5 1",
        "ERR Start slot number 5 is greater than end slot number 1",
    ),
    ("CLUSTER SLOT-STATS ORDERBY cpu-usec", "ERR Unrecognized sort metric for ORDERBY."),
    (
        "CLUSTER SLOT-STATS ORDERBY key-count ASC DESC",
        "ERR Multiple filters of the same type are disallowed.",
    ),
    ("CLUSTER MIGRATION IMPORT 0 1", "ERR this node is already the owner of the slot range"),
    ("CLUSTER MIGRATION IMPORT 9000 12000", "ERR slots belong to different source nodes"),
    ("CLUSTER MIGRATION IMPORT 6000 6005 6003 6008", "ERR Slot 6003 specified multiple times"),
    ("CLUSTER MIGRATION STATUS x", "ERR unknown argument"),
    ("TRIMSLOTS RANGES 1 0 5", "ERR the slot 0 is served by this node"),
    ("TRIMSLOTS RANGES 2 0 5", "ERR invalid number of ranges"),
    (
        "MIGRATE 127.0.0.1 1 b 0 10 KEYS b",
        "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string",
    ),
]


def node_id(node):
    return node.call("CLUSTER", "MYID").decode()


def test_refusals(redis_cluster, dial):
    master, other = redis_cluster.masters()[:2]
    (replica,) = redis_cluster.replicas_of(master)
    wire = dial(master)
    wire("SET b 1")
    for command, error in REFUSALS:
        for name, node in {"{me}": master, "{other}": other, "{replica}": replica}.items():
            command = command.replace(name, node_id(node)) if name in command else command
        assert wire(command) == f"-{error}\r\n".encode(), command


def test_cluster_commands_outside_a_cluster(wire):
    for command in ("CLUSTER INFO", "CLUSTER HELP", "ASKING", "READONLY", "READWRITE"):
        assert wire(command) == b"-ERR This instance has cluster support disabled\r\n"


def test_hash_tags(redis_cluster):
    node = redis_cluster.nodes[0]
    keys = ["foo", "{foo}.a", "x{foo}{bar}", "foo{}{bar}", "foo{{bar}}", "{bar", ""]
    slots = [node.call("CLUSTER", "KEYSLOT", key) for key in keys]
    assert slots == [12182, 12182, 12182, 8363, 4015, 4015, 0]


def test_a_replica_serves_reads_only_after_readonly(redis_cluster, dial):
    master = redis_cluster.master_of("b")
    wire = dial(redis_cluster.replicas_of(master)[0])
    moved = b"-MOVED 3300 127.0.0.1:%d\r\n" % master.port
    master.call_all([("SET", "b", "1"), ("WAIT", 1, 0)])
    assert [wire("GET b"), wire("READONLY"), wire("GET b")] == [moved, b"+OK\r\n", b"$1\r\n1\r\n"]
    assert wire("SET b 2") == moved
    assert wire("GET a").startswith(b"-MOVED 15495 ")
    assert [wire("READWRITE"), wire("GET b")] == [b"+OK\r\n", moved]


def test_a_transaction_or_script_stays_in_one_slot(redis_cluster, dial):
    wire = dial(redis_cluster.master_of("b"))
    assert [wire("MULTI"), wire("GET b"), wire("GET f")] == [b"+OK\r\n"] + [b"+QUEUED\r\n"] * 2
    assert wire("EXEC").startswith(b"-CROSSSLOT ")
    wire("MULTI")
    assert wire("GET a").startswith(b"-MOVED ")
    assert wire("EXEC").startswith(b"-EXECABORT ")
    assert wire("EVAL", "return 1", 1, "a").startswith(b"-MOVED 15495 ")
    assert b"non local key" in wire("EVAL", "return redis.call('GET', 'a')", 0)


def test_an_open_slot_gives_ask_and_tryagain(redis_cluster, dial):
    source, target = redis_cluster.masters()[:2]
    here, there = dial(source), dial(target)
    here("MSET {b}1 x {b}2 y")
    there("CLUSTER", "SETSLOT", 3300, "IMPORTING", node_id(source))
    here("CLUSTER", "SETSLOT", 3300, "MIGRATING", node_id(target))
    assert f"[3300->-{node_id(target)}]".encode() in here("CLUSTER NODES")
    assert here("MIGRATE", target.host, target.port, "{b}1", 0, 10_000) == b"+OK\r\n"

    assert here("GET {b}1") == b"-ASK 3300 127.0.0.1:%d\r\n" % target.port
    assert here("GET {b}2") == b"$1\r\ny\r\n"
    assert here("MGET {b}1 {b}2").startswith(b"-TRYAGAIN ")
    assert [there("ASKING"), there("GET {b}1")] == [b"+OK\r\n", b"$1\r\nx\r\n"]
    assert there("GET {b}1").startswith(b"-MOVED 3300 ")
    assert there("ASKING") and there("MGET {b}1 {b}2").startswith(b"-TRYAGAIN ")
    assert b"still hold keys" in here("CLUSTER", "SETSLOT", 3300, "NODE", node_id(target))

    there("MIGRATE", source.host, source.port, "{b}1", 0, 10_000)
    assert here("CLUSTER SETSLOT 3300 STABLE") == there("CLUSTER SETSLOT 3300 STABLE")


def test_slots_shards_nodes_and_links_describe_the_same_cluster(redis_cluster):
    node = redis_cluster.masters()[0]
    client = node.client(protocol=3, decode_responses=True)
    client.response_callbacks.clear()
    shards = sorted(client.execute_command("CLUSTER", "SHARDS"), key=lambda shard: shard["slots"])
    assert [shard["slots"] for shard in shards] == [[0, 5460], [5461, 10922], [10923, 16383]]
    (described,) = [each for each in shards[0]["nodes"] if each["role"] == "master"]
    assert described | {"replication-offset": 0} == {
        "id": node_id(node),
        "port": node.port,
        "ip": "127.0.0.1",
        "endpoint": "127.0.0.1",
        "role": "master",
        "replication-offset": 0,
        "health": "online",
    }
    first = client.execute_command("CLUSTER", "SLOTS")[0]
    assert first[:3] == [0, 5460, ["127.0.0.1", node.port, node_id(node), {}]]
    line = (
        rf"{node_id(node)} 127.0.0.1:{node.port}@\d+ myself,master - 0 \d+ \d+ connected 0-5460\n"
    )
    assert re.search(line, client.execute_command("CLUSTER", "NODES"))
    links = client.execute_command("CLUSTER", "LINKS")
    assert sum(link["direction"] == "to" for link in links) == 5


def test_slot_stats(redis_cluster):
    node = redis_cluster.master_of("b")
    node.call("CONFIG", "SET", "cluster-slot-stats-enabled", "net")
    node.call_all([("MSET", "{b}1", "x", "{b}2", "y"), ("SET", "f", "z")])
    busiest = node.call("CLUSTER", "SLOT-STATS", "ORDERBY", "key-count", "LIMIT", 2)
    assert [(slot, fields[:2]) for slot, fields in busiest] == [
        (3300, [b"key-count", 2]),
        (3168, [b"key-count", 1]),
    ]
    assert busiest[1][1][2:4] == [b"network-bytes-in", 27]
    node.call("CONFIG", "SET", "cluster-slot-stats-enabled", "no")


def test_messages_cross_the_bus_and_shard_messages_stay_in_their_shard(redis_cluster, dial):
    master, other = redis_cluster.masters()[:2]
    far, near = dial(other), dial(redis_cluster.replicas_of(master)[0])
    far("SUBSCRIBE news")
    near("SSUBSCRIBE b")
    assert dial(other)("SSUBSCRIBE b").startswith(b"-MOVED 3300 ")
    assert master.call_all([("PUBLISH", "news", "one"), ("SPUBLISH", "b", "two")]) == [0, 0]
    assert far.read() == b"*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$3\r\none\r\n"
    assert near.read() == b"*3\r\n$8\r\nsmessage\r\n$1\r\nb\r\n$3\r\ntwo\r\n"


@pytest.mark.redis_cluster(shards=2, replicas=0)
def test_an_atomic_migration_moves_keys_waiters_and_subscribers(redis_cluster, dial):
    source, target = redis_cluster.masters()
    source.call("MSET", "{b}1", "x", "{b}2", "y")
    waiter, subscriber = dial(source), dial(source)
    subscriber("SSUBSCRIBE b")
    waiter.send("BLPOP {b}queue 0")
    task = target.call("CLUSTER", "MIGRATION", "IMPORT", 3000, 3999)
    wait_until(lambda: b"completed" in target.call("CLUSTER", "MIGRATION", "STATUS", "ID", task)[0])
    assert waiter.read() == b"-MOVED 3300 127.0.0.1:%d\r\n" % target.port
    assert subscriber.read() == b"*3\r\n$12\r\nsunsubscribe\r\n$1\r\nb\r\n:0\r\n"
    assert target.call("MGET", "{b}1", "{b}2") == [b"x", b"y"]
    wait_until(lambda: source.call("DBSIZE") == 0)


@pytest.mark.redis_cluster(shards=2, replicas=0)
def test_coverage_settings(redis_cluster, dial):
    node = redis_cluster.masters()[0]
    wire = dial(node)
    wire("CLUSTER DELSLOTS 3168")
    wait_until(lambda: wire("GET b") == b"-CLUSTERDOWN The cluster is down\r\n")
    assert wire("GET f") == b"-CLUSTERDOWN Hash slot not served\r\n"
    assert wire("SPUBLISH b x") == b":0\r\n"
    wire("CONFIG SET cluster-allow-reads-when-down yes cluster-allow-pubsubshard-when-down no")
    assert wire("GET b") == b"$-1\r\n"
    assert wire("SET b 1") == b"-CLUSTERDOWN The cluster is down and only accepts read commands\r\n"
    assert wire("SPUBLISH b x") == b"-CLUSTERDOWN The cluster is down\r\n"
    wire("CONFIG SET cluster-require-full-coverage no")
    wait_until(lambda: wire("SET b 1") == b"+OK\r\n")
