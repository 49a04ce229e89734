"""Builds the server that answers at one invented endpoint during one scan. No share here was measured."""

import random

from checks.parse.jsontext import Json
from checks.protocol import spec
from checks.protocol.revisions import LEGACY_REVISIONS
from mcp_rollcall.demo import changes, content
from mcp_rollcall.demo.loopback import Handler, Request, Response, as_page
from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.population import Endpoint
from mcp_rollcall.demo.server import Server
from mcp_rollcall.demo.stacks import STACKS
from mcp_rollcall.demo.wall import Wall

_PAGES = {
    "gone": (404, "Not found"),
    "page": (200, "Welcome"),
    "down": (502, "Bad gateway"),
    "blocked": (403, "Checking your browser"),
}
_KIND_AFTER_EVENT: dict[str | None, str] = {"dead": "gone", "down": "down"}
_HOMEMADE_FLAWS = frozenset({"origin.validated", "legacy.version-header"})
_MODERN_FLAWS = {"header.method-mismatch": 0.12, "cache.ttl": 0.1, "origin.validated": 0.4, "page.invalid-cursor": 0.6}
_WALL_FLAWS = {"auth.cimd": 0.7, "auth.iss": 0.7, "auth.scope-hint": 0.6, "auth.pkce": 0.08, "auth.prm-resource": 0.15}
_EXTENSIONS = {spec.META + "ui": 0.15, spec.META + "tasks": 0.15, "com.example/extra": 0.15}
_TEMPLATE_CHANCE = 0.12
_MODERN_ONLY_CHANCE = 0.15
_READING_VERBS = ("get", "list", "search")
_VERBS = (*_READING_VERBS, "create", "update", "delete")
_NOUNS = ("note", "task", "file", "order", "page")


def handler_for(endpoint: Endpoint, scheme: str, migration: float, step: int, *, over_sse: bool = False) -> Handler:
    """What answers at the endpoint's URL, or with `over_sse` at its older HTTP+SSE URL."""
    event = changes.event_at(endpoint.key, step)
    kind = _KIND_AFTER_EVENT.get(event, endpoint.kind)
    if kind in _PAGES:
        return lambda _: as_page(*_PAGES[kind])
    if kind == "api-key":
        return Wall(Server(), frozenset({"auth.uses-oauth"}), scheme)
    if kind == "oauth":
        flaws = draw(random.Random(endpoint.host), _WALL_FLAWS)
        return Wall(Server(), frozenset(flaws), scheme, registers_clients=len(flaws) > 1)
    if over_sse:
        return _open_server(endpoint, "sse", step, has_upgraded=False)
    has_upgraded = endpoint.upgrades_at < migration and event != "rolled_back"
    server = _open_server(endpoint, kind, step, has_upgraded=has_upgraded)
    return _behind_firewall(server) if endpoint.has_firewall else server


def draw(rng: random.Random, chances: dict[str, float]) -> list[str]:
    """The names that come up, each by its own chance."""
    return [name for name, chance in chances.items() if rng.random() < chance]


def _open_server(endpoint: Endpoint, kind: str, step: int, *, has_upgraded: bool) -> Server:
    rng = random.Random(endpoint.key)
    sdk = None if kind == "homemade" else rng.choice(("python", "typescript", "typescript"))
    offers = ("tools", *draw(rng, {"prompts": 0.2, "resources": 0.25}))
    tools = [_random_tool(rng, number) for number in range(rng.randint(1, 28))]
    habits = random.Random(f"habits of {endpoint.key}")
    if habits.random() < _TEMPLATE_CHANCE:  # deployed from a template, and never changed
        tools = content.tools()
    else:
        tools = changes.edited_tools(tools, endpoint.key, step)
        changes.add_mistake(tools, endpoint.key, step)
    logging = draw(habits, {"deprecated.logging": 0.3})

    methods = Methods(offers=offers, tools=tools)
    server = Server(kind if kind in ("stateful", "sse") else "legacy", methods, sdk)
    if has_upgraded:
        methods.flaws = frozenset(draw(rng, _MODERN_FLAWS) + logging)
        methods.extensions = tuple(draw(rng, _EXTENSIONS))
        server.kind = "modern" if rng.random() < _MODERN_ONLY_CHANCE else "dual"
    elif kind == "homemade":
        methods.flaws = _HOMEMADE_FLAWS
        methods.version = rng.choice(LEGACY_REVISIONS[:3])
    else:
        methods.flaws = frozenset(draw(rng, {"origin.validated": 0.5}) + logging)

    if endpoint.stack:
        stack = STACKS[endpoint.stack]
        server.sdk = stack.sdk
        server.notification_body = stack.notification_body
        for tool in tools:
            stack.mark_tool(tool)
    return server


def _behind_firewall(server: Server) -> Handler:
    """Stop requests whose Mcp-Method header and body disagree, so that nobody learns how the server treats them."""

    def handle(request: Request) -> Response:
        if request.headers.get("mcp-method", request.method) != request.method:
            return as_page(*_PAGES["blocked"])
        return server(request)

    return handle


def _random_tool(rng: random.Random, number: int) -> Json:
    verb = rng.choice(_VERBS)
    noun = rng.choice(_NOUNS)
    # "text" is no JSON Schema type, so a few schemas are invalid.
    types = rng.choices(("string", "integer", "boolean", "text"), (600, 200, 100, 1), k=rng.randint(0, 6))
    properties = {
        f"{noun}_{place}": {"type": type_, "description": f"Field {rng.getrandbits(48):x} of the {noun} to {verb}."}
        for place, type_ in enumerate(types)
    }
    sentences = rng.choice((0, *[3] * 20, *[9] * 9))
    description = f"{verb.title()} a {noun} in the workspace. " * sentences
    if description and number == 0:
        description += "Covers 1000 sources."
    tool = content.tool(f"{verb}_{noun}_{number}", description, read_only=verb in _READING_VERBS, **properties)
    for key in draw(rng, {"outputSchema": 0.8, "annotations": 0.6}):
        del tool[key]
    if rng.random() < 0.35:
        tool["inputSchema"]["$schema"] = "http://json-schema.org/draft-07/schema#"
    if (verb, noun) == ("get", "page"):
        tool["_meta"] = {"ui": {"resourceUri": "ui://page"}}
    if (verb, noun) == ("get", "file"):
        tool |= {"title": "Get a file", "icons": [{"src": "https://icons.example/file.png"}]}
    return tool
