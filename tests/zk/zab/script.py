"""Stand-ins for the other two servers of an ensemble, whose every packet a test chooses."""

from struct import pack

from mini_zk.zab import packets
from mini_zk.zab.interface import FOLLOWING, LEADING, LOOKING
from mini_zk.zab.packets import PacketStream, packet
from mini_zk.zab.votes import Notification, Vote, decode_notification, encode_notification
from servers.core.links import Address, LinkHandler
from servers.sim import Simulation
from tests.zk.zab.kit import ELECTION_PORT, QUORUM_PORT, add_peer, ip_of, record, txn, z


def greeting(server, address=None):
    address = address or f"{ip_of(server)}:{ELECTION_PORT}"
    return pack(">qq", -65536, server) + record(address.encode())


def proposals(zxids):
    return b"".join(packet(packets.PROPOSAL, zxid, txn(zxid)) for zxid in zxids)


def committed(zxids):
    return b"".join(proposals([zxid]) + packet(packets.COMMIT, zxid) for zxid in zxids)


class Wire(LinkHandler):
    """The test's end of a link."""

    def __init__(self, sim, link=None):
        self.sim = sim
        self.link = link
        self.closed = False
        self.raw = b""
        self._stream = PacketStream(1 << 26)

    def on_data(self, data):
        self.raw += data
        self._stream.feed(data)

    def on_close(self, reason):
        self.closed = True

    def send(self, *pieces):
        self.link.send(b"".join(pieces))

    def poll(self):
        stream = self._stream
        while stream.advance():
            if stream.kind != packets.PING:
                return stream.kind, stream.zxid, stream.data
        return None

    def receive(self):
        """The next packet that is not a ping, as (type, zxid, data)."""
        return self.sim.run_until(self.poll, 5000)

    def expect(self, kind, zxid=None):
        got = self.receive()
        assert got[0] == kind and zxid in (None, got[1]), got
        return got

    def wait_closed(self):
        self.sim.run_until(lambda: self.closed, 5000)


class Stage:
    """Server 1 is real. Servers 2 and 3 do only as they are told."""

    def __init__(self, seed=0, **overrides):
        self.sim = Simulation(seed, (1, 1))
        self.machine = add_peer(self.sim, 1, 3, **overrides).boot()
        self.others = {n: self.sim.machine(ip_of(n), lambda host: None).boot() for n in (2, 3)}
        self.accepted = []
        for other in self.others.values():
            other.host.network.listen(Address(other.ip, ELECTION_PORT), lambda _: Wire(self.sim))
        self.others[3].host.network.listen(Address(ip_of(3), QUORUM_PORT), self._accept)

    @property
    def node(self):
        return self.machine.node

    def restart_after_power_cut(self):
        self.machine.power_cut()
        self.machine.boot()

    def ask_vote(self, server=2):
        """Open an election link, and return it with what the node says on it first."""
        probe = self.sim.dial(Address(ip_of(1), ELECTION_PORT), self.others[server])
        probe.send(greeting(server))
        self.sim.run_until(lambda: 4 + int.from_bytes(probe.received[:4]) <= len(probe.received))
        return probe, decode_notification(probe.take()[4:])

    def wait_looking(self):
        self.sim.run_until(lambda: self.node.peer.status().role == LOOKING)

    def summon(self):
        """Have the node dial server 3 as its leader."""
        self.wait_looking()
        self.accepted.clear()
        for server, state in ((2, FOLLOWING), (3, LEADING)):
            probe, _ = self.ask_vote(server)
            probe.send(record(encode_notification(Notification(state, 1, Vote(0, 0, 3), b""))))
        wire = self.sim.run_until(lambda: self.accepted)[0]
        wire.expect(packets.FOLLOWER_INFO)
        return wire

    def lead(self, epoch):
        """Lead the node through discovery. Returns the link and the last zxid that it states."""
        wire = self.summon()
        wire.send(packet(packets.LEADER_INFO, z(epoch, 0), pack(">i", 0x10000)))
        return wire, wire.expect(packets.ACK_EPOCH)[1]

    def lead_to_broadcast(self, epoch, history=()):
        wire, last_zxid = self.lead(epoch)
        wire.send(packet(packets.DIFF, last_zxid), committed(history))
        self.finish_sync(wire, epoch)
        return wire

    def finish_sync(self, wire, epoch):
        wire.send(packet(packets.NEW_LEADER, z(epoch, 0)))
        wire.expect(packets.ACK, z(epoch, 0))
        wire.send(packet(packets.UP_TO_DATE, -1))
        wire.expect(packets.ACK, z(epoch, 0))

    def elect(self):
        self.wait_looking()
        for server in (2, 3):
            probe, theirs = self.ask_vote(server)
            probe.send(record(encode_notification(theirs._replace(state=LOOKING))))
        self.sim.run_until(lambda: self.node.peer.status().role == LEADING)

    def dial(self, server):
        wire = Wire(self.sim)
        wire.link = self.others[server].host.network.connect(Address(ip_of(1), QUORUM_PORT), wire)
        return wire

    def introduce(self, server, accepted_epoch=0):
        wire = self.dial(server)
        info = pack(">qiq", server, 0x10000, 0)
        wire.send(packet(packets.FOLLOWER_INFO, z(accepted_epoch, 0), info))
        return wire

    def follow(self, server, current_epoch=0, last_zxid=0):
        """Go through discovery as a follower. Returns the link and the new epoch."""
        wire = self.introduce(server, max(current_epoch, 0))
        epoch = wire.expect(packets.LEADER_INFO)[1] >> 32
        wire.send(packet(packets.ACK_EPOCH, last_zxid, pack(">i", current_epoch)))
        return wire, epoch

    def follow_to_broadcast(self, server, current_epoch=0, last_zxid=0):
        wire, epoch = self.follow(server, current_epoch, last_zxid)
        while wire.receive()[0] != packets.NEW_LEADER:
            pass
        wire.send(packet(packets.ACK, z(epoch, 0)))
        wire.expect(packets.UP_TO_DATE)
        return wire

    def _accept(self, link):
        self.accepted.append(Wire(self.sim, link))
        return self.accepted[-1]
