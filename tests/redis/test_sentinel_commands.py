"""A Sentinel's commands, its config file and its hello messages."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cluster_redis.sentinel.hello import Hello, decode_hello, encode_hello
from servers.core.host import Fatal
from tests.redis.sentinel_harness import CONFIG_FILE, SentinelSim, record

FIRST_ID, SECOND_ID = "a" * 40, "b" * 40


@pytest.fixture
def sim():
    return SentinelSim(replicas=1, sentinels=1)


@pytest.fixture
def r(sim):
    return sim.ask(sim.sentinels[0])


def restarted(sim):
    sim.sentinels[0].power_cut()
    return sim.ask(sim.sentinels[0].boot())


def ask_for_vote(sim, r, epoch, candidate):
    return r("SENTINEL", "IS-MASTER-DOWN-BY-ADDR", sim.first_master.ip, 6379, epoch, candidate)


def test_it_describes_what_it_watches_and_holds_no_data(sim, r):
    master = record(r("SENTINEL MASTER main"))
    assert (master["ip"], master["flags"], master["num-slaves"]) == ("10.0.0.1", "master", "1")
    (replica,) = map(record, r("SENTINEL REPLICAS main"))
    assert (replica["name"], replica["master-link-status"]) == ("10.0.0.2:6379", "ok")
    assert r("SENTINEL GET-MASTER-ADDR-BY-NAME main") == [b"10.0.0.1", b"6379"]
    assert r("SENTINEL GET-MASTER-ADDR-BY-NAME other") is None
    assert r("ROLE") == [b"sentinel", [b"main"]]
    assert b"role:slave" in r("SENTINEL INFO-CACHE main")[1][1][1]
    info = r.info()
    assert info["redis_mode"] == "sentinel"
    assert info["master0"] == "name=main,status=ok,address=10.0.0.1:6379,slaves=1,sentinels=1"
    assert r.error("GET k").startswith("ERR unknown command")


def test_a_vote_is_given_once_an_epoch_even_across_a_power_cut(sim, r):
    assert ask_for_vote(sim, r, 5, FIRST_ID) == [0, FIRST_ID.encode(), 5]
    assert ask_for_vote(sim, r, 5, SECOND_ID) == [0, FIRST_ID.encode(), 5]
    r = restarted(sim)
    assert ask_for_vote(sim, r, 5, SECOND_ID) == [0, b"*", 5]
    assert ask_for_vote(sim, r, 6, SECOND_ID) == [0, SECOND_ID.encode(), 6]


def test_a_vote_that_cannot_be_saved_is_not_given(sim, r):
    sim.sentinels[0].disk.full = True
    assert ask_for_vote(sim, r, 5, FIRST_ID)[1] == b"*"
    assert r.error("SENTINEL FLUSHCONFIG").startswith("ERR Failed to save config")


def test_settings_and_members_outlive_a_restart(sim, r):
    my_id = r("SENTINEL MYID")
    r("SENTINEL", "MONITOR", "second one", "10.9.9.9", 7000, 2)
    r("SENTINEL", "SET", "second one", "parallel-syncs", 4, "auth-pass", 'x"\nport 1')
    r("SENTINEL CONFIG SET announce-port 1234")
    r("PUBLISH", "__sentinel__:hello", f"10.8.8.8,26379,{FIRST_ID},3,main,10.0.0.1,6379,0")
    saved = sim.sentinels[0].disk.read(CONFIG_FILE)

    r = restarted(sim)

    assert r("SENTINEL MYID") == my_id
    assert record(r("SENTINEL", "MASTER", "second one"))["parallel-syncs"] == "4"
    assert r("SENTINEL CONFIG GET announce-p*") == [b"announce-port", b"1234"]
    assert [record(peer)["runid"] for peer in r("SENTINEL SENTINELS main")] == [FIRST_ID]
    assert sim.sentinels[0].disk.read(CONFIG_FILE) == saved
    assert not sim.logged("port 1")


def test_a_hello_moves_the_master_only_with_a_newer_config_epoch(r):
    for config_epoch, ip, expected in [(2, "10.0.0.2", b"10.0.0.2"), (1, "10.0.0.1", b"10.0.0.2")]:
        hello = f"10.8.8.8,26379,{FIRST_ID},2,main,{ip},6379,{config_epoch}"
        assert r("PUBLISH", "__sentinel__:hello", hello) == 1
        assert r("SENTINEL GET-MASTER-ADDR-BY-NAME main")[0] == expected


def test_reset_and_remove_forget(sim, r):
    sim.replicas[0].kill()
    assert r("SENTINEL RESET ma*") == 1
    assert r("SENTINEL REPLICAS main") == []
    assert r("SENTINEL REMOVE main") == b"OK"
    assert restarted(sim)("SENTINEL MASTERS") == []


def test_a_refused_change_changes_nothing(r):
    refusals = {
        "SET main quorum 7 failover-timeout x": "Invalid argument 'x' for SENTINEL SET",
        "SET main quorum 7 nonsense 1": "Unknown option or number of arguments",
        "SET main notification-script /bin/true": "notification-script is not supported",
        "MONITOR main 10.0.0.9 1 1": "Duplicate master name.",
        "MONITOR other somehost 1 1": "Invalid IP address or hostname specified",
        "MONITOR a,b 10.0.0.9 1 1": "must not contain commas",
        "CONFIG SET announce-port 1 loglevel loud": "Invalid value 'loud'",
    }
    for words, reason in refusals.items():
        assert reason in r.error(f"SENTINEL {words}")
    assert [record(master)["quorum"] for master in r("SENTINEL MASTERS")] == ["1"]
    assert r("SENTINEL CONFIG GET announce-port")[1] == b"0"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("sentinel failover-timeout other 5", "No such master with specified name"),
        ("sentinel down-after-milliseconds main -1", "expected a whole number of at least 1"),
        ("sentinel client-reconfig-script main /bin/true", "client-reconfig-script'.*no programs"),
        ("sentinel nonsense main 1", "Unrecognized sentinel configuration statement"),
    ],
)
def test_a_bad_line_stops_start_up_with_its_reason(sim, line, reason):
    with pytest.raises(Fatal, match=reason):
        sim.sentinel(f"{line}\nsentinel monitor main 10.0.0.1 6379 1").boot()


WORDS = st.text("ab1.: é", max_size=8)
NUMBERS = st.integers(0, 2**62)


@settings(derandomize=True, max_examples=50)
@given(st.builds(Hello, WORDS, NUMBERS, WORDS, NUMBERS, WORDS, WORDS, NUMBERS, NUMBERS), st.data())
def test_a_hello_reads_back_and_a_cut_one_is_ignored(hello, data):
    message = encode_hello(hello)
    assert decode_hello(message) == hello
    assert decode_hello(message[: data.draw(st.integers(0, message.rindex(b",") + 1))]) is None
