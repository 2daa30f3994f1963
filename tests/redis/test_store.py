"""The keyspace's table, deadlines and slot index against plain dictionaries."""

import random

import pytest

from cluster_redis.keyspace.slots import key_slot
from cluster_redis.keyspace.store import Store
from cluster_redis.keyspace.table import ABSENT, scan_span
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.values.strings import StringBuffer


def random_key(rng):
    number = rng.randrange(400)
    return b"{%d}%d" % (number % 5, number) + b"x" * (number % 3 * 70) if number else b""


def random_value(rng):
    data = rng.randbytes(rng.choice([0, 1, 20, 200]))
    return StringBuffer(bytearray(data)) if rng.random() < 0.2 else data


def mutate(rng, store, model, growth):
    key = random_key(rng)
    at = store.table.find(key)
    assert (at != ABSENT) == (key in model)
    if rng.random() < growth:
        value, deadline = random_value(rng), rng.choice([NO_DEADLINE, rng.randrange(1000)])
        if at == ABSENT:
            at = store.insert(key, value)
        else:
            store.replace(at, key, value)
        store.set_deadline(at, deadline)
        model[key] = (value, deadline)
    elif at != ABSENT:
        store.remove(at, key)
        del model[key]


@pytest.mark.parametrize("seed", range(5))
def test_a_store_agrees_with_a_dictionary_as_it_grows_and_shrinks(seed):
    rng = random.Random(seed)
    store, model = Store(by_slot=True), {}
    for growth in (0.9, 0.02, 0.6, 0.3):
        for _ in range(1500):
            mutate(rng, store, model, growth)
        positions = range(store.size())
        held = {store.key_at(at): (store.value_at(at), store.deadline_at(at)) for at in positions}
        assert held == model
        deadlines = [deadline for _, deadline in model.values() if deadline != NO_DEADLINE]
        assert store.deadlines.size == len(deadlines)
        if deadlines:
            assert store.deadline_at(store.deadlines.position_in(0)) == min(deadlines)
        for slot in {key_slot(key) for key in model}:
            expected = sorted(key for key in model if key_slot(key) == slot)
            assert sorted(store.keys_in_slot(slot, 1000)) == expected
            assert store.count_in_slot(slot) == len(expected)
    for key in model:
        store.remove(store.table.find(key), key)
    assert (store.size(), store.memory) == (0, 0)


@pytest.mark.parametrize("seed", range(10))
def test_a_scan_meets_every_key_that_stays_throughout(seed):
    rng = random.Random(seed)
    store, model = Store(by_slot=False), {}
    for _ in range(600):
        mutate(rng, store, model, 1)
    stayed, seen, cursor = set(model), set(), 0
    while True:
        cursor, high = scan_span(store.size(), cursor, 7)
        seen.update(store.key_at(at) for at in range(cursor, high))
        if cursor == 0:
            break
        for _ in range(8):
            mutate(rng, store, model, 0.4)
            stayed &= model.keys()
    assert stayed and stayed <= seen


def test_only_the_first_non_empty_tag_decides_the_slot():
    assert key_slot(b"foo") == key_slot(b"a{foo}{b}") == 12182
    assert key_slot(b"{}{foo}") != 12182
