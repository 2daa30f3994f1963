"""A lock holder that is cut off loses its session and its lock, and is the last to know."""

from kazoo.client import KazooState

from servers import CLIENTS, ZooKeeperEnsemble, wait_until

with ZooKeeperEnsemble() as zk:
    near, far = zk.followers()
    holder, rival = near.client(timeout=2), far.client()
    states = []
    holder.add_listener(states.append)
    lock = holder.Lock("/lock")
    lock.acquire()

    zk.partition(near, CLIENTS)
    assert rival.Lock("/lock").acquire(timeout=60)
    assert lock.is_acquired and KazooState.LOST not in states
    print("The rival has the lock, while the holder's own Lock object still says it is held")

    zk.heal()
    wait_until(lambda: KazooState.LOST in states)
    print(f"The holder saw {', '.join(states[:2])}: it must stop work at the first of these")
