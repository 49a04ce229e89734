"""Statelessness, `server/discover` and versions."""

from checks.access import http_hints, openings
from checks.judging.rule import MUST, PRACTICE, READINESS, SHOULD, Doubt, Notes, Problem, rule
from checks.observation.answers import proves_nothing
from checks.observation.observe import NotProbed, Observation
from checks.observation.paged_list import TOOLS
from checks.observation.transcript import Exchange, Transport, result_of
from checks.parse.jsontext import as_list
from checks.protocol import message_shapes, spec
from checks.protocol.revisions import FIRST_MODERN, R2026_07, Era
from checks.rules.expect import drew, expect_refusal, expect_shape, unmeasured
from checks.util.text import quote


def _may_be_behind(seen: Observation) -> bool:
    return seen.is_open and not seen.is_ahead


def _modern_attempt(seen: Observation) -> Exchange:
    """The POST that a modern server would have answered. An HTTP+SSE endpoint may answer the first with its stream."""
    if seen.modern_opening is None and seen.transport is Transport.HTTP_SSE:
        return seen.exchanges[0]
    return seen.modern_opening or seen.need("discover")


@rule(
    "discover.implemented",
    MUST,
    since=R2026_07,
    earlier=READINESS,
    unclaimed=READINESS,
    when=_may_be_behind,
    probes=["discover"],
    spec="ver#protocol-version-negotiation",
    fix="Answer server/discover with supportedVersions that include the revision, such as 2026-07-28.",
    public=True,
)
def discover_is_implemented(seen: Observation) -> Notes:
    """`server/discover` returns a result that lists the revision."""
    if seen.discover:
        versions = openings.offered_versions(seen.discover)
        if seen.aim not in versions:
            yield Problem(seen.discover, f"server/discover lists only {quote(versions)}")
        return
    takes_no_post = seen.transport is Transport.HTTP_SSE  # whatever the method
    exchange = _modern_attempt(seen) if takes_no_post else seen.need("discover")
    is_in_doubt = proves_nothing(exchange) if seen.is_modern else seen.era_is_in_doubt
    if is_in_doubt:
        yield unmeasured(exchange)
    elif exchange.result is not None:
        yield Problem(exchange, f"{drew(exchange)} without supportedVersions")
    else:
        yield Problem(exchange, drew(exchange))


@rule(
    "modern.served",
    MUST,
    since=R2026_07,
    earlier=READINESS,
    unclaimed=READINESS,
    when=_may_be_behind,
    probes=["discover", "modern-list", "tools", "prompts", "resources"],
    spec="base#statelessness",
    fix="Serve each request from its own _meta, with no initialize and no session before it.",
    public=True,
)
def modern_request_is_served(seen: Observation) -> Notes:
    """A valid modern request is served with no handshake or session."""
    if seen.aim not in seen.offered:
        attempt = _modern_attempt(seen)
        if http_hints.is_throttled(attempt) or (not seen.is_modern and seen.era_is_in_doubt):
            yield unmeasured(attempt)
        else:
            yield Problem(attempt, f"the server does not speak {seen.aim}")
        return
    if seen.revision != seen.aim:
        raise NotProbed("tools")
    if seen.control_list:
        return
    candidates = seen.declared_lists if seen.discover else [seen.listings[TOOLS]]
    listing = next((listing for listing in candidates if not listing.gated), None)
    if listing is None:
        if not seen.discover:
            yield Doubt(seen.need("discover"), "discover failed and the lists need credentials")
    elif listing.first is None:
        raise NotProbed(listing.kind.probe)
    elif http_hints.is_unmeasured(listing.first) or listing.first.code == spec.INTERNAL_ERROR:
        yield unmeasured(listing.first)
    else:
        yield Problem(listing.first, drew(listing.first))


def _discover_result(seen: Observation) -> Exchange | None:
    return seen.discover or next((e for e in seen.all("discover") if e.result is not None), None)


@rule(
    "discover.shape",
    MUST,
    since=R2026_07,
    when=_discover_result,
    probes=["discover"],
    spec="schema#discoverresult",
    fix="Return supportedVersions as strings, capabilities as objects, and serverInfo with a name and version.",
    public=True,
)
def discover_is_well_typed(seen: Observation) -> Notes:
    """The versions, capabilities, instructions and any server identity have the right types."""
    if exchange := _discover_result(seen):
        yield from expect_shape(seen, exchange, "the discover result", exchange.result, message_shapes.DISCOVER)


@rule(
    "discover.coherent",
    PRACTICE,
    since=R2026_07,
    when=lambda seen: seen.discover,
    probes=["discover"],
    spec="server/discover#discoverresult",
    fix="List each version once, as a date, and move serverInfo into _meta.",
    public=True,
)
def discover_is_coherent(seen: Observation) -> Notes:
    """The result lists each version once, and has no fields left over from `initialize`."""
    result = result_of(seen.discover)
    versions = [version for version in as_list(result.get("supportedVersions")) if isinstance(version, str)]
    if len(set(spec.versions_in(versions))) < len(versions) or seen.revision not in versions:
        yield Problem(seen.discover, f"supportedVersions is {quote(versions)}")
    for key in ("protocolVersion", "serverInfo"):
        if key in result:
            yield Problem(seen.discover, f"the result has {key}, a field of initialize")


@rule(
    "version.unsupported",
    MUST,
    since=R2026_07,
    probes=["bad-version"],
    spec="http#protocol-version-header",
    fix="Refuse an unknown version with HTTP 400 and -32022, with data.supported and data.requested.",
    public=True,
)
def unknown_version_is_refused(seen: Observation) -> Notes:
    """An unknown version draws 400 and -32022, naming the supported versions and the requested one."""
    exchange = seen.need("bad-version")
    yield from expect_refusal(seen, exchange, spec.UNSUPPORTED_VERSION, 400)
    if exchange.code == spec.UNSUPPORTED_VERSION:
        yield from expect_shape(
            seen, exchange, "-32022", exchange.error, message_shapes.ERRORS[spec.UNSUPPORTED_VERSION]
        )
        if (requested := exchange.error_data.get("requested")) != exchange.sent_version:
            yield Problem(exchange, f"data.requested is {quote(requested)}, not the version that was sent")


@rule(
    "version.supported-agrees",
    MUST,
    since=R2026_07,
    when=lambda seen: seen.discover and any(map(openings.offered_versions, seen.all("bad-version")[-1:])),
    probes=["bad-version"],
    spec="ver#protocol-version-negotiation",
    fix="Build supportedVersions and the data.supported of -32022 from one list.",
    public=True,
)
def refusal_lists_what_discover_does(seen: Observation) -> Notes:
    """A refusal of a version lists the same modern versions as discover."""
    exchange = seen.need("bad-version")
    refused = sorted({version for version in openings.offered_versions(exchange) if version >= FIRST_MODERN})
    discovered = sorted({version for version in seen.offered if version >= FIRST_MODERN})
    if refused != discovered:
        yield Problem(exchange, f"data.supported has {quote(refused)}, but discover has {quote(discovered)}")


@rule(
    "version.named-to-legacy",
    SHOULD,
    since=R2026_07,
    when=lambda seen: seen.era is Era.MODERN,
    probes=["initialize"],
    spec="ver#backward-compatibility-with-initialization-based-versions",
    fix="Name the supported versions in the error that initialize gets.",
    public=True,
)
def legacy_clients_are_told_the_versions(seen: Observation) -> Notes:
    """A modern-only server names its versions when it refuses `initialize`."""
    exchange = seen.need("initialize")
    if proves_nothing(exchange):
        yield unmeasured(exchange)
    elif seen.aim.encode() not in exchange.body + b"".join(exchange.relayed):
        yield Problem(exchange, "the refusal of initialize names no supported version")
