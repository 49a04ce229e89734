"""The TypeScript SDK, the frameworks on it, and the JavaScript libraries that replace it."""

import re
from collections.abc import Iterable, Iterator

from checks.observation.transcript import Exchange
from checks.parse.jsontext import Json, as_object
from checks.protocol import spec
from checks.protocol.revisions import R2025_11
from checks.traits.clues import Clues
from checks.traits.trait import Kind, TraitDefinition

_ENVELOPE = ["result", "jsonrpc", "id"]
_SERVER_ERROR = -32000
_OLD_TRANSPORT = re.compile(r"Bad Request: (Server not initialized|Unsupported protocol version)")
_MISMATCH = re.compile(r".*the request headers and body disagree")
_TMCP_MISMATCH = re.compile(r"MCP error -32020: Header mismatch: Mcp-Method does not match the request method")
_SDKS = ("typescript-1", "typescript-2")


def _dialect(tool: Json) -> str:
    schema = tool.get("inputSchema")
    return declared if isinstance(schema, dict) and isinstance(declared := schema.get("$schema"), str) else ""


def _is_from_1(tool: Json) -> bool:
    return "draft-07" in _dialect(tool)


def _is_from_2(tool: Json) -> bool:
    """Whether SDK 2.x wrote a tool's schema. Zod alone, which a server on 1.x may call, puts `$schema` first."""
    return "2020-12" in _dialect(tool) and list(tool["inputSchema"])[:2] == ["type", "$schema"]


def _old_transport(clues: Clues) -> Iterator[Exchange]:
    """The refusals of the transport that knows only the handshake. Both generations carry it."""
    refusals = () if clues.seen.is_modern else clues.says(_OLD_TRANSPORT)
    return (exchange for exchange in refusals if exchange.code == _SERVER_ERROR)


def _built_on_1(clues: Clues) -> Iterator[Exchange]:
    return (e for e, _ in clues.refusals if e.error_data.get("reason") == "server_missing_modern_protocol_support")


def _errors_of_1(clues: Clues) -> Iterator[Exchange]:
    yield from _built_on_1(clues)
    if not any(clues.lists(_is_from_2)):
        yield from _old_transport(clues)


def _shape_of_1(clues: Clues) -> Iterator[Exchange]:
    seen = clues.seen
    if seen.is_modern or clues.envelope_order != _ENVELOPE or any(clues.lists(_is_from_2)):
        return
    yield from clues.announces("?sessionId=")
    yield from clues.lists(_is_from_1)
    if seen.handshake and (seen.protocol_version or R2025_11) < R2025_11:
        yield seen.handshake


def _errors_of_2(clues: Clues) -> Iterator[Exchange]:
    if clues.seen.is_modern:
        yield from clues.says(_MISMATCH)
        yield from (e for e in clues.seen.all("no-capabilities") if "envelope" in e.error_data)
    elif any(clues.lists(_is_from_2)):
        yield from _old_transport(clues)


def _shape_of_2(clues: Clues) -> Iterable[Exchange]:
    return clues.lists(_is_from_2) if clues.envelope_order == _ENVELOPE else ()


def _fastmcp(clues: Clues) -> Iterable[Exchange]:
    """The refusal of mcp-proxy, if the tools' keys are sorted as FastMCP sorts them. Others use mcp-proxy too."""
    return _built_on_1(clues) if clues.sorts_tools else ()


def _hono(clues: Clues) -> Iterator[Exchange]:
    return (e for e in clues.seen.all("initialized") if (e.status, e.body) == (202, b"null"))


def _supergateway(clues: Clues) -> Iterator[Exchange]:
    """A child's refusal that supergateway relayed under the modern status. An app's own would have an ETag."""
    for exchange in clues.seen.all("discover"):
        relayed = exchange.headers.get("x-powered-by") == "Express" and "etag" not in exchange.headers
        if relayed and (exchange.status, exchange.code) == (404, spec.METHOD_NOT_FOUND):
            yield exchange


def _tmcp(clues: Clues) -> Iterator[Exchange]:
    yield from clues.says(_TMCP_MISMATCH)
    if clues.seen.handshake and as_object(clues.seen.handshake.result).get("adapter") == {}:
        yield clues.seen.handshake


def _shape_of_tmcp(clues: Clues) -> Iterable[Exchange]:
    """The lists that title a tool with its description, from a server that gives a session before any handshake."""
    opening = clues.stream or clues.seen.last("discover")
    if opening and opening.accepted and opening.session and clues.envelope_order[:1] == ["jsonrpc"]:
        return clues.lists(lambda tool: tool.get("title") and tool["title"] == tool.get("description"))
    return ()


def _mcp_lite(clues: Clues) -> Iterator[Exchange]:
    return (
        e for e, text in clues.refusals if text == "Protocol version mismatch" and "expectedVersion" in e.error_data
    )


JAVASCRIPT = (
    TraitDefinition(
        Kind.SDK,
        "typescript-1",
        "TypeScript SDK 1.x",
        _errors_of_1,
        _shape_of_1,
        product="TypeScript SDK",
        upgrade="Move from `@modelcontextprotocol/sdk` 1.x to `@modelcontextprotocol/server` 2.x, and serve with "
        "`createMcpHandler` (or `serveStdio`). If a framework or gateway brings the SDK in, which cannot always be "
        "told from the wire, upgrade that instead, as with `fastmcp`, `mcp-handler` and `supergateway`.",
    ),
    TraitDefinition(
        Kind.SDK,
        "typescript-2",
        "TypeScript SDK 2.x",
        _errors_of_2,
        _shape_of_2,
        product="TypeScript SDK",
        setting="`@modelcontextprotocol/server` 2.x supports 2026-07-28 when served with `createMcpHandler` "
        "(or `serveStdio`); check that no proxy drops the Mcp-* headers.",
    ),
    TraitDefinition(
        Kind.SDK,
        "tmcp",
        "tmcp",
        _tmcp,
        _shape_of_tmcp,
        upgrade="`tmcp` supports 2026-07-28 from 1.20.",
        setting="Over HTTP, serve with `@tmcp/transport-http` 0.9 or later.",
    ),
    TraitDefinition(
        Kind.SDK,
        "mcp-lite",
        "mcp-lite",
        _mcp_lite,
        upgrade="`mcp-lite` 0.10 does not support 2026-07-28. Upgrade once a release does, "
        "or move to `@modelcontextprotocol/server` 2.x.",
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "fastmcp-typescript",
        "FastMCP for TypeScript",
        _fastmcp,
        needs=_SDKS,
        upgrade="The npm package `fastmcp` 4.20 is built on `@modelcontextprotocol/sdk` 1.x. Upgrade once a release "
        "is built on 2.x, or serve the tools with `@modelcontextprotocol/server` 2.x alone.",
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "hono-mcp",
        "@hono/mcp",
        _hono,
        needs=_SDKS,
        upgrade="`@hono/mcp` 0.3 requires `@modelcontextprotocol/sdk` 1.x. Replace both with "
        "`@modelcontextprotocol/server` 2.x, and hand Hono's requests to its `createMcpHandler`.",
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "supergateway",
        "supergateway",
        _supergateway,
        needs=_SDKS,
        upgrade="supergateway passes 2026-07-28 requests on, and the stdio server behind it refuses them. "
        "Run `check` on that server's command, and upgrade it.",
    ),
)
