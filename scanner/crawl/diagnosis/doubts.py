"""A visit that is not yet saved, and the exchanges that put it in doubt."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from checks.access import http_hints
from checks.access.network_path import is_alarming
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange, Fault
from checks.parse.url import parse_url
from scanner.crawl.diagnosis.congestion import Delay
from scanner.crawl.jobs import Due
from scanner.formats.listings import Target
from scanner.formats.visits import Visit


@dataclass(eq=False)
class Pending:
    """A visit, from its start until it is saved, repeated or dropped."""

    due: Due
    started: float  # on trio's clock, like every time here
    ended: float = 0.0
    visit: Visit = field(init=False)  # once it has ended
    seen: Observation = field(init=False)
    opening: Exchange | None = None  # the reply to its first request, which is all that can be asked again alone
    open_doubts: int = 0
    had_doubts: bool = False
    had_own_voice: bool = False
    is_spoilt: bool = False  # by trouble of ours, while it was under way
    delay: Delay | None = None  # its first slow reply for which our link may be to blame

    @property
    def target(self) -> Target:
        return self.due.target

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return self.visit.transcript.exchanges

    @cached_property
    def size(self) -> int:
        return sum(len(exchange.body) + sum(map(len, exchange.relayed)) for exchange in self.exchanges)

    @cached_property
    def unresolved(self) -> set[str]:
        """The names whose lookup failed: its own, a redirect's or an issuer's."""
        urls = (parse_url(exchange.url) for exchange in self.exchanges if exchange.fault is Fault.DNS)
        return {url.host for url in urls if url}

    @cached_property
    def is_turned_away(self) -> bool:
        return was_turned_away(self.seen)

    @property
    def was_silent(self) -> bool:
        return not any(exchange.status for exchange in self.exchanges)

    @property
    def next_try(self) -> Due:
        """The same visit again, which uses up no attempt."""
        return replace(self.due, earlier_requests=self.visit.requests, repeats=self.due.repeats + 1)


def was_turned_away(seen: Observation) -> bool:
    """Whether a visit was banned or throttled, from its start or in the end."""
    if seen.reason in ("bot_filter", "rate_limited"):
        return True
    probes = [each for each in seen.transcript.exchanges if each.probe not in ("delete", "prm", "as", "origin")]
    return any(http_hints.is_throttled(last) or http_hints.is_firewall(last) for last in probes[-1:])


@dataclass(eq=False, slots=True)
class Doubt:
    """An exchange that may have failed, or been answered, on our own side."""

    pending: Pending
    exchange: Exchange
    dialled: float  # when its connection was begun
    is_vouched: bool = False  # some server has since spoken in its own voice, on a connection that is no older

    @property
    def scheme(self) -> str:
        return self.exchange.url.partition(":")[0]

    @property
    def is_opening(self) -> bool:
        return self.exchange is self.pending.opening

    @property
    def is_sudden(self) -> bool:
        """Whether a server that had been answering met a request with something alarming."""
        return self.pending.had_own_voice and self.exchange.sent is not None and is_alarming(self.exchange)


FIRST_HOSTS, MOST_HOSTS = 3, 24  # that make a gathering; it doubles each time that one proves to be theirs
ENDPOINTS_A_HOST = 3
FIRST_REST_SECONDS, LONGEST_REST_SECONDS = 1.0, 30.0


@dataclass(eq=False)
class DoubtGroup:
    """The open doubts of one kind."""

    kind: str
    doubts: list[Doubt] = field(default_factory=list)
    has_gathered: bool = False  # then only an inquiry closes them: a later success may be the end of our outage
    not_before: float = 0.0
    _hosts_needed: int = FIRST_HOSTS
    _rest: float = FIRST_REST_SECONDS

    def add(self, doubt: Doubt) -> None:
        self.doubts.append(doubt)
        if not self.has_gathered and len(self.doubts) >= self._hosts_needed:
            visits = {doubt.pending for doubt in self.doubts}
            hosts = {pending.target.host for pending in visits}
            self.has_gathered = max(len(hosts), len(visits) // ENDPOINTS_A_HOST) >= self._hosts_needed

    def note_theirs(self, now: float) -> None:
        self.not_before = now + self._rest
        self._hosts_needed = min(2 * self._hosts_needed, MOST_HOSTS)
        self._rest = min(2 * self._rest, LONGEST_REST_SECONDS)
