"""What a server sends besides responses: requests, logs, progress and subscriptions."""

from itertools import pairwise

from checks.judging.rule import MUST, SHOULD, Doubt, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.paged_list import MAIN_LISTS
from checks.observation.transcript import Exchange, Transport
from checks.parse.jsontext import Json, as_object
from checks.plan.modern import changing_lists
from checks.protocol import message_shapes
from checks.protocol.revisions import R2026_07
from checks.protocol.spec import META
from checks.rules.expect import doubt_about, drew, expect_shape
from checks.util.text import quote

_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_CANCELLED = "notifications/cancelled"
_LOG = "notifications/message"
_PROGRESS = "notifications/progress"
_ON_REQUEST_ONLY = frozenset(
    {_LOG, _PROGRESS, _CANCELLED, _ACKNOWLEDGED, "notifications/resources/updated"}
    | {f"notifications/{kind.capability}/list_changed" for kind in MAIN_LISTS}
)


def _has_streams(seen: Observation) -> bool:
    return seen.transport is Transport.STDIO or any(exchange.reply.is_stream for exchange in seen.replies)


def _unprompted(seen: Observation, *methods: str) -> list[tuple[Exchange, Json]]:
    return [(exchange, message) for exchange, message in seen.unprompted if message["method"] in methods]


def _subscription_id(message: Json) -> object:
    """The subscription that a message belongs to, or that it ends."""
    body = as_object(message.get("params", message.get("result")))
    if message.get("method") == _CANCELLED:
        return body.get("requestId")
    return as_object(body.get("_meta")).get(META + "subscriptionId")


def _was_asked_for(seen: Observation, exchange: Exchange, message: Json) -> bool:
    asked_for = as_object(exchange.params.get("_meta"))
    if message["method"] == _LOG:
        return META + "logLevel" in asked_for
    if message["method"] == _PROGRESS:
        return "progressToken" in asked_for
    # On stdio, the last messages of a subscription may come during the next request.
    subscribed = [listen.request_id for listen in seen.all("listen") if listen.via is Transport.STDIO]
    return _subscription_id(message) in subscribed


@rule(
    "stream.no-requests",
    MUST,
    since=R2026_07,
    when=_has_streams,
    spec="basic/patterns",
    fix="Return an input_required result in place of sending the client a request.",
    public=True,
)
def streams_carry_no_requests(seen: Observation) -> Notes:
    """The server sends no request of its own on a stream or on standard output."""
    for exchange, message in seen.unprompted:
        if "id" in message:
            yield Problem(exchange, f"the server sent the request {quote(message['method'])}")


@rule(
    "stream.no-unasked",
    MUST,
    since=R2026_07,
    when=_has_streams,
    spec="server/utilities/logging#per-request-log-level",
    fix="Send logs only if _meta has a logLevel, progress only for a progressToken, and changes only to subscribers.",
    public=True,
)
def streams_carry_nothing_unasked(seen: Observation) -> Notes:
    """No log, progress, change or cancellation comes that was not asked for."""
    for exchange, message in seen.unprompted:
        restricted = "id" not in message and str(message["method"]) in _ON_REQUEST_ONLY
        if restricted and exchange.probe != "listen" and not _was_asked_for(seen, exchange, message):
            yield Problem(exchange, f"the server sent {quote(message['method'])} unasked")


@rule(
    "stream.notification-shape",
    MUST,
    when=lambda seen: _unprompted(seen, *message_shapes.NOTIFICATIONS),
    spec="base#notifications",
    fix="Give each notification the params that the schema defines for it, and no id.",
    public=True,
)
def notifications_are_well_typed(seen: Observation) -> Notes:
    """Logs, progress, updates and acknowledgments have the right types, and no id."""
    for exchange, message in _unprompted(seen, *message_shapes.NOTIFICATIONS):
        yield from expect_shape(
            seen, exchange, message["method"], message, message_shapes.NOTIFICATIONS[message["method"]]
        )
        if "id" in message:
            yield Problem(exchange, f"{message['method']} has an id")


def _progress(seen: Observation) -> list[Json]:
    last = seen.last("progress")
    return [as_object(message.get("params")) for each, message in _unprompted(seen, _PROGRESS) if each is last]


@rule(
    "stream.progress",
    MUST,
    when=_progress,
    probes=["progress"],
    spec="basic/patterns/progress#behavior-requirements",
    fix="Report progress under the request's progressToken, with a higher value each time, and stop at the response.",
    public=True,
)
def progress_is_orderly(seen: Observation) -> Notes:
    """Progress names the request's token, only rises, and ends before the response."""
    exchange = seen.need("progress")
    reports = _progress(seen)
    if any(report.get("progressToken") != exchange.params["_meta"]["progressToken"] for report in reports):
        yield Problem(exchange, "progress came under a token that we did not send")
    values = [report["progress"] for report in reports if message_shapes.NUMBER.accepts(report.get("progress"))]
    if any(later <= earlier for earlier, later in pairwise(values)):
        yield Problem(exchange, f"progress does not rise: {quote(values)}")
    if exchange.response is not None and exchange.reply.messages[-1].get("method") == _PROGRESS:
        yield Problem(exchange, "progress came after the response")


@rule(
    "logging.declared",
    MUST,
    when=lambda seen: seen.greeting and _unprompted(seen, _LOG),
    spec="server/utilities/logging#capabilities",
    fix="Declare the logging capability, or send no notifications/message.",
    public=True,
)
def logs_are_declared(seen: Observation) -> Notes:
    """A server that sends log messages declares `logging`."""
    if not seen.declares("logging"):
        yield Problem(_unprompted(seen, _LOG)[0][0], "the server sent a log message, but does not declare logging")


def _announces_changes(seen: Observation) -> bool:
    return bool(changing_lists(seen))


def _subscription(exchange: Exchange) -> list[tuple[object, bool]]:
    """Each notification's method, and whether it carries the request's id."""
    notifications = [message for message in exchange.reply.messages if "method" in message]
    return [(message["method"], _subscription_id(message) == exchange.request_id) for message in notifications]


@rule(
    "listen.acknowledged",
    MUST,
    since=R2026_07,
    when=_announces_changes,
    probes=["listen"],
    spec="basic/patterns/subscriptions#acknowledgment",
    fix=f"Start each subscription with {_ACKNOWLEDGED}, with the request's id as subscriptionId in _meta.",
    public=True,
)
def subscriptions_are_acknowledged(seen: Observation) -> Notes:
    """A subscription starts with its acknowledgment, tagged with the request's id."""
    exchange = seen.need("listen")
    received = _subscription(exchange)
    if not received:
        yield doubt_about(exchange) or Problem(exchange, f"{drew(exchange)}, and no acknowledgment")
    elif received[0] != (_ACKNOWLEDGED, True):
        yield Problem(exchange, f"the first message is {quote(received[0][0])}, not a tagged acknowledgment")


@rule(
    "listen.filtered",
    MUST,
    since=R2026_07,
    when=_announces_changes,
    probes=["listen"],
    spec="basic/patterns/subscriptions#opening-a-stream",
    fix="Send a subscriber only the types that it asked for, each with its subscriptionId.",
    public=True,
)
def subscriptions_are_filtered(seen: Observation) -> Notes:
    """Only the requested notifications are acknowledged and sent, each tagged."""
    exchange = seen.need("listen")
    wanted = [
        f"notifications/{key.removesuffix('ListChanged')}/list_changed" for key in exchange.params["notifications"]
    ]
    received = _subscription(exchange)
    if not received:
        yield Doubt(exchange, "no subscription was opened")
    acknowledgments = [message for message in exchange.reply.messages if message.get("method") == _ACKNOWLEDGED]
    for message in acknowledgments:
        agreed = as_object(as_object(message.get("params")).get("notifications"))
        for key in agreed:
            if agreed[key] and key not in exchange.params["notifications"]:
                yield Problem(exchange, f"the acknowledgment has {quote(key)}, which was not asked for")
    for method, tagged in received:
        if method != _ACKNOWLEDGED and not (method in (*wanted, _CANCELLED) and tagged):
            yield Problem(exchange, f"{quote(method)} was not asked for, or is not tagged")


def _ends_its_subscription(seen: Observation) -> bool:
    listen = seen.last("listen")
    if listen is None or not (received := _subscription(listen)):
        return False
    was_closed = listen.via is not Transport.STDIO and not listen.left_open and not listen.fault
    return was_closed or listen.response is not None or (_CANCELLED, True) in received


@rule(
    "listen.graceful-end",
    SHOULD,
    since=R2026_07,
    when=_ends_its_subscription,
    probes=["listen"],
    spec="basic/patterns/subscriptions#graceful-closure",
    fix="Before you close a subscription, answer its request with a result that has the subscriptionId in _meta.",
    public=True,
)
def subscriptions_end_with_a_result(seen: Observation) -> Notes:
    """A subscription that the server ends closes with a tagged result."""
    exchange = seen.need("listen")
    if exchange.result is None or _subscription_id(as_object(exchange.response)) != exchange.request_id:
        yield Problem(exchange, "the server ended the subscription without a tagged result")
