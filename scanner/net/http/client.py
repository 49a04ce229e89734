"""One HTTP exchange from its first hop to its last: opt-outs, robots.txt and redirects."""

from dataclasses import replace

from checks.access import intermediaries
from checks.limits import MAX_REDIRECTS
from checks.observation.transcript import Fault, RedirectHop
from checks.parse.url import Url
from scanner.net.conduct.hosts import Host
from scanner.net.conduct.robots import Robots
from scanner.net.failure import Failure, LocalTrouble
from scanner.net.http.identity import Identity
from scanner.net.http.messages import Incoming, Outgoing
from scanner.net.http.sender import Sender
from scanner.net.network import Network

_REDIRECTS = frozenset({301, 302, 303, 307, 308})


class Client:
    """The requests of one visit."""

    def __init__(self, network: Network, identity: Identity, timeout: float) -> None:
        self._network = network
        self._sender = Sender(network, identity, timeout)
        self._hosts: dict[str, Host] = {}

    @property
    def dialled(self) -> float:
        """When the connection of the last request was begun, on trio's clock."""
        return self._sender.dialled

    def close(self) -> None:
        while self._hosts:
            _, host = self._hosts.popitem()
            self._network.hosts.release(host)

    async def fetch(self, out: Outgoing, *, ask_robots: bool = True) -> Incoming:
        """Send a request, and return its reply or its fault. If this machine cannot even try, that is waited out."""
        while True:
            incoming = Incoming(out.url)
            try:
                await self._follow(out, incoming, ask_robots)
            except LocalTrouble as trouble:
                await self._network.wait_out(trouble)
                continue
            except Failure as failure:
                incoming.fault = failure.fault
                incoming.detail = failure.detail
            return incoming

    def known_robots(self, url: Url) -> Robots | None:
        return self._host(url).robots.get(url.origin)

    def _host(self, url: Url) -> Host:
        if url.host not in self._hosts:
            self._hosts[url.host] = self._network.hosts.acquire(url.host)
        return self._hosts[url.host]

    async def _follow(self, out: Outgoing, incoming: Incoming, ask_robots: bool) -> None:
        """Follow redirects with the same verb and body, but to no sign-in page. Each hop is checked like the first."""
        for _ in range(MAX_REDIRECTS + 1):
            url = incoming.url
            incoming.peer = None
            if self._network.conduct.guard.exclusions.covers_url(url):
                raise Failure(Fault.OPTED_OUT, "it is on the exclusion list")
            if ask_robots and self._network.conduct.robots:
                await self._obey_robots(incoming)
            await self._sender.send(out, incoming, self._host(url))
            location = incoming.headers.get("location")
            if incoming.status not in _REDIRECTS or location is None:
                return
            if (incoming.status == 303 and out.verb != "GET") or intermediaries.leads_to_a_wall(url, location):
                return
            incoming.url = _redirect_target(incoming, location)
            incoming.redirects.append(str(incoming.url))
            incoming.redirect_hops.append(RedirectHop(incoming.status, mended=incoming.url != url.follow(location)))
            incoming.forget_reply()
        raise Failure(Fault.REDIRECT_LOOP, f"more than {MAX_REDIRECTS} redirects")

    async def _obey_robots(self, incoming: Incoming) -> None:
        """Raise a Failure if robots.txt disallows the next hop. Each origin's is read once."""
        url = incoming.url
        host = self._host(url)
        obey_all = self._network.conduct.robots == "all"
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
        had_opted_out = url.host in self._network.conduct.opted_out_before
        if reply.fault and not (reply.requests or had_opted_out):  # no connection: the probe would fail the same way
            incoming.peer = reply.peer
            raise Failure(reply.fault, reply.detail)
        is_page = reply.body.lstrip().startswith(b"<")  # which withdraws no opt-out
        if reply.status != 200 or reply.fault or (had_opted_out and is_page):
            host.robots[url.origin] = None
            return
        robots = Robots(reply.body)
        host.robots[url.origin] = robots
        host.gate.slow_to(robots.delay(obey_all=obey_all))


def _redirect_target(incoming: Incoming, location: str) -> Url:
    """Where a redirect leads. On the same host, a downgrade or a changed last slash keeps our scheme and port."""
    here = incoming.url
    there = here.follow(location)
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
