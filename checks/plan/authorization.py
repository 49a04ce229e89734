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


def examine_wall(talk: Dialogue) -> Steps[None]:
    if not talk.is_http:
        return
    seen = talk.observe()
    if talk.is_full and talk.scope.has_credentials and seen.is_open:
        yield from talk.send(_opening_request(talk, seen, "no-token"))
        seen = talk.observe()
    wall = seen.wall
    if wall is None or wall.status == 402:
        return
    resource = yield from _first_document(talk, "prm", oauth.resource_locations(wall), oauth.resource_document)
    if resource is not None and (issuer := parse_url(oauth.first_issuer(resource) or "")):
        yield from _first_document(talk, "as", oauth.issuer_locations(issuer), oauth.issuer_document)
    elif resource is None and (url := parse_url(wall.url)):
        # Under 2025-03-26 the server's own origin is its authorization server.
        yield from _first_document(talk, "as", [url.origin + oauth.OAUTH_PATH], oauth.issuer_document)
    if talk.is_full:
        token = {"Authorization": f"Bearer {probes.INVENTED}no-such-token"}
        yield from talk.send(with_headers(_again(wall), token))


def _opening_request(talk: Dialogue, seen: Observation, probe: str) -> Request:
    if seen.transport is Transport.HTTP_SSE:
        request = talk.stream_request(probe, Until.HEAD)
    elif seen.control and seen.control.method and seen.is_modern:
        request = talk.modern(probe, seen.control.method)
    else:
        request = talk.initialize_request(probe)
    return replace(request, anonymous=True)


def _again(wall: Exchange) -> Request:
    until = Until.HEAD if wall.verb == "GET" else Until.ANSWER
    return Request("bad-token", wall.sent, wall.sent_headers, wall.verb, wall.via, until=until, anonymous=True)


def _first_document(
    talk: Dialogue, probe: str, locations: list[str], read: Callable[[Exchange], Json | None]
) -> Steps[Json | None]:
    for location in locations:
        lookup = Request(probe, verb="GET", document_url=location, until=Until.HEAD, anonymous=True)
        if (document := read((yield from talk.send(lookup)))) is not None:
            return document
    return None
