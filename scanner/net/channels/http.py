"""Carry a plan's requests over HTTP: Streamable HTTP, HTTP+SSE and metadata documents."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace

import trio

from checks.access import http_hints, openings
from checks.observation.transcript import Exchange, Fault, Request, Transport, Until
from checks.parse.jsontext import Json
from checks.parse.rpc import parse_body
from checks.parse.sse import EventParser, whole_events
from checks.parse.url import Url, parse_url
from checks.plan.dialogue import session_headers
from checks.plan.fragile import FRAGILE
from checks.plan.probes import INVENTED
from checks.plan.scope import Scope
from checks.protocol.spec import SESSION_HEADER, VERSION_HEADER
from scanner.net.channels.answer_stream import AnswerStream, can_be_sent
from scanner.net.channels.relay import Relay
from scanner.net.conduct.permit import require_permitted
from scanner.net.failure import Failure
from scanner.net.http.client import Client
from scanner.net.http.identity import Identity
from scanner.net.http.messages import Incoming, Outgoing
from scanner.net.network import Network
from scanner.net.transport.body import Body

THROTTLED_REPEATS = 2
MAX_UNANSWERED_DELETES = 3
CLEAN_UP_SECONDS = 5.0  # for the DELETEs of a visit that is being cancelled
POST_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class HttpChannel:
    """Sends one visit's requests over HTTP, and records each exchange.

    Use it with `async with`. Leaving that deletes every session that it was given, unless DELETE is withheld.
    """

    def __init__(
        self,
        network: Network,
        url: Url,
        scope: Scope,
        timeout: float,
        credentials: Mapping[str, str] | None = None,
        on_exchange: Callable[[Exchange, float], None] | None = None,
    ) -> None:
        """`on_exchange` hears of each one as it ends, and of when its connection was begun."""
        self._on_exchange = on_exchange
        self.exchanges: list[Exchange] = []
        self.crawlers_disallowed = False
        self._network = network
        self._scope = scope
        self._timeout = timeout
        self._listed = url
        self._url = url  # where probes go; a redirect of the first changes it
        self._identity = Identity(url, network.conduct.user_agent, credentials or {})
        self._client = Client(network, self._identity, timeout)
        self._stream: Body | None = None  # the GET that is held open
        self._message_url: Url | None = None  # of HTTP+SSE
        self._last_id = 0

    async def __aenter__(self) -> "HttpChannel":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                await self._linger()
                await self._end_sessions()
        finally:
            self._hold(None)
            try:
                with trio.move_on_after(CLEAN_UP_SECONDS, shield=True):
                    await self._end_sessions()
            finally:
                robots = self._client.known_robots(self._listed)
                self.crawlers_disallowed = robots is not None and robots.disallows_crawlers(self._listed)
                self._client.close()

    async def send(self, request: Request) -> Exchange:
        """Send a request and record its exchange. A throttled one is repeated after the host's pause."""
        require_permitted(request, self._scope)
        for _ in range(1 + THROTTLED_REPEATS):
            if request.document_url:
                exchange = await self._fetch_document(request)
            else:
                exchange = await self._ask(request)
            self.exchanges.append(exchange)
            if self._on_exchange:
                self._on_exchange(exchange, self._client.dialled)
            if not http_hints.is_throttled(exchange):
                break
        return exchange

    async def send_once(self, request: Request) -> Exchange:
        """Send a request on a new connection, and never repeat it for being throttled."""
        require_permitted(request, self._scope)
        self.exchanges.append(await self._ask(replace(request, fresh=True)))
        return self.exchanges[-1]

    async def _linger(self) -> None:
        """Close a held stream, but no sooner than its server can bear."""
        if self._stream:
            await trio.sleep(max((stack.linger_seconds for stack in FRAGILE if stack.sign(self.exchanges)), default=0))
        self._hold(None)

    async def _end_sessions(self) -> None:
        """DELETE each open session, until too many of these requests get no reply."""
        sessions = self._identity.open_sessions
        if sessions and "delete" in self._scope.withheld(self.exchanges):
            sessions.clear()  # keeping the server alive comes first
        unanswered = 0
        while sessions and unanswered < MAX_UNANSWERED_DELETES:
            alias, session = next(iter(sessions.items()))
            self._url = session.url
            exchange = await self.send(Request("delete", verb="DELETE", headers=session.headers))
            if exchange.status is None:
                unanswered += 1
            sessions.pop(alias, None)
        sessions.clear()

    async def _fetch_document(self, request: Request) -> Exchange:
        url = parse_url(request.document_url or "")
        if url is None:
            return Exchange(request.probe, "GET", fault=Fault.BAD_REDIRECT, requests=0)
        out = Outgoing(url, headers={"Accept": "application/json"}, anonymous=True, is_document=True)

        async def fetch() -> Exchange:
            return self._record(request, await self._client.fetch(out))

        if request.probe == "as":  # many endpoints share an authorization server
            return await self._network.documents.get(str(url), fetch)
        return await fetch()

    def _numbered(self, request: Request) -> Request:
        """The request with the next id. No id goes out twice, not even on a repeat."""
        if request.message is None or "id" not in request.message:
            return request
        self._last_id += 1
        id_ = f"{INVENTED}{self._last_id}" if isinstance(request.message["id"], str) else self._last_id
        return request if id_ == request.message["id"] else replace(request, message=request.message | {"id": id_})

    async def _ask(self, request: Request) -> Exchange:
        """Send a request to the MCP endpoint, and wait for its answer wherever that comes."""

        def body_with_new_id() -> bytes:
            nonlocal request
            request = self._numbered(request)
            return self._outgoing(request).body

        request = self._numbered(request)
        is_relayed = request.via is Transport.HTTP_SSE
        out = self._outgoing(request)
        out.body_with_new_id = body_with_new_id
        incoming = await self._client.fetch(out)
        relayed: list[bytes] = []
        if request.verb == "GET" and request.until is not Until.HEAD:
            self._hold(incoming.held)
            self._note_announcement(incoming)
        elif incoming.held or (is_relayed and self._awaits_stream(incoming)):
            relayed = await self._relay(request, incoming, incoming.held)
        exchange = self._record(request, incoming, relayed)
        if incoming.stream and not incoming.held and exchange.response is None and self._broke_off(incoming):
            exchange = self._record(request, incoming, await self._relay(request, incoming, incoming.stream))
        self._track_sessions(request, exchange)
        opening = request.probe in openings.OPENING_PROBES and not is_relayed
        if opening and (exchange.response is not None or exchange.status == 401):
            self._url = incoming.url  # later probes need not be redirected again
        return exchange

    def _track_sessions(self, request: Request, exchange: Exchange) -> None:
        """Keep the headers that a new session's DELETE will need, and forget a session that was deleted."""
        sessions = self._identity.open_sessions
        if exchange.session in sessions and request.message and exchange.method == "initialize":
            sessions[exchange.session].headers = session_headers(exchange)
        if request.verb == "DELETE" and not http_hints.is_throttled(exchange):
            sessions.pop(request.headers.get(SESSION_HEADER, ""), None)

    def _outgoing(self, request: Request) -> Outgoing:
        is_relayed = request.via is Transport.HTTP_SSE
        body = b"" if request.message is None else _encode(request.message).encode()
        headers = POST_HEADERS | dict(request.headers) if body else dict(request.headers)
        if request.verb == "GET":
            headers["Accept-Encoding"] = "identity"  # a proxy that compresses a stream holds its events back
        return Outgoing(
            url=self._message_url if is_relayed and self._message_url else self._url,
            verb=request.verb,
            headers=headers,
            body=body[:-1] if request.malformed else body,
            until=Until.HELD if request.answers and not is_relayed else request.until,
            expects_answer="id" in (request.message or {}),
            is_legacy=not (is_relayed or request.is_modern),
            fresh=request.fresh,
            anonymous=request.anonymous,
        )

    def _note_announcement(self, incoming: Incoming) -> None:
        """Keep the URL that an HTTP+SSE stream announces for our messages."""
        stream = Exchange("get", url=str(incoming.url), body=incoming.body)
        if stream.reply.announced:
            self._identity.note_message_url(stream.reply.announced)
        url = stream.message_url
        if url and (incoming.url.scheme, url.scheme) == ("https", "http"):  # as with redirects: never downgrade
            url = replace(url, scheme="https", port=incoming.url.port if url.host == incoming.url.host else 443)
        self._message_url = url

    def _awaits_stream(self, incoming: Incoming) -> bool:
        """Whether a POST was accepted with no answer, which is then to come on the held stream."""
        posted = Exchange("", status=incoming.status, body=incoming.body)
        return posted.accepted and posted.response is None

    @staticmethod
    def _broke_off(incoming: Incoming) -> bool:
        """Whether a stream with no answer ended where it can be resumed."""
        whole = whole_events(incoming.body)
        parser = EventParser()
        parser.feed(whole)
        reply = parse_body(whole)
        is_mcp = reply.primed or not reply.strays
        return is_mcp and incoming.fault in (None, Fault.RESET) and can_be_sent(parser.last_id)

    async def _relay(self, request: Request, incoming: Incoming, own: Body | None) -> list[bytes]:
        """Wait for the answer on the request's own stream or on the held one, and update `incoming`.

        Our responses to the server and the GETs that resume a stream count as its requests. Return the messages if they
        may have come on the held stream, and otherwise none: they are then in `incoming.body`.
        """
        session = incoming.headers.get(SESSION_HEADER.lower())
        headers = {SESSION_HEADER: session} if session else {}
        headers |= {name: request.headers[name] for name in (SESSION_HEADER, VERSION_HEADER) if name in request.headers}

        async def follow_up(sequel: Request) -> Incoming:
            out = replace(self._outgoing(sequel), url=incoming.url, expects_answer=False, anonymous=request.anonymous)
            incoming.requests += 1  # also if the deadline cuts it short
            reply = await self._client.fetch(out)
            incoming.requests += reply.requests - 1
            return reply

        async def respond(message: Json) -> None:
            await follow_up(Request(request.probe, message, headers, via=request.via, until=Until.HEAD))

        async def reopen(last_id: str) -> Body:
            resume = {"Accept": "text/event-stream", "Last-Event-ID": last_id}
            sequel = Request(request.probe, None, headers | resume, "GET", until=Until.HELD)
            require_permitted(sequel, self._scope)
            reply = await follow_up(sequel)
            if reply.held is None:
                detail = reply.detail or f"resuming the stream drew HTTP {reply.status}"
                raise Failure(reply.fault or Fault.RESET, detail)
            return reply.held

        relay = Relay(request, respond)
        started = trio.current_time()
        stream = AnswerStream(own, reopen) if own else None
        is_shared = own is None or bool(request.answers)
        sources = [stream.next_message] if stream else []
        if is_shared and self._stream:
            sources.append(self._stream.next_message)
        try:
            if not request.malformed:
                await relay.listen(sources, max(0.0, self._timeout - incoming.seconds))
        finally:
            if stream:
                stream.close()
        incoming.seconds += trio.current_time() - started
        incoming.fault = relay.failure.fault if relay.failure else None
        incoming.detail = relay.failure.detail if relay.failure else ""
        incoming.resumptions = stream.resumptions if stream else 0
        if stream and not is_shared:
            incoming.body = stream.data
        return relay.messages if is_shared else []

    def _hold(self, stream: Body | None) -> None:
        """Keep this stream open, in place of the last."""
        if self._stream:
            self._stream.close()
        self._stream = stream

    def _record(self, request: Request, incoming: Incoming, relayed: list[bytes] | None = None) -> Exchange:
        """The exchange as it is recorded, with stand-ins for the visit's secrets."""
        hide = self._identity.hide
        return Exchange(
            probe=request.probe,
            verb=request.verb,
            url=hide(str(incoming.url).encode()).decode() if request.via is Transport.HTTP_SSE else str(incoming.url),
            via=request.via,
            sent_headers=request.headers,
            sent=request.message,
            status=incoming.status,
            headers=incoming.headers,
            body=hide(incoming.body),
            relayed=tuple(map(hide, relayed or ())),
            fault=incoming.fault,
            detail=incoming.detail,
            left_open=incoming.left_open,
            redirects=tuple(incoming.redirects),
            downgraded=incoming.downgraded,
            requests=incoming.requests,
            elapsed_ms=round(incoming.seconds * 1000, 1),
            peer=incoming.peer,
            robots=incoming.robots,
            resumptions=incoming.resumptions,
            http_deviations=tuple(incoming.deviations),
            redirect_hops=tuple(incoming.redirect_hops),
            multi_member=incoming.multi_member,
        )
