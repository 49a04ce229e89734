"""Authorization, as far as it shows without a token.

Behind a wall the revision is unknown, so the OAuth rules count there as `readiness`, not as violations.
"""

from checks.access import oauth
from checks.access.oauth import OAuthDiscovery
from checks.judging.rule import MUST, READINESS, SHOULD, Doubt, Notes, Problem, rule
from checks.observation.answers import proves_nothing
from checks.observation.observe import NotProbed, Observation
from checks.parse.jsontext import as_list
from checks.protocol.revisions import R2025_03, R2025_06, R2025_11, R2026_07
from checks.rules.expect import drew, unmeasured
from checks.util.text import quote

_OPENING_PROBES = ("initialize", "discover", "no-token")


def _is_walled(seen: Observation) -> bool:
    return seen.wall is not None and seen.wall.status != 402


def _uses_oauth(seen: Observation) -> bool:
    return seen.oauth is not None and seen.oauth.uses_oauth


def _owes_a_challenge(seen: Observation) -> bool:
    """Whether the wall is a 401, a 403 or OAuth's. A scheme of the server's own may refuse in any other way."""
    return seen.wall is not None and (seen.wall.status in (401, 403) or _uses_oauth(seen))


def _has_resource(seen: Observation) -> bool:
    return seen.oauth is not None and seen.oauth.resource_reply is not None


def discovered(seen: Observation) -> OAuthDiscovery:
    """What the OAuth lookups found. If there is no wall, the rule's outcome is `not_probed`."""
    if seen.oauth is None:
        raise NotProbed("prm")
    return seen.oauth


@rule(
    "auth.challenge",
    MUST,
    since=R2025_03,
    unclaimed=MUST,
    when=_owes_a_challenge,
    probes=_OPENING_PROBES,
    spec="auth#error-handling",
    fix="Answer missing credentials with HTTP 401 and a WWW-Authenticate header, and keep gateways from renaming it.",
)
def wall_is_a_challenge(seen: Observation) -> Notes:
    """A 401 has `WWW-Authenticate`, and a server that uses OAuth answers missing credentials with 401."""
    wall = discovered(seen).wall
    if wall.status == 403:
        yield Doubt(wall, "a 403 may be about something other than missing credentials")
    elif wall.status != 401:
        yield Problem(wall, f"credentials are asked for under HTTP {wall.status}")
    elif not wall.headers.get("www-authenticate", "").strip():
        yield Problem(wall, "the 401 has no WWW-Authenticate header")


@rule(
    "auth.uses-oauth",
    SHOULD,
    since=R2025_03,
    unclaimed=SHOULD,
    when=_is_walled,
    probes=["prm", "as"],
    spec="auth#protocol-requirements",
    fix="Offer OAuth with protected resource metadata, so that any client can sign in.",
)
def wall_follows_mcp_authorization(seen: Observation) -> Notes:
    """A protected server follows MCP authorization at all."""
    found = discovered(seen)
    if not found.uses_oauth:
        seen.need("prm")
        if oauth.is_unsettled([*found.resource_lookups, *found.issuer_lookups]):
            yield Doubt(found.wall, "a metadata lookup got no clear answer")
        else:
            yield Problem(found.wall, "there is no metadata pointer and no discovery document")


@rule(
    "auth.prm-found",
    MUST,
    since=R2025_06,
    unclaimed=READINESS,
    when=_uses_oauth,
    probes=["prm"],
    spec="authd#protected-resource-metadata-discovery-requirements",
    fix="Serve RFC 9728 metadata, and point to it once with resource_metadata in WWW-Authenticate.",
)
def resource_metadata_is_found(seen: Observation) -> Notes:
    """Resource metadata is where the challenge points, or at a well-known path."""
    found = discovered(seen)
    last = seen.need("prm")
    if found.resource_found is None:
        yield Doubt(last, "a metadata lookup got no clear answer")
    elif not found.resource_found:
        yield Problem(last, "no location has a resource metadata document")
    elif seen.revision == R2025_06 and not found.pointers:
        yield Problem(found.wall, "2025-06-18 needs resource_metadata in the challenge")


@rule(
    "auth.prm-servers",
    MUST,
    since=R2025_06,
    unclaimed=READINESS,
    when=_has_resource,
    probes=["prm"],
    spec="authd#authorization-server-location",
    fix="List your issuer's URL in authorization_servers.",
)
def resource_names_a_server(seen: Observation) -> Notes:
    """The resource metadata names at least one authorization server."""
    found = discovered(seen)
    if not oauth.first_issuer(found.resource):
        yield Problem(found.resource_reply, "authorization_servers names no server")


@rule(
    "auth.prm-resource",
    MUST,
    since=R2025_06,
    unclaimed=READINESS,
    when=_has_resource,
    probes=["prm"],
    spec="auth#canonical-server-uri",
    fix="Set resource to exactly the URL that clients connect to.",
)
def resource_is_this_server(seen: Observation) -> Notes:
    """`resource` identifies this server, as RFC 9728 section 3.3 demands."""
    found = discovered(seen)
    # A document that was found at the root, with no pointer to it, rightly describes the origin.
    at_root = found.resource_reply and found.resource_reply.url.endswith(oauth.RESOURCE_PATH) and not found.pointers
    named = found.resource.get("resource")
    if not isinstance(named, str):
        yield Problem(found.resource_reply, f"resource is {quote(named)}, not one string")
    elif found.resource_match != "exact" and not (found.resource_match == "origin_only" and at_root):
        yield Problem(found.resource_reply, f"resource is {quote(named)} (match: {found.resource_match})")


@rule(
    "auth.metadata-type",
    MUST,
    since=R2025_06,
    unclaimed=READINESS,
    when=lambda seen: seen.oauth and (seen.oauth.resource_reply or seen.oauth.issuer_reply),
    probes=["prm", "as"],
    spec="authd#authorization-server-location",
    fix="Serve metadata documents under HTTP 200 as application/json.",
)
def metadata_is_labelled(seen: Observation) -> Notes:
    """Resource and issuer metadata come under 200 as `application/json`, as RFC 9728 and RFC 8414 demand."""
    found = discovered(seen)
    for reply in filter(None, (found.resource_reply, found.issuer_reply)):
        if (reply.status, reply.media_type) != (200, "application/json"):
            yield Problem(reply, f"the document came under HTTP {reply.status} as {quote(reply.media_type)}")


@rule(
    "auth.scope-hint",
    SHOULD,
    since=R2025_11,
    unclaimed=READINESS,
    when=_uses_oauth,
    probes=["prm", *_OPENING_PROBES],
    spec="auth#scope-selection-strategy",
    fix='Add scope="..." to the WWW-Authenticate challenge.',
)
def challenge_names_a_scope(seen: Observation) -> Notes:
    """The challenge names a scope."""
    wall = discovered(seen).wall
    if not any(oauth.challenge_values(wall, "scope")):
        yield Problem(wall, "the challenge names no scope")


@rule(
    "auth.no-offline-access",
    SHOULD,
    since=R2026_07,
    unclaimed=READINESS,
    when=_uses_oauth,
    probes=["prm", *_OPENING_PROBES],
    spec="auth#refresh-tokens",
    fix="Remove offline_access from the challenge and from scopes_supported.",
)
def offline_access_is_not_asked(seen: Observation) -> Notes:
    """`offline_access` is in neither the challenge nor the resource metadata."""
    found = discovered(seen)
    if "offline_access" in " ".join(oauth.challenge_values(found.wall, "scope")).split():
        yield Problem(found.wall, "the challenge asks for offline_access")
    seen.need("prm")
    if "offline_access" in as_list(found.resource.get("scopes_supported")):
        yield Problem(found.resource_reply, "scopes_supported has offline_access")


@rule(
    "auth.bad-token-401",
    MUST,
    since=R2025_03,
    unclaimed=READINESS,
    when=_uses_oauth,
    probes=["bad-token"],
    spec="auth#token-handling",
    fix="Answer an invalid or expired token with HTTP 401.",
)
def invalid_token_draws_401(seen: Observation) -> Notes:
    """An invalid token draws 401."""
    exchange = seen.need("bad-token")
    if proves_nothing(exchange):
        yield unmeasured(exchange)
    elif exchange.status != 401:
        yield Problem(exchange, f"{drew(exchange)}, not HTTP 401")
