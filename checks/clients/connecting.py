"""The obstacles that keep an SDK from opening a session."""

from typing import NamedTuple

from checks.access import http_hints, openings
from checks.clients import causes
from checks.clients.evidence import DISCOVERED, OFFERED, Evidence, Step
from checks.clients.obstacles import quirk_obstacles, shape_obstacles
from checks.clients.outcome import Obstacle
from checks.clients.sdk_behaviour import Discovery, Handshake, Notification, Sdk
from checks.observation.transcript import Exchange, Fault, Transport
from checks.parse.jsontext import Json, as_object
from checks.protocol import spec
from checks.protocol.revisions import Era
from checks.util.text import quote


class Session(NamedTuple):
    era: Era
    greeting: Json  # the result that opened it


def connect(client: Sdk, evidence: Evidence) -> tuple[list[Obstacle], Session | None]:
    """Every obstacle that the record shows, and the session that the client would have without them."""
    obstacles = quirk_obstacles(client, evidence.route) if evidence.route else []
    if client.discovery:
        found, session = _discover(client, client.discovery, evidence)
        obstacles += found
        may_be_modern = bool(found) and evidence.seen.era is not Era.LEGACY
        if session or may_be_modern:
            return obstacles, session
    if client.handshake is None:
        return obstacles, None
    found, session = _initialize(client, client.handshake, evidence)
    return obstacles + found, session


def _discover(client: Sdk, discovery: Discovery, evidence: Evidence) -> tuple[list[Obstacle], Session | None]:
    """The obstacles and the session that discover leads to. With neither, the client falls back on its handshake."""
    step = evidence.discover
    if discovery.has_string_id and evidence.string_id_failure:
        step = evidence.string_id_failure
    if step is None:
        return [_without_discover(client, evidence)], None
    sent = step.exchange
    if sent.result is None and (evidence.seen.era_is_in_doubt or _was_not_read(sent)):
        return [Obstacle(causes.NOT_ANSWERED, sent, f"server/discover drew {sent.summary}")], None
    unread = quirk_obstacles(client, step) if step.quirks else []
    if sent.result is not None and DISCOVERED in openings.offered_versions(sent):
        refused = shape_obstacles(sent, sent.result, discovery.shapes.greeting, causes.DISCOVER_INVALID)
        is_stuck = client.handshake is None or evidence.seen.era is Era.MODERN
        if not (unread or refused):
            return [], Session(Era.MODERN, sent.result)
        if is_stuck or any(obstacle.cause.is_doubt for obstacle in unread):
            return unread + refused, Session(Era.MODERN, sent.result)
    if client.handshake is None:
        return [Obstacle(causes.NO_MODERN_REVISION, sent, f"server/discover drew {sent.summary}")], None
    return _against_falling_back(discovery, step, unread), None


def _was_not_read(sent: Exchange) -> bool:
    return sent.fault not in (None, Fault.TIMEOUT, Fault.RESET, Fault.EXITED) or sent.reply.unreadable is not None


def _without_discover(client: Sdk, evidence: Evidence) -> Obstacle:
    """The obstacle for a client whose discover we did not send.

    It is a doubt, unless the client needs a modern server and this one has shown in another way that it is none.
    """
    seen = evidence.seen
    is_sse = seen.transport is Transport.HTTP_SSE  # on which the Python SDK 2 serves both eras
    if client.handshake is None and seen.era is Era.LEGACY and (not is_sse or seen.protocol_version != OFFERED):
        shown_by = seen.handshake if is_sse else seen.modern_opening
        return Obstacle(causes.NO_MODERN_REVISION, shown_by, "the server is of the legacy era")
    if is_sse:
        return Obstacle(causes.DISCOVER_NOT_SENT, None, "we send no server/discover over HTTP+SSE")
    if reason := seen.transcript.withheld.get("discover"):
        return Obstacle(causes.DISCOVER_NOT_SENT, None, f"server/discover was withheld: {reason}")
    return Obstacle(causes.DISCOVER_NOT_SENT)


def _against_falling_back(discovery: Discovery, step: Step, unread: list[Obstacle]) -> list[Obstacle]:
    """What keeps a client from trying its handshake after this reply to discover."""
    sent = step.exchange
    if sent.code == spec.UNSUPPORTED_VERSION and not unread and discovery.rules_out_handshake(sent.error_data):
        detail = f"it supports {quote(sent.error_data.get('supported'), 80)}"
        return [Obstacle(causes.NO_MODERN_REVISION, sent, detail)]
    if sent.via is Transport.STDIO:
        is_fatal = sent.fault is Fault.EXITED and not discovery.probes_in_own_process
    elif discovery.falls_back_on_any_reply:
        is_fatal = sent.fault is Fault.RESET and not sent.reply.is_stream and (sent.status or 0) < 400
    elif sent.status in (401, 403) or (sent.status or 0) >= 500:
        return [Obstacle(causes.DISCOVER_STATUS, sent, f"server/discover drew HTTP {sent.status}")]
    elif unread and sent.accepted:
        return unread
    else:
        is_fatal = sent.response is None and (sent.status is None or sent.accepted)
    return [Obstacle(causes.DISCOVER_UNANSWERED, sent, f"server/discover drew {sent.summary}")] if is_fatal else []


def _initialize(client: Sdk, handshake: Handshake, evidence: Evidence) -> tuple[list[Obstacle], Session | None]:
    """The obstacles in the legacy handshake, and the session that it would open."""
    step = evidence.initialize
    if step is None:
        return [Obstacle(causes.NOT_SENT, None, "initialize was not sent")], None
    sent = step.exchange
    result = sent.result
    if result is None:
        older = evidence.seen.handshake
        session = Session(Era.LEGACY, as_object(older.result)) if older else None
        if older and OFFERED not in handshake.versions:
            return [Obstacle(causes.NOT_SENT, sent, "the client offers an older version than we did")], session
        return [_refusal(sent, older)], session
    obstacles = quirk_obstacles(client, step) if step.quirks else []
    if not evidence.handshake_suits_all:
        obstacles += shape_obstacles(sent, result, handshake.shapes.greeting)
    agreed = result.get("protocolVersion")
    # A server that takes our offer is assumed to take that of an older client too.
    if isinstance(agreed, str) and agreed != OFFERED and agreed not in handshake.versions:
        obstacles.append(Obstacle(causes.VERSION_UNKNOWN, sent, f"it agrees on {quote(agreed, 40)}"))
    if handshake.offers_in_a_header and agreed != OFFERED and _checks_version_header(evidence):
        detail = f"the client names {OFFERED} in a header of initialize, and the server checks that header"
        obstacles.append(Obstacle(causes.NOT_SENT, sent, detail))
    if evidence.notification_obstacle and handshake.notification is Notification.FAILS_CONNECTING:
        obstacles.append(evidence.notification_obstacle)
    if handshake.reads_notification_reply and evidence.notification_stream:
        detail = "the client waits for the end of the stream that answers a notification"
        obstacles.append(Obstacle(causes.NOT_MODELLED, evidence.notification_stream, detail))
    return obstacles, Session(Era.LEGACY, result)


def _refusal(sent: Exchange, older_handshake: Exchange | None) -> Obstacle:
    """The obstacle for an `initialize` that drew no result."""
    detail = f"initialize with {OFFERED} drew {sent.summary}"
    if older_handshake:
        return Obstacle(causes.VERSION_REFUSED, sent, detail)
    is_unmeasured = http_hints.is_throttled(sent) or (sent.response is None and http_hints.is_unmeasured(sent))
    return Obstacle(causes.NOT_ANSWERED if is_unmeasured else causes.NO_HANDSHAKE, sent, detail)


def _checks_version_header(evidence: Evidence) -> bool:
    """Whether a legacy server refused the version of our discover before it had a session."""
    if evidence.discover is None:
        return False
    sent = evidence.discover.exchange
    return not sent.accepted and openings.refuses_version(sent)
