"""A reentrant Redis lock whose lease a watchdog renews while its holder lives."""

import threading
import uuid

from servers import RedisCluster, wait_until

LEASE_MS = 30_000

# The lock is a hash with one field: the holder's name, and how many times it has entered.
ACQUIRE = """
local mine = redis.call('hexists', KEYS[1], ARGV[1]) == 1
if not mine and redis.call('exists', KEYS[1]) == 1 then return 0 end
redis.call('hincrby', KEYS[1], ARGV[1], 1)
return redis.call('pexpire', KEYS[1], ARGV[2])
"""
RENEW = """
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return 0 end
return redis.call('pexpire', KEYS[1], ARGV[2])
"""
RELEASE = """
if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return redis.error_reply('NOTHELD') end
if redis.call('hincrby', KEYS[1], ARGV[1], -1) == 0 then redis.call('del', KEYS[1]) end
"""


class ReentrantLock:
    def __init__(self, client, key):
        self.client, self.key, self.holder = client, key, uuid.uuid4().hex

    def run(self, script):
        return self.client.eval(script, 1, self.key, self.holder, LEASE_MS)

    def acquire(self):
        return self.run(ACQUIRE) == 1

    def release(self):
        self.run(RELEASE)

    def keep_renewing(self, until):
        while not until.wait(0.05) and self.run(RENEW):
            pass


with RedisCluster() as cluster:
    client = cluster.client()
    first, second = ReentrantLock(client, "report"), ReentrantLock(client, "report")
    assert first.acquire() and first.acquire() and not second.acquire()
    first.release()
    assert not second.acquire()
    print("Entered twice and left once, the lock is still held")

    crashed = threading.Event()
    watchdog = threading.Thread(target=first.keep_renewing, args=[crashed])
    watchdog.start()
    for _ in range(3):
        cluster.advance_clock(20)
        wait_until(lambda: client.pttl("report") > LEASE_MS / 2)
    assert not second.acquire()
    print("A minute later, the watchdog has kept the 30 s lease alive")

    crashed.set()
    watchdog.join()
    cluster.advance_clock(31)
    assert second.acquire()
    print("Once the holder has died, the lease runs out and the lock passes on")
