"""Full-depth probes that both eras share. Only a server's owner sends these."""

import re
from collections.abc import Iterator
from dataclasses import replace

from checks.observation.observe import Observation
from checks.observation.paged_list import MAIN_LISTS, PROMPTS, RESOURCES, TEMPLATES, TOOLS
from checks.observation.transcript import Request, Transport, Until
from checks.parse.jsontext import Json, as_list, as_object
from checks.parse.url import Url, parse_url
from checks.plan import probes
from checks.plan.calls import call_tools
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.plan.session_keeper import SessionKeeper

_BINARY = re.compile(r"(?:image|audio|video|font)/|application/(?:octet-stream|pdf|zip)")
_VARIABLE = re.compile(r"\{\W?(\w+)")


def examine_fully(keeper: SessionKeeper, seen: Observation, control: Request) -> Steps[None]:
    """Send the full-depth probes of both eras. `control` is a valid request, which several of them vary."""
    dialogue = keeper.dialogue
    requests = [
        *_message_requests(dialogue, seen, control),
        *_feature_requests(dialogue, seen),
        *_prompt_requests(dialogue, seen),
    ]
    if dialogue.is_http and seen.greeting and (url := parse_url(seen.greeting.url)):
        requests += _http_requests(dialogue, control, url)
    for request in requests:
        yield from keeper.send(request)
    yield from call_tools(keeper, seen)


def end_input(dialogue: Dialogue) -> Steps[None]:
    """Close a stdio server's input, to see whether it exits."""
    if dialogue.is_full and not dialogue.is_http:
        yield from dialogue.send(Request("end-input", via=dialogue.via))


def _message_requests(dialogue: Dialogue, seen: Observation, control: Request) -> Iterator[Request]:
    yield replace(dialogue.request("notify", probes.UNKNOWN_NOTIFICATION), until=Until.QUIET)
    if not (dialogue.is_modern and dialogue.is_http):
        cancel = dialogue.legacy(
            "stale-cancel", "notifications/cancelled", {"requestId": probes.INVENTED + "no-such-id"}
        )
        yield replace(cancel, until=Until.QUIET)
    yield replace(control, probe="string-id", message=as_object(control.message) | {"id": probes.INVENTED})
    if seen.control_list:
        token = {"_meta": {"progressToken": probes.INVENTED + "progress"}}
        yield dialogue.request("progress", seen.control_list.kind.method, token)


def _feature_requests(dialogue: Dialogue, seen: Observation) -> Iterator[Request]:
    for kind in MAIN_LISTS:
        if kind is not TOOLS and not seen.declares(kind.capability):
            yield dialogue.request("undeclared", kind.method)
    resources = [each for _, each in seen.listings[RESOURCES].objects if isinstance(each.get("uri"), str)]
    binary = [each for each in resources[1:] if _BINARY.match(str(each.get("mimeType")))]
    for resource in resources[:1] + binary[:1]:
        yield dialogue.request("read", "resources/read", {"uri": resource["uri"]})
    if seen.declares("tools"):
        yield dialogue.request("ghost-tool", "tools/call", {"name": probes.UNKNOWN_NAME, "arguments": {}})
        yield dialogue.request("nameless-call", "tools/call", {"arguments": {}})
    if seen.declares("prompts"):
        yield dialogue.request("ghost-prompt", "prompts/get", {"name": probes.UNKNOWN_NAME})
        if seen.declares("completions"):
            reference = {"type": "ref/prompt", "name": probes.UNKNOWN_NAME}
            params = {"ref": reference, "argument": {"name": "topic", "value": ""}}
            yield dialogue.request("ghost-completion", "completion/complete", params)
    for probe in dialogue.scope.own_probes:
        yield with_headers(dialogue.request(probe.name, probe.method, probe.params or None), probe.headers)


def _arguments(prompt: Json, *, required: bool = False) -> list[str]:
    named = [each for each in map(as_object, as_list(prompt.get("arguments"))) if isinstance(each.get("name"), str)]
    return [each["name"] for each in named if not required or each.get("required") is True]


def _prompt_requests(dialogue: Dialogue, seen: Observation) -> Iterator[Request]:
    prompts = [each for _, each in seen.listings[PROMPTS].objects if isinstance(each.get("name"), str)]
    prompts.sort(key=lambda prompt: len(_arguments(prompt, required=True)))
    if prompts:
        simplest = prompts[0]
        arguments = dict.fromkeys(_arguments(simplest, required=True), probes.INVENTED + "value")
        yield dialogue.request("prompt", "prompts/get", {"name": simplest["name"], "arguments": arguments})
        if _arguments(prompts[-1], required=True):
            yield dialogue.request("bare-prompt", "prompts/get", {"name": prompts[-1]["name"], "arguments": {}})
    if completable := _first_completable(seen, prompts):
        reference, name = completable
        params = {"ref": reference, "argument": {"name": name, "value": ""}}
        yield dialogue.request("complete", "completion/complete", params)
        if seen.declares("completions"):
            yield dialogue.request("bare-completion", "completion/complete", {"ref": reference})


def _first_completable(seen: Observation, prompts: list[Json]) -> tuple[Json, str] | None:
    """A reference to the first prompt or template that has an argument, and that argument's name."""
    for prompt in prompts:
        if names := _arguments(prompt):
            return {"type": "ref/prompt", "name": prompt["name"]}, names[0]
    for _, template in seen.listings[TEMPLATES].objects:
        uri = str(template.get("uriTemplate"))
        if variable := _VARIABLE.search(uri):
            return {"type": "ref/resource", "uri": uri}, variable[1]
    return None


def _http_requests(dialogue: Dialogue, control: Request, url: Url) -> Iterator[Request]:
    def varied(probe: str, header: str, value: str) -> Request:
        return with_headers(replace(control, probe=probe), {header: value})

    if dialogue.via is Transport.STREAMABLE_HTTP:  # no rule reads these on HTTP+SSE, where they can end the session
        yield replace(control, probe="bad-json", malformed=True)
        yield varied("text-plain", "Content-Type", "text/plain")
    yield varied("origin-null", "Origin", "null")
    yield varied("origin-same", "Origin", dialogue.scope.own_origin or url.origin)
    if url.is_loopback:
        yield varied("foreign-host", "Host", probes.FOREIGN_HOST)
    preflight = {"Origin": probes.FOREIGN_ORIGIN, "Access-Control-Request-Method": "POST"}
    yield Request("preflight", verb="OPTIONS", headers=preflight, until=Until.HEAD, anonymous=True)
