"""What each host still needs, and which host goes next."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from scanner.formats.listings import Target
from scanner.formats.visits import Visit
from scanner.net.conduct.gate import HOSTS_AT_ONCE_IN_A_DOMAIN


@dataclass(slots=True)
class PlannedVisit:
    """A visit that is still to be made."""

    target: Target
    attempt: int = 1
    earlier_requests: int = 0
    earlier_reason: str | None = None
    earlier_open: Visit | None = None  # stands if the later try learns less
    not_before: float = 0.0  # on trio's clock
    repeats: int = 0  # for trouble of ours, which uses up no attempt


@dataclass(eq=False, slots=True)
class HostJob:
    """One host's visits, which are made one after another."""

    host: str
    domain: str
    visits: deque[PlannedVisit] = field(default_factory=deque)
    later_tries: list[PlannedVisit] = field(default_factory=list)  # they become `visits` once those are done
    is_queued: bool = True  # or running
    times_set_aside: int = 0
    bad_in_a_row: int = 0
    bad_in_all: int = 0
    last_good: Target | None = None
    good_visits: int = 0
    good_seconds: float = 0.0

    @property
    def is_given_up(self) -> bool:
        return self.times_set_aside > 1

    def add(self, planned: PlannedVisit) -> None:
        if planned.attempt == 1:
            self.visits.append(planned)
        else:
            self.later_tries.append(planned)

    def note_visit(self, seconds: float, *, ended_badly: bool) -> None:
        if ended_badly:
            self.bad_in_a_row += 1
            self.bad_in_all += 1
            # Neighbours in a listing tend to fail together. A golden-ratio step reaches every part of it soonest.
            self.visits.rotate(-int(len(self.visits) * 0.382))
        else:
            self.bad_in_a_row = 0
            self.good_visits += 1
            self.good_seconds += seconds

    @property
    def seconds_left(self) -> float:
        """The time that its visits still need, at the pace of its good ones: a silent host will be given up."""
        return len(self.visits) * self.good_seconds / self.good_visits if self.good_visits else 0.0


class JobQueue:
    """The hosts' jobs, and the order in which they start.

    The longest goes first, at most four hosts of a domain run at a time, and later tries wait until they are due.
    """

    def __init__(self, visits: Iterable[PlannedVisit]) -> None:
        jobs: dict[str, HostJob] = {}
        in_domain: Counter[str] = Counter()
        for planned in visits:
            target = planned.target
            if target.host not in jobs:
                jobs[target.host] = HostJob(target.host, target.domain)
            jobs[target.host].add(planned)
            in_domain[target.domain] += 1

        def length(job: HostJob) -> tuple[float, int]:  # a crowded domain is as long a wait as a large host
            return max(len(job.visits), in_domain[job.domain] / HOSTS_AT_ONCE_IN_A_DOMAIN), len(job.visits)

        self.by_host = jobs
        self.running: set[HostJob] = set()
        self.started = 0  # jobs; one that was queued again counts again
        self._ready = deque(sorted(jobs.values(), key=length, reverse=True))
        self._later: list[tuple[float, int, HostJob]] = []  # a heap, by the time at which each may start
        self._order = count()
        self._running_in: Counter[str] = Counter()
        self._waiting_in: dict[str, deque[HostJob]] = defaultdict(deque)  # for a place in their domain

    @property
    def waiting(self) -> int:
        """The number of jobs that are still to start, but for those that wait for a place in their domain."""
        return len(self._ready) + len(self._later)

    @property
    def longest_host(self) -> str | None:
        """The running host with most to do. Before a first visit has ended and during a last, that is the largest."""
        job = max(self.running, key=lambda job: (job.seconds_left, job.good_visits + len(job.visits)), default=None)
        return job.host if job else None

    @property
    def longest_wait(self) -> float:
        """The seconds that the running job with most to do still needs."""
        return max((job.seconds_left for job in self.running), default=0.0)

    @property
    def is_done(self) -> bool:
        return not (self.running or self._ready or self._later)

    @property
    def is_idle(self) -> bool:
        """Whether only later tries are left, whose time has not come."""
        return not (self.running or self._ready)

    def add(self, planned: PlannedVisit) -> None:
        job = self.by_host[planned.target.host]
        job.add(planned)
        if not job.is_queued:
            self._queue(job)

    def take(self, target: Target) -> PlannedVisit | None:
        """Remove an endpoint's first visit from the queue, to be made out of turn. None if its host is under way."""
        job = self.by_host.get(target.host)
        if job is None or job in self.running:
            return None
        planned = next((each for each in job.visits if each.target == target and each.attempt == 1), None)
        if planned:
            job.visits.remove(planned)
        return planned

    def start_next(self, now: float) -> HostJob | None:
        """Mark the next job as running and return it. None if no job may start now."""
        while self._later and self._later[0][0] <= now:
            job = heapq.heappop(self._later)[2]
            if self._ready and len(job.visits or job.later_tries) <= len(self._ready[0].visits):
                self._ready.append(job)
            else:
                self._ready.appendleft(job)
        while self._ready:
            job = self._ready.popleft()
            if self._running_in[job.domain] >= HOSTS_AT_ONCE_IN_A_DOMAIN:
                self._waiting_in[job.domain].append(job)
                continue
            self._running_in[job.domain] += 1
            self.running.add(job)
            self.started += 1
            if not job.visits:
                job.visits.extend(job.later_tries)
                job.later_tries.clear()
            return job
        return None

    def finish(self, job: HostJob) -> None:
        """Mark a job as no longer running, and queue it again if it has visits left."""
        self.running.remove(job)
        self._running_in[job.domain] -= 1
        if not self._running_in[job.domain]:
            del self._running_in[job.domain]
        if waiting := self._waiting_in.get(job.domain):
            self._ready.appendleft(waiting.popleft())
        self._queue(job)

    def _queue(self, job: HostJob) -> None:
        waiting = job.visits or job.later_tries
        job.is_queued = bool(waiting) and not job.is_given_up
        if job.is_queued:
            heapq.heappush(self._later, (waiting[0].not_before, next(self._order), job))
