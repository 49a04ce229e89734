"""How replies travel: content types, event streams and standard output."""

from checks.judging.rule import MUST, PRACTICE, READINESS, SHOULD, STREAMABLE, Doubt, Notes, Problem, rule
from checks.observation.observe import NotProbed, Observation
from checks.observation.transcript import Exchange, Fault, Transport
from checks.protocol.revisions import R2025_03, R2025_11, R2026_07
from checks.rules.expect import doubt_about, expect_ignored, has_control, no_control
from checks.util.text import quote

_HTTP_SSE = (Transport.HTTP_SSE,)


def _streams(seen: Observation) -> list[Exchange]:
    return [exchange for exchange in seen.replies if exchange.reply.is_stream]


@rule(
    "http.content-type",
    MUST,
    since=R2025_03,
    transports=STREAMABLE,
    spec="http#sending-messages",
    fix="Label a JSON reply application/json, and an event stream text/event-stream.",
    public=True,
)
def replies_are_labelled(seen: Observation) -> Notes:
    """A request is answered as JSON or as an event stream, and labelled so."""
    for exchange in seen.replies:
        wanted = "text/event-stream" if exchange.reply.is_stream else "application/json"
        if exchange.accepted and exchange.body and exchange.media_type != wanted:
            yield Problem(exchange, f"the reply to {exchange.probe} is labelled {quote(exchange.media_type)}")


@rule(
    "http.notification-202",
    MUST,
    since=R2025_03,
    transports=STREAMABLE,
    probes=["initialized", "notify"],
    spec="http#sending-messages",
    fix="Answer a notification with HTTP 202 and no body.",
    public=True,
)
def notifications_draw_202(seen: Observation) -> Notes:
    """A notification draws an empty 202, or an HTTP error."""
    sent = [exchange for probe in ("initialized", "notify") if (exchange := seen.last(probe))]
    if not sent:
        raise NotProbed("notify" if seen.is_modern else "initialized")
    for exchange in sent:
        if exchange.accepted and (exchange.status != 202 or exchange.body.strip()):
            with_body = " with a body" if exchange.body.strip() else ""
            yield Problem(exchange, f"a notification drew HTTP {exchange.status}{with_body}")
        elif doubt := doubt_about(exchange):
            yield doubt


@rule(
    "http.rejects-non-json",
    PRACTICE,
    since=R2025_03,
    transports=STREAMABLE,
    probes=["text-plain"],
    spec="http#sending-messages",
    fix="Refuse a body that is not application/json with HTTP 415.",
    public=True,
)
def plain_text_is_refused(seen: Observation) -> Notes:
    """A `text/plain` body, which a web page can send without a preflight, is refused."""
    exchange = seen.need("text-plain")
    if exchange.result is not None:
        yield Problem(exchange, "a body labelled text/plain was served")
    elif doubt := doubt_about(exchange):
        yield doubt
    elif not has_control(seen):
        yield no_control(exchange)


@rule(
    "stream.ends",
    SHOULD,
    since=R2025_03,
    transports=STREAMABLE,
    when=_streams,
    spec="http#receiving-messages",
    fix="Close the event stream once the response is sent.",
    public=True,
)
def streams_end(seen: Observation) -> Notes:
    """A stream closes after its response."""
    for exchange in _streams(seen):
        if exchange.left_open and exchange.response is not None:
            yield Problem(exchange, f"the stream for {exchange.probe} stayed open after its response")


@rule(
    "stream.unbuffered",
    SHOULD,
    since=R2026_07,
    transports=STREAMABLE,
    when=_streams,
    spec="http#receiving-messages",
    fix="Send X-Accel-Buffering: no with every event stream.",
    public=True,
)
def streams_ask_not_to_be_buffered(seen: Observation) -> Notes:
    """Streams carry `X-Accel-Buffering: no`."""
    for exchange in _streams(seen):
        if exchange.headers.get("x-accel-buffering", "").lower() == "no":
            continue
        if exchange.headers.get("server", "").lower().startswith(("nginx", "openresty")):
            yield Doubt(exchange, "nginx removes X-Accel-Buffering before it can reach us")
        else:
            yield Problem(exchange, f"the stream for {exchange.probe} has no X-Accel-Buffering: no")


@rule(
    "sse.endpoint-event",
    MUST,
    unclaimed=MUST,
    until=R2025_11,
    transports=_HTTP_SSE,
    probes=["get"],
    spec="2024-11-05:basic/transports#http-with-sse",
    fix="Start the stream with an endpoint event whose data is the plain URL to POST to.",
    public=True,
)
def stream_announces_its_endpoint(seen: Observation) -> Notes:
    """An HTTP+SSE stream announces where to POST."""
    stream = seen.need("get")
    if not any(each.message_url for each in seen.all("get")):
        yield Problem(stream, "the stream has no endpoint event with a usable URL")


@rule(
    "deprecated.http-sse",
    READINESS,
    until=R2025_11,
    transports=_HTTP_SSE,
    probes=["get"],
    spec="http#httpsse-transport-2024-11-05",
    fix="Serve Streamable HTTP, and list that URL in the registry.",
    public=True,
)
def transport_is_current(seen: Observation) -> Notes:
    """The endpoint is not on the deprecated HTTP+SSE transport alone."""
    yield Problem(seen.need("get"), "this URL serves only HTTP+SSE")


@rule(
    "stdio.stdout-clean",
    MUST,
    unclaimed=MUST,
    transports=(Transport.STDIO,),
    probes=["any"],
    spec="stdio",
    fix="Write logs to standard error, and each message to standard output as one line.",
    public=True,
)
def standard_output_is_clean(seen: Observation) -> Notes:
    """Standard output carries MCP messages only, one a line."""
    for exchange in seen.transcript.exchanges:
        for line in exchange.reply.strays:
            yield Problem(exchange, f"standard output has the line {quote(line.decode(errors='replace'))}")


@rule(
    "stdio.stale-cancel",
    SHOULD,
    since=R2026_07,
    transports=(Transport.STDIO,),
    probes=["stale-cancel"],
    spec="basic/patterns/cancellation#error-handling",
    fix="Ignore a cancellation whose request id you do not know.",
    public=True,
)
def stale_cancellation_is_ignored_on_stdio(seen: Observation) -> Notes:
    """Cancelling an unknown request is ignored. From 2026-07-28, only stdio has cancellation messages."""
    yield from expect_ignored(seen.need("stale-cancel"))


@rule(
    "stdio.exits-on-eof",
    SHOULD,
    since=R2026_07,
    earlier=PRACTICE,
    transports=(Transport.STDIO,),
    probes=["end-input"],
    spec="stdio#shutdown",
    fix="Exit when standard input ends; stop any timer or thread that keeps the process alive.",
    public=True,
)
def process_ends_with_its_input(seen: Observation) -> Notes:
    """The process exits once its standard input is closed."""
    exchange = seen.need("end-input")
    if not exchange.requests:
        yield Doubt(exchange, "the process had ended already")
    elif exchange.fault is Fault.TIMEOUT:
        yield Problem(exchange, exchange.detail)
