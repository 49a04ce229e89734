"""Decide how many hosts run at once, from how busy the event loop is.

A busy loop delays the largest host on each of its requests, and adds our own load to every latency that
we record. So the other hosts are spread over the time that the largest one needs anyway.
"""

import resource
import time
from contextlib import suppress
from dataclasses import dataclass

import trio

MIN_HOSTS = 6
FIRST_HOSTS = 16
# Shares of the time that the loop may be busy.
QUIET_LOAD = 0.2
FULL_LOAD = 0.95
FINISH_EARLY = 0.95  # the other hosts aim to be done by this share of the largest one's time
MAX_WAITING_HANDSHAKES = 8
DESCRIPTORS_A_HOST = 3
SPARE_DESCRIPTORS = 48


def affordable_concurrency(concurrency: int) -> int:
    """As many of these hosts at once as the limit on open files allows. It raises that limit as far as we may."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = concurrency * DESCRIPTORS_A_HOST + SPARE_DESCRIPTORS
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return concurrency
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(1, min(concurrency, (soft - SPARE_DESCRIPTORS) // DESCRIPTORS_A_HOST))


@dataclass(frozen=True)
class Progress:
    """Where a crawl stands.

    Work counts visits and hosts, because a host's lookup, handshake and robots.txt cost about as much as a visit. By
    visits alone, the large hosts at the start would make the many small ones at the end look cheaper than they are.
    """

    hosts: int  # that are being visited
    handshakes: int  # that wait for a thread
    work_done: int
    work_left: int
    longest_wait: float  # seconds that the host with most to do still needs
    last_wait: float  # seconds that the last host to start may need, if it is silent

    def target_load(self, busy_seconds: float) -> float:
        """The load at which the last host starts just early enough to end with the largest."""
        busy_seconds_left = self.work_left * busy_seconds / max(self.work_done, 1)
        time_left = FINISH_EARLY * self.longest_wait - self.last_wait
        if time_left <= 0:
            return FULL_LOAD
        return min(max(busy_seconds_left / time_left, QUIET_LOAD), FULL_LOAD)


class Pacer(trio.abc.Instrument):
    """Measures the event loop's load, and moves the number of hosts at once towards the target load."""

    def __init__(self, most_hosts: int) -> None:
        self._most_hosts = most_hosts
        self._fewest_hosts = min(MIN_HOSTS, most_hosts)
        self._hosts = float(min(FIRST_HOSTS, most_hosts))
        self._adjusted_at = time.perf_counter()
        self._waiting_since = self._adjusted_at
        self._idle = 0.0  # since the last adjustment
        self._busy_in_all = 0.0

    @property
    def hosts(self) -> int:
        return int(self._hosts)

    def before_io_wait(self, timeout: float) -> None:
        self._waiting_since = time.perf_counter()

    def after_io_wait(self, timeout: float) -> None:
        if timeout:
            self._idle += time.perf_counter() - self._waiting_since

    def adjust(self, progress: Progress) -> None:
        """Take one step up or down. Call it several times a second."""
        now = time.perf_counter()
        elapsed = now - self._adjusted_at
        busy = elapsed - self._idle
        self._adjusted_at = now
        self._idle = 0.0
        self._busy_in_all += busy
        if busy > elapsed * progress.target_load(self._busy_in_all) or progress.handshakes > MAX_WAITING_HANDSHAKES:
            self._hosts = max(self._fewest_hosts, min(self._hosts, progress.hosts) * 0.9)
        elif progress.hosts >= self.hosts:
            self._hosts = min(self._most_hosts, self._hosts * 1.1 + 0.5)
