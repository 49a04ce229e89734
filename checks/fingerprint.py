"""Which SDK a server is built on, from traits that survive most gateways."""

from checks import spec
from checks.observe import Observation
from checks.parse.jsontext import as_object

UPGRADES = {
    "python-1": "Upgrade the Python package `mcp` to 2.x (or `fastmcp` to 4.x), and serve Streamable HTTP.",
    "python-2": "The Python package `mcp` 2.x supports 2026-07-28; check that no proxy drops the Mcp-* headers.",
    "fastmcp-legacy": "Upgrade `fastmcp` to 4.x, which builds on `mcp` 2.x, and serve Streamable HTTP.",
    "fastmcp-4": "`fastmcp` 4.x supports 2026-07-28; check that no proxy drops the Mcp-* headers.",
    "typescript-1": "Move from `@modelcontextprotocol/sdk` 1.x to `@modelcontextprotocol/server` 2.x, "
    "and serve with `createMcpHandler` (or `serveStdio`).",
    "typescript-2": "`@modelcontextprotocol/server` 2.x supports 2026-07-28 when served with `createMcpHandler`; "
    "check that no proxy drops the Mcp-* headers.",
}
_TS1_REFUSALS = ("Bad Request: Server not initialized", "Bad Request: Unsupported protocol version")
_PYTHON_SSE, _TYPESCRIPT_SSE = "/?session_id=", "?sessionId="


def sdk_family(seen: Observation) -> str | None:
    """A key of UPGRADES, or None if the traits are missing or disagree."""
    if not seen.is_open:
        return None
    families = _modern_families(seen) if seen.is_modern else _legacy_families(seen)
    if _has_fastmcp_tools(seen) and families <= {"python-1", "python-2"}:
        return "fastmcp-4" if seen.is_modern else "fastmcp-legacy"
    return families.pop() if len(families) == 1 else None


def _has_fastmcp_tools(seen: Observation) -> bool:
    return any(
        as_object(tool.definition.get("_meta")).keys() & {"fastmcp", "_fastmcp"}
        or "x-fastmcp-wrap-result" in as_object(tool.definition.get("outputSchema"))
        for tool in seen.tools
    )


def _modern_families(seen: Observation) -> set[str]:
    families = set()
    for exchange, error in seen.errors:
        message = str(error.get("message"))
        names_the_method = (message, error.get("data")) == ("Method not found", exchange.method)
        if names_the_method or message.startswith("mcp-method header does not match"):
            families.add("python-2")
        if "the request headers and body disagree" in message or exchange.error_data.keys() & {"mismatch", "envelope"}:
            families.add("typescript-2")
    return families


def _legacy_families(seen: Observation) -> set[str]:
    families = set()
    for exchange in seen.transcript.exchanges:
        error, id_ = as_object(exchange.error), as_object(exchange.response).get("id")
        message = str(error.get("message"))
        if id_ == "server-error" or (exchange.code == spec.INVALID_PARAMS and error.get("data") == ""):
            families.add("python-1")
        if message.startswith("MCP error -32") or (exchange.code == -32000 and message.startswith(_TS1_REFUSALS)):
            families.add("typescript-1")
    for tool in seen.tools:
        if tool.input and tool.input.document.get("title") == f"{tool.name}Arguments":
            families.add("python-1")
        if (
            tool.input
            and tool.input.dialect == "draft-07"
            and "taskSupport" in as_object(tool.definition.get("execution"))
        ):
            families.add("typescript-1")
    return families or _by_message_url(seen)


def _by_message_url(seen: Observation) -> set[str]:
    """Weak alone, since other SDKs copied these URLs; the order of the envelope's keys must agree."""
    stream = seen.last("get")
    announced = (stream.reply.announced if stream else None) or ""
    first_key = next(iter(as_object(seen.handshake and seen.handshake.response)), None)
    if _PYTHON_SSE in announced and first_key == "jsonrpc":
        return {"python-1"}
    return {"typescript-1"} if _TYPESCRIPT_SSE in announced and first_key == "result" else set()
