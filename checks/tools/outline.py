"""The structure of a tool's schemas, apart from their wording."""

from typing import Any, NamedTuple

from checks.parse.jsontext import Json
from checks.tools.definition import Definition
from checks.tools.digests import Digest, digest_of

HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")

# The keywords of draft-04 to 2020-12, by what their values hold.
_SUBSCHEMAS = frozenset(
    """additionalItems additionalProperties allOf anyOf contains contentSchema else if items not oneOf prefixItems
    propertyNames then unevaluatedItems unevaluatedProperties""".split()
)
_NAMED_SUBSCHEMAS = frozenset("$defs definitions dependencies dependentSchemas patternProperties properties".split())
_WORDING = frozenset("$comment $id description examples id title".split())
_VALUES = frozenset(
    """$anchor $dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef $ref $schema $vocabulary const
    contentEncoding contentMediaType default dependentRequired deprecated enum exclusiveMaximum exclusiveMinimum
    format maxContains maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum
    multipleOf pattern readOnly required type uniqueItems writeOnly""".split()
)
_KEYWORDS = _SUBSCHEMAS | _NAMED_SUBSCHEMAS | _WORDING | _VALUES
_SETS = ("required", "type", "enum")  # lists whose order means nothing


class Outline(NamedTuple):
    keywords: list[str]  # sorted, and JSON Schema's own alone: any other key is a server's text
    depth: int  # levels of schema objects; 1 if the root has no subschema
    skeleton: Json  # the schema without its wording, and without keys that are no keywords


def outline_of(schema: Json) -> Outline:
    """Walk a schema once. No `$ref` is followed, and the names of properties are never taken for keywords."""
    keys: set[str] = set()
    deepest = 0

    def skeleton_of(node: Any, depth: int) -> Any:
        nonlocal deepest
        if isinstance(node, list):
            return [skeleton_of(item, depth) for item in node]
        if not isinstance(node, dict):
            return node
        keys.update(node)
        deepest = max(deepest, depth)
        skeleton: Json = {}
        for key, value in node.items():
            if key in _SETS and isinstance(value, list):
                skeleton[key] = sorted(value, key=repr)
            elif key in _VALUES:
                skeleton[key] = value
            elif key in _SUBSCHEMAS:
                skeleton[key] = skeleton_of(value, depth + 1)
            elif key in _NAMED_SUBSCHEMAS and isinstance(value, dict):
                skeleton[key] = {name: skeleton_of(child, depth + 1) for name, child in value.items()}
        return skeleton

    skeleton = skeleton_of(schema, 1)
    return Outline(sorted(keys & _KEYWORDS), deepest, skeleton)


class Structure(NamedTuple):
    """What is kept of a tool's outlines. `keywords` and `depth` are of its input schema, and None if it has none."""

    keywords: list[str] | None
    depth: int | None
    template: Digest  # of its schemas' skeletons and its hints


def structure_of(tool: Definition) -> Structure:
    input_outline = outline_of(tool.input.document) if tool.input else None
    template = {
        "input": input_outline.skeleton if input_outline else None,
        "output": outline_of(tool.output.document).skeleton if tool.output else None,
        "hints": [tool.annotations.get(hint) for hint in HINTS],
    }
    if input_outline is None:
        return Structure(None, None, digest_of(template))
    return Structure(input_outline.keywords, input_outline.depth, digest_of(template))
