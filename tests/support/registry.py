"""Walking a registry on loopback."""

import trio

from scanner.net.conduct.guard import Guard
from scanner.net.network import Conduct
from scanner.sources.registry import walk_registry

A = "https://a.acme.net/mcp"
B = "https://b.acme.net/v1?ids=1,2"


def walk(url, patience=0, **headers):
    """Read all the pages of a registry, with no rate limit."""
    return trio.run(walk_registry, url, headers, Conduct(Guard(), host_rate=0, patience=patience))
