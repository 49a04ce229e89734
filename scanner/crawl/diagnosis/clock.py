"""Whether this machine's time can be believed: its calendar, and that it kept running."""

import math
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from statistics import median

import trio

from checks.observation.transcript import Exchange

STALL_SECONDS = 1.0
MIN_DATES, MAX_DATES = 3, 64
WRONG_BY_SECONDS = 3600.0


class Clock:
    def __init__(self) -> None:
        self._last_beat: tuple[float, float] | None = None
        self._stalled_until = -math.inf
        self._leads: dict[str, float] = {}

    def beat(self) -> None:
        """Call it several times a second. While the whole machine sleeps, only its calendar goes on."""
        beat = trio.current_time(), time.time()
        if self._last_beat and max(beat[0] - self._last_beat[0], beat[1] - self._last_beat[1]) > STALL_SECONDS:
            self._stalled_until = beat[0]
        self._last_beat = beat

    def stalled_since(self, moment: float) -> bool:
        self.beat()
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
