"""Synthetic ecosystems in the registry's published shapes. docs/performance.md says which parts are assumed."""

import random
from dataclasses import dataclass
from ipaddress import IPv4Address

from mcp_rollcall.demo.ecosystem import Ecosystem

JULY_LARGEST, JULY_WITH_TWO, JULY_WITH_ONE = (1217, 217, 99, 57, 54, 38, 34, 33, 30, 24), 508, 5031
# September's 60 hosts with eight listings or more have 7,192, and its other 14,914 have 15,800.
GIANTS, GIANTS_ROUND_TRIP = (2365, 1712, 1115), 0.05
SEPTEMBER_LARGEST = (*GIANTS, 218, *(8 + round(425 / rank) for rank in range(3, 59)))
SEPTEMBER_WITH_TWO, SEPTEMBER_WITH_ONE = 886, 14_028
NEAREST, FARTHEST = 0.02, 0.3
# The shares of hosts with no such name, with a closed port, that drop every packet, and that shake hands and no more.
TROUBLES = {"nameless": 0.035, "closed": 0.01, "deaf": 0.01, "mute": 0.01}
EDGE_SHARE, EDGE_ADDRESSES = 1 / 3, 16


@dataclass(frozen=True)
class Host:
    round_trip: float
    is_giant: bool = False
    address: str = "127.0.0.1"
    lookup: float = 0.0
    trouble: str | None = None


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
    hosts = {name: Host(round_trip, is_giant=not rank) for rank, name in enumerate(_names(ecosystem))}
    return World(scheme, scheme, ecosystem, hosts)


def hard(scale: float) -> World:
    ecosystem = Ecosystem(_sizes(scale, SEPTEMBER_LARGEST, SEPTEMBER_WITH_TWO, SEPTEMBER_WITH_ONE), "https", "bench")
    rng, names = random.Random(9), _names(ecosystem)
    for endpoint in ecosystem.endpoints:
        if endpoint.host in names[1 : len(GIANTS)]:  # both were found open
            endpoint.kind = "legacy"

    def distance() -> float:
        return NEAREST * (FARTHEST / NEAREST) ** rng.random()

    def host(rank: int) -> Host:
        number = rng.randrange(EDGE_ADDRESSES) if rng.random() < EDGE_SHARE else EDGE_ADDRESSES + rank
        address = str(IPv4Address("127.1.0.1") + number)
        if rank < len(GIANTS):
            return Host(GIANTS_ROUND_TRIP, True, address, distance())
        [trouble] = rng.choices([*TROUBLES, None], [*TROUBLES.values(), 1 - sum(TROUBLES.values())])
        return Host(distance(), False, address, distance(), trouble)

    return World("hard", "https", ecosystem, {name: host(rank) for rank, name in enumerate(names)}, True)


def _sizes(scale: float, largest: tuple[int, ...], with_two: int, with_one: int) -> list[int]:
    return (
        [max(1, round(size * scale)) for size in largest]
        + [2] * round(with_two * scale)
        + [1] * round(with_one * scale)
    )


def _names(ecosystem: Ecosystem) -> list[str]:
    return list(dict.fromkeys(endpoint.host for endpoint in ecosystem.endpoints))
