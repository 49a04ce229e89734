"""Visit every endpoint: one at a time on a host, many hosts at once."""

import logging
import math
import time
from collections import ChainMap, Counter
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

import trio

from checks.access import http_hints
from checks.access.classify import Access
from checks.observation.harm import is_error
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Exchange, Fault, Transcript
from checks.parse.url import parse_url
from checks.plan.scope import Scope
from scanner.crawl.diagnosis.doubts import Pending
from scanner.crawl.diagnosis.halts import Halts, suspect_probes
from scanner.crawl.diagnosis.inquiry import Inquiry
from scanner.crawl.governor import Governor, Progress
from scanner.crawl.jobs import Due, Job, JobQueue
from scanner.crawl.journal import Journal
from scanner.crawl.overwork import StepLimit
from scanner.crawl.tally import Tally
from scanner.formats.listings import Target
from scanner.formats.manifest import now
from scanner.formats.visits import Visit
from scanner.net.channels.http import HttpChannel
from scanner.net.failure import Outage
from scanner.net.network import Network
from scanner.scan.baseline import Outcome
from scanner.visit import ENDPOINT_TIMEOUTS, follow_plan

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
STOP_SECONDS = 3.0  # for replies in flight, which may bring a session that has to be deleted
LATER_TRY_TIMEOUTS = 3
NEARLY = 0.9  # a host with this share of the longest wait may yet become the one that bounds the scan
BAD_ENDPOINTS_IN_A_ROW = 5
MAX_BAD_VISITS = 200  # on one host; after that, its good endpoints no longer speak for it
_MAY_PASS = ("rate_limited", "http_404", "other_reply", "scanner_outage")
_DECISIVE = ("discover", "initialize", "tools", "prompts", "resources", "method-mismatch")


@dataclass(frozen=True)
class Course:
    depth: Depth
    concurrency: int
    deadline: float = math.inf  # on the monotonic clock
    may_brake: bool = True


@dataclass(frozen=True)
class Stop:
    """Why the endpoints that are left were not probed."""

    reason: str  # an access reason
    cause: str


class Crawler:
    def __init__(
        self,
        network: Network,
        targets: Collection[Target],
        course: Course,
        journal: Journal,
        tally: Tally,
        last_scan: Collection[Outcome] = (),
    ) -> None:
        self.stopped: Stop | None = None
        self.halts = Halts(len(targets))
        self._network, self._course, self._journal, self._tally = network, course, journal, tally
        self._depth = course.depth
        self._governor, self._step_limit = Governor(course.concurrency), StepLimit()
        self._inquiry = Inquiry(network, targets, last_scan, self, may_brake=course.may_brake)
        self._due = {target.endpoint_id: Due(target) for target in targets}
        self._given_up: Counter[str] = Counter()
        self._hosts_up: set[str] = set()
        self._stopping = self._is_inquiring = False
        self._scope, self._inquiring = trio.CancelScope(), trio.CancelScope()
        self._visits_done, self._last_wait = 0, 0.0

    @property
    def witness_requests(self) -> int:
        return self._inquiry.witnesses.asked

    @property
    def left_on_dead_hosts(self) -> int:
        """Endpoints given up where nothing ever answered, though others did. That is news, and no gap in the scan."""
        dead = self._given_up.keys() - self._hosts_up if self._inquiry.witnesses else ()
        return sum(self._given_up[host] for host in dead)

    def recall(self, earlier: Iterable[Visit]) -> None:
        """Work out what is due, given the visits that an interrupted run saved."""
        for visit in earlier:
            if due := self._due.get(visit.target.endpoint_id):
                seen = Observation(visit.transcript)
                self._take_stock(replace(visit, target=due.target), seen)
                self._inquiry.recall(due.target, seen)

    def leave_alone(self, endpoint_ids: Iterable[str]) -> None:
        """For those who are excluded by their registry entry, which `net` knows nothing of."""
        self._skip([self._due[id_] for id_ in endpoint_ids if id_ in self._due], "opted_out")
        self._skip([due for due in self._due.values() if due.target.request_url is None], "secret_host")

    def stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            self._scope.relative_deadline = STOP_SECONDS
            self._inquiring.cancel()

    async def run(self) -> None:
        """Afterwards every endpoint has a final record; unless `stop` was called, the journal failed, or `stopped`."""
        self._jobs = JobQueue(self._due.values())
        trio.lowlevel.add_instrument(self._governor)
        with self._scope, self._step_limit.enforced():
            async with trio.open_nursery() as self._nursery:
                await self._steer()
        trio.lowlevel.remove_instrument(self._governor)
        if not self._stopping:
            for job in self._jobs.by_host.values():
                self._skip([*job.due, *job.later], "host_gave_up")
            if self._due:
                self.stopped = Stop("scanner_outage", "; and ".join(self._inquiry.causes))

    def write_off(self) -> list[Visit]:
        """A row for each endpoint that the stop left."""
        return [self._unvisited(due, self.stopped.reason) for due in self._due.values() if self.stopped]

    # What the inquiry asks for

    def accept(self, pending: Pending) -> None:
        visit, seen, due = pending.visit, pending.seen, pending.due
        if due.earlier_open and not seen.is_open:
            self._journal.append(replace(visit, final=False))
            kept = _with_later_errors(due.earlier_open.transcript, seen)
            visit = replace(due.earlier_open, transcript=kept, attempt=due.attempt, requests=visit.requests, final=True)
            seen = Observation(visit.transcript)
        self._save(visit, seen)
        if not visit.final:
            later = self._postponed(self._due[due.target.endpoint_id], pending.ended)
            self._jobs.add(later)
            both_tries = later.not_before - pending.ended + LATER_TRY_TIMEOUTS * (pending.ended - pending.started)
            self._last_wait = max(self._last_wait, both_tries)

    def repeat(self, pending: Pending) -> None:
        job = self._jobs.by_host[pending.target.host]
        job.times_set_aside = job.bad_in_a_row = 0
        self._jobs.add(pending.next_try)

    @property
    def is_visiting(self) -> bool:
        return bool(self._step_limit.visiting)

    def take_from_queue(self, target: Target) -> Due | None:
        return self._jobs.take(target)

    def try_next_host(self) -> None:
        if not self._stopping and (job := self._jobs.start_next(trio.current_time())):
            self._nursery.start_soon(partial(self._run_job, job, despite_pause=True))

    # The crawl

    async def _steer(self) -> None:
        started, first_done = trio.current_time(), len(self._tally.finished)
        self._inquiry.clock.beat()
        self._network.link.take_reading()
        while not (self._stopping or (self._jobs.is_done and self._inquiry.is_settled and not self._is_inquiring)):
            if time.monotonic() >= self._course.deadline:
                self._stop_for(Stop("deadline", "the scan reached its --deadline"))
            self._start_jobs()
            await trio.sleep(TICK_SECONDS)
            self._inquiry.clock.beat()
            self._step_limit.note_progress()
            if not (self._is_inquiring or self._stopping):
                work = self._inquiry.review(is_idle=self._jobs.is_idle, is_over=self._jobs.is_done)
                if work:
                    self._is_inquiring = True
                    self._nursery.start_soon(self._inquire, work)
            self._journal.flush()
            waits = {job.host: wait for job in self._jobs.running if (wait := job.seconds_left)}
            longest = max(waits.values(), default=0.0)
            self._network.right_of_way.hosts = {host for host, wait in waits.items() if wait > NEARLY * longest}
            hosts, handshakes = len(self._jobs.running), self._network.waiting_handshakes
            self._network.link.take_reading()
            self._inquiry.congestion.adjust(hosts)
            self._governor.adjust(
                Progress(hosts, handshakes, self._visits_done, len(self._due), longest, self._last_wait)
            )
            if done := len(self._tally.finished) - first_done:
                unstarted = len(self._due) - sum(len(job.due) for job in self._jobs.running)
                self._tally.seconds_left = max(longest, unstarted * (trio.current_time() - started) / done)
            if self._journal.error:
                self.stop()

    async def _inquire(self, work: Callable[[], Awaitable[None]]) -> None:
        with trio.CancelScope() as self._inquiring:
            try:
                if not self._stopping:
                    await work()
            except* Outage as outages:
                self._stop_for(Stop("scanner_outage", str(outages.exceptions[0])))
        self._is_inquiring = False

    def _stop_for(self, stop: Stop) -> None:
        if not self._stopping:
            self.stopped = stop
            self.stop()

    def _start_jobs(self) -> None:
        most_hosts = min(self._governor.hosts, self._inquiry.congestion.most_hosts)
        while len(self._jobs.running) < most_hosts and not (self._stopping or self._must_wait()):
            job = self._jobs.start_next(trio.current_time())
            if job is None:
                return
            self._nursery.start_soon(self._run_job, job)

    async def _run_job(self, job: Job, *, despite_pause: bool = False) -> None:
        await self._network.right_of_way.give()
        host = self._network.hosts.acquire(job.host)  # keeps its connection open between visits
        if job is self._jobs.largest:
            self._network.addresses.favour(job.host)
        try:
            await self._visit_in_turn(job, despite_pause)
        except Outage as outage:
            self._stop_for(Stop("scanner_outage", str(outage)))
        finally:
            if job is self._jobs.largest:
                self._network.addresses.favour(None)
            self._network.hosts.release(host)
        self._jobs.finish(job)
        self._start_jobs()

    async def _visit_in_turn(self, job: Job, despite_pause: bool) -> None:
        while job.due:
            while job.due[0].not_before > trio.current_time() or (self._must_wait() and not despite_pause):
                if self._stopping:
                    return
                await trio.sleep(TICK_SECONDS)
            if len(self._jobs.running) > self._inquiry.congestion.most_hosts and not despite_pause:
                return  # the rest of its visits queue again
            pending, despite_pause = await self.visit(job.due.popleft()), False
            if self._stopping:
                return
            self._visits_done += 1
            ended_badly = _ended_badly(pending.seen)
            job.note_visit(trio.current_time() - pending.started, ended_badly=ended_badly)
            if pending.had_own_voice and not ended_badly:
                job.last_good = pending.target
            self._inquiry.submit(pending)
            if job.due and job.bad_in_a_row >= BAD_ENDPOINTS_IN_A_ROW:
                job.bad_in_a_row = 0
                if not (pending.seen.reason == "timeout" and await self._still_answers(job)):
                    job.times_set_aside += 1
                    job.due[0] = self._postponed(job.due[0], trio.current_time())
                    return

    async def _still_answers(self, job: Job) -> bool:
        """When only a host's bad endpoints are left, they come in a row."""
        if job.last_good is None or job.bad_in_all > MAX_BAD_VISITS:
            return False
        reply = await self._inquiry.witnesses.repeat(job.last_good)
        return reply is not None and not http_hints.is_unmeasured(reply)

    def _postponed(self, due: Due, since: float) -> Due:
        return replace(due, not_before=since + self._network.conduct.timeout / 2)

    def _must_wait(self) -> bool:
        return self._journal.is_behind or self._inquiry.is_paused

    def _scope_of(self, due: Due) -> Scope:
        harm = Observation(due.earlier_open.transcript).harm if due.earlier_open else None
        its_own = dict.fromkeys(suspect_probes(harm) if harm else (), "this server gave only errors after it")
        return Scope(
            self._depth,
            earlier_reason=due.earlier_reason,
            halted=ChainMap(its_own, self.halts.reasons),
            watches_delete=self._depth is Depth.CENSUS and self.halts.watches_delete(due.target),
        )

    async def visit(self, due: Due) -> Pending:
        """Visit one endpoint now. The caller submits the result to the inquiry."""
        target, started_at, error, pending = due.target, now(), None, Pending(due, trio.current_time())
        timeout = self._network.conduct.timeout * (LATER_TRY_TIMEOUTS if due.attempt > 1 else 1)
        scope, url = self._scope_of(due), parse_url(target.request_url or "")
        assert url, "the funnel passes only usable URLs"
        channel = HttpChannel(
            self._network, url, scope, timeout, on_exchange=partial(self._inquiry.note_exchange, pending)
        )
        self._step_limit.visiting.add(task := trio.lowlevel.current_task())
        try:
            async with channel:
                await follow_plan(channel, str(url), scope, timeout * ENDPOINT_TIMEOUTS, lambda: self._stopping)
            seen = Observation(scope.transcript(target.url, channel.exchanges))
            is_final = due.attempt > 1 or not _deserves_later_try(seen)
            _ = seen.access  # classified here, where a bug is caught
        except Outage:
            raise
        except Exception as bug:  # costs this row alone
            error, is_final = repr(bug), True
            seen = Observation(Transcript(target.url, self._depth, tuple(channel.exchanges), "scanner_error"))
            log.warning("A bug (%s) cost the endpoint %s; see raw/.", type(bug).__name__, target.endpoint_id)
        finally:
            self._step_limit.visiting.discard(task)
        requests = sum(exchange.requests for exchange in channel.exchanges)
        if not requests:
            await trio.lowlevel.checkpoint()  # many visits that send nothing must not hold the loop
        visit = Visit(target, seen.transcript, started_at, due.attempt, due.earlier_requests + requests, is_final)
        visit.crawlers_disallowed, visit.error = channel.crawlers_disallowed, error
        pending.visit, pending.seen = visit, seen
        return pending

    def _unvisited(self, due: Due, reason: str) -> Visit:
        transcript = Transcript(due.target.url, self._depth, skipped=reason)
        visit = due.earlier_open or Visit(due.target, transcript, now(), due.attempt - 1, due.earlier_requests)
        return replace(visit, final=True)

    def _skip(self, visits: Iterable[Due], reason: str) -> None:
        for visit in (self._unvisited(due, reason) for due in visits):
            self._save(visit, Observation(visit.transcript))

    def _save(self, visit: Visit, seen: Observation) -> None:
        self._take_stock(visit, seen)
        self._journal.append(visit)

    def _take_stock(self, visit: Visit, seen: Observation) -> None:
        target = visit.target
        if seen.harm:
            self.halts.note(target, seen.harm)
        if seen.reason == "host_gave_up":
            self._given_up[target.host] += 1
        elif seen.access not in (Access.UNREACHABLE, Access.NOT_PROBED):
            self._hosts_up.add(target.host)
        if visit.final:
            self._due.pop(target.endpoint_id, None)
            self._tally.note_final(target.endpoint_id, seen)
        elif visit.attempt == 1 and target.endpoint_id in self._due:
            self._due[target.endpoint_id] = Due(target, 2, visit.requests, seen.reason, visit if seen.is_open else None)


def _with_later_errors(first: Transcript, later: Observation) -> Transcript:
    """A first visit, with the errors that its later try drew, which show that the server stayed down."""
    errors = filter(is_error, later.transcript.exchanges) if later.access is Access.UNREACHABLE else ()
    return replace(first, exchanges=(*first.exchanges, *(replace(each, probe="recheck") for each in errors)))


def _ended_badly(seen: Observation) -> bool:
    probes = [exchange for exchange in seen.transcript.exchanges if exchange.probe not in ("delete", "as")]
    return seen.reason == "timeout" or any(
        http_hints.is_throttled(e) or http_hints.asks_for_a_pause(e) for e in probes[-1:]
    )


def _deserves_later_try(seen: Observation) -> bool:
    """It may have been booting (some platforms answer 404 meanwhile), or have failed just when it mattered."""
    if seen.access is Access.UNREACHABLE or seen.reason in _MAY_PASS:
        return True
    if seen.is_open and (seen.harm or (not seen.is_modern and seen.era_is_in_doubt)):
        return True
    last: list[Exchange] = [exchange for probe in _DECISIVE if (exchange := seen.last(probe))]
    hiccups = [e for e in last if http_hints.is_broken(e) and e.fault is not Fault.TOO_LARGE]
    return seen.is_open and (_ended_badly(seen) or (seen.is_modern and bool(hiccups)))
