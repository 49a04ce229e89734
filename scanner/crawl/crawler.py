"""Visit every endpoint: one at a time on a host, many hosts at once."""

import math
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

import trio

from checks.access import http_hints
from checks.observation.observe import Observation
from checks.observation.transcript import Depth
from scanner.crawl.diagnosis.diagnoser import Diagnoser, Test
from scanner.crawl.diagnosis.pending import PendingVisit
from scanner.crawl.halted_probes import HaltedProbes
from scanner.crawl.jobs import HostJob, JobQueue, PlannedVisit
from scanner.crawl.journal import Journal
from scanner.crawl.pacer import Pacer, Progress
from scanner.crawl.recorder import Recorder
from scanner.crawl.tally import Tally
from scanner.crawl.visitor import LATER_TRY_TIMEOUTS, Visitor, ended_badly
from scanner.formats.listings import Target
from scanner.formats.visits import Visit
from scanner.net.failure import Outage
from scanner.net.network import Network
from scanner.scan.baseline import EndpointOutcome

TICK_SECONDS = 0.1
STOP_SECONDS = 3.0  # for replies in flight, which may bring a session that has to be deleted
NEARLY_DONE_SECONDS = 4.0  # enough for a grading worker to start
BAD_ENDPOINTS_IN_A_ROW = 5  # before a host is set aside
MAX_BAD_VISITS = 200  # on one host; after that, it is set aside even if its last good endpoint still answers


@dataclass(frozen=True)
class CrawlOptions:
    depth: Depth
    concurrency: int
    deadline: float = math.inf  # on the monotonic clock
    may_brake: bool = True
    on_nearly_done: Callable[[], None] | None = None  # called at most once, on a thread


@dataclass(frozen=True)
class Stop:
    """Why the endpoints that are left were not probed."""

    reason: str  # an access reason
    cause: str


class Crawler:
    """Starts the hosts' jobs. Each visit goes from the visitor through the diagnoser to the recorder."""

    def __init__(
        self,
        network: Network,
        targets: Collection[Target],
        options: CrawlOptions,
        journal: Journal,
        tally: Tally,
        last_scan: Collection[EndpointOutcome] = (),
    ) -> None:
        self.stopped: Stop | None = None
        self.halted_probes = HaltedProbes(len(targets))
        self._network = network
        self._options = options
        self._journal = journal
        self._tally = tally
        self._pacer = Pacer(options.concurrency)
        self._recorder = Recorder(targets, options.depth, journal, tally, self.halted_probes)
        self._diagnoser = Diagnoser(network, targets, last_scan, self, may_brake=options.may_brake)
        self._visitor = Visitor(
            network, options.depth, self.halted_probes, self._diagnoser.note_exchange, lambda: self._is_stopping
        )
        self._on_nearly_done = options.on_nearly_done
        self._is_stopping = False
        self._is_testing = False  # whether one of the diagnoser's tests is under way
        self._crawl_scope = trio.CancelScope()
        self._test_scope = trio.CancelScope()
        self._visits_done = 0
        self._both_tries_seconds = 0.0  # the longest that a failing endpoint is expected to take

    @property
    def control_requests(self) -> int:
        return self._diagnoser.controls.requests

    @property
    def left_on_dead_hosts(self) -> int:
        """The endpoints given up where nothing ever answered, though other hosts did. They are no gap in the scan."""
        return self._recorder.given_up_on_dead_hosts if self._diagnoser.controls else 0

    def resume(self, saved: Iterable[Visit]) -> None:
        """Work out what is left to do, given the visits that an interrupted run saved."""
        for visit in saved:
            if planned := self._recorder.remaining.get(visit.target.endpoint_id):
                seen = Observation(visit.transcript)
                self._recorder.note_saved(replace(visit, target=planned.target), seen)
                self._diagnoser.note_saved(planned.target, seen)

    def skip_excluded(self, endpoint_ids: Iterable[str]) -> None:
        """Skip these, which are excluded by their registry entry, and every endpoint whose host is a secret."""
        remaining = self._recorder.remaining
        self._recorder.skip([remaining[id_] for id_ in endpoint_ids if id_ in remaining], "opted_out")
        self._recorder.skip([each for each in remaining.values() if each.target.request_url is None], "secret_host")

    async def run(self) -> None:
        """Crawl until every endpoint has a final record.

        It ends sooner if `stop` is called, if the journal fails, or for a reason that it leaves in `stopped`.
        """
        self._jobs = JobQueue(self._recorder.remaining.values())
        trio.lowlevel.add_instrument(self._pacer)
        with self._crawl_scope, self._visitor.step_limit.enforced():
            async with trio.open_nursery() as self._nursery:
                await self._supervise()
        trio.lowlevel.remove_instrument(self._pacer)
        if not self._is_stopping:
            for job in self._jobs.by_host.values():
                self._recorder.skip([*job.visits, *job.later_tries], "host_gave_up")
            if self._recorder.remaining:
                self.stopped = Stop("scanner_outage", "; and ".join(self._diagnoser.drop_causes))

    def stop(self) -> None:
        """Start nothing more, and give what is under way a moment to end."""
        if not self._is_stopping:
            self._is_stopping = True
            self._crawl_scope.relative_deadline = STOP_SECONDS
            self._test_scope.cancel()

    def unvisited(self) -> list[Visit]:
        """A final record for each endpoint that a stop has left."""
        if self.stopped is None:
            return []
        return [self._recorder.unvisited(each, self.stopped.reason) for each in self._recorder.remaining.values()]

    # What the diagnoser asks for

    @property
    def is_visiting(self) -> bool:
        return self._visitor.step_limit.is_watching

    def accept(self, pending: PendingVisit) -> None:
        """Save a visit, and queue its later try if it needs one."""
        self._recorder.save(pending)
        if later_try := self._recorder.remaining.get(pending.target.endpoint_id):
            later_try = self._postponed(later_try, pending.ended)
            self._jobs.add(later_try)
            seconds = later_try.not_before - pending.ended + LATER_TRY_TIMEOUTS * (pending.ended - pending.started)
            self._both_tries_seconds = max(self._both_tries_seconds, seconds)

    def repeat(self, pending: PendingVisit) -> None:
        """Queue a visit again, and hold nothing against its host."""
        job = self._jobs.by_host[pending.target.host]
        job.times_set_aside = 0
        job.bad_in_a_row = 0
        self._jobs.add(pending.repetition)

    def try_next_host(self) -> None:
        """Make one visit to the next host, although the crawl is paused."""
        if not self._is_stopping and (job := self._jobs.start_next(trio.current_time())):
            self._nursery.start_soon(partial(self._run_job, job, despite_pause=True))

    def take_from_queue(self, target: Target) -> PlannedVisit | None:
        return self._jobs.take(target)

    async def visit(self, planned: PlannedVisit) -> PendingVisit:
        return await self._visitor.visit(planned)

    # Ten times a second

    async def _supervise(self) -> None:
        """Start jobs, run the diagnoser's tests and adjust the pace, until the crawl is over."""
        started = trio.current_time()
        finished_before = len(self._tally.finished)
        self._diagnoser.clock.tick()
        self._network.link.take_reading()
        while not (self._is_stopping or self._is_done):
            if time.monotonic() >= self._options.deadline:
                self._stop_for(Stop("deadline", "the scan reached its --deadline"))
            self._start_jobs()
            self._network.address_limit.favour(self._jobs.longest_host)
            await trio.sleep(TICK_SECONDS)
            self._diagnoser.clock.tick()
            self._visitor.step_limit.note_progress()
            self._start_due_test()
            self._journal.flush()
            self._network.link.take_reading()
            longest_wait = self._jobs.longest_wait
            self._adjust_pace(longest_wait)
            if finished := len(self._tally.finished) - finished_before:
                self._estimate_end(longest_wait, (trio.current_time() - started) / finished)
            if self._journal.error:
                self.stop()

    @property
    def _is_done(self) -> bool:
        return self._jobs.is_done and not (self._diagnoser.has_unsaved_visits or self._is_testing)

    def _start_due_test(self) -> None:
        if self._is_testing or self._is_stopping:
            return
        if test := self._diagnoser.review(is_idle=self._jobs.is_idle, is_over=self._jobs.is_done):
            self._is_testing = True
            self._nursery.start_soon(self._run_test, test)

    async def _run_test(self, test: Test) -> None:
        with trio.CancelScope() as self._test_scope:
            try:
                if not self._is_stopping:
                    await test()
            except* Outage as outages:
                self._stop_for(Stop("scanner_outage", str(outages.exceptions[0])))
        self._is_testing = False

    def _adjust_pace(self, longest_wait: float) -> None:
        running = self._jobs.running
        self._diagnoser.congestion.adjust(len(running))
        progress = Progress(
            hosts=len(running),
            handshakes=self._network.waiting_handshakes,
            work_done=self._visits_done + self._jobs.started,
            work_left=len(self._recorder.remaining) + self._jobs.waiting,
            longest_wait=longest_wait,
            last_wait=self._both_tries_seconds,
        )
        self._pacer.adjust(progress)

    def _estimate_end(self, longest_wait: float, seconds_an_endpoint: float) -> None:
        unstarted = len(self._recorder.remaining) - sum(len(job.visits) for job in self._jobs.running)
        self._tally.seconds_left = max(longest_wait, unstarted * seconds_an_endpoint)
        if self._on_nearly_done and self._tally.seconds_left < NEARLY_DONE_SECONDS:
            self._nursery.start_soon(trio.to_thread.run_sync, self._on_nearly_done)
            self._on_nearly_done = None

    def _stop_for(self, stop: Stop) -> None:
        if not self._is_stopping:
            self.stopped = stop
            self.stop()

    # One host's job

    def _start_jobs(self) -> None:
        most_hosts = min(self._pacer.hosts, self._diagnoser.congestion.most_hosts)
        while len(self._jobs.running) < most_hosts and not (self._is_stopping or self._is_paused):
            job = self._jobs.start_next(trio.current_time())
            if job is None:
                return
            self._nursery.start_soon(self._run_job, job)

    async def _run_job(self, job: HostJob, *, despite_pause: bool = False) -> None:
        """Make a host's visits, and then start whichever jobs may follow."""
        host = self._network.hosts.acquire(job.host)  # keeps its connection open between visits
        try:
            await self._visit_in_turn(job, despite_pause)
        except Outage as outage:
            self._stop_for(Stop("scanner_outage", str(outage)))
        finally:
            self._network.hosts.release(host)
        self._jobs.finish(job)
        self._start_jobs()

    async def _visit_in_turn(self, job: HostJob, despite_pause: bool) -> None:
        """Make a host's visits. If this returns before the last, the rest queue again."""
        while job.visits:
            while job.visits[0].not_before > trio.current_time() or (self._is_paused and not despite_pause):
                if self._is_stopping:
                    return
                await trio.sleep(TICK_SECONDS)
            if len(self._jobs.running) > self._diagnoser.congestion.most_hosts and not despite_pause:
                return
            pending = await self.visit(job.visits.popleft())
            despite_pause = False
            if self._is_stopping:
                return
            self._visits_done += 1
            is_bad = ended_badly(pending.seen)
            job.note_visit(trio.current_time() - pending.started, ended_badly=is_bad)
            if pending.reached_server and not is_bad:
                job.last_good = pending.target
            self._diagnoser.submit(pending)
            if job.visits and job.bad_in_a_row >= BAD_ENDPOINTS_IN_A_ROW:
                job.bad_in_a_row = 0
                if pending.seen.reason != "timeout" or not await self._still_answers(job):
                    job.times_set_aside += 1
                    job.visits[0] = self._postponed(job.visits[0], trio.current_time())
                    return

    async def _still_answers(self, job: HostJob) -> bool:
        """Whether the host's last good endpoint still answers.

        If it does, a run of time-outs means only that the host's bad endpoints are the ones that are left.
        """
        if job.last_good is None or job.bad_in_all > MAX_BAD_VISITS:
            return False
        reply = await self._diagnoser.controls.ask_again(job.last_good)
        return reply is not None and not http_hints.is_unmeasured(reply)

    def _postponed(self, planned: PlannedVisit, since: float) -> PlannedVisit:
        """The visit, put off until half a time-out after `since`."""
        return replace(planned, not_before=since + self._network.conduct.timeout / 2)

    @property
    def _is_paused(self) -> bool:
        return self._journal.is_behind or self._diagnoser.is_paused
