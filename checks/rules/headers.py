"""The headers that 2026-07-28 mirrors from the body, and the HTTP habits that it drops."""

from dataclasses import replace

from checks.judging.rule import MUST, SHOULD, STREAMABLE, Doubt, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.protocol import spec
from checks.protocol.revisions import R2026_07, Era
from checks.protocol.spec import HEADER_MISMATCH
from checks.rules.expect import (
    doubt_about,
    drew,
    expect_header_refusal,
    expect_refusal,
    expect_refusals,
    expect_served,
    last_tries,
)


def _is_modern_only(seen: Observation) -> bool:
    return seen.era is Era.MODERN


@rule(
    "version.header-mismatch",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["version-mismatch"],
    spec="http#protocol-version-header",
    fix="Compare MCP-Protocol-Version with the version in _meta; refuse a difference with HTTP 400 and -32020.",
    public=True,
)
def versions_must_agree(seen: Observation) -> Notes:
    """Different versions in the header and the body draw 400 and -32020."""
    exchange = seen.need("version-mismatch")
    if exchange.code == spec.UNSUPPORTED_VERSION:
        yield Doubt(exchange, "the body's version was refused first, which is also fair")
    else:
        yield from expect_header_refusal(seen, exchange)


@rule(
    "version.legacy-header-mismatch",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["old-version-header"],
    spec="http#protocol-version-header",
    fix="Tell the era from the body's _meta, not from the header alone, and refuse a difference with 400 and -32020.",
    public=True,
)
def old_header_does_not_hide_a_modern_body(seen: Observation) -> Notes:
    """A legacy version header over a modern body draws 400 and -32020, so it cannot switch header validation off."""
    exchange = seen.need("old-version-header")
    if (exchange.status, exchange.code) != (400, spec.UNSUPPORTED_VERSION):  # it does not speak the header's version
        yield from expect_header_refusal(seen, exchange)


@rule(
    "version.header-required",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    when=_is_modern_only,
    probes=["no-version-header"],
    spec="http#protocol-version-header",
    fix="Refuse a request without MCP-Protocol-Version with HTTP 400 and -32020.",
    public=True,
)
def version_header_is_required(seen: Observation) -> Notes:
    """A server that serves no older clients answers a missing version header with 400 and -32020."""
    yield from expect_header_refusal(seen, seen.need("no-version-header"))


@rule(
    "header.method-required",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["no-method-header"],
    spec="http#server-validation",
    fix="Refuse a request without Mcp-Method with HTTP 400 and -32020.",
    public=True,
)
def method_header_is_required(seen: Observation) -> Notes:
    """A request without `Mcp-Method` draws 400 and -32020."""
    yield from expect_header_refusal(seen, seen.need("no-method-header"))


@rule(
    "header.method-mismatch",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["method-mismatch", "method-case"],
    spec="http#server-validation",
    fix="Compare Mcp-Method with the body's method exactly; refuse a difference with HTTP 400 and -32020.",
    public=True,
)
def method_header_must_match(seen: Observation) -> Notes:
    """An `Mcp-Method` unlike the body's method, if only in case, draws 400 and -32020."""
    for exchange in (seen.need("method-mismatch"), *last_tries(seen, "method-case")):
        yield from expect_header_refusal(seen, exchange)


@rule(
    "header.name-validated",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["name-mismatch", "no-name-header", "name-base64-case"],
    spec="http#server-validation",
    fix="Compare Mcp-Name with params.name or params.uri; refuse a wrong or missing one with HTTP 400 and -32020.",
    public=True,
)
def name_header_must_match(seen: Observation) -> Notes:
    """A wrong or missing `Mcp-Name` draws 400 and -32020."""
    last = seen.need("name-mismatch")
    tried = last_tries(seen, "name-mismatch", "no-name-header", "name-base64-case")
    known = [exchange for exchange in tried if exchange.code != spec.METHOD_NOT_FOUND]
    if not known:
        yield Doubt(last, f"the server has no {last.method} to try it on")
    for exchange in known:
        yield from expect_header_refusal(seen, exchange)


def _name_is_accepted(seen: Observation, exchange: Exchange, how: str) -> Notes:
    seen.need("name-mismatch")
    if doubt := doubt_about(exchange):
        yield doubt
    elif exchange.code == HEADER_MISMATCH:
        yield Problem(exchange, f"a correct Mcp-Name {how} drew -32020")
    elif exchange.response is None or all(wrong.code != HEADER_MISMATCH for wrong in seen.all("name-mismatch")):
        yield Doubt(exchange, "the server was not seen to compare Mcp-Name at all")


@rule(
    "header.name-base64",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["name-base64"],
    spec="http#value-encoding",
    fix="Decode an Mcp-Name of the form =?base64?...?= before comparing it.",
    public=True,
)
def encoded_name_is_decoded(seen: Observation) -> Notes:
    """An `Mcp-Name` in Base64 is decoded before it is compared."""
    yield from _name_is_accepted(seen, seen.need("name-base64"), "in Base64")


@rule(
    "header.whitespace",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["name-padded"],
    spec="http#value-encoding",
    fix="Strip spaces and tabs from both ends of a header's value before comparing it, as RFC 9110 section 5.5 says.",
    public=True,
)
def padding_is_no_part_of_a_value(seen: Observation) -> Notes:
    """Spaces around a header's value are no mismatch."""
    yield from _name_is_accepted(seen, seen.need("name-padded"), "between spaces")


@rule(
    "header.invalid-characters",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["name-raw"],
    spec="http#server-validation",
    fix="Refuse a mirrored header that has bytes outside printable ASCII with HTTP 400 and -32020.",
    public=True,
)
def raw_bytes_are_refused(seen: Observation) -> Notes:
    """An `Mcp-Name` in raw UTF-8, which should have been Base64, draws 400 and -32020."""
    exchange = seen.need("name-raw")
    if exchange.code == spec.METHOD_NOT_FOUND:
        yield Doubt(exchange, f"the server has no {exchange.method} to try it on")
    else:
        yield from expect_header_refusal(seen, exchange)


@rule(
    "header.case-insensitive",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["header-case"],
    spec="http#case-sensitivity",
    fix="Look up header names without regard to case.",
    public=True,
)
def header_names_ignore_case(seen: Observation) -> Notes:
    """Header names work in any case."""
    yield from expect_served(seen, seen.need("header-case"))


@rule(
    "header.param-validated",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["param-header"],
    when=lambda seen: any(tool.shared.mentions_headers for tool in seen.tools),
    spec="http#server-behavior-for-custom-headers",
    fix="Compare each Mcp-Param header with its argument; refuse a wrong or missing one with HTTP 400 and -32020.",
    public=True,
)
def parameter_headers_must_match(seen: Observation) -> Notes:
    """A wrong or missing `Mcp-Param` header draws 400 and -32020, and none is expected for an absent argument."""
    seen.need("param-header")
    for exchange in last_tries(seen, "bad-args"):
        if exchange.code == HEADER_MISMATCH:
            yield Problem(exchange, "a call with no arguments and no Mcp-Param header drew -32020")
    for exchange in seen.all("param-header"):
        if (exchange.status, exchange.code) == (400, spec.INVALID_PARAMS):
            yield Doubt(exchange, "the call's invalid arguments were refused first")
        else:
            yield from expect_header_refusal(seen, exchange)


@rule(
    "http.unknown-method-404",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["unknown-method"],
    spec="http#protocol-version-header",
    fix="Answer an unknown method with HTTP 404 and -32601.",
    public=True,
)
def unknown_method_is_404(seen: Observation) -> Notes:
    """An unknown method draws 404 and -32601."""
    yield from expect_refusals(seen, ("unknown-method",), spec.METHOD_NOT_FOUND, 404)


@rule(
    "http.removed-methods-404",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    probes=["removed-method"],
    spec="http#protocol-version-header",
    fix="Answer a modern ping, logging/setLevel or resources/subscribe that you do not serve with HTTP 404 and -32601.",
    public=True,
)
def removed_methods_are_404(seen: Observation) -> Notes:
    """The methods that 2026-07-28 removed draw 404 and -32601, unless the server still implements them."""
    seen.need("removed-method")
    for exchange in last_tries(seen, "removed-method"):
        if exchange.code == spec.METHOD_NOT_FOUND or exchange.status == 404:
            notes = expect_refusal(seen, exchange, spec.METHOD_NOT_FOUND, 404)
        elif exchange.result is not None or exchange.code in (spec.INVALID_PARAMS, spec.RESOURCE_NOT_FOUND):
            continue  # it ran the method, or read its parameters
        else:
            notes = [doubt_about(exchange) or Doubt(exchange, f"{drew(exchange)}, so it may be implemented or not")]
        for note in notes:
            yield replace(note, message=note.message.replace(exchange.probe, str(exchange.method)))


@rule(
    "http.get-delete-405",
    SHOULD,
    since=R2026_07,
    transports=STREAMABLE,
    when=_is_modern_only,
    probes=["get", "bare-delete"],
    spec="http#earlier-streamable-http-revisions",
    fix="Answer GET and DELETE on the MCP endpoint with HTTP 405.",
    public=True,
)
def old_verbs_are_405(seen: Observation) -> Notes:
    """A modern-only server answers GET and DELETE with 405."""
    for exchange in (seen.need("get"), *seen.all("bare-delete")[-1:]):
        yield from expect_refusal(seen, exchange, None, 405)


@rule(
    "session.ignored",
    SHOULD,
    since=R2026_07,
    transports=STREAMABLE,
    when=_is_modern_only,
    probes=["relist", "relist-plain"],
    spec="http#earlier-streamable-http-revisions",
    fix="Ignore Mcp-Session-Id and Last-Event-ID, and never send a session id.",
    public=True,
)
def sessions_are_ignored(seen: Observation) -> Notes:
    """A modern-only server ignores session and resume headers, and mints or echoes no id."""
    relist = seen.need("relist")
    for exchange in seen.transcript.exchanges:
        if exchange.session:
            yield Problem(exchange, f"the reply to {exchange.probe} has an Mcp-Session-Id")
    if relist.result is None:
        plain_works = seen.need("relist-plain").result is not None
        if doubt := doubt_about(relist):
            yield doubt
        elif plain_works:
            yield Problem(relist, f"with a stale session id, {drew(relist)}")
        else:
            yield Doubt(relist, "the plain request failed too")
