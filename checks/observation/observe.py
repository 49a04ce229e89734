"""The one classifier: everything that the plan, the rules and the tables know about an endpoint."""

from collections import defaultdict
from collections.abc import Callable

from checks.access import http_hints, openings
from checks.access.classify import REASONS, Access, Answerer, closed_by, wall_reason
from checks.access.oauth import OAuthDiscovery
from checks.observation.harm import Harm, find_harm
from checks.observation.paged_list import LISTS, MAIN_LISTS, TOOLS, ListKind, PagedList
from checks.observation.transcript import Exchange, Transcript, Transport, result_of
from checks.parse.jsontext import Json, as_object
from checks.protocol import spec
from checks.protocol.revisions import FIRST_MODERN, HEADLINE, MODERN_REVISIONS, OPENING, R2025_11, Era, revision_of
from checks.tools.definition import Definition, Tool
from checks.util.cached import cached_property

# These speak to the other era on purpose, or are no well-formed MCP request at all.
_NOT_MODERN = frozenset({"initialize", "no-version-header", "old-version-header", "no-meta"})
_NOT_LEGACY = frozenset({"discover", "bad-version-header", "no-session", "after-delete"})
_NOT_MCP = frozenset({"bad-json", "text-plain", "no-token", "bad-token"})
_NOT_JUDGED = frozenset({"modern-list", "recheck"})  # they only steer the visit
_HTTP_LAYER = frozenset({401, 402, 403, 405, 406, 413, 415, 421})
_UNDERSTOOD = (spec.HEADER_MISMATCH, spec.MISSING_CAPABILITY)  # refusals in a version that the server speaks


class NotProbed(Exception):
    """A rule needs a probe that was not sent."""


def _without_false_start(exchanges: tuple[Exchange, ...]) -> tuple[Exchange, ...]:
    """The exchanges without an HTTP+SSE endpoint's failed start over Streamable HTTP.

    Some such endpoints pass `initialize` by POST too, and nothing else. Those POSTs say nothing about them.
    """
    sse = Transport.HTTP_SSE
    if not any(openings.shows_handshake(e) for e in exchanges if e.via is sse):
        return exchanges
    start = next(place for place, e in enumerate(exchanges) if e.via is sse) - 1  # its GET
    return tuple(e for place, e in enumerate(exchanges) if place >= start or e.probe in openings.OPENING_PROBES)


class Observation:
    """What a transcript shows about a server. Rules are functions of this.

    A visit may speak several modern revisions. An observation reads one of them: that of the last discover,
    unless `aim` names another whose readiness is in question.
    """

    def __init__(
        self, transcript: Transcript, aim: str | None = None, define: Callable[[Json], Definition] = Definition
    ) -> None:
        self.transcript = transcript
        self._aim = aim
        self._define = define
        discovers = [exchange for exchange in transcript.exchanges if exchange.probe == "discover"]
        last_asked = discovers[-1].sent_version if discovers else None
        self._spoken = aim or last_asked or OPENING
        other_revisions = set(MODERN_REVISIONS) - {self._spoken}
        self.exchanges = list(_without_false_start(transcript.exchanges))
        if other_revisions:
            self.exchanges = [e for e in self.exchanges if e.sent_version not in other_revisions]
        if aim and not any(openings.offered_versions(e) and e.result for e in self.exchanges):
            # A discover in any revision lists every version.
            self.exchanges += [e for e in discovers if e.sent_version in other_revisions]
        self.places = {id(exchange): place for place, exchange in enumerate(transcript.exchanges)}
        self._by_probe: dict[str, list[Exchange]] = defaultdict(list)
        for exchange in self.exchanges:
            self._by_probe[exchange.probe].append(exchange)

    def all(self, *probes: str) -> list[Exchange]:
        """Every exchange of these probes, one probe after another."""
        found: list[Exchange] = []
        for probe in probes:
            found += self._by_probe.get(probe, ())
        return found

    def last(self, probe: str) -> Exchange | None:
        sent = self._by_probe.get(probe)
        return sent[-1] if sent else None

    def need(self, probe: str) -> Exchange:
        """The last reply to a probe. If none was sent, the rule's outcome is `not_probed`."""
        exchange = self.last(probe)
        if exchange is None:
            raise NotProbed(probe)
        return exchange

    # Access, era and version

    @cached_property
    def discover(self) -> Exchange | None:
        """The discover reply that lists versions, if there is one."""
        return next((e for e in self.all("discover") if e.result and openings.offered_versions(e)), None)

    @cached_property
    def handshake(self) -> Exchange | None:
        """The last `initialize` that drew a real result, if there is one."""
        return next(filter(openings.shows_handshake, reversed(self.all("initialize"))), None)

    @cached_property
    def modern_evidence(self) -> Exchange | None:
        """The reply that shows the server to be modern, if there is one."""
        own = [*self.all("discover")[::-1], *self.all("initialize")]
        first = next((exchange for exchange in self.transcript.exchanges if exchange.probe == "discover"), None)
        in_any_revision = [first] if first else []
        return next(filter(openings.shows_modern, own + in_any_revision), None)

    @cached_property
    def modern_opening(self) -> Exchange | None:
        """The last request that asked for the modern era: discover, or the list that stood in for it."""
        return self.last("discover") or self.last("modern-list")

    @cached_property
    def era_is_in_doubt(self) -> bool:
        """Whether a server that passed the handshake had no fair chance to show that it is modern too."""
        opening = self.modern_opening
        if opening and http_hints.is_throttled(opening):
            return True
        if self.transport is not Transport.STREAMABLE_HTTP:
            return False
        if opening is None:
            return True
        if not http_hints.is_broken(opening):
            return False
        # Its failure counts if it failed twice, and the server was up in between.
        first = self.places[id(self.all(opening.probe)[0])]
        last = self.places[id(opening)]
        return all(map(http_hints.is_unmeasured, self.transcript.exchanges[first:last]))

    @cached_property
    def pre_release(self) -> bool:
        """Whether the server follows a draft of the first modern revision."""
        if any(map(openings.shows_pre_release, self.all(*openings.OPENING_PROBES, "bad-version"))):
            return True
        drafted = "serverInfo" in result_of(self.discover)
        return drafted and any(exchange.code == -32001 for exchange in self.all("method-mismatch"))

    @cached_property
    def answerer(self) -> Answerer:
        """Who answered: its `speaker`, the deciding `exchange`, and the `signature` that knew it, if one did."""
        if self.transcript.skipped:
            return Answerer(self.transcript.skipped)
        greeted = self.discover or self.handshake or self.modern_evidence
        if greeted or self.pre_release:
            return Answerer("answered", greeted or self.modern_opening or self.last("initialize"))
        return closed_by(self.modern_opening, self.last("initialize"), self.last("get"))

    @cached_property
    def reason(self) -> str:
        return self.answerer.reason

    @cached_property
    def access(self) -> Access:
        return REASONS[self.reason].access

    @cached_property
    def is_open(self) -> bool:
        return self.access is Access.OPEN

    @cached_property
    def is_modern(self) -> bool:
        """Whether it is judged on the modern path, as dual-era servers are."""
        return self.is_open and self.modern_evidence is not None

    @cached_property
    def era(self) -> Era | None:
        """Which side of the 2026-07-28 change the server is on.

        - `modern`: `supportedVersions` has 2026-07-28 or later, or a refusal has a code from -32020 to -32022; and
          `initialize` is refused.
        - `dual`: the same, but `initialize` works. Only its modern side is judged.
        - `legacy`: `initialize` works, or discover lists only older versions.

        Those three codes count only under HTTP 400 or with a modern `data.supported`, since older servers were free to
        use them. If discover gets a 5xx or silence, the server is legacy only if it is still up and fails a second
        time. Otherwise it has no era.
        """

        if self.is_modern:
            return Era.DUAL if self.handshake else Era.MODERN
        if not self.is_open or not (self.handshake or self.discover):
            return None
        return None if self.era_is_in_doubt else Era.LEGACY

    @cached_property
    def transport(self) -> Transport | None:
        if self.is_open:
            return (self.modern_evidence or self.handshake or self.transcript.exchanges[0]).via
        if any(exchange.via is Transport.STDIO for exchange in self.transcript.exchanges):
            return Transport.STDIO
        announced = any(exchange.reply.announced is not None for exchange in self.all("get"))
        return Transport.HTTP_SSE if announced or self.reason == "no_endpoint_event" else None

    @cached_property
    def protocol_version(self) -> str | None:
        """The newest version in which it answered a request. One that it merely lists does not count."""
        if not self.is_open:
            return None
        spoken = [
            e.sent_version
            for e in self.transcript.exchanges
            if e.sent_version in self.offered and (e.result is not None or e.code in _UNDERSTOOD)
        ]
        if spoken:
            return max(filter(None, spoken))
        agreed = result_of(self.handshake).get("protocolVersion")
        return agreed if spec.is_version(agreed) and agreed < FIRST_MODERN else None

    @cached_property
    def revision(self) -> str | None:
        """The revision that conformance is judged by; None if it speaks none that we know."""
        if self.is_modern:
            return self._spoken if self._spoken in self.offered else None
        if self.is_open and self.handshake:
            return revision_of(self.protocol_version or R2025_11)
        return None

    @cached_property
    def offered(self) -> list[str]:
        """The versions that a modern server lists. One that lists none speaks the one that it was asked in."""
        evidence = self.modern_evidence if self.is_open else None
        if evidence is None:
            return []
        return openings.offered_versions(evidence) or [evidence.sent_version or OPENING]

    @cached_property
    def aim(self) -> str:
        """The revision that the readiness rules ask about."""
        if self._aim:
            return self._aim
        return self.revision if self.is_modern and self.revision else HEADLINE

    @cached_property
    def is_ahead(self) -> bool:
        """Whether it has moved past `aim`, and no longer lists it."""
        return self.aim not in self.offered and max(self.offered, default="") > self.aim

    @cached_property
    def harm(self) -> Harm | None:
        """The harm that the visit shows, if the server answered and then gave only errors."""
        return find_harm(self.transcript.exchanges) if self.is_open else None

    # What it says of itself

    @cached_property
    def greeting(self) -> Exchange | None:
        """The result in which the server describes itself, in the era that it is judged by."""
        return self.discover if self.is_modern else self.handshake

    @cached_property
    def declared(self) -> Json | None:
        """Its capabilities, if they are an object."""
        declared = result_of(self.greeting).get("capabilities")
        return declared if isinstance(declared, dict) else None

    @cached_property
    def capabilities(self) -> Json:
        return {} if self.declared is None else self.declared

    def declares(self, capability: str) -> bool:
        return self.capabilities.get(capability) not in (None, False)

    @cached_property
    def server_info(self) -> Json:
        results = [as_object(exchange.result) for exchange in (self.discover, self.handshake) if exchange]
        places = [as_object(result.get("_meta")).get(spec.META + "serverInfo") for result in results]
        places += [result.get("serverInfo") for result in results]
        return next((place for place in places if isinstance(place, dict)), {})

    # Lists

    @cached_property
    def listings(self) -> dict[ListKind, PagedList]:
        """Each of the four lists, as far as it was read."""
        listings = {kind: PagedList(kind) for kind in LISTS}
        for kind, listing in listings.items():
            for exchange in self._by_probe.get(kind.probe, ()):
                listing.add(exchange)
        return listings

    @cached_property
    def tools(self) -> list[Tool]:
        return [Tool(page, self._define(definition)) for page, definition in self.listings[TOOLS].objects]

    @cached_property
    def declared_lists(self) -> list[PagedList]:
        return [self.listings[kind] for kind in MAIN_LISTS if self.declares(kind.capability)]

    @cached_property
    def lists_gated(self) -> bool | None:
        """Whether any list needs credentials, or None if no list was asked for."""
        tried = [listing for listing in self.listings.values() if listing.first]
        return any(listing.gated for listing in tried) if self.is_open and tried else None

    @cached_property
    def control_list(self) -> PagedList | None:
        """The served list whose request the negative probes vary, or None.

        It is the first declared list that has a page. Without a greeting nothing is declared, so any list will do.
        """
        candidates = self.declared_lists if self.greeting else self.listings.values()
        return next((listing for listing in candidates if listing.pages), None)

    @cached_property
    def control(self) -> Exchange | None:
        """A valid modern request that was served."""
        return self.control_list.pages[0] if self.control_list else self.discover

    # Replies that every rule may read

    @cached_property
    def own_exchanges(self) -> list[Exchange]:
        """Messages of the server's own era that got past the HTTP layer."""
        foreign = _NOT_MCP | _NOT_JUDGED | (_NOT_MODERN if self.is_modern else _NOT_LEGACY)
        return [
            exchange
            for exchange in self.exchanges
            if exchange.sent is not None
            and exchange.probe not in foreign
            and exchange.via is self.transport
            and exchange.status not in _HTTP_LAYER
            and (exchange.accepted or exchange.response is not None)
            and not http_hints.is_unmeasured(exchange)
        ]

    @cached_property
    def replies(self) -> list[Exchange]:
        """Those of `own_exchanges` that are requests, and not notifications."""
        return [exchange for exchange in self.own_exchanges if exchange.request_id is not None]

    @cached_property
    def results(self) -> list[tuple[Exchange, Json]]:
        """Each of `replies` that has a result, with that result."""
        return [(exchange, exchange.result) for exchange in self.replies if exchange.result is not None]

    @cached_property
    def errors(self) -> list[tuple[Exchange, Json]]:
        """Each of `replies` that has a JSON-RPC error, with that error."""
        return [(exchange, exchange.error) for exchange in self.replies if exchange.error is not None]

    @cached_property
    def unprompted(self) -> list[tuple[Exchange, Json]]:
        """The server's own requests and notifications."""
        return [(e, message) for e in self.own_exchanges for message in e.reply.messages if "method" in message]

    @cached_property
    def meta_entries(self) -> list[tuple[Exchange, str, object]]:
        """Each key and value in the `_meta` of a result or a listed item."""
        holders = list(self.results)
        for listing in self.listings.values():
            if listing.pages:
                holders += listing.objects
        return [
            (exchange, key, value)
            for exchange, holder in holders
            if "_meta" in holder
            for key, value in as_object(holder["_meta"]).items()
        ]

    # Authorization

    @cached_property
    def wall(self) -> Exchange | None:
        """The reply that asked for credentials: to the handshake, or on an open server to a list."""
        if self.transport is Transport.STDIO:
            return None
        if self.is_open:
            anonymous = [e for e in self.all("no-token") if http_hints.wants_credentials(e)]
            gated = [e for e in self.all(*(kind.probe for kind in LISTS)) if e.status == 401]
            return next(iter(anonymous + gated), None)
        if self.access is not Access.AUTH_REQUIRED or self.reason == "client_certificate":
            return None
        tried = [*self.all("initialize")[::-1], *self.all("discover", "modern-list", "get")]
        walls = [exchange for exchange in tried if wall_reason(exchange) == self.reason]
        return next(filter(http_hints.challenges, walls), walls[0])

    @cached_property
    def oauth(self) -> OAuthDiscovery | None:
        """What the lookups behind the wall found, or None if there is no wall."""
        return OAuthDiscovery(self.transcript.url, self.wall, self.all("prm"), self.all("as")) if self.wall else None
