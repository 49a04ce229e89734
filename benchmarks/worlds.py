"""Synthetic ecosystems in the registry's published shapes. docs/performance.md says which parts are assumed."""

import random
from dataclasses import dataclass
from ipaddress import IPv4Address

from mcp_rollcall.demo.ecosystem import Ecosystem

# The endpoints of each of the largest hosts, and the numbers of hosts with two endpoints and with one.
JULY_LARGEST = (1217, 217, 99, 57, 54, 38, 34, 33, 30, 24)
JULY_WITH_TWO = 508
JULY_WITH_ONE = 5031
# In September, the 60 hosts with eight listings or more had 7,192 listings, and the other 14,914 hosts had 15,800.
TOP_THREE = (2365, 1712, 1115)
TOP_ROUND_TRIP = 0.05
SEPTEMBER_LARGEST = (*TOP_THREE, 218, *(8 + round(425 / rank) for rank in range(3, 59)))
SEPTEMBER_WITH_TWO = 886
SEPTEMBER_WITH_ONE = 14_028
# Seconds a round trip.
NEAREST = 0.02
FARTHEST = 0.3
# The shares of hosts with no such name, with a closed port, that drop every packet, and that shake hands and no more.
FAILURES = {"no_name": 0.035, "closed_port": 0.01, "drops_packets": 0.01, "no_reply": 0.01}
EDGE_SHARE = 1 / 3  # of the hosts are behind an edge network
EDGE_ADDRESSES = 16  # which they share


@dataclass(frozen=True)
class Host:
    round_trip: float
    is_large: bool = False  # one of those that bound the scan
    address: str = "127.0.0.1"
    lookup_seconds: float = 0.0
    failure: str | None = None  # one of FAILURES


@dataclass(frozen=True)
class World:
    name: str
    scheme: str
    ecosystem: Ecosystem
    hosts: dict[str, Host]
    has_lookups: bool = False


def july(scale: float, scheme: str, round_trip: float) -> World:
    """An easy world: no lookups, one round trip for all, and nobody silent."""
    ecosystem = Ecosystem(_sizes(scale, JULY_LARGEST, JULY_WITH_TWO, JULY_WITH_ONE), scheme)
    hosts = {name: Host(round_trip, is_large=rank == 0) for rank, name in enumerate(_names(ecosystem))}
    return World(scheme, scheme, ecosystem, hosts)


def hard(scale: float) -> World:
    """September's host sizes, with TLS, lookups, far and near hosts, and some that fail."""
    ecosystem = Ecosystem(_sizes(scale, SEPTEMBER_LARGEST, SEPTEMBER_WITH_TWO, SEPTEMBER_WITH_ONE), "https", "bench")
    rng = random.Random(9)
    names = _names(ecosystem)
    for endpoint in ecosystem.endpoints:
        if endpoint.host in names[1 : len(TOP_THREE)]:  # both were found open
            endpoint.kind = "legacy"

    def distance() -> float:
        return NEAREST * (FARTHEST / NEAREST) ** rng.random()

    def host(rank: int) -> Host:
        number = rng.randrange(EDGE_ADDRESSES) if rng.random() < EDGE_SHARE else EDGE_ADDRESSES + rank
        address = str(IPv4Address("127.1.0.1") + number)
        if rank < len(TOP_THREE):
            return Host(TOP_ROUND_TRIP, is_large=True, address=address, lookup_seconds=distance())
        [failure] = rng.choices([*FAILURES, None], [*FAILURES.values(), 1 - sum(FAILURES.values())])
        return Host(distance(), address=address, lookup_seconds=distance(), failure=failure)

    return World("hard", "https", ecosystem, {name: host(rank) for rank, name in enumerate(names)}, has_lookups=True)


def _sizes(scale: float, largest: tuple[int, ...], with_two: int, with_one: int) -> list[int]:
    return (
        [max(1, round(size * scale)) for size in largest]
        + [2] * round(with_two * scale)
        + [1] * round(with_one * scale)
    )


def _names(ecosystem: Ecosystem) -> list[str]:
    return list(dict.fromkeys(endpoint.host for endpoint in ecosystem.endpoints))
