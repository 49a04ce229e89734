"""An endpoint's access and its reason, judged from the answers to the opening requests."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from checks.access import http_hints, openings
from checks.access.intermediaries import Signature, Speaker
from checks.observation.transcript import Exchange, Fault, Transport
from checks.protocol import spec


class Access(StrEnum):
    OPEN = "open"
    AUTH_REQUIRED = "auth_required"
    BLOCKED = "blocked"
    NOT_MCP = "not_mcp"
    UNREACHABLE = "unreachable"
    NOT_PROBED = "not_probed"


class Reason(NamedTuple):
    """The class of access that a reason belongs to, and what it says of the endpoint."""

    access: Access
    meaning: str


# The closed list of access reasons.
REASONS = {
    "answered": Reason(Access.OPEN, "answered discover or initialize as MCP"),
    "http_401": Reason(Access.AUTH_REQUIRED, "answered 401"),
    "http_403": Reason(
        Access.AUTH_REQUIRED, "answered 403 with a challenge, a JSON-RPC error or a word on credentials"
    ),
    "payment": Reason(Access.AUTH_REQUIRED, "answered 402"),
    "inferred": Reason(
        Access.AUTH_REQUIRED,
        "asked for credentials in the wording of an error, or in a challenge on a 429",
    ),
    "sign_in": Reason(Access.AUTH_REQUIRED, "redirected to a sign-in page"),
    "client_certificate": Reason(Access.AUTH_REQUIRED, "demanded a TLS client certificate"),
    "bot_filter": Reason(Access.BLOCKED, "sent a firewall page, a 451, or a 403 with no sign of authorization"),
    "rate_limited": Reason(Access.BLOCKED, "kept throttling us after we waited"),
    "http_404": Reason(Access.NOT_MCP, "answered 404 or 410"),
    "web_page": Reason(Access.NOT_MCP, "served a web page"),
    "misconfigured": Reason(
        Access.NOT_MCP,
        "refused a correct Accept, Content-Type or Host, or announced a dead message URL",
    ),
    "no_endpoint_event": Reason(Access.NOT_MCP, "opened an event stream that announced no usable URL"),
    "other_reply": Reason(Access.NOT_MCP, "served something else, or does not take the requests of MCP"),
    "not_http": Reason(Access.NOT_MCP, "did not speak HTTP"),
    "redirect_loop": Reason(Access.NOT_MCP, "redirected too often"),
    "bad_redirect": Reason(Access.NOT_MCP, "redirected to an unusable URL, or to plain HTTP on another host"),
    "dns": Reason(Access.UNREACHABLE, "has a name that did not resolve"),
    "refused": Reason(Access.UNREACHABLE, "refused the connection"),
    "no_route": Reason(Access.UNREACHABLE, "has an address with no route"),
    "tls": Reason(Access.UNREACHABLE, "failed the TLS handshake or has a bad certificate"),
    "timeout": Reason(Access.UNREACHABLE, "did not answer in time"),
    "reset": Reason(Access.UNREACHABLE, "closed the connection without a whole reply"),
    "http_5xx": Reason(Access.UNREACHABLE, "answered with a server error"),
    "app_gone": Reason(Access.UNREACHABLE, "is deleted, stopped or suspended, as its platform says"),
    "app_paused": Reason(Access.UNREACHABLE, "is asleep or over a quota, as its platform says"),
    "silent_stream": Reason(Access.UNREACHABLE, "refused POST, and answered GET with no event in time"),
    "rpc_error": Reason(Access.UNREACHABLE, "answered the opening requests with a JSON-RPC error"),
    "unexplained": Reason(Access.UNREACHABLE, "refused the opening requests, or left them empty, and did not show why"),
    "session_taken": Reason(Access.UNREACHABLE, "speaks MCP, but has one session for all clients and it is taken"),
    "version_refused": Reason(Access.UNREACHABLE, "speaks MCP, but refused each version that it was offered"),
    "exited": Reason(Access.UNREACHABLE, "is a stdio process that ended without answering"),
    "opted_out": Reason(Access.NOT_PROBED, "is excluded, by robots.txt or the exclusion list"),
    "address_refused": Reason(Access.NOT_PROBED, "leads to an address that is not public"),
    "proxy_refused": Reason(Access.NOT_PROBED, "is at an address that our own proxy refused"),
    "too_large": Reason(Access.NOT_PROBED, "sent a reply beyond the size limit"),
    "too_deep": Reason(Access.NOT_PROBED, "sent JSON nested beyond the limit"),
    "undecodable": Reason(Access.NOT_PROBED, "sent a body in an encoding that we cannot read"),
    "host_gave_up": Reason(Access.NOT_PROBED, "is on a host that kept throttling or timing out"),
    "no_ipv6": Reason(Access.NOT_PROBED, "has only IPv6 addresses, and the scanning machine has no IPv6"),
    "scanner_outage": Reason(Access.NOT_PROBED, "could not be tried, because our own side failed or was widely banned"),
    "deadline": Reason(Access.NOT_PROBED, "was still to be tried when the scan reached its deadline"),
    "secret_host": Reason(Access.NOT_PROBED, "has a secret in its host name, which is never sent"),
    "scanner_error": Reason(Access.NOT_PROBED, "met a bug in the scanner"),
}

# Something is there that may be an MCP server in trouble, so these do not end a server's life.
TRANSIENT_REASONS = frozenset(
    {"app_paused", "silent_stream", "rpc_error", "unexplained", "session_taken", "version_refused"}
)

# What the owner of a server can do about a reason.
ADVICE = {
    "silent_stream": "a proxy may be buffering or compressing the events of HTTP+SSE: "
    "send X-Accel-Buffering: no, or in nginx set proxy_buffering off",
}

_HOST_OR_ORIGIN_REFUSED = re.compile(
    r"\b(?:invalid|unknown|forbidden) (?:host|origin)|(?:host|origin)\b.* not allowed", re.I
)

_FIRM_REFUSALS = (404, 405, 406, 410, 415, 421)  # whatever the body says

# How OpenSSL words each way in which TLS fails.
_TLS_FAILURES = {
    "expired": "has expired",
    "not_yet_valid": "not yet valid",
    "wrong_name": "mismatch|unrecognized_name",
    "self_signed": "self.signed certificate$",
    "unknown_issuer": "issuer certificate|in certificate chain|first certificate",
    "weak": "too weak|too_small",
    "old_protocol": "unsupported_protocol|protocol_version|legacy_renegotiation",
    "not_tls": "wrong_version_number|record_layer_failure|packet_length_too_long",
}


@dataclass(frozen=True)
class Answerer:
    """Who gave the reply that an endpoint's access rests on."""

    reason: str
    exchange: Exchange | None = None

    @property
    def signature(self) -> Signature | None:
        """The signature that recognises the reply, if one does."""
        return self.exchange.signature if self.exchange else None

    @property
    def speaker(self) -> Speaker:
        if self.reason in ("answered", "session_taken", "version_refused", "rpc_error"):
            return Speaker.SERVER
        if self.signature:
            return self.signature.speaker
        if REASONS[self.reason].access is Access.AUTH_REQUIRED:
            return Speaker.WALL
        return Speaker.UNKNOWN if self.exchange and self.exchange.status else Speaker.NOBODY

    @property
    def tls_failure(self) -> str | None:
        """How TLS failed, as a key of `_TLS_FAILURES` or "other". None if it did not."""
        if self.reason != "tls" or self.exchange is None:
            return None
        detail = self.exchange.detail
        return next((kind for kind, words in _TLS_FAILURES.items() if re.search(words, detail, re.I)), "other")


def wall_reason(exchange: Exchange) -> str | None:
    """The access reason of a reply that turns a visitor away, or else None. `http_hints` says how the signs rank."""
    if exchange.fault in (Fault.OPTED_OUT, Fault.ADDRESS_REFUSED, Fault.CLIENT_CERTIFICATE):
        return exchange.fault.value
    if exchange.signature and exchange.signature.reason != "http_5xx":
        return exchange.signature.reason
    if exchange.status == 402:
        return "payment"
    if exchange.status == 401:
        return "http_401"
    if exchange.status == 451:
        return "bot_filter"
    if http_hints.is_throttled(exchange):
        return "inferred" if http_hints.challenges(exchange) and exchange.status == 429 else "rate_limited"
    if exchange.status == 403:
        if http_hints.wants_credentials(exchange):
            return "http_403"
        if _HOST_OR_ORIGIN_REFUSED.search(http_hints.complaint(exchange)):
            return "misconfigured"
        return "http_403" if exchange.response is not None else "bot_filter"
    return "inferred" if http_hints.mentions_credentials(exchange) else None


def failure_reason(exchange: Exchange) -> str:
    """The access reason of a reply that is neither a wall nor an MCP answer."""
    status = exchange.status or 0
    if exchange.method == "initialize" and openings.shows_taken_session(exchange):
        return "session_taken"
    if exchange.method == "initialize" and exchange.response is not None and openings.refuses_version(exchange):
        return "version_refused"
    if status >= 500 and status != 501:
        return "http_5xx"
    if status == 408:
        return "timeout"
    if exchange.via is Transport.HTTP_SSE:
        is_dead_message_url = status in (404, 405) or (status == 200 and http_hints.is_web_page(exchange))
        if is_dead_message_url:
            return "misconfigured"
    if exchange.error is not None and exchange.code != spec.METHOD_NOT_FOUND and status not in _FIRM_REFUSALS:
        return "rpc_error"
    if status in (404, 410):
        return "http_404"
    if status in (406, 415, 421):
        return "misconfigured"
    if exchange.response is None and (trouble := exchange.fault or exchange.reply.unreadable):
        return str(trouble)
    if exchange.accepted and http_hints.is_web_page(exchange):
        return "web_page"
    serves_something_else = exchange.accepted and bool(exchange.body.strip()) and not http_hints.complaint(exchange)
    takes_no_mcp = exchange.code == spec.METHOD_NOT_FOUND or status in (405, 501) or 300 <= status < 400
    return "other_reply" if serves_something_else or takes_no_mcp else "unexplained"


def closed_by(modern: Exchange | None, initialize: Exchange | None, get: Exchange | None) -> Answerer:
    """The access reason of an endpoint that completed no opening request, with the reply that decides it."""
    posts = [exchange for exchange in (initialize, modern) if exchange]
    if not posts:
        return Answerer("scanner_error")
    walls = [Answerer(reason, exchange) for exchange in posts if (reason := wall_reason(exchange))]
    if walls:
        return next((wall for wall in walls if REASONS[wall.reason].access is Access.AUTH_REQUIRED), walls[0])
    by_post = Answerer(failure_reason(posts[0]), posts[0])
    was_refused = REASONS[by_post.reason].access is Access.NOT_MCP or by_post.reason == "unexplained"
    if get and initialize and initialize.via is get.via and was_refused:
        return _closed_by_get(get, by_post)
    return by_post


def _closed_by_get(get: Exchange, by_post: Answerer) -> Answerer:
    """Who answered, where the POSTs were refused. This may be an HTTP+SSE server, so the GET counts too."""
    if get.reply.announced is not None or (get.reply.is_stream and get.reply.messages):
        return Answerer("no_endpoint_event", get)
    wall = wall_reason(get)
    if wall and (wall != "bot_filter" or http_hints.is_firewall(get)):
        return Answerer(wall, get)
    if by_post.reason != "misconfigured" and _brought_no_event(get):
        return Answerer("silent_stream", get)
    by_get = failure_reason(get)
    if by_get in ("http_5xx", "timeout", "reset") and by_post.reason in ("http_404", "other_reply", "unexplained"):
        return Answerer(by_get, get)
    if by_get in ("web_page", "http_404") and by_post.reason in ("other_reply", "unexplained"):
        return Answerer(by_get, get)
    return by_post


def _brought_no_event(get: Exchange) -> bool:
    """Whether the GET may have met a buffering proxy, which holds back a stream's events and often its head."""
    if get.status is None:
        return get.fault is Fault.TIMEOUT and get.requests > 0
    return get.accepted and get.media_type == "text/event-stream" and not get.reply.strays
