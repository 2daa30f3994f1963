"""One attempt by this Sentinel to replace a master, from its election to the last replica."""

from typing import Final

from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.election import Election
from cluster_redis.sentinel.selection import best_replica
from cluster_redis.sentinel.server import Server
from cluster_redis.sentinel.service import Service
from cluster_redis.sentinel.settings import ELECTION_TIMEOUT, PING_PERIOD, RECONFIGURE_TIMEOUT
from servers.core.log import WARNING

# The states, as SENTINEL MASTER names them.
ELECTING: Final = "wait_start"
SELECTING: Final = "select_slave"
CATCHING_UP: Final = "send_slaveof_noone"
PROMOTING: Final = "wait_promotion"
RECONFIGURING: Final = "reconf_slaves"
FINISHED: Final = "update_config"
ABORTED: Final = "none"

# How far a replica has come in following the new master, as its flags name it.
_TOLD: Final = "reconf_sent"
_SYNCING: Final = "reconf_inprog"
_DONE: Final = "reconf_done"

CRASH_AFTER_ELECTION: Final = b"crash-after-election"
CRASH_AFTER_PROMOTION: Final = b"crash-after-promotion"

_MAX_CATCH_UP_MS: Final = 5000
_MAX_PAUSE_MS: Final = 15_000  # So that the master recovers by itself if this Sentinel dies.


class Failover:
    """A manual one needs no votes. It stops writes on a live master first, so that none is lost."""

    def __init__(
        self,
        context: Context,
        service: Service,
        election: Election,
        manual: bool,
        allow_stale: bool,
    ) -> None:
        context.adopt_epoch(context.epoch + 1)
        self.epoch = context.epoch
        self.state = ELECTING
        self.manual = manual
        self.chosen: Server | None = None
        self.progress: dict[Server, str] = {}
        self.master_is_paused = False
        self._allow_stale = allow_stale
        self._state_ms = context.now_ms()
        self._context = context
        self._service = service
        self._election = election
        service.announce("+try-failover", service.master)
        election.cast_vote(context.my_id, self.epoch)

    def advance(self, now_ms: int) -> None:
        """Each step may lead straight into the next."""
        if self.state == ELECTING:
            self._await_votes(now_ms)
        if self.state == SELECTING:
            self._select(now_ms)
        chosen = self.chosen
        if chosen is None:
            return
        if self.state == CATCHING_UP:
            self._await_catch_up(chosen, now_ms)
        if self.state == PROMOTING:
            self._await_promotion(chosen, now_ms)
        if self.state == RECONFIGURING:
            self._reconfigure(chosen, now_ms)

    def is_awaiting(self, server: Server) -> bool:
        """Whether the next step hangs on this server's INFO."""
        if server is self.chosen:
            return self.state in (CATCHING_UP, PROMOTING)
        return self.progress.get(server, _DONE) != _DONE

    def _enter(self, state: str, subject: Server) -> None:
        self.state = state
        self._state_ms = self._context.now_ms()
        self._service.announce("+failover-state-" + state.replace("_", "-"), subject)

    def _abort(self, reason: str) -> None:
        self._service.announce(f"-failover-abort-{reason}", self._service.master, level=WARNING)
        self.cancel()

    def cancel(self) -> None:
        self.state = ABORTED
        self._resume_master()

    def _resume_master(self) -> None:
        if self.master_is_paused:
            self.master_is_paused = False
            self._service.master.send([b"CLIENT", b"UNPAUSE"])

    def _has_timed_out(self, now_ms: int) -> bool:
        return now_ms - self._state_ms > self._service.options.failover_timeout_ms

    def _await_votes(self, now_ms: int) -> None:
        service, election = self._service, self._election
        if self.manual or election.is_won(self.epoch):
            service.announce("+elected-leader", service.master)
            if self._context.crashes_at(CRASH_AFTER_ELECTION):
                self.cancel()
            else:
                self._begin_selection()
        elif election.is_split(self.epoch):
            self._abort("not-elected")
            election.last_attempt_ms = 0  # There is no winner to leave time for.
        elif now_ms - self._state_ms > self._context.periods[ELECTION_TIMEOUT] or (
            self._has_timed_out(now_ms)
        ):
            self._abort("not-elected")

    def _begin_selection(self) -> None:
        master = self._service.master
        self._enter(SELECTING, master)
        if self.manual and master.is_connected() and not master.down_since_ms:
            self.master_is_paused = True
            master.send([b"CLIENT", b"PAUSE", b"%d" % _MAX_PAUSE_MS, b"WRITE"])
            master.request_report()
        for replica in self._service.replicas:
            if replica.can_send():
                replica.request_report()

    def _select(self, now_ms: int) -> None:
        """Offsets from before the master stopped could favour a replica that has less."""
        service = self._service
        live = [each for each in service.replicas if each.is_connected() and not each.down_since_ms]
        is_early = now_ms - self._state_ms < self._context.periods[PING_PERIOD]
        if is_early and any(replica.reports_due for replica in live):
            return
        self.chosen = best_replica(self._context, service, self._allow_stale)
        if self.chosen is None:
            self._abort("no-good-slave")
        else:
            service.announce("+selected-slave", self.chosen)
            self._enter(CATCHING_UP, self.chosen)

    def _await_catch_up(self, chosen: Server, now_ms: int) -> None:
        master = self._service.master
        if self.master_is_paused:
            is_level = chosen.report.applied_offset >= master.report.written_offset
            if master.reports_due or not is_level:
                # Other Sentinels' hellos wait out the pause too, and their pings behind those.
                patience_ms = min(_MAX_CATCH_UP_MS, self._service.options.down_after_ms // 2)
                if now_ms - self._state_ms < patience_ms:
                    return
                self._context.host.log.warning(
                    f"Promoting {self._service.describe(chosen)}, although it lacks some writes"
                )
        if chosen.is_connected():
            chosen.follow(None)
            self._enter(PROMOTING, chosen)
        elif self._has_timed_out(now_ms):
            self._abort("slave-timeout")

    def _await_promotion(self, chosen: Server, now_ms: int) -> None:
        service = self._service
        if chosen.role != "master" or chosen.reported_ms < self._state_ms or chosen.reports_due:
            if self._has_timed_out(now_ms):
                self._abort("slave-timeout")
            return
        service.config_epoch = self.epoch
        service.successor = chosen
        self._context.save()
        service.announce("+promoted-slave", chosen)
        if self._context.crashes_at(CRASH_AFTER_PROMOTION):
            self.cancel()
            return
        if self.master_is_paused:
            service.master.follow(chosen)
            self._resume_master()
        self._enter(RECONFIGURING, service.master)
        for instance in service.instances():
            if instance.can_send():
                service.greet(instance, now_ms)

    def _reconfigure(self, chosen: Server, now_ms: int) -> None:
        service = self._service
        others = [replica for replica in service.replicas if replica is not chosen]
        for replica in others:
            self._track(replica, chosen, now_ms)
        busy = sum(stage != _DONE for stage in self.progress.values())
        untold = [each for each in others if each not in self.progress and each.is_connected()]
        untold.sort(key=_is_down)
        for replica in untold[: max(service.options.parallel_syncs - busy, 0)]:
            self._tell(replica, chosen, "+slave-reconf-sent")

        unfinished = [replica for replica in others if self.progress.get(replica) != _DONE]
        if self._has_timed_out(now_ms):
            service.announce("+failover-end-for-timeout", service.master)
            for replica in unfinished:
                self._tell(replica, chosen, "+slave-reconf-sent-be")
        elif not all(replica.down_since_ms for replica in unfinished):
            return
        service.announce("+failover-end", service.master)
        self.state = FINISHED

    def _tell(self, replica: Server, chosen: Server, event: str) -> None:
        replica.follow(chosen)
        self.progress[replica] = _TOLD
        self._service.announce(event, replica)

    def _track(self, replica: Server, chosen: Server, now_ms: int) -> None:
        if self.progress.get(replica) == _TOLD:
            if replica.follows(chosen):
                self.progress[replica] = _SYNCING
                self._service.announce("+slave-reconf-inprog", replica)
            elif now_ms - replica.told_ms > self._context.periods[RECONFIGURE_TIMEOUT]:
                self.progress[replica] = _DONE
                self._service.announce("-slave-reconf-sent-timeout", replica)
        if self.progress.get(replica) == _SYNCING and replica.report.link_is_up:
            self.progress[replica] = _DONE
            self._service.announce("+slave-reconf-done", replica)


def _is_down(replica: Server) -> bool:
    return replica.down_since_ms != 0
