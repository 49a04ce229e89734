"""Which addresses may be contacted. Pure: nothing here resolves or connects."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from publicsuffixlist import PublicSuffixList

from checks.parse.url import Url, is_localhost
from scanner.optout.selector import Selector, SelectorKind, selectors_of_entry, selectors_of_host, selectors_of_url

Address = IPv4Address | IPv6Address
IpNetwork = IPv4Network | IPv6Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Older releases of `ipaddress` call these global.
_SPECIAL = tuple(map(ipaddress.ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")))


def as_address(host: str) -> Address | None:
    """The address that a host name means without any lookup."""
    if is_localhost(host):
        return IPv4Address("127.0.0.1")
    if ":" not in host and not host[-1:].isdigit():  # most are names, and an exception is slow
        return None
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _unwrapped(address: Address) -> Address:
    """The IPv4 address inside a NAT64 or IPv4-mapped one, and any other as it is."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address


def is_public(address: Address) -> bool:
    """Whether an address is on the public internet, and in no private, reserved or multicast range."""
    address = _unwrapped(address)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL)


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def is_address(host: str) -> bool:
    """Whether a host in normal form is an IP address. Unlike `as_address`, it takes *.localhost for a name."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def domain_of(host: str) -> str:
    """The registrable domain, by the suffix list with its private section. An address is its own."""
    if is_address(host):
        return host
    return str(_suffixes().privatesuffix(host) or host)


@dataclass(frozen=True)
class Exclusions:
    """The entries, hosts, URLs and networks of operators who opted out."""

    selectors: frozenset[Selector] = frozenset()

    @cached_property
    def networks(self) -> list[IpNetwork]:
        return [ipaddress.ip_network(each.value) for each in self.selectors if each.kind is SelectorKind.NETWORK]

    def covers_entry(self, name: str | None) -> bool:
        return name is not None and not self.selectors.isdisjoint(selectors_of_entry(name))

    def covers_host(self, host: str) -> bool:
        if self.networks and (address := as_address(host)) and self.covers_address(address):
            return True
        return not self.selectors.isdisjoint(selectors_of_host(host))

    def covers_url(self, url: Url) -> bool:
        if not self.selectors:
            return False
        return self.covers_host(url.host) or not self.selectors.isdisjoint(selectors_of_url(url))

    def covers_address(self, address: Address) -> bool:
        return any(_unwrapped(address) in network for network in self.networks)


@dataclass(frozen=True)
class Guard:
    """Permits public addresses, and the private networks that are `allowed`."""

    allowed: Sequence[IpNetwork] = ()
    exclusions: Exclusions = Exclusions()
    trusted_origin: str | None = None  # the user typed it
    public: bool = True  # whether public addresses are permitted: they are not in a scan that has no real --contact

    def permits(self, address: Address) -> bool:
        plain = _unwrapped(address)
        return self.public if is_public(plain) else any(plain in network for network in self.allowed)
