"""The opening requests, which decide the path that the rest of a visit takes."""

from checks.access import http_hints, openings
from checks.access.classify import REASONS, Access, failure_reason, wall_reason
from checks.observation import harm
from checks.observation.answers import may_be_transient, was_dispatched
from checks.observation.paged_list import TOOLS
from checks.observation.transcript import Exchange, Fault, Request, Transport, Until
from checks.plan.dialogue import Dialogue, Steps, session_headers, with_headers

# Another request would end the same way.
_FINAL_FAULTS = frozenset(
    {Fault.DNS, Fault.REFUSED, Fault.NO_ROUTE, Fault.TLS, Fault.NOT_HTTP, Fault.OPTED_OUT, Fault.ADDRESS_REFUSED}
    | {Fault.NO_IPV6, Fault.REDIRECT_LOOP, Fault.BAD_REDIRECT, Fault.CLIENT_CERTIFICATE, Fault.PROXY_REFUSED}
)


def open_process(dialogue: Dialogue) -> Steps[None]:
    """Open a stdio server. Discover comes first: a process keeps to its first era, and serves nobody else."""
    ask_discover = dialogue.modern("discover", "server/discover")
    discover = yield from dialogue.send(ask_discover)
    if openings.shows_modern(discover):
        return
    initialize = yield from dialogue.initialize(fresh=discover.fault is not None)
    if http_hints.is_broken(discover) and openings.shows_modern(initialize):
        yield from dialogue.send(ask_discover)


def open_endpoint(dialogue: Dialogue) -> Steps[None]:
    """Open an HTTP server. `initialize` comes first: only its answer tells which servers discover would crash."""
    ask_initialize = dialogue.initialize_request("initialize")
    initialize = yield from dialogue.send(ask_initialize)
    if _is_final(initialize) or (dialogue.scope.earlier_reason == "http_404" and _is_plain_404(initialize)):
        return
    if initialize.reply.announced is not None:
        yield from try_http_sse(dialogue)
        return
    if not _may_send_discover(dialogue, initialize):
        listed = yield from dialogue.send(_modern_list(dialogue))
        if dialogue.scope.earlier_reason and http_hints.is_broken(initialize) and http_hints.is_broken(listed):
            return
        if http_hints.asks_for_a_pause(initialize) and http_hints.asks_for_a_pause(listed):
            return
        if _may_have_been_starting(initialize, listed):
            initialize = yield from dialogue.send(ask_initialize)
    if _may_send_discover(dialogue, initialize):
        yield from _discover(dialogue)  # first, since a modern server needs no older offer
        initialize = yield from dialogue.negotiate(initialize)
    else:
        initialize = yield from dialogue.negotiate(initialize)
        if _may_send_discover(dialogue, initialize):
            yield from _discover(dialogue)
    yield from dialogue.offer_newer_version(initialize)
    if _may_be_http_sse(initialize) and not dialogue.observe().is_open:
        yield from try_http_sse(dialogue)


def _may_have_been_starting(initialize: Exchange, listed: Exchange) -> bool:
    """Whether `initialize` is worth repeating, given the reply to the list after it."""
    if listed.response is not None:
        return not openings.refuses_version(initialize)
    return may_be_transient(initialize) and (listed.status or 0) < 500


def _may_send_discover(dialogue: Dialogue, initialize: Exchange) -> bool:
    """Whether the replies so far show who would get it. An error page may hide a fragile server that is starting."""
    if any(map(openings.looks_modern, dialogue.exchanges)):
        return True
    if was_dispatched(initialize) or http_hints.wants_credentials(initialize):
        return True
    # It keeps refusing `initialize` and takes a modern list, as no legacy server does.
    listed = dialogue.last("modern-list")
    if listed is None or may_be_transient(initialize) or openings.refuses_version(initialize):
        return False
    return was_dispatched(listed) or http_hints.wants_credentials(listed)


def _modern_list(dialogue: Dialogue) -> Request:
    return dialogue.modern("modern-list", TOOLS.method)


def _discover(dialogue: Dialogue) -> Steps[None]:
    """Ask for the modern era with `server/discover`. Where that is withheld, a list can show the era."""
    listed = dialogue.last("modern-list")
    if dialogue.withholds("discover") and (listed is None or http_hints.is_unmeasured(listed)):
        yield from _send_with_retry(dialogue, _modern_list(dialogue))
    yield from _send_with_retry(dialogue, dialogue.modern("discover", "server/discover"))


def _send_with_retry(dialogue: Dialogue, request: Request) -> Steps[None]:
    """Send a request, and again if it failed while the server is up. A modern server must not read as legacy."""
    exchange = yield from dialogue.send(request)
    handshake = next(filter(openings.shows_handshake, reversed(dialogue.exchanges)), None)
    if not (http_hints.is_broken(exchange) or (handshake and _is_plain_404(exchange))):
        return
    if handshake:
        if handshake.session:  # some servers crash when a second session is opened beside the first
            recheck = with_headers(dialogue.legacy("recheck", "ping"), session_headers(handshake))
        else:
            recheck = dialogue.initialize_request("recheck")
        rechecked = yield from dialogue.send(recheck)
        if harm.is_error(rechecked):
            return
    yield from dialogue.send(request)


def _is_final(first: Exchange) -> bool:
    """Whether the first reply ends the visit, because any other request would fare the same."""
    never_connected = first.fault is Fault.TIMEOUT and not first.requests
    return first.fault in _FINAL_FAULTS or never_connected or http_hints.is_gone(first)


def _may_be_http_sse(initialize: Exchange) -> bool:
    """Whether the refusal of a POST leaves open that the endpoint speaks HTTP+SSE."""
    if openings.shows_handshake(initialize) or failure_reason(initialize) in ("session_taken", "version_refused"):
        return False
    wall = wall_reason(initialize)
    # Proxies before an HTTP+SSE server may forbid POST; a real firewall is not tried again.
    unexplained = wall == "bot_filter" and not http_hints.is_firewall(initialize)
    return wall is None or unexplained or REASONS[wall].access is Access.NOT_MCP


def try_http_sse(dialogue: Dialogue) -> Steps[None]:
    """Open an event stream. If it announces a message URL, go on over HTTP+SSE."""
    stream = yield from dialogue.send(
        with_headers(dialogue.stream_request("get", Until.ENDPOINT), dialogue.legacy_headers)
    )
    if stream.message_url is not None:
        dialogue.via = Transport.HTTP_SSE
        yield from dialogue.initialize()


def _is_plain_404(exchange: Exchange) -> bool:
    return exchange.status == 404 and exchange.response is None
