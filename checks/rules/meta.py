"""`_meta`, in requests and in results."""

import re

from checks.judging.rule import MUST, SHOULD, Doubt, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.paged_list import listed_names
from checks.observation.transcript import Exchange
from checks.parse.jsontext import as_object
from checks.protocol import message_shapes, spec
from checks.protocol.revisions import R2025_06, R2025_11, R2026_07
from checks.protocol.spec import META
from checks.rules.expect import (
    expect_header_refusal,
    expect_refusal,
    expect_refusals,
    expect_served,
    expect_shape,
    last_tries,
)
from checks.util.text import quote

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_META_KEY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?")
# Only the commonest top-level domains, so that com.example.app/ is never taken for a name in forward order.
_FORWARD_DOMAIN = re.compile(r"(?![a-z]{2,3}\.)[^/]+\.(?:com|org|net|io)/", re.I)
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?")
_TRACE_KEYS = ("traceparent", "tracestate", "baggage")
_NEEDED_FOR = {"sampling/createMessage": "sampling", "elicitation/create": "elicitation", "roots/list": "roots"}


def _own_prefixes(seen: Observation) -> list[tuple[Exchange, str]]:
    return [(exchange, key) for exchange, key, _ in seen.meta_entries if "/" in key and not key.startswith(META)]


def _trace_context(seen: Observation) -> list[tuple[Exchange, str, object]]:
    return [entry for entry in seen.meta_entries if entry[1] in _TRACE_KEYS]


def _is_trace_value(key: str, value: object) -> bool:
    if not isinstance(value, str):
        return False
    if key == "traceparent":
        return _TRACEPARENT.fullmatch(value) is not None
    return all("=" in member for member in value.split(",") if member.strip())


@rule(
    "meta.server-info",
    SHOULD,
    since=R2026_07,
    when=lambda seen: seen.results,
    spec="base#meta",
    fix=f"Put {META}serverInfo in the _meta of every result.",
    public=True,
)
def results_identify_the_server(seen: Observation) -> Notes:
    """Results say which server they come from."""
    for exchange, result in seen.results:
        if META + "serverInfo" not in as_object(result.get("_meta")):
            yield Problem(exchange, f"the result of {exchange.method} has no serverInfo in _meta")


def _is_meta_key(key: str) -> bool:
    return len(key) <= 1024 and _META_KEY.fullmatch(key) is not None


@rule(
    "meta.key-format",
    MUST,
    since=R2025_06,
    when=lambda seen: seen.results,
    spec="base#meta",
    fix="Name _meta keys like com.example/some-name: letters and digits, with - _ . inside. Prefix extension ids.",
    public=True,
)
def meta_keys_are_well_formed(seen: Observation) -> Notes:
    """`_meta` keys are well formed, and so are extension ids, which need a prefix."""
    for exchange, key, _ in seen.meta_entries:
        if not _is_meta_key(key):
            yield Problem(exchange, f"the _meta key {quote(key)} is malformed")
    if not seen.is_modern:
        return
    for key in as_object(seen.capabilities.get("extensions")):
        if "/" not in key or not _is_meta_key(key):
            yield Problem(seen.discover, f"the extension id {quote(key)} is malformed or has no prefix")


@rule(
    "meta.reverse-dns",
    SHOULD,
    since=R2025_11,
    when=_own_prefixes,
    spec="base#meta",
    fix="Write the prefix of a _meta key with the top-level domain first: com.example/, not example.com/.",
    public=True,
)
def prefixes_are_reversed(seen: Observation) -> Notes:
    """No `_meta` prefix is plainly a domain name in forward order."""
    for exchange, key in _own_prefixes(seen):
        if _is_meta_key(key) and _FORWARD_DOMAIN.match(key):
            yield Problem(exchange, f"the _meta key {quote(key)} starts with a domain in forward order")


@rule(
    "meta.trace-context",
    MUST,
    since=R2026_07,
    when=_trace_context,
    spec="base#meta",
    fix="Give traceparent, tracestate and baggage the values of the W3C headers of those names.",
    public=True,
)
def trace_context_is_w3c(seen: Observation) -> Notes:
    """A `traceparent` has the W3C format, and `tracestate` and `baggage` are lists of `key=value`."""
    for exchange, key, value in _trace_context(seen):
        if not _is_trace_value(key, value):
            yield Problem(exchange, f"{key} is malformed")


@rule(
    "meta.required-fields",
    MUST,
    since=R2026_07,
    probes=["no-capabilities", "no-meta-version", "no-meta"],
    spec="base#meta",
    fix="Refuse a request whose _meta lacks protocolVersion or clientCapabilities with HTTP 400 and -32602.",
    public=True,
)
def missing_meta_is_refused(seen: Observation) -> Notes:
    """A request that lacks a required `_meta` field draws 400 and -32602."""
    yield from expect_refusals(seen, ("no-capabilities",), spec.INVALID_PARAMS, 400)
    # With no version in the body, the header does not match it either: that clause's code is as right.
    for exchange in last_tries(seen, "no-meta-version", "no-meta"):
        if exchange.status and (exchange.code == spec.HEADER_MISMATCH or exchange.response is None):
            yield from expect_header_refusal(seen, exchange)
        else:
            yield from expect_refusal(seen, exchange, spec.INVALID_PARAMS, 400)


@rule(
    "meta.client-info-optional",
    MUST,
    since=R2026_07,
    probes=["no-client-info"],
    spec="base#meta",
    fix="Serve a request whose _meta has no clientInfo.",
    public=True,
)
def client_info_is_optional(seen: Observation) -> Notes:
    """A request without `clientInfo` is served."""
    yield from expect_served(seen, seen.need("no-client-info"))


@rule(
    "meta.client-info-ignored",
    SHOULD,
    since=R2026_07,
    when=lambda seen: seen.control_list and all(e.result is not None for e in last_tries(seen, "no-client-info")),
    probes=["no-client-info"],
    spec="base#meta",
    fix="Use clientInfo for display and logs alone; any client can claim any name.",
    public=True,
)
def client_info_changes_nothing(seen: Observation) -> Notes:
    """A list has the same items without `clientInfo`."""
    nameless = seen.need("no-client-info")
    before = set(listed_names(seen.control or nameless))
    if set(listed_names(nameless)) != before:
        if set(listed_names(seen.need("relist"))) == before:
            yield Problem(nameless, "without clientInfo, the list has other items")
        else:
            yield Doubt(nameless, "the list changed, perhaps over time")


@rule(
    "meta.client-capabilities",
    MUST,
    since=R2026_07,
    spec="base#meta",
    fix="Ask only for what the request declares; otherwise answer HTTP 400 and -32021 with requiredCapabilities.",
    public=True,
)
def only_declared_capabilities_are_used(seen: Observation) -> Notes:
    """Nothing undeclared is asked of the client, and -32021 comes with 400 and a capabilities object."""
    for exchange, result in seen.results:
        declared = as_object(as_object(exchange.params.get("_meta")).get(META + "clientCapabilities"))
        for request in as_object(result.get("inputRequests")).values():
            needed = _NEEDED_FOR.get(str(as_object(request).get("method")))
            if needed and needed not in declared:
                yield Problem(exchange, f"the server asked for {needed}, which the request did not declare")
    for exchange, _ in seen.errors:
        # A request with no capabilities at all is malformed, and its reply is judged by meta.required-fields.
        if exchange.code == spec.MISSING_CAPABILITY and exchange.probe != "no-capabilities":
            yield from expect_shape(
                seen, exchange, "-32021", exchange.error, message_shapes.ERRORS[spec.MISSING_CAPABILITY]
            )
            if exchange.status not in (400, None):
                yield Problem(exchange, f"-32021 came under HTTP {exchange.status}, not 400")
