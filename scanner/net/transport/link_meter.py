"""A meter on our own link: how many bytes arrive, and how many of them long after they were asked for."""

from bisect import bisect_right
from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

import trio

LATE_SECONDS = 1.0  # after the request; half of what `health.responsive` allows
WINDOW_SECONDS = 2.0  # over which the present traffic is read
FIRST_BYTES = 8 * 2**10  # a handshake and a head, which may come long before the body
KEPT_READINGS = 6_000  # ten minutes, at ten a second


class Traffic(NamedTuple):
    """What arrived, from all hosts, over some time."""

    seconds: float
    received: int
    late: int

    @property
    def rate(self) -> float:
        return self.received / self.seconds if self.seconds > 0 else 0.0

    @property
    def is_late(self) -> bool:
        return self.late > self.received / 3


@dataclass(slots=True)
class Transfer:
    """One reply on its way."""

    started: float
    deadline: trio.CancelScope
    received: int = 0
    body_started: float | None = None
    link_seconds: float = 0.0  # that a narrow link needed for these bytes alone, which is not the server's time


class LinkMeter:
    """Counts bytes as they arrive. On a narrow link, it also extends each deadline by the time that they needed."""

    def __init__(self) -> None:
        self.capacity: float | None = None  # in bytes a second, once the link has proved to be narrow
        self.received_from: Counter[str] = Counter()
        self.trickled_at: dict[str, float] = {}  # by host: when a body last came slowly, once it had begun
        self._transfers: dict[str, Transfer] = {}  # a host has one request at a time
        self._received = 0
        self._late = 0
        self._readings: deque[Traffic] = deque(maxlen=KEPT_READINGS)  # totals, since the start of trio's clock

    def begin(self, host: str, deadline: trio.CancelScope) -> Transfer:
        transfer = Transfer(trio.current_time(), deadline)
        self._transfers[host] = transfer
        return transfer

    def end(self, host: str) -> None:
        self._transfers.pop(host, None)

    def note_bytes(self, host: str, count: int) -> None:
        self._received += count
        self.received_from[host] += count
        transfer = self._transfers.get(host)
        if transfer is None:
            return
        now = trio.current_time()
        transfer.received += count
        if now - transfer.started > LATE_SECONDS:
            self._late += count
        if transfer.body_started is None and transfer.received > FIRST_BYTES:
            transfer.body_started = now
        elif transfer.body_started is not None and now - transfer.body_started > LATE_SECONDS:
            self.trickled_at[host] = now
        if self.capacity and transfer.body_started is not None:
            # No more than the body has taken: the wait before it may be the server's, and a link lets bursts through.
            seconds = min(count / self.capacity, now - transfer.body_started - transfer.link_seconds)
            transfer.link_seconds += seconds
            transfer.deadline.deadline += seconds

    def take_reading(self) -> None:
        """Keep the totals so far, for `traffic`. Call it several times a second."""
        self._readings.append(Traffic(trio.current_time(), self._received, self._late))
        if self.capacity:
            self.capacity = max(self.capacity, self.traffic(WINDOW_SECONDS).rate)

    def traffic(self, seconds: float) -> Traffic:
        """What arrived in the last so many seconds, or since the first reading that is kept."""
        now = trio.current_time()
        place = bisect_right(self._readings, now - seconds, key=lambda reading: reading.seconds)
        then = self._readings[max(place - 1, 0)] if self._readings else Traffic(now, 0, 0)
        return Traffic(now - then.seconds, self._received - then.received, self._late - then.late)
