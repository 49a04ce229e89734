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
class Due:
    """A visit that is still to be made."""

    target: Target
    attempt: int = 1
    earlier_requests: int = 0
    earlier_reason: str | None = None
    earlier_open: Visit | None = None  # stands if the later try learns less
    not_before: float = 0.0  # on trio's clock
    repeats: int = 0  # for trouble of ours, which uses up no attempt


@dataclass(eq=False, slots=True)
class Job:
    """One host's visits, which are made one after another."""

    host: str
    domain: str
    due: deque[Due] = field(default_factory=deque)
    later: deque[Due] = field(default_factory=deque)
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

    def note_visit(self, seconds: float, *, ended_badly: bool) -> None:
        if ended_badly:
            self.bad_in_a_row += 1
            self.bad_in_all += 1
            # Neighbours in a listing tend to fail together. A golden-ratio step reaches every part of it soonest.
            self.due.rotate(-int(len(self.due) * 0.382))
        else:
            self.bad_in_a_row = 0
            self.good_visits += 1
            self.good_seconds += seconds

    @property
    def seconds_left(self) -> float:
        """A silent host will be given up, so the crawl must not take its pace from time-outs."""
        return len(self.due) * self.good_seconds / self.good_visits if self.good_visits else 0.0


class JobQueue:
    """Longest first, at most four hosts of a domain at a time, and later tries once their time has come."""

    def __init__(self, visits: Iterable[Due]) -> None:
        jobs: dict[str, Job] = {}
        in_domain: Counter[str] = Counter()
        for due in visits:
            target = due.target
            job = jobs.get(target.host) or jobs.setdefault(target.host, Job(target.host, target.domain))
            (job.due if due.attempt == 1 else job.later).append(due)
            in_domain[target.domain] += 1

        def length(job: Job) -> tuple[float, int]:  # a crowded domain is as long a wait as a large host
            return max(len(job.due), in_domain[job.domain] / HOSTS_AT_ONCE_IN_A_DOMAIN), len(job.due)

        self.by_host = jobs
        self.largest = max(jobs.values(), key=lambda job: len(job.due), default=None)
        self.running: set[Job] = set()
        self._ready = deque(sorted(jobs.values(), key=length, reverse=True))
        self._later: list[tuple[float, int, Job]] = []
        self._order = count()
        self._running_in: Counter[str] = Counter()
        self._waiting_in: dict[str, deque[Job]] = defaultdict(deque)

    @property
    def is_done(self) -> bool:
        return not (self.running or self._ready or self._later)

    @property
    def is_idle(self) -> bool:
        """Only later tries are left, and their time has not come."""
        return not (self.running or self._ready)

    def add(self, due: Due) -> None:
        job = self.by_host[due.target.host]
        (job.due if due.attempt == 1 else job.later).append(due)
        if not job.is_queued:
            self._queue(job)

    def take(self, target: Target) -> Due | None:
        """Remove an endpoint's first visit from the queue, to be made out of turn. None if its host is under way."""
        job = self.by_host.get(target.host)
        if job is None or job in self.running:
            return None
        due = next((due for due in job.due if due.target == target and due.attempt == 1), None)
        if due:
            job.due.remove(due)
        return due

    def start_next(self, now: float) -> Job | None:
        while self._later and self._later[0][0] <= now:
            job = heapq.heappop(self._later)[2]
            is_longest = not self._ready or len(job.due or job.later) > len(self._ready[0].due)
            (self._ready.appendleft if is_longest else self._ready.append)(job)
        while self._ready:
            job = self._ready.popleft()
            if self._running_in[job.domain] >= HOSTS_AT_ONCE_IN_A_DOMAIN:
                self._waiting_in[job.domain].append(job)
                continue
            self._running_in[job.domain] += 1
            self.running.add(job)
            if not job.due:
                job.due, job.later = job.later, job.due
            return job
        return None

    def finish(self, job: Job) -> None:
        self.running.remove(job)
        self._running_in[job.domain] -= 1
        if not self._running_in[job.domain]:
            del self._running_in[job.domain]
        if waiting := self._waiting_in.get(job.domain):
            self._ready.appendleft(waiting.popleft())
        self._queue(job)

    def _queue(self, job: Job) -> None:
        waiting = job.due or job.later
        job.is_queued = bool(waiting) and not job.is_given_up
        if job.is_queued:
            heapq.heappush(self._later, (waiting[0].not_before, next(self._order), job))
