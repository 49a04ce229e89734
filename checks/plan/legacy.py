"""Probes for a server that needs the `initialize` handshake, on any transport."""

from checks.access import http_hints
from checks.observation.observe import Observation
from checks.observation.paged_list import LISTS, MAIN_LISTS, TOOLS
from checks.observation.transcript import Exchange, Request, Transport, Until
from checks.plan import probes
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.plan.full import end_input, examine_fully
from checks.plan.keeper import Keeper
from checks.protocol import spec
from checks.protocol.revisions import R2025_06


def examine_legacy(talk: Dialogue, seen: Observation) -> Steps[None]:
    streamable = talk.via is Transport.STREAMABLE_HTTP
    initialized = yield from talk.ask(talk.legacy("initialized", "notifications/initialized"))
    if http_hints.is_broken(initialized) and spec.SESSION_HEADER in talk.legacy_headers:  # the session is not open yet
        yield from talk.ask(talk.legacy("initialized", "notifications/initialized"))
    for kind in LISTS if talk.is_full else MAIN_LISTS:
        if kind is TOOLS or seen.declares(kind.capability):
            yield from talk.read_list(kind)
    if talk.via is Transport.HTTP_SSE and not talk.is_full:
        return
    served = talk.observe().control_list if talk.is_full else None
    keeper = Keeper(talk, served.kind.method if served else None)
    if talk.is_full or not stands_for_unknown_method(seen.last("discover")):
        yield from keeper.send(talk.legacy("unknown-method", probes.UNKNOWN_METHOD))
    if talk.is_full:
        yield from _examine_fully(keeper, talk.observe())
    foreign = None
    if talk.is_http:
        foreign = yield from keeper.send(with_headers(talk.legacy("origin", "ping"), {"Origin": probes.FOREIGN_ORIGIN}))
    if foreign is None or foreign.result is None:
        yield from keeper.send(talk.legacy("ping", "ping"))
    if streamable and (talk.is_full or _needs_version_probe(talk, seen)):
        unknown = {spec.VERSION_HEADER: probes.UNKNOWN_VERSION}
        yield from keeper.send(with_headers(talk.legacy("bad-version-header", "ping"), unknown))
    if streamable and talk.is_full:
        yield from _examine_session_rules(keeper)
    yield from end_input(talk)


def stands_for_unknown_method(discover: Exchange | None) -> bool:
    """To a legacy server, discover was an unknown method already. If it broke the server, once is enough."""
    return discover is not None and (discover.code == spec.METHOD_NOT_FOUND or http_hints.is_broken(discover))


def leaves_version_header_open(discover: Exchange) -> bool:
    """Discover carries a version that a legacy server lacks, but it may have been refused for its method."""
    names_the_version = discover.status == 400 and b"version" in discover.body.lower()
    return not (discover.accepted or names_the_version or http_hints.is_unmeasured(discover))


def _needs_version_probe(talk: Dialogue, seen: Observation) -> bool:
    applies = (seen.revision or "") >= R2025_06 and spec.SESSION_HEADER not in talk.legacy_headers
    discover = seen.last("discover")
    return applies and (discover is None or leaves_version_header_open(discover))


def _examine_fully(keeper: Keeper, seen: Observation) -> Steps[None]:
    talk = keeper.talk
    if seen.control_list:
        cursor = {"cursor": probes.GHOST_CURSOR}
        yield from keeper.send(talk.legacy("bad-cursor", seen.control_list.kind.method, cursor))
    if seen.declares("resources"):
        yield from keeper.send(talk.legacy("ghost-resource", "resources/read", {"uri": probes.GHOST_URI}))
    if seen.declares("logging"):
        yield from keeper.send(talk.legacy("bad-log-level", "logging/setLevel", {"level": probes.GHOST_LEVEL}))
    yield from examine_fully(keeper, seen, talk.legacy("control", "ping"))


def _examine_session_rules(keeper: Keeper) -> Steps[None]:
    talk = keeper.talk
    if not talk.has_sent("get"):
        yield from keeper.send(with_headers(talk.stream_request("get", Until.HEAD), talk.legacy_headers))
    if spec.SESSION_HEADER in talk.legacy_headers:
        yield from keeper.send(with_headers(talk.legacy("no-session", "ping"), {spec.SESSION_HEADER: None}))
        deleted = yield from talk.send(Request("delete", verb="DELETE", headers=talk.legacy_headers))
        if deleted.accepted:
            yield from talk.send(talk.legacy("after-delete", "ping"))
    # Last, because a server that keeps one session at a time replaces ours.
    yield from talk.send(talk.initialize_request("bad-initialize", probes.UNKNOWN_VERSION))
