"""Commands on keys of any type, and their expiry."""

import pytest


def test_scan_sees_every_key_while_each_page_is_deleted(r):
    r("MSET", *(word for number in range(100) for word in (f"k{number}", "v")))
    seen, cursor = [], None
    while cursor != b"0":
        cursor, page = r("SCAN", cursor or 0, "COUNT", 5)
        seen += page
        r("DEL", *page)
    assert len(seen) == len(set(seen)) == 100
    assert r("DBSIZE") == 0


def test_scan_and_keys_filter(r):
    r("MSET a1 v a2 v b1 v")
    r("RPUSH a3 x")
    assert r("SCAN 0 MATCH a* TYPE string") == [b"0", [b"a1", b"a2"]]
    assert r("KEYS ?1") == [b"a1", b"b1"]


def test_a_value_takes_its_deadline_along(r):
    r("RPUSH a x")
    r("EXPIRE a 100")
    r("SET b old EX 5")
    r("RENAME a b")
    assert r("COPY b c") == 1
    r("RPUSH c y")
    assert r("MOVE b 1") == 1
    assert (r("TTL c"), r("EXISTS a b")) == (100, 0)
    r("SWAPDB 0 1")
    assert (r("TTL b"), r("LRANGE b 0 -1")) == (100, [b"x"])


@pytest.mark.parametrize(
    ("present", "option", "left"),
    [
        ("", "NX", 50),
        ("", "XX", -1),
        ("", "GT", -1),
        ("", "LT", 50),
        ("EX 100", "NX", 100),
        ("EX 100", "GT", 100),
        ("EX 10", "XX GT", 50),
        ("EX 100", "LT", 50),
    ],
)
def test_expire_conditions(r, present, option, left):
    r(f"SET k v {present}")
    assert r(f"EXPIRE k 50 {option}") == (left == 50)
    assert r("TTL k") == left


def test_keys_expire_unread(sim, r):
    for number in range(300):
        r.send(f"SET k{number} v PX {100 + number}")
    for _ in range(300):
        r.read()
    r("SET stays v EX 100")
    sim.run_for(600)
    assert r("DBSIZE") == 1


def test_an_expired_key_is_hidden_before_it_is_collected(sim, r):
    r("DEBUG SET-ACTIVE-EXPIRE 0")
    r("MSETEX 3 a 1 b 2 c 3 PX 10")
    sim.run_for(500)
    assert (r("DBSIZE"), r("KEYS *"), r("GET a"), r("INCR b")) == (3, [], None, 1)
    assert (r("TTL b"), r("RANDOMKEY")) == (-1, b"b")


def test_the_data_clock_expires_keys(machine, r):
    r("SET k v EX 3600")
    machine.host.clock.data_offset_ms += 3_601_000
    assert r("GET k") is None


def test_idle_time_counts_from_the_last_use(sim, r):
    r("SET k v")
    sim.run_for(5000)
    r("TYPE k")
    assert r("OBJECT IDLETIME k") in (5, 6)
    r("TOUCH k")
    assert r("OBJECT IDLETIME k") <= 1
