"""A master, its replicas and their Sentinels under the simulator."""

from cluster_redis.config.loader import load
from cluster_redis.config.words import split_words
from cluster_redis.node import Node
from tests.redis.harness import PORT, RedisSim

SENTINEL_PORT = 26379
CONFIG_FILE = "/etc/sentinel.conf"
DOWN_AFTER_MS = 1000
FAILOVER_TIMEOUT_MS = 5000


def start_sentinel(host):
    """The loader reads the real disk, so it is given the simulated file's lines as flags."""
    argv = ["--sentinel"]
    for line in host.disk.read(CONFIG_FILE).splitlines():
        if words := [word.decode() for word in split_words(line.partition(b"#")[0])]:
            argv += [f"--{words[0]}", *words[1:]]
    config = load(argv)
    config.file = CONFIG_FILE
    return Node(host, config)


def record(flat):
    return {
        name.decode(): value.decode() for name, value in zip(flat[::2], flat[1::2], strict=True)
    }


class SentinelSim(RedisSim):
    def __init__(self, seed=0, replicas=2, sentinels=3, lines="", delay_ms=(1, 5), **settings):
        super().__init__(seed, delay_ms)
        self.first_master = self.node(**settings)
        follow = f"{self.first_master.ip} {PORT}"
        self.replicas = [self.node(replicaof=follow, **settings) for _ in range(replicas)]
        self.servers = [self.first_master, *self.replicas]
        self.run_for(100)
        text = (
            f"bind 0.0.0.0\nsentinel monitor main {follow} {sentinels // 2 + 1}\n"
            f"sentinel down-after-milliseconds main {DOWN_AFTER_MS}\n"
            f"sentinel failover-timeout main {FAILOVER_TIMEOUT_MS}\n{lines}"
        )
        self.sentinels = [self.sentinel(text).boot() for _ in range(sentinels)]
        self.run_until(lambda: all(map(self._knows_everyone, self.sentinels)))

    def sentinel(self, text):
        machine = self.machine(f"10.0.1.{len(self.machines) + 1}", start_sentinel)
        machine.disk.put(CONFIG_FILE, text.encode())
        return machine

    def ask(self, sentinel):
        return self.client(sentinel, SENTINEL_PORT)

    def service(self, sentinel):
        return sentinel.node.sentinel.monitors.by_name["main"].service

    def _knows_everyone(self, sentinel):
        service = self.service(sentinel)
        heard = [each for each in service.instances() if each.run_id and each.is_connected()]
        return len(heard) == len(self.servers) + len(self.sentinels) - 1

    def master_by(self, sentinel):
        ip = self.service(sentinel).acting_master().endpoint.ip
        return next(server for server in self.servers if server.ip == ip)

    def wait_for_successor(self, old, sentinels=None, within_ms=60_000):
        def successor():
            named = {self.master_by(each) for each in sentinels or self.sentinels}
            return named.pop() if len(named) == 1 and old not in named else None

        return self.run_until(successor, within_ms)

    def follows(self, replica, master):
        replication = replica.node.replication
        return replication.link_up and replication.master.host == master.ip

    def settled_master(self):
        """The master, if every Sentinel names it and every other server follows it."""
        named = {self.master_by(sentinel) for sentinel in self.sentinels}
        master = named.pop()
        others = [server for server in self.servers if server is not master]
        is_settled = not named and all(self.follows(server, master) for server in others)
        return master if is_settled and master.node.replication.master is None else None

    def logged(self, text):
        return [line for sentinel in self.sentinels for line in sentinel.log if text in line]
