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
QUIET_LOAD, FULL_LOAD = 0.2, 0.95  # shares of the time that the loop may be busy
FINISH_EARLY = 0.95  # the other hosts aim to be done by this share of the largest one's time
MAX_WAITING_HANDSHAKES = 8
DESCRIPTORS_A_HOST, SPARE_DESCRIPTORS = 3, 48


def affordable(concurrency: int) -> int:
    """Raise the limit on open files as far as we may, and stay within it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = concurrency * DESCRIPTORS_A_HOST + SPARE_DESCRIPTORS
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
            )
        soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return max(1, min(concurrency, (soft - SPARE_DESCRIPTORS) // DESCRIPTORS_A_HOST))
    return concurrency


@dataclass(frozen=True)
class Progress:
    hosts: int  # that are being visited
    handshakes: int  # that wait for a thread
    visits_done: int
    visits_left: int
    longest_wait: float  # seconds that the host with most to do still needs
    last_wait: float  # seconds that the last host to start may need, if it is silent

    def fit_load(self, busy_seconds: float) -> float:
        """The load at which the last host starts just early enough to end with the largest."""
        work_left = self.visits_left * busy_seconds / max(self.visits_done, 1)
        time_left = FINISH_EARLY * self.longest_wait - self.last_wait
        return min(max(work_left / time_left, QUIET_LOAD), FULL_LOAD) if time_left > 0 else FULL_LOAD


class Governor(trio.abc.Instrument):
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._hosts = float(min(FIRST_HOSTS, ceiling))
        self._since = self._waiting_since = time.perf_counter()
        self._idle = self._busy_in_all = 0.0

    @property
    def hosts(self) -> int:
        return int(self._hosts)

    def before_io_wait(self, timeout: float) -> None:
        self._waiting_since = time.perf_counter()

    def after_io_wait(self, timeout: float) -> None:
        if timeout:
            self._idle += time.perf_counter() - self._waiting_since

    def adjust(self, progress: Progress) -> None:
        now = time.perf_counter()
        elapsed, busy = now - self._since, now - self._since - self._idle
        self._since, self._idle = now, 0.0
        self._busy_in_all += busy
        if busy > elapsed * progress.fit_load(self._busy_in_all) or progress.handshakes > MAX_WAITING_HANDSHAKES:
            self._hosts = max(min(MIN_HOSTS, self._ceiling), min(self._hosts, progress.hosts) * 0.9)
        elif progress.hosts >= self.hosts:
            self._hosts = min(self._ceiling, self._hosts * 1.1 + 0.5)
