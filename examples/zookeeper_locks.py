"""Four ZooKeeper locks from first principles, and how many waiters each release wakes."""

import threading
from concurrent.futures import ThreadPoolExecutor

from kazoo.exceptions import NodeExistsError

from servers import ZooKeeperEnsemble, wait_until


class Lock:
    def __init__(self, client, path):
        self.client, self.path = client, path
        self.wake_ups = 0
        self.asleep = False

    def sleep_while_exists(self, path):
        gone = threading.Event()
        if self.client.exists(path, watch=lambda _: gone.set()):
            self.asleep = True
            gone.wait()
            self.asleep = False
            self.wake_ups += 1


class ExclusiveLock(Lock):
    """One ephemeral znode. Every waiter watches it, so each release wakes the whole herd."""

    def acquire(self):
        while True:
            try:
                return self.client.create(self.path, ephemeral=True)
            except NodeExistsError:
                self.sleep_while_exists(self.path)

    def release(self):
        self.client.delete(self.path)


class FairLock(Lock):
    """A queue of sequential znodes. Each waiter watches the one before it, so one wakes."""

    kind = "write"

    def waits_for(self, name):
        return True

    def acquire(self):
        self.own = self.client.create(
            f"{self.path}/{self.kind}-", ephemeral=True, sequence=True, makepath=True
        )
        while True:
            queue = sorted(self.client.get_children(self.path), key=lambda name: name[-10:])
            ahead = [n for n in queue if n[-10:] < self.own[-10:] and self.waits_for(n)]
            if not ahead:
                return
            self.sleep_while_exists(f"{self.path}/{ahead[-1]}")

    def release(self):
        self.client.delete(self.own)


class ReadLock(FairLock):
    """Joins the queue of a `FairLock`, and waits only for the writers ahead of it."""

    kind = "read"

    def waits_for(self, name):
        return name.startswith("write")


class ReentrantLock(FairLock):
    """Its holder may take it again. Only the outermost pair of calls reaches ZooKeeper."""

    depth = 0

    def acquire(self):
        if self.depth == 0:
            super().acquire()
        self.depth += 1

    def release(self):
        self.depth -= 1
        if self.depth == 0:
            super().release()


def count_wake_ups(locks):
    """Everyone takes the lock once, and keeps it until all the others are asleep."""
    waiting = set(locks)

    def take_a_turn(lock):
        lock.acquire()
        waiting.remove(lock)
        wait_until(lambda: all(other.asleep for other in waiting))
        if isinstance(lock, ExclusiveLock):
            for other in waiting:
                other.asleep = False  # All are about to be woken.
        lock.release()

    with ThreadPoolExecutor(len(locks)) as pool:
        list(pool.map(take_a_turn, locks))
    return sum(lock.wake_ups for lock in locks)


with ZooKeeperEnsemble() as zk:
    clients = [zk.client() for _ in range(8)]

    herd = count_wake_ups([ExclusiveLock(client, "/exclusive") for client in clients])
    orderly = count_wake_ups([FairLock(client, "/fair") for client in clients])
    print(f"8 contenders: {herd} wake-ups with one znode, {orderly} with a queue")
    assert herd > orderly == 7

    readers = [ReadLock(client, "/shared") for client in clients[:2]]
    writer = FairLock(clients[2], "/shared")
    for reader in readers:
        reader.acquire()
    writing = threading.Thread(target=writer.acquire)
    writing.start()
    wait_until(lambda: writer.asleep)
    print("Two readers hold the lock together, and the writer waits")
    for reader in readers:
        reader.release()
    writing.join()

    lock = ReentrantLock(clients[0], "/reentrant")
    lock.acquire()
    lock.acquire()
    lock.release()
    assert clients[0].get_children("/reentrant")
    lock.release()
    assert not clients[0].get_children("/reentrant")
    print("A reentrant lock is free after as many releases as acquisitions")
