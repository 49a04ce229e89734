"""A visit that is not yet saved, and what the diagnosis knows of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from checks.access import http_hints
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange, Fault, reply_bytes
from checks.parse.url import parse_url
from checks.plan.probes import METADATA_PROBES
from scanner.crawl.diagnosis.congestion import Delay
from scanner.crawl.jobs import PlannedVisit
from scanner.formats.listings import Target
from scanner.formats.visits import Visit

MAX_REPEATS = 4  # of one visit, for trouble of ours
MAX_UNCONFIRMED_REPEATS = 2  # where no control host has failed


@dataclass(eq=False)
class PendingVisit:
    """A visit, from its start until it is saved, repeated or dropped."""

    planned: PlannedVisit
    started: float  # on trio's clock, like every time here
    ended: float = 0.0
    visit: Visit = field(init=False)  # once it has ended
    seen: Observation = field(init=False)
    opening: Exchange | None = None  # the reply to its first request, which is all that can be asked again alone
    open_symptoms: int = 0
    had_symptoms: bool = False
    reached_server: bool = False  # some reply can only have come from an MCP server
    is_discarded: bool = False  # because of trouble of ours, perhaps while it was still under way
    delay: Delay | None = None  # its first slow reply for which our link may be to blame

    @property
    def target(self) -> Target:
        return self.planned.target

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return self.visit.transcript.exchanges

    @cached_property
    def size(self) -> int:
        return sum(reply_bytes(exchange) for exchange in self.exchanges)

    @cached_property
    def unresolved(self) -> set[str]:
        """The names whose lookup failed: its own, a redirect's or an issuer's."""
        urls = (parse_url(exchange.url) for exchange in self.exchanges if exchange.fault is Fault.DNS)
        return {url.host for url in urls if url}

    @cached_property
    def is_refused(self) -> bool:
        return was_refused(self.seen)

    @property
    def was_silent(self) -> bool:
        return not any(exchange.status for exchange in self.exchanges)

    @property
    def may_repeat_unconfirmed(self) -> bool:
        """Whether it may be repeated for trouble of ours that no control host confirms."""
        return self.planned.repeats < MAX_UNCONFIRMED_REPEATS

    @property
    def repetition(self) -> PlannedVisit:
        """The same visit again, which uses up no attempt."""
        return replace(self.planned, earlier_requests=self.visit.requests, repeats=self.planned.repeats + 1)


class Crawl(Protocol):
    """What the diagnosis needs of the crawler. A visit that is neither accepted nor repeated ends as `not_probed`."""

    @property
    def is_visiting(self) -> bool: ...
    def accept(self, pending: PendingVisit) -> None: ...
    def repeat(self, pending: PendingVisit) -> None: ...
    def try_next_host(self) -> None: ...
    def take_from_queue(self, target: Target) -> PlannedVisit | None: ...
    async def visit(self, planned: PlannedVisit) -> PendingVisit: ...


def was_refused(seen: Observation) -> bool:
    """Whether a visit was banned or throttled, from its start or in the end."""
    if seen.reason in ("bot_filter", "rate_limited"):
        return True
    probes = [each for each in seen.transcript.exchanges if each.probe not in ("delete", "origin", *METADATA_PROBES)]
    if not probes:
        return False
    return http_hints.is_throttled(probes[-1]) or http_hints.is_firewall(probes[-1])
