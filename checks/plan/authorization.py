"""Lookups behind a wall: all that can be learned there without credentials."""

from collections.abc import Callable
from dataclasses import replace

from checks.access import oauth
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange, Request, Transport, Until
from checks.parse.jsontext import Json
from checks.parse.url import parse_url
from checks.plan import probes
from checks.plan.dialogue import Dialogue, Steps, with_headers


def examine_wall(dialogue: Dialogue) -> Steps[None]:
    """Look up the OAuth metadata of a server that asks for credentials. At full depth, try a bad token too."""
    if not dialogue.is_http:
        return
    seen = dialogue.observe()
    if dialogue.is_full and dialogue.scope.has_credentials and seen.is_open:
        yield from dialogue.send(_opening_request(dialogue, seen, "no-token"))
        seen = dialogue.observe()
    wall = seen.wall
    if wall is None or wall.status == 402:
        return
    resource = yield from _first_document(dialogue, "prm", oauth.resource_locations(wall), oauth.resource_document)
    if resource is not None and (issuer := parse_url(oauth.first_issuer(resource) or "")):
        yield from _first_document(dialogue, "as", oauth.issuer_locations(issuer), oauth.issuer_document)
    elif resource is None and (url := parse_url(wall.url)):
        # Under 2025-03-26 the server's own origin is its authorization server.
        yield from _first_document(dialogue, "as", [url.origin + oauth.OAUTH_PATH], oauth.issuer_document)
    if dialogue.is_full:
        token = {"Authorization": f"Bearer {probes.INVENTED}no-such-token"}
        yield from dialogue.send(with_headers(_bad_token_request(wall), token))


def _opening_request(dialogue: Dialogue, seen: Observation, probe: str) -> Request:
    """A valid request for this server, without the owner's credentials."""
    if seen.transport is Transport.HTTP_SSE:
        request = dialogue.stream_request(probe, Until.HEAD)
    elif seen.control and seen.control.method and seen.is_modern:
        request = dialogue.modern(probe, seen.control.method)
    else:
        request = dialogue.initialize_request(probe)
    return replace(request, anonymous=True)


def _bad_token_request(wall: Exchange) -> Request:
    """The request that met the wall, as the probe `bad-token`."""
    until = Until.HEAD if wall.verb == "GET" else Until.ANSWER
    return Request("bad-token", wall.sent, wall.sent_headers, wall.verb, wall.via, until=until, anonymous=True)


def _first_document(
    dialogue: Dialogue, probe: str, locations: list[str], read: Callable[[Exchange], Json | None]
) -> Steps[Json | None]:
    """Ask each location in turn, and return the first document that `read` accepts."""
    for location in locations:
        lookup = Request(probe, verb="GET", document_url=location, until=Until.HEAD, anonymous=True)
        exchange = yield from dialogue.send(lookup)
        if (document := read(exchange)) is not None:
            return document
    return None
