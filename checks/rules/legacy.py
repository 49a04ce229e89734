"""The handshake, sessions and utilities of the revisions up to 2025-11-25."""

import re

from checks.access import openings
from checks.judging.rule import MUST, SHOULD, STREAMABLE, Doubt, Notes, Problem, rule
from checks.observation.answers import lost_sessions, was_answered, was_dispatched
from checks.observation.observe import NotProbed, Observation
from checks.observation.transcript import Exchange
from checks.parse.jsontext import as_object
from checks.plan import probes
from checks.plan.legacy import leaves_version_header_open
from checks.protocol import message_shapes, spec
from checks.protocol.revisions import HANDSHAKE_VERSIONS, MODERN_REVISIONS, R2025_03, R2025_06, R2025_11
from checks.rules.expect import doubt_about, drew, expect_ignored, expect_refusal, expect_shape
from checks.util.text import quote

_TRANSPORTS = "basic/transports"
_SESSIONS = f"{_TRANSPORTS}#session-management"


def _has_session(seen: Observation) -> bool:
    return seen.handshake is not None and seen.handshake.session is not None


def _session_lasted(seen: Observation) -> bool:
    return not any(lost_sessions(seen.exchanges)) or any(map(was_answered, seen.all("origin", "ping")))


@rule(
    "legacy.initialize-shape",
    MUST,
    until=R2025_11,
    probes=["initialize"],
    spec="basic/lifecycle#initialization",
    fix="Return protocolVersion, capabilities, and serverInfo with a name and a version.",
    public=True,
)
def initialize_is_well_typed(seen: Observation) -> Notes:
    """The `initialize` result has a version, capabilities, and the server's name and version."""
    if seen.handshake:
        yield from expect_shape(
            seen, seen.handshake, "the initialize result", seen.handshake.result, message_shapes.INITIALIZE
        )


@rule(
    "legacy.version-negotiation",
    MUST,
    until=R2025_11,
    probes=["initialize", "bad-initialize"],
    spec="basic/lifecycle#version-negotiation",
    fix="Agree to the client's version only if you support it; otherwise answer with your newest.",
    public=True,
)
def version_is_negotiated(seen: Observation) -> Notes:
    """The agreed version is a real one, and an invented one is not echoed."""
    for exchange in filter(openings.shows_handshake, seen.all("initialize", "bad-initialize")):
        agreed = as_object(exchange.result).get("protocolVersion")
        if agreed in MODERN_REVISIONS:
            yield Doubt(exchange, f"initialize agreed to {agreed}, a revision that has no initialize")
        elif agreed not in HANDSHAKE_VERSIONS:
            remark = "which we invented" if agreed == probes.UNKNOWN_VERSION else "which is no revision"
            yield Problem(exchange, f"initialize agreed to {quote(agreed)}, {remark}")


@rule(
    "legacy.version-header",
    MUST,
    since=R2025_06,
    until=R2025_11,
    transports=STREAMABLE,
    probes=["discover", "bad-version-header"],
    spec=f"{_TRANSPORTS}#protocol-version-header",
    fix="Refuse an MCP-Protocol-Version that you do not support with HTTP 400.",
    public=True,
)
def unsupported_version_header_is_refused(seen: Observation) -> Notes:
    """An unsupported version header draws 400."""
    # Discover carries such a header, but a server with sessions refuses it for the missing session.
    exchange = seen.last("bad-version-header") or seen.need("discover")
    if exchange.probe == "discover" and (_has_session(seen) or leaves_version_header_open(exchange)):
        raise NotProbed("bad-version-header")
    if doubt := doubt_about(exchange):
        yield doubt
    elif exchange.status != 400:
        yield Problem(exchange, f"with an unsupported version header, {drew(exchange)}, not HTTP 400")


@rule(
    "legacy.ping",
    MUST,
    until=R2025_11,
    probes=["ping", "origin"],
    spec="basic/utilities/ping#behavior-requirements",
    fix="Answer ping with an empty result.",
    public=True,
)
def ping_is_answered(seen: Observation) -> Notes:
    """`ping` returns an empty result."""
    foreign = seen.last("origin")
    exchange = foreign if foreign and foreign.result is not None else seen.need("ping")
    if exchange.result is None:
        yield doubt_about(exchange) or Problem(exchange, drew(exchange))
    elif exchange.result.keys() - {"_meta"}:
        yield Problem(exchange, f"ping returned {quote(exchange.result)}")


@rule(
    "legacy.session-id",
    MUST,
    since=R2025_03,
    until=R2025_11,
    transports=STREAMABLE,
    when=_has_session,
    probes=["initialize"],
    spec=_SESSIONS,
    fix="Use only visible ASCII in session ids, such as a UUID.",
    public=True,
)
def session_id_is_visible_ascii(seen: Observation) -> Notes:
    """The session id is visible ASCII."""
    if seen.handshake and not re.fullmatch(r"[\x21-\x7e]+", seen.handshake.session or ""):
        yield Problem(seen.handshake, "the session id has a space or a character outside ASCII")


@rule(
    "legacy.session-missing-400",
    SHOULD,
    since=R2025_03,
    until=R2025_11,
    transports=STREAMABLE,
    when=_has_session,
    probes=["no-session"],
    spec=_SESSIONS,
    fix="Refuse a request that lacks its session id with HTTP 400.",
    public=True,
)
def missing_session_draws_400(seen: Observation) -> Notes:
    """A server that needs a session answers 400 without one."""
    exchange = seen.need("no-session")
    if not was_dispatched(exchange):
        yield from expect_refusal(seen, exchange, None, 400)


@rule(
    "legacy.session-ended-404",
    MUST,
    since=R2025_03,
    until=R2025_11,
    transports=STREAMABLE,
    when=lambda seen: _has_session(seen) and all(e.accepted for e in seen.all("delete")[:1]),
    probes=["after-delete"],
    spec=_SESSIONS,
    fix="Answer a session id that has ended with HTTP 404.",
    public=True,
)
def ended_session_draws_404(seen: Observation) -> Notes:
    """After a successful DELETE, the session id draws 404."""
    yield from expect_refusal(seen, seen.need("after-delete"), None, 404)


@rule(
    "legacy.get-stream",
    MUST,
    since=R2025_03,
    until=R2025_11,
    transports=STREAMABLE,
    probes=["get"],
    spec=f"{_TRANSPORTS}#listening-for-messages-from-the-server",
    fix="Answer GET with an event stream, or with HTTP 405 if you offer none.",
    public=True,
)
def get_streams_or_is_405(seen: Observation) -> Notes:
    """GET draws an event stream or 405."""
    exchange = seen.need("get")
    if exchange.status in (400, 404) and _has_session(seen) and not _session_lasted(seen):
        yield Doubt(exchange, f"the session was lost: {drew(exchange)}")
    elif exchange.status != 405 and not (exchange.accepted and exchange.media_type == "text/event-stream"):
        yield doubt_about(exchange) or Problem(exchange, f"GET drew HTTP {exchange.status} and no event stream")


def _streams(seen: Observation) -> list[Exchange]:
    return [exchange for exchange in seen.replies if exchange.accepted and exchange.reply.is_stream]


def _resumed(seen: Observation) -> list[Exchange]:
    return [exchange for exchange in seen.replies if exchange.resumptions]


@rule(
    "legacy.priming-event",
    SHOULD,
    since=R2025_11,
    until=R2025_11,
    transports=STREAMABLE,
    when=_streams,
    spec=f"{_TRANSPORTS}#sending-messages-to-the-server",
    fix="Open each stream with an event that has an id and empty data; the SDKs do once they have an event store.",
    public=True,
)
def streams_are_primed(seen: Observation) -> Notes:
    """A stream opens with an empty event that has an id, from which a client could resume."""
    for exchange in _streams(seen):
        if not exchange.reply.primed:
            yield Problem(exchange, f"the stream for {exchange.probe} has no priming event")


@rule(
    "legacy.stream-retry",
    SHOULD,
    since=R2025_11,
    until=R2025_11,
    transports=STREAMABLE,
    when=_resumed,
    spec=f"{_TRANSPORTS}#sending-messages-to-the-server",
    fix="Send a retry field before you close a stream that has not had its response.",
    public=True,
)
def early_ends_say_when_to_return(seen: Observation) -> Notes:
    """A stream that is closed before its response says with `retry` when to come back."""
    for exchange in _resumed(seen):
        if exchange.reply.retry_ms is None:
            yield Problem(exchange, f"the stream for {exchange.probe} was closed early with no retry field")


@rule(
    "legacy.stale-cancel",
    SHOULD,
    until=R2025_11,
    probes=["stale-cancel"],
    spec="basic/utilities/cancellation#error-handling",
    fix="Ignore a cancellation whose request id you do not know.",
    public=True,
)
def stale_cancellation_is_ignored(seen: Observation) -> Notes:
    """Cancelling an unknown request is ignored."""
    yield from expect_ignored(seen.need("stale-cancel"))


@rule(
    "legacy.not-found-code",
    SHOULD,
    until=R2025_11,
    when=lambda seen: seen.declares("resources"),
    probes=["ghost-resource"],
    spec="server/resources#error-handling",
    fix="Answer a read of a missing resource with -32002, or with -32602 as 2026-07-28 requires.",
    public=True,
)
def missing_resource_has_its_code(seen: Observation) -> Notes:
    """A missing resource draws -32002; -32602 counts as early adoption."""
    exchange = seen.need("ghost-resource")
    if exchange.code != spec.INVALID_PARAMS:
        yield from expect_refusal(seen, exchange, spec.RESOURCE_NOT_FOUND)
