"""Protection against DNS rebinding. The text never says which origins are invalid, so these stay out of headlines."""

from checks.judging.rule import HTTP, MUST, PRACTICE, Doubt, Notes, Problem, rule
from checks.observation.answers import lost_its_session, proves_nothing, was_dispatched
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.parse.url import parse_url
from checks.protocol.revisions import R2025_11
from checks.rules.expect import drew, unmeasured

_CLAUSE = "http#security--endpoint"


def _control_works(seen: Observation) -> bool:
    return seen.control is not None if seen.is_modern else any(map(was_dispatched, seen.all("ping", "origin")))


def _must_be_refused(seen: Observation, exchange: Exchange, what: str) -> Notes:
    if was_dispatched(exchange):
        yield Problem(exchange, f"a request with {what} was served")
    elif proves_nothing(exchange) or lost_its_session(exchange):
        yield unmeasured(exchange)
    elif not _control_works(seen):
        yield Doubt(exchange, "the same request was refused without it too")


def _was_refused(seen: Observation) -> bool:
    return not any(map(was_dispatched, seen.all("origin")))


@rule(
    "origin.validated",
    MUST,
    transports=HTTP,
    probes=["origin", "ping"],
    spec=_CLAUSE,
    fix="Refuse any request whose Origin header is present and not on your allow-list.",
)
def foreign_origin_is_refused(seen: Observation) -> Notes:
    """A request from a foreign `Origin` is not served."""
    yield from _must_be_refused(seen, seen.need("origin"), "a foreign Origin")


@rule(
    "origin.status-403",
    MUST,
    since=R2025_11,
    transports=HTTP,
    when=_was_refused,
    probes=["origin"],
    spec=_CLAUSE,
    fix="Refuse an invalid Origin with HTTP 403.",
)
def foreign_origin_draws_403(seen: Observation) -> Notes:
    """The refusal of a foreign `Origin` is a 403."""
    exchange = seen.need("origin")
    if doubts := list(_must_be_refused(seen, exchange, "a foreign Origin")):
        yield from doubts
    elif exchange.status != 403:
        yield Problem(exchange, f"{drew(exchange)}, not HTTP 403")


@rule(
    "origin.sensible",
    PRACTICE,
    transports=HTTP,
    probes=["origin-null", "origin-same"],
    spec=_CLAUSE,
    fix="Refuse Origin: null, and serve your own origin and requests that have none.",
)
def origin_policy_is_sensible(seen: Observation) -> Notes:
    """`Origin: null` is refused, and the server's own origin is served."""
    yield from _must_be_refused(seen, seen.need("origin-null"), "Origin: null")
    own = seen.need("origin-same")
    if not was_dispatched(own) and _control_works(seen):
        yield (unmeasured(own) if proves_nothing(own) else Problem(own, f"with its own origin, {drew(own)}"))


@rule(
    "origin.preflight",
    PRACTICE,
    transports=HTTP,
    probes=["preflight"],
    spec=_CLAUSE,
    fix="Allow credentials only for origins on your allow-list; never reflect the Origin header.",
)
def preflight_grants_no_credentials(seen: Observation) -> Notes:
    """A CORS preflight does not grant credentials to just any origin."""
    exchange = seen.need("preflight")
    reflected = exchange.headers.get("access-control-allow-origin") == exchange.sent_headers.get("Origin")
    if exchange.accepted and reflected and exchange.headers.get("access-control-allow-credentials") == "true":
        yield Problem(exchange, "the preflight allows credentials from a foreign origin")
    elif proves_nothing(exchange):
        yield unmeasured(exchange)


def _is_local(seen: Observation) -> bool:
    url = parse_url(seen.transcript.url)
    return url is not None and url.is_loopback


@rule(
    "origin.host-header",
    PRACTICE,
    transports=HTTP,
    when=_is_local,
    probes=["foreign-host"],
    spec=_CLAUSE,
    fix="On loopback, refuse a Host header that is not localhost or a loopback address.",
)
def foreign_host_is_refused(seen: Observation) -> Notes:
    """A server on loopback refuses a foreign `Host`."""
    yield from _must_be_refused(seen, seen.need("foreign-host"), "a foreign Host")
