"""One bounded HTTP exchange: opt-outs, the guard, the gate, redirects and the deadline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import trio

from checks.access import http_hints, intermediaries
from checks.limits import MAX_PAGE_BYTES, MAX_REDIRECTS
from checks.observation.transcript import Exchange, Fault, Peer, RedirectHop, Until
from checks.parse.url import Url
from scanner.net.channels.identity import Identity
from scanner.net.conduct.gate import Gate, retry_after
from scanner.net.conduct.hosts import Host
from scanner.net.conduct.robots import Robots
from scanner.net.failure import Failure, LocalTrouble
from scanner.net.network import Network
from scanner.net.transport import dial
from scanner.net.transport.body import LINGER_SECONDS, Body
from scanner.net.transport.connection import Connection

_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_KEPT_BYTES_OF_OVERSIZE = 1_024


@dataclass(slots=True)
class Outgoing:
    url: Url
    verb: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    until: Until = Until.HEAD
    expects_answer: bool = False
    is_legacy: bool = False  # its stream may ask us something, or break off to be resumed
    again: Callable[[], bytes] | None = None  # the body with a new id, for a repeat
    fresh: bool = False
    anonymous: bool = False
    is_document: bool = False  # not addressed to the MCP endpoint

    def renew(self) -> None:
        """The server may have seen the request that is about to be repeated."""
        self.body = self.again() if self.again else self.body


@dataclass(slots=True)
class Incoming:
    url: Url
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    fault: Fault | None = None
    detail: str = ""
    left_open: bool = False
    redirects: list[str] = field(default_factory=list)
    redirect_hops: list[RedirectHop] = field(default_factory=list)
    downgraded: bool = False
    requests: int = 0
    seconds: float = 0.0  # spent on the server, without our own queues and link
    throttled: bool = False
    is_worth_repeating: bool = False  # a 503 that may be a rate limiter's; the host's gate holds the pause
    had_drawn_503: bool = False  # and this is its repeat
    held: Body | None = None  # a stream that the caller now has to close
    stream: Body | None = None  # of a legacy request, if it is events: it may have ended before its answer
    peer: Peer | None = None
    robots: bytes = b""
    deviations: list[str] = field(default_factory=list)
    resumptions: int = 0
    multi_member: bool = False

    def note_peer(self, peer: Peer) -> None:
        self.peer = peer


class Client:
    """The requests of one visit."""

    def __init__(self, network: Network, identity: Identity, timeout: float) -> None:
        self._network, self._identity, self._timeout = network, identity, timeout
        self.dialled = 0.0  # when the connection of the last request was begun, on trio's clock
        self._hosts: dict[str, Host] = {}
        self._linger = LINGER_SECONDS

    def close(self) -> None:
        while self._hosts:
            self._network.hosts.release(self._hosts.popitem()[1])

    async def fetch(self, out: Outgoing, *, ask_robots: bool = True) -> Incoming:
        """If this machine cannot even try, that is waited out."""
        while True:
            incoming = Incoming(out.url)
            try:
                await self._follow(out, incoming, ask_robots)
            except LocalTrouble as trouble:
                await self._network.wait_out(trouble)
                continue
            except Failure as failure:
                incoming.fault, incoming.detail = failure.fault, failure.detail
            return incoming

    def known_robots(self, url: Url) -> Robots | None:
        return self._host(url).robots.get(url.origin)

    def _host(self, url: Url) -> Host:
        if url.host not in self._hosts:
            self._hosts[url.host] = self._network.hosts.acquire(url.host)
        return self._hosts[url.host]

    async def _follow(self, out: Outgoing, incoming: Incoming, ask_robots: bool) -> None:
        """Redirects keep the verb and the body, and each hop is vetted like the first. No sign-in page is visited."""
        for _ in range(MAX_REDIRECTS + 1):
            url, incoming.peer = incoming.url, None
            if self._network.conduct.guard.exclusions.covers_url(url):
                raise Failure(Fault.OPTED_OUT, "it is on the exclusion list")
            if ask_robots and self._network.conduct.robots:
                await self._obey_robots(incoming)
            await self._hop_until_served(out, incoming)
            location = incoming.headers.get("location")
            if incoming.status not in _REDIRECTS or location is None:
                return
            if (incoming.status == 303 and out.verb != "GET") or intermediaries.leads_to_a_wall(url, location):
                return
            incoming.url = self._redirected(incoming, location)
            incoming.redirects.append(str(incoming.url))
            incoming.redirect_hops.append(RedirectHop(incoming.status, mended=incoming.url != url.follow(location)))
            incoming.status, incoming.headers, incoming.body = None, {}, b""
        raise Failure(Fault.REDIRECT_LOOP, f"more than {MAX_REDIRECTS} redirects")

    @staticmethod
    def _redirected(incoming: Incoming, location: str) -> Url:
        here, there = incoming.url, incoming.url.follow(location)
        if there is None:
            raise Failure(Fault.BAD_REDIRECT, "the Location is no usable URL")
        # An application behind a proxy often redirects to its own inner scheme and port.
        is_downgrade = (here.scheme, there.scheme) == ("https", "http")
        mends_slash = here.scheme == there.scheme and there.path in (here.path + "/", here.path[:-1])
        incoming.downgraded |= is_downgrade
        if there.host == here.host and (is_downgrade or mends_slash):
            return replace(there, scheme=here.scheme, port=here.port)
        if is_downgrade:
            raise Failure(Fault.BAD_REDIRECT, "it leads to plain HTTP on another host")
        return there

    async def _obey_robots(self, incoming: Incoming) -> None:
        url = incoming.url
        host, obey_all = self._host(url), self._network.conduct.robots == "all"
        if url.origin not in host.robots:
            async with host.reading_robots:
                if url.origin not in host.robots:
                    await self._read_robots(host, incoming, obey_all)
        robots = host.robots.get(url.origin)
        if robots and robots.disallows_us(url, obey_all=obey_all):
            incoming.robots = robots.body
            raise Failure(Fault.OPTED_OUT, "robots.txt disallows it")
        disallowed_before = self._network.conduct.opted_out_before.get(url.host)
        if robots is None and disallowed_before and disallowed_before(url):
            raise Failure(Fault.OPTED_OUT, "robots.txt cannot be read, so its earlier opt-out stands")

    async def _read_robots(self, host: Host, incoming: Incoming, obey_all: bool) -> None:
        url = incoming.url
        out = Outgoing(replace(url, path="/robots.txt", query=""), anonymous=True, is_document=True)
        reply = await self.fetch(out, ask_robots=False)
        if reply.throttled:
            reply = await self.fetch(out, ask_robots=False)
        stands = url.host in self._network.conduct.opted_out_before
        if reply.fault and not (reply.requests or stands):  # no connection: the probe would only fail the same way
            incoming.peer = reply.peer
            raise Failure(reply.fault, reply.detail)
        is_read = reply.status == 200 and not reply.fault and not (stands and reply.body.lstrip().startswith(b"<"))
        robots = host.robots[url.origin] = Robots(reply.body) if is_read else None
        if robots:
            host.gate.slow_to(robots.delay(obey_all=obey_all))

    async def _hop_until_served(self, out: Outgoing, incoming: Incoming) -> None:
        """One hop, repeated for as long as the host's gate takes a 503 for a request to slow down."""
        while True:
            async with self._host(incoming.url).gate:
                await self._hop(out, incoming)
            if not incoming.is_worth_repeating:
                return
            incoming.status, incoming.headers, incoming.body = None, {}, b""
            incoming.is_worth_repeating, incoming.had_drawn_503 = False, True
            out.renew()

    async def _hop(self, out: Outgoing, incoming: Incoming) -> None:
        """One request and its reply, with the host's gate held."""
        url, host = incoming.url, self._host(incoming.url)
        connection = None if out.fresh else host.take_connection()
        if connection and connection.origin != url.origin:
            connection.close()
            connection = None
        if connection:
            # A kept-alive connection may have been closed, perhaps with a 408. That says nothing about the server.
            try:
                await self._converse(out, incoming, host, connection)
                if incoming.status != 408:
                    return
            except Failure as failure:
                if failure.fault is not Fault.RESET or connection.has_replied:
                    raise
            out.renew()
        await self._converse(out, incoming, host, None)

    async def _converse(self, out: Outgoing, incoming: Incoming, host: Host, connection: Connection | None) -> None:
        url, body = incoming.url, None
        self.dialled = connection.dialled if connection else trio.current_time()
        try:
            addresses = [] if connection else await self._network.vet(url)
        finally:
            incoming.peer = connection.peer if connection else self._network.resolved(url)
        connected = connection and connection.peer and connection.peer.address
        try:
            places = await self._network.addresses.enter(
                url.host, [connected] if connected else map(str, dial.to_dial(addresses))
            )
        except BaseException:
            if connection:
                connection.close()
            raise
        deadline = trio.move_on_at(trio.current_time() + max(0.0, self._timeout - incoming.seconds))
        transfer = self._network.link.begin(url.host, deadline)
        try:
            with deadline:
                connection = connection or await self._network.connect(url, addresses, incoming.note_peer)
                incoming.peer, connection.dialled = connection.peer, self.dialled
                headers = self._identity.dress(url, out.headers, anonymous=out.anonymous)
                incoming.requests += 1
                host.gate.note_request()
                await connection.send(out.verb, url.target, headers, out.body)
                head = await connection.read_head()
                may_open_session = out.verb != "DELETE" and not out.is_document
                incoming.status = head.status
                incoming.headers = self._identity.learn(url, head, may_open_session=may_open_session)
                body = Body(connection, head)
                may_go_on = out.is_legacy and out.expects_answer and out.until is Until.ANSWER and head.status == 200
                incoming.stream = body if may_go_on and body.is_events else None
                await body.read(
                    out.until, expects_answer=out.expects_answer, may_be_asked=may_go_on, linger=self._linger
                )
                if body.is_asking or (
                    out.until in (Until.ENDPOINT, Until.HELD) and body.is_events and head.status == 200
                ):
                    incoming.held, connection = body, None
            if deadline.cancelled_caught:
                raise Failure(Fault.TIMEOUT, f"no whole reply in {self._timeout:g} s")
        except Failure as failure:
            if body and failure.fault is Fault.TOO_LARGE:
                del body.data[_KEPT_BYTES_OF_OVERSIZE:]
            raise
        finally:
            incoming.seconds += trio.current_time() - transfer.started - transfer.link_seconds
            self._network.link.end(url.host)
            self._network.addresses.leave(url.host, places)
            if body:
                self._take_body(out, incoming, host, body)
            if body and connection:
                body.release()
            if connection and host.idle is None and connection.is_reusable:
                host.idle = connection
            elif connection:
                connection.close()

    def _take_body(self, out: Outgoing, incoming: Incoming, host: Host, body: Body) -> None:
        is_page = body.data[:64].lstrip().startswith(b"<")
        incoming.body = bytes(body.data[:MAX_PAGE_BYTES] if is_page else body.data)
        incoming.multi_member = body.is_multi_member
        if body.connection.deviation:
            incoming.deviations.append(body.connection.deviation)
        incoming.left_open = body.left_open and out.expects_answer and out.until in (Until.ANSWER, Until.QUIET)
        if incoming.left_open and out.until is Until.ANSWER:
            incoming.seconds -= self._linger
            self._linger = 0.0  # once is proof enough
        self._set_pace(incoming, host.gate)

    @staticmethod
    def _set_pace(incoming: Incoming, gate: Gate) -> None:
        """Slow down if the reply asks for it. The pause must be in place before the gate opens for anyone else."""
        if incoming.status in (403, 429, 503) or http_hints.may_throttle(incoming.body):
            reply = Exchange("", status=incoming.status, headers=incoming.headers, body=incoming.body)
            pause = retry_after(incoming.headers.get("retry-after"))
            incoming.throttled = http_hints.is_throttled(reply)
            if incoming.throttled:
                gate.throttle(pause)
                return
            if http_hints.asks_for_a_pause(reply):
                gate.pause(pause)
            if reply.status == 503 and reply.response is None and reply.signature is None:
                incoming.is_worth_repeating = gate.pause_for_503(pause)
        if incoming.status and incoming.status < 500:
            gate.note_served(had_drawn_503=incoming.had_drawn_503)
