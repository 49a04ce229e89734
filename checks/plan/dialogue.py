"""How a request is built in each era, and the steps that both eras share."""

import base64
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from checks.access import http_hints, openings
from checks.limits import MAX_LIST_ITEMS, MAX_LIST_PAGES
from checks.observation.observe import Observation
from checks.observation.paged_list import ListKind, PagedList
from checks.observation.transcript import Depth, Exchange, Request, Transcript, Transport, Until
from checks.parse.jsontext import Json, as_object
from checks.plan.fragile import FRAGILE
from checks.plan.probes import INVENTED, ORDINARY
from checks.plan.scope import Scope
from checks.protocol import spec
from checks.protocol.revisions import LEGACY_REVISIONS, OPENING, R2025_06
from checks.version import NAME, VERSION

T = TypeVar("T")
Steps = Generator[Request, Exchange, T]

CLIENT_INFO = {"name": NAME, "version": VERSION}
NAMED_METHODS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def encode_header(value: str, *, always: bool = False) -> str:
    """A value for a mirrored header: as it is if that is safe, and otherwise in Base64."""
    plain = value.isascii() and value.isprintable() and value == value.strip() and not value.startswith("=?base64?")
    if plain and not always:
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="


def with_headers(request: Request, changes: Mapping[str, str | None]) -> Request:
    """The same request with headers set, or removed where the value is None."""
    headers = {name: value for name, value in {**request.headers, **changes}.items() if value is not None}
    return replace(request, headers=headers)


class Dialogue:
    """The state of one visit's conversation."""

    def __init__(self, url: str, scope: Scope) -> None:
        self.url = url
        self.scope = scope
        self.via = scope.via
        self.exchanges: list[Exchange] = []
        self.is_modern = True
        self.revision = OPENING  # of modern requests
        self.legacy_headers: dict[str, str] = {}  # the session and the agreed version
        self._offer = LEGACY_REVISIONS[-1]
        self._last_id = 0
        self._may_reinitialize = True

    @property
    def is_full(self) -> bool:
        return self.scope.depth is Depth.FULL

    @property
    def is_http(self) -> bool:
        return self.via is not Transport.STDIO

    def last(self, probe: str) -> Exchange | None:
        return next((exchange for exchange in reversed(self.exchanges) if exchange.probe == probe), None)

    def has_sent(self, probe: str) -> bool:
        return self.last(probe) is not None

    def withholds(self, probe: str) -> bool:
        """Whether the server is spared this probe, given its replies so far."""
        return probe not in ORDINARY and probe in self.scope.withheld(self.exchanges)

    def observe(self) -> Observation:
        return Observation(Transcript(self.url, self.scope.depth, tuple(self.exchanges)))

    def send(self, request: Request) -> Steps[Exchange]:
        """Number a request, send it and record the exchange. A withheld one gets an exchange with `requests=0`."""
        if request.probe in self.scope.omitted or self.withholds(request.probe) or self._comes_too_early(request):
            return Exchange(request.probe, requests=0)
        if request.message is not None and "id" in request.message:
            self._last_id += 1
            id_ = f"{INVENTED}{self._last_id}" if isinstance(request.message["id"], str) else self._last_id
            request = replace(request, message=request.message | {"id": id_})
        exchange = yield request
        self.exchanges.append(exchange)
        return exchange

    def _comes_too_early(self, request: Request) -> bool:
        """Whether the request would enter a fragile server's session before `initialized`, which can crash it."""
        session = request.headers.get(spec.SESSION_HEADER)
        if session is None or request.probe == "initialized":
            return False
        sent = (exchange for exchange in self.exchanges if exchange.probe == "initialized" and exchange.accepted)
        if any(exchange.sent_headers.get(spec.SESSION_HEADER) == session for exchange in sent):
            return False
        return not self.scope.allow_risky_probes and any(stack.sign(self.exchanges) for stack in FRAGILE)

    def modern(self, probe: str, method: str, params: Json | None = None, **meta: Any) -> Request:
        """A modern request. Keywords set `_meta` fields, or remove them with None."""
        fields = {"protocolVersion": self.revision, "clientInfo": CLIENT_INFO, "clientCapabilities": {}} | meta
        params = params or {}
        envelope = {spec.META + key: value for key, value in fields.items() if value is not None}
        headers = {spec.VERSION_HEADER: self.revision, "Mcp-Method": method}
        name = params.get(NAMED_METHODS[method]) if method in NAMED_METHODS else None
        if isinstance(name, str):
            headers["Mcp-Name"] = encode_header(name)
        message = _message(method, params | {"_meta": envelope | as_object(params.get("_meta"))})
        return Request(probe, message, headers, via=self.via)

    def legacy(self, probe: str, method: str, params: Json | None = None) -> Request:
        """A legacy request, in the current session."""
        return Request(probe, _message(method, params), dict(self.legacy_headers), via=self.via)

    def request(self, probe: str, method: str, params: Json | None = None) -> Request:
        """A request in the era that the visit is in."""
        return self.modern(probe, method, params) if self.is_modern else self.legacy(probe, method, params)

    def stream_request(self, probe: str, until: Until) -> Request:
        return Request(probe, verb="GET", headers={"Accept": "text/event-stream"}, until=until)

    def initialize_request(self, probe: str, version: str | None = None) -> Request:
        capabilities: Json = {trigger.kind: {} for trigger in self.scope.triggers}
        params = {"protocolVersion": version or self._offer, "capabilities": capabilities, "clientInfo": CLIENT_INFO}
        return Request(probe, _message("initialize", params), via=self.via)

    def send_valid(self, request: Request) -> Steps[Exchange]:
        """Send a valid request. A session that another replica does not know is started again, once."""
        exchange = yield from self.send(request)
        lost = exchange.status == 404 and exchange.code != spec.METHOD_NOT_FOUND
        if lost and spec.SESSION_HEADER in request.headers and not self.is_modern and self._may_reinitialize:
            self._may_reinitialize = False
            handshake = yield from self.initialize()
            if openings.shows_handshake(handshake):
                if request.probe != "initialized":
                    yield from self.send(self.legacy("initialized", "notifications/initialized"))
                exchange = yield from self.send(with_headers(request, self.legacy_headers))
        return exchange

    def initialize(self, *, fresh: bool = False) -> Steps[Exchange]:
        """Send `initialize`, and negotiate a version."""
        exchange = yield from self.send(replace(self.initialize_request("initialize"), fresh=fresh))
        return (yield from self.negotiate(exchange))

    def negotiate(self, exchange: Exchange) -> Steps[Exchange]:
        """Go on from a reply to `initialize`: offer older versions while ours is refused, and take up the session."""
        for _ in LEGACY_REVISIONS:
            if (older := self._older_offer(exchange)) is None:
                break
            self._offer = older
            exchange = yield from self.send(self.initialize_request("initialize"))
        if openings.shows_handshake(exchange) and self.is_http:
            self.legacy_headers = session_headers(exchange)
        return exchange

    def _older_offer(self, refusal: Exchange) -> str | None:
        """The version to offer next, if it was ours that `initialize` refused."""
        if refusal.result is not None or openings.shows_modern(refusal) or http_hints.is_throttled(refusal):
            return None
        if listed := openings.offered_versions(refusal):
            return max((version for version in listed if version < self._offer), default=None)
        is_bare = refusal.code == spec.INVALID_PARAMS and not http_hints.wants_credentials(refusal)
        if not (openings.refuses_version(refusal) or is_bare):
            return None
        named = [revision for revision in openings.named_revisions(refusal) if revision < self._offer]
        if not named and any(map(openings.shows_modern, self.exchanges)):  # it may just have no older era
            return None
        candidates = named or [revision for revision in LEGACY_REVISIONS if revision < self._offer]
        return max(candidates, default=None)

    def offer_newer_version(self, handshake: Exchange) -> Steps[None]:
        """Offer a version that the server named in refusing discover, if it is newer than the one agreed on."""
        agreed = as_object(handshake.result).get("protocolVersion")
        refusal = self.last("discover")
        if refusal is None or not spec.is_version(agreed):
            return
        if newer := [revision for revision in openings.named_revisions(refusal) if agreed < revision < self._offer]:
            self._offer = newer[-1]
            again = yield from self.send(self.initialize_request("initialize"))
            if openings.shows_handshake(again):
                self.legacy_headers = session_headers(again)

    def read_list(self, kind: ListKind, *, first_page_only: bool = False) -> Steps[PagedList]:
        """Read a list page by page, within the limits."""
        listing = PagedList(kind)
        for _ in range(1 if first_page_only else MAX_LIST_PAGES):
            params = None if listing.cursor is None else {"cursor": listing.cursor}
            page = yield from self.send_valid(self.request(kind.probe, kind.method, params))
            listing.add(page)
            if page.result is None or listing.cursor is None or listing.size >= MAX_LIST_ITEMS:
                break
        return listing


def session_headers(exchange: Exchange) -> dict[str, str]:
    """The headers that continue, or end, what this reply started: the agreed version or none."""
    agreed = as_object(exchange.result).get("protocolVersion") if exchange.method == "initialize" else None
    headers = {spec.VERSION_HEADER: agreed} if spec.is_version(agreed) else {}
    if exchange.via is Transport.HTTP_SSE:  # its session is in the message URL
        return headers if headers.get(spec.VERSION_HEADER, "") >= R2025_06 else {}
    if exchange.session:
        headers[spec.SESSION_HEADER] = exchange.session
    return headers


def _message(method: str, params: Json | None) -> Json:
    message: Json = {"jsonrpc": "2.0"}
    if not method.startswith("notifications/"):
        message["id"] = 0  # `Dialogue.send` gives it its number
    message["method"] = method
    if params is not None:
        message["params"] = params
    return message
