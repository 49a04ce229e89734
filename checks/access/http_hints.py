"""What a reply says apart from MCP: slow down, go away, or show credentials.

The first of these signs that fits a reply decides:

1. A 401, or a 403 with a challenge, asks for credentials.
2. A platform's exact signature. For example, the 402 of a disabled deployment is no demand for payment.
3. The status: 402, 429, 451 or 5xx.
4. Loose wording, such as "send an API key".
"""

import json

from checks.access import refusal_text
from checks.access.intermediaries import Speaker
from checks.observation.transcript import Exchange
from checks.parse.challenge import Challenge, parse_challenges
from checks.parse.jsontext import Json, as_object

_WORDING_BYTES = 2_000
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
    """Whether a JSON body says that the request failed. Many APIs answer 200 to everything."""
    if envelope.get("error") or envelope.get("errors") or any(envelope.get(key) is False for key in ("success", "ok")):
        return True
    if str(envelope.get("status")).lower() in _FAILED:
        return True
    return any(code not in ("0", "1", "200") for code in _codes(envelope))


def _codes(envelope: Json) -> list[str]:
    values = [str(envelope[key]) for key in _CODE_KEYS if key in envelope]
    return [value for value in values if value.lstrip("-").isdigit()]


def is_throttled(exchange: Exchange) -> bool:
    """Whether the reply asks us to slow down, by its signature, its status or its wording."""
    if exchange.status == 401 or (exchange.status == 403 and challenges(exchange)):
        return False
    if exchange.status in (403, 429, 503) and exchange.signature:
        return exchange.signature.reason == "rate_limited"
    if exchange.status == 429:
        return True
    if not _leaves_it_to_wording(exchange) or not refusal_text.names_throttling(complaint(exchange)):
        return False
    return may_throttle(exchange.relayed[-1] if exchange.relayed else exchange.body)


def _leaves_it_to_wording(exchange: Exchange) -> bool:
    """Whether the status leaves a refusal unexplained.

    A server error does not: it may quote its database's "authentication failed".
    """
    return exchange.status is None or (exchange.status < 500 and exchange.status not in (402, 429))


def asks_for_a_pause(exchange: Exchange) -> bool:
    return exchange.status in (429, 503) and "retry-after" in exchange.headers


def may_throttle(body: bytes) -> bool:
    """Whether a body is short and mentions throttling. It rules out nearly every reply without parsing it."""
    return len(body) <= _WORDING_BYTES and refusal_text.names_throttling(body.decode(errors="replace"))


def mentions_credentials(exchange: Exchange) -> bool:
    """Whether a refusal asks for credentials in its wording, or with a 401 in its body."""
    text = complaint(exchange)
    if not text:
        return False
    if "401" in _codes(exchange.error or as_object(exchange.reply.document)):
        return True
    return _leaves_it_to_wording(exchange) and refusal_text.names_credentials(text)


def _signature_reason(exchange: Exchange) -> str | None:
    return exchange.signature.reason if exchange.signature else None


def is_firewall(exchange: Exchange) -> bool:
    return _signature_reason(exchange) == "bot_filter"


def is_gone(exchange: Exchange) -> bool:
    """Whether a platform says that the app is not there, for good or for now."""
    return _signature_reason(exchange) in ("app_gone", "app_paused")


def challenges(exchange: Exchange) -> list[Challenge]:
    """The reply's WWW-Authenticate challenges, also in a renamed header such as x-amzn-remapped-www-authenticate."""
    values = (value for name, value in exchange.headers.items() if name.endswith("www-authenticate"))
    return [challenge for value in values for challenge in parse_challenges(value)]


def wants_credentials(exchange: Exchange) -> bool:
    """Whether the reply asks for credentials or payment, in any way."""
    if exchange.result is not None:
        return False
    if exchange.signature:
        return exchange.signature.speaker is Speaker.WALL
    challenged = exchange.status == 403 and bool(challenges(exchange))
    return exchange.status in (401, 402) or challenged or mentions_credentials(exchange)


def is_broken(exchange: Exchange) -> bool:
    """Whether there was a server error or no whole reply. That may be transient, and says nothing about the request."""
    if exchange.result is not None:
        return False
    unanswered = exchange.response is None and bool(exchange.fault or exchange.reply.unreadable)
    return unanswered or (exchange.status or 0) >= 500 or exchange.status in (407, 408) or is_gone(exchange)


def is_unmeasured(exchange: Exchange) -> bool:
    """Whether the reply is broken, throttled or a firewall's, so that no verdict may rest on it."""
    if exchange.result is not None:  # which complains of nothing, and has no signature
        return exchange.status == 429
    return is_broken(exchange) or is_throttled(exchange) or is_firewall(exchange)
