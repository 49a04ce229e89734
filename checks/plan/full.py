"""Full-depth probes that both eras share. Only a server's owner sends these."""

from collections.abc import Iterator
from dataclasses import replace

from checks import probes
from checks.listing import MAIN_LISTS, RESOURCES, TOOLS
from checks.observe import Observation
from checks.parse.url import Url, parse_url
from checks.plan.calls import call_tools
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.transcript import Request, Until


def examine_fully(talk: Dialogue, seen: Observation, control: Request) -> Steps[None]:
    for request in _feature_requests(talk, seen):
        yield from talk.ask(request)
    if talk.is_http and seen.greeting and (url := parse_url(seen.greeting.url)):
        for request in _http_requests(talk, control, url):
            yield from talk.send(request)
    yield from call_tools(talk, seen)


def _feature_requests(talk: Dialogue, seen: Observation) -> Iterator[Request]:
    yield replace(talk.request("notify", probes.UNKNOWN_NOTIFICATION), until=Until.QUIET)
    for kind in MAIN_LISTS:
        if kind is not TOOLS and not seen.declares(kind.capability):
            yield talk.request("undeclared", kind.method)
    uris = [resource.get("uri") for _, resource in seen.listings[RESOURCES].objects]
    if uris and isinstance(uris[0], str):
        yield talk.request("read", "resources/read", {"uri": uris[0]})
    if seen.declares("tools"):
        yield talk.request("ghost-tool", "tools/call", {"name": probes.GHOST_NAME, "arguments": {}})
        yield talk.request("nameless-call", "tools/call", {"arguments": {}})
    if seen.declares("prompts"):
        yield talk.request("ghost-prompt", "prompts/get", {"name": probes.GHOST_NAME})
        if seen.declares("completions"):
            reference = {"type": "ref/prompt", "name": probes.GHOST_NAME}
            params = {"ref": reference, "argument": {"name": "topic", "value": ""}}
            yield talk.request("ghost-completion", "completion/complete", params)
    for probe in talk.scope.house_probes:
        yield with_headers(talk.request(probe.name, probe.method, probe.params or None), probe.headers)


def _http_requests(talk: Dialogue, control: Request, url: Url) -> Iterator[Request]:
    def varied(probe: str, header: str, value: str) -> Request:
        return with_headers(replace(control, probe=probe), {header: value})

    yield replace(control, probe="bad-json", malformed=True)
    yield varied("text-plain", "Content-Type", "text/plain")
    yield varied("origin-null", "Origin", "null")
    yield varied("origin-same", "Origin", talk.scope.own_origin or url.origin)
    if url.is_loopback:
        yield varied("foreign-host", "Host", probes.FOREIGN_HOST)
    preflight = {"Origin": probes.FOREIGN_ORIGIN, "Access-Control-Request-Method": "POST"}
    yield Request("preflight", verb="OPTIONS", headers=preflight, until=Until.HEAD, anonymous=True)
