"""What clients ask of tools beyond their shape. A limit reads a whole list, which is faster than a call a tool."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from checks.clients import ajv, causes
from checks.clients.causes import Cause
from checks.parse.jsontext import Json, as_list, as_object
from checks.plan.probes import HEADER_TOKEN
from checks.tools.definition import Definition
from checks.util.text import quote

Tools = Sequence[Definition]
Breaches = Iterator[tuple[int, Cause, str]]  # the place of each tool that breaks a limit, the cause and the detail
ToolLimit = Callable[[Tools], Breaches]

_HEADER = "x-mcp-header"
_SCHEMA_MAPS = ["patternProperties", "dependentSchemas", "$defs", "definitions"]
_SCHEMA_LISTS = ["allOf", "anyOf", "oneOf", "prefixItems"]
_SUBSCHEMAS = ["items", "contains", "unevaluatedItems", "additionalProperties", "unevaluatedProperties"]
_SUBSCHEMAS += ["propertyNames", "not", "if", "then", "else"]


def output_schemas_compile(tools: Tools) -> Breaches:
    for place, tool in enumerate(tools):
        if tool.output and (refusal := ajv.refusal_of(tool.output)):
            yield place, refusal[0], f"outputSchema {refusal[1]}"


def _header_annotations_are_valid(single: list[str], listed: list[str]) -> ToolLimit:
    """The limit on `x-mcp-header` annotations, for an SDK that looks for them under these keywords.

    The SDKs agree on what is valid. They differ in where they expect one schema (`single`), or a list (`listed`).
    """

    def annotated(node: Any, is_reachable: bool) -> Iterator[tuple[Json, bool]]:
        if not isinstance(node, dict):
            return
        if _HEADER in node:
            yield node, is_reachable
        for child in as_object(node.get("properties")).values():
            yield from annotated(child, is_reachable)
        children = [node[keyword] for keyword in single if keyword in node]
        children += [child for keyword in listed if keyword in node for child in as_list(node[keyword])]
        children += [child for keyword in _SCHEMA_MAPS for child in as_object(node.get(keyword)).values()]
        for child in children:
            yield from annotated(child, False)

    def first_invalid(schema: Json) -> Json | None:
        taken = set()
        for node, is_reachable in annotated(schema, True):
            header = node[_HEADER]
            is_token = isinstance(header, str) and HEADER_TOKEN.fullmatch(header)
            is_primitive = node.get("type") in ("string", "integer", "boolean")
            if not (is_reachable and is_token and is_primitive) or header.lower() in taken or node is schema:
                return node
            taken.add(header.lower())
        return None

    def limit(tools: Tools) -> Breaches:
        for place, tool in enumerate(tools):
            if tool.mentions_headers and tool.input and (node := first_invalid(tool.input.document)):
                yield place, causes.HEADER_ANNOTATION, f"inputSchema has the {_HEADER} {quote(node[_HEADER], 60)}"

    return limit


typescript_headers = _header_annotations_are_valid(
    _SUBSCHEMAS + _SCHEMA_LISTS, _SUBSCHEMAS + _SCHEMA_LISTS + _SCHEMA_MAPS
)
python_headers = _header_annotations_are_valid([*_SUBSCHEMAS, "contentSchema"], _SCHEMA_LISTS)


def at_most(count: int) -> ToolLimit:
    def limit(tools: Tools) -> Breaches:
        if len(tools) > count:
            yield count, causes.TOO_MANY_TOOLS, f"it is number {count + 1} of {len(tools)}"

    return limit


def names_are_unique(tools: Tools) -> Breaches:
    taken = set()
    for place, tool in enumerate(tools):
        if isinstance(name := tool.document.get("name"), str):
            if name in taken:
                yield place, causes.DUPLICATE_NAME, "an earlier tool has this name"
            taken.add(name)


def names_match(pattern: str) -> ToolLimit:
    matches = re.compile(pattern).fullmatch

    def limit(tools: Tools) -> Breaches:
        for place, tool in enumerate(tools):
            if not (isinstance(name := tool.document.get("name"), str) and matches(name)):
                yield place, causes.TOOL_NAME, f"the name does not match {pattern}"

    return limit


def property_names_match(pattern: str) -> ToolLimit:
    matches = re.compile(pattern).fullmatch

    def limit(tools: Tools) -> Breaches:
        for place, tool in enumerate(tools):
            properties = as_object(tool.input.document.get("properties")) if tool.input else {}
            for name in properties:
                if not matches(name):
                    yield place, causes.PROPERTY_NAME, f"inputSchema has the property {quote(name, 80)}"
                    break

    return limit


def roots_lack(keywords: Sequence[str]) -> ToolLimit:
    refused = frozenset(keywords)

    def limit(tools: Tools) -> Breaches:
        for place, tool in enumerate(tools):
            if tool.input and not refused.isdisjoint(tool.input.document):
                keyword = min(refused.intersection(tool.input.document))
                yield place, causes.ROOT_COMBINATOR, f"inputSchema has {keyword} at its root"

    return limit


def inputs_are_objects(tools: Tools) -> Breaches:
    for place, tool in enumerate(tools):
        if tool.input is None or tool.input.document.get("type") != "object":
            yield place, causes.INPUT_SCHEMA_TYPE, 'inputSchema lacks "type": "object"'


def input_schemas_are_valid(tools: Tools) -> Breaches:
    for place, tool in enumerate(tools):
        if tool.input and tool.input.is_valid is False:
            yield place, causes.INPUT_SCHEMA_INVALID, "inputSchema fails its meta-schema"


def arrays_have_items(tools: Tools) -> Breaches:
    for place, tool in enumerate(tools):
        if tool.input and '"array"' in tool.input.text and tool.once(_has_bare_array):
            yield place, causes.ARRAY_WITHOUT_ITEMS, "inputSchema has an array with no items"


def _has_bare_array(tool: Definition) -> bool:
    assert tool.input
    kinds = (node.get("type") for node, _ in tool.input.nodes() if "items" not in node)
    return any(kind == "array" or "array" in as_list(kind) for kind in kinds)
