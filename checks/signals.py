"""What a reply says apart from MCP: slow down, go away, or show credentials."""

import json
import re
from functools import lru_cache

from checks.parse.challenge import Challenge, parse_challenges
from checks.parse.jsontext import Json, as_object
from checks.signatures import Speaker
from checks.transcript import Exchange

_WORDING_BYTES = 2_000
_THROTTLE = re.compile(r"rate[ _-]?limit|too many requests|throttl|slow down|quota exceeded", re.I)
_CREDENTIALS = re.compile(
    r"unauthori[sz]ed|unauthenticated|authenticat|authori[sz]ation|bearer|api[ _-]?key|credential|oauth"
    r"|\b(?:access|auth|api|invalid|missing|expired|unknown|revoked|bad|wrong|valid|no)[ _-]?(?:token|jwt)"
    r"|token[ _](?:is |was |has )?(?:required|missing|invalid|expired|revoked|not[ _](?:found|provided|valid|recogni))"
    r"|(?:access|secret|license|subscription)[ _-]?key|auth(?:[ _-]required|[ _-]failed)|insufficient[ _](?:scope|perm)"
    r"|(?:log|sign)[ _-]?in[ _](?:is )?required|not (?:logged|signed) in|(?:please|must) (?:log|sign)[ -]?in"
    r"|未授权|未登录|认证失败|鉴权|身份验证",
    re.I,
)
_CODE_KEYS = ("code", "status", "statusCode", "status_code", "errcode", "error_code")
_FAILED = ("error", "fail", "failed", "failure")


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
    if not (refused or (exchange.accepted and _reports_failure(as_object(exchange.reply.document)))):
        return ""
    if exchange.reply.document is not None and len(exchange.body) <= _WORDING_BYTES:
        return json.dumps(exchange.reply.document, ensure_ascii=False)
    return exchange.body[:_WORDING_BYTES].decode(errors="replace")


def _reports_failure(envelope: Json) -> bool:
    """Many APIs answer 200 to everything, and put the outcome in the body."""
    if envelope.get("error") or envelope.get("errors") or any(envelope.get(key) is False for key in ("success", "ok")):
        return True
    return str(envelope.get("status")).lower() in _FAILED or any(
        code not in ("0", "1", "200") for code in _codes(envelope)
    )


def _codes(envelope: Json) -> list[str]:
    values = [str(envelope[key]) for key in _CODE_KEYS if key in envelope]
    return [value for value in values if value.lstrip("-").isdigit()]


def is_throttled(exchange: Exchange) -> bool:
    if exchange.status == 429 or (exchange.status in (403, 503) and _signed(exchange) == "rate_limited"):
        return True
    said = exchange.relayed[-1] if exchange.relayed else exchange.body
    return may_throttle(said) and _THROTTLE.search(complaint(exchange)) is not None


def asks_for_a_pause(exchange: Exchange) -> bool:
    return exchange.status == 503 and "retry-after" in exchange.headers


def may_throttle(body: bytes) -> bool:
    """Rules out nearly every reply without parsing it. A refusal to serve is short."""
    return len(body) <= _WORDING_BYTES and _mentions_throttling(body)


@lru_cache(maxsize=512)
def _mentions_throttling(body: bytes) -> bool:
    return _THROTTLE.search(body.decode(errors="replace")) is not None


def mentions_credentials(exchange: Exchange) -> bool:
    said = complaint(exchange)
    if not said:
        return False
    return _names_credentials(said) or "401" in _codes(exchange.error or as_object(exchange.reply.document))


@lru_cache(maxsize=256)
def _names_credentials(said: str) -> bool:
    return _CREDENTIALS.search(said) is not None


def _signed(exchange: Exchange) -> str | None:
    return exchange.signature.reason if exchange.signature else None


def is_firewall(exchange: Exchange) -> bool:
    return _signed(exchange) == "bot_filter"


def is_gone(exchange: Exchange) -> bool:
    """The platform speaks for an app that is not there."""
    return _signed(exchange) == "app_gone"


def challenges(exchange: Exchange) -> list[Challenge]:
    """Gateways rename the header, as in x-amzn-remapped-www-authenticate."""
    values = (value for name, value in exchange.headers.items() if name.endswith("www-authenticate"))
    return [challenge for value in values for challenge in parse_challenges(value)]


def wants_credentials(exchange: Exchange) -> bool:
    if exchange.result is not None:
        return False
    if exchange.signature:
        return exchange.signature.speaker is Speaker.WALL
    challenged = exchange.status == 403 and bool(challenges(exchange))
    return exchange.status in (401, 402) or challenged or mentions_credentials(exchange)


def is_broken(exchange: Exchange) -> bool:
    """A server error or no whole reply: this may pass, and says nothing about the request."""
    if exchange.result is not None:
        return False
    unanswered = exchange.response is None and bool(exchange.fault or exchange.reply.unreadable)
    return unanswered or (exchange.status or 0) >= 500 or exchange.status in (407, 408) or is_gone(exchange)


def is_unmeasured(exchange: Exchange) -> bool:
    """No verdict may rest on this reply."""
    if exchange.result is not None:  # which complains of nothing, and has no signature
        return exchange.status == 429
    return is_broken(exchange) or is_throttled(exchange) or is_firewall(exchange)
