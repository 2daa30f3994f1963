"""`maxmemory` and its policies."""

import pytest

LIMIT = 1_300_000
VALUE = "v" * 2000
OUT_OF_MEMORY = "OOM command not allowed when used memory > 'maxmemory'."


def start(sim, policy):
    machine = sim.node(maxmemory=LIMIT, maxmemory_policy=policy)
    return machine.node.engine.memory, sim.client(machine)


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru", "volatile-ttl"])
def test_with_nothing_to_evict_only_growth_is_refused(sim, policy):
    _, r = start(sim, policy)
    r("SET", "big", "v" * LIMIT)
    assert r.error("SET k v") == OUT_OF_MEMORY
    assert (r("STRLEN big"), r("DEL big"), r("SET k v")) == (LIMIT, 1, b"OK")


@pytest.mark.parametrize("kind", ["lru", "lfu", "lrm", "random", "ttl"])
def test_volatile_policies_keep_keys_without_a_deadline(sim, kind):
    memory, r = start(sim, f"volatile-{kind}")
    for key in names("kept", 50):
        r("SET", key, VALUE)
    for key in names("cached", 250):
        r("SET", key, VALUE, "EX", 1000)
    assert r("EXISTS", *names("kept", 50)) == 50
    assert LIMIT - 5000 < memory.used() <= LIMIT


@pytest.mark.parametrize(
    ("policy", "use", "protects"),
    [
        ("allkeys-lru", "STRLEN {}", True),
        ("allkeys-lfu", "STRLEN {}", True),
        ("allkeys-lrm", "SETRANGE {} 0 w", True),
        ("allkeys-lrm", "STRLEN {}", False),
    ],
)
def test_keys_in_use_outlive_the_others(sim, policy, use, protects):
    _, r = start(sim, policy)
    hot = names("hot", 20)
    for key in hot:
        r("SET", key, VALUE)
    for batch in range(8):
        sim.run_for(2000)
        for key in hot:
            r(use.format(key))
        for key in names(f"cold{batch}-", 40):
            r("SET", key, VALUE)
    assert r("EXISTS", *hot) >= 19 if protects else r("EXISTS", *hot) <= 3


def test_volatile_ttl_evicts_what_expires_first(sim):
    _, r = start(sim, "volatile-ttl")
    for number in range(200):
        r("SET", f"k{number}", VALUE, "EX", 1000 - number)
    assert r("EXISTS", *names("k", 100)) == 100
    assert r("DBSIZE") < 200
