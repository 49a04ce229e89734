"""Probes for a server that needs the `initialize` handshake, on any transport."""

from dataclasses import replace

from checks import probes, signals, spec
from checks.listing import LISTS, MAIN_LISTS, TOOLS
from checks.observe import Observation
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.plan.full import examine_fully
from checks.transcript import Request, Transport, Until


def examine_legacy(talk: Dialogue, seen: Observation) -> Steps[None]:
    streamable = talk.via is Transport.STREAMABLE_HTTP
    yield from talk.ask(talk.legacy("initialized", "notifications/initialized"))
    for kind in LISTS if talk.is_full else MAIN_LISTS:
        if kind is TOOLS or seen.declares(kind.capability):
            yield from talk.read_list(kind)
    if talk.via is Transport.HTTP_SSE and not talk.is_full:
        return
    # Discover was an unknown method already. If it broke the server, a census does not do that again.
    discover = seen.need("discover")
    if talk.is_full or not (discover.code == spec.METHOD_NOT_FOUND or signals.is_broken(discover)):
        yield from talk.ask(talk.legacy("unknown-method", probes.UNKNOWN_METHOD))
    if talk.is_full:
        yield from _examine_fully(talk, talk.observe())
    foreign = None
    if talk.is_http:
        foreign = yield from talk.ask(with_headers(talk.legacy("origin", "ping"), {"Origin": probes.FOREIGN_ORIGIN}))
    if foreign is None or foreign.result is None:
        yield from talk.ask(talk.legacy("ping", "ping"))
    if talk.is_full and streamable:
        yield from _examine_session_rules(talk)


def _examine_fully(talk: Dialogue, seen: Observation) -> Steps[None]:
    if seen.control_list:
        yield from talk.ask(talk.legacy("bad-cursor", seen.control_list.kind.method, {"cursor": probes.GHOST_CURSOR}))
    if seen.declares("resources"):
        yield from talk.ask(talk.legacy("ghost-resource", "resources/read", {"uri": probes.GHOST_URI}))
    cancel = talk.legacy("stale-cancel", "notifications/cancelled", {"requestId": probes.INVENTED + "no-such-id"})
    yield from talk.send(replace(cancel, until=Until.QUIET))
    yield from examine_fully(talk, seen, talk.legacy("control", "ping"))


def _examine_session_rules(talk: Dialogue) -> Steps[None]:
    if not talk.has_sent("get"):
        yield from talk.send(with_headers(talk.stream_request("get", Until.HEAD), talk.legacy_headers))
    unknown = {spec.VERSION_HEADER: probes.UNKNOWN_VERSION}
    yield from talk.send(with_headers(talk.legacy("bad-version-header", "ping"), unknown))
    yield from talk.send(talk.initialize_request("bad-initialize", probes.UNKNOWN_VERSION))
    if spec.SESSION_HEADER in talk.legacy_headers:
        yield from talk.send(with_headers(talk.legacy("no-session", "ping"), {spec.SESSION_HEADER: None}))
        deleted = yield from talk.send(Request("delete", verb="DELETE", headers=talk.legacy_headers))
        if deleted.accepted:
            yield from talk.send(talk.legacy("after-delete", "ping"))
