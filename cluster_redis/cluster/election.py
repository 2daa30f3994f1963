"""A replica's bid to replace its master."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.manual_failover import ManualFailover
from cluster_redis.cluster.peer import FAILED, NO_FAILOVER, Peer
from cluster_redis.cluster.role import Role
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.wire import Message
from cluster_redis.config.settings import Config
from servers.core.host import Host

_SHARD_STAGGER_MS: Final = 30
_FIRST_ATTEMPT_MS: Final = 150
_MIN_RANK_DELAY_MS: Final = 2 * _FIRST_ATTEMPT_MS + 100
_MAX_RANK_DELAY_MS: Final = 1000
_OPEN_ATTEMPTS: Final = 2  # A slow disk delays votes past the retry, and they still count.
_REDIS_RANK_DELAY_MS: Final = 1500  # One that runs Redis waits up to a second before it stands.


class Election:
    """The best replica stands at once.

    Redis first waits 500-1000 ms, for the verdict to reach the voters and for its siblings'
    offsets. Here the verdict travels ahead of the request, and offsets go out with the suspicion.
    """

    def __init__(
        self,
        host: Host,
        config: Config,
        topology: Topology,
        bus: Bus,
        role: Role,
        manual: ManualFailover,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._host = host
        self._clock = host.clock
        self._config = config
        self._topology = topology
        self._bus = bus
        self._role = role
        self._manual = manual
        self._rules = rules
        self._agenda = agenda
        self._against: Peer | None = None
        self._since_ms = 0
        self._attempts = 0
        self._retry_ms = 0
        self._asked_ms = 0
        self._votes: dict[int, set[bytes]] = {}  # By epoch, for the latest attempts.
        self._objection = ""
        bus.handlers[wire.AUTH_ACK] = self._on_vote

    def step(self) -> None:
        master = self._topology.myself.master
        is_open = master is not None and self._is_vacant(master)
        self._topology.set_trait(wire.STANDING, is_open)
        if master is None or not is_open or not self._may_stand(master):
            self._withdraw()
            return
        if master is not self._against:
            self._withdraw()
            self._against = master
            self._since_ms = self._clock.monotonic_ms()
        epoch = self._won_epoch()
        if epoch and self._rules.finish_claim():
            self._against = None
            self._role.take_over(epoch, "it has won the election")
            self._topology.set_trait(wire.STANDING, False)
            self._withdraw()
        elif self._agenda.is_due(self._next_attempt_ms(master, has_won=epoch != 0)):
            self._request_votes(master)

    def _next_attempt_ms(self, master: Peer, has_won: bool) -> int:
        due_ms = max(self._retry_ms, self._since_ms + self._delay_ms(master))
        if has_won and self._rules.is_claim_alive():
            # Starting over would throw away the rounds that are under way.
            return max(due_ms, self._asked_ms + self._config.cluster_node_timeout)
        return due_ms

    def _is_invited(self, master: Peer) -> bool:
        return self._manual.may_start() or master.traits & wire.YIELDING != 0

    def _is_vacant(self, master: Peer) -> bool:
        if self._is_invited(master):
            return True
        if not master.flags & FAILED:
            return False
        # A master without slots may still hold keys, or owe another shard an answer.
        moves = self._topology.moves
        return bool(
            master.slots or moves.are_incoming() or moves.all_given() & self._topology.disowned
        )

    def _may_stand(self, master: Peer) -> bool:
        invited = self._is_invited(master)
        if self._config.cluster_replica_no_failover and not invited:
            return False
        objection = self._rules.objection_to_standing(invited)
        if objection and objection != self._objection:
            self._host.log.warning(f"Currently unable to failover: {objection}")
        self._objection = objection
        return not objection

    def _withdraw(self) -> None:
        if self._against is not None:
            self._rules.abandon_claim()
        self._against = None
        self._attempts = self._retry_ms = 0
        self._votes = {}

    def _delay_ms(self, master: Peer) -> int:
        """Fuller siblings go first, and shards that failed together take turns."""
        if self._manual.may_start():
            return 0
        timeout_ms = self._config.cluster_node_timeout
        rank_ms = min(max(timeout_ms // 2, _MIN_RANK_DELAY_MS), _MAX_RANK_DELAY_MS)
        delay_ms = sum(
            rank_ms if sibling.traits & wire.OURS else _REDIS_RANK_DELAY_MS
            for sibling in master.replicas
            if self._goes_first(sibling, master)
        )
        for other in self._topology.voters():
            if other.is_failing and other.replicas and other.id < master.id:
                delay_ms += _SHARD_STAGGER_MS
        return delay_ms

    def _goes_first(self, sibling: Peer, master: Peer) -> bool:
        myself = self._topology.myself
        if sibling is myself or sibling.is_failing or not self._rules.is_fit_to_lead(sibling):
            return False
        if sibling.flags & NO_FAILOVER and not master.traits & wire.YIELDING:
            return False
        offset = self._bus.offset()
        wins_tie = sibling.traits & wire.OURS != 0 and sibling.id < myself.id
        return sibling.offset > offset or (sibling.offset == offset and wins_tie)

    def _request_votes(self, master: Peer) -> None:
        topology = self._topology
        now_ms = self._clock.monotonic_ms()
        timeout_ms = self._config.cluster_node_timeout
        patience_ms = min(_FIRST_ATTEMPT_MS << min(self._attempts, 20), max(2 * timeout_ms, 2000))
        self._retry_ms = now_ms + patience_ms + self._host.random.randrange(patience_ms // 2)
        self._agenda.at(self._retry_ms)
        self._attempts += 1
        self._asked_ms = now_ms
        epoch = topology.current_epoch = topology.current_epoch + 1
        self._votes = dict([*self._votes.items(), (epoch, set())][-_OPEN_ATTEMPTS:])
        topology.changed()
        self._rules.begin_claim()

        voters = topology.voters()
        if master.flags & FAILED and now_ms - master.failed_ms < timeout_ms:
            self._bus.send_to_each(voters, self._bus.compose(wire.FAIL, master.id))
        request = self._bus.compose(wire.AUTH_REQUEST)
        # Voters may not have heard that these slots are the master's, and would refuse.
        request.slots &= ~topology.moves.all_taken()
        if self._is_invited(master):
            request.traits |= wire.FORCE_ACK
        self._bus.send_to_each(voters, request)
        self._host.report("election", f"Starting a failover election for epoch {epoch}")

    def _on_vote(self, link: BusLink, voter: Peer, message: Message) -> None:
        if message.current_epoch in self._votes:
            self._votes[message.current_epoch].add(voter.id)
            self._agenda.soon()

    def _won_epoch(self) -> int:
        """The latest in which a majority has voted for this node, or 0."""
        voters = {voter.id for voter in self._topology.voters()}
        quorum = self._topology.quorum()
        won = [epoch for epoch, votes in self._votes.items() if len(votes & voters) >= quorum]
        return max(won, default=0)
