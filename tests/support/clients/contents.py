"""Seeded changes to what a server says: its greeting, its list, and its tools' schemas. Each is a list of edits."""

from copy import deepcopy

from checks.protocol.spec import META

GONE = "(gone)"  # as an edit's value: the member is removed
VALUES = [GONE] * 4 + [None] * 4 + [True, False, 0, 1, 2, -1, 1.5, 5.0, "", "x", "true", "7", "object", "private"]
VALUES += [[], [], {}, {}, ["x"], [1], [{}], {"x": 1}, {"x": {}}, {"x": []}, {"x": None}]

ICONS = [{"src": "https://icons.example/a.png", "mimeType": "image/png", "sizes": ["48x48"], "theme": "dark"}]
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"key": {"type": "string"}},
    "required": ["key"],
}
HINTS = {"title": "Look up", "readOnlyHint": True, "destructiveHint": False, "idempotentHint": True}
TOOL = {"name": "lookup", "title": "Look up", "description": "Read a note.", "icons": ICONS, "_meta": {"a": 1}}
TOOL |= {"inputSchema": SCHEMA, "outputSchema": SCHEMA, "annotations": HINTS, "execution": {"taskSupport": "optional"}}
CAPABILITIES = {
    "tools": {"listChanged": False},
    "prompts": {"listChanged": False},
    "resources": {"subscribe": False},
    "logging": {},
    "completions": {},
    "experimental": {"a": {}},
    "extensions": {"com.example/a": {}},
    "elicitation": {"applyDefaults": True},
    "tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}},
}
IDENTITY = {"name": "a", "version": "1", "title": "A", "description": "A.", "websiteUrl": "x", "icons": ICONS}
RESULT_META = {"progressToken": 1, META + "related-task": {"taskId": "a"}, META + "serverInfo": {"name": "a"}}
GREETING = {"capabilities": CAPABILITIES, "instructions": "Read.", "_meta": RESULT_META}
CACHING = {"resultType": "complete", "ttlMs": 1000, "cacheScope": "public"}


def paths_in(value, start=()):
    """The path to each member of a JSON value, at any depth."""
    if not isinstance(value, dict | list):
        return
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield (*start, key)
        yield from paths_in(member, (*start, key))


def _one_member_changed(rng, method, template, start=()):
    """Sets the template's member that holds a random path, so that nothing else is new, and then changes that path."""
    paths = list(paths_in(template))
    (path,) = rng.choices(paths, [1 / len(path) ** 2 for path in paths])
    return [(method, (*start, path[0]), template[path[0]]), (method, (*start, *path), rng.choice(VALUES))]


def handshake(rng):
    return _one_member_changed(rng, "initialize", GREETING | {"serverInfo": IDENTITY, "protocolVersion": "2025-11-25"})


def version(rng):
    versions = ["2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", "2025-01-07", "2026-07-28", "1.0"]
    return [("initialize", ("protocolVersion",), rng.choice(versions))]


def discover(rng):
    return _one_member_changed(rng, "server/discover", GREETING | CACHING | {"supportedVersions": ["2026-07-28"]})


def page(rng):
    if rng.random() < 0.2:
        return [
            ("tools/list", rng.choice([("tools",), ("tools", 1), ("nextCursor",)]), rng.choice([None, 1, {}, GONE]))
        ]
    return _one_member_changed(rng, "tools/list", CACHING | {"_meta": RESULT_META})


def tool(rng):
    return _one_member_changed(rng, "tools/list", TOOL, ("tools", 0))


PATTERN_PARTS = [*"ab-^$.|*+?()[]{}/ é", *r"\d \w \s \b \B \. \- \_ \/ \: \A \Z \1 \0 \x41 \cA \k<n> \u{1F600}".split()]
PATTERN_PARTS += (
    r"(?: (?= (?<! (?<n> (?P<n> (?i) (?> (a) [a-z] [z-a] [^a] [\w-.] [\w.-] [\-\b] [\_] {2} {2,} {,2}".split()
)
PATTERN_PARTS += (
    r"{3,1} {1,3} *? ++ \p{L} \p{Lu} \pL \u00e9 [\u0041-\x5a] [\ud83d\ude00-\ud83d\ude4f] [[:alpha:]]".split()
)
REFERENCES = "# #/ #/$defs/a #/$defs/a #/$defs/b #/$defs/gone #/definitions/a #/properties/key #/$defs/a%20b #a".split()
REFERENCES += ["#/components/schemas/Note", "other.json", "#/$defs/a/anyOf/0", "#/%24defs/a", "#/required/0"]
PLAIN_KEYWORDS = "type required enum const format minimum exclusiveMinimum maxLength uniqueItems nullable id".split()
PLAIN_KEYWORDS += ["title", "default", "examples", "$comment", "minContains", "dependentRequired", "$schema", "pattern"]
ONE_SCHEMA = "items additionalItems additionalProperties contains propertyNames not if then else".split()
ONE_SCHEMA += ["unevaluatedProperties", "contentSchema"]
SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "items", "prefixItems"]
SCHEMA_MAPS = ["properties", "properties", "patternProperties", "dependencies", "dependentSchemas", "definitions"]


def pattern(rng):
    return "".join(rng.choices(PATTERN_PARTS, k=rng.choice([1, 1, 2, 2, 3, 5])))


def _schema(rng, leaf, depth):
    if depth == 0 or rng.random() < 0.3:
        return leaf(rng)
    schema = {}
    for keyword in rng.sample(ONE_SCHEMA + SCHEMA_LISTS + SCHEMA_MAPS, rng.choice([1, 1, 2, 3])):
        members = [_schema(rng, leaf, depth - 1) for _ in range(rng.choice([1, 2]))]
        if keyword in SCHEMA_MAPS:
            schema[keyword] = dict(zip([rng.choice(["a", "(?i)a"]), "b"], members, strict=False))
        else:
            schema[keyword] = members if keyword in SCHEMA_LISTS else members[0]
    return schema


def _output_leaf(rng):
    leaves = [{}, True, {"type": "string"}, {"type": ["string", "null"]}, {"pattern": pattern(rng)}]
    leaves += [{"$ref": rng.choice(REFERENCES)}, {"type": rng.choice(["str", "null", "string"]), "nullable": False}]
    leaves += [{rng.choice(PLAIN_KEYWORDS + ONE_SCHEMA + SCHEMA_MAPS): rng.choice(VALUES[4:])}, rng.choice(VALUES[6:])]
    leaves += [{"$id": rng.choice(["#/properties/a", "https://schemas.example/a"]), "type": "string"}]
    return rng.choices(leaves, [2, 1, 4, 1, 2, 3, 1, 4, 1, 0.3])[0]


def output_schema(rng):
    definitions = {name: _schema(rng, _output_leaf, 1) for name in ("a", "b", "a b")}
    schema = {"type": "object", "properties": {"key": {"items": _schema(rng, _output_leaf, 2)}}, "$defs": definitions}
    if rng.random() < 0.1:
        schema["$id"] = "https://schemas.example/root"
    return [("tools/list", ("tools", 0, "outputSchema"), schema)]


def output_pattern(rng):
    return [("tools/list", ("tools", 0, "outputSchema", "properties", "text", "pattern"), pattern(rng))]


def _annotated_leaf(rng):
    kind = rng.choice(["string"] * 4 + ["integer", "boolean", "number", "object", ["string", "null"], None])
    return {"type": kind, "x-mcp-header": rng.choice(["A", "B", "C", "a", "region", "", "a b", "é", 1, None])}


def header_annotation(rng):
    return [("tools/list", ("tools", 0, "inputSchema", "properties", "key"), _schema(rng, _annotated_leaf, 1))]


def apply(edits, method, result):
    """A copy of a result with the edits for its method. An edit is a method, a path and a value."""
    result = deepcopy(result)
    for _, (*way, last), value in (edit for edit in edits if edit[0] == method):
        try:
            holder = result
            for key in way:
                holder = holder[key]
            if value == GONE:
                del holder[last]
            else:
                holder[last] = deepcopy(value)
        except (LookupError, TypeError):  # an earlier edit removed its place
            continue
    return result
