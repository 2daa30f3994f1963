"""Channels, keyspace events and client-side caching."""

import pytest


@pytest.fixture
def listener(sim, machine):
    return sim.client(machine)


@pytest.fixture
def cache(listener):
    listener("HELLO 3")
    return listener


def heard(client):
    """All that has been pushed to a client so far."""
    client.send("PING")
    messages = []
    while (message := client.read()) not in (b"PONG", [b"pong", b""]):
        messages.append(message)
    return messages


def invalidated(client):
    return [message[-1] for message in heard(client)]


def test_each_subscription_gets_its_own_copy(r, listener):
    assert listener("SUBSCRIBE news") == [b"subscribe", b"news", 1]
    assert listener("PSUBSCRIBE n*") == [b"psubscribe", b"n*", 2]
    assert listener("SSUBSCRIBE news") == [b"ssubscribe", b"news", 1]
    assert (r("PUBLISH news a"), r("SPUBLISH news b"), r("PUBLISH other c")) == (2, 1, 0)
    assert heard(listener) == [
        [b"message", b"news", b"a"],
        [b"pmessage", b"n*", b"news", b"a"],
        [b"smessage", b"news", b"b"],
    ]
    assert r("PUBSUB NUMSUB news other") == [b"news", 1, b"other", 0]
    assert r("PUBSUB SHARDCHANNELS n*") == [b"news"]


def test_one_message_reaches_both_protocols(sim, machine, r, cache):
    old = sim.client(machine)
    for client in (old, cache):
        client("SUBSCRIBE c")
    r("PUBLISH c m")
    sim.run_for(10)
    assert old.probe.received == b"*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\nm\r\n"
    assert cache.probe.received == b">" + old.probe.received[1:]


@pytest.mark.parametrize("leave", ["PUNSUBSCRIBE", "RESET", "QUIT"])
def test_leaving_leaves_nothing_behind(r, listener, leave):
    listener("PSUBSCRIBE *")
    listener(leave)
    assert (r("PUBLISH c m"), r("PUBSUB NUMPAT")) == (0, 0)


def test_a_subscriber_that_does_not_read_is_dropped(sim, r, listener):
    r("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1kb 0 0")
    listener("SUBSCRIBE c")
    r("PUBLISH", "c", "x" * 20_000)
    sim.run_until(lambda: listener.closed)
    assert r("PUBSUB CHANNELS") == []


def test_messages_reach_the_subscribers_of_a_replica(sim, machine, r):
    listener = sim.client(sim.node(replicaof=f"{machine.ip} 6379"))
    r("SET k v")
    r("WAIT 1 0")
    listener("SUBSCRIBE c")
    r("PUBLISH c m")
    assert listener.read() == [b"message", b"c", b"m"]


@pytest.mark.parametrize(
    ("classes", "events"),
    [
        ("E$", "set"),
        ("El", "rpush"),
        ("Eg", "del"),
        ("Em", "keymiss"),
        ("En", "new new"),
        ("Eoc", "overwritten type_changed"),
        ("A", ""),
    ],
)
def test_only_the_chosen_classes_of_events_are_published(r, listener, classes, events):
    r("CONFIG SET notify-keyspace-events " + classes)
    listener("PSUBSCRIBE __keyevent@0__:*")
    for command in ("GET k", "RPUSH k a", "SET k v", "DEL k", "SADD k m"):
        r(command)
    assert [message[2].decode().partition(":")[2] for message in heard(listener)] == events.split()


def test_events_name_the_fields_of_a_hash(r, listener):
    r("CONFIG SET notify-keyspace-events hKSTIV")
    listener("PSUBSCRIBE *")
    r("HSET h a 1 bc 2")
    assert [tuple(message[2:]) for message in heard(listener)] == [
        (b"__keyspace@0__:h", b"hset"),
        (b"__subkeyspace@0__:h", b"hset|1:a,2:bc"),
        (b"__subkeyevent@0__:hset", b"1:h|1:a,2:bc"),
        (b"__subkeyspaceitem@0__:h\na", b"hset"),
        (b"__subkeyspaceitem@0__:h\nbc", b"hset"),
        (b"__subkeyspaceevent@0__:hset|h", b"1:a,2:bc"),
    ]


def test_a_read_key_is_invalidated_once(r, cache):
    cache("CLIENT TRACKING ON")
    cache("MGET a b")
    cache("EVAL", "return redis.call('GET', 'c')", 1, "declared")
    for key in ("a", "a", "unread", "declared", "c"):
        r("SET", key, 1)
    r("FLUSHALL")
    assert invalidated(cache) == [[b"a"], [b"c"], None]


def test_an_expiry_invalidates(r, cache):
    r("SET k v PX 100")
    cache("CLIENT TRACKING ON")
    cache("GET k")
    assert cache.read() == [b"invalidate", [b"k"]]


@pytest.mark.parametrize(
    ("mode", "answer", "key"), [("OPTIN", "YES", b"a"), ("OPTOUT", "NO", b"b")]
)
def test_caching_covers_the_next_command_alone(r, cache, mode, answer, key):
    for command in (f"CLIENT TRACKING ON {mode}", f"CLIENT CACHING {answer}", "GET a", "GET b"):
        cache(command)
    r("MSET a 1 b 1")
    assert invalidated(cache) == [[key]]


def test_broadcasts_cover_prefixes_and_may_skip_own_writes(r, cache):
    cache("CLIENT TRACKING ON BCAST PREFIX a: NOLOOP")
    cache("SET a:own 1")
    r("MSET a:2 1 a:1 1 b:1 1")
    assert invalidated(cache) == [[b"a:1", b"a:2"]]
    assert "overlaps with an existing" in cache.error("CLIENT TRACKING ON BCAST PREFIX a")


def test_invalidations_may_go_to_another_connection(sim, machine, r, cache):
    inbox = sim.client(machine)
    inbox_id = inbox("CLIENT ID")
    inbox("SUBSCRIBE __redis__:invalidate")
    cache(f"CLIENT TRACKING ON REDIRECT {inbox_id}")
    cache("MGET a b")
    r("SET a 1")
    assert heard(inbox) == [[b"message", b"__redis__:invalidate", [b"a"]]]
    r(f"CLIENT KILL ID {inbox_id}")
    r("SET b 1")
    assert heard(cache) == [[b"tracking-redir-broken", inbox_id]]


def test_a_full_table_invalidates_its_oldest_keys(r, cache):
    r("CONFIG SET tracking-table-max-keys 2")
    cache("CLIENT TRACKING ON")
    cache("MGET a b c")
    assert invalidated(cache) == [[b"a"]]
    assert r.info("stats")["tracking_total_keys"] == "2"


def test_features_that_nobody_uses_watch_nothing(sim, machine, r, cache):
    for command in ("CLIENT TRACKING ON", "GET k", "MONITOR"):
        cache(command)
    cache.close()
    sim.run_for(10)
    assert machine.node.engine.keyspace.journal.listeners == []
    assert r.info("stats")["tracking_total_keys"] == "0"
