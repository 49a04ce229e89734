"""JSON-RPC envelopes, ids and error codes."""

import re
from collections.abc import Iterator

from checks.judging.rule import MUST, PRACTICE, SHOULD, Doubt, Notes, Problem, rule
from checks.observation.answers import is_internal_error, was_dispatched
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange, Transport
from checks.parse.jsontext import as_object, is_integer
from checks.plan.legacy import stands_for_unknown_method
from checks.protocol import message_shapes, spec
from checks.protocol.revisions import R2024_11, R2025_03, R2026_07
from checks.rules.expect import doubt_about, drew, expect_served, expect_shape, has_control, last_tries, no_control
from checks.util.text import quote

MAX_ERROR_MESSAGE = 400
STACK_TRACE = re.compile(r"Traceback \(most recent call last\)|\n\s{1,8}at [^\n]{1,300}:\d+")
_TURNED_AWAY_UNREAD = ("origin", "origin-null", "origin-same", "foreign-host")
_MAY_NEED_INPUT = ("tools/call", "prompts/get", "resources/read")


def _may_batch(seen: Observation) -> bool:
    borrows_its_transport = seen.revision == R2024_11 and seen.transport is Transport.STREAMABLE_HTTP
    return seen.revision == R2025_03 or borrows_its_transport


def _envelope_faults(seen: Observation, exchange: Exchange) -> Iterator[str]:
    response = exchange.response
    if response is None:
        yield "holds no JSON-RPC response"
        return
    yield from exchange.reply.deviations
    if exchange.reply.batched and not _may_batch(seen):
        yield f"is in a batch, which only {R2025_03} allows"
    if len(exchange.responses) > 1 and not exchange.relayed:
        yield "holds more than one response"
    if response.get("jsonrpc") != "2.0":
        yield 'lacks "jsonrpc": "2.0"'
    if ("result" in response) == ("error" in response):
        yield "has both result and error" if "result" in response else "has neither result nor error"
    elif "result" in response and exchange.result is None:
        yield "has a result that is no object"
    elif "error" in response:
        error = as_object(response["error"])
        if not (is_integer(error.get("code")) and isinstance(error.get("message"), str)):
            yield "has an error without an integer code and a message"


@rule(
    "rpc.envelope",
    MUST,
    spec="base#messages",
    fix='Answer each request with one UTF-8 JSON object: "jsonrpc": "2.0", the id, and a result or an error.',
    public=True,
)
def envelopes_are_valid(seen: Observation) -> Notes:
    """Each reply is one JSON-RPC 2.0 response, with a result or a well-formed error but not both."""
    for exchange in seen.replies:
        if exchange.response is None and exchange.probe == "listen":
            continue
        # From 2025-11-25 a server may close a stream early and deliver the response on resumption.
        if exchange.response is None and exchange.reply.is_stream and b"id:" in exchange.body and not seen.is_modern:
            yield Doubt(exchange, f"the stream for {exchange.probe} ended early, and was not resumed")
        else:
            for fault in _envelope_faults(seen, exchange):
                yield Problem(exchange, f"the reply to {exchange.probe} {fault}")


@rule(
    "rpc.id-echo", MUST, spec="base#responses", fix="Copy the request's id into the response, unchanged.", public=True
)
def ids_come_back(seen: Observation) -> Notes:
    """A response carries its request's id, unless a legacy server refused it at the HTTP layer."""
    for exchange in seen.replies:
        if exchange.response is None:
            continue
        id_ = exchange.response.get("id")
        refused = not exchange.accepted and exchange.result is None
        excused = refused and (not seen.is_modern or exchange.probe in _TURNED_AWAY_UNREAD)
        if not excused and (id_ != exchange.request_id or isinstance(id_, bool)):
            yield Problem(exchange, f"request {exchange.request_id} was answered with the id {quote(id_)}")


@rule(
    "rpc.string-id",
    MUST,
    probes=["string-id"],
    spec="base#requests",
    fix="Accept request ids that are strings as well as integers.",
    public=True,
)
def string_ids_work(seen: Observation) -> Notes:
    """A request whose id is a string is served like any other."""
    exchange = seen.need("string-id")
    if not was_dispatched(exchange):
        yield from expect_served(seen, exchange)


def _unknown_method(seen: Observation) -> Exchange:
    """The request for an unknown method. To a legacy server, discover is one too."""
    discover = seen.last("discover")
    stands_in = not seen.is_modern and stands_for_unknown_method(discover)
    if discover and stands_in and seen.last("unknown-method") is None and discover.via is seen.transport:
        return discover
    return seen.need("unknown-method")


@rule(
    "rpc.bad-request-errors",
    MUST,
    probes=["unknown-method", "nameless-call"],
    spec="base#messages",
    fix="Answer an unknown method, or params that do not fit the method, with a JSON-RPC error.",
    public=True,
)
def bad_requests_draw_errors(seen: Observation) -> Notes:
    """An unknown method or malformed params draw an error, not success or silence."""
    for exchange in (_unknown_method(seen), *seen.all("nameless-call")[-1:]):
        silent = exchange.via is Transport.STDIO and exchange.requests and exchange.response is None
        if not silent and not is_internal_error(exchange) and (doubt := doubt_about(exchange)):
            yield doubt
        elif silent or (exchange.accepted and exchange.error is None and not as_object(exchange.result).get("isError")):
            yield Problem(exchange, drew(exchange))
        elif not has_control(seen):
            yield no_control(exchange)


@rule(
    "rpc.standard-codes",
    PRACTICE,
    probes=["unknown-method", "nameless-call", "bad-json"],
    spec="base#error-codes",
    fix="Use -32601 for an unknown method, -32602 for bad params and -32700 for bad JSON.",
    public=True,
)
def errors_use_standard_codes(seen: Observation) -> Notes:
    """Bad requests draw the codes that JSON-RPC defines for them."""
    # A call with no name cannot have a matching Mcp-Name either.
    nameless = (spec.INVALID_PARAMS, spec.HEADER_MISMATCH)
    cases: list[tuple[Exchange, tuple[int, ...]]] = [(_unknown_method(seen), (spec.METHOD_NOT_FOUND,))]
    cases += [(exchange, nameless) for exchange in last_tries(seen, "nameless-call")]
    if seen.transport is Transport.STREAMABLE_HTTP:
        cases += [(exchange, (spec.PARSE_ERROR,)) for exchange in last_tries(seen, "bad-json")]
    for exchange, codes in cases:
        if exchange.code not in codes:
            yield doubt_about(exchange) or Problem(exchange, f"{drew(exchange)}, not error {codes[0]}")


@rule(
    "rpc.result-type",
    MUST,
    since=R2026_07,
    when=lambda seen: seen.results,
    spec="base#result-responses",
    fix='Give every result a resultType, which is "complete" for an ordinary one.',
    public=True,
)
def results_have_a_type(seen: Observation) -> Notes:
    """Every result has a known `resultType`."""
    for exchange, result in seen.results:
        kind = result.get("resultType")
        if kind in ("complete", "input_required"):
            continue
        if isinstance(kind, str) and seen.capabilities.get("extensions"):
            yield Doubt(exchange, f"the resultType {quote(kind)} may belong to a declared extension")
        else:
            yield Problem(exchange, f"the result of {exchange.method} has the resultType {quote(kind)}")


@rule(
    "rpc.input-required",
    MUST,
    since=R2026_07,
    when=lambda seen: seen.results,
    spec="basic/patterns/mrtr#supported-requests",
    fix="Return input_required only from tools/call, prompts/get or resources/read, "
    "with inputRequests or requestState.",
    public=True,
)
def input_is_asked_for_properly(seen: Observation) -> Notes:
    """`input_required` answers only a call, get or read, is not empty, and asks for things that clients know."""
    for exchange, result in seen.results:
        if result.get("resultType") == "input_required":
            if exchange.method not in _MAY_NEED_INPUT:
                yield Problem(exchange, f"{exchange.method} may not return input_required")
            elif "inputRequests" not in result and "requestState" not in result:
                yield Problem(exchange, "input_required has neither inputRequests nor requestState")
            yield from expect_shape(seen, exchange, "input_required", result, message_shapes.INPUT_REQUIRED)


@rule(
    "rpc.reserved-codes",
    MUST,
    since=R2026_07,
    when=lambda seen: seen.errors,
    spec="base#error-codes",
    fix="Drop -32002 and -32042, and use codes from -32020 to -32099 only as the specification defines them.",
    public=True,
)
def reserved_codes_are_respected(seen: Observation) -> Notes:
    """No error uses a retired code, or a reserved one that is undefined or out of place."""
    for exchange, _ in seen.errors:
        code = exchange.code or 0
        undefined = code == spec.RESOURCE_NOT_FOUND or (-32099 <= code <= -32020 and code not in spec.MODERN_CODES)
        valid_request = exchange.probe in ("discover", "tools", "prompts", "resources", "templates")
        if code in spec.PROPOSED_CODES:
            yield Doubt(exchange, f"{drew(exchange)}, a reserved code that a proposal may since have defined")
        elif undefined:
            yield Problem(exchange, f"{drew(exchange)}, a code that is retired or reserved")
        elif valid_request and code in (spec.HEADER_MISMATCH, spec.UNSUPPORTED_VERSION):
            yield Problem(exchange, f"{drew(exchange)}, though its headers and version were right")


@rule(
    "rpc.legacy-codes",
    SHOULD,
    since=R2026_07,
    when=lambda seen: seen.errors,
    spec="base#error-codes",
    fix="Use a standard code, or one of your own outside -32768 to -32000.",
    public=True,
)
def legacy_codes_are_avoided(seen: Observation) -> Notes:
    """No error uses a code from -32000 to -32019."""
    for exchange, _ in seen.errors:
        if -32019 <= (exchange.code or 0) <= -32000 and exchange.code != spec.RESOURCE_NOT_FOUND:
            yield Problem(exchange, drew(exchange))


@rule(
    "rpc.own-codes",
    SHOULD,
    since=R2026_07,
    when=lambda seen: seen.errors,
    spec="base#error-codes",
    fix="Number your own errors outside -32768 to -32000.",
    public=True,
)
def own_codes_avoid_the_reserved_range(seen: Observation) -> Notes:
    """No error has a code from -32768 to -32100 that JSON-RPC does not define."""
    for exchange, _ in seen.errors:
        if -32768 <= (exchange.code or 0) <= -32100 and exchange.code not in spec.STANDARD_CODES:
            yield Problem(exchange, drew(exchange))


@rule(
    "rpc.concise-message",
    SHOULD,
    when=lambda seen: seen.errors,
    spec="schema#error",
    fix="Keep error.message to one short sentence, and put details in error.data.",
    public=True,
)
def error_messages_are_short(seen: Observation) -> Notes:
    """An error message is no dump or stack trace."""
    for exchange, error in seen.errors:
        message = str(error.get("message"))
        if len(message) > MAX_ERROR_MESSAGE or message.count("\n") > 3 or STACK_TRACE.search(message):
            yield Problem(exchange, f"the error for {exchange.probe} has a message of {len(message)} characters")


@rule(
    "rpc.ignores-notifications",
    MUST,
    probes=["notify"],
    spec="base#notifications",
    fix="Send no response to a message that has no id.",
    public=True,
)
def notifications_draw_no_response(seen: Observation) -> Notes:
    """An unknown notification draws no response."""
    exchange = seen.need("notify")
    if exchange.accepted and exchange.response is not None:
        yield Problem(exchange, drew(exchange))
    elif doubt := doubt_about(exchange):
        yield doubt
