"""Who may talk to an endpoint, judged from its answers to the opening requests."""

import re
from enum import StrEnum

from checks import signals
from checks.transcript import Exchange, Fault


class Access(StrEnum):
    OPEN = "open"
    AUTH_REQUIRED = "auth_required"
    BLOCKED = "blocked"
    NOT_MCP = "not_mcp"
    UNREACHABLE = "unreachable"
    NOT_PROBED = "not_probed"


# The closed list of access reasons. Each belongs to one class.
REASONS: dict[str, tuple[Access, str]] = {
    "answered": (Access.OPEN, "answered discover or initialize as MCP"),
    "http_401": (Access.AUTH_REQUIRED, "answered 401"),
    "http_403": (Access.AUTH_REQUIRED, "answered 403 with a challenge or a JSON refusal"),
    "payment": (Access.AUTH_REQUIRED, "answered 402"),
    "inferred": (Access.AUTH_REQUIRED, "asked for credentials in the wording of an error alone"),
    "bot_filter": (Access.BLOCKED, "sent a firewall page, a 451, or a 403 with no sign of authorization"),
    "rate_limited": (Access.BLOCKED, "kept throttling us after we waited"),
    "http_404": (Access.NOT_MCP, "answered 404 or 410"),
    "web_page": (Access.NOT_MCP, "served a web page"),
    "misconfigured": (Access.NOT_MCP, "refused a correct Accept, Content-Type or Host header"),
    "no_endpoint_event": (Access.NOT_MCP, "opened an event stream that announced no usable URL"),
    "other_reply": (Access.NOT_MCP, "answered, but not as MCP"),
    "not_http": (Access.NOT_MCP, "did not speak HTTP"),
    "redirect_loop": (Access.NOT_MCP, "redirected too often"),
    "bad_redirect": (Access.NOT_MCP, "redirected to an unusable URL, or to plain HTTP on another host"),
    "dns": (Access.UNREACHABLE, "has a name that did not resolve"),
    "refused": (Access.UNREACHABLE, "refused the connection"),
    "no_route": (Access.UNREACHABLE, "has an address with no route"),
    "tls": (Access.UNREACHABLE, "failed the TLS handshake or has a bad certificate"),
    "timeout": (Access.UNREACHABLE, "did not answer in time"),
    "reset": (Access.UNREACHABLE, "closed the connection without a whole reply"),
    "http_5xx": (Access.UNREACHABLE, "answered with a server error"),
    "exited": (Access.UNREACHABLE, "is a stdio process that ended without answering"),
    "opted_out": (Access.NOT_PROBED, "is excluded, by robots.txt or the exclusion list"),
    "address_refused": (Access.NOT_PROBED, "leads to an address that is not public"),
    "too_large": (Access.NOT_PROBED, "sent a reply beyond the size limit"),
    "too_deep": (Access.NOT_PROBED, "sent JSON nested beyond the limit"),
    "undecodable": (Access.NOT_PROBED, "sent a body in an encoding that we cannot read"),
    "host_gave_up": (Access.NOT_PROBED, "is on a host that kept throttling or timing out"),
    "no_ipv6": (Access.NOT_PROBED, "has only IPv6 addresses, and the scanning machine has no IPv6"),
    "scanner_outage": (Access.NOT_PROBED, "could not be tried, because our own network failed"),
    "scanner_error": (Access.NOT_PROBED, "met a bug in the scanner"),
}

_FRONT_DOOR = re.compile(r"\b(?:invalid|unknown|forbidden) (?:host|origin)|(?:host|origin)\b.* not allowed", re.I)


def wall_reason(exchange: Exchange) -> str | None:
    """Why this reply turns a visitor away, if it does. The body outranks the status."""
    if exchange.fault in (Fault.OPTED_OUT, Fault.ADDRESS_REFUSED):
        return exchange.fault.value
    if exchange.status == 402:
        return "payment"
    if exchange.status == 401:
        return "http_401"
    if signals.is_firewall(exchange) or exchange.status == 451:
        return "bot_filter"
    if signals.is_throttled(exchange):
        return "rate_limited"
    if exchange.status == 403:
        if signals.wants_credentials(exchange):
            return "http_403"
        if _FRONT_DOOR.search(signals.complaint(exchange)):
            return "misconfigured"
        return "http_403" if exchange.reply.document is not None else "bot_filter"
    return "inferred" if signals.mentions_credentials(exchange) else None


def failure_reason(exchange: Exchange) -> str:
    """Why this reply, which is no wall, is no MCP answer either."""
    status = exchange.status or 0
    if (status >= 500 and status != 501) or status == 408:
        return "http_5xx" if status >= 500 else "timeout"
    if status in (404, 410):
        return "http_404"
    if status in (406, 415, 421):
        return "misconfigured"
    if exchange.response is None and (trouble := exchange.fault or exchange.reply.unreadable):
        return str(trouble)
    return "web_page" if exchange.accepted and signals.is_web_page(exchange) else "other_reply"


def closed_reason(discover: Exchange | None, initialize: Exchange | None, get: Exchange | None) -> str:
    """The access reason of an endpoint that never answered as MCP."""
    posts = [exchange for exchange in (initialize, discover) if exchange]
    if not posts:
        return "scanner_error"
    walls = [reason for exchange in posts if (reason := wall_reason(exchange))]
    if walls:
        return next((r for r in walls if REASONS[r][0] is Access.AUTH_REQUIRED), walls[0])
    reason = failure_reason(posts[0])
    if get is None or initialize is None or initialize.via is not get.via or REASONS[reason][0] != Access.NOT_MCP:
        return reason
    # The POSTs were refused, so this may be an HTTP+SSE server, and the GET decides.
    if get.reply.announced is not None or (get.reply.is_stream and get.reply.messages):
        return "no_endpoint_event"
    if (wall := wall_reason(get)) and (wall != "bot_filter" or signals.is_firewall(get)):
        return wall
    if reason == "other_reply" and get.status is not None:
        by_get = failure_reason(get)
        return by_get if by_get in ("web_page", "http_404", "http_5xx") else reason
    return reason
