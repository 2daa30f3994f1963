"""Where asynchronous and synchronous replication differ, as the rest of the cluster asks it."""

from cluster_redis.cluster.bus import BusLink
from cluster_redis.cluster.peer import Peer
from cluster_redis.replication.hooks import SyncRequest
from cluster_redis.replication.replica import Replica
from cluster_redis.resp.reply import Error


class Rules:
    """The defaults leave everything to Redis's epochs and votes."""

    def on_loaded(self) -> None:
        """The data has been read from disk. `step` is not called before this."""

    def step(self) -> None:
        pass

    def save(self) -> None:
        """Make durable whatever this turn's messages rely on."""

    def info(self) -> dict[str, object]:
        return {}

    # Heartbeats

    def extensions_for(self, link: BusLink) -> list[tuple[int, bytes]]:
        return []

    def on_extension(self, link: BusLink, sender: Peer | None, payload: bytes) -> None:
        pass

    # Other nodes

    def accepts_claims_of(self, master: Peer) -> bool:
        return True

    def names_as_master(self, master: Peer) -> bool:
        """Whether it outranks the other masters of its shard, whatever their epochs."""
        return False

    def may_vote_for(self, replica: Peer) -> bool:
        return True

    def is_fit_to_lead(self, replica: Peer) -> bool:
        return True

    # This node as a candidate

    def objection_to_standing(self, invited: bool) -> str:
        """Why it must not replace its master. `invited`: by an operator, or by the master."""
        return ""

    def begin_claim(self) -> None:
        """Votes are about to be requested."""

    def finish_claim(self) -> bool:
        """The votes are in. True once this node may become the master."""
        return True

    def is_claim_alive(self) -> bool:
        """Whether `finish_claim` can still come true without another `begin_claim`."""
        return True

    def abandon_claim(self) -> None:
        pass

    def force_claim(self) -> None:
        """An operator makes this node the master."""

    # This node as a master

    def may_serve(self) -> bool:
        return True

    def ballot_of(self, shard_id: bytes) -> int:
        """It rises with every master of the shard, and with every restart of one."""
        return 0

    def refuse_write(self) -> Error | None:
        return None

    def refuse_sync(self, request: SyncRequest) -> str | None:
        return None

    def on_ack(self, replica: Replica) -> None:
        """A replica has reported its offset."""

    def replicas_have(self, position: int, waited_ms: int) -> bool:
        """Whether to go on with something that has waited this long for them to reach it."""
        return True

    def before_demotion(self, changes_shard: bool) -> None:
        """This node is about to follow a master, or another one."""

    def void_promise(self, cause: str) -> None:
        """An operator has overridden the protocol."""

    def reset(self) -> None:
        pass
