"""The exchanges of a visit that stand for a client's own requests, read once for all clients.

A visit differs from a client's in these ways, each of which can make `works` wrong:

- We read a dual-era server's tools only in the modern era, and assume that a legacy client gets the same.
- Our request ids are numbers from 1. Some clients start at 0 or use a string.
- We return cookies, which Node.js does not, and a server may treat our User-Agent differently.
- We ask for HTTP+SSE streams uncompressed, which clients do not, and we do not record their events' names.
- Our HTTP parser is more lenient than that of Node.js, and our TLS settings differ.
- Older scans do not say whether a gzip body had several members, of which `python-1` reads one.
"""

from typing import NamedTuple

from checks.access import http_hints, openings
from checks.clients import causes, quirks, strictest
from checks.clients.outcome import Obstacle
from checks.clients.quirks import Quirk
from checks.clients.tool_limits import ToolLimit
from checks.observation.answers import lost_its_session
from checks.observation.observe import Observation
from checks.observation.paged_list import TOOLS
from checks.observation.transcript import Exchange, Transport
from checks.parse.jsontext import as_object
from checks.parse.url import parse_url
from checks.protocol import spec
from checks.protocol.revisions import R2025_11, R2026_07
from checks.util.cached import cached_property

# What every client so far asks for in each era.
OFFERED = R2025_11
DISCOVERED = R2026_07


class Step(NamedTuple):
    """An exchange, with the quirks of its reply."""

    exchange: Exchange
    quirks: list[Quirk]


def step_of(exchange: Exchange) -> Step:
    """The exchange with its quirks. An error under an error status has none, since no client reads it as an answer."""
    is_answer = exchange.result is not None or (exchange.response is not None and exchange.accepted)
    return Step(exchange, quirks.of_answer(exchange) if is_answer else [])


class Evidence:
    """What one visit shows about the steps that every client takes."""

    def __init__(self, seen: Observation) -> None:
        self.seen = seen
        self.transport = seen.transport
        self.listing = seen.listings[TOOLS]
        self._definitions = [tool.shared for tool in seen.tools]

    def _sent(self, probe: str) -> list[Exchange]:
        return [exchange for exchange in self.seen.all(probe) if exchange.via is self.transport]

    # Connecting

    @cached_property
    def route(self) -> Step | None:
        """The first request to the listed URL, if it has quirks. Our later ones went straight to where it led."""
        is_sse = self.transport is Transport.HTTP_SSE
        if is_sse:
            opening = [exchange for exchange in self.seen.all("get") if exchange.reply.announced]
        else:
            opening = [exchange for exchange in self.seen.all(*openings.OPENING_PROBES) if exchange.redirects]
        if not opening or not (listed := parse_url(self.seen.transcript.url)):
            return None
        found = list(quirks.of_route(listed, opening[0]))
        if is_sse:
            found += quirks.of_stream(listed, opening[0])
        return Step(opening[0], found) if found else None

    @cached_property
    def discover(self) -> Step | None:
        """The last try, since a discover that fails is repeated."""
        for exchange in reversed(self.seen.transcript.exchanges):
            if exchange.probe == "discover" and exchange.via is self.transport and exchange.sent_version == DISCOVERED:
                return step_of(exchange)
        return None

    @cached_property
    def string_id_failure(self) -> Step | None:
        """A modern request that failed for its string id. Only a check sends one."""
        sent = self.seen.last("string-id")
        if sent is None or sent.sent_version != DISCOVERED or http_hints.is_unmeasured(sent):
            return None
        step = step_of(sent)
        return step if sent.result is None or as_object(sent.response).get("id") != sent.request_id else None

    @cached_property
    def initialize(self) -> Step | None:
        """The answer to a client's offer. We go on to older versions, which no client does."""
        tries = [sent for sent in self._sent("initialize") if sent.params.get("protocolVersion") == OFFERED]
        if not tries:
            return None
        return step_of(next(filter(openings.shows_handshake, tries), tries[-1]))

    @cached_property
    def handshake_suits_all(self) -> bool:
        """Whether the result of `initialize` has a shape that every client accepts."""
        return self.initialize is not None and strictest.fits(
            self.initialize.exchange.result, strictest.InitializeResult
        )

    @cached_property
    def notification_obstacle(self) -> Obstacle | None:
        """What went wrong with `notifications/initialized`."""
        tries = self._sent("initialized")
        failed = [sent for sent in tries if not sent.accepted]
        if not failed:
            return None
        if len(failed) < len(tries):
            return Obstacle(causes.SESSION_LOST, failed[0]) if lost_its_session(failed[0]) else None
        last = failed[-1]
        is_certain = last.status is not None and last.status <= 500 and not http_hints.is_throttled(last)
        cause = causes.NOTIFICATION_REFUSED if is_certain and not self.seen.harm else causes.NOT_ANSWERED
        return Obstacle(cause, last, f"notifications/initialized drew {last.summary}")

    @cached_property
    def notification_stream(self) -> Exchange | None:
        """The reply to `notifications/initialized`, if it is an event stream that may never end."""
        for sent in self.seen.all("initialized")[:1]:
            if sent.media_type == quirks.EVENTS_TYPE and "content-length" not in sent.headers:
                return sent
        return None

    # The list

    @cached_property
    def pages(self) -> list[Step]:
        return [step_of(page) for page in self.listing.pages]

    @cached_property
    def tool_count(self) -> int | None:
        return self.listing.size if self.listing.served else None

    @cached_property
    def no_list(self) -> Obstacle | None:
        """Why there is no first page."""
        first = self.listing.first
        if self.listing.pages:
            return None
        if first is None:
            return Obstacle(causes.LIST_NOT_READ)
        if self.listing.gated:
            return Obstacle(causes.LIST_GATED, first)
        if self.seen.greeting and not self.seen.declares("tools") and not http_hints.is_unmeasured(first):
            return Obstacle(causes.NO_TOOL_LIST, first)
        return failure_of(first)

    @cached_property
    def lost_session(self) -> Obstacle | None:
        """The obstacle, if a request for the tools found its session gone."""
        for sent in self.seen.all(TOOLS.probe):
            if sent.status == 404 and lost_its_session(sent):
                return Obstacle(causes.SESSION_LOST, sent)
        return None

    @cached_property
    def list_suits_all(self) -> bool:
        """Whether no page has a quirk, or a shape that some client may refuse."""
        for page, found in self.pages:
            kind = strictest.ModernPage if page.sent_version else strictest.LegacyPage
            if found or not strictest.fits(page.result, kind):
                return False
        return True

    def breaches(self, limit: ToolLimit) -> list[Obstacle]:
        """An obstacle for each tool that breaks a limit, as if it cost that tool alone."""
        obstacles = []
        for place, cause, detail in limit(self._definitions):
            tool = self.seen.tools[place]
            obstacles.append(Obstacle(cause, tool.page, f"{tool.label}: {detail}", place))
        return obstacles


def failure_of(page: Exchange) -> Obstacle:
    """The obstacle for a request for a page that drew no result."""
    may_be_transient = http_hints.is_unmeasured(page) or page.code == spec.INTERNAL_ERROR
    may_come_later = page.status == 202 and page.response is None  # on a GET stream, which we did not open
    cause = causes.NOT_ANSWERED if may_be_transient or may_come_later else causes.LIST_REFUSED
    return Obstacle(cause, page, f"tools/list drew {page.summary}")
