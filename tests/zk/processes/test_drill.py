"""Real processes and kazoo under one fault after another. DRILL_SECONDS sets for how long."""

import os
from collections import Counter
from pathlib import Path
from random import Random
from statistics import median
from time import monotonic, sleep

import pytest

from compat_tests.zk.workers import working
from servers import ZooKeeperEnsemble, wait_until
from servers.lab.errors import LabError
from servers.lab.zookeeper.node import close_client, start_client
from tests.zk.processes import disk
from tests.zk.processes.register import PATH, Contender, Seen, check_linearizable

SECONDS = float(os.environ.get("DRILL_SECONDS", "5"))
CONFIG = {"tickTime": 100, "syncLimit": 10, "snapCount": 500}
# Shorter runs are all warm-up.
LEAST_SECONDS_TO_JUDGE_GROWTH = 300


class Drill:
    """One node is never restarted, so that a leak has the whole run to show."""

    def __init__(self, zk, rng):
        self.zk = zk
        self.rng = rng
        self.veteran, *self.mortals = zk.nodes
        zk.client().create(PATH)
        self.workers = [Contender(zk, f"worker-{number}") for number in range(3)]
        self.faults = Counter()
        self.resident_kib, self.descriptors = [], []

    def run(self, seconds):
        faults = [self.kill, self.kill_two, self.pause, self.isolate, self.cut_one_way]
        faults += [self.fill_disk, self.fail_syncs, self.damage_log]
        deadline = monotonic() + seconds
        with working(self.workers):
            while monotonic() < deadline:
                fault = self.rng.choice(faults)
                self.faults[fault.__name__] += 1
                fault()
                self.recover()
                self.measure()

    def victim(self, among):
        leader = self.zk.wait_for_leader()
        return leader if leader in among and self.rng.random() < 0.6 else self.rng.choice(among)

    def hold(self):
        """Some faults end before the others notice them, and some after."""
        sleep(self.rng.uniform(0, 2))

    def kill(self):
        self.victim(self.mortals).kill()
        self.hold()

    def kill_two(self):
        for node in self.mortals:
            node.kill()
        self.hold()

    def pause(self):
        self.victim(self.zk.nodes).pause()
        self.hold()

    def isolate(self):
        self.zk.isolate(self.victim(self.zk.nodes))
        self.hold()

    def cut_one_way(self):
        self.zk.partition(*self.rng.sample(self.zk.nodes, 2), one_way=True)
        self.hold()

    def fill_disk(self):
        disk.fill_disk(node := self.victim(self.mortals))
        wait_until(lambda: not node.running)

    def fail_syncs(self):
        disk.fail_syncs(node := self.victim(self.mortals))
        wait_until(lambda: not node.running)

    def damage_log(self):
        """The manual's repair: remove the data while the others serve."""
        node = self.victim(self.mortals)
        node.kill()
        self.zk.wait_for_leader()
        for log in node.data_folder.glob("version-2/log.*"):
            if log.stat().st_size > 20:
                disk.flip_a_bit(log, 0)
        try:
            node.restart()
        except LabError as error:
            assert "is damaged at offset 0" in str(error)
            node.restart(keep_data=False)

    def recover(self):
        self.zk.heal()
        for node in self.zk.nodes:
            node.resume()
        for node in self.mortals:
            if not node.running:
                disk.mend_and_restart(node)
        self.zk.wait_healthy()
        for worker in self.workers:
            worker.wait_for_results(10)

    def measure(self):
        visitor = start_client(self.veteran.address)
        visitor.exists(f"/absent-{len(self.descriptors)}", watch=lambda _: None)
        close_client(visitor)
        process = Path(f"/proc/{self.veteran.pid}")
        self.resident_kib.append(int((process / "statm").read_text().split()[1]) * 4)
        self.descriptors.append(len(os.listdir(process / "fd")))


def second_and_last_quarter(samples):
    quarter = max(len(samples) // 4, 1)
    return median(samples[quarter : 2 * quarter] or samples), median(samples[-quarter:])


@pytest.mark.drill
@disk.needs_linux
@pytest.mark.timeout(SECONDS + 300)
def test_history_is_linearizable_and_nothing_leaks(tmp_path, monkeypatch, caplog):
    caplog.set_level("ERROR", "kazoo")
    disk.allow_sync_failures(tmp_path, monkeypatch)
    with ZooKeeperEnsemble(config=CONFIG) as zk:
        drill = Drill(zk, Random())
        drill.run(SECONDS)
        seen = [each for worker in drill.workers for each in worker.results]
        for node in zk.nodes:
            node.kill()
        for node in zk.nodes:
            node.restart()
        for node in zk.nodes:
            began, client = monotonic(), node.client()
            client.sync("/")
            data, stat = client.get(PATH)
            seen.append(Seen(began, monotonic(), stat.version, data, written=False))
            for worker in drill.workers:
                assert client.exists(f"/{worker.name}").ephemeralOwner == worker.session

    offers = {data: offer for worker in drill.workers for data, offer in worker.offers.items()}
    check_linearizable(seen, offers, set().union(*(worker.refused for worker in drill.workers)))
    memory = second_and_last_quarter(drill.resident_kib)
    descriptors = second_and_last_quarter(drill.descriptors)
    print(f"{len(seen)} operations, {stat.version} writes, faults {dict(drill.faults)}")
    print(f"Second and last quarter: {memory} KiB resident, {descriptors} descriptors")
    if SECONDS >= LEAST_SECONDS_TO_JUDGE_GROWTH:
        assert memory[1] <= memory[0] * 1.05
        assert descriptors[1] <= descriptors[0] + 3  # A leader has more links, and clients roam.


@pytest.mark.parametrize(
    "wrong",
    [
        Seen(3, 4, 0, b"", written=False),
        Seen(3, 4, 1, b"b", written=True),
        Seen(3, 4, 2, b"refused", written=False),
        Seen(0, 0.5, 1, b"a", written=False),
    ],
    ids=["stale read", "lost write", "refused write", "read from the future"],
)
def test_the_check_rejects_a_wrong_history(wrong):
    right = [Seen(1, 2, 1, b"a", written=True)]
    offers = {b"a": (1, 1), b"b": (1, 3), b"refused": (2, 2)}
    check_linearizable(right, offers, {b"refused"})
    with pytest.raises(AssertionError):
        check_linearizable([*right, wrong], offers, {b"refused"})
