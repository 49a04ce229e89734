"""The opening requests, which decide the path that the rest of a visit takes."""

from dataclasses import replace

from checks.access import hello, http_hints
from checks.access.classify import REASONS, Access, failure_reason, wall_reason
from checks.observation import harm
from checks.observation.answers import may_pass, was_dispatched
from checks.observation.paged_list import TOOLS
from checks.observation.transcript import Depth, Exchange, Fault, Request, Transport, Until
from checks.plan.authorization import examine_wall
from checks.plan.dialogue import Dialogue, Scope, Steps, session_headers, with_headers
from checks.plan.legacy import examine_legacy
from checks.plan.modern import examine_modern
from checks.protocol import spec

RECHECKS = 2

# Another request would end the same way.
_FINAL_FAULTS = frozenset(
    {Fault.DNS, Fault.REFUSED, Fault.NO_ROUTE, Fault.TLS, Fault.NOT_HTTP, Fault.OPTED_OUT, Fault.ADDRESS_REFUSED}
    | {Fault.NO_IPV6, Fault.REDIRECT_LOOP, Fault.BAD_REDIRECT, Fault.CLIENT_CERTIFICATE, Fault.PROXY_REFUSED}
)


def plan(url: str, scope: Scope) -> Steps[None]:
    talk = Dialogue(url, scope)
    if talk.is_http:
        yield from _open_endpoint(talk)
    else:
        yield from _open_process(talk)
    seen = talk.observe()
    if seen.is_modern:
        yield from examine_modern(talk, seen)
    elif seen.handshake and scope.depth is not Depth.QUICK:
        talk.is_modern = False
        yield from examine_legacy(talk, seen)
        if _served_nothing(talk):
            yield from _start_again_over_http_sse(talk)
    if scope.depth is not Depth.QUICK:
        yield from examine_wall(talk)
    if seen.is_open:
        yield from _recheck(talk)


def _open_process(talk: Dialogue) -> Steps[None]:
    """A process keeps to the era that it is first addressed in, and serves nobody else. So discover comes first."""
    ask_discover = talk.modern("discover", "server/discover")
    discover = yield from talk.send(ask_discover)
    if hello.shows_modern(discover):
        return
    initialize = yield from talk.initialize(fresh=discover.fault is not None)
    if http_hints.is_broken(discover) and hello.shows_modern(initialize):
        yield from talk.send(ask_discover)


def _open_endpoint(talk: Dialogue) -> Steps[None]:
    """`initialize` comes first, because only its answer tells which servers `server/discover` would crash."""
    ask_initialize = talk.initialize_request("initialize")
    initialize = yield from talk.send(ask_initialize)
    if _is_final(initialize) or (talk.scope.earlier_reason == "http_404" and _is_plain_404(initialize)):
        return
    if initialize.reply.announced is not None:
        yield from _try_http_sse(talk)
        return
    if not _may_send_discover(talk, initialize):
        listed = yield from talk.send(_modern_list(talk))
        if talk.scope.earlier_reason and http_hints.is_broken(initialize) and http_hints.is_broken(listed):
            return
        if http_hints.asks_for_a_pause(initialize) and http_hints.asks_for_a_pause(listed):
            return
        if _may_have_been_starting(initialize, listed):
            initialize = yield from talk.send(ask_initialize)
    if _may_send_discover(talk, initialize):
        yield from _discover(talk)  # first, since a modern server needs no older offer
        initialize = yield from talk.negotiate(initialize)
    else:
        initialize = yield from talk.negotiate(initialize)
        if _may_send_discover(talk, initialize):
            yield from _discover(talk)
    yield from talk.ask_for_more(initialize)
    if _may_be_http_sse(initialize) and not talk.observe().is_open:
        yield from _try_http_sse(talk)


def _may_have_been_starting(initialize: Exchange, listed: Exchange) -> bool:
    """Whether `initialize` is worth repeating, given the reply to the list after it."""
    if listed.response is not None:
        return not hello.refuses_version(initialize)
    return may_pass(initialize) and (listed.status or 0) < 500


def _may_send_discover(talk: Dialogue, initialize: Exchange) -> bool:
    """Whether the replies so far show who would get it. An error page may hide a fragile server that is starting."""
    if any(map(hello.looks_modern, talk.exchanges)):
        return True
    if was_dispatched(initialize) or http_hints.wants_credentials(initialize):
        return True
    # It keeps refusing `initialize` and takes a modern list, as no legacy server does.
    listed = talk.last("modern-list")
    if listed is None or may_pass(initialize) or hello.refuses_version(initialize):
        return False
    return was_dispatched(listed) or http_hints.wants_credentials(listed)


def _modern_list(talk: Dialogue) -> Request:
    return talk.modern("modern-list", TOOLS.method)


def _discover(talk: Dialogue) -> Steps[None]:
    """Ask for the modern era with `server/discover`. Where that is withheld, a list can show the era."""
    listed = talk.last("modern-list")
    if talk.withholds("discover") and (listed is None or http_hints.is_unmeasured(listed)):
        yield from _send_past_a_hiccup(talk, _modern_list(talk))
    yield from _send_past_a_hiccup(talk, talk.modern("discover", "server/discover"))


def _send_past_a_hiccup(talk: Dialogue, request: Request) -> Steps[None]:
    """A modern server's failure must not read as legacy. So we see whether it is still up, and ask again."""
    exchange = yield from talk.send(request)
    handshake = next(filter(hello.shows_handshake, reversed(talk.exchanges)), None)
    if not (http_hints.is_broken(exchange) or (handshake and _is_plain_404(exchange))):
        return
    if handshake:
        if handshake.session:  # some servers crash when a second session is opened beside the first
            recheck = with_headers(talk.legacy("recheck", "ping"), session_headers(handshake))
        else:
            recheck = talk.initialize_request("recheck")
        if harm.is_error((yield from talk.send(recheck))):
            return
    yield from talk.send(request)


def _is_final(first: Exchange) -> bool:
    never_connected = first.fault is Fault.TIMEOUT and not first.requests
    return first.fault in _FINAL_FAULTS or never_connected or http_hints.is_gone(first)


def _may_be_http_sse(initialize: Exchange) -> bool:
    if hello.shows_handshake(initialize) or failure_reason(initialize) in ("session_taken", "version_refused"):
        return False
    wall = wall_reason(initialize)
    # Proxies before an HTTP+SSE server may forbid POST; a real firewall is not tried again.
    unexplained = wall == "bot_filter" and not http_hints.is_firewall(initialize)
    return wall is None or unexplained or REASONS[wall][0] is Access.NOT_MCP


def _try_http_sse(talk: Dialogue) -> Steps[None]:
    stream = yield from talk.send(with_headers(talk.stream_request("get", Until.ENDPOINT), talk.legacy_headers))
    if stream.message_url is not None:
        talk.via = Transport.HTTP_SSE
        yield from talk.initialize()


def _served_nothing(talk: Dialogue) -> bool:
    """A POST passed `initialize` and gave no session, and every request after it was plainly refused."""
    if talk.via is not Transport.STREAMABLE_HTTP or spec.SESSION_HEADER in talk.legacy_headers:
        return False
    asked = [e for e in talk.exchanges if e.probe in ("tools", "prompts", "resources", "ping", "origin")]
    return bool(asked) and not any(
        e.result is not None or http_hints.is_unmeasured(e) or http_hints.wants_credentials(e) for e in asked
    )


def _start_again_over_http_sse(talk: Dialogue) -> Steps[None]:
    yield from _try_http_sse(talk)
    seen = talk.observe()
    if seen.transport is Transport.HTTP_SSE:
        yield from examine_legacy(talk, seen)
    else:
        talk.via = Transport.STREAMABLE_HTTP


def _recheck(talk: Dialogue) -> Steps[None]:
    """If the visit ended in errors, repeat its opening, to learn whether the server would serve a newcomer."""
    is_in_session = spec.SESSION_HEADER in talk.legacy_headers and not talk.has_sent("delete")
    is_watched = talk.scope.watches_delete and not talk.is_modern
    if is_in_session and (is_watched or _ends_in_errors(talk)):
        deleted = yield from talk.send(Request("delete", verb="DELETE", headers=talk.legacy_headers))
        if deleted.requests and not _ends_in_errors(talk):
            yield from talk.send(talk.legacy("recheck", "ping"))  # which opens no further session
    for _ in range(RECHECKS):
        if not _ends_in_errors(talk):
            return
        if talk.via is Transport.HTTP_SSE:
            request = talk.stream_request("recheck", Until.ENDPOINT)
        elif talk.observe().discover:
            request = talk.modern("recheck", "server/discover")
        else:
            request = talk.initialize_request("recheck")
        if not harm.is_error((yield from talk.send(replace(request, fresh=True)))):
            return


def _ends_in_errors(talk: Dialogue) -> bool:
    return any(map(harm.is_error, harm.since_last_answer(talk.exchanges)))


def _is_plain_404(exchange: Exchange) -> bool:
    return exchange.status == 404 and exchange.response is None
