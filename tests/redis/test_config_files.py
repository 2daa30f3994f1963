"""Reading settings from files and flags, changing them, and writing them back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cluster_redis.config.change import Rejected, change
from cluster_redis.config.directives import BY_NAME, DIRECTIVES
from cluster_redis.config.loader import load, read_text
from cluster_redis.config.rewrite import rewritten
from cluster_redis.config.settings import Config, ConfigError
from cluster_redis.config.words import join_words, quote, split_words

CLEAN = 'port 7001\nmaxmemory 1gb\nsave 900 1\nsave 60 5\nrequirepass "a b"\nappendonly yes\n'


def values(config):
    return {directive.name: directive.read(config) for directive in DIRECTIVES}


def from_text(text):
    config = Config()
    read_text(config, text, "redis.conf")
    return config


def set_values(config, **pairs):
    change(config, [(BY_NAME[name.replace("_", "-")], value) for name, value in pairs.items()])


@settings(derandomize=True, max_examples=100, database=None)
@given(st.lists(st.binary(max_size=8), max_size=4))
def test_any_words_survive_being_written_on_one_line(words):
    line = join_words(words)
    assert line.isascii()
    assert b"\n" not in line
    assert split_words(line) == words
    assert split_words(b" ".join(map(quote, words))) == words


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (rb'a"b c" d', [b"ab c", b"d"]),
        (rb"'it\'s' '\n'", [b"it's", rb"\n"]),
        (rb'"\x41\xzz\q"', [b"Axzzq"]),
        (b'"a"b', None),
        (b'"a', None),
        (rb"'a\'", None),
    ],
)
def test_quoting_rules(line, words):
    assert split_words(line) == words


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.upper().replace("A B", "a b"),
        CLEAN.replace("\n", " \t\n\n  ").replace("port ", "port \t "),
        CLEAN.rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    config = from_text(saved.encode())
    assert values(config) == values(from_text(CLEAN.encode()))
    assert (config.port, config.maxmemory, config.requirepass) == (7001, 1 << 30, b"a b")
    assert config.save == [(900, 1), (60, 5)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prot 1", "'prot': Bad directive"),
        ("port 70000", "between 0 and 65535"),
        ("port 1 # note", "a comment needs a line of its own"),
        ("port\N{NO-BREAK SPACE}1", "'port': .*no-break space"),
        ('dir "a', "Unbalanced quotes"),
        ("loadmodule x.so", "'loadmodule'"),
        ("tls-ciphersuites TLS_AES_128_GCM_SHA256", "tls-ciphersuites is not supported"),
        ("sentinel monitor m 127.0.0.1 1 1", "not in sentinel mode"),
    ],
)
def test_a_bad_line_is_named_with_its_place(line, cause):
    with pytest.raises(ConfigError, match=rf"^redis\.conf, line 3: .*{cause}"):
        from_text(f"# note\n\n{line}\n".encode())


def test_an_error_does_not_repeat_a_password():
    with pytest.raises(ConfigError) as caught:
        from_text(b"requirepass hunter2 extra")
    assert "hunter2" not in str(caught.value)


def test_utf16_is_named():
    with pytest.raises(ConfigError, match="UTF-16"):
        from_text(CLEAN.encode("utf-16"))


def test_flags_override_the_file_and_its_includes(tmp_path):
    (tmp_path / "a.inc").write_text("port 2\ntimeout 2\n")
    (tmp_path / "b.inc").write_text("timeout 3\n")
    (tmp_path / "redis.conf").write_text(f"dir {tmp_path}\nport 1\ninclude *.inc\nhz 20\n")
    config = load([str(tmp_path / "redis.conf"), "--hz 30", "--save", "--requirepass", "--x"])
    assert (config.port, config.timeout, config.hz) == (2, 3, 30)
    assert (config.save, config.requirepass) == ([], b"--x")


def test_a_stray_word_after_the_file_is_read_as_a_directive(tmp_path):
    path = tmp_path / "redis.conf"
    path.write_text("")
    assert load([str(path), "hz", "20"]).hz == 20
    with pytest.raises(ConfigError, match=r"other\.conf.*Bad directive"):
        load([str(path), "other.conf"])


def test_a_file_that_includes_itself_is_refused(tmp_path):
    path = tmp_path / "redis.conf"
    path.write_text(f"include {path}\n")
    with pytest.raises(ConfigError, match="line 1: files include each other"):
        load([str(path)])


@pytest.mark.parametrize(
    ("flags", "appendonly"),
    [
        ([], True),
        (["--save", ""], False),
        (["--save", "1 1"], False),
        (["--appendonly", "no"], False),
    ],
)
def test_the_append_only_file_is_on_unless_persistence_is_configured(flags, appendonly):
    assert load(flags).appendonly is appendonly


@pytest.mark.parametrize(
    ("flags", "bind"),
    [
        ([], ["127.0.0.1", "-::1"]),
        (["--sentinel"], ["127.0.0.1", "-::1"]),
        (["--requirepass", ""], ["127.0.0.1", "-::1"]),
        (["--requirepass", "x"], ["*", "-::*"]),
        (["--protected-mode", "no"], ["*", "-::*"]),
        (["--bind", "10.0.0.1", "::1"], ["10.0.0.1", "::1"]),
    ],
)
def test_an_unprotected_node_listens_on_loopback_only(flags, bind):
    assert load(flags).bind == bind


def test_a_refused_change_undoes_the_others_and_tells_their_watchers():
    config = Config()
    seen = []

    def refuse_high_ports():
        if config.port > 7000:
            raise ConfigError("Unable to listen on this port")

    config.on_change(lambda: seen.append(config.hz), "hz", "timeout")
    config.on_change(refuse_high_ports, "port")
    with pytest.raises(Rejected, match="port: Unable to listen"):
        set_values(config, hz="20", timeout="5", port="7001")
    assert seen == [20, 10]
    assert values(config) == values(Config())
    assert not config.given


def test_every_directive_survives_a_rewrite():
    config = from_text(CLEAN.encode())
    set_values(
        config,
        masterauth='x"\nport 1',
        notify_keyspace_events="AKn",
        maxmemory_clients="5%",
        client_output_buffer_limit="replica 1mb 7 3",
        latency_tracking_info_percentiles="",
    )
    text = rewritten(config, b"", every_directive=True)
    assert values(from_text(text)) == values(config)


def test_a_rewrite_keeps_comments_and_order_and_is_stable():
    old = b"# mine\r\nslave-priority 5\r\nsave 1 1\r\nsave 2 2\r\n# end\r\n"
    config = from_text(old)
    set_values(config, replica_priority="6", save="3 3", hz="20")
    new = rewritten(config, old)
    assert new.split(b"\r\n") == [
        *(b"# mine", b"replica-priority 6", b"save 3 3", b"# end"),
        *(b"# Generated by CONFIG REWRITE", b"hz 20", b""),
    ]
    assert rewritten(config, new) == new


def test_a_rewritten_value_beats_an_included_file(tmp_path):
    (tmp_path / "more.conf").write_text("hz 30\nsave 5 5\n")
    old = f"hz 20\ninclude {tmp_path}/more.conf\n".encode()
    config = from_text(old)
    set_values(config, hz="10")
    assert values(from_text(rewritten(config, old))) == values(config)


@pytest.mark.parametrize("setting", [{"save": ""}, {"appendonly": "no"}])
def test_a_restart_after_a_rewrite_keeps_the_choice_of_persistence(tmp_path, setting):
    path = tmp_path / "redis.conf"
    path.write_text("")
    config = load([str(path)])
    set_values(config, **setting)
    path.write_bytes(rewritten(config, b""))
    assert values(load([str(path)])) == values(config)
