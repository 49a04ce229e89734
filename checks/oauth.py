"""OAuth discovery behind a wall: where the documents are, and what they say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from checks import signals
from checks.parse.jsontext import Json, as_list, as_object
from checks.parse.url import Url, parse_url
from checks.transcript import Exchange, Fault

RESOURCE_PATH = "/.well-known/oauth-protected-resource"
OAUTH_PATH = "/.well-known/oauth-authorization-server"
OPENID_PATH = "/.well-known/openid-configuration"
MAX_POINTERS = 2


def challenge_values(wall: Exchange, name: str) -> list[str]:
    return [value for challenge in signals.challenges(wall) for value in challenge.values(name)]


def resource_locations(wall: Exchange) -> list[str]:
    url = parse_url(wall.url)
    if url is None:
        return []
    pointers = [url.join(pointer) for pointer in challenge_values(wall, "resource_metadata") if pointer]
    well_known = [url.origin + RESOURCE_PATH + url.path.rstrip("/"), url.origin + RESOURCE_PATH]
    return list(dict.fromkeys([*map(str, filter(None, pointers[:MAX_POINTERS])), *well_known]))


def issuer_locations(issuer: Url) -> list[str]:
    origin, path = issuer.origin, issuer.path.rstrip("/")
    return list(dict.fromkeys([origin + OAUTH_PATH + path, origin + OPENID_PATH + path, origin + path + OPENID_PATH]))


def resource_document(exchange: Exchange) -> Json | None:
    return _document(exchange, ("resource", "authorization_servers"))


def issuer_document(exchange: Exchange) -> Json | None:
    return _document(exchange, ("issuer", "authorization_endpoint", "token_endpoint"))


def _document(exchange: Exchange, keys: tuple[str, ...]) -> Json | None:
    document = as_object(exchange.reply.document)
    return document if exchange.accepted and any(key in document for key in keys) else None


def first_issuer(resource: Json) -> str | None:
    return next((item for item in as_list(resource.get("authorization_servers")) if isinstance(item, str)), None)


def is_unsettled(lookups: Sequence[Exchange]) -> bool:
    """Whether a document that was not found might exist all the same. A dead pointer is settled."""
    dead = (Fault.DNS, Fault.REFUSED, Fault.TLS, Fault.ADDRESS_REFUSED, Fault.REDIRECT_LOOP, Fault.BAD_REDIRECT)
    latest = {exchange.url: exchange for exchange in lookups}.values()
    return any(signals.is_unmeasured(exchange) and exchange.fault not in dead for exchange in latest)


@dataclass(frozen=True)
class Discovery:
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
        if self.resource_reply:
            return True
        return None if not self.resource_lookups or is_unsettled(self.resource_lookups) else False

    @cached_property
    def resource_match(self) -> str | None:
        """How `resource` relates to the endpoint: exact, slash_only, origin_only or foreign."""
        if self.resource_reply is None:
            return None
        named = parse_url(str(self.resource.get("resource")))
        ours = [url for text in (self.url, self.wall.url) if (url := parse_url(text))]
        paths = [url.path for url in ours if named and url.origin == named.origin]
        if named is None or not paths:
            return "foreign"
        if named.path in paths:
            return "exact"
        if named.path.rstrip("/") in [path.rstrip("/") for path in paths]:
            return "slash_only"
        return "origin_only" if named.path == "/" else "foreign"
