"""What clients ask of one tool beyond its shape. Each limit gives the cause and the detail of a breach, or None."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from checks.clients import ajv, causes
from checks.clients.causes import Cause
from checks.parse.jsontext import Json, as_list, as_object
from checks.probes import HEADER_TOKEN
from checks.text import quote
from checks.tools import Definition

Breach = tuple[Cause, str]
ToolLimit = Callable[[Definition], Breach | None]

_HEADER = "x-mcp-header"
_SCHEMA_MAPS = ("patternProperties", "dependentSchemas", "$defs", "definitions")
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SUBSCHEMAS = (
    "items contains unevaluatedItems additionalProperties unevaluatedProperties propertyNames not if then else"
)
_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def output_schema_compiles(tool: Definition) -> Breach | None:
    refusal = tool.output and ajv.refusal_of(tool.output)
    return (refusal[0], f"outputSchema {refusal[1]}") if refusal else None


def _header_annotations(single: list[str], listed: list[str]) -> ToolLimit:
    """The SDKs agree on what is valid. They differ in the keywords where they look for one schema, or for a list."""

    def nodes(node: Any, is_reachable: bool) -> Iterator[tuple[Json, bool]]:
        if isinstance(node, dict):
            yield node, is_reachable
            for child in as_object(node.get("properties")).values():
                yield from nodes(child, is_reachable)
            children = [node.get(keyword) for keyword in single]
            children += [child for keyword in listed for child in as_list(node.get(keyword))]
            children += [child for keyword in _SCHEMA_MAPS for child in as_object(node.get(keyword)).values()]
            for child in children:
                yield from nodes(child, False)

    def limit(tool: Definition) -> Breach | None:
        if not (tool.mentions_headers and tool.input):
            return None
        taken = set()
        for node, is_reachable in nodes(tool.input.document, True):
            if _HEADER not in node:
                continue
            header = node[_HEADER]
            is_placed = is_reachable and node.get("type") in ("string", "integer", "boolean")
            if (
                not (is_placed and isinstance(header, str) and HEADER_TOKEN.fullmatch(header))
                or header.lower() in taken
            ):
                return causes.HEADER_ANNOTATION, f"inputSchema has the {_HEADER} {quote(header, 60)}"
            taken.add(header.lower())
        return None

    return limit


typescript_headers = _header_annotations(
    [*_SUBSCHEMAS.split(), *_SCHEMA_LISTS], [*_SUBSCHEMAS.split(), *_SCHEMA_LISTS, *_SCHEMA_MAPS]
)
python_headers = _header_annotations([*_SUBSCHEMAS.split(), "contentSchema"], [*_SCHEMA_LISTS])


def name_matches(pattern: str) -> ToolLimit:
    matches = re.compile(pattern).fullmatch

    def limit(tool: Definition) -> Breach | None:
        name = tool.document.get("name")
        return None if isinstance(name, str) and matches(name) else (causes.TOOL_NAME, f"name does not match {pattern}")

    return limit


def root_lacks(*keywords: str) -> ToolLimit:
    refused = frozenset(keywords)

    def limit(tool: Definition) -> Breach | None:
        if tool.input is None or refused.isdisjoint(tool.input.document):
            return None
        return causes.ROOT_COMBINATOR, f"inputSchema has {min(refused & tool.input.document.keys())} at its root"

    return limit


def takes_an_object(tool: Definition) -> Breach | None:
    if tool.input and tool.input.document.get("type") == "object":
        return None
    return causes.INPUT_SCHEMA_TYPE, 'inputSchema lacks "type": "object"'


def input_schema_is_valid(tool: Definition) -> Breach | None:
    if tool.input and tool.input.is_valid is False:
        return causes.INPUT_SCHEMA_INVALID, "inputSchema fails its meta-schema"
    return None


def property_names_are_plain(tool: Definition) -> Breach | None:
    for name in as_object(tool.input and tool.input.document.get("properties")):
        if not _PROPERTY_NAME.fullmatch(name):
            return causes.PROPERTY_NAME, f"inputSchema has the property {quote(name, 80)}"
    return None


def arrays_have_items(tool: Definition) -> Breach | None:
    if tool.input is None or '"array"' not in tool.input.text:
        return None
    for node, _ in tool.input.nodes():
        kind = node.get("type")
        if "items" not in node and (kind == "array" or "array" in as_list(kind)):
            return causes.ARRAY_WITHOUT_ITEMS, "inputSchema has an array with no items"
    return None
