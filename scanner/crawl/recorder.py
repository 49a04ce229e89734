"""Save the visits that are accepted, and keep track of the endpoints that still need one."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from checks.access.classify import Access
from checks.observation.harm import is_error
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Transcript
from scanner.crawl.diagnosis.pending import PendingVisit
from scanner.crawl.halted_probes import HaltedProbes
from scanner.crawl.jobs import PlannedVisit
from scanner.crawl.journal import Journal
from scanner.crawl.tally import Tally
from scanner.formats.listings import Target
from scanner.formats.manifest import now
from scanner.formats.visits import Visit


class Recorder:
    """Writes visits to the journal, counts them, and plans the later tries."""

    def __init__(
        self, targets: Collection[Target], depth: Depth, journal: Journal, tally: Tally, halted: HaltedProbes
    ) -> None:
        # By endpoint id, for each that has no final record yet.
        self.remaining = {target.endpoint_id: PlannedVisit(target) for target in targets}
        self._depth = depth
        self._journal = journal
        self._tally = tally
        self._halted = halted
        self._given_up: Counter[str] = Counter()  # endpoints, by host
        self._hosts_up: set[str] = set()

    @property
    def given_up_on_dead_hosts(self) -> int:
        """The endpoints that were given up on hosts where nothing ever answered."""
        return sum(count for host, count in self._given_up.items() if host not in self._hosts_up)

    def save(self, pending: PendingVisit) -> None:
        """Save a visit. If it is a later try that learnt less than the first, the first stays the final record."""
        first = pending.planned.earlier_open
        if first is None or pending.seen.is_open:
            self._append(pending.visit, pending.seen)
            return
        self._journal.append(replace(pending.visit, final=False))
        transcript = _with_later_errors(first.transcript, pending.seen)
        attempt = pending.planned.attempt
        final = replace(first, transcript=transcript, attempt=attempt, requests=pending.visit.requests, final=True)
        self._append(final, Observation(transcript))

    def skip(self, visits: Iterable[PlannedVisit], reason: str) -> None:
        """Save a final record for each of these, without making it."""
        for planned in visits:
            visit = self.unvisited(planned, reason)
            self._append(visit, Observation(visit.transcript))

    def unvisited(self, planned: PlannedVisit, reason: str) -> Visit:
        """The final record of an endpoint whose visit is not made. An earlier try that found it open stands."""
        if planned.earlier_open:
            return replace(planned.earlier_open, final=True)
        transcript = Transcript(planned.target.url, self._depth, skipped=reason)
        return Visit(planned.target, transcript, now(), planned.attempt - 1, planned.earlier_requests, final=True)

    def note_saved(self, visit: Visit, seen: Observation) -> None:
        """Count a visit that this run or an earlier one saved, and plan its later try if it needs one."""
        target = visit.target
        if seen.harm:
            self._halted.note(target, seen.harm)
        if seen.reason == "host_gave_up":
            self._given_up[target.host] += 1
        elif seen.access not in (Access.UNREACHABLE, Access.NOT_PROBED):
            self._hosts_up.add(target.host)
        if visit.final:
            self.remaining.pop(target.endpoint_id, None)
            self._tally.note_final(target.endpoint_id, seen)
        elif visit.attempt == 1 and target.endpoint_id in self.remaining:
            self.remaining[target.endpoint_id] = PlannedVisit(
                target,
                attempt=2,
                earlier_requests=visit.requests,
                earlier_reason=seen.reason,
                earlier_open=visit if seen.is_open else None,
            )

    def _append(self, visit: Visit, seen: Observation) -> None:
        self.note_saved(visit, seen)
        self._journal.append(visit)


def _with_later_errors(first: Transcript, later: Observation) -> Transcript:
    """A first visit, with the errors that its later try drew, which show that the server stayed down."""
    if later.access is not Access.UNREACHABLE:
        return first
    errors = [replace(exchange, probe="recheck") for exchange in later.transcript.exchanges if is_error(exchange)]
    return replace(first, exchanges=(*first.exchanges, *errors))
