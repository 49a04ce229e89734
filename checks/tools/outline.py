"""The structure of a tool's schemas, apart from their wording."""

from typing import Any

from msgspec import Struct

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


class Outline(Struct, frozen=True):
    keywords: list[str]  # sorted, and JSON Schema's own alone: any other key is a server's text
    depth: int  # levels of schema objects; 1 if the root has no subschema
    skeleton: Json  # the schema without its wording, and without keys that are no keywords


def outline_of(schema: Json) -> Outline:
    """Walk a schema once. No `$ref` is followed, and the names of properties are never taken for keywords."""
    walk = _Walk()
    skeleton = walk.skeleton_of(schema, 1)
    return Outline(sorted(walk.keys & _KEYWORDS), walk.deepest, skeleton)


class _Walk:
    """Builds a schema's skeleton, and notes on the way which keys it has and how deep it goes."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self.deepest = 0

    def skeleton_of(self, node: Any, depth: int) -> Any:
        if not isinstance(node, dict):
            return [self.skeleton_of(item, depth) for item in node] if isinstance(node, list) else node
        self.keys.update(node)
        if depth > self.deepest:
            self.deepest = depth
        skeleton: Json = {}
        for key, value in node.items():
            if key in _VALUES:
                is_set = key in _SETS and isinstance(value, list)
                skeleton[key] = sorted(value, key=repr) if is_set else value
            elif key in _SUBSCHEMAS:
                skeleton[key] = self.skeleton_of(value, depth + 1)
            elif key in _NAMED_SUBSCHEMAS and isinstance(value, dict):
                skeleton[key] = {name: self.skeleton_of(child, depth + 1) for name, child in value.items()}
        return skeleton


class Structure(Struct, frozen=True):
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
