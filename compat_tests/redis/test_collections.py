"""Hashes, lists, sets and sorted sets, as an application uses them through redis-py."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from servers import wait_until


@pytest.fixture
def r(redis_server):
    return redis_server.client(decode_responses=True)


@pytest.fixture
def waiting(redis_server, r):
    """Runs a blocking call on another connection, and returns its future once it has blocked."""

    def start(call):
        before = r.info("clients")["blocked_clients"]
        future = pool.submit(call, redis_server.client(decode_responses=True))
        wait_until(lambda: r.info("clients")["blocked_clients"] > before)
        return future

    with ThreadPoolExecutor() as pool:
        yield start


def test_a_hash_holds_a_record(r):
    assert r.hset("user", mapping={"name": "n", "visits": 1}) == 2
    assert r.hsetnx("user", "name", "other") == 0
    assert r.hincrby("user", "visits", 4) == 5
    assert r.hincrbyfloat("user", "credit", 0.1) == 0.1
    assert r.hincrbyfloat("user", "credit", 0.2) == 0.3
    assert r.hmget("user", "name", "nope") == ["n", None]
    assert r.hgetall("user") == {"name": "n", "visits": "5", "credit": "0.3"}
    assert r.hgetdel("user", "name", "name") == ["n", None]
    assert r.hdel("user", "visits", "credit", "nope") == 2
    assert r.exists("user") == 0


def test_field_lifetimes_follow_their_conditions(r):
    r.hset("h", mapping={"a": 1, "b": 2, "c": 3})
    assert r.hexpire("h", 1000, "a", "nope") == [1, -2]
    assert r.hexpire("h", 2000, "a", "b", gt=True) == [1, 0]
    assert r.hexpire("h", 0, "c") == [2]
    r.hincrby("h", "a", 1)
    assert r.httl("h", "a", "b") == [pytest.approx(2000, abs=60), -1]
    r.hset("h", "a", 9)
    assert r.httl("h", "a") == [-1]
    assert r.hgetex("h", "b", ex=1000) == ["2"]
    assert r.hpersist("h", "a", "b") == [-1, 1]


def test_fields_expire_unread_and_take_their_key_with_them(r):
    r.hsetex("h", mapping={"a": 1, "b": 2}, px=20)
    wait_until(lambda: r.dbsize() == 0)


def test_a_list_is_edited_at_both_ends_and_in_the_middle(r):
    r.rpush("l", "b", "c", "b")
    r.lpush("l", "a")
    assert r.linsert("l", "after", "c", "d") == 5
    assert r.lpos("l", "b", count=0) == [1, 4]
    assert r.lrem("l", -1, "b") == 1
    r.lset("l", -1, "e")
    assert r.lmove("l", "l", "LEFT", "RIGHT") == "a"
    r.ltrim("l", 1, -1)
    assert r.lrange("l", 0, -1) == ["c", "e", "a"]
    assert r.rpop("l", 100) == ["a", "e", "c"]
    assert r.lpop("l") is None


def test_waiting_consumers_are_served_in_arrival_order(r, waiting):
    first = waiting(lambda client: client.blpop(["other", "jobs"], 30))
    second = waiting(lambda client: client.blmove("jobs", "working", 30, "LEFT", "RIGHT"))
    third = waiting(lambda client: client.blmpop(30, 1, "working", direction="LEFT", count=5))
    r.rpush("jobs", "a", "b", "c")
    assert list(first.result()) == ["jobs", "a"]
    assert second.result() == "b"
    assert third.result() == ["working", ["b"]]
    assert r.lrange("jobs", 0, -1) == ["c"]


def test_a_wait_on_a_sorted_set_outlasts_a_key_of_another_type(r, waiting):
    lowest = waiting(lambda client: client.bzpopmin("due", 30))
    r.set("due", "text")
    r.delete("due")
    r.zadd("due", {"later": 2, "sooner": 1})
    assert list(lowest.result()) == ["due", "sooner", 1.0]


def test_a_wait_ends_at_its_timeout(r):
    assert r.brpop("nope", 0.01) is None
    assert r.bzmpop(0.01, 1, ["nope"], min=True) is None


def test_sets_combine(r):
    r.sadd("a", 1, 2, 3, "x")
    r.sadd("b", 3, 4, "x")
    assert r.sinter("a", "b") == {"3", "x"}
    assert r.sdiff("a", "b", "nope") == {"1", "2"}
    assert r.sunionstore("all", "a", "b") == 5
    assert r.sintercard(2, ["a", "all"], limit=3) == 3
    assert r.smove("a", "b", 1)
    assert r.smismember("b", [1, 2]) == [1, 0]
    popped = r.spop("all", 2)
    assert sorted([*popped, *r.smembers("all")]) == ["1", "2", "3", "4", "x"]


def test_a_leaderboard_ranks_by_score_and_then_by_name(r):
    r.zadd("board", {"c": 10, "b": 10, "a": 30})
    assert r.zadd("board", {"a": 20, "b": 15}, gt=True, ch=True) == 1
    assert r.zincrby("board", 5, "c") == 15
    assert r.zrange("board", 0, -1) == ["b", "c", "a"]
    assert r.zrevrank("board", "c") == 1
    assert r.zrevrangebyscore("board", "(30", "-inf", start=1, num=5) == ["b"]
    assert r.zcount("board", 15, "+inf") == 3
    r.sadd("bonus", "b")
    assert r.zunionstore("total", {"board": 1, "bonus": 100}) == 3
    assert [list(pair) for pair in r.zpopmax("total", 2)] == [["b", 115.0], ["a", 30.0]]
    assert r.zremrangebyscore("board", 0, 15) == 2


def test_a_prefix_is_found_by_a_range_of_names(r):
    r.zadd("words", dict.fromkeys(["car", "card", "care", "cat"], 0))
    assert r.zrangebylex("words", "[car", "(cas") == ["car", "card", "care"]


@pytest.mark.parametrize(
    ("fill", "scan", "remove"),
    [
        ("HSET", "hscan_iter", "hdel"),
        ("SADD", "sscan_iter", "srem"),
        ("ZADD", "zscan_iter", "zrem"),
    ],
)
def test_a_scan_sees_all_while_each_member_is_removed(r, fill, scan, remove):
    r.execute_command(fill, "k", *[f"{number // 2}.5" for number in range(1400)])
    for item in getattr(r, scan)("k", count=50):
        getattr(r, remove)("k", item if isinstance(item, str) else item[0])
    assert r.exists("k") == 0


@pytest.mark.parametrize(
    ("fill", "small", "grow", "large"),
    [
        ("HSET k f v", "listpack", "HSET k f " + "v" * 65, "hashtable"),
        ("HSETEX k EX 1000 FIELDS 1 f v", "listpackex", "HSET k g " + "v" * 65, "hashtable"),
        ("RPUSH k a", "listpack", "RPUSH k " + "v" * 8192, "quicklist"),
        ("SADD k 1", "intset", "SADD k a", "listpack"),
        ("SADD k a", "listpack", "SADD k " + "v" * 65, "hashtable"),
        ("ZADD k 1 a", "listpack", "ZADD k 1 " + "v" * 65, "skiplist"),
    ],
    ids=lambda text: text[:10],
)
def test_the_encoding_follows_the_content(r, fill, small, grow, large):
    r.execute_command(*fill.split())
    assert r.object("encoding", "k") == small
    r.execute_command(*grow.split())
    assert r.object("encoding", "k") == large


def test_sort_joins_other_keys(r):
    r.sadd("ids", 1, 2, 3)
    r.mset({"age:1": 50, "age:2": 30, "age:3": 40})
    r.hset("user:2", "name", "second")
    by_age = r.sort("ids", by="age:*", get=["#", "user:*->name"], start=0, num=2)
    assert by_age == ["2", "second", "3", None]
    assert r.sort("ids", desc=True, store="out") == 3
    assert r.lrange("out", 0, -1) == ["3", "2", "1"]


def test_sort_in_a_cluster_reaches_only_its_own_slot(redis_cluster):
    r = redis_cluster.master_of("{t}").client(decode_responses=True)
    r.rpush("{t}ids", 1, 2)
    r.mset({"{t}w1": 9, "{t}w2": 3})
    assert r.sort("{t}ids", by="{t}w*", get="#") == ["2", "1"]
    with pytest.raises(redis.ResponseError, match="BY option of SORT denied in Cluster mode"):
        r.sort("{t}ids", by="w*{t}")


def test_a_command_for_another_type_is_refused_and_changes_nothing(r):
    r.set("text", "v")
    r.rpush("list", "a")
    for command in ["HSET text f v", "SADD text m", "ZADD text 1 m", "RPOPLPUSH list text"]:
        with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
            r.execute_command(*command.split())
    assert (r.get("text"), r.lrange("list", 0, -1)) == ("v", ["a"])


@pytest.mark.ours_only("Redis tries to build the reply, until it runs out of memory")
@pytest.mark.parametrize("count", [-(10**12), -1000])
def test_a_count_cannot_ask_for_a_boundless_reply(r, count):
    member = "m" * 1_000_000
    r.sadd("set", member)
    r.hset("hash", "f", member)
    r.zadd("zset", {member: 1})
    for pick in ["SRANDMEMBER set {}", "HRANDFIELD hash {} WITHVALUES", "ZRANDMEMBER zset {}"]:
        with pytest.raises(redis.ResponseError, match="out of range"):
            r.execute_command(*pick.format(count).split())
