"""Take in every exchange and visit of a crawl, and choose which test of our own side is due."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

import trio

from checks.access.classify import Access
from checks.access.http_hints import is_throttled
from checks.access.network_path import is_from_server, symptom_of
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from scanner.crawl.diagnosis.bans import BanTest
from scanner.crawl.diagnosis.brake import Brake
from scanner.crawl.diagnosis.clock import STALL_SECONDS, Clock
from scanner.crawl.diagnosis.congestion import Congestion
from scanner.crawl.diagnosis.controls import ControlHosts
from scanner.crawl.diagnosis.final_checks import FinalChecks
from scanner.crawl.diagnosis.narrow_link import LinkTest
from scanner.crawl.diagnosis.outages import OutageTest
from scanner.crawl.diagnosis.pause import Pause
from scanner.crawl.diagnosis.pending import Crawl, PendingVisit, was_refused
from scanner.crawl.diagnosis.routes import Routes
from scanner.crawl.diagnosis.symptoms import SymptomGroup
from scanner.crawl.diagnosis.unsaved import UnsavedVisits
from scanner.formats.listings import Target
from scanner.net.network import Network
from scanner.scan.baseline import EndpointOutcome

HOPELESS_HOSTS = 200  # that are held while no host has answered: the rest are not tried

Test = Callable[[], Awaitable[None]]  # it may raise Outage


class Diagnoser:
    """The crawler submits each visit here, and is later told to accept or to repeat it."""

    def __init__(
        self,
        network: Network,
        targets: Collection[Target],
        last_scan: Collection[EndpointOutcome],
        crawl: Crawl,
        *,
        may_brake: bool,
    ) -> None:
        self.controls = ControlHosts(network)
        self.clock = Clock()
        self.congestion = Congestion(network.link)
        self._timeout = network.conduct.timeout
        self._may_brake = may_brake
        self._has_several_hosts = len({target.host for target in targets}) > 1  # or none could be a control
        self._tried_hosts: set[str] = set()
        self._brake = Brake(targets, last_scan)
        self._routes = Routes(network, last_scan)
        self._unsaved = UnsavedVisits(network, crawl, self.controls, self._brake, self._routes)
        self._pause = Pause(crawl, self._unsaved, self._brake, network.conduct.patience)
        self._outage_test = OutageTest(
            self._unsaved, self.controls, self._pause, self._tried_hosts, may_brake=may_brake
        )
        self._ban_test = BanTest(crawl, self._unsaved, self.controls, self._brake, self._pause, self.submit)
        self._link_test = LinkTest(crawl, self._unsaved, self.congestion, self._pause, self.submit)
        self._final_checks = FinalChecks(
            network, self._unsaved, self.controls, self._routes, self.clock, self._pause, self._tried_hosts
        )

    @property
    def is_paused(self) -> bool:
        """Whether no visit may start."""
        return self._pause.is_active or self._link_test.is_due or self._is_ban_test_due

    @property
    def has_unsaved_visits(self) -> bool:
        return bool(self._unsaved.held or self._unsaved.deferred)

    @property
    def drop_causes(self) -> list[str]:
        """Why some visits were neither accepted nor repeated."""
        return self._unsaved.drop_causes

    def note_saved(self, target: Target, seen: Observation) -> None:
        """Learn from a visit that an earlier run saved."""
        exchanges = seen.transcript.exchanges
        self._routes.note(exchanges)
        if exchanges:
            self._brake.note(target, is_refused=was_refused(seen))
            self._brake.end_surge()
        if any(map(is_from_server, exchanges)):
            self._tried_hosts.add(target.host)
            self.controls.add(target, exchanges[0])

    def note_exchange(self, pending: PendingVisit, exchange: Exchange, dialled: float) -> None:
        """Learn from an exchange that has just ended, on a connection that was begun at `dialled`."""
        if pending.opening is None or is_throttled(pending.opening):
            pending.opening = exchange
        self._link_test.note_exchange(pending, exchange)
        if is_from_server(exchange):
            pending.reached_server = True
            self.clock.note_date(pending.target.domain, exchange)
            self._pause.note_success(dialled)
            self._unsaved.note_success(dialled, scheme=exchange.url.partition(":")[0])
        elif self._has_several_hosts and (kind := symptom_of(exchange)):
            self._unsaved.add_symptom(kind, pending, exchange, dialled)

    def submit(self, pending: PendingVisit) -> None:
        """Take over a visit that has ended. If nothing puts it in question, it is accepted at once."""
        pending.ended = trio.current_time()
        if pending.had_symptoms or pending.reached_server:
            self._tried_hosts.add(pending.target.host)
        if pending.reached_server and is_from_server(pending.exchanges[0]):
            self.controls.add(pending.target, pending.exchanges[0])
        self._routes.note(pending.exchanges)
        self._unsaved.hold(pending)
        if self._met_our_trouble(pending):
            self._unsaved.repeat([pending])
            return
        if pending.visit.requests:
            self._brake.note(pending.target, is_refused=pending.is_refused)
        if pending.visit.final and pending.seen.access is Access.BLOCKED:
            self._brake.note_blocked(pending.target)
        if not pending.open_symptoms:
            self._unsaved.release(pending)

    def review(self, *, is_idle: bool, is_over: bool) -> Test | None:
        """Let go of the visits that need wait no longer, and return the test that is due, if any.

        Call it often, but not while the last test is under way. `is_idle` says that the crawl has only later tries
        left, and `is_over` that it has nothing left.
        """
        if self._is_ban_test_due:
            return self._ban_test.run
        if self._link_test.is_due:
            return self._link_test.run
        unsaved = self._unsaved
        is_full = unsaved.is_full
        self._accept_old_refusals(is_full)
        groups = [group for group in unsaved.groups.values() if group.symptoms]
        clusters = [group for group in groups if group.is_cluster]
        self._release_for_later_tries(clusters, is_idle)
        is_hopeless = not self.controls and len({pending.target.host for pending in unsaved.held}) >= HOPELESS_HOSTS
        if unsaved.held and (is_full or is_hopeless or is_over or (is_idle and clusters)):
            return partial(self._outage_test.run, groups, must_decide=True, is_hopeless=is_hopeless)
        if due := [group for group in clusters if trio.current_time() >= group.next_test]:
            return partial(self._outage_test.run, due)
        if unsaved.deferred and (is_over or is_full):
            return self._link_test.run if self._link_test.delayed else self._final_checks.run
        return None

    @property
    def _is_ban_test_due(self) -> bool:
        return self._may_brake and self._ban_test.is_due

    def _accept_old_refusals(self, is_full: bool) -> None:
        for pending in [pending for pending in self._unsaved.deferred if pending.is_refused]:
            if is_full or not self._brake.may_yet_count(pending.target):
                self._unsaved.accept(pending)

    def _release_for_later_tries(self, clusters: list[SymptomGroup], is_idle: bool) -> None:
        """Release each visit outside a cluster whose later try is due, since that try is a second opinion."""
        clustered = {symptom.pending for group in clusters for symptom in group.symptoms}
        now = trio.current_time()
        for pending in list(self._unsaved.held):
            if pending.visit.final or pending in clustered:
                continue
            if is_idle or now > pending.ended + self._timeout / 2:
                self._unsaved.release(pending)

    def _met_our_trouble(self, pending: PendingVisit) -> bool:
        """Whether it is already known that our outage, our narrow link or our being suspended touched this visit."""
        if pending.is_discarded or (pending.had_symptoms and pending.started < self._pause.trouble_ended):
            return True
        if pending.delay and self.congestion.is_link_narrow and not pending.planned.repeats:
            return True
        if not self.clock.stalled_since(pending.started) or pending.visit.error or not pending.may_repeat_unconfirmed:
            return False
        return any(exchange.fault or exchange.elapsed_ms >= STALL_SECONDS * 1000 for exchange in pending.exchanges)
