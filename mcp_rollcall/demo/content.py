"""What the demo server offers, and the flaws that are only a change to one of its results."""

from collections.abc import Callable
from typing import Any

from checks.parse.jsontext import Json
from checks.protocol.revisions import R2026_07
from checks.protocol.spec import META

IDENTITY = {"name": "rollcall-demo", "version": "1.0.0"}
NOTE_URI = "notes://welcome"


def tool(name: str, description: str, *, read_only: bool, **properties: Json) -> Json:
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": list(properties)[:1]},
        "outputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
        "annotations": {"readOnlyHint": read_only},
    }


def tools() -> list[Json]:
    text = {"type": "string"}
    return [
        tool("lookup", "Read a note.", read_only=True, key={**text}, region={**text, "x-mcp-header": "Region"}),
        tool("erase", "Delete a note.", read_only=False, key={**text}),
        tool("summarise", "Ask the client's model for a summary.", read_only=True),
        tool("confirm", "Ask the user whether to go on.", read_only=True),
    ]


def prompts() -> list[Json]:
    return [{"name": "review", "description": "Review a note.", "arguments": [{"name": "topic", "required": True}]}]


def resources() -> list[Json]:
    return [{"uri": NOTE_URI, "name": "welcome"}]


def templates() -> list[Json]:
    return [{"uriTemplate": "notes://by-key/{key}", "name": "note"}]


Edit = Callable[[Json], object]  # changes a result in place


def _set(**fields: Any) -> Edit:
    return lambda result: result.update(fields)


def _drop(key: str) -> Edit:
    return lambda result: result.pop(key, None)


def _set_in_tool(**fields: Any) -> Edit:
    return lambda result: result["tools"][1].update(fields)


def _set_in_schema(**fields: Any) -> Edit:
    return lambda result: result["tools"][1]["inputSchema"].update(fields)


def _add_property(name: str, **schema: Any) -> Edit:
    return lambda result: result["tools"][1]["inputSchema"]["properties"].update({name: schema})


def _add_meta(entries: Json) -> Edit:
    return lambda result: result["_meta"].update(entries)


def _set_message(**block: Any) -> Edit:
    return _set(messages=[{"role": "user", "content": block}])


def _ask_for_roots(result: Json) -> None:
    result.update(resultType="input_required", inputRequests={"where": {"method": "roots/list"}})


def _drop_content_types(result: Json) -> None:
    for block in result.get("content", ()):
        del block["type"]


# flaw: the method whose result it changes, and the change
EDITS: dict[str, tuple[str, Edit]] = {
    "discover.shape": ("server/discover", _set(instructions=["Read the notes."])),
    "discover.coherent": ("server/discover", _set(protocolVersion=R2026_07)),
    "meta.server-info": ("tools/list", lambda result: result["_meta"].pop(META + "serverInfo")),
    "meta.key-format": ("tools/list", _set_in_tool(_meta={"9 lives/note": True})),
    "meta.reverse-dns": ("tools/list", _add_meta({"example.com/note": True})),
    "meta.trace-context": ("tools/list", _add_meta({"traceparent": "request-17"})),
    "meta.client-capabilities": ("resources/read", _ask_for_roots),
    "rpc.result-type": ("tools/list", _drop("resultType")),
    "rpc.input-required": ("prompts/list", _set(resultType="input_required", requestState="later")),
    "cache.ttl": ("tools/list", _drop("ttlMs")),
    "cache.scope": ("tools/list", _set(cacheScope="shared")),
    "cache.plausible": ("tools/list", _set(ttlMs=10**13)),
    "tools.shape": ("tools/list", _set_in_tool(title=None)),
    "tools.input-schema": ("tools/list", _set_in_schema(type="array")),
    "tools.schemas-valid": ("tools/list", _add_property("tag", type="text")),
    "tools.dialect-2020-12": ("tools/list", _set_in_schema(**{"$schema": "http://json-schema.org/draft-07/schema#"})),
    "tools.schema-usable": ("tools/list", _add_property("tag", **{"$ref": "#/$defs/tag"})),
    "tools.name-format": ("tools/list", _set_in_tool(name="erase note!")),
    "tools.name-unique": ("tools/list", _set_in_tool(name="confirm")),
    "tools.described": ("tools/list", _set_in_tool(description="")),
    "tools.output-schema": ("tools/list", lambda result: result["tools"][1].pop("outputSchema")),
    "tools.header-annotation": ("tools/list", _add_property("ratio", type="number", **{"x-mcp-header": "Ratio"})),
    "tools.header-not-secret": ("tools/list", _add_property("api_key", type="string", **{"x-mcp-header": "Region"})),
    "icons.safe-scheme": ("tools/list", _set_in_tool(icons=[{"src": "http://icons.example/erase.png"}])),
    "resources.shape": ("resources/list", _set(resources=[*resources(), {"uri": "my notes", "name": "mine"}])),
    "prompts.shape": ("prompts/list", _set(prompts=[{"name": "review", "arguments": [{"required": "yes"}]}])),
    "prompts.messages": ("prompts/get", _set_message(type="text")),
    "resources.base64": (
        "prompts/get",
        _set_message(type="image", mimeType="image/png", data="data:image/png;base64,AA"),
    ),
    "completion.shape": ("completion/complete", _set(completion={"values": [*map(str, range(101))]})),
    "tools.result-shape": ("tools/call", _drop_content_types),
    "legacy.initialize-shape": ("initialize", _set(serverInfo={"name": IDENTITY["name"]})),
    "legacy.ping": ("ping", _set(pong=True)),
}
