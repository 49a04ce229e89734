"""How far a request got, for the plan and the rules alike."""

from collections.abc import Iterator, Sequence

from checks.access import http_hints
from checks.observation.transcript import Exchange, Transport
from checks.protocol import spec

# These name a session that is missing or over on purpose.
_WITHOUT_A_SESSION = frozenset({"after-delete", "no-session", "relist"})


def was_dispatched(exchange: Exchange) -> bool:
    """Whether the request got as far as the server's method table."""
    return exchange.result is not None or exchange.code == spec.METHOD_NOT_FOUND


def was_answered(exchange: Exchange) -> bool:
    """Whether the reply shows that the request's session is alive, whatever the answer."""
    is_notification = exchange.sent is not None and exchange.request_id is None and not exchange.fault
    return was_dispatched(exchange) or (exchange.accepted and (exchange.response is not None or is_notification))


def is_internal_error(exchange: Exchange) -> bool:
    """Whether the reply is a JSON-RPC internal error. Under a 4xx, that is a refusal with the wrong code."""
    return exchange.accepted and exchange.code == spec.INTERNAL_ERROR


def may_be_transient(exchange: Exchange) -> bool:
    """Whether the request failed in a way that a later try might not."""
    return http_hints.is_broken(exchange) or is_internal_error(exchange)


def proves_nothing(exchange: Exchange) -> bool:
    """Whether the reply is unmeasured or an internal error, so that no rule may judge it."""
    return http_hints.is_unmeasured(exchange) or is_internal_error(exchange)


def lost_its_session(exchange: Exchange) -> bool:
    """Whether a request was refused because the server no longer knew its session."""
    if exchange.status not in (400, 404, 410) or exchange.sent is None or exchange.probe in _WITHOUT_A_SESSION:
        return False
    in_session = exchange.via is Transport.HTTP_SSE or spec.SESSION_HEADER in exchange.sent_headers
    is_unknown = exchange.status != 400 or "session" in http_hints.complaint(exchange).lower()
    return in_session and is_unknown and not was_dispatched(exchange)


def lost_sessions(exchanges: Sequence[Exchange]) -> Iterator[Exchange]:
    """Each probe after which no `pulse` was answered."""
    probe = None
    for exchange, following in zip(exchanges, [*exchanges[1:], None], strict=False):
        if exchange.probe != "pulse":
            probe = exchange
        elif probe and not was_answered(exchange) and not (following and following.probe == "pulse"):
            yield probe
