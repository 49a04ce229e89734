"""Notice when this machine's date is wrong, or when the scanner was suspended."""

import math
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from statistics import median

import trio

from checks.observation.transcript import Exchange

STALL_SECONDS = 1.0
MIN_DATES = 3
MAX_DATES = 64
WRONG_BY_SECONDS = 3600.0


class Clock:
    """Compares this machine's time with servers' Date headers, and notices gaps between its own ticks."""

    def __init__(self) -> None:
        self._last_tick: tuple[float, float] | None = None  # on trio's clock, and on the wall clock
        self._stalled_until = -math.inf
        self._leads: dict[str, float] = {}  # by domain: how far we are ahead of its Date header

    def tick(self) -> None:
        """Record that we are running. Call it several times a second."""
        now = trio.current_time()
        wall = time.time()  # which alone goes on while the whole machine sleeps
        if self._last_tick:
            then, wall_then = self._last_tick
            if max(now - then, wall - wall_then) > STALL_SECONDS:
                self._stalled_until = now
        self._last_tick = (now, wall)

    def stalled_since(self, moment: float) -> bool:
        """Whether the scanner was suspended at some time after this moment."""
        self.tick()
        return self._stalled_until > moment

    def note_date(self, domain: str, exchange: Exchange) -> None:
        if len(self._leads) < MAX_DATES and domain not in self._leads and "date" in exchange.headers:
            with suppress(ValueError, OverflowError):
                if date := parsedate_tz(exchange.headers["date"]):
                    self._leads[domain] = time.time() - mktime_tz(date)

    @property
    def lead(self) -> float:
        """Seconds by which we are ahead of most servers' Date headers; 0 if it is too little to matter."""
        lead = median(self._leads.values()) if len(self._leads) >= MIN_DATES else 0.0
        return lead if abs(lead) > WRONG_BY_SECONDS else 0.0
