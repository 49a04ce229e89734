"""Tool definitions and their schemas."""

import re
from collections.abc import Callable, Iterable, Iterator

from checks.judging.rule import MUST, PRACTICE, SHOULD, STREAMABLE, Doubt, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.paged_list import TOOLS
from checks.parse.json_pointer import resolve_fragment
from checks.parse.jsontext import Json, as_list, as_object, is_integer
from checks.plan.probes import HEADER_TOKEN
from checks.protocol.message_shapes import TOOL
from checks.protocol.revisions import NEWEST, R2025_06, R2025_11, R2026_07
from checks.protocol.shape_language import Mismatch, find_mismatch
from checks.rules.expect import expect_page_shapes, expect_whole_list, has_list
from checks.tools.definition import DEFAULT_DIALECT, Definition, Schema, Tool
from checks.util.text import quote

MAX_ALTERNATIVES = 64  # of one property's type
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_SECRET = re.compile(r"passw|secret|api[_-]?key|credential|private[_-]?key|(?<!page)(?<!page[_-])token$", re.I)
_SAYS_SOMETHING = ("properties", "items", "$ref", "anyOf", "oneOf", "allOf", "patternProperties", "enum")
_INHERITS = frozenset({"allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"})
_LISTS_TOOLS = has_list(TOOLS)


def _has_tools(seen: Observation) -> bool:
    return bool(seen.tools) or (seen.listings[TOOLS].first is None and seen.declares("tools"))


def _mirrors_headers(seen: Observation) -> bool:
    return any(tool.shared.mentions_headers for tool in seen.tools)


def _each_tool(seen: Observation, faults: Callable[[Tool], Iterable[str]]) -> Notes:
    """A problem for each fault that `faults` finds in a tool of the list."""
    yield from expect_whole_list(seen.listings[TOOLS])
    first = None  # only the first is reported, and the others are counted
    for tool in seen.tools:
        for fault in faults(tool):
            if first is None:
                first = Problem(tool.page, f"{tool.label} {fault}")
            yield first


def _shape_mismatch(tool: Definition, revision: str) -> Mismatch | None:
    return find_mismatch(tool.document, TOOL, revision)


@rule(
    "tools.shape",
    MUST,
    when=_LISTS_TOOLS,
    probes=["tools"],
    spec="schema#tool",
    fix="Return tools as an array of objects with a string name; leave optional fields out in place of null.",
    public=True,
)
def tools_are_well_typed(seen: Observation) -> Notes:
    """The list and each tool have the right types."""
    yield from expect_whole_list(seen.listings[TOOLS])
    yield from expect_page_shapes(seen, seen.listings[TOOLS])
    for tool in seen.tools:
        if mismatch := tool.shared.once(_shape_mismatch, seen.revision or NEWEST):
            yield Problem(tool.page, f"{tool.label}: {mismatch}")


@rule(
    "tools.input-schema",
    MUST,
    when=_has_tools,
    probes=["tools"],
    spec="schema#tool",
    fix='Give every tool an inputSchema with "type": "object", also one that takes no arguments.',
    public=True,
)
def input_schemas_are_objects(seen: Observation) -> Notes:
    """Each tool has an `inputSchema` whose root type is object."""

    def faults(tool: Tool) -> Iterator[str]:
        if tool.input is None or tool.input.document.get("type") != "object":
            yield "has no inputSchema of type object"

    yield from _each_tool(seen, faults)


@rule(
    "tools.schemas-valid",
    MUST,
    since=R2025_11,
    earlier=PRACTICE,
    when=_has_tools,
    probes=["tools"],
    spec="base#schema-validation",
    fix="Mend the schema, or declare the dialect that it is written in with $schema.",
    public=True,
)
def schemas_are_valid(seen: Observation) -> Notes:
    """Input and output schemas are valid in their declared dialect, or in 2020-12."""
    yield from expect_whole_list(seen.listings[TOOLS])
    explained = False
    for tool in seen.tools:
        for schema in tool.schemas:
            if schema.is_valid is None:
                yield Doubt(tool.page, f"the {schema.role} of {tool.label} is too large or in an unknown dialect")
            elif not schema.is_valid:
                why = "" if explained else schema.explain()  # only the first is reported
                explained = True
                yield Problem(tool.page, f"the {schema.role} of {tool.label} is not valid {schema.dialect}: {why}")


@rule(
    "tools.dialect-2020-12",
    SHOULD,
    since=R2025_11,
    when=_has_tools,
    probes=["tools"],
    spec="base#schema-dialect",
    fix="Generate JSON Schema 2020-12, which every client must support.",
    public=True,
)
def dialect_is_recommended(seen: Observation) -> Notes:
    """Schemas use the recommended dialect, 2020-12."""

    def faults(tool: Tool) -> Iterator[str]:
        for schema in tool.schemas:
            if schema.dialect != DEFAULT_DIALECT:
                yield f"has an {schema.role} in {schema.dialect}"

    yield from _each_tool(seen, faults)


def _dangling_references(schema: Schema) -> Iterator[str]:
    """Each `$ref` of a schema that leads to nothing within it."""
    nodes = [node for node, _ in schema.nodes()]
    if any(isinstance(node.get("$id"), str) for node in nodes[1:]):
        return  # embedded resources move the base of a reference
    anchors = {f"#{node['$anchor']}" for node in nodes if "$anchor" in node}
    base = str(schema.document.get("$id", "")).rstrip("#")
    for reference in (node.get("$ref") for node in nodes):
        if isinstance(reference, str):
            local = reference.removeprefix(base) or "#"
            if local == "#" or local.startswith("#/"):
                resolves = resolve_fragment(schema.document, local) is not None
            else:
                resolves = local in anchors
            if not resolves:
                yield reference


def _undefined_parts(tool: Definition) -> list[str]:
    """The references in a tool's schemas that do not resolve, and the required names that are not defined."""
    faults = []
    for schema in tool.schemas:
        root = schema.document
        if '"$ref"' in schema.text:
            for reference in _dangling_references(schema):
                faults.append(f"has a $ref that does not resolve locally: {quote(reference)}")
        if "required" in root and _INHERITS.isdisjoint(root):
            defined = as_object(root.get("properties"))
            for name in as_list(root["required"]):
                if isinstance(name, str) and name not in defined:
                    faults.append(f"requires {quote(name)}, which it does not define")
    return faults


@rule(
    "tools.schema-usable",
    PRACTICE,
    when=_has_tools,
    probes=["tools"],
    spec="base#ref-resolution",
    fix="Keep every $ref inside the schema, and define each property that is required.",
    public=True,
)
def schemas_stand_alone(seen: Observation) -> Notes:
    """Each `$ref` resolves locally, and `required` names properties that are defined."""
    yield from _each_tool(seen, lambda tool: tool.shared.once(_undefined_parts))


@rule(
    "tools.name-format",
    SHOULD,
    since=R2025_11,
    when=_has_tools,
    probes=["tools"],
    spec="server/tools#tool-names",
    fix="Name tools with 1 to 128 ASCII letters, digits, _, - or dots.",
    public=True,
)
def names_are_plain(seen: Observation) -> Notes:
    """Tool names are 1 to 128 letters, digits, `_`, `-` or `.`."""

    def faults(tool: Tool) -> Iterator[str]:
        if isinstance(tool.name, str) and not _NAME.fullmatch(tool.name):
            yield "has other characters in its name, or the wrong length"

    yield from _each_tool(seen, faults)


@rule(
    "tools.name-unique",
    SHOULD,
    since=R2025_11,
    when=_has_tools,
    probes=["tools"],
    spec="server/tools#tool-names",
    fix="Give each tool its own name.",
    public=True,
)
def names_are_unique(seen: Observation) -> Notes:
    """No tool name repeats."""
    uses: dict[str, int] = {}

    def faults(tool: Tool) -> Iterator[str]:
        if isinstance(tool.name, str):
            uses[tool.name] = uses.get(tool.name, 0) + 1
            if uses[tool.name] == 2:
                yield "is listed more than once"

    yield from _each_tool(seen, faults)


@rule(
    "tools.described",
    PRACTICE,
    when=_has_tools,
    probes=["tools"],
    spec="server/tools#tool",
    fix="Say in each tool's description what it does and when to use it.",
    public=True,
)
def tools_are_described(seen: Observation) -> Notes:
    """Each tool has a description."""

    def faults(tool: Tool) -> Iterator[str]:
        if not str(tool.definition.get("description") or "").strip():
            yield "has no description"

    yield from _each_tool(seen, faults)


@rule(
    "tools.output-schema",
    PRACTICE,
    since=R2025_06,
    when=_has_tools,
    probes=["tools"],
    spec="server/tools#output-schema",
    fix="Describe each tool's structured result in an outputSchema.",
    public=True,
)
def outputs_are_described(seen: Observation) -> Notes:
    """Each tool has an `outputSchema` that says something."""

    def faults(tool: Tool) -> Iterator[str]:
        output = tool.shared.output.document if tool.shared.output else None
        if not output:
            yield "has no outputSchema"
            return
        typed = output.get("type") not in (None, "object") or isinstance(output.get("additionalProperties"), dict)
        if not (typed or any(map(output.get, _SAYS_SOMETHING))):
            yield "has an outputSchema that allows anything"

    yield from _each_tool(seen, faults)


def _header_annotations(tool: Tool) -> list[tuple[Json, bool]]:
    """Each subschema with an `x-mcp-header`, and whether `properties` alone leads to it."""
    if tool.input is None or not tool.shared.mentions_headers:
        return []
    return [(node, direct) for node, direct in tool.input.nodes() if "x-mcp-header" in node]


def _allows_no_primitive(document: Json, start: Json) -> bool:
    """Whether a property is declared as a number, object or array, also through composition or a local `$ref`."""
    waiting = [start]
    visited: set[int] = set()
    while waiting and len(visited) < MAX_ALTERNATIVES:
        node = waiting.pop()
        visited.add(id(node))
        if "type" in node:  # whatever else the node says can only narrow it
            if any(kind in ("number", "object", "array") for kind in as_list(node["type"]) or [node["type"]]):
                return True
            continue
        values = [*as_list(node.get("enum")), node.get("const")]
        if any(isinstance(v, dict | list) or (isinstance(v, float) and not is_integer(v)) for v in values):
            return True
        parts = [part for keyword in ("anyOf", "oneOf", "allOf") for part in as_list(node.get(keyword))]
        if str(node.get("$ref")).startswith("#/"):
            parts.append(resolve_fragment(document, node["$ref"]))
        waiting += [part for part in parts[:MAX_ALTERNATIVES] if isinstance(part, dict) and id(part) not in visited]
    return False


@rule(
    "tools.header-annotation",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    when=_mirrors_headers,
    probes=["tools"],
    spec="server/tools#x-mcp-header",
    fix="Put x-mcp-header only on string, integer or boolean properties reached through properties, "
    "with a unique token.",
    public=True,
)
def header_annotations_are_valid(seen: Observation) -> Notes:
    """`x-mcp-header` is a unique token, on a primitive that `properties` alone leads to."""

    def faults(tool: Tool) -> Iterator[str]:
        taken = set()
        for node, direct in _header_annotations(tool):
            header = node["x-mcp-header"]
            if not (isinstance(header, str) and HEADER_TOKEN.fullmatch(header)) or header.lower() in taken:
                yield f"has the x-mcp-header {quote(header)}, which is no token or repeats"
            elif not direct or _allows_no_primitive(tool.definition["inputSchema"], node):
                yield f"has the x-mcp-header {quote(header)} where none is allowed"
            taken.add(str(header).lower())

    yield from _each_tool(seen, faults)


@rule(
    "tools.header-not-secret",
    SHOULD,
    since=R2026_07,
    transports=STREAMABLE,
    when=_mirrors_headers,
    probes=["tools"],
    spec="server/tools#x-mcp-header",
    fix="Remove x-mcp-header from secrets: proxies log headers.",
    public=True,
)
def secrets_stay_out_of_headers(seen: Observation) -> Notes:
    """No argument that is named like a secret is mirrored into a header."""

    def faults(tool: Tool) -> Iterator[str]:
        if tool.input is None or not _header_annotations(tool):
            return
        for node, _ in tool.input.nodes():
            for name, value in as_object(node.get("properties")).items():
                header = as_object(value).get("x-mcp-header")
                if header and (_SECRET.search(name) or _SECRET.search(str(header))):
                    yield f"mirrors {quote(name)} into a header"

    yield from _each_tool(seen, faults)
