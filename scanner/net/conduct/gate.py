"""One request at a time to a host, at its own pace."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import trio

HOSTS_AT_ONCE_IN_A_DOMAIN = 4
MAX_PAUSE_SECONDS = 60.0
DEFAULT_PAUSE_SECONDS = 1.0
MAX_INTERVAL_SECONDS = 2.0  # halving stops here, or one large host could hold a scan for days
MIN_THROTTLED_INTERVAL_SECONDS = 0.05
CALM_REQUESTS = 100  # without a 429, before the pace rises again
MIN_INTERVAL_AFTER_503_SECONDS = 0.3  # a limiter that names no pause has to be found in few tries
STEADY_REQUESTS = 20  # served in a row: one 503 after so many is no complaint about the pace
FUTILE_WAITS = 2  # 503s that outlast our longest pause, after which a host's 503s are no longer waited out


def retry_after(header: str | None, cap: float = MAX_PAUSE_SECONDS) -> float:
    """The pause that a 429 or 503 asks for, in seconds or as a date, up to our cap."""
    seconds = DEFAULT_PAUSE_SECONDS
    try:
        seconds = float(header or "")
    except ValueError:
        with suppress(ValueError, TypeError, OverflowError):
            date = parsedate_to_datetime(header or "")  # the oldest of its three forms names no zone
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds() + 1
    return min(seconds, cap) if seconds >= 0 else DEFAULT_PAUSE_SECONDS


class Gate:
    """A host's lock and rate limit. Hold it, with `async with`, from before a request until its reply is read."""

    __slots__ = (
        "_calm_requests",
        "_domain",
        "_futile_waits",
        "_interval",
        "_least_interval",
        "_lock",
        "_not_before",
        "_pause_for_503",
        "_served_in_a_row",
    )

    def __init__(self, rate: float, domain: trio.Semaphore | None = None) -> None:
        self._least_interval = 1 / rate if rate else 0.0
        self._interval = self._least_interval
        self._not_before = 0.0
        self._calm_requests = 0
        self._served_in_a_row = 0
        self._futile_waits = 0
        self._pause_for_503 = 0.0  # the last one, while it is not known whether it helped
        self._lock = trio.Lock()
        self._domain = domain or trio.Semaphore(1)

    async def __aenter__(self) -> None:
        await acquire_promptly(self._lock)
        try:
            if self._not_before > trio.current_time():
                await trio.sleep_until(self._not_before)
            await acquire_promptly(self._domain)
        except BaseException:
            self._lock.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._domain.release()
        self._lock.release()

    def note_request(self) -> None:
        """Start the interval to the next request. Call it as this one goes out: connecting must not shorten it."""
        self._calm_requests += 1
        if self._calm_requests % CALM_REQUESTS == 0:
            self._interval = max(self._least_interval, self._interval * 0.75)
            self._futile_waits = 0
        self._not_before = trio.current_time() + self._interval

    def throttle(self, pause: float) -> None:
        """Halve the rate and pause, as a 429 asks."""
        self._halve_rate(MIN_THROTTLED_INTERVAL_SECONDS)
        self.pause(pause)

    def pause_for_503(self, asked: float) -> bool:
        """Pause if this 503 may be a rate limiter's, such as nginx's. Return whether to repeat the request.

        It may be if the host was serving us, and has not yet been given the slowest pace that we would keep.
        """
        if not self._served_in_a_row or self._futile_waits >= FUTILE_WAITS:
            return False
        if self._pause_for_503 >= MAX_INTERVAL_SECONDS:
            self._futile_waits += 1
            self._served_in_a_row = 0
            self._pause_for_503 = 0.0
            return False
        self._pause_for_503 = max(asked, MAX_INTERVAL_SECONDS if self._pause_for_503 else DEFAULT_PAUSE_SECONDS)
        self.pause(self._pause_for_503)
        return True

    def note_served(self, *, had_drawn_503: bool) -> None:
        """Record a reply that is no server error. If a pause ended this request's 503, the pace was too fast."""
        if had_drawn_503 and self._pause_for_503:
            if self._served_in_a_row < STEADY_REQUESTS:
                self._halve_rate(MIN_INTERVAL_AFTER_503_SECONDS)
                self.pause(0.0)
            self._served_in_a_row = 0
            self._futile_waits = 0
            self._pause_for_503 = 0.0
        self._served_in_a_row += 1

    def _halve_rate(self, least_interval: float) -> None:
        self._calm_requests = 0
        doubled = max(2 * self._interval, least_interval)
        self._interval = max(min(doubled, MAX_INTERVAL_SECONDS), self._interval)

    def pause(self, seconds: float) -> None:
        self._not_before = trio.current_time() + max(seconds, self._interval)

    def slow_to(self, interval: float) -> None:
        """Keep at least this interval from now on, as a Crawl-delay asks."""
        self._least_interval = max(self._least_interval, interval)
        self._not_before += max(0.0, interval - self._interval)
        self._interval = max(self._interval, interval)


async def acquire_promptly(primitive: trio.Lock | trio.Semaphore) -> None:
    """Acquire it, without yielding if it is free: each yield puts the largest host behind every other task."""
    try:
        primitive.acquire_nowait()
    except trio.WouldBlock:
        await primitive.acquire()
