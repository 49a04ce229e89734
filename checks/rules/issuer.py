"""The authorization server, as far as its metadata shows it. Levels behind a wall are as in authorization.py."""

from checks.access import oauth
from checks.judging.rule import MUST, READINESS, SHOULD, Doubt, Notes, Problem, rule
from checks.observation.observe import NotProbed, Observation
from checks.parse.jsontext import as_list, as_text
from checks.parse.url import Url, parse_url
from checks.protocol.message_shapes import TEXT, TEXTS
from checks.protocol.revisions import R2025_03, R2025_06, R2025_11, R2026_07
from checks.protocol.shape_language import Record, find_mismatch
from checks.rules.authorization import discovered
from checks.util.text import quote

_LISTS = ("grant_types_supported", "scopes_supported", "code_challenge_methods_supported")
_METADATA = Record({"issuer!": TEXT, "response_types_supported!": TEXTS, **dict.fromkeys(_LISTS, TEXTS)})


def _has_issuer(seen: Observation) -> bool:
    return seen.oauth is not None and seen.oauth.issuer_reply is not None


def _grants_codes(seen: Observation) -> bool:
    return _has_issuer(seen) and discovered(seen).grants_codes


@rule(
    "auth.as-metadata",
    MUST,
    since=R2025_06,
    unclaimed=READINESS,
    probes=["as"],
    when=lambda seen: seen.oauth and oauth.first_issuer(seen.oauth.resource),
    spec="authd#authorization-server-metadata-discovery",
    fix="Serve RFC 8414 or OpenID metadata whose issuer is, to the letter, the URL in authorization_servers.",
)
def issuer_metadata_is_found(seen: Observation) -> Notes:
    """The authorization server has metadata, with an identical `issuer`."""
    found = discovered(seen)
    named = oauth.first_issuer(found.resource)
    if found.issuer_reply:
        if found.issuer.get("issuer") != named:
            yield Problem(found.issuer_reply, f"issuer is {quote(found.issuer.get('issuer'))}, not {quote(named)}")
        elif seen.revision == R2025_06 and oauth.OPENID_PATH in found.issuer_reply.url:
            yield Problem(found.issuer_reply, "2025-06-18 needs RFC 8414 metadata, not OpenID's alone")
    elif not parse_url(named or ""):
        yield Problem(found.resource_reply, f"the authorization server {quote(named)} is no URL")
    elif any(map(oauth.was_withheld, found.issuer_lookups)):
        raise NotProbed("as")
    elif oauth.is_unsettled(found.issuer_lookups):
        yield Doubt(seen.need("as"), "a metadata lookup got no clear answer")
    else:
        yield Problem(seen.need("as"), f"{quote(named)} has no metadata")


@rule(
    "auth.as-fields",
    MUST,
    since=R2025_06,
    unclaimed=READINESS,
    when=_has_issuer,
    probes=["as"],
    spec="authd#authorization-server-metadata-discovery",
    fix="Give the metadata an issuer, response_types_supported, and the endpoints that your grant types use.",
)
def issuer_metadata_is_complete(seen: Observation) -> Notes:
    """The authorization server's metadata has the fields that RFC 8414 section 2 requires."""
    found = discovered(seen)
    if mismatch := find_mismatch(found.issuer, _METADATA, R2025_06):
        yield Problem(found.issuer_reply, str(mismatch))
    needed = []
    if found.grants_codes:
        needed.append("authorization_endpoint")
    if found.issuer.get("grant_types_supported") != ["implicit"]:
        needed.append("token_endpoint")
    for name in needed:
        if not as_text(found.issuer.get(name)):
            yield Problem(found.issuer_reply, f"{name} is missing")


def _plain_issuer(seen: Observation) -> Url | None:
    """The issuer's URL, if it is plain HTTP."""
    if seen.oauth is None:
        return None
    named = oauth.first_issuer(seen.oauth.resource) or as_text(seen.oauth.issuer.get("issuer"))
    url = parse_url(named or "")
    return url if url and url.scheme == "http" else None


@rule(
    "auth.as-https",
    MUST,
    since=R2025_03,
    unclaimed=READINESS,
    when=lambda seen: _has_issuer(seen) or _plain_issuer(seen),
    probes=["as"],
    spec="auths#communication-security",
    fix="Serve the authorization server and each of its endpoints over https.",
)
def issuer_endpoints_are_https(seen: Observation) -> Notes:
    """The authorization server and its endpoints are https."""
    found = discovered(seen)
    named = {name: url for name, url in found.issuer.items() if name.endswith("_endpoint") or name == "jwks_uri"}
    endpoints = {name: url for name, url in named.items() if url and isinstance(url, str)}
    for name, url in endpoints.items():
        if not url.lower().startswith("https://"):
            yield Problem(found.issuer_reply, f"{quote(name)} is not https")
    # Metadata on loopback crosses no network, so there the endpoints that it lists decide.
    if (issuer := _plain_issuer(seen)) and not (issuer.is_loopback and endpoints):
        yield Problem(found.issuer_reply or found.resource_reply, "the issuer is not https")


@rule(
    "auth.pkce",
    MUST,
    since=R2025_11,
    unclaimed=READINESS,
    when=_grants_codes,
    probes=["as"],
    spec="auths#authorization-code-protection",
    fix="List S256 in code_challenge_methods_supported.",
)
def pkce_is_advertised(seen: Observation) -> Notes:
    """An issuer with the authorization-code grant advertises PKCE, with S256."""
    found = discovered(seen)
    if "S256" not in as_list(found.issuer.get("code_challenge_methods_supported")):
        yield Problem(found.issuer_reply, "code_challenge_methods_supported lacks S256")


@rule(
    "auth.cimd",
    SHOULD,
    since=R2025_11,
    unclaimed=READINESS,
    when=_has_issuer,
    probes=["as"],
    spec="authr#client-id-metadata-documents",
    fix="Accept URLs as client ids, and set client_id_metadata_document_supported.",
)
def client_id_documents_are_supported(seen: Observation) -> Notes:
    """Client ID metadata documents are supported."""
    found = discovered(seen)
    if found.issuer.get("client_id_metadata_document_supported") is not True:
        yield Problem(found.issuer_reply, "client_id_metadata_document_supported is not true")


@rule(
    "auth.iss",
    SHOULD,
    since=R2026_07,
    unclaimed=READINESS,
    when=_grants_codes,
    probes=["as"],
    spec="auth#authorization-response-validation",
    fix="Send iss in authorization responses, and set authorization_response_iss_parameter_supported.",
)
def issuer_identifies_itself(seen: Observation) -> Notes:
    """The `iss` response parameter is advertised."""
    found = discovered(seen)
    if found.issuer.get("authorization_response_iss_parameter_supported") is not True:
        yield Problem(found.issuer_reply, "authorization_response_iss_parameter_supported is not true")
