"""Clusters of production nodes under the simulator."""

from itertools import count

from cluster_redis.cluster.slot_sets import ALL_SLOTS
from cluster_redis.keyspace.slots import SLOT_COUNT, key_slot
from tests.redis.harness import PORT, RedisSim, ReplyError

TIMEOUT_MS = 1000


def topology(machine):
    return machine.node.cluster.topology


def myself(machine):
    return topology(machine).myself


def contents(machine):
    """A node's keys, which must all be strings."""
    store = machine.node.engine.keyspace.dbs[0].store
    values = {store.key_at(at): store.value_at(at) for at in range(store.size())}
    return {key: bytes(getattr(value, "data", value)) for key, value in values.items()}


class ClusterSim(RedisSim):
    """`masters[n]` starts with the nth share of the slots, and `replicas[n]` are its replicas."""

    def __init__(self, seed=0, shards=3, replicas=1, sync=False, delay_ms=(1, 2), **settings):
        super().__init__(seed, delay_ms)
        self.sync = sync
        self.settings = {
            "cluster_enabled": "yes",
            "cluster_node_timeout": TIMEOUT_MS,
            "cluster_sync_replication": "yes" if sync else "no",
        } | settings
        self.ids = {}
        self._admins = {}
        self.masters = [self.add_node() for _ in range(shards)]
        self.replicas = [[self.add_node() for _ in range(replicas)] for _ in range(shards)]
        if shards:
            self._form()

    def add_node(self, **settings):
        machine = self.node(**self.settings | settings)
        self.ids[machine] = myself(machine).id
        return machine

    def _form(self):
        shards = len(self.masters)
        for number, machine in enumerate(self.machines):
            self.call(machine, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, master in enumerate(self.masters):
            first, end = SLOT_COUNT * number // shards, SLOT_COUNT * (number + 1) // shards
            self.call(master, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for machine in self.machines[1:]:
            self.call(machine, "CLUSTER", "MEET", self.masters[0].ip, PORT)
        for master, replicas in zip(self.masters, self.replicas, strict=True):
            for replica in replicas:
                self._replicate(replica, master)
        self.settle()

    def _replicate(self, replica, master):
        self.run_until(lambda: self.ids[master] in topology(replica).peers)
        self.call(replica, "CLUSTER", "REPLICATE", self.ids[master])

    def join(self, master=None, **settings):
        """Add a node to the cluster: a replica of `master`, or a master without slots."""
        known = self.running()[0]
        machine = self.add_node(**settings)
        self.call(machine, "CLUSTER", "MEET", known.ip, PORT)
        if master is not None:
            self._replicate(machine, master)
        self.settle()
        return machine

    def admin(self, machine):
        """A connection to a node, which is opened again when it has broken."""
        client, node = self._admins.get(machine, (None, None))
        if client is None or client.closed or node is not machine.node:
            client = self.client(machine)
            self._admins[machine] = client, machine.node
        return client

    def call(self, machine, *args, **options):
        try:
            return self.admin(machine)(*args, **options)
        except TimeoutError:
            self.admin(machine).close()
            raise

    def error(self, machine, *args):
        return self.admin(machine).error(*args)

    def route(self, *args, start=None):
        """Run a command as a cluster client would, following redirections."""
        machine = start or self.running()[0]
        for _ in range(8):
            try:
                return self.call(machine, *args)
            except ReplyError as error:
                code, *details = str(error).split()
                if code not in ("MOVED", "ASK"):
                    raise
                machine = self.machine_at(details[1].rpartition(":")[0])
                if code == "ASK":
                    self.call(machine, "ASKING")
        raise AssertionError(f"{args} is redirected in circles")

    def machine_at(self, ip):
        return next(machine for machine in self.machines if machine.ip == ip)

    def running(self):
        return [machine for machine in self.machines if machine.running and not machine.paused]

    def owner_of(self, slot):
        """The running master that claims the slot with the highest epoch."""
        claimants = [machine for machine in self.running() if myself(machine).slots >> slot & 1]
        return max(claimants, key=lambda machine: myself(machine).config_epoch, default=None)

    def keys_of(self, master, how_many):
        slots = myself(master).slots
        keys = (b"key:%d" % number for number in count())
        owned = (key for key in keys if slots >> key_slot(key) & 1)
        return [next(owned) for _ in range(how_many)]

    def key_of(self, master):
        return self.keys_of(master, 1)[0]

    def info(self, machine):
        lines = self.call(machine, "CLUSTER", "INFO").decode().splitlines()
        return dict(line.split(":") for line in lines)

    def wait_for_promotion(self, *candidates, within_ms=10 * TIMEOUT_MS):
        return self.run_until(
            lambda: next(
                (each for each in candidates if each.running and myself(each).is_master), None
            ),
            within_ms,
        )

    def settle(self, machines=None, within_ms=30_000):
        """Wait until the nodes agree with each other, serve, and have their replicas up to date."""
        end_ms = self.now_ms + within_ms
        while problem := self.disagreement(machines or self.running()):
            assert self.now_ms < end_ms, f"{problem}\n{self.describe()}"
            self.run_for(10)

    def disagreement(self, machines):
        truth = {myself(machine).id: machine for machine in machines}
        for machine in machines:
            view = topology(machine)
            if not machine.node.cluster.health.is_ok() or view.withheld:
                return f"{machine.ip} is down"
            for node_id, other in truth.items():
                peer, actual = view.peers.get(node_id), myself(other)
                if peer is None or peer.is_failing or _role(peer) != _role(actual):
                    return f"{machine.ip} is wrong about {other.ip}"
            master = truth.get(view.my_master().id)
            if master not in (None, machine) and not self._is_up_to_date(machine, master):
                return f"{machine.ip} is behind {master.ip}"
        is_covered = sum(myself(machine).slots for machine in machines) == ALL_SLOTS
        needs_coverage = machines[0].node.engine.config.cluster_require_full_coverage
        return "slots are not claimed" if needs_coverage and not is_covered else ""

    def _is_up_to_date(self, replica, master):
        ours, theirs = replica.node.replication, master.node.replication
        if not ours.link_up or ours.offset() != theirs.offset() or not myself(master).is_master:
            return False
        in_sync = master.node.cluster.rules.info().get("cluster_in_sync_replicas", 0)
        is_member = replica.node.cluster.rules.info().get("cluster_in_sync")
        return not self.sync or bool(is_member and in_sync >= len(theirs.replicas))

    def erase_data(self, machine):
        """Remove a stopped node's keys from its disk, and leave it its identity."""
        for name in machine.disk.names("/data/appendonlydir"):
            machine.disk.remove(f"/data/appendonlydir/{name}")
        machine.disk.remove("/data/dump.rdb")

    def open_slots(self):
        moves = [topology(machine).moves for machine in self.running()]
        return {slot for each in moves for slot in each.migrating | each.importing}

    def open_slot(self, slot, source, target):
        self.call(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[source])
        self.call(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[target])

    def migrate(self, source, target, *keys, timeout_ms=5000):
        return self.call(source, "MIGRATE", target.ip, PORT, "", 0, timeout_ms, "KEYS", *keys)

    def close_slot(self, slot, source, target):
        while keys := self.call(source, "CLUSTER", "GETKEYSINSLOT", slot, 10):
            self.migrate(source, target, *keys)
        for machine in (target, source):
            self.call(machine, "CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])

    def move_slot(self, slot, source, target):
        self.open_slot(slot, source, target)
        self.close_slot(slot, source, target)


def _role(peer):
    epoch = peer.config_epoch if peer.is_master else 0
    return peer.is_master, peer.master and peer.master.id, peer.slots, epoch, peer.shard_id
