"""A plan's requests over HTTP: Streamable HTTP, HTTP+SSE and metadata documents."""

import json
from collections.abc import Mapping
from dataclasses import replace

import trio

from checks import signals
from checks.parse.jsontext import Json
from checks.parse.url import Url, parse_url
from checks.plan.dialogue import Scope, session_headers
from checks.spec import SESSION_HEADER
from checks.transcript import Exchange, Fault, Request, Transport, Until
from scanner.net.body import Body
from scanner.net.client import Client, Incoming, Outgoing
from scanner.net.identity import Identity
from scanner.net.network import Network
from scanner.net.permit import demand_permit
from scanner.net.relay import Relay

THROTTLED_REPEATS = 2
MAX_UNANSWERED_DELETES = 3
FAREWELL_SECONDS = 5.0  # for the DELETEs of a visit that is being cancelled
_POST_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class HttpChannel:
    """Use with `async with`: leaving it deletes every session that it was given."""

    def __init__(
        self, network: Network, url: Url, scope: Scope, timeout: float, credentials: Mapping[str, str] | None = None
    ) -> None:
        self.exchanges: list[Exchange] = []
        self.crawlers_disallowed = False
        self._network, self._scope, self._timeout = network, scope, timeout
        self._listed = self._url = url
        self._identity = Identity(url, network.conduct.user_agent, credentials or {})
        self._client = Client(network, self._identity, timeout)
        self._stream: Body | None = None
        self._message_url: Url | None = None

    async def __aenter__(self) -> "HttpChannel":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            await self._hold(None)
            if kind is None:
                await self._end_sessions()
        finally:
            try:
                with trio.move_on_after(FAREWELL_SECONDS, shield=True):
                    await self._end_sessions()
            finally:
                robots = self._client.known_robots(self._listed)
                self.crawlers_disallowed = robots is not None and robots.disallows_crawlers(self._listed)
                await self._client.aclose()

    async def send(self, request: Request) -> Exchange:
        """A throttled request is repeated once the host's pause is over. Each try is recorded."""
        demand_permit(request, self._scope)
        for _ in range(1 + THROTTLED_REPEATS):
            exchange = await (self._look_up(request) if request.document_url else self._ask(request))
            self.exchanges.append(exchange)
            if not signals.is_throttled(exchange):
                break
        return exchange

    async def _end_sessions(self) -> None:
        sessions = self._identity.open_sessions
        unanswered = 0
        while sessions and unanswered < MAX_UNANSWERED_DELETES:
            alias, session = next(iter(sessions.items()))
            self._url = session.url
            unanswered += (await self.send(Request("delete", verb="DELETE", headers=session.headers))).status is None
            sessions.pop(alias, None)
        sessions.clear()

    async def _look_up(self, request: Request) -> Exchange:
        url = parse_url(request.document_url or "")
        if url is None:
            return Exchange(request.probe, "GET", fault=Fault.BAD_REDIRECT, requests=0)
        out = Outgoing(url, headers={"Accept": "application/json"}, anonymous=True, is_document=True)

        async def fetch() -> Exchange:
            return self._record(request, await self._client.fetch(out))

        return await (self._network.documents.get(str(url), fetch) if request.probe == "as" else fetch())

    async def _ask(self, request: Request) -> Exchange:
        is_relayed = request.via is Transport.HTTP_SSE
        incoming = await self._client.fetch(self._outgoing(request, is_relayed))
        relayed: list[bytes] = []
        if request.verb == "GET" and request.until is not Until.HEAD:
            await self._hold(incoming.held)
            self._note_announcement(incoming)
        elif incoming.held or (is_relayed and self._awaits_stream(incoming)):
            relayed = await self._relay(request, incoming)
        exchange = self._record(request, incoming, relayed)
        if exchange.session in self._identity.open_sessions and request.message and exchange.method == "initialize":
            self._identity.open_sessions[exchange.session].headers = session_headers(exchange)
        if request.verb == "DELETE" and not signals.is_throttled(exchange):
            self._identity.open_sessions.pop(request.headers.get(SESSION_HEADER, ""), None)
        opening = request.probe in ("discover", "initialize") and not is_relayed
        if opening and (exchange.response is not None or exchange.status == 401):
            self._url = incoming.url  # later probes need not be redirected again
        return exchange

    def _outgoing(self, request: Request, is_relayed: bool) -> Outgoing:
        body = b"" if request.message is None else _encode(request.message).encode()
        return Outgoing(
            url=self._message_url if is_relayed and self._message_url else self._url,
            verb=request.verb,
            headers=_POST_HEADERS | dict(request.headers) if body else request.headers,
            body=body[:-1] if request.malformed else body,
            until=Until.HELD if request.answers and not is_relayed else request.until,
            expects_answer="id" in (request.message or {}),
            fresh=request.fresh,
            anonymous=request.anonymous,
        )

    def _note_announcement(self, incoming: Incoming) -> None:
        stream = Exchange("get", url=str(incoming.url), body=incoming.body)
        if stream.reply.announced:
            self._identity.learn_message_url(stream.reply.announced)
        url = stream.message_url
        if url and (incoming.url.scheme, url.scheme) == ("https", "http"):  # as with redirects: never downgrade
            url = replace(url, scheme="https", port=incoming.url.port if url.host == incoming.url.host else 443)
        self._message_url = url

    def _awaits_stream(self, incoming: Incoming) -> bool:
        posted = Exchange("", status=incoming.status, body=incoming.body)
        return posted.accepted and posted.response is None

    async def _relay(self, request: Request, incoming: Incoming) -> list[bytes]:
        async def respond(message: Json) -> None:
            answer = replace(request, message=message, answers={})
            out = self._outgoing(answer, request.via is Transport.HTTP_SSE)
            await self._client.fetch(replace(out, expects_answer=False))

        relay, started = Relay(request, respond), trio.current_time()
        streams = [stream.next_message for stream in (incoming.held, self._stream) if stream]
        try:
            if not request.malformed:
                await relay.listen(streams, max(0.0, self._timeout - incoming.seconds))
        finally:
            if incoming.held:
                await incoming.held.connection.close()
        incoming.seconds += trio.current_time() - started
        if relay.failure:
            incoming.fault, incoming.detail = relay.failure.fault, relay.failure.detail
        return relay.messages

    async def _hold(self, stream: Body | None) -> None:
        previous, self._stream = self._stream, stream
        if previous:
            await previous.connection.close()

    def _record(self, request: Request, incoming: Incoming, relayed: list[bytes] | None = None) -> Exchange:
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
        )
