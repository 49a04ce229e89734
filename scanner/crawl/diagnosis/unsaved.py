"""The visits that have ended and are not yet saved, and the ways out for each: accepted, repeated or dropped."""

from collections.abc import Iterable

from checks.observation.transcript import Exchange
from scanner.crawl.diagnosis.brake import Brake
from scanner.crawl.diagnosis.controls import ControlHosts
from scanner.crawl.diagnosis.pending import MAX_REPEATS, Crawl, PendingVisit
from scanner.crawl.diagnosis.routes import Routes
from scanner.crawl.diagnosis.symptoms import Symptom, SymptomGroup
from scanner.net.network import Network

MAX_UNSAVED_BYTES = 64 * 2**20


class UnsavedVisits:
    """The visits that have ended and are not yet saved: the held and the deferred.

    A visit is held while it has an open symptom. After that it may be deferred, until more of the crawl is known.
    """

    def __init__(self, network: Network, crawl: Crawl, controls: ControlHosts, brake: Brake, routes: Routes) -> None:
        self.held: dict[PendingVisit, None] = {}  # both are ordered sets
        self.deferred: dict[PendingVisit, None] = {}
        self.groups: dict[str, SymptomGroup] = {}  # by kind, also of visits that are under way
        self.drop_causes: list[str] = []
        self._network = network
        self._crawl = crawl
        self._controls = controls
        self._brake = brake
        self._routes = routes

    @property
    def visits(self) -> list[PendingVisit]:
        return [*self.held, *self.deferred]

    @property
    def symptoms(self) -> list[Symptom]:
        return [symptom for group in self.groups.values() for symptom in group.symptoms]

    @property
    def is_full(self) -> bool:
        return sum(pending.size for pending in self.visits) > MAX_UNSAVED_BYTES

    # Symptoms

    def add_symptom(self, kind: str, pending: PendingVisit, exchange: Exchange, dialled: float) -> None:
        pending.open_symptoms += 1
        pending.had_symptoms = True
        self.groups.setdefault(kind, SymptomGroup(kind)).add(Symptom(pending, exchange, dialled))

    def note_success(self, dialled: float, scheme: str) -> None:
        """Clear the symptoms that an MCP server's reply speaks against, unless they form a cluster.

        A connection that was open already says nothing of new ones, and plain HTTP nothing of TLS.
        """
        for group in self.groups.values():
            refuted = [
                symptom
                for symptom in group.symptoms
                if not symptom.network_worked_since and symptom.dialled <= dialled and symptom.scheme == scheme
            ]
            for symptom in refuted:
                symptom.network_worked_since = True
            if refuted and not group.is_cluster:
                self.clear_symptoms(group, refuted)

    def clear_symptoms(self, group: SymptomGroup, symptoms: Iterable[Symptom]) -> None:
        """Take these out of their group, and release each visit that has no other."""
        chosen = set(symptoms)
        cleared = [symptom for symptom in group.symptoms if symptom in chosen]
        group.symptoms = [symptom for symptom in group.symptoms if symptom not in chosen]
        if not group.symptoms:
            group.is_cluster = False
        for symptom in cleared:
            symptom.pending.open_symptoms -= 1
            if not symptom.pending.open_symptoms and symptom.pending in self.held:
                self.release(symptom.pending)

    # Visits

    def hold(self, pending: PendingVisit) -> None:
        self.held[pending] = None

    def release(self, pending: PendingVisit) -> None:
        """Stop holding a visit: accept it, defer it or drop it."""
        self.held.pop(pending, None)
        if pending.visit.final and pending.seen.reason == "scanner_outage":
            self.drop(pending, "our own network asked for a sign-in (HTTP 511 or 407)")
        elif self._must_defer(pending):
            self.deferred[pending] = None
        else:
            self.accept(pending)

    def accept(self, pending: PendingVisit) -> None:
        """Have a visit saved as it is."""
        self.deferred.pop(pending, None)
        if pending.reached_server:
            self._controls.add(pending.target, pending.exchanges[0])
        self._crawl.accept(pending)

    def drop(self, pending: PendingVisit, cause: str) -> None:
        """Give up a visit, so that its endpoint ends as `not_probed`."""
        self.deferred.pop(pending, None)
        if cause not in self.drop_causes:
            self.drop_causes.append(cause)

    def repeat(self, visits: Iterable[PendingVisit]) -> None:
        """Queue these again. One that is under way is repeated when it ends; one that was saved has its later try."""
        for pending in self.discard(visits):
            if pending.planned.repeats < MAX_REPEATS:
                self._crawl.repeat(pending)
            else:
                self.drop(pending, "our own side failed each time that they were tried")

    def discard(self, visits: Iterable[PendingVisit]) -> list[PendingVisit]:
        """Forget these visits, and what they taught us. Return those that had ended and were not yet saved."""
        discarded = dict.fromkeys(visits)
        unsaved = [pending for pending in discarded if pending in self.held or pending in self.deferred]
        for pending in discarded:
            pending.is_discarded = True
            self.held.pop(pending, None)
            self.deferred.pop(pending, None)
        for group in self.groups.values():
            self.clear_symptoms(group, (symptom for symptom in group.symptoms if symptom.pending in discarded))
        for pending in unsaved:
            self._network.forget([pending.target.url, *(exchange.url for exchange in pending.exchanges)])
            self._brake.forget(pending.target)
        return unsaved

    def _must_defer(self, pending: PendingVisit) -> bool:
        """Whether our link, resolver, routes or clock, or a ban on us, may yet turn out to explain this visit."""
        if pending.delay:
            return True
        if not pending.visit.final:
            return False
        if pending.seen.answerer.tls_failure in ("not_yet_valid", "expired"):
            return True
        return bool(pending.unresolved or self._routes.lost_subnet(pending) or pending.is_refused)
