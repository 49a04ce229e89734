"""The way out that all visits share: guard, resolver, hosts and addresses."""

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
from scanner.net.channels.documents import SharedDocuments
from scanner.net.conduct.addresses import REQUESTS_TO_AN_ADDRESS, Addresses
from scanner.net.conduct.guard import Address, Guard
from scanner.net.conduct.hosts import Hosts
from scanner.net.conduct.right_of_way import RightOfWay
from scanner.net.failure import Failure, LocalTrouble, Outage
from scanner.net.transport import dial, tls
from scanner.net.transport.connection import Connection
from scanner.net.transport.link import Link
from scanner.net.transport.resolver import Resolver


@dataclass(frozen=True)
class Conduct:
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
    def __init__(self, conduct: Conduct) -> None:
        self.conduct = conduct
        self.hosts = Hosts(conduct.host_rate)
        self.addresses = Addresses(conduct.address_concurrency)
        self.resolver = Resolver(conduct.timeout, self._may_be_relative)
        self.right_of_way = RightOfWay()
        self.link = Link()
        self.documents = SharedDocuments()
        self._handshakes = trio.CapacityLimiter(max(1, (os.cpu_count() or 1) - 1))  # one core is the event loop's
        self._troubled_since: float | None = None

    @property
    def waiting_handshakes(self) -> int:
        return self._handshakes.statistics().tasks_waiting

    async def vet(self, url: Url) -> list[Address]:
        """The addresses of this URL that we may connect to."""
        guard = self.conduct.guard
        addresses = await self.resolver.resolve(url.host)
        if any(map(guard.exclusions.covers_address, addresses)):
            raise Failure(Fault.OPTED_OUT, "its address is on the exclusion list")
        permitted = [a for a in addresses if url.origin == guard.trusted_origin or guard.permits(a)]
        if not permitted:
            raise Failure(Fault.ADDRESS_REFUSED, f"{addresses[0]} is not an address that we may contact")
        return permitted

    def resolved(self, url: Url) -> Peer | None:
        """What `vet` found, whether or not it allowed it."""
        return self.resolver.peer(url.host)

    async def connect(self, url: Url, addresses: list[Address], reached: Callable[[Peer], None]) -> Connection:
        """`reached` hears of the address before TLS can fail."""
        resolved = self.resolved(url) or Peer()
        plain, address = await dial.connect(addresses, url.port, self.conduct.proxy)
        plain.wait_readable = partial(self.right_of_way.wait_readable, url.host)
        plain.note_bytes = partial(self.link.note_bytes, url.host)
        self._troubled_since = None
        reached(peer := replace(resolved, address=str(address)))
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
                wire, _ = await dial.connect(await self.vet(url), url.port, self.conduct.proxy)
            except Failure as failure:
                return failure.fault in (Fault.REFUSED, Fault.RESET)
            wire.close()
            return True
        return False

    def forget(self, urls: Iterable[str]) -> None:
        """What was learnt of these during trouble of ours. A portal's page is no robots.txt, and hides an opt-out."""
        for url in filter(None, map(parse_url, set(urls))):
            self.resolver.forget(url.host)
            self.hosts.forget_robots(url.host)
            self.documents.forget(str(url))

    async def wait_out(self, trouble: LocalTrouble) -> None:
        now = trio.current_time()
        if self._troubled_since is None:
            self._troubled_since = now
        if now - self._troubled_since > self.conduct.patience:
            raise Outage(f"this machine could not connect for {self.conduct.patience:.0f} s: {trouble}")
        await trio.sleep(0.25)

    def _may_be_relative(self, host: str) -> bool:
        """An owner's check finds names as any client would, and a private network may have bare ones."""
        guard = self.conduct.guard
        return guard.trusted_origin is not None or (bool(guard.allowed) and "." not in host)
