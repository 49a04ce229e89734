"""What all visits share: the rules of conduct, the resolver, the limits on hosts and addresses, and the link meter."""

import os
import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import httpx
import trio

from checks.observation.transcript import Fault, Peer
from checks.parse.url import Url, parse_url
from checks.version import NAME, VERSION
from scanner.net.conduct.address_limit import REQUESTS_TO_AN_ADDRESS, AddressLimit
from scanner.net.conduct.guard import Address, Guard
from scanner.net.conduct.hosts import Hosts
from scanner.net.failure import Failure, LocalTrouble, Outage
from scanner.net.http.documents import SharedDocuments
from scanner.net.transport import dial, tls
from scanner.net.transport.connection import Connection
from scanner.net.transport.link_meter import LinkMeter
from scanner.net.transport.resolver import Resolver


@dataclass(frozen=True)
class Conduct:
    """Whom we may contact, how fast, and under which name."""

    guard: Guard
    contact: str | None = None
    timeout: float = 10.0
    host_rate: float = 10.0
    robots: str | None = "named"  # or "all"; None for a server's own owner
    patience: float = 300.0  # with our own outage
    tls: ssl.SSLContext = field(default_factory=tls.tls_context)
    proxy: httpx.URL | None = None
    opted_out_before: Mapping[str, Callable[[Url], bool]] = field(default_factory=dict)  # by host: its last robots.txt
    address_concurrency: int = REQUESTS_TO_AN_ADDRESS

    @cached_property
    def user_agent(self) -> str:
        return f"{NAME}/{VERSION}" + (f" (+{self.contact})" if self.contact else "")


class Network:
    """Opens connections, to permitted addresses alone."""

    def __init__(self, conduct: Conduct) -> None:
        self.conduct = conduct
        self.hosts = Hosts(conduct.host_rate)
        self.address_limit = AddressLimit(conduct.address_concurrency)
        self.resolver = Resolver(conduct.timeout, self._may_be_relative)
        self.link = LinkMeter()
        self.documents = SharedDocuments()
        self._handshakes = trio.CapacityLimiter(max(1, (os.cpu_count() or 1) - 1))  # one core is the event loop's
        self._troubled_since: float | None = None  # since when this machine has been unable to connect

    @property
    def waiting_handshakes(self) -> int:
        return self._handshakes.statistics().tasks_waiting

    async def permitted_addresses(self, url: Url) -> list[Address]:
        """The addresses of this URL that we may connect to. Raises a Failure if there is none."""
        guard = self.conduct.guard
        addresses = await self.resolver.resolve(url.host)
        if any(map(guard.exclusions.covers_address, addresses)):
            raise Failure(Fault.OPTED_OUT, "its address is on the exclusion list")
        is_trusted = url.origin == guard.trusted_origin
        permitted = [address for address in addresses if is_trusted or guard.permits(address)]
        if not permitted:
            raise Failure(Fault.ADDRESS_REFUSED, f"{addresses[0]} is not an address that we may contact")
        return permitted

    async def connect(self, url: Url, addresses: list[Address], reached: Callable[[Peer], None]) -> Connection:
        """Connect to one of these addresses, with TLS if the URL has it. `reached` hears of it before TLS can fail."""
        resolved = self.resolver.peer(url.host) or Peer()
        plain, address = await dial.connect(addresses, url.port, self.conduct.proxy)
        plain.note_bytes = partial(self.link.note_bytes, url.host)
        self._troubled_since = None
        peer = replace(resolved, address=str(address))
        reached(peer)
        if url.scheme == "http":
            return Connection(plain, url.origin, peer)
        secured, peer = await tls.secure(plain, url.host, self.conduct.tls, peer, self._handshakes)
        return Connection(secured, url.origin, peer)

    async def can_connect(self, text: str) -> bool:
        """Whether packets reach the host of this URL, if only to be refused. Nothing is sent on the connection."""
        url = parse_url(text)
        if url is None:
            return False
        with trio.move_on_after(self.conduct.timeout), suppress(LocalTrouble):
            try:
                plain, _ = await dial.connect(await self.permitted_addresses(url), url.port, self.conduct.proxy)
            except Failure as failure:
                return failure.fault in (Fault.REFUSED, Fault.RESET)
            plain.close()
            return True
        return False

    def forget(self, urls: Iterable[str]) -> None:
        """Forget what was learnt of these during trouble of ours: a portal's page would hide a robots.txt."""
        for url in filter(None, map(parse_url, set(urls))):
            self.resolver.forget(url.host)
            self.hosts.forget_robots(url.host)
            self.documents.forget(str(url))

    async def wait_out(self, trouble: LocalTrouble) -> None:
        """Sleep briefly before another try. Raise Outage once the trouble has outlasted our patience."""
        now = trio.current_time()
        if self._troubled_since is None:
            self._troubled_since = now
        if now - self._troubled_since > self.conduct.patience:
            raise Outage(f"this machine could not connect for {self.conduct.patience:.0f} s: {trouble}")
        await trio.sleep(0.25)

    def _may_be_relative(self, host: str) -> bool:
        """Whether a lookup may use the search domains: in an owner's check, or for a bare name in a private network."""
        guard = self.conduct.guard
        return guard.trusted_origin is not None or (bool(guard.allowed) and "." not in host)
