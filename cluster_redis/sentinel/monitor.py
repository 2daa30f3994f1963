"""Watching one service: noticing failures, starting failovers, and setting stray servers right."""

from collections.abc import Callable
from typing import Final

from cluster_redis.sentinel.context import Context, Endpoint
from cluster_redis.sentinel.election import Election
from cluster_redis.sentinel.failover import ABORTED, ELECTING, FINISHED, Failover
from cluster_redis.sentinel.hello import Hello
from cluster_redis.sentinel.instance import Instance
from cluster_redis.sentinel.server import Report, Server
from cluster_redis.sentinel.service import Service
from cluster_redis.sentinel.settings import INFO_PERIOD, PUBLISH_PERIOD, MonitorOptions
from servers.core.log import VERBOSE

_ALERT_INFO_PERIOD_MS: Final = 1000
_MAX_CANDIDACY_DELAY_MS: Final = 300  # Random, so that Sentinels seldom stand at the same time.
_HELLOS_BEFORE_DEMOTING: Final = 4


class Monitor:
    def __init__(
        self,
        context: Context,
        name: str,
        endpoint: Endpoint,
        quorum: int,
        on_hello: Callable[[bytes], None],
    ) -> None:
        options = MonitorOptions(quorum, context.periods)
        self.service = Service(context, name, endpoint, options, self._on_report, on_hello)
        self.election = Election(context, self.service, self._decide)
        self.failover: Failover | None = None
        self._context = context
        self._stand_at_ms = 0
        self._explained_ms = 0

    def tick(self) -> None:
        now_ms = self._context.now_ms()
        service, failover = self.service, self.failover
        for instance in service.instances():
            instance.keep_in_touch(now_ms)
            # A paused master would hold the hello, and our commands behind it.
            is_held = failover is not None and failover.master_is_paused
            if instance.is_due_hello(now_ms) and not (is_held and instance is service.master):
                service.greet(instance, now_ms)
        for server in service.servers():
            server.poll(now_ms, self._info_period_ms(server))
        if not self._context.tilted_since_ms:
            for instance in service.instances():
                self._judge(instance, now_ms)
        elif service.master.seems_down(now_ms):
            self._explain("this Sentinel was held up, and is in TILT mode")
        self._decide()

    def _info_period_ms(self, server: Server) -> int:
        failover = self.failover
        if failover is not None and failover.is_awaiting(server):
            return 0
        period_ms = self._context.periods[INFO_PERIOD]
        master = self.service.master
        is_astray = server is not master and not (
            server.follows(master) and server.report.link_is_up
        )
        if is_astray or (server is not master and (failover is not None or master.down_since_ms)):
            return min(period_ms, _ALERT_INFO_PERIOD_MS)
        return period_ms

    def _explain(self, reason: str) -> None:
        context = self._context
        if context.now_ms() - self._explained_ms >= context.periods[INFO_PERIOD]:
            self._explained_ms = context.now_ms()
            context.host.log.warning(
                f"Not failing over {self.service.name}: {reason}. "
                f"SENTINEL FAILOVER {self.service.name} does so regardless."
            )

    def _judge(self, instance: Instance, now_ms: int) -> None:
        is_down = instance.seems_down(now_ms)
        if instance is self.service.master:
            is_down = is_down or self._is_unfit_as_master(now_ms)
        if is_down:
            instance.last_down_ms = now_ms
        if is_down != bool(instance.down_since_ms):
            instance.down_since_ms = now_ms if is_down else 0
            self.service.announce("+sdown" if is_down else "-sdown", instance)

    def _is_unfit_as_master(self, now_ms: int) -> bool:
        master, options = self.service.master, self.service.options
        if master.rebooted_ms and now_ms - master.rebooted_ms > options.down_after_reboot_ms:
            return True
        limit_ms = options.down_after_ms + 2 * self._context.periods[INFO_PERIOD]
        return master.role == "slave" and now_ms - master.role_since_ms > limit_ms

    def _decide(self) -> None:
        """After anything that may let the next step be taken. In TILT, only an order is obeyed."""
        now_ms = self._context.now_ms()
        if not self._context.tilted_since_ms:
            self.election.count_opinions(now_ms)
            begun = self.failover is None and self._should_stand(now_ms)
            if begun:
                self.begin_failover(manual=False, allow_stale=False)
            failover = self.failover
            epoch = failover.epoch if failover is not None and failover.state == ELECTING else 0
            self.election.ask_peers(now_ms, epoch, at_once=begun)
        failover = self.failover
        if failover is not None and (failover.manual or not self._context.tilted_since_ms):
            failover.advance(now_ms)
            if failover.state == ABORTED:
                self.failover = None
            elif failover.state == FINISHED:
                self._switch_to(self.service.acting_master().endpoint)

    def _should_stand(self, now_ms: int) -> bool:
        election = self.election
        rest_ms = 2 * self.service.options.failover_timeout_ms
        is_resting = election.last_attempt_ms and now_ms - election.last_attempt_ms < rest_ms
        if not election.agreed_down_since_ms or is_resting:
            self._stand_at_ms = 0
            if election.agreed_down_since_ms and now_ms - election.last_attempt_ms > rest_ms // 2:
                self._explain("the last attempt was less than two failover timeouts ago")
            return False
        if not self._stand_at_ms:
            spread_ms = _MAX_CANDIDACY_DELAY_MS if self.service.peers else 0
            self._stand_at_ms = now_ms + self._context.host.random.randint(0, spread_ms)
        return now_ms >= self._stand_at_ms

    def begin_failover(self, manual: bool, allow_stale: bool) -> None:
        self._stand_at_ms = 0
        self.election.last_attempt_ms = self._context.now_ms()
        self.failover = Failover(self._context, self.service, self.election, manual, allow_stale)

    def _start_over(self, master: Endpoint, replicas: list[Endpoint]) -> None:
        self._cancel_failover()
        self.election.forget_opinions()
        self.service.start_over(master, replicas)

    def _cancel_failover(self) -> None:
        if self.failover is not None:
            self.failover.cancel()
            self.failover = None

    def _switch_to(self, master: Endpoint) -> None:
        service, context = self.service, self._context
        route = f"{service.place_of(service.master)} {context.shown(master)} {master.port}"
        context.announce("+switch-master", f"{service.name} {route}")
        self._start_over(master, [each.endpoint for each in [*service.replicas, service.master]])
        context.save()

    def reset(self) -> None:
        """Forget the replicas and other Sentinels, until they are discovered again."""
        service = self.service
        self._start_over(service.acting_master().endpoint, [])
        service.hang_up()
        service.peers.clear()
        service.announce("+reset-master", service.master)

    def stop(self) -> None:
        self._cancel_failover()
        self.service.hang_up()

    def on_hello(self, hello: Hello) -> None:
        context, service = self._context, self.service
        sender = context.locate(hello.host, hello.port)
        if sender is not None:
            service.meet(sender, hello.sender_id)
        context.adopt_epoch(max(hello.epoch, hello.config_epoch))
        if sender is None or hello.config_epoch <= service.config_epoch:
            return
        master = context.locate(hello.master_host, hello.master_port)
        if master is None:
            return
        service.config_epoch = hello.config_epoch
        if not service.acting_master().endpoint.is_at(master):
            service.announce("+config-update-from", service.peers[hello.sender_id])
            self._switch_to(master)
        else:
            context.save()

    def _on_report(self, server: Server, previous: Report) -> None:
        service, report = self.service, server.report
        if previous.run_id and previous.run_id != report.run_id:
            service.announce("+reboot", server)
            if server is service.master and service.options.down_after_reboot_ms:
                server.rebooted_ms = server.reported_ms
        server.run_id = report.run_id
        if report.role and report.role != server.role:
            server.role = report.role
            server.role_since_ms = server.reported_ms
            event = "+role-change" if report.role == service.kind_of(server) else "-role-change"
            service.announce(event, server, f"new reported role is {report.role}", VERBOSE)
        if server is service.master:
            self._discover(report)
        elif self.failover is None and not self._context.tilted_since_ms:
            self._correct(server)
        if self.failover is not None:
            self._decide()

    def _discover(self, report: Report) -> None:
        for host, port in report.replicas():
            endpoint = self._context.locate(host, port)
            replica = None if endpoint is None else self.service.add_replica(endpoint)
            if replica is not None:
                self.service.announce("+slave", replica)
                self._context.save()

    def _correct(self, replica: Server) -> None:
        """Only after a wait, in which we would have heard if our own view were the old one."""
        service, master = self.service, self.service.master
        periods = self._context.periods
        now_ms = self._context.now_ms()
        is_sound = master.role == "master" and not master.down_since_ms
        if (
            replica.follows(master)
            or not is_sound
            or now_ms - master.reported_ms > 2 * periods[INFO_PERIOD]
        ):
            return
        if replica.role == "master":
            event, since_ms = "+convert-to-slave", replica.role_since_ms
            wait_ms = _HELLOS_BEFORE_DEMOTING * periods[PUBLISH_PERIOD]
        else:
            event, since_ms = "+fix-slave-config", replica.following_since_ms
            wait_ms = service.options.failover_timeout_ms
        if now_ms - max(since_ms, replica.last_down_ms, replica.told_ms) > wait_ms:
            replica.follow(master)
            service.announce(event, replica)
