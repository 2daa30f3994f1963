"""kazoo's recipes, each used by several clients at once, calmly and with the leader killed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from kazoo.recipe.cache import TreeCache

from servers import wait_until

RETRY = {"max_tries": -1, "delay": 0.02, "max_delay": 0.2}
WAIT_S = 60


class Crowd:
    def __init__(self, ensemble, kills_leader):
        self.clients = [ensemble.client(command_retry=RETRY, timeout=30) for _ in range(4)]
        self._ensemble = ensemble
        self._kills_leader = kills_leader
        self._once = threading.Lock()

    def disturb(self):
        """Called where a failover is most awkward. Only the first call has any effect."""
        if self._kills_leader and self._once.acquire(blocking=False):
            self._ensemble.leader().kill()
            self._ensemble.wait_for_leader()

    def settle(self):
        for client in self.clients:
            client.retry(client.sync, "/")

    def run(self, work):
        with ThreadPoolExecutor(len(self.clients)) as pool:
            return list(pool.map(work, self.clients, timeout=WAIT_S))


@pytest.fixture(params=["calm", "leader killed"])
def crowd(request, zk_ensemble):
    return Crowd(zk_ensemble, request.param != "calm")


class Room:
    """Records who was inside together."""

    def __init__(self):
        self.company = []
        self._inside = []

    @contextmanager
    def visit(self, role="any"):
        self._inside.append(role)
        self.company.append(list(self._inside))
        yield
        self._inside.remove(role)


def take_turns(crowd, make_lock):
    room = Room()

    def work(client):
        for _ in range(4):
            lock, role = make_lock(client)
            with lock, room.visit(role):
                crowd.disturb()
                client.retry(client.sync, "/")

    crowd.run(work)
    assert len(room.company) == 16
    return room.company


def test_a_lock_has_one_holder(crowd):
    assert max(map(len, take_turns(crowd, lambda client: (client.Lock("/lock"), "any")))) == 1


def test_a_writer_shares_with_nobody(crowd):
    def make_lock(client):
        writes = client in crowd.clients[:2]
        return (client.WriteLock("/rw"), "writer") if writes else (client.ReadLock("/rw"), "reader")

    assert all(seen == ["writer"] for seen in take_turns(crowd, make_lock) if "writer" in seen)


def test_a_semaphore_gives_out_no_more_than_its_leases(crowd):
    # kazoo's semaphore does not retry its set-up, so the failover comes between two rounds.
    def make_lock(client):
        return client.Semaphore("/leases", max_leases=2), "any"

    held = crowd.clients[0].Semaphore("/leases", max_leases=2)
    held.acquire()
    crowd.disturb()
    crowd.settle()
    assert max(map(len, take_turns(crowd, make_lock))) == 1
    held.release()
    assert max(map(len, take_turns(crowd, make_lock))) <= 2


def test_an_election_lets_each_candidate_lead_alone(crowd):
    room = Room()

    def lead():
        with room.visit():
            crowd.disturb()

    crowd.run(lambda client: client.Election("/election").run(lead))
    assert room.company == [["any"]] * 4


def test_a_barrier_holds_everyone_until_it_is_removed(crowd):
    barrier = crowd.clients[0].Barrier("/barrier")
    barrier.create()
    crowd.disturb()
    crowd.settle()
    assert crowd.run(lambda client: client.Barrier("/barrier").wait(0.05)) == [False] * 4

    def work(client):
        return (
            barrier.remove()
            if client is barrier.client
            else client.Barrier("/barrier").wait(WAIT_S)
        )

    assert crowd.run(work) == [True] * 4


def test_nobody_leaves_a_double_barrier_before_all_have_entered(crowd):
    barriers = {client: client.DoubleBarrier("/double", 4) for client in crowd.clients}
    arrived, finished = [], []

    def enter(client):
        arrived.append(client)
        barriers[client].enter()
        return len(arrived)

    def leave(client):
        finished.append(client)
        barriers[client].leave()
        return len(finished)

    assert crowd.run(enter) == [4] * 4
    crowd.disturb()
    crowd.settle()
    assert crowd.run(leave) == [4] * 4


def test_a_counter_loses_no_increment(crowd):
    def work(client):
        counter = client.Counter("/counter")
        for _ in range(5):
            counter += 1

    crowd.run(work)
    crowd.disturb()
    crowd.settle()
    crowd.run(work)
    crowd.settle()
    assert crowd.clients[0].Counter("/counter").value == 40


@pytest.mark.parametrize("recipe", ["Queue", "LockingQueue"])
def test_a_queue_hands_each_item_to_one_consumer(crowd, recipe):
    items = [b"%02d" % number for number in range(20)]
    for item in items:
        getattr(crowd.clients[0], recipe)("/queue").put(item)
    crowd.disturb()
    crowd.settle()

    def work(client):
        queue, taken = getattr(client, recipe)("/queue"), []
        for _ in range(5):
            taken.append(queue.get())
            assert recipe == "Queue" or queue.consume()
        return taken

    assert sorted(item for taken in crowd.run(work) for item in taken) == items


def test_a_party_keeps_its_members_until_they_go(crowd):
    for number, client in enumerate(crowd.clients):
        client.Party("/party", f"guest {number}").join()
    crowd.disturb()
    crowd.settle()
    crowd.clients[3].stop()
    crowd.clients[0].sync("/")
    assert sorted(crowd.clients[0].Party("/party")) == ["guest 0", "guest 1", "guest 2"]


def test_a_tree_cache_and_watchers_end_up_with_the_last_state(crowd):
    observer = crowd.clients[0]
    observer.create("/tree")
    data, children = [], []
    observer.DataWatch("/tree", lambda value, _: data.append(value))
    observer.ChildrenWatch("/tree", lambda names: children.append(set(names)))
    cache = TreeCache(observer, "/tree")
    cache.start()

    def work(client):
        for step in range(4):
            client.retry(client.ensure_path, f"/tree/{crowd.clients.index(client)}/{step}")
            crowd.disturb()

    crowd.run(work)
    observer.retry(observer.set, "/tree", b"done")
    wait_until(lambda: data[-1] == b"done" and children[-1] == set("0123"))
    wait_until(lambda: all(cache.get_children(f"/tree/{n}") == set("0123") for n in range(4)))
    cache.close()
