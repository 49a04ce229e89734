"""The SDKs for Go, C# and Rust, and servers in those languages that use none."""

import re
from collections.abc import Iterable, Iterator

from checks.observation.transcript import Exchange
from checks.parse.jsontext import as_object, as_text
from checks.protocol import spec
from checks.traits.clues import Clues
from checks.traits.trait import Detector, Kind, TraitDefinition

_GO_ERRORS = re.compile(
    r"JSON RPC not handled: |header mismatch: Mcp-Method header value '"
    r'|method "[^"]+" is invalid during session initialization'
)
_GO_TEXT = re.compile(
    r"JSON RPC not handled: |sessionid must be provided\n"
    r"|Bad Request: Unsupported protocol version \(supported versions: [\d,-]+\)\n"
)
_MCP_GO_MISMATCH = re.compile(r'header mismatch: Mcp-Method: header value "')
_CSHARP_ERRORS = re.compile(
    r"Method '[^']+' is not available\.$|Bad Request: The MCP-Protocol-Version header value '"
    r"|Bad Request: A new session can only be created by an initialize request"
)
_CSHARP_STATEFUL = re.compile(r"Bad Request: Starting with protocol version '[\d-]+', Streamable HTTP does not")
_RUST_TEXT = re.compile(
    r"Bad Request: Unsupported MCP-Protocol-Version: [\d-]+$|Unexpected message, expect initialize request"
    r"|fail to deserialize request body"
)
_RUST_MISMATCH = re.compile(r"Mcp-Method header `[^`]+` does not match body method `")
_TOOLBOX_ERRORS = re.compile(r"invalid method ")
_TOOLBOX_BUILD = re.compile(r"\d+\.\d+\.\d+\+\w+\.\w+\.\w+")  # as in 1.15.0+binary.linux.amd64
_KEEP_HEADERS = "check that no proxy drops the Mcp-* headers."


def _saying(pattern: re.Pattern[str]) -> Detector:
    return lambda clues: clues.says(pattern)


def _go_sdk(clues: Clues) -> Iterator[Exchange]:
    yield from clues.says(_GO_ERRORS)
    yield from clues.says(_GO_TEXT, plainly=True)


def _shape_of_go_sdk(clues: Clues) -> Iterable[Exchange]:
    return clues.announces("?sessionid=") if clues.sorts_handshake else ()


def _has_mcp_go_tools(clues: Clues) -> bool:
    return clues.sorts_tools and any(clues.lists(lambda tool: "annotations" in tool))


def _mcp_go(clues: Clues) -> Iterator[Exchange]:
    """Its refusal of an unknown method, if its keys are sorted its way. Neither sign is enough alone."""
    if not clues.sorts_handshake and _has_mcp_go_tools(clues):
        yield from (exchange for exchange, text in clues.refusals if text == f"Method {exchange.method} not found")


def _shape_of_mcp_go(clues: Clues) -> Iterator[Exchange]:
    if clues.envelope_order[:1] == ["jsonrpc"] and _has_mcp_go_tools(clues):
        for stream in clues.announces("?sessionId="):
            if stream.body.startswith(b"event: endpoint\ndata: ") and b"\r\n\r\n" in stream.body:  # mixed endings
                yield stream


def _shape_of_csharp(clues: Clues) -> Iterable[Exchange]:
    if clues.envelope_order != ["result", "id", "jsonrpc"]:
        return ()
    return (e for e in clues.own if e.headers.get("content-encoding") == "identity" or e is clues.stream)


def _csharp_2(clues: Clues) -> Iterator[Exchange]:
    yield from clues.says(_CSHARP_STATEFUL)
    if clues.seen.is_modern:
        yield from clues.says(_CSHARP_ERRORS)


def _shape_of_rust(clues: Clues) -> Iterator[Exchange]:
    return (e for e, text in clues.refusals if e.code == spec.METHOD_NOT_FOUND and text == e.method)


def _toolbox(clues: Clues) -> Iterator[Exchange]:
    seen = clues.seen
    if seen.greeting and "com.google.cloud/toolbox.v1" in as_object(seen.capabilities.get("extensions")):
        yield seen.greeting
    if seen.greeting and seen.server_info.get("name") == "Toolbox":  # anyone may choose that name
        yield from clues.says(_TOOLBOX_ERRORS)
        if _TOOLBOX_BUILD.match((as_text(seen.server_info.get("version")) or "")[:100]):
            yield seen.greeting


COMPILED = (
    TraitDefinition(
        Kind.SDK,
        "go-sdk",
        "Go SDK",
        _go_sdk,
        _shape_of_go_sdk,
        upgrade="The Go SDK, `github.com/modelcontextprotocol/go-sdk`, supports 2026-07-28 from 1.7.",
        setting="Over HTTP the Go SDK is ready when stateless: serve with `NewStreamableHTTPHandler`, and set "
        "`Stateless: true` in its options. Tools must then keep no state in the session.",
    ),
    TraitDefinition(
        Kind.SDK,
        "mcp-go",
        "mcp-go",
        _mcp_go,
        _shape_of_mcp_go,
        upgrade="`github.com/mark3labs/mcp-go` supports 2026-07-28 from 1.0.",
        setting="Over HTTP, serve with `NewStreamableHTTPServer`.",
    ),
    TraitDefinition(
        Kind.SDK,
        "mcp-go-1",
        "mcp-go 1.x",
        _saying(_MCP_GO_MISMATCH),
        outranks=("mcp-go",),
        product="mcp-go",
        setting=f"`github.com/mark3labs/mcp-go` 1.x supports 2026-07-28; {_KEEP_HEADERS}",
    ),
    TraitDefinition(
        Kind.SDK,
        "csharp",
        "C# SDK",
        _saying(_CSHARP_ERRORS),
        _shape_of_csharp,
        upgrade="The `ModelContextProtocol` packages for .NET support 2026-07-28 from 2.0.",
        setting="Over HTTP, serve Streamable HTTP with `Stateless = true`, which is the default from 2.0.",
    ),
    TraitDefinition(
        Kind.SDK,
        "csharp-2",
        "C# SDK 2.x",
        _csharp_2,
        outranks=("csharp",),
        product="C# SDK",
        setting="`ModelContextProtocol` 2.x is ready when stateless: set `Stateless = true` in `WithHttpTransport`, "
        f"keep no state in the session, and {_KEEP_HEADERS}",
    ),
    TraitDefinition(
        Kind.SDK,
        "rust",
        "Rust SDK",
        lambda clues: clues.says(_RUST_TEXT, plainly=True),
        _shape_of_rust,
        upgrade="The crate `rmcp` supports 2026-07-28 from 3.0.",
        setting="Over HTTP, serve with `StreamableHttpService`.",
    ),
    TraitDefinition(
        Kind.SDK,
        "rust-3",
        "Rust SDK 3.x",
        _saying(_RUST_MISMATCH),
        outranks=("rust",),
        product="Rust SDK",
        setting=f"`rmcp` 3.x supports 2026-07-28; {_KEEP_HEADERS}",
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "toolbox",
        "Google MCP Toolbox",
        _toolbox,
        upgrade="Toolbox 1.15 supports 2026-07-28.",
        setting="Over HTTP, list its `/mcp` endpoint rather than `/mcp/sse`.",
    ),
)
