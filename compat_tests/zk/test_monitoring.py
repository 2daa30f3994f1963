"""The four-letter words, as tools parse them."""

import re

import pytest

from compat_tests.zk import wire

standalone = pytest.mark.zk_ensemble(size=1)


def pairs(text, separator):
    return dict(line.split(separator, 1) for line in text.splitlines() if separator in line)


@standalone
def test_version_detection_and_health_checks(zk_ensemble):
    ask = zk_ensemble.nodes[0].four_letter_word
    assert re.match(r"Environment:\nzookeeper\.version=3\.8\.\d+-", ask("envi"))
    assert ask("ruok") == "imok"
    assert ask("isro") == "rw"
    assert "\nMode: standalone\n" in ask("srvr")
    assert zk_ensemble.client().server_version()[:2] == (3, 8)


def test_each_member_reports_its_role_and_the_leader_its_followers(zk_ensemble):
    leader = zk_ensemble.leader()
    metrics = pairs(leader.four_letter_word("mntr"), "\t")
    assert (metrics["zk_server_state"], metrics["zk_synced_followers"]) == ("leader", "2")
    assert (metrics["zk_quorum_size"], metrics["zk_peer_state"]) == ("3", "leading - broadcast")
    for follower in zk_ensemble.followers():
        assert pairs(follower.four_letter_word("stat"), ": ")["Mode"] == "follower"
    settings = pairs(leader.four_letter_word("conf"), "=")
    assert (settings["serverId"], settings["clientPort"]) == (str(leader.id), str(leader.port))
    assert settings[f"server.{leader.id}"] == leader.server_line


@standalone
def test_sessions_ephemerals_and_watches_are_listed(zk_ensemble, connect):
    ask, session = zk_ensemble.nodes[0].four_letter_word, connect()
    session.ask(wire.create("/e", mode=wire.EPHEMERAL))
    session.ask(wire.read(wire.GET_DATA, "/e", watch=True))
    name = hex(session.id)
    assert f"{name}:\n\t/e\n" in ask("dump")
    assert f"{name}\n\t/e\n" in ask("wchc")
    assert ask("wchp") == f"/e\n\t{name}\n\n"
    assert re.fullmatch(r"\d+ connections watching 1 paths\nTotal watches:1\n", ask("wchs"))
    line = rf" /127.0.0.1:\d+\[1\]\(queued=0,recved=3,sent=3,sid={name},lop=GETD,est=\d+,to=30000,"
    line += r"lcxid=0x2,lzxid=0x\w+,lresp=\d+,llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)\n"
    assert re.search(line, ask("cons"))
    assert ask("crst") == "Connection stats reset.\n"
    assert "recved=3" not in ask("cons")


@pytest.mark.zk_ensemble(size=1, config={"4lw.commands.whitelist": "stat, ruok"})
def test_a_word_outside_the_whitelist_is_refused(zk_ensemble):
    ask = zk_ensemble.nodes[0].four_letter_word
    assert ask("ruok") == "imok"
    assert ask("dump") == "dump is not executed because it is not in the whitelist.\n"
