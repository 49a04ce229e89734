"""OAuth discovery behind a wall: where the documents are, and what they say."""

from collections.abc import Sequence
from dataclasses import dataclass

from checks.access import http_hints
from checks.access.classify import REASONS, Access
from checks.observation.transcript import Exchange, Fault
from checks.parse.jsontext import Json, as_list, as_object
from checks.parse.url import Url, parse_url
from checks.util.cached import cached_property

RESOURCE_PATH = "/.well-known/oauth-protected-resource"
OAUTH_PATH = "/.well-known/oauth-authorization-server"
OPENID_PATH = "/.well-known/openid-configuration"
MAX_POINTERS = 2
MAX_RESOURCES = 100


def challenge_values(wall: Exchange, name: str) -> list[str]:
    return [value for challenge in http_hints.challenges(wall) for value in challenge.values(name)]


def resource_locations(wall: Exchange) -> list[str]:
    """The URLs at which to look for protected resource metadata, in order."""
    url = parse_url(wall.url)
    if url is None:
        return []
    pointers = [url.join(pointer) for pointer in challenge_values(wall, "resource_metadata") if pointer]
    # RFC 9728 section 3.1 keeps the slash that ends a path. Many servers drop it, so that is tried next.
    paths = ["" if url.path == "/" else url.path, url.path.rstrip("/"), ""]
    well_known = [url.origin + RESOURCE_PATH + path for path in paths]
    return list(dict.fromkeys([*map(str, filter(None, pointers[:MAX_POINTERS])), *well_known]))


def issuer_locations(issuer: Url) -> list[str]:
    """The URLs at which to look for an issuer's metadata, in order."""
    origin = issuer.origin
    path = issuer.path.rstrip("/")
    return list(dict.fromkeys([origin + OAUTH_PATH + path, origin + OPENID_PATH + path, origin + path + OPENID_PATH]))


def resource_document(exchange: Exchange) -> Json | None:
    """The reply's protected resource metadata, if it has any."""
    return _document(exchange, ("resource", "authorization_servers"))


def issuer_document(exchange: Exchange) -> Json | None:
    """The reply's authorization server metadata, if it has any."""
    return _document(exchange, ("issuer", "authorization_endpoint", "token_endpoint"))


def _document(exchange: Exchange, keys: tuple[str, ...]) -> Json | None:
    """The reply's JSON object, if it was served and has one of these keys."""
    document = as_object(exchange.reply.document)
    return document if exchange.accepted and any(key in document for key in keys) else None


def first_issuer(resource: Json) -> str | None:
    return next((item for item in as_list(resource.get("authorization_servers")) if isinstance(item, str)), None)


def was_withheld(lookup: Exchange) -> bool:
    """Whether something on our side, such as the address guard, kept us from asking."""
    return lookup.fault in REASONS and REASONS[lookup.fault].access is Access.NOT_PROBED and lookup.status is None


def is_unsettled(lookups: Sequence[Exchange]) -> bool:
    """Whether a document that was not found might exist all the same. A dead pointer is settled."""

    def is_dead(lookup: Exchange) -> bool:
        if lookup.fault is Fault.ADDRESS_REFUSED:  # an issuer may be private on purpose; a public server's pointer not
            return lookup.probe == "prm"
        return lookup.fault in (Fault.DNS, Fault.REFUSED, Fault.TLS, Fault.REDIRECT_LOOP, Fault.BAD_REDIRECT)

    latest = {exchange.url: exchange for exchange in lookups}.values()
    return any(http_hints.is_unmeasured(exchange) and not is_dead(exchange) for exchange in latest)


@dataclass(frozen=True)
class OAuthDiscovery:
    """What the lookups behind one wall found."""

    url: str
    wall: Exchange
    resource_lookups: Sequence[Exchange]
    issuer_lookups: Sequence[Exchange]

    @cached_property
    def pointers(self) -> list[str]:
        return challenge_values(self.wall, "resource_metadata")

    @cached_property
    def resource_reply(self) -> Exchange | None:
        return next((e for e in self.resource_lookups if resource_document(e) is not None), None)

    @cached_property
    def issuer_reply(self) -> Exchange | None:
        return next((e for e in reversed(self.issuer_lookups) if issuer_document(e) is not None), None)

    @property
    def resource(self) -> Json:
        return as_object(self.resource_reply.reply.document) if self.resource_reply else {}

    @property
    def issuer(self) -> Json:
        return as_object(self.issuer_reply.reply.document) if self.issuer_reply else {}

    @property
    def uses_oauth(self) -> bool:
        return bool(self.pointers or self.resource_reply or self.issuer_reply)

    @property
    def resource_found(self) -> bool | None:
        """Whether there is resource metadata, or None if the lookups leave that open."""
        if self.resource_reply:
            return True
        return None if not self.resource_lookups or is_unsettled(self.resource_lookups) else False

    @property
    def grants_codes(self) -> bool:
        """Whether the issuer has the authorization-code grant, which is RFC 8414's default."""
        grants = self.issuer.get("grant_types_supported")
        if isinstance(grants, list):
            return "authorization_code" in grants
        responses = self.issuer.get("response_types_supported")
        return not isinstance(responses, list) or any("code" in str(kind).split() for kind in responses)

    @cached_property
    def resource_match(self) -> str | None:
        """How `resource` relates to the endpoint. Of an array, which it must not be, the closest member counts."""
        named = self.resource.get("resource")
        members = named[:MAX_RESOURCES] if isinstance(named, list) else [named]
        matches = {self._match(member) for member in members if isinstance(member, str)}
        return next((match for match in ("exact", "slash_only", "origin_only", "foreign") if match in matches), None)

    def _match(self, resource: str) -> str:
        named = parse_url(resource)
        ours = [url for text in (self.url, self.wall.url) if (url := parse_url(text))]
        paths = [url.path for url in ours if named and url.origin == named.origin]
        if named is None or not paths:
            return "foreign"
        if named.path in paths:
            return "exact"
        if named.path.rstrip("/") in [path.rstrip("/") for path in paths]:
            return "slash_only"
        return "origin_only" if named.path == "/" else "foreign"
