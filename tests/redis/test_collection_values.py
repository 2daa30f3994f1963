"""The collection types against plain Python models, under seeded random changes."""

import random
from collections import Counter

import pytest

from cluster_redis.config.settings import Config
from cluster_redis.values import ranking
from cluster_redis.values.base import NO_DEADLINE
from cluster_redis.values.hashes import HashValue
from cluster_redis.values.lists import ListValue, list_of
from cluster_redis.values.sets import SetValue, set_of
from cluster_redis.values.sorted_sets import SortedSetValue, sorted_set_of
from tests.redis.harness import seeds

CONFIG = Config()


def names(count):
    return [b"m%d" % number for number in range(count)]


def change_list(rng, value, model):
    item = rng.choice([b"a", b"b", b"7", b"-5000", b"x" * 70])
    left = rng.random() < 0.5
    at = rng.randrange(len(model)) if model else None
    action = rng.choice(["push"] * 9 + ["pop"] * 4 + ["insert", "replace", "remove", "trim"])
    if action == "push" or at is None:
        value.push(item, left)
        model.insert(0 if left else len(model), item)
    elif action == "pop":
        assert value.pop(left) == model.pop(0 if left else -1)
    elif action == "insert":
        value.insert(at + left, item)
        model.insert(at + left, item)
    elif action == "replace":
        value.replace(at, item)
        model[at] = item
    elif action == "remove":
        limit = rng.randint(1, 3)
        found = [at for at, other in enumerate(model) if other == item]
        found = found[:limit] if left else found[-limit:]
        assert value.remove(item, limit, left) == len(found)
        model[:] = [other for at, other in enumerate(model) if at not in found]
    else:
        start = min(at, 2)
        stop = max(start, len(model) - rng.randint(0, 2))
        value.trim(start, stop)
        model[:] = model[start:stop]


@pytest.mark.parametrize("seed", seeds(3))
def test_a_list_behaves_like_a_python_list(seed):
    rng, value, model = random.Random(seed), ListValue(), []
    for _ in range(3000):
        change_list(rng, value, model)
        assert value.items() == model
    assert value.memory() == list_of(model, CONFIG).memory()


def test_a_queue_keeps_its_order_as_its_gap_opens_and_closes():
    value = ListValue()
    for left in (True, False):
        for item in names(5000):
            value.push(item, left)
        assert [value.pop(not left) for _ in range(5000)] == names(5000)


def check_ranks(rng, value, model):
    ordered = sorted(model, key=lambda member: (model[member], member))
    assert value.members() == ordered
    for at in rng.sample(range(len(ordered)), min(len(ordered), 20)):
        member, score = ordered[at], model[ordered[at]]
        assert value.ranking.rank(score, member) == at
        assert value.ranking.members(at, len(ordered)) == ordered[at:]
        below = sum(other < score for other in model.values())
        assert value.ranking.count_scores_below(score, False) == below
        at_most = sum(other <= score for other in model.values())
        assert value.ranking.count_scores_below(score, True) == at_most
    return ordered


@pytest.mark.parametrize("seed", seeds(3))
def test_a_sorted_set_stays_in_order_as_whole_blocks_come_and_go(seed):
    rng = random.Random(seed)
    model = dict.fromkeys(names(6 * ranking.MAX_BLOCK), 0.0)
    value = sorted_set_of(dict(model), CONFIG)
    for round_number in range(12):
        for _ in range(min(len(model), rng.choice([0, 2 * ranking.MAX_BLOCK, 10**6]))):
            del model[value.pop(lowest=round_number % 2 == 0)[0]]
        for member in rng.sample(names(10_000), 3 * ranking.MAX_BLOCK):
            if member not in model:
                model[member] = 0.0
                value.add(member, 0.0, CONFIG)
        ordered = check_ranks(rng, value, model)
        for at in range(0, len(ordered), 37):
            assert value.ranking.count_members_below(ordered[at], False) == at


@pytest.mark.parametrize("seed", seeds(3))
def test_a_sorted_set_ranks_like_a_sorted_list(seed):
    rng, value, model = random.Random(seed), SortedSetValue(), {}
    members = names(8 * ranking.MAX_BLOCK)
    for _ in range(12):
        for member in rng.sample(members, len(members) // 4):
            score = float(rng.randrange([3, 100, 10**9][seed % 3]))
            if member not in model:
                value.add(member, score, CONFIG)
            elif rng.random() < 0.7:
                value.move(member, model[member], score)
            else:
                assert value.remove(member)
                del model[member]
                continue
            model[member] = score
        ordered = check_ranks(rng, value, model)
        start = rng.randrange(len(ordered) - 2)
        stop = min(start + rng.choice([1, 30, 2 * ranking.MAX_BLOCK]), len(ordered) - 2)
        value.remove_ranks(start, stop)
        for member in ordered[start:stop]:
            del model[member]
        member, score = value.pop(lowest=False)
        assert (member, score) == (ordered[-1], model.pop(ordered[-1]))
        check_ranks(rng, value, model)
    check_ranks(rng, value.copy(), model)
    assert value.memory() == sorted_set_of(model, CONFIG).memory()


def test_members_with_one_score_are_counted_by_name():
    members = sorted(names(2000))
    value = sorted_set_of(dict.fromkeys(members, 0.0), CONFIG)
    for at in range(0, 2000, 37):
        assert value.ranking.count_members_below(members[at], False) == at
        assert value.ranking.count_members_below(members[at], True) == at + 1


@pytest.mark.parametrize("seed", seeds(5))
def test_a_scan_meets_every_member_that_stays(seed):
    rng = random.Random(seed)
    members = names(3000)
    value = set_of(members[:2000], CONFIG)
    model, stayed, seen, cursor = set(members[:2000]), set(members[:2000]), set(), 0
    while True:
        cursor, page = value.scan(cursor, rng.randint(1, 40))
        assert model.issuperset(page)
        seen.update(page)
        if cursor == 0:
            break
        for member in rng.sample(members, 30):
            if rng.random() < 0.2:
                assert value.add(member, CONFIG) == (member not in model)
                model.add(member)
                continue
            if rng.random() < 0.1:
                member = value.take(rng)
                assert member in model
            else:
                assert value.remove(member) == (member in model)
            model.discard(member)
            stayed.discard(member)
    assert seen >= stayed
    assert set(value.members()) == model


def test_picks_are_fair_after_most_members_have_gone():
    rng = random.Random(0)
    value = set_of(names(5000), CONFIG)
    for member in names(5000)[10:]:
        value.remove(member)
    picks = Counter(value.pick(rng) for _ in range(10_000))
    assert set(picks) == set(names(10))
    assert 850 < min(picks.values()) <= max(picks.values()) < 1150


@pytest.mark.parametrize("count", [0, 1, 30, 90, 100, 500])
def test_a_sample_has_no_repeats(count):
    sample = set_of(names(100), CONFIG).sample(count, random.Random(count))
    assert len(sample) == len(set(sample) & set(names(100))) == min(count, 100)


def test_a_set_of_integers_is_in_numeric_order_until_text_joins_it():
    value = SetValue()
    for member in (b"10", b"-3", b"2", b"a", b"1"):
        value.add(member, CONFIG)
    assert value.members() == [b"-3", b"2", b"10", b"a", b"1"]
    assert value.encoding() == b"listpack"


@pytest.mark.parametrize("seed", seeds(3))
def test_fields_expire_in_the_order_of_their_deadlines(seed):
    rng, value, deadlines = random.Random(seed), HashValue(), {}
    for now_ms in range(3000):
        field = b"f%d" % rng.randrange(900)
        value.put(field, b"v", CONFIG)
        roll = rng.random()
        if roll < 0.7:
            deadlines[field] = now_ms + rng.randrange(2000)
            value.set_deadline(field, deadlines[field])
        elif roll < 0.8:
            assert value.persist(field) == (deadlines.pop(field, None) is not None)
        elif roll < 0.9:
            value.remove(field)
            deadlines.pop(field, None)
        if now_ms % 50 == 0:
            due = sorted((when, field) for field, when in deadlines.items() if when < now_ms)[:20]
            assert value.expire_members(now_ms, 20) == [field for _, field in due]
            for _, field in due:
                del deadlines[field]
                assert not value.has(field)
        assert value.next_member_deadline() == min(deadlines.values(), default=NO_DEADLINE)
