"""What an exchange shows about the network path to its server: that it is clear, or that something may block it."""

from checks.access import http_hints
from checks.observation.transcript import Exchange, Fault

# Our own network, resolver, proxy or clock can cause each of these.
_SILENCES = frozenset({Fault.DNS, Fault.REFUSED, Fault.NO_ROUTE, Fault.TLS, Fault.TIMEOUT, Fault.RESET})
_SILENCES |= {Fault.PROXY_REFUSED, Fault.ADDRESS_REFUSED}
_EXPECTED = frozenset({("origin", 403), ("prm", 404), ("as", 404), ("recheck", 400), ("recheck", 404)})
_DETOURS = frozenset({Fault.NOT_HTTP, Fault.REDIRECT_LOOP, Fault.BAD_REDIRECT})


def is_from_server(exchange: Exchange) -> bool:
    """Whether the server itself replied. No portal or filter speaks JSON-RPC, announces a URL or asks for a token."""
    if exchange.response is not None or exchange.reply.announced is not None:
        return True
    return exchange.status == 401 and any(each.scheme.lower() == "bearer" for each in http_hints.challenges(exchange))


def is_silence(exchange: Exchange) -> bool:
    return exchange.fault in _SILENCES


def is_alarming(exchange: Exchange) -> bool:
    """Whether the reply is one that an MCP server seldom gives: silence, a web page, or a 403 to a plain request."""
    if exchange.fault or exchange.signature or (exchange.status == 403 and exchange.probe != "origin"):
        return True
    return (exchange.status or 0) < 400 and http_hints.is_web_page(exchange)


def kind_of(exchange: Exchange) -> str:
    """A description of the reply that names no host. It is coarse, since a portal's page differs each time."""
    if exchange.response is not None:
        return f"a JSON-RPC reply under HTTP {exchange.status}"
    if exchange.fault:
        return f"the failure {exchange.fault}"
    if http_hints.is_web_page(exchange):
        return f"a web page under HTTP {exchange.status}"
    if exchange.body:
        return f"a reply under HTTP {exchange.status}"
    return f"an empty reply under HTTP {exchange.status}"


def symptom_of(exchange: Exchange) -> str | None:
    """The kind of a reply that is not from the server, if our own network might have caused it. Otherwise None."""
    if exchange.probe == "delete" or http_hints.is_throttled(exchange):
        return None
    if exchange.fault:
        return kind_of(exchange) if exchange.fault in _SILENCES | _DETOURS else None
    if not is_alarming(exchange):
        is_acknowledged = exchange.accepted and exchange.request_id is None
        if is_acknowledged or (exchange.probe, exchange.status) in _EXPECTED:
            return None
    return kind_of(exchange)
