"""The features that a read-only visit can see. Each is one record: what it is, and the sign of it.

A feature is present or absent, or else the visit could not tell.

- A tool list that was read only in part can show that a tool has a feature, but never that none has.
- A dual-era server is read on its modern side, except for `handshake` and `session`.
- Roots and sampling cannot be seen, because a server asks for them only inside a tool call.
- The `auth.*` features can be seen only on endpoints that need credentials.
"""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct

from checks.access import http_hints
from checks.observation.facts import is_whole
from checks.observation.observe import Observation
from checks.observation.paged_list import TOOLS
from checks.observation.transcript import Exchange, Transport, result_of
from checks.parse.jsontext import Json, as_list, as_object, as_text
from checks.plan.probes import LIST_METHODS
from checks.protocol.clauses import clause_url
from checks.protocol.revisions import NEWEST, R2024_11, R2025_03, R2025_06, R2025_11, R2026_07
from checks.protocol.spec import CACHE_SCOPES, META
from checks.tools.definition import Tool


class Sign(Struct, frozen=True):
    """Whether a feature is present, and the exchange that shows it."""

    present: bool
    exchange: Exchange | None


Reader = Callable[[Observation], Sign | None]  # None where the visit could not tell


@dataclass(frozen=True, slots=True)
class Feature:
    """Something that a server may have. `sign` reads from a visit whether it does."""

    id: str
    meaning: str
    since: str | None  # None for an extension, which no revision holds
    spec: str
    sign: Reader
    public: bool = False  # whether an export may say which endpoints have it
    until: str | None = None
    earliest_removal: str | None = None
    successor: str | None = None  # a feature with one is deprecated, or gone from later revisions

    @property
    def status(self) -> str:
        if self.since is None:
            return "extension"
        return "deprecated" if self.successor else "current"

    @property
    def url(self) -> str:
        return clause_url(self.spec, self.until or NEWEST)


def _greeting(holds: Callable[[Json], object]) -> Reader:
    """A reader of the discover or initialize result."""

    def sign(seen: Observation) -> Sign | None:
        return Sign(bool(holds(result_of(seen.greeting))), seen.greeting) if seen.greeting else None

    return sign


def _capabilities(holds: Callable[[Json], object]) -> Reader:
    """A reader of the capabilities. If they are no object, they declare nothing and deny nothing."""

    def sign(seen: Observation) -> Sign | None:
        declared = seen.declared
        return None if declared is None else Sign(bool(holds(declared)), seen.greeting)

    return sign


def _declares(name: str) -> Reader:
    return _capabilities(lambda declared: declared.get(name) not in (None, False))


def _flag(name: str, flag: str) -> Reader:
    return _capabilities(lambda declared: as_object(declared.get(name)).get(flag) is True)


def _extension(matches: Callable[[str], bool]) -> Reader:
    return _capabilities(lambda declared: any(map(matches, as_object(declared.get("extensions")))))


def _any_tool(holds: Callable[[Tool], object]) -> Reader:
    """A reader that asks whether any tool has something.

    Part of a list can show that one has, but not that none has.
    """

    def sign(seen: Observation) -> Sign | None:
        if not seen.is_open:
            return None
        if tool := next(filter(holds, seen.tools), None):
            return Sign(True, tool.page)
        listing = seen.listings[TOOLS]
        return Sign(False, listing.first) if is_whole(listing) else None

    return sign


def _issuer(holds: Callable[[Json], object]) -> Reader:
    """A reader of the authorization server's metadata."""

    def sign(seen: Observation) -> Sign | None:
        found = seen.oauth
        return Sign(bool(holds(found.issuer)), found.issuer_reply) if found and found.issuer_reply else None

    return sign


def _issuer_lists(key: str, value: str) -> Reader:
    return _issuer(lambda issuer: value in as_list(issuer.get(key)))


def _pkce(seen: Observation) -> Sign | None:
    is_owed = seen.oauth is not None and seen.oauth.grants_codes
    return _issuer_lists("code_challenge_methods_supported", "S256")(seen) if is_owed else None


def _http_sse(seen: Observation) -> Sign | None:
    return Sign(seen.transport is Transport.HTTP_SSE, seen.greeting or seen.modern_evidence) if seen.is_open else None


def _handshake(seen: Observation) -> Sign | None:
    if seen.handshake:
        return Sign(True, seen.handshake)
    refusal = seen.last("initialize") if seen.is_open else None
    if refusal is None or http_hints.is_unmeasured(refusal) or http_hints.wants_credentials(refusal):
        return None
    return Sign(False, refusal)


def _session(seen: Observation) -> Sign | None:
    if seen.handshake:  # an HTTP+SSE stream is a session by its nature
        return Sign(seen.handshake.session is not None or seen.transport is Transport.HTTP_SSE, seen.handshake)
    return _handshake(seen)


def _public_cache(seen: Observation) -> Sign | None:
    if not seen.is_modern:
        return None
    scoped = [(e, result["cacheScope"]) for e, result in seen.results if result.get("cacheScope") in CACHE_SCOPES]
    lists = [(exchange, scope) for exchange, scope in scoped if exchange.method in LIST_METHODS]
    for exchange, scope in lists:
        if scope == "public":
            return Sign(True, exchange)
    return Sign(False, lists[0][0]) if lists else None


def _resource_metadata(seen: Observation) -> Sign | None:
    found = seen.oauth
    if found is None or found.resource_found is None:
        return None
    return Sign(found.resource_found, found.resource_reply or found.resource_lookups[-1])


def _mirrors_a_parameter(tool: Tool) -> bool:
    schema = tool.input if tool.shared.mentions_headers else None
    return schema is not None and any("x-mcp-header" in node for node, _ in schema.nodes())


def _has_interface(tool: Tool) -> bool:
    if not isinstance(meta := tool.definition.get("_meta"), dict):
        return False
    return bool(as_text(as_object(meta.get("ui")).get("resourceUri") or meta.get("ui/resourceUri")))


_A_YEAR_AFTER_2026_07 = "2027-07-28"
_EXTENSIONS = "https://modelcontextprotocol.io/extensions"
_OFFICIAL_EXTENSIONS = {
    "ui": "apps/overview",
    "tasks": "tasks/overview",
    "skills": "overview",
    "events": "overview",
    "oauth-client-credentials": "auth/oauth-client-credentials",
    "enterprise-managed-authorization": "auth/enterprise-managed-authorization",
}
OFFICIAL_EXTENSIONS = tuple(META + name for name in _OFFICIAL_EXTENSIONS)
_REGISTRATION = "basic/authorization/client-registration"

FEATURES = (
    Feature("capability.tools", "It declares tools", R2024_11, "server/tools", _declares("tools"), public=True),
    Feature(
        "capability.tools.listChanged", "It declares that it announces changes to its tools",
        R2024_11, "server/tools#capabilities", _flag("tools", "listChanged"), public=True,
    ),
    Feature("capability.prompts", "It declares prompts", R2024_11, "server/prompts", _declares("prompts"), public=True),
    Feature(
        "capability.prompts.listChanged", "It declares that it announces changes to its prompts",
        R2024_11, "server/prompts#capabilities", _flag("prompts", "listChanged"), public=True,
    ),
    Feature(
        "capability.resources", "It declares resources",
        R2024_11, "server/resources", _declares("resources"), public=True,
    ),
    Feature(
        "capability.resources.listChanged", "It declares that it announces changes to its list of resources",
        R2024_11, "server/resources#capabilities", _flag("resources", "listChanged"), public=True,
    ),
    Feature(
        "capability.resources.subscribe", "It declares that a client can follow one resource",
        R2024_11, "server/resources#capabilities", _flag("resources", "subscribe"), public=True,
    ),
    Feature(
        "capability.completions", "It declares completions of arguments",
        R2025_03, "server/utilities/completion", _declares("completions"), public=True,
    ),
    Feature(
        "capability.logging", "It declares logging",
        R2024_11, "server/utilities/logging", _declares("logging"), public=True,
        earliest_removal=_A_YEAR_AFTER_2026_07, successor="OpenTelemetry, or standard error",
    ),
    Feature(
        "capability.tasks", "It declares tasks, as 2025-11-25 had them",
        R2025_11, "basic/utilities/tasks", _declares("tasks"), public=True,
        until=R2025_11, successor=f"extension.{META}tasks",
    ),
    Feature(
        "capability.experimental", "It declares at least one experimental capability",
        R2024_11, "schema#servercapabilities", _capabilities(lambda declared: declared.get("experimental")),
        public=True,
    ),
    *(
        Feature(
            f"extension.{META}{name}", f"It declares the official extension `{name}`",
            None, f"{_EXTENSIONS}/{page}", _extension((META + name).__eq__), public=True,
        )
        for name, page in _OFFICIAL_EXTENSIONS.items()
    ),
    Feature(
        "extension.other", "It declares an extension that is not official; `endpoints.extensions` has the ids",
        None, f"{_EXTENSIONS}/overview", _extension(lambda id_: id_ not in OFFICIAL_EXTENSIONS), public=True,
    ),
    Feature(
        "transport.http_sse", "This URL speaks HTTP+SSE",
        R2024_11, "basic/transports#http-with-sse", _http_sse, public=True,
        # Three months after the lifecycle policy became final, which its repository dates 2026-06-03.
        until=R2024_11, earliest_removal="2026-09-03", successor="Streamable HTTP",
    ),
    Feature(
        "handshake", "It answers `initialize`",
        R2024_11, "basic/lifecycle#initialization", _handshake, public=True,
        until=R2025_11, successor="`server/discover`, and `_meta` in each request",
    ),
    Feature(
        "session", "Its handshake starts a session: it gives a session id, or holds an HTTP+SSE stream",
        R2024_11, "basic/transports#session-management", _session, public=True,
        until=R2025_11, successor="Requests that stand alone",
    ),
    Feature(
        "instructions", "It gives instructions for the model",
        R2024_11, "server/discover", _greeting(lambda result: as_text(result.get("instructions"))), public=True,
    ),
    Feature(
        "cache.public", "A list may be cached for all users; of modern servers whose lists name a scope",
        R2026_07, "server/utilities/caching", _public_cache, public=True,
    ),
    Feature(
        "tools.annotations", "A tool has annotations",
        R2025_03, "server/tools#tool", _any_tool(lambda tool: tool.annotations), public=True,
    ),
    Feature(
        "tools.output_schema", "A tool has an output schema",
        R2025_06, "server/tools#output-schema",
        _any_tool(lambda tool: tool.shared.output), public=True,
    ),
    Feature(
        "tools.title", "A tool has a title for people",
        R2025_06, "server/tools#tool", _any_tool(lambda tool: as_text(tool.definition.get("title"))), public=True,
    ),
    Feature(
        "tools.icons", "A tool has icons",
        R2025_11, "base#icons", _any_tool(lambda tool: as_list(tool.definition.get("icons"))), public=True,
    ),
    Feature(
        "tools.header_parameters", "A tool mirrors an argument into a header",
        R2026_07, "server/tools#x-mcp-header", _any_tool(_mirrors_a_parameter), public=True,
    ),
    Feature(
        "tools.ui", "A tool points to a user interface",
        None, f"{_EXTENSIONS}/apps/overview", _any_tool(_has_interface), public=True,
    ),
    Feature(
        "auth.resource_metadata", "Its wall has protected resource metadata (RFC 9728)",
        R2025_06, "authd#protected-resource-metadata-discovery-requirements", _resource_metadata,
    ),
    Feature(
        "auth.dynamic_registration", "Its issuer has a registration endpoint",
        R2025_03, f"{_REGISTRATION}#dynamic-client-registration",
        _issuer(lambda issuer: as_text(issuer.get("registration_endpoint"))),
        earliest_removal=_A_YEAR_AFTER_2026_07, successor="auth.client_id_documents",
    ),
    Feature(
        "auth.client_id_documents", "Its issuer takes client ID metadata documents",
        R2025_11, f"{_REGISTRATION}#client-id-metadata-documents",
        _issuer(lambda issuer: issuer.get("client_id_metadata_document_supported") is True),
    ),
    Feature(
        "auth.public_clients", "Its issuer takes clients that have no secret",
        R2025_03, "auth", _issuer_lists("token_endpoint_auth_methods_supported", "none"),
    ),
    Feature(
        "auth.pkce", "Its issuer advertises PKCE with S256",
        R2025_03, "auths#authorization-code-protection", _pkce,
    ),
    Feature(
        "auth.iss", "Its issuer names itself in authorization responses",
        R2026_07, "auth#authorization-response-validation",
        _issuer(lambda issuer: issuer.get("authorization_response_iss_parameter_supported") is True),
    ),
    Feature(
        "auth.dpop", "Its issuer can bind tokens to a key (DPoP)",
        None, "https://www.rfc-editor.org/rfc/rfc9449",
        _issuer(lambda issuer: as_list(issuer.get("dpop_signing_alg_values_supported"))),
    ),
    Feature(
        "auth.client_credentials", "Its issuer has the client credentials grant, for machines",
        None, f"{_EXTENSIONS}/auth/oauth-client-credentials",
        _issuer_lists("grant_types_supported", "client_credentials"),
    ),
)  # fmt: skip
