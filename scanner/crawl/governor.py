"""Decide how many hosts run at once, from how busy the event loop is.

A busy loop delays the largest host on each of its requests, and adds our own load to every latency that
we record. So the other hosts are spread over the time that the largest one needs anyway.
"""

import resource
import time
from contextlib import suppress

import trio

MIN_HOSTS = 6
FIRST_HOSTS = 16
QUIET_LOAD, FULL_LOAD = 0.2, 0.8  # shares of the time that the loop may be busy
FINISH_EARLY = 0.85  # the other hosts aim to be done by this share of the largest one's time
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

    def adjust(self, running: int, visits_done: int, visits_left: int, longest_wait: float) -> None:
        now = time.perf_counter()
        elapsed, busy = now - self._since, now - self._since - self._idle
        self._since, self._idle = now, 0.0
        self._busy_in_all += busy
        work_left = visits_left * self._busy_in_all / max(visits_done, 1)
        needed = work_left / (FINISH_EARLY * longest_wait) if longest_wait else FULL_LOAD
        if busy > elapsed * min(max(needed, QUIET_LOAD), FULL_LOAD):
            self._hosts = max(min(MIN_HOSTS, self._ceiling), min(self._hosts, running) * 0.9)
        elif running >= self.hosts:
            self._hosts = min(self._ceiling, self._hosts * 1.1 + 0.5)
