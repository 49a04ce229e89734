"""Probes for a server that needs the `initialize` handshake, on any transport."""

from checks.access import http_hints
from checks.observation.observe import Observation
from checks.observation.paged_list import LISTS, MAIN_LISTS, TOOLS
from checks.observation.transcript import Exchange, Request, Transport, Until
from checks.plan import probes
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.plan.full import end_input, examine_fully
from checks.plan.session_keeper import SessionKeeper
from checks.protocol import spec
from checks.protocol.revisions import R2025_06


def examine_legacy(dialogue: Dialogue, seen: Observation) -> Steps[None]:
    """Finish the handshake, read the lists, and send the other probes of this depth."""
    streamable = dialogue.via is Transport.STREAMABLE_HTTP
    initialized = yield from dialogue.send_valid(dialogue.legacy("initialized", "notifications/initialized"))
    if http_hints.is_broken(initialized) and spec.SESSION_HEADER in dialogue.legacy_headers:
        # The session is not open until this has arrived.
        yield from dialogue.send_valid(dialogue.legacy("initialized", "notifications/initialized"))
    kinds = LISTS if dialogue.is_full else MAIN_LISTS
    for kind in kinds:
        if kind is TOOLS or seen.declares(kind.capability):
            yield from dialogue.read_list(kind)
    if dialogue.via is Transport.HTTP_SSE and not dialogue.is_full:
        return
    served = dialogue.observe().control_list if dialogue.is_full else None
    keeper = SessionKeeper(dialogue, served.kind.method if served else None)
    if dialogue.is_full or not stands_for_unknown_method(seen.last("discover")):
        yield from keeper.send(dialogue.legacy("unknown-method", probes.UNKNOWN_METHOD))
    if dialogue.is_full:
        yield from _examine_fully(keeper, dialogue.observe())
    foreign = None
    if dialogue.is_http:
        foreign = yield from keeper.send(
            with_headers(dialogue.legacy("origin", "ping"), {"Origin": probes.FOREIGN_ORIGIN})
        )
    if foreign is None or foreign.result is None:
        yield from keeper.send(dialogue.legacy("ping", "ping"))
    if streamable and (dialogue.is_full or _needs_version_probe(dialogue, seen)):
        unknown = {spec.VERSION_HEADER: probes.UNKNOWN_VERSION}
        yield from keeper.send(with_headers(dialogue.legacy("bad-version-header", "ping"), unknown))
    if streamable and dialogue.is_full:
        yield from _examine_session_rules(keeper)
    yield from end_input(dialogue)


def stands_for_unknown_method(discover: Exchange | None) -> bool:
    """Whether discover can stand in for the probe `unknown-method`.

    To a legacy server, it was an unknown method already. If it broke the server, once is enough.
    """
    return discover is not None and (discover.code == spec.METHOD_NOT_FOUND or http_hints.is_broken(discover))


def leaves_version_header_open(discover: Exchange) -> bool:
    """Whether the reply to discover leaves open what the server does with an unknown version header.

    Discover carries a version that a legacy server lacks, but it may have been refused for its method.
    """
    names_the_version = discover.status == 400 and b"version" in discover.body.lower()
    return not (discover.accepted or names_the_version or http_hints.is_unmeasured(discover))


def _needs_version_probe(dialogue: Dialogue, seen: Observation) -> bool:
    applies = (seen.revision or "") >= R2025_06 and spec.SESSION_HEADER not in dialogue.legacy_headers
    discover = seen.last("discover")
    return applies and (discover is None or leaves_version_header_open(discover))


def _examine_fully(keeper: SessionKeeper, seen: Observation) -> Steps[None]:
    dialogue = keeper.dialogue
    if seen.control_list:
        cursor = {"cursor": probes.UNKNOWN_CURSOR}
        yield from keeper.send(dialogue.legacy("bad-cursor", seen.control_list.kind.method, cursor))
    if seen.declares("resources"):
        yield from keeper.send(dialogue.legacy("ghost-resource", "resources/read", {"uri": probes.UNKNOWN_URI}))
    if seen.declares("logging"):
        yield from keeper.send(dialogue.legacy("bad-log-level", "logging/setLevel", {"level": probes.UNKNOWN_LEVEL}))
    yield from examine_fully(keeper, seen, dialogue.legacy("control", "ping"))


def _examine_session_rules(keeper: SessionKeeper) -> Steps[None]:
    """Try the GET stream, a request with no session, DELETE, and an invented version."""
    dialogue = keeper.dialogue
    if not dialogue.has_sent("get"):
        yield from keeper.send(with_headers(dialogue.stream_request("get", Until.HEAD), dialogue.legacy_headers))
    if spec.SESSION_HEADER in dialogue.legacy_headers:
        yield from keeper.send(with_headers(dialogue.legacy("no-session", "ping"), {spec.SESSION_HEADER: None}))
        deleted = yield from dialogue.send(Request("delete", verb="DELETE", headers=dialogue.legacy_headers))
        if deleted.accepted:
            yield from dialogue.send(dialogue.legacy("after-delete", "ping"))
    # Last, because a server that keeps one session at a time replaces ours.
    yield from dialogue.send(dialogue.initialize_request("bad-initialize", probes.UNKNOWN_VERSION))
