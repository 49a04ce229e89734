"""Whether Ajv 8 compiles a schema, as the TypeScript SDK 1 sets it up: draft-07, not strict, with no meta-schema."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from checks.clients import causes, js_regex
from checks.clients.causes import Cause
from checks.limits import MAX_SCHEMA_BYTES
from checks.parse.json_pointer import follow_tokens
from checks.parse.jsontext import Json, as_list, as_object
from checks.tools.definition import Schema
from checks.util.text import quote

_NUMBERS = "maximum minimum exclusiveMaximum exclusiveMinimum multipleOf".split()
_COUNTS = "maxLength minLength maxItems minItems maxProperties minProperties".split()
_SUBSCHEMAS = "additionalItems additionalProperties contains propertyNames not if then else".split()
# The keywords that Ajv compiles, and the types that it demands of their values.
_KEYWORDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(_NUMBERS + _COUNTS, (int, float)),
    **dict.fromkeys(_SUBSCHEMAS, (dict, bool)),
    **dict.fromkeys(("properties", "patternProperties", "dependencies"), (dict,)),
    **dict.fromkeys(("required", "enum", "allOf", "anyOf", "oneOf"), (list,)),
    **dict.fromkeys(("$ref", "pattern", "format"), (str,)),
    **dict.fromkeys(("nullable", "uniqueItems"), (bool,)),
    **dict.fromkeys(("const", "$comment"), (dict, list, str, int, float, bool, type(None))),
    "items": (dict, list, bool),
    "type": (str, list),
    "id": (),  # always an error
}
_WITHOUT_SUBSCHEMAS = frozenset({*_NUMBERS, *_COUNTS, "required", "format", "uniqueItems", "const", "$comment"})
_TYPES = ("string", "number", "integer", "boolean", "null", "object", "array")
_NOT_MODELLED = re.compile(r'"(?:\$(?:anchor|dynamicAnchor|async)|format(?:Exclusive)?M(?:ax|in)imum)":')
_DRAFT_07 = "http://json-schema.org/draft-07/schema"
# Many references to one long chain of aliases, or to one long alias, would take quadratic time.
_MAX_ALIASES = 4
_MAX_REFERENCE_LENGTH = 300
_MISSING = object()

Refusal = tuple[Cause, str]


def refusal_of(schema: Schema) -> Refusal | None:
    """The first reason why compiling fails, or else a doubt, or None."""
    root = schema.document
    if len(schema.text) > MAX_SCHEMA_BYTES:
        return causes.NOT_MODELLED, "is too large to examine"
    if ("$" in schema.text or '"format' in schema.text) and _is_not_modelled(schema):
        return causes.NOT_MODELLED, "has anchors, nested ids or extensions of Ajv"
    doubt = None
    waiting = [root]
    reached = {id(root)}
    while waiting:
        node = waiting.pop()
        for step in _compile(node, root):
            if isinstance(step, tuple):
                if not step[0].is_doubt:
                    return step
                doubt = step
            elif step is None:
                return causes.OUTPUT_SCHEMA_KEYWORD, "has null in place of a schema"
            elif isinstance(step, dict) and id(step) not in reached:
                reached.add(id(step))
                waiting.append(step)
    return doubt


def _is_not_modelled(schema: Schema) -> bool:
    """Whether the schema has ids, anchors or extensions that we do not model. They change what a reference means."""
    if _NOT_MODELLED.search(schema.text):
        return True
    if '"$id":' not in schema.text:
        return False
    ids = [node["$id"] for node, _ in schema.nodes() if "$id" in node]
    if not all(isinstance(id_, str) for id_ in ids) or len({id_.rstrip("#/") for id_ in ids}) < len(ids):
        return True
    ids_at_root = 1 if "$id" in schema.document else 0
    return '"$ref":' in schema.text and len(ids) > ids_at_root


def _compile(node: Json, root: Json) -> Iterator[Any]:
    """Each refusal in one schema's own keywords, and each subschema that Ajv goes on to."""
    for keyword, value in node.items():
        types = _KEYWORDS.get(keyword)
        if types is None:
            continue
        if type(value) not in types or (keyword == "enum" and not value):
            yield causes.OUTPUT_SCHEMA_KEYWORD, f"has {quote(keyword)}: {quote(value, 60)}"
        elif keyword == "type":
            if value not in _TYPES and any(name not in _TYPES for name in _types_of(node)):
                yield causes.OUTPUT_SCHEMA_KEYWORD, f"has the type {quote(value, 60)}"
        elif keyword == "properties":
            yield from value.values()
        elif keyword not in _WITHOUT_SUBSCHEMAS:
            yield from _compile_keyword(keyword, value, node, root)


def _compile_keyword(keyword: str, value: Any, node: Json, root: Json) -> Iterator[Any]:
    """Each refusal and subschema under a keyword that Ajv treats in a way of its own."""
    match keyword:
        case "nullable":
            if not _types_of(node) or (value is False and "null" in _types_of(node)):
                yield causes.OUTPUT_SCHEMA_KEYWORD, "has nullable with no type, or against it"
        case "pattern":
            yield from _compile_pattern(value)
        case "$ref":
            yield _resolve(value, root)
        case "patternProperties":
            if not all(map(_allows_all, (*value.values(), node.get("additionalProperties", True)))):
                for pattern, member in value.items():
                    yield from _compile_pattern(pattern)
                    yield member
        case "anyOf":
            first_open = next((place for place, member in enumerate(value) if _allows_all(member)), None)
            if first_open is None:
                yield from value
            else:
                yield from (member for member in value[:first_open] if member is None)
        case "allOf" | "oneOf":
            yield from value
        case "items":
            yield from as_list(value) or [value]
        case "dependencies":
            yield from value.values()
        case "additionalItems":
            if isinstance(node.get("items"), list):
                yield value
        case "if":
            branches = [node.get("then", True), node.get("else", True)]
            if not all(map(_allows_all, branches)):
                yield from (value, *branches)
        case "additionalProperties" | "contains" | "propertyNames" | "not":
            yield value


def _types_of(node: Json) -> list[Any]:
    declared = node.get("type") or []
    return declared if isinstance(declared, list) else [declared]


def _allows_all(schema: Any) -> bool:
    """Whether a schema accepts any value. Ajv looks no further into a union or a condition that this makes moot."""
    return schema is not False and schema is not None and _KEYWORDS.keys().isdisjoint(as_object(schema))


def _compile_pattern(pattern: str) -> Iterator[Refusal]:
    compiles = js_regex.compiles(pattern)
    if not compiles:
        cause = causes.NOT_MODELLED if compiles is None else causes.OUTPUT_SCHEMA_PATTERN
        yield cause, f"has the pattern {quote(pattern, 60)}"


def _resolve(reference: str, root: Json) -> Any:
    """The schema that a reference leads to, or a refusal."""
    detail = f"has the $ref {quote(reference, 60)}"
    followed: set[str] = set()
    while reference not in ("#", "#/"):
        if len(followed) > _MAX_ALIASES or len(reference) > _MAX_REFERENCE_LENGTH:
            return causes.NOT_MODELLED, detail
        if not reference.startswith("#"):
            may_resolve = not reference or "$id" in root or reference.startswith(_DRAFT_07)
            return causes.NOT_MODELLED if may_resolve else causes.OUTPUT_SCHEMA_REFERENCE, detail
        target = _pointed_at(reference, root)
        if target is _MISSING or reference in followed:
            return causes.OUTPUT_SCHEMA_REFERENCE, detail
        if not _is_alias(target):
            return target
        followed.add(reference)  # Ajv overflows its stack on a ring of aliases
        reference = target["$ref"]
    return root


def _is_alias(schema: Any) -> bool:
    """Whether a schema is a reference and nothing more."""
    if not isinstance(as_object(schema).get("$ref"), str):
        return False
    return not any(keyword in schema for keyword in _KEYWORDS if keyword != "$ref")


def _pointed_at(reference: str, root: Json) -> Any:
    """What a reference points to, or `_MISSING`. Ajv splits it before it decodes, so `%2F` is no separator."""
    if not reference.startswith("#/"):
        return _MISSING
    return follow_tokens(root, map(unquote, reference[2:].split("/")), _MISSING)
