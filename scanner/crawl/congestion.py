"""Tell slow servers from a link of our own that is too narrow for so many hosts at once."""

import math
from dataclasses import dataclass

import trio

from checks.listing import LISTS
from checks.rules.health import SLOW_LIST_MS
from checks.transcript import Exchange, Fault
from scanner.net.link import WINDOW_SECONDS, Link

MIN_OTHER_BYTES = 32 * 2**10  # from other hosts, for them to have delayed a reply
FASTER_ALONE = 1.5  # times, for the crowd to have been the cause
FULL_SHARE = 0.5  # of the capacity, above which late bytes are put down to the link
QUIET_RATE = 4 * 2**10  # bytes a second
FIRST_HOSTS_ON_A_NARROW_LINK = 2
_LIST_PROBES = frozenset(kind.probe for kind in LISTS)


@dataclass(frozen=True)
class Delay:
    """A reply that was slow enough to count against its server, while other hosts' replies shared our link."""

    exchange: Exchange
    link_rate: float  # of all hosts together, meanwhile

    def is_gone_in(self, exchanges: tuple[Exchange, ...]) -> bool:
        """Whether the same probe was answered much faster in another visit."""
        again = [exchange for exchange in exchanges if exchange.probe == self.exchange.probe and exchange.status]
        return bool(again) and min(map(_speed, again)) >= FASTER_ALONE * _speed(self.exchange)


class Congestion:
    def __init__(self, link: Link) -> None:
        self.most_hosts = math.inf  # at once
        self._link = link
        self._counted: dict[str, int] = {}  # each host's bytes, at the end of its last exchange
        self._next_adjustment = 0.0

    @property
    def is_proven(self) -> bool:
        return self._link.capacity is not None

    @property
    def is_quiet(self) -> bool:
        return self._link.traffic(WINDOW_SECONDS).rate < QUIET_RATE

    def delay_of(self, host: str, exchange: Exchange) -> Delay | None:
        """Call it as each exchange ends. None if it was prompt, or if our link cannot have been the cause."""
        own_bytes = self._link.received_from[host] - self._counted.get(host, 0)
        self._counted[host] = self._link.received_from[host]
        if not is_slow(exchange):
            return None
        seconds = exchange.elapsed_ms / 1000 + own_bytes / (self._link.capacity or math.inf)
        traffic = self._link.traffic(seconds)
        has_trickled = self._link.trickled_at.get(host, -math.inf) > trio.current_time() - seconds
        if traffic.received - own_bytes >= MIN_OTHER_BYTES and (traffic.is_late or has_trickled):
            return Delay(exchange, traffic.rate)
        return None

    def note_narrow(self, capacity: float) -> None:
        self._link.capacity, self.most_hosts = capacity, FIRST_HOSTS_ON_A_NARROW_LINK

    def adjust(self, hosts: int) -> None:
        """Call it several times a second. On a narrow link, it seeks the most hosts whose replies are not late."""
        self._link.take_reading()
        if self._link.capacity is None or trio.current_time() < self._next_adjustment:
            return
        self._next_adjustment = trio.current_time() + WINDOW_SECONDS
        traffic = self._link.traffic(WINDOW_SECONDS)
        if traffic.is_late and traffic.rate > FULL_SHARE * self._link.capacity:
            self.most_hosts = max(1, math.floor(0.7 * self.most_hosts))
        elif hosts >= self.most_hosts:
            self.most_hosts = math.ceil(1.25 * self.most_hosts)


def is_slow(exchange: Exchange) -> bool:
    """Whether a verdict may blame the server for the time that this took."""
    return exchange.fault is Fault.TIMEOUT or (exchange.probe in _LIST_PROBES and exchange.elapsed_ms >= SLOW_LIST_MS)


def _speed(exchange: Exchange) -> float:
    """Bytes a millisecond, with one for the head."""
    return (1 + len(exchange.body) + sum(map(len, exchange.relayed))) / max(exchange.elapsed_ms, 1.0)
