"""Probes for a server that speaks a modern revision. Each negative one differs from the control in one thing."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from checks.observation.answers import may_pass
from checks.observation.observe import Observation
from checks.observation.paged_list import LISTS, MAIN_LISTS, TOOLS, ListKind, listed_names
from checks.observation.transcript import Depth, Exchange, Request, Until
from checks.parse.jsontext import as_object
from checks.plan import probes
from checks.plan.dialogue import Dialogue, Steps, encode_header, with_headers
from checks.plan.full import end_input, examine_fully
from checks.plan.keeper import Keeper
from checks.protocol import spec
from checks.protocol.revisions import MODERN_REVISIONS, R2025_11


def examine_modern(talk: Dialogue, seen: Observation) -> Steps[None]:
    shared = [revision for revision in MODERN_REVISIONS if revision in seen.offered]
    if shared and talk.revision != shared[-1]:
        talk.revision = shared[-1]
        yield from talk.send(talk.modern("discover", "server/discover"))
        seen = talk.observe()
    if seen.revision is None:  # it speaks only revisions that we do not know
        yield from _tell_dual_from_modern(talk)
        return
    yield from _read_lists(talk, seen)
    seen = talk.observe()
    method = seen.control_list.kind.method if seen.control_list else "server/discover"
    for revision in shared:  # the readiness tests of each, ending with the one that the visit goes on in
        talk.revision = revision
        if revision != shared[-1] and seen.control_list:
            yield from talk.read_list(seen.control_list.kind, first_page_only=True)
        yield from _mismatch_the_method(talk, method)
    if talk.scope.depth is Depth.QUICK:
        yield from _tell_dual_from_modern(talk)
        return
    keeper = Keeper(talk, method)
    for request in _census_requests(talk, seen, method):
        yield from keeper.send(request)
    if talk.is_full:
        for request in _full_requests(talk, seen, method):
            yield from keeper.send(request)
        yield from examine_fully(keeper, seen, talk.modern("control", method))
    if not talk.is_http:  # a process keeps to the era that it was first addressed in
        yield from keeper.send(talk.modern("relist", method))
        yield from _tell_dual_from_modern(talk)
        yield from end_input(talk)
        return
    if not (yield from _tell_dual_from_modern(talk)):
        version = {spec.VERSION_HEADER: talk.revision}
        yield from talk.send(with_headers(talk.stream_request("get", Until.HEAD), version))
        if talk.is_full:
            yield from talk.send(Request("bare-delete", verb="DELETE", headers=version))
    yield from _relist(talk, seen.control, method)
    if talk.is_full:
        yield from _relist_the_others(talk, seen)


def _mismatch_the_method(talk: Dialogue, method: str) -> Steps[None]:
    other = "prompts/list" if method == TOOLS.method else TOOLS.method
    mismatched = with_headers(talk.modern("method-mismatch", method), {"Mcp-Method": other})
    if talk.is_http and may_pass((yield from talk.send(mismatched))):  # readiness hangs on this one
        yield from talk.send(mismatched)


def _read_lists(talk: Dialogue, seen: Observation) -> Steps[None]:
    quick = talk.scope.depth is Depth.QUICK
    for kind in MAIN_LISTS if quick else LISTS:
        if seen.declares(kind.capability) or (kind is TOOLS and not (quick and seen.discover)):
            listing = yield from talk.read_list(kind, first_page_only=quick)
            if kind is TOOLS and listing.first and may_pass(listing.first):
                listing = yield from talk.read_list(kind, first_page_only=quick)
            if quick and listing.pages:
                return


def _tell_dual_from_modern(talk: Dialogue) -> Steps[bool]:
    """Say whether it also serves the legacy era."""
    if not talk.has_sent("initialize"):
        yield from talk.initialize(fresh=not talk.is_http)
    return talk.observe().handshake is not None


def _named_requests(talk: Dialogue, seen: Observation, probe: str, name: str = probes.GHOST_NAME) -> list[Request]:
    """An invented name for each declared method that takes one. A scan never calls a tool, even an invented one."""
    uri = probes.GHOST_URI.replace("no-such-resource", name.removeprefix(probes.INVENTED))
    requests = {
        "prompts": talk.modern(probe, "prompts/get", {"name": name}),
        "resources": talk.modern(probe, "resources/read", {"uri": uri}),
        "tools": talk.modern(probe, "tools/call", {"name": name, "arguments": {}}),
    }
    usable = [kind for kind in requests if seen.declares(kind) and (talk.is_full or kind != "tools")]
    return [requests[kind] for kind in (usable if talk.is_full else usable[:1]) or ["prompts"]]


def changing_lists(seen: Observation) -> list[ListKind]:
    return [kind for kind in MAIN_LISTS if as_object(seen.capabilities.get(kind.capability)).get("listChanged")]


def _census_requests(talk: Dialogue, seen: Observation, method: str) -> Iterator[Request]:
    unknown = talk.modern("bad-version", method, protocolVersion=probes.UNKNOWN_VERSION)
    yield with_headers(unknown, {spec.VERSION_HEADER: probes.UNKNOWN_VERSION})
    yield talk.modern("no-capabilities", method, clientCapabilities=None)
    yield talk.modern("unknown-method", probes.UNKNOWN_METHOD)
    if seen.control_list:
        yield talk.modern("bad-cursor", method, {"cursor": probes.GHOST_CURSOR})
    if seen.declares("resources"):
        yield talk.modern("ghost-resource", "resources/read", {"uri": probes.GHOST_URI})
    if talk.is_http:
        yield talk.modern("version-mismatch", method, protocolVersion=R2025_11)
        yield with_headers(talk.modern("no-method-header", method), {"Mcp-Method": None})
        for named in _named_requests(talk, seen, "name-mismatch"):
            yield with_headers(named, {"Mcp-Name": probes.INVENTED + "other"})
        yield with_headers(talk.modern("origin", method), {"Origin": probes.FOREIGN_ORIGIN})


def _full_requests(talk: Dialogue, seen: Observation, method: str) -> Iterator[Request]:
    yield talk.modern("no-meta-version", method, protocolVersion=None)
    yield talk.modern("no-client-info", method, clientInfo=None)
    if seen.declares("logging"):
        yield talk.modern("bad-log-level", method, logLevel=probes.GHOST_LEVEL)
    if changing := changing_lists(seen):
        wanted = {"notifications": {f"{changing[0].capability}ListChanged": True}}
        # Hanging up on it must not cost the first connection, which `relist` is compared with.
        yield replace(talk.modern("listen", "subscriptions/listen", wanted), until=Until.QUIET, fresh=talk.is_http)
    if talk.is_http:  # on stdio, a request without `_meta` is a legacy one, and there is no 404
        plain = talk.modern("no-meta", method)
        yield replace(plain, message=as_object(plain.message) | {"params": {}})
        yield talk.modern("removed-method", "ping")
        yield talk.modern("removed-method", "logging/setLevel", {"level": probes.GHOST_LEVEL})
        yield talk.modern("removed-method", "resources/subscribe", {"uri": probes.GHOST_URI})
        yield from _header_requests(talk, seen, method)


def _header_requests(talk: Dialogue, seen: Observation, method: str) -> Iterator[Request]:
    def named(probe: str, spell: Callable[[str], str | None], name: str = probes.GHOST_NAME) -> Request:
        request = _named_requests(talk, seen, probe, name)[0]
        params = as_object(request.message)["params"]
        return with_headers(request, {"Mcp-Name": spell(params.get("uri", name))})

    yield with_headers(talk.modern("no-version-header", method), {spec.VERSION_HEADER: None})
    yield with_headers(talk.modern("old-version-header", method), {spec.VERSION_HEADER: R2025_11})
    yield with_headers(talk.modern("method-case", method), {"Mcp-Method": method.upper()})
    plain = talk.modern("header-case", method)
    yield replace(plain, headers={name.upper(): value for name, value in plain.headers.items()})
    yield named("no-name-header", lambda _: None)
    yield named("name-base64", lambda name: encode_header(name, always=True))
    yield named("name-base64-case", lambda name: encode_header(name, always=True).replace("base64", "BASE64", 1))
    yield named("name-padded", lambda name: f"  {name}  ", probes.PADDED_NAME)
    # Headers go out as Latin-1. A parser may hang up on this one, so it gets a connection of its own.
    raw = named("name-raw", lambda name: name.encode().decode("latin-1"), probes.INVENTED + "caf\u00e9")
    yield replace(raw, fresh=True)


def _relist(talk: Dialogue, control: Exchange | None, method: str) -> Steps[None]:
    stale = {spec.SESSION_HEADER: probes.GHOST_SESSION, "Last-Event-ID": probes.INVENTED + "no-such-event"}
    again = yield from talk.send(replace(with_headers(talk.modern("relist", method), stale), fresh=True))
    if again.result is None:
        yield from talk.send(replace(talk.modern("relist-plain", method), fresh=True))
    elif control and listed_names(again) != listed_names(control):
        yield from talk.send(talk.modern("relist-plain", method))


def _relist_the_others(talk: Dialogue, seen: Observation) -> Steps[None]:
    for listing in seen.declared_lists:
        if listing.pages and listing is not seen.control_list:
            request = talk.modern("relist-other", listing.kind.method)
            again = yield from talk.send(replace(request, fresh=True))
            if again.result is not None and set(listed_names(again)) != set(listed_names(listing.pages[0])):
                yield from talk.send(request)
