"""A Redis lock that is granted in order of asking, and skips waiters that have died."""

from servers import RedisCluster

LEASE_MS = 60_000
PATIENCE_MS = 5000  # A waiter that has not asked again for this long loses its place.

TRY_ACQUIRE = """
local lock, queue, deadlines = unpack(KEYS)
local me, lease, patience = unpack(ARGV)
local now = redis.call('time')
now = now[1] * 1000 + math.floor(now[2] / 1000)

for _, dead in ipairs(redis.call('zrange', deadlines, '-inf', now, 'byscore')) do
    redis.call('lrem', queue, 1, dead)
    redis.call('zrem', deadlines, dead)
end
if redis.call('zadd', deadlines, now + patience, me) == 1 then
    redis.call('rpush', queue, me)
end
if redis.call('lindex', queue, 0) ~= me or not redis.call('set', lock, me, 'nx', 'px', lease) then
    return 0
end
redis.call('lpop', queue)
return redis.call('zrem', deadlines, me)
"""
RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end"

# The hash tag puts all three in one slot, as a script's keys must be.
KEYS = ["{printer}:lock", "{printer}:queue", "{printer}:deadlines"]

with RedisCluster() as cluster:
    client = cluster.client()

    def try_acquire(name):
        return client.eval(TRY_ACQUIRE, 3, *KEYS, name, LEASE_MS, PATIENCE_MS) == 1

    def release(name):
        client.eval(RELEASE, 1, KEYS[0], name)

    assert [try_acquire(name) for name in "abcd"] == [True, False, False, False]
    release("a")
    assert not try_acquire("d") and try_acquire("b")
    print("d asks first after the release, but b has waited longer")

    release("b")
    cluster.advance_clock(3)
    assert not try_acquire("d")
    cluster.advance_clock(3)
    assert try_acquire("d")
    print("c has stopped asking, so it loses its place to d")
