"""Probes for a server that speaks a modern revision. Each negative one differs from the control in one thing."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from checks.observation.answers import may_be_transient
from checks.observation.observe import Observation
from checks.observation.paged_list import LISTS, MAIN_LISTS, TOOLS, ListKind, listed_names
from checks.observation.transcript import Depth, Exchange, Request, Until
from checks.parse.jsontext import as_object
from checks.plan import probes
from checks.plan.dialogue import Dialogue, Steps, encode_header, with_headers
from checks.plan.full import end_input, examine_fully
from checks.plan.session_keeper import SessionKeeper
from checks.protocol import spec
from checks.protocol.revisions import MODERN_REVISIONS, R2025_11


def examine_modern(dialogue: Dialogue, seen: Observation) -> Steps[None]:
    """Read the lists, send the readiness tests, and then the other probes of this depth."""
    shared = [revision for revision in MODERN_REVISIONS if revision in seen.offered]
    if shared and dialogue.revision != shared[-1]:
        dialogue.revision = shared[-1]
        yield from dialogue.send(dialogue.modern("discover", "server/discover"))
        seen = dialogue.observe()
    if seen.revision is None:  # it speaks only revisions that we do not know
        yield from _tell_dual_from_modern(dialogue)
        return
    yield from _read_lists(dialogue, seen)
    seen = dialogue.observe()
    method = seen.control_list.kind.method if seen.control_list else "server/discover"
    for revision in shared:  # the readiness tests of each, ending with the one that the visit goes on in
        dialogue.revision = revision
        if revision != shared[-1] and seen.control_list:
            yield from dialogue.read_list(seen.control_list.kind, first_page_only=True)
        yield from _mismatch_the_method(dialogue, method)
    if dialogue.scope.depth is Depth.QUICK:
        yield from _tell_dual_from_modern(dialogue)
        return
    keeper = SessionKeeper(dialogue, method)
    for request in _census_requests(dialogue, seen, method):
        yield from keeper.send(request)
    if dialogue.is_full:
        for request in _full_requests(dialogue, seen, method):
            yield from keeper.send(request)
        yield from examine_fully(keeper, seen, dialogue.modern("control", method))
    if not dialogue.is_http:  # a process keeps to the era that it was first addressed in
        yield from keeper.send(dialogue.modern("relist", method))
        yield from _tell_dual_from_modern(dialogue)
        yield from end_input(dialogue)
        return
    if not (yield from _tell_dual_from_modern(dialogue)):
        version = {spec.VERSION_HEADER: dialogue.revision}
        yield from dialogue.send(with_headers(dialogue.stream_request("get", Until.HEAD), version))
        if dialogue.is_full:
            yield from dialogue.send(Request("bare-delete", verb="DELETE", headers=version))
    yield from _relist(dialogue, seen.control, method)
    if dialogue.is_full:
        yield from _relist_the_others(dialogue, seen)


def _mismatch_the_method(dialogue: Dialogue, method: str) -> Steps[None]:
    """Send a request whose `Mcp-Method` is wrong. Readiness rests on it, so it gets a second try."""
    other = "prompts/list" if method == TOOLS.method else TOOLS.method
    mismatched = with_headers(dialogue.modern("method-mismatch", method), {"Mcp-Method": other})
    if not dialogue.is_http:
        return
    exchange = yield from dialogue.send(mismatched)
    if may_be_transient(exchange):
        yield from dialogue.send(mismatched)


def _read_lists(dialogue: Dialogue, seen: Observation) -> Steps[None]:
    """Read each declared list. A quick visit stops at the first page that is served.

    Undeclared tools are tried too, unless the visit is quick and discover answered.
    """
    quick = dialogue.scope.depth is Depth.QUICK
    kinds = MAIN_LISTS if quick else LISTS
    for kind in kinds:
        if seen.declares(kind.capability) or (kind is TOOLS and not (quick and seen.discover)):
            listing = yield from dialogue.read_list(kind, first_page_only=quick)
            if kind is TOOLS and listing.first and may_be_transient(listing.first):
                listing = yield from dialogue.read_list(kind, first_page_only=quick)
            if quick and listing.pages:
                return


def _tell_dual_from_modern(dialogue: Dialogue) -> Steps[bool]:
    """Send `initialize` if that is still due, and return whether the server also serves the legacy era."""
    if not dialogue.has_sent("initialize"):
        yield from dialogue.initialize(fresh=not dialogue.is_http)
    return dialogue.observe().handshake is not None


def _named_requests(
    dialogue: Dialogue, seen: Observation, probe: str, name: str = probes.UNKNOWN_NAME
) -> list[Request]:
    """Requests with an invented name, for declared methods that take one. A scan never calls a tool, even so."""
    uri = probes.UNKNOWN_URI.replace("no-such-resource", name.removeprefix(probes.INVENTED))
    requests = {
        "prompts": dialogue.modern(probe, "prompts/get", {"name": name}),
        "resources": dialogue.modern(probe, "resources/read", {"uri": uri}),
        "tools": dialogue.modern(probe, "tools/call", {"name": name, "arguments": {}}),
    }
    declared = [kind for kind in requests if seen.declares(kind)]
    if not dialogue.is_full:
        declared = [kind for kind in declared if kind != "tools"][:1]
    return [requests[kind] for kind in declared or ["prompts"]]


def changing_lists(seen: Observation) -> list[ListKind]:
    """The lists whose changes the server says that it announces."""
    return [kind for kind in MAIN_LISTS if as_object(seen.capabilities.get(kind.capability)).get("listChanged")]


def _census_requests(dialogue: Dialogue, seen: Observation, method: str) -> Iterator[Request]:
    unknown = dialogue.modern("bad-version", method, protocolVersion=probes.UNKNOWN_VERSION)
    yield with_headers(unknown, {spec.VERSION_HEADER: probes.UNKNOWN_VERSION})
    yield dialogue.modern("no-capabilities", method, clientCapabilities=None)
    yield dialogue.modern("unknown-method", probes.UNKNOWN_METHOD)
    if seen.control_list:
        yield dialogue.modern("bad-cursor", method, {"cursor": probes.UNKNOWN_CURSOR})
    if seen.declares("resources"):
        yield dialogue.modern("ghost-resource", "resources/read", {"uri": probes.UNKNOWN_URI})
    if dialogue.is_http:
        yield dialogue.modern("version-mismatch", method, protocolVersion=R2025_11)
        yield with_headers(dialogue.modern("no-method-header", method), {"Mcp-Method": None})
        for named in _named_requests(dialogue, seen, "name-mismatch"):
            yield with_headers(named, {"Mcp-Name": probes.INVENTED + "other"})
        yield with_headers(dialogue.modern("origin", method), {"Origin": probes.FOREIGN_ORIGIN})


def _full_requests(dialogue: Dialogue, seen: Observation, method: str) -> Iterator[Request]:
    yield dialogue.modern("no-meta-version", method, protocolVersion=None)
    yield dialogue.modern("no-client-info", method, clientInfo=None)
    if seen.declares("logging"):
        yield dialogue.modern("bad-log-level", method, logLevel=probes.UNKNOWN_LEVEL)
    if changing := changing_lists(seen):
        wanted = {"notifications": {f"{changing[0].capability}ListChanged": True}}
        # Hanging up on it must not cost the first connection, which `relist` is compared with.
        yield replace(
            dialogue.modern("listen", "subscriptions/listen", wanted), until=Until.QUIET, fresh=dialogue.is_http
        )
    if dialogue.is_http:  # on stdio, a request without `_meta` is a legacy one, and there is no 404
        plain = dialogue.modern("no-meta", method)
        yield replace(plain, message=as_object(plain.message) | {"params": {}})
        yield dialogue.modern("removed-method", "ping")
        yield dialogue.modern("removed-method", "logging/setLevel", {"level": probes.UNKNOWN_LEVEL})
        yield dialogue.modern("removed-method", "resources/subscribe", {"uri": probes.UNKNOWN_URI})
        yield from _header_requests(dialogue, seen, method)


def _header_requests(dialogue: Dialogue, seen: Observation, method: str) -> Iterator[Request]:
    def named(probe: str, spell: Callable[[str], str | None], name: str = probes.UNKNOWN_NAME) -> Request:
        request = _named_requests(dialogue, seen, probe, name)[0]
        params = as_object(request.message)["params"]
        return with_headers(request, {"Mcp-Name": spell(params.get("uri", name))})

    yield with_headers(dialogue.modern("no-version-header", method), {spec.VERSION_HEADER: None})
    yield with_headers(dialogue.modern("old-version-header", method), {spec.VERSION_HEADER: R2025_11})
    yield with_headers(dialogue.modern("method-case", method), {"Mcp-Method": method.upper()})
    plain = dialogue.modern("header-case", method)
    yield replace(plain, headers={name.upper(): value for name, value in plain.headers.items()})
    yield named("no-name-header", lambda _: None)
    yield named("name-base64", lambda name: encode_header(name, always=True))
    yield named("name-base64-case", lambda name: encode_header(name, always=True).replace("base64", "BASE64", 1))
    yield named("name-padded", lambda name: f"  {name}  ", probes.PADDED_NAME)
    # Headers go out as Latin-1. A parser may hang up on this one, so it gets a connection of its own.
    raw = named("name-raw", lambda name: name.encode().decode("latin-1"), probes.INVENTED + "caf\u00e9")
    yield replace(raw, fresh=True)


def _relist(dialogue: Dialogue, control: Exchange | None, method: str) -> Steps[None]:
    """Ask for the list again on a new connection, with stale session headers. If it fails or differs, ask plainly."""
    stale = {spec.SESSION_HEADER: probes.UNKNOWN_SESSION, "Last-Event-ID": probes.INVENTED + "no-such-event"}
    again = yield from dialogue.send(replace(with_headers(dialogue.modern("relist", method), stale), fresh=True))
    if again.result is None:
        yield from dialogue.send(replace(dialogue.modern("relist-plain", method), fresh=True))
    elif control and listed_names(again) != listed_names(control):
        yield from dialogue.send(dialogue.modern("relist-plain", method))


def _relist_the_others(dialogue: Dialogue, seen: Observation) -> Steps[None]:
    """Ask for each other list on a new connection, and on the first one again if it differs."""
    for listing in seen.declared_lists:
        if listing.pages and listing is not seen.control_list:
            request = dialogue.modern("relist-other", listing.kind.method)
            again = yield from dialogue.send(replace(request, fresh=True))
            if again.result is not None and set(listed_names(again)) != set(listed_names(listing.pages[0])):
                yield from dialogue.send(request)
