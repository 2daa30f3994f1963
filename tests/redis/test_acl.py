"""Passwords and permissions."""

import codecs
from hashlib import sha256

import pytest

from tests.redis.harness import ReplyError

NO_KEY = "NOPERM No permissions to access a key"
NO_CHANNEL = "NOPERM No permissions to access a channel"


@pytest.fixture
def login(sim, machine, r):
    def login(rules):
        r(f"ACL SETUSER u on >pw {rules}")
        client = sim.client(machine)
        client("AUTH u pw")
        return client

    return login


def fields(reply):
    return dict(zip(reply[::2], reply[1::2], strict=True))


def with_acl_file(sim, text, **settings):
    machine = sim.node(aclfile="users.acl", boot=False, **settings)
    machine.disk.put("/data/users.acl", text)
    return machine.boot()


def test_nothing_but_the_handshake_runs_before_auth(sim):
    machine = sim.node(requirepass="secret")
    client = sim.client(machine)
    exempt = set()
    for command in machine.node.engine.commands.everything():
        words = command.full_name.split(b"|")
        words += [b"0"] * (abs(command.arity) - len(words))
        if command.name in (b"auth", b"hello", b"quit", b"reset") and len(words[0]) == len(
            command.full_name
        ):
            exempt.add(command.name)
        elif not command.subcommands:
            assert "NOAUTH" in client.error(*words), words
    assert len(exempt) == 4
    assert client.error("HELLO 3").startswith("NOAUTH")
    assert client.error("AUTH wrong").startswith("WRONGPASS")
    assert client("AUTH secret") == b"OK"
    assert client("RESET") == b"RESET"
    assert client.error("PING").startswith("NOAUTH")


def test_a_new_password_spares_clients_that_are_connected(sim, machine, r):
    r("CONFIG SET requirepass secret")
    assert r("PING") == b"PONG"
    late = sim.client(machine)
    assert late.error("PING").startswith("NOAUTH")
    assert late("HELLO 3 AUTH default secret SETNAME n")[b"proto"] == 3
    r("CONFIG", "SET", "requirepass", "")
    assert sim.client(machine)("PING") == b"PONG"


def test_an_http_request_runs_none_of_its_body(sim, machine, r):
    browser = sim.client(machine)
    browser.probe.send(b"POST / HTTP/1.1\r\nHost: x\r\n\r\nSET k v\r\n")
    sim.run_until(lambda: browser.closed)
    assert r("GET k") is None


@pytest.mark.parametrize(
    ("rules", "command", "allowed"),
    [
        ("+@read ~*", "GET k", True),
        ("+@read ~*", "SET k v", False),
        ("+@all -@string +get ~*", "GET k", True),
        ("+get -@read ~*", "GET k", False),
        ("+config -config|set", "CONFIG GET port", True),
        ("+config -config|set", "CONFIG SET hz 1", False),
        ("+config|get -@slow", "CONFIG GET port", False),
        ("+select|1", "SELECT 1", True),
        ("+select|1", "SELECT 2", False),
        ("+select|1 -@connection", "SELECT 1", False),
        ("+@all ~a*", "MGET a1 a2", True),
        ("+@all ~a*", "MGET a1 b", False),
        ("+@all %R~k", "GET k", True),
        ("+@all %R~k", "SET k v", False),
        ("+@all %W~k", "SET k v", True),
        ("+@all %W~k", "SET k v GET", False),
        ("+@all %R~a %W~b", "COPY a b", True),
        ("+@all %R~a %W~b", "COPY b a", False),
        ("+@all ~a", "ZUNIONSTORE a 2 a b", False),
        ("+@all ~a", "SORT a STORE b", False),
        ("+@all ~a", "XREAD STREAMS b 0", False),
        ("+@all ~a", "EVAL x 1 b", False),
        ("(+mget ~a) (+mget ~b)", "MGET b", True),
        ("(+mget ~a) (+mget ~b)", "MGET a b", False),
        ("+@all &a*", "PUBLISH ab m", True),
        ("+@all &a*", "SPUBLISH b m", False),
        ("+@all &a*", "PSUBSCRIBE a*", True),
        ("+@all &a*", "PSUBSCRIBE ab*", False),
        ("-@all", "HELLO 2", True),
    ],
)
def test_rules_decide_what_may_run(r, rules, command, allowed):
    r(f"ACL SETUSER u {rules}")
    assert (r(f"ACL DRYRUN u {command}") == b"OK") == allowed


def test_refusals_are_explained_logged_and_counted(r, login):
    user = login("+get +publish ~a &a")
    assert user.error("SET a 1") == "NOPERM User u has no permissions to run the 'set' command"
    assert user.error("PUBLISH b m") == NO_CHANNEL
    assert user.error("GET b") == user.error("GET b") == NO_KEY
    entries = [fields(entry) for entry in r("ACL LOG")]
    assert [(entry[b"reason"], entry[b"object"], entry[b"count"]) for entry in entries] == [
        (b"key", b"b", 2),
        (b"channel", b"b", 1),
        (b"command", b"set", 1),
    ]
    assert r.info("stats")["acl_access_denied_key"] == "2"


def test_a_transaction_is_checked_again_when_it_runs(r, login):
    user = login("+@all ~*")
    user("MULTI")
    user("SET k v")
    r("ACL SETUSER u -set")
    assert str(user("EXEC")[0]).startswith("NOPERM ACLs rules changed")
    assert r("GET k") is None


def test_a_blocked_command_is_checked_again_when_it_wakes(sim, r, login):
    user = login("+@all ~*")
    user.send("BLPOP q 0")
    sim.run_for(10)
    r("ACL SETUSER u resetkeys")
    r("RPUSH q x")
    with pytest.raises(ReplyError, match=NO_KEY):
        user.read()
    assert r("LLEN q") == 1


def test_scripts_and_functions_run_with_their_callers_rights(r, login):
    body = "return redis.call('SET', 'b', 1)"
    r("FUNCTION", "LOAD", f"#!lua name=l\nredis.register_function('f', function() {body} end)")
    user = login("+@all ~a")
    assert "No permissions to access a key" in user.error("EVAL", body, 0)
    assert "No permissions to access a key" in user.error("FCALL f 0")
    assert user("EVAL", "return {redis.acl_check_cmd('GET', 'b') and 1 or 0}", 0) == [0]
    assert fields(r("ACL LOG")[0])[b"context"] == b"lua"
    assert r("GET b") is None


@pytest.mark.parametrize("command", ["SYNC", "PSYNC ? -1", "REPLCONF ACK 1", "MONITOR"])
def test_the_data_cannot_be_had_through_replication(login, command):
    assert login("+@all -@admin ~*").error(command).startswith("NOPERM")


def test_a_merge_without_sources_is_checked(login):
    assert login("+@all ~mine").error("PFMERGE theirs").startswith("NOPERM")


def test_sort_patterns_need_access_to_all_keys(login):
    user = login("+@all ~list")
    user("RPUSH list 2 1")
    assert user("SORT list BY nosort") == [b"2", b"1"]
    assert "BY option of SORT denied" in user.error("SORT list LIMIT 0 1 BY w*")
    assert "GET option of SORT denied" in user.error("SORT_RO list GET secret*")
    assert login("%R~*")("SORT list GET #") == [b"1", b"2"]


def test_clients_go_when_their_user_or_channel_does(sim, r, login):
    kept, cut, plain = login("+@all &a &b"), login(""), login("")
    kept("SUBSCRIBE a")
    cut("SUBSCRIBE b")
    r("ACL SETUSER u resetchannels &a")
    sim.run_until(lambda: cut.closed)
    assert r("PUBLISH a m") == 1
    assert r("ACL DELUSER u nobody") == 1
    sim.run_until(lambda: kept.closed and plain.closed)


def test_a_bad_rule_changes_nothing(r):
    r("ACL SETUSER u on +get")
    before = r("ACL LIST")
    assert r.error("ACL SETUSER u off +nonesuch") == (
        "ERR Error in ACL SETUSER modifier '+nonesuch': Unknown command or category name in ACL"
    )
    assert "Unmatched parenthesis" in r.error("ACL SETUSER u (+get")
    assert "Syntax error" in r.error("ACL", "SETUSER", "u", "+select|0\nuser x on nopass")
    assert r("ACL LIST") == before


def test_a_user_is_described_by_rules_that_rebuild_it(r):
    r("ACL SETUSER u on >pw %R~a ~b &c +@read -get +config|get (+set ~d)")
    digest = sha256(b"pw").hexdigest()
    rules = (
        f"on sanitize-payload #{digest} %R~a ~b resetchannels &c -@all +@read -get +config|get "
        "(~d resetchannels -@all +set)"
    )
    assert r("ACL LIST")[1].decode() == f"user u {rules}"
    r(f"ACL SETUSER twin {rules}")
    assert r("ACL GETUSER twin") == r("ACL GETUSER u")


@pytest.mark.parametrize(
    "text",
    [
        b"user a on >pw ~* +get\n",
        codecs.BOM_UTF8 + b"user a on >pw ~* +get\r\n\r\n",
        b"# Readers\n  USER a\tON  >pw ~* +GET  ",
    ],
)
def test_an_acl_file_loads_as_people_save_it(sim, text):
    client = sim.client(with_acl_file(sim, text))
    assert client("AUTH a pw") == b"OK"
    assert client("GET k") is None


def test_saved_users_return_and_a_bad_file_changes_nothing(sim):
    machine = with_acl_file(sim, b"")
    client = sim.client(machine)
    client("ACL SETUSER a on >pw (+get ~k)")
    users = client("ACL LIST")
    client("ACL SAVE")
    client("ACL DELUSER a")
    client("ACL LOAD")
    assert client("ACL LIST") == users

    machine.disk.put("/data/users.acl", b"user b on\nuser c hunter2\n")
    message = client.error("ACL LOAD")
    assert "users.acl:2: Syntax error" in message
    assert "hunter2" not in message
    assert client("ACL LIST") == users


def test_a_user_that_would_read_back_differently_is_not_saved(sim):
    machine = with_acl_file(sim, b"")
    client = sim.client(machine)
    client("ACL", "SETUSER", "a", "(~x) +get)")
    assert "error trying to save" in client.error("ACL SAVE")
    assert machine.disk.read("/data/users.acl") == b""


def test_requirepass_holds_if_the_acl_file_has_no_default_user(sim):
    client = sim.client(with_acl_file(sim, b"user a on\n", requirepass="secret"))
    assert client.error("PING").startswith("NOAUTH")


def test_generated_passwords_have_the_asked_length(r):
    assert [len(r(f"ACL GENPASS {bits}")) for bits in ("", 1, 5, 4096)] == [64, 1, 2, 1024]
    assert r("ACL GENPASS") != r("ACL GENPASS")
