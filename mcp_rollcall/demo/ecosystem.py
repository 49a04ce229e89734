"""Invented publishers, hosts and servers, with a registry in front. No share here was measured anywhere."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from checks.access.oauth import RESOURCE_PATH
from checks.parse.jsontext import Json
from checks.protocol import spec
from checks.protocol.revisions import LEGACY_REVISIONS
from mcp_rollcall.demo import content, lives
from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.registry import Registry, entry
from mcp_rollcall.demo.server import Server
from mcp_rollcall.demo.site import Handler, Request, Response, as_page
from mcp_rollcall.demo.wall import Wall

REGISTRY_HOST = "registry.localhost"
DEMO_HOST_SIZES = (22, 6, 4, 3, *[2] * 8, *[1] * 90)

_MIX = {"legacy": 26, "stateful": 12, "homemade": 14, "sse": 4, "oauth": 19, "api-key": 6}
_MIX |= {"gone": 7, "page": 3, "down": 6, "blocked": 2, "opted-out": 2}
_STATIC = {"gone": (404, "Not found"), "page": (200, "Welcome"), "down": (502, "Bad gateway")}
_STATIC |= {"blocked": (403, "Checking your browser")}
_HOMEMADE = frozenset({"origin.validated", "legacy.version-header"})
_MODERN_FLAWS = {"header.method-mismatch": 0.12, "cache.ttl": 0.1, "origin.validated": 0.4, "page.invalid-cursor": 0.6}
_WALL_FLAWS = {"auth.cimd": 0.7, "auth.iss": 0.7, "auth.scope-hint": 0.6, "auth.pkce": 0.08, "auth.prm-resource": 0.15}
_VERBS, _NOUNS = ("get", "list", "search", "create", "update", "delete"), ("note", "task", "file", "order", "page")
_PLATFORM_HEADERS = {"x-vercel-id": 20, "rndr-id": 12, "fly-request-id": 10, "x-railway-edge": 14, "": 44}
_EDGE_SHARE, _TEMPLATE_SHARE = 0.35, 0.12
_EXTENSIONS = (spec.META + "ui", spec.META + "tasks", "com.example/extra")


@dataclass
class Endpoint:
    host: str
    path: str
    kind: str
    month: int  # of its publication in 2026
    moves_at: float  # the share of migration at which it speaks 2026-07-28

    @property
    def key(self) -> str:
        return self.host + self.path

    def path_at(self, step: int) -> str:
        return "/v2" * (lives.fate(self.key, step) == "moved") + self.path


class Ecosystem:
    """A handler for one port. Hosts are told apart by their names."""

    def __init__(
        self, host_sizes: Sequence[int] = DEMO_HOST_SIZES, scheme: str = "http", top: str = "localhost"
    ) -> None:
        rng = random.Random(11)
        self.registry = Registry()
        self._scheme = scheme
        self._handlers: dict[str, dict[str, Handler]] = {}
        self.endpoints = [
            Endpoint(_host(number, top), f"/{index}/{'sse' if kind == 'sse' else 'mcp'}", kind, month, at)
            for number, size in enumerate(host_sizes)
            for kind in (["homemade"] if number == 0 else rng.choices(list(_MIX), list(_MIX.values())))
            for index in range(size)
            for month in [rng.randint(1, 10)]
            for at in [2.0 if number == 0 else rng.random() * (1.5 - month / 10)]
        ]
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
        return replace(response, headers=response.headers | _hosting(request.host))

    def stage(self, port: int, migration: float, last_month: int = 12, step: int = 0) -> None:
        """Set up what is listed by a month, with `migration` from 0 to 1, as it is `step` scans after the first."""
        listed = {number: each for number, each in enumerate(self.endpoints) if each.month <= last_month}
        self._handlers = {}
        for each in listed.values():
            self._handlers.setdefault(each.host, {})[each.path_at(step)] = self._handler(each, migration, step)
        self.registry.entries = list(self._entries(listed, port, step))

    def _entries(self, listed: dict[int, Endpoint], port: int, step: int) -> Iterator[Json]:
        for number, endpoint in listed.items():
            name, fate = f"example.{endpoint.host.split('.')[1]}/server-{number}", lives.fate(endpoint.key, step)
            url = f"{self._scheme}://{endpoint.host}:{port}{endpoint.path_at(step)}"
            if fate not in ("delisted", "away"):
                yield entry(
                    name,
                    [url] * (fate != "no_remote"),
                    f"2026-{endpoint.month:02}-15T12:00:00Z",
                    fate if fate in ("deprecated", "deleted") else "active",
                    packages=["npm"] * (number % 6 == 0),
                    needs_key=endpoint.kind == "api-key" or number % 9 == 0,
                    version=lives.version(endpoint.key, step),
                )
            yield entry(f"{name}-package", [], packages=[("npm", "pypi", "npm", "oci")[number % 4]] * (number % 20 > 0))
            if number % 50 == 0:
                yield entry(f"{name}-old", [url], status="deprecated")
                yield entry(f"{name}-spam", [], status="deleted")
                yield entry(f"{name}-tenant", [url + "/{tenant}"])

    def _handler(self, endpoint: Endpoint, migration: float, step: int) -> Handler:
        rng, fate = random.Random(endpoint.key), lives.fate(endpoint.key, step)
        kind = "gone" if fate == "dead" else "down" if fate == "down" else endpoint.kind
        if kind in _STATIC:
            return lambda _: as_page(*_STATIC[kind])
        if kind in ("oauth", "api-key"):
            flaws = _draw(random.Random(endpoint.host), _WALL_FLAWS) if kind == "oauth" else {"auth.uses-oauth"}
            return Wall(Server(), frozenset(flaws), self._scheme, registers_clients=len(flaws) > 1)
        accent = None if kind == "homemade" else rng.choice(("python", "typescript", "typescript"))
        offers = ("tools", *_draw(rng, {"prompts": 0.2, "resources": 0.25}))
        methods = Methods(offers=offers, tools=[_tool(rng, number) for number in range(rng.randint(1, 28))])
        habits = random.Random(f"habits of {endpoint.host}{endpoint.path}")
        if habits.random() < _TEMPLATE_SHARE:  # deployed from a template, and never changed
            methods.tools = content.tools()
        else:
            methods.tools = lives.edited(methods.tools or [], endpoint.key, step)
            lives.add_mistake(methods.tools, endpoint.key, step)
        logs = _draw(habits, {"deprecated.logging": 0.3})
        if endpoint.moves_at < migration and fate != "rolled_back":
            methods.flaws = frozenset(_draw(rng, _MODERN_FLAWS) + logs)
            methods.extensions = tuple(_draw(rng, dict.fromkeys(_EXTENSIONS, 0.15)))
            return Server("modern" if rng.random() < 0.15 else "dual", methods, accent)
        if kind == "homemade":
            methods.flaws, methods.version = _HOMEMADE, rng.choice(LEGACY_REVISIONS[:3])
        else:
            methods.flaws = frozenset(_draw(rng, {"origin.validated": 0.5}) + logs)
        return Server(kind if kind in ("stateful", "sse") else "legacy", methods, accent)


def _host(number: int, top: str) -> str:
    """Later hosts share a domain in pairs."""
    return f"mcp{number}.org{number if number < 100 else number // 2 * 2}.{top}"


@cache
def _hosting(host: str) -> dict[str, str]:
    """The headers that a platform, and an edge network before it, would add."""
    rng = random.Random(f"hosting of {host}")
    names = rng.choices(list(_PLATFORM_HEADERS), list(_PLATFORM_HEADERS.values())) + _draw(rng, {"cf-ray": _EDGE_SHARE})
    return dict.fromkeys(filter(None, names), "synthetic")


def _draw(rng: random.Random, chances: dict[str, float]) -> list[str]:
    return [name for name, chance in chances.items() if rng.random() < chance]


def _tool(rng: random.Random, number: int) -> Json:
    verb, noun = rng.choice(_VERBS), rng.choice(_NOUNS)
    kinds = rng.choices(("string", "integer", "boolean", "text"), (600, 200, 100, 1), k=rng.randint(0, 6))
    properties = {
        f"{noun}_{place}": {"type": kind, "description": f"Field {rng.getrandbits(48):x} of the {noun} to {verb}."}
        for place, kind in enumerate(kinds)
    }
    description = f"{verb.title()} a {noun} in the workspace. " * rng.choice((0, *[3] * 20, *[9] * 9))
    description += "Covers 1000 sources." * bool(description and not number)
    tool = content.tool(f"{verb}_{noun}_{number}", description, read_only=verb in _VERBS[:3], **properties)
    for key in _draw(rng, {"outputSchema": 0.8, "annotations": 0.6}):
        del tool[key]
    if rng.random() < 0.35:
        tool["inputSchema"]["$schema"] = "http://json-schema.org/draft-07/schema#"
    if (verb, noun) == ("get", "page"):
        tool["_meta"] = {"ui": {"resourceUri": "ui://page"}}
    if (verb, noun) == ("get", "file"):
        tool |= {"title": "Get a file", "icons": [{"src": "https://icons.example/file.png"}]}
    return tool
