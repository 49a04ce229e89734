"""Tell slow servers from a link of our own that is too narrow for so many hosts at once."""

import math
from dataclasses import dataclass

import trio

from checks.observation.paged_list import LISTS
from checks.observation.transcript import Exchange, Fault, reply_bytes
from checks.rules.health import SLOW_LIST_MS
from scanner.net.transport.link_meter import WINDOW_SECONDS, LinkMeter

MIN_OTHER_BYTES = 32 * 2**10  # from other hosts, for them to have delayed a reply
FASTER_ALONE = 1.5  # times, for the other hosts to have been the cause
LARGE_BYTES = 32 * 2**10  # of a reply that cannot cross a full link at once
BEYOND_THE_LINK = 3  # a repeat this many times as fast as all hosts together shows that the link was not full
FULL_SHARE = 0.5  # of the capacity, above which late bytes are put down to the link
QUIET_RATE = 4 * 2**10  # bytes a second
FIRST_HOSTS_ON_A_NARROW_LINK = 2
# Each adjustment multiplies the number of hosts at once by one of these.
DECREASE = 0.7
INCREASE = 1.25
_LIST_PROBES = frozenset(kind.probe for kind in LISTS)


@dataclass(frozen=True)
class Delay:
    """A reply that was slow enough to count against its server, while other hosts' replies shared our link."""

    exchange: Exchange
    link_rate: float  # of all hosts together, meanwhile
    came_at_once: bool  # it was large, and the wait was all before its body

    def was_caused_by_others(self, alone: tuple[Exchange, ...]) -> bool:
        """Whether the same probe, in a visit with nothing beside it, shows that the other hosts caused this delay."""
        speeds = [_speed(exchange) for exchange in alone if exchange.probe == self.exchange.probe and exchange.status]
        if not speeds:
            return False
        # A server that was cold is faster the second time too, but then at a speed that no full link would allow.
        has_warmed_up = self.came_at_once and min(speeds) > BEYOND_THE_LINK * self.link_rate
        return min(speeds) >= FASTER_ALONE * _speed(self.exchange) and not has_warmed_up


class Congestion:
    """Finds the delays that our link may have caused, and limits the hosts at once if it is narrow."""

    def __init__(self, link: LinkMeter) -> None:
        self.most_hosts = math.inf  # at once
        self._link = link
        self._counted: dict[str, int] = {}  # each host's bytes, at the end of its last exchange
        self._next_adjustment = 0.0

    @property
    def is_link_narrow(self) -> bool:
        return self._link.capacity is not None

    @property
    def is_quiet(self) -> bool:
        return self._link.traffic(WINDOW_SECONDS).rate < QUIET_RATE

    def delay_of(self, host: str, exchange: Exchange) -> Delay | None:
        """The delay of an exchange that has just ended. None if it was prompt, or our link cannot be the cause."""
        own_bytes = self._link.received_from[host] - self._counted.get(host, 0)
        self._counted[host] = self._link.received_from[host]
        if not is_slow(exchange):
            return None
        seconds = exchange.elapsed_ms / 1000 + own_bytes / (self._link.capacity or math.inf)
        traffic = self._link.traffic(seconds)
        has_trickled = self._link.trickled_at.get(host, -math.inf) > trio.current_time() - seconds
        if traffic.received - own_bytes >= MIN_OTHER_BYTES and (traffic.is_late or has_trickled):
            return Delay(exchange, traffic.rate, came_at_once=own_bytes >= LARGE_BYTES and not has_trickled)
        return None

    def note_narrow_link(self, capacity: float) -> None:
        self._link.capacity = capacity
        self.most_hosts = FIRST_HOSTS_ON_A_NARROW_LINK

    def adjust(self, hosts: int) -> None:
        """On a narrow link, seek the most hosts whose replies are not late. Call it several times a second."""
        if self._link.capacity is None or trio.current_time() < self._next_adjustment:
            return
        self._next_adjustment = trio.current_time() + WINDOW_SECONDS
        traffic = self._link.traffic(WINDOW_SECONDS)
        if traffic.is_late and traffic.rate > FULL_SHARE * self._link.capacity:
            self.most_hosts = max(1, math.floor(DECREASE * self.most_hosts))
        elif hosts >= self.most_hosts:
            self.most_hosts = math.ceil(INCREASE * self.most_hosts)


def is_slow(exchange: Exchange) -> bool:
    """Whether a verdict may blame the server for the time that this took."""
    return exchange.fault is Fault.TIMEOUT or (exchange.probe in _LIST_PROBES and exchange.elapsed_ms >= SLOW_LIST_MS)


def _speed(exchange: Exchange) -> float:
    """A reply's bytes a second. Its head counts as one byte."""
    return 1000 * (1 + reply_bytes(exchange)) / max(exchange.elapsed_ms, 1.0)
