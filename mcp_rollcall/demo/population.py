"""The invented servers: who publishes each, on which host, and what it is built on. No share here was measured."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from mcp_rollcall.demo.stacks import STACKS

NEVER = 2.0  # as `upgrades_at`: migration only goes up to 1

# How often a host is of each kind.
_KIND_WEIGHTS = {
    "legacy": 26,
    "stateful": 12,
    "homemade": 14,
    "sse": 4,
    "oauth": 19,
    "api-key": 6,
    "gone": 7,
    "page": 3,
    "down": 6,
    "blocked": 2,
    "opted-out": 2,
}
_LONE_SERVERS = {
    "legacy": 11,
    "stateful": 10,
    "homemade": 6,
    "sse": 2,
    "oauth": 17,
    "api-key": 5,
    "gone": 3,
    "page": 2,
    "down": 3,
    "blocked": 2,
    "opted-out": 2,
}
_STACK_WEIGHTS = {"typescript": 10, "python": 6, "fastmcp": 6, "hono": 2, "fastapi-mcp": 2, "typescript-2-legacy": 2}
_MONTHS = (1, 2, 3, 4, 5, 6, 7, 7, 8, 8, 9, 9, 10, 10)  # of publication: the registry grows ever faster
_FIRST_WORDS = ("amber", "brisk", "cedar", "dune", "ember", "fern", "granite", "hazel", "indigo", "juniper", "kelp")
_LAST_WORDS = ("labs", "works", "soft", "data", "cloud", "tools", "systems", "studio", "apps", "forge")
_PRODUCTS = ("notes", "tasks", "search", "billing", "docs", "maps", "weather", "calendar", "mail", "files", "crm")


@dataclass
class Endpoint:
    """One server, and the registry entry that lists it."""

    name: str  # of its entry
    host: str
    path: str
    kind: str  # a key of `_KIND_WEIGHTS`
    month: int  # of its publication in 2026
    upgrades_at: float  # the share of migration at which it speaks 2026-07-28
    stack: str | None = None  # a key of `STACKS`; without one, only its errors tell its SDK
    has_sse_url: bool = False  # its entry also lists an older HTTP+SSE URL
    has_firewall: bool = False  # which stops one readiness probe, so that its readiness stays undecided

    @property
    def key(self) -> str:
        """The seed of everything that is drawn for it."""
        return self.host + self.path


def uniform_population(host_sizes: Sequence[int], top_level_domain: str) -> list[Endpoint]:
    """Numbered hosts of the given sizes, each with servers of one kind. Those of the first host never upgrade."""
    rng = random.Random(11)
    endpoints: list[Endpoint] = []
    for number, size in enumerate(host_sizes):
        kind = "homemade" if number == 0 else _choose(rng, _KIND_WEIGHTS)
        owner = f"org{number if number < 100 else number // 2 * 2}"  # later hosts share a domain in pairs
        host = f"mcp{number}.{owner}.{top_level_domain}"
        for index in range(size):
            month = rng.randint(1, 10)
            upgrades_at = NEVER if number == 0 else rng.random() * (1.5 - month / 10)
            name = f"example.{owner}/server-{len(endpoints)}"
            endpoints.append(Endpoint(name, host, f"/{index}{_usual_path(kind)}", kind, month, upgrades_at))
    return endpoints


def demo_population() -> list[Endpoint]:
    """A small ecosystem in which endpoints, entries, hosts, domains and publishers all count differently."""
    builder = _Builder()
    builder.add_bulk_publisher(servers=14)
    builder.add_shared_host(publishers=10)
    builder.add_platform_domain(publishers=9)
    builder.add_gradio_apps(publishers=4)
    builder.add_companies(publishers=7, hosts_each=3)
    builder.add_servers_with_two_urls(upgrade_points=(0.0, 0.0, 0.15, 0.25, 0.4, NEVER, NEVER, NEVER))
    builder.add_servers_behind_firewalls(upgrade_points=(0.0, 0.0, 0.15, 0.25, 0.4))
    builder.add_lone_servers(_LONE_SERVERS)
    return builder.endpoints


class _Builder:
    """Collects the demo's endpoints. Each `add_` method adds one way in which servers are published."""

    def __init__(self) -> None:
        self.endpoints: list[Endpoint] = []
        self._rng = random.Random(3)
        self._unused_owners = [f"{first}-{last}" for first in _FIRST_WORDS for last in _LAST_WORDS]
        self._rng.shuffle(self._unused_owners)

    def add_bulk_publisher(self, servers: int) -> None:
        """One publisher with many look-alike servers on one host, which never upgrade."""
        owner = self._unused_owners.pop()
        for number in range(1, servers + 1):
            product = f"feed-{number}"
            endpoint = self._add(owner, product, f"gateway.{owner}", "homemade", f"/{product}/mcp")
            endpoint.upgrades_at = NEVER

    def add_shared_host(self, publishers: int) -> None:
        """One host that serves several publishers, each under a path."""
        for owner, product in self._new_owners(publishers):
            kind = self._rng.choice(("stateful", "stateful", "legacy", "oauth"))
            self._add(owner, product, "run.shared-hosting", kind, f"/{owner}/mcp")

    def add_platform_domain(self, publishers: int) -> None:
        """One domain with a host for each of several publishers."""
        for owner, product in self._new_owners(publishers):
            self._add(owner, product, f"{owner}.app-platform", _choose(self._rng, _KIND_WEIGHTS))

    def add_gradio_apps(self, publishers: int) -> None:
        for owner, product in self._new_owners(publishers):
            endpoint = self._add(owner, product, f"{owner}.model-demos", "legacy", "/gradio_api/mcp")
            endpoint.stack = "python"
            endpoint.upgrades_at = NEVER

    def add_companies(self, publishers: int, hosts_each: int) -> None:
        """Publishers with a host for each of several products."""
        for owner, _ in self._new_owners(publishers):
            for product in self._rng.sample(_PRODUCTS, hosts_each):
                kind = self._rng.choice(("stateful", "legacy", "oauth", "oauth"))
                self._add(owner, product, f"{product}.{owner}", kind)

    def add_servers_with_two_urls(self, upgrade_points: Sequence[float]) -> None:
        for upgrades_at in upgrade_points:
            self._add_early_server(upgrades_at).has_sse_url = True

    def add_servers_behind_firewalls(self, upgrade_points: Sequence[float]) -> None:
        for upgrades_at in upgrade_points:
            self._add_early_server(upgrades_at).has_firewall = True

    def add_lone_servers(self, counts_by_kind: dict[str, int]) -> None:
        """Publishers with one server each, on a domain of their own."""
        for kind, count in counts_by_kind.items():
            for owner, product in self._new_owners(count):
                self._add(owner, product, f"mcp.{owner}", kind)

    def _new_owners(self, count: int) -> list[tuple[str, str]]:
        """Unused publisher names, each with the name of a product."""
        return [(self._unused_owners.pop(), self._rng.choice(_PRODUCTS)) for _ in range(count)]

    def _add_early_server(self, upgrades_at: float) -> Endpoint:
        """Add a server on an official SDK that every scan sees."""
        [(owner, product)] = self._new_owners(1)
        endpoint = self._add(owner, product, f"mcp.{owner}", "stateful")
        endpoint.month = self._rng.randint(1, 6)
        endpoint.stack = self._rng.choice(("python", "typescript"))
        endpoint.upgrades_at = upgrades_at
        return endpoint

    def _add(self, owner: str, product: str, host: str, kind: str, path: str | None = None) -> Endpoint:
        month = self._rng.choice(_MONTHS)
        upgrades_at = self._rng.random() * (1.1 - month / 15)  # newer servers upgrade sooner
        stack = None if kind == "homemade" else _choose(self._rng, _STACK_WEIGHTS)
        if kind == "sse" or (stack and not STACKS[stack].can_upgrade):
            upgrades_at = NEVER
        name = f"example.{owner}/{product}"
        endpoint = Endpoint(name, f"{host}.localhost", path or _usual_path(kind), kind, month, upgrades_at, stack)
        self.endpoints.append(endpoint)
        return endpoint


def _usual_path(kind: str) -> str:
    return "/sse" if kind == "sse" else "/mcp"


def _choose(rng: random.Random, weights: dict[str, int]) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]
