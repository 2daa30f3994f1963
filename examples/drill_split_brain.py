"""How many acknowledged writes a cut-off master loses, under three settings."""

import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from servers import RedisCluster


def lost_writes(config):
    with RedisCluster(config={"cluster-node-timeout": 3000, **config}) as cluster:
        master = cluster.master_of("counter")
        stranded = master.client(socket_timeout=1, retry=Retry(NoBackoff(), 0))
        cluster.isolate(master)
        acknowledged = 0
        try:
            while True:
                acknowledged = stranded.incr("counter")
                time.sleep(0.01)
        except redis.RedisError as error:
            ending = f"{type(error).__name__}: {error}"
        successor = cluster.wait_for_failover(master)
        cluster.heal()
        cluster.wait_healthy()
        lost = max(0, acknowledged - int(successor.client().get("counter") or 0))
        print(f"{lost:4} writes lost, then {ending}")
        return lost


print("As Redis: it takes writes until the node timeout")
assert lost_writes({}) > 0

print("min-replicas-to-write: it takes them until the lag bound")
lost_writes({"min-replicas-to-write": 1, "min-replicas-max-lag": 1})

print("cluster-sync-replication: it acknowledges nothing that its replica lacks")
assert lost_writes({"cluster-sync-replication": True}) == 0
