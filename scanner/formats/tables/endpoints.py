"""Each endpoint, and each request to it."""

from datetime import datetime
from statistics import median

from checks.observation.facts import describe, instructions_of, is_whole, stored_text
from checks.observation.features import OFFICIAL_EXTENSIONS
from checks.observation.paged_list import PROMPTS, TOOLS
from checks.observation.transcript import Exchange, Peer, reply_bytes
from checks.parse.url import parse_url
from checks.plan.probes import METADATA_PROBES
from checks.tools.digests import digest_of, list_hash, text_hash
from checks.tools.outline import structure_of
from scanner.formats.table import (
    BLANK,
    COUNT,
    ENDPOINT_ID,
    FLAG,
    KEYED,
    KEYED_NAME,
    NUMBER,
    TEXT,
    TEXTS,
    TIME,
    Column,
    Narrowed,
    Rows,
    visit_table,
)
from scanner.formats.table_inputs import GradedVisit
from scanner.formats.visits import opt_out_of

# The exact way in which a server asks for credentials would reveal a private authorization failure.
_WITHOUT_AUTH_DETAIL = Narrowed(
    "CASE WHEN access = 'auth_required' AND access_reason <> 'payment' THEN 'credentials' ELSE access_reason END",
    "Every reason for `auth_required` but `payment` reads `credentials`",
)


def _well_formed(column: str, pattern: str) -> Narrowed:
    """A list column without free text from a server, which could hold a URL."""
    sql = f"[if(regexp_full_match(id, '{pattern}'), id, 'malformed') FOR id IN {column}]"
    return Narrowed(sql, "Any that is not well formed reads `malformed`")


def _known_or_other(known: tuple[str, ...]) -> Narrowed:
    """A list column without the values that could identify a server."""
    return Narrowed(f"[if(id IN {known}, id, 'other') FOR id IN {{}}]", "Any that is not official reads `other`")


_STANDARD_NAMES = _known_or_other(
    ("tools", "prompts", "resources", "completions", "logging", "tasks", "experimental", "extensions")
)
_OFFICIAL_IDS = _known_or_other(OFFICIAL_EXTENSIONS)
_PLAIN_NAMES = _well_formed("capabilities", "[A-Za-z0-9_.-]{1,128}")
_PLAIN_IDS = _well_formed("extensions", "[A-Za-z0-9.-]{1,100}(/[A-Za-z0-9_.-]{1,100})?")


@visit_table(
    "an endpoint",
    ("endpoint_id",),
    ENDPOINT_ID,
    Column("url", TEXT, "The listed URL, normalised. Its query may hold a key"),
    Column("host", TEXT, "The host name or address", public=True, anonymous=KEYED_NAME),
    Column(
        "domain",
        TEXT,
        "The registrable domain, by the Public Suffix List with its private section. For an IP address, the address",
        public=True,
        anonymous=KEYED_NAME,
    ),
    Column(
        "publisher",
        TEXT,
        "The registry namespace that lists the URL. If several do, the one that matches the host, or else the oldest",
        public=True,
        anonymous=KEYED_NAME,
    ),
    Column("https", FLAG, "Whether the listed URL is https", public=True),
    Column("probed_at", TIME, "When the last attempt began", public=True, anonymous=BLANK),
    Column("access", TEXT, "`open`, `auth_required`, `blocked`, `not_mcp`, `unreachable` or `not_probed`", public=True),
    Column(
        "access_reason",
        TEXT,
        "Why, as one of our [access reasons](verdicts.md#access), such as `answered` or `timeout`",
        public=_WITHOUT_AUTH_DETAIL,
    ),
    Column("transport", TEXT, "`streamable_http` or `http_sse`, as observed", public=True),
    Column("era", TEXT, "`modern` (2026-07-28 or later alone), `dual` or `legacy`", public=True),
    Column(
        "protocol_version",
        TEXT,
        "The newest protocol version that it was seen to speak; null if it lists only revisions that we do not know",
        public=True,
    ),
    Column(
        "pre_release",
        FLAG,
        "Whether it uses the error codes of a draft of 2026-07-28, and other evidence agrees",
        public=True,
    ),
    Column(
        "readiness",
        TEXT,
        "`ready`, `not_ready`, `ahead` (it lists only later revisions) or `unknown`, for 2026-07-28",
        public=True,
    ),
    Column("blockers", TEXTS, "The ids of the rules that keep it from being ready", public=True),
    Column("must_failures", COUNT, "How many built-in rules of level `must` it fails"),
    Column("sdk_family", TEXT, "The [SDK](stacks.md), from wire traits; null if they do not decide", public=True),
    Column("server_name", TEXT, "The name that the server reports"),
    Column("server_version", TEXT, "The version that the server reports"),
    Column("capabilities", TEXTS, "The capabilities that it declares", public=_PLAIN_NAMES, anonymous=_STANDARD_NAMES),
    Column("extensions", TEXTS, "The extension ids that it declares", public=_PLAIN_IDS, anonymous=_OFFICIAL_IDS),
    Column("uses_session", FLAG, "Whether `initialize` returned a session id", public=True),
    Column(
        "tool_count",
        COUNT,
        "How many tools it lists, counting a repeated page once; null if they were never listed",
        public=True,
    ),
    Column("prompt_count", COUNT, "How many prompts it lists, counted like tools", public=True),
    Column("resource_count", COUNT, "How many resources it lists, counted like tools", public=True),
    Column(
        "lists_truncated",
        FLAG,
        "Whether a list went on beyond what was read, which makes its count a lower bound",
        public=True,
    ),
    Column(
        "lists_gated",
        FLAG,
        "Whether an open server wants credentials for a list. False says nothing about calls",
        public=True,
    ),
    Column(
        "uses_oauth", FLAG, "If it requires credentials: whether there is a metadata pointer or a discovery document"
    ),
    Column(
        "resource_metadata",
        FLAG,
        "If it requires credentials: whether an RFC 9728 document was found; null if that could not be told",
    ),
    Column(
        "resource_match",
        TEXT,
        "How that document's `resource` relates to the URL: `exact`, `slash_only`, `origin_only` or `foreign`",
    ),
    Column("repeated_pointer", FLAG, "Whether the challenge has `resource_metadata` more than once"),
    Column(
        "issuer_metadata", FLAG, "Whether the authorization server's metadata was found; null if that could not be told"
    ),
    Column("pkce_s256", FLAG, "Whether that metadata advertises PKCE with S256"),
    Column("client_id_documents", FLAG, "Whether that metadata advertises client ID metadata documents"),
    Column("dynamic_registration", FLAG, "Whether that metadata has a registration endpoint"),
    Column("http_status", COUNT, "The HTTP status of the reply that decided `access`"),
    Column("redirected", FLAG, "Whether a probe of the endpoint was redirected"),
    Column("redirect_downgrade", FLAG, "Whether a redirect pointed from https to http"),
    Column("robots_disallows_crawlers", FLAG, "Whether the `*` group of robots.txt disallows the URL"),
    Column("latency_ms", NUMBER, "The median time of its answered exchanges, without our own queues", public=True),
    Column("request_count", COUNT, "Requests sent for it in all attempts, without robots.txt"),
    Column("attempts", COUNT, "How many times it was visited: 0 if never, 2 if it was tried again later"),
    Column(
        "framework",
        TEXT,
        "The framework that it uses on top of an SDK or in place of one; null if the traits do not decide",
        public=True,
    ),
    Column(
        "platform",
        TEXT,
        "Where it runs, from headers and default domains. Endpoints that are not open can have one too",
        public=True,
    ),
    Column(
        "edge", TEXT, "The edge network in front of it, such as a CDN, which says nothing of the platform", public=True
    ),
    Column(
        "catalogue_hash",
        TEXT,
        "A hash of its tool definitions, in any order; null unless the whole list was read",
        public=True,
        anonymous=KEYED,
    ),
    Column(
        "catalogue_bytes",
        COUNT,
        "The sum of its tools' `definition_bytes`; null unless the whole list was read",
        public=True,
    ),
    Column("instructions_bytes", COUNT, "The size of its instructions in UTF-8; 0 if it has none", public=True),
    Column("tls_version", TEXT, "The TLS version of the listed host, such as `TLSv1.3`", public=True),
    Column("peer_address", TEXT, "The address that we connected to for the listed host"),
    Column("canonical_name", TEXT, "The name that the listed host is an alias of, or its own"),
    Column("certificate_issuer", TEXT, "The issuer of the listed host's certificate"),
    Column("certificate_expires", TIME, "When that certificate expires"),
    Column(
        "answered_by",
        TEXT,
        "Who sent the reply that decided `access`: `server`, `wall` (its sign-in check), `edge`, `platform`, "
        "`network` (ours), `unknown` or `nobody`",
    ),
    Column(
        "tls_failure",
        TEXT,
        "Which [TLS failure](verdicts.md#access) it was, if that is its `access_reason`",
        public=True,
    ),
    Column("opt_out", TEXT, "`robots` or `exclusion`, if a host's opt-out barred a probe"),
    Column("opt_out_host", TEXT, "The host that opted out. After a redirect it is not the listed one"),
    Column("failed_after", TEXT, "The probe after which an open server [gave only errors](verdicts.md#harm)"),
    Column("raw_file", TEXT, "The file in raw/visits with its final record"),
    Column("instructions_hash", TEXT, "A hash of its instructions; null if it has none", public=True, anonymous=KEYED),
    Column(
        "prompts_hash",
        TEXT,
        "A hash of its prompt definitions, in any order; null unless the whole list was read",
        public=True,
        anonymous=KEYED,
    ),
    Column(
        "template_hash",
        TEXT,
        "Like `catalogue_hash`, but the same for catalogues that differ only in their tools' names and in wording. "
        "Hints count, and so do the names, types and limits of parameters",
        public=True,
        anonymous=KEYED,
    ),
    public=True,
)
def endpoints(graded: GradedVisit) -> Rows:
    visit = graded.visit
    seen = graded.seen
    target = graded.visit.target
    probes = [exchange for exchange in seen.transcript.exchanges if exchange.probe not in METADATA_PROBES]
    times = [exchange.elapsed_ms for exchange in probes if exchange.status and not exchange.fault]
    answerer = seen.answerer
    opt_out, opt_out_host = opt_out_of(visit) or (None, None)
    peer = _peer_of(target.host, probes)
    yield {
        "url": target.url,
        "host": target.host,
        "domain": target.domain,
        "publisher": stored_text(target.publisher),
        "https": target.url.startswith("https:"),
        "probed_at": datetime.fromisoformat(visit.started_at),
        **describe(seen, graded.verdict, graded.scrub, graded.traits),
        "http_status": answerer.exchange.status if answerer.exchange else None,
        "redirected": any(exchange.redirects for exchange in probes),
        "redirect_downgrade": any(exchange.downgraded for exchange in probes),
        "robots_disallows_crawlers": visit.crawlers_disallowed,
        "latency_ms": round(median(times), 1) if times else None,
        "request_count": visit.requests,
        "attempts": visit.attempt,
        **_contents(graded),
        "tls_version": peer.tls_version,
        "peer_address": peer.address,
        "canonical_name": stored_text(peer.canonical_name),
        "certificate_issuer": stored_text(peer.certificate_issuer),
        "certificate_expires": datetime.fromisoformat(peer.certificate_expires) if peer.certificate_expires else None,
        "answered_by": answerer.speaker.value,
        "tls_failure": answerer.tls_failure,
        "opt_out": opt_out,
        "opt_out_host": opt_out_host,
        "failed_after": seen.harm.after.probe if seen.harm else None,
        "raw_file": graded.segment,
    }


def _peer_of(host: str, probes: list[Exchange]) -> Peer:
    """The most complete record of a connection to the listed host. A redirect may have ended at another."""
    peers = []
    for exchange in probes:
        if exchange.peer is None:
            continue
        url = parse_url(exchange.url)
        if url and url.host == host:
            peers.append(exchange.peer)
    return max(peers, key=lambda peer: (bool(peer.tls_version), bool(peer.address)), default=Peer())


def _contents(graded: GradedVisit) -> dict[str, object]:
    """The hashes and sizes of what an open server offers."""
    seen = graded.seen
    row: dict[str, object] = {}
    if not seen.is_open:
        return row
    if instructions := instructions_of(seen):
        row["instructions_hash"] = text_hash(instructions)
    if is_whole(seen.listings[TOOLS]):
        row["catalogue_hash"] = list_hash(tool.digest for tool in graded.tools)
        row["template_hash"] = list_hash(tool.once(structure_of).template for tool in graded.tools)
        row["catalogue_bytes"] = sum(tool.digest.size for tool in graded.tools)
    if is_whole(seen.listings[PROMPTS]):
        row["prompts_hash"] = list_hash(digest_of(prompt) for _, prompt in seen.listings[PROMPTS].objects)
    return row


@visit_table(
    "a request of an endpoint's final attempt, with its redirects",
    ("endpoint_id", "exchange"),
    ENDPOINT_ID,
    Column("exchange", COUNT, "The request's index in the visit, from 0"),
    Column("probe", TEXT, "The [probe](../servers/operators.md#what-is-sent)'s name"),
    Column("verb", TEXT, "The HTTP method"),
    Column("method", TEXT, "The JSON-RPC method"),
    Column("status", COUNT, "The HTTP status"),
    Column("error_code", COUNT, "The JSON-RPC error's code; null if it does not fit 32 bits"),
    Column("fault", TEXT, "Why there was no whole reply"),
    Column("elapsed_ms", NUMBER, "How long it took, without the time in our own queues"),
    Column("bytes", COUNT, "The size of the reply as it was kept: decompressed, and cut at our limits"),
    Column("requests", COUNT, "How many HTTP requests it took; 0 if nothing was sent"),
)
def exchanges(graded: GradedVisit) -> Rows:
    for place, exchange in enumerate(graded.visit.transcript.exchanges):
        code = exchange.code
        yield {
            "exchange": place,
            "probe": exchange.probe,
            "verb": exchange.verb,
            "method": exchange.method,
            "status": exchange.status,
            "error_code": code if code is not None and -(2**31) <= code < 2**31 else None,
            "fault": exchange.fault.value if exchange.fault else None,
            "elapsed_ms": exchange.elapsed_ms,
            "bytes": reply_bytes(exchange),
            "requests": exchange.requests,
        }
