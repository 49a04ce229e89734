"""What a reply says apart from MCP: slow down, go away, or show credentials."""

import re

from checks.parse.challenge import Challenge, parse_challenges
from checks.parse.jsontext import as_object
from checks.transcript import Exchange

_WORDING_BYTES = 2_000
_THROTTLE = re.compile(r"rate[ _-]?limit|too many requests|throttl|slow down|quota exceeded", re.I)
_CREDENTIALS = re.compile(
    r"unauthori[sz]ed|unauthenticated|authenticat|authori[sz]ation|bearer|api[ _-]?key|credential|oauth"
    r"|(?:access|auth|invalid|missing|expired|no)[ _-]token|token (?:is )?(?:required|missing|invalid)"
    r"|(?:log|sign)[ -]?in (?:is )?required",
    re.I,
)
_FIREWALL_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action", "x-datadome", "x-sucuri-block")
_FIREWALL_PAGE = re.compile(
    rb"just a moment\.\.\.|attention required|checking your browser|security checkpoint|incapsula incident"
    rb"|verify (?:that )?you are (?:a )?human|you have been blocked|^error code: 10\d\d",
    re.I,
)


def is_web_page(exchange: Exchange) -> bool:
    if exchange.response is not None or exchange.reply.document is not None:
        return False
    return exchange.media_type == "text/html" or exchange.body[:64].lstrip().startswith(b"<")


def complaint(exchange: Exchange) -> str:
    """The wording of a refusal. Web pages and successful documents mention anything, so they have none."""
    if exchange.result is not None:
        return ""
    if exchange.response is not None:
        error = exchange.response.get("error")
        return str(error.get("message", "") if isinstance(error, dict) else error)[:_WORDING_BYTES]
    refused = exchange.status in (400, 403, 422) and not is_web_page(exchange)
    if refused or (exchange.accepted and as_object(exchange.reply.document).get("error")):
        return exchange.body[:_WORDING_BYTES].decode(errors="replace")
    return ""


def is_throttled(exchange: Exchange) -> bool:
    if exchange.status == 429:
        return True
    said = exchange.relayed[-1] if exchange.relayed else exchange.body
    return may_throttle(said) and _THROTTLE.search(complaint(exchange)) is not None


def may_throttle(body: bytes) -> bool:
    """Rules out nearly every reply without parsing it. A refusal to serve is short."""
    return len(body) <= _WORDING_BYTES and _THROTTLE.search(body.decode(errors="replace")) is not None


def mentions_credentials(exchange: Exchange) -> bool:
    return _CREDENTIALS.search(complaint(exchange)) is not None


def is_firewall(exchange: Exchange) -> bool:
    if exchange.status is None or exchange.status == 401 or exchange.response is not None:
        return False
    if exchange.status != 200 and any(name in exchange.headers for name in _FIREWALL_HEADERS):
        return True
    return exchange.reply.document is None and _FIREWALL_PAGE.search(exchange.body[:8192]) is not None


def challenges(exchange: Exchange) -> list[Challenge]:
    """Gateways rename the header, as in x-amzn-remapped-www-authenticate."""
    values = (value for name, value in exchange.headers.items() if name.endswith("www-authenticate"))
    return [challenge for value in values for challenge in parse_challenges(value)]


def wants_credentials(exchange: Exchange) -> bool:
    if exchange.result is not None:
        return False
    challenged = exchange.status == 403 and bool(challenges(exchange))
    return exchange.status in (401, 402) or challenged or mentions_credentials(exchange)


def is_broken(exchange: Exchange) -> bool:
    """A server error or no whole reply: this may pass, and says nothing about the request."""
    if exchange.result is not None:
        return False
    unanswered = exchange.response is None and bool(exchange.fault or exchange.reply.unreadable)
    return unanswered or (exchange.status or 0) >= 500 or exchange.status == 408


def is_unmeasured(exchange: Exchange) -> bool:
    """No verdict may rest on this reply."""
    return is_broken(exchange) or is_throttled(exchange) or is_firewall(exchange)
