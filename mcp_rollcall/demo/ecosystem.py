"""Serves a whole invented ecosystem on one port: a registry, and the servers that it lists."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from checks.access.oauth import RESOURCE_PATH
from checks.parse.jsontext import Json
from mcp_rollcall.demo import changes
from mcp_rollcall.demo.deployments import draw, handler_for
from mcp_rollcall.demo.loopback import Handler, Request, Response, as_page
from mcp_rollcall.demo.population import Endpoint, demo_population, uniform_population
from mcp_rollcall.demo.registry import Registry, entry
from mcp_rollcall.demo.wall import Wall

REGISTRY_HOST = "registry.localhost"

_SSE_PATH = "/sse"
_PLATFORM_HEADERS = {"x-vercel-id": 20, "rndr-id": 12, "fly-request-id": 10, "x-railway-edge": 14, "": 44}
_EDGE_HEADERS = {"cf-ray": 0.35}
_PACKAGE_REGISTRIES = ("npm", "pypi", "npm", "oci")


class Ecosystem:
    """A handler that tells hosts apart by their names. It has the demo's servers, or hosts of the given sizes."""

    def __init__(self, host_sizes: Sequence[int] | None = None, scheme: str = "http", top: str = "localhost") -> None:
        self.registry = Registry()
        self.endpoints = demo_population() if host_sizes is None else uniform_population(host_sizes, top)
        self._scheme = scheme
        self._handlers: dict[str, dict[str, Handler]] = {}  # by host, then path
        self._opted_out = {endpoint.host for endpoint in self.endpoints if endpoint.kind == "opted-out"}

    def __call__(self, request: Request) -> Response:
        if request.host == REGISTRY_HOST:
            return self.registry(request)
        if request.path == "/robots.txt" and request.host in self._opted_out:
            return Response(body=b"User-agent: mcp-rollcall\nDisallow: /\n")
        handlers = self._handlers.get(request.host, {})
        handler = handlers.get(request.path.removeprefix(RESOURCE_PATH))
        if handler is None and request.path.startswith("/.well-known/"):
            handler = next((handler for handler in handlers.values() if isinstance(handler, Wall)), None)
        response = handler(request) if handler else as_page(404)
        return replace(response, headers=response.headers | _hosting_headers(request.host))

    def stage(self, port: int, migration: float, last_month: int = 12, step: int = 0) -> None:
        """Set up the registry and the servers for one scan, with URLs on this port.

        Entries published after `last_month` are left out. `migration`, from 0 to 1, is how far the move to the new
        protocol has got. `step` is the number of scans before this one.
        """
        self._handlers = {}
        self.registry.entries = []
        for number, endpoint in enumerate(self.endpoints):
            if endpoint.month > last_month:
                continue
            path = endpoint.path
            if changes.event_at(endpoint.key, step) == "moved":
                path = "/v2" + path
            handlers = {path: handler_for(endpoint, self._scheme, migration, step)}
            if endpoint.has_sse_url:
                handlers[_SSE_PATH] = handler_for(endpoint, self._scheme, migration, step, over_sse=True)
            self._handlers.setdefault(endpoint.host, {}).update(handlers)
            urls = [f"{self._scheme}://{endpoint.host}:{port}{path}" for path in handlers]
            self.registry.entries += _own_entry(endpoint, number, urls, step)
            self.registry.entries += _other_entries(endpoint.name, number, urls[0])


def _own_entry(endpoint: Endpoint, number: int, urls: list[str], step: int) -> Iterator[Json]:
    """The entry that lists an endpoint, unless it is missing from this scan."""
    event = changes.event_at(endpoint.key, step)
    if event in ("delisted", "away"):
        return
    yield entry(
        endpoint.name,
        [] if event == "no_remote" else urls,
        f"2026-{endpoint.month:02}-15T12:00:00Z",
        event if event in ("deprecated", "deleted") else "active",
        packages=["npm"] if number % 6 == 0 else [],
        needs_key=endpoint.kind == "api-key" or number % 9 == 0,
        version=changes.version_at(endpoint.key, step),
    )


def _other_entries(name: str, number: int, url: str) -> Iterator[Json]:
    """Entries that add no endpoint: local packages, and now and then a deprecated, a deleted and a templated one."""
    packages = [] if number % 20 == 0 else [_PACKAGE_REGISTRIES[number % len(_PACKAGE_REGISTRIES)]]
    yield entry(f"{name}-package", [], packages=packages)
    if number % 50 == 0:
        yield entry(f"{name}-old", [url], status="deprecated")
        yield entry(f"{name}-spam", [], status="deleted")
        yield entry(f"{name}-tenant", [url + "/{tenant}"])


@cache
def _hosting_headers(host: str) -> dict[str, str]:
    """The headers that a platform, and an edge network before it, would add."""
    rng = random.Random(f"hosting of {host}")
    names = rng.choices(list(_PLATFORM_HEADERS), list(_PLATFORM_HEADERS.values())) + draw(rng, _EDGE_HEADERS)
    return {name: "synthetic" for name in names if name}
