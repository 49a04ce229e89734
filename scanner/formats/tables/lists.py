"""What servers list: tools, prompts and resources."""

import json
from collections.abc import Iterator
from typing import Any

from checks.observation.facts import stored_text
from checks.observation.paged_list import PROMPTS, RESOURCES, TEMPLATES, ListKind
from checks.parse.jsontext import Json, as_list, as_object, as_text
from checks.tools.definition import Definition
from checks.tools.digests import digest_of, text_hash, tool_id
from checks.tools.outline import HINTS, structure_of
from checks.util.text import storable
from scanner.formats.table import (
    BLANK,
    COUNT,
    ENDPOINT_ID,
    FLAG,
    KEYED,
    TEXT,
    TEXTS,
    Column,
    Rows,
    null_unless_matching,
    visit_table,
)
from scanner.formats.table_inputs import GradedVisit

PLAIN_TOOL_NAME = "[A-Za-z0-9_.-]{1,128}"
_PLAIN_NAME = null_unless_matching("name", PLAIN_TOOL_NAME)
_HINTS = dict(zip(("read_only_hint", "destructive_hint", "idempotent_hint", "open_world_hint"), HINTS, strict=True))
_sorted_json = json.JSONEncoder(sort_keys=True).encode


@visit_table(
    "a tool",
    ("endpoint_id", "position"),
    ENDPOINT_ID,
    Column("position", COUNT, "Its index in the list, from 0", public=True),
    Column("name", TEXT, "Its name, as the server gives it", public=_PLAIN_NAME, anonymous=BLANK),
    Column("description_length", COUNT, "The length of its description in characters; 0 if it has none", public=True),
    Column("has_annotations", FLAG, "Whether it has any annotation", public=True),
    Column("read_only_hint", FLAG, "Its `readOnlyHint` annotation; null if it is absent", public=True),
    Column("destructive_hint", FLAG, "Its `destructiveHint` annotation; null if it is absent", public=True),
    Column("idempotent_hint", FLAG, "Its `idempotentHint` annotation; null if it is absent", public=True),
    Column("open_world_hint", FLAG, "Its `openWorldHint` annotation; null if it is absent", public=True),
    Column(
        "schema_dialect",
        TEXT,
        "The dialect of its input schema: `2020-12` (the default), `2019-09`, "
        "`draft-07`, `draft-06`, `draft-04` or `unknown`",
        public=True,
    ),
    Column(
        "schema_hash",
        TEXT,
        "The start of the SHA-256 of its input schema, with sorted keys",
        public=True,
        anonymous=KEYED,
    ),
    Column("schema_bytes", COUNT, "The size of its input schema as compact JSON", public=True),
    Column("parameter_count", COUNT, "How many top-level properties its input schema has", public=True),
    Column("has_output_schema", FLAG, "Whether it has an output schema", public=True),
    Column(
        "schemas_valid",
        FLAG,
        "Whether its schemas are valid in their dialects; null if that cannot be told",
        public=True,
    ),
    Column(
        "definition_hash",
        TEXT,
        "The start of the SHA-256 of the whole tool, with sorted keys",
        public=True,
        anonymous=KEYED,
    ),
    Column("description_hash", TEXT, "A hash of its description; null if it has none", public=True, anonymous=KEYED),
    Column(
        "output_schema_hash", TEXT, "A hash of its output schema; null if it has none", public=True, anonymous=KEYED
    ),
    Column("definition_bytes", COUNT, "The size of the whole tool as compact JSON in UTF-8", public=True),
    Column("tool_id", TEXT, "A hash of its name, the same on any server and in any scan", public=True, anonymous=KEYED),
    Column("schema_keywords", TEXTS, "The standard JSON Schema keywords in its input schema, sorted", public=True),
    Column(
        "schema_depth",
        COUNT,
        "How deep its input schema is: 1 with no subschema, 2 with plain parameters. No `$ref` is followed",
        public=True,
    ),
    public=True,
)
def tools(graded: GradedVisit) -> Rows:
    for position, tool in enumerate(graded.tools):
        yield {**tool.once(_tool_row), "position": position}


def _tool_row(tool: Definition) -> dict[str, Any]:
    schema = tool.input
    output = tool.output
    description = as_text(tool.document.get("description"))
    structure = tool.once(structure_of)
    row: dict[str, Any] = {
        "name": stored_text(tool.document.get("name")),
        "description_length": len(description or ""),
        "has_annotations": bool(tool.annotations),
        "schema_dialect": schema.dialect if schema else None,
        "schema_hash": text_hash(schema.text) if schema else None,
        "schema_bytes": len(schema.text) if schema else None,
        "parameter_count": len(as_object(schema.document.get("properties"))) if schema else None,
        "has_output_schema": output is not None,
        "schemas_valid": _schemas_valid(tool),
        "definition_hash": tool.digest.hash,
        "description_hash": text_hash(description) if description else None,
        "output_schema_hash": text_hash(output.text) if output else None,
        "definition_bytes": tool.digest.size,
        "tool_id": tool_id(tool.document.get("name")),
        "schema_keywords": structure.keywords,
        "schema_depth": structure.depth,
    }
    if hints := tool.annotations:
        row |= {column: hints[key] for column, key in _HINTS.items() if isinstance(hints.get(key), bool)}
    return row


def _schemas_valid(tool: Definition) -> bool | None:
    """Whether all of a tool's schemas are valid. None if it has none, or if that cannot be told."""
    validity = [schema.is_valid for schema in tool.schemas]
    if False in validity:
        return False
    if not validity or None in validity:
        return None
    return True


@visit_table(
    "a distinct tool definition",
    ("definition_hash",),
    Column("definition_hash", TEXT, "As in `tools`, which it joins"),
    Column("name", TEXT, "Its name, as the server gives it"),
    Column("title", TEXT, "Its title, as the server gives it"),
    Column("description", TEXT, "Its description, as the server gives it"),
    Column("input_schema", TEXT, "Its input schema as JSON, with sorted keys"),
    Column("output_schema", TEXT, "Its output schema as JSON, with sorted keys"),
    Column("annotations", TEXT, "Its annotations as JSON, with sorted keys"),
)
def tool_texts(graded: GradedVisit) -> Rows:
    return [tool.once(_text_row) for tool in graded.tools]


def _text_row(tool: Definition) -> dict[str, Any]:
    row: dict[str, Any] = {
        "definition_hash": tool.digest.hash,
        "input_schema": tool.input.text if tool.input else None,
        "output_schema": tool.output.text if tool.output else None,
        "annotations": _sorted_json(tool.annotations) if tool.annotations else None,
    }
    for key in ("name", "title", "description"):
        if isinstance(text := tool.document.get(key), str):
            row[key] = storable(text)
    return row


@visit_table(
    "a prompt",
    ("endpoint_id", "position"),
    ENDPOINT_ID,
    Column("position", COUNT, "Its index in the list, from 0"),
    Column("name", TEXT, "Its name, as the server gives it"),
    Column("description_length", COUNT, "The length of its description in characters; 0 if it has none"),
    Column("argument_count", COUNT, "How many arguments it declares"),
    Column("definition_hash", TEXT, "As in `tools`"),
    Column("definition_bytes", COUNT, "As in `tools`"),
)
def prompts(graded: GradedVisit) -> Rows:
    for prompt, row in _items(graded, PROMPTS):
        yield row | {"argument_count": len(as_list(prompt.get("arguments")))}


@visit_table(
    "a resource or a resource template. Its name can be somebody's personal data",
    ("endpoint_id", "position"),
    ENDPOINT_ID,
    Column("position", COUNT, "Its index, from 0; templates follow the resources"),
    Column("name", TEXT, "Its name, as the server gives it"),
    Column("description_length", COUNT, "The length of its description in characters; 0 if it has none"),
    Column("uri", TEXT, "Its URI or URI template, without any query"),
    Column("is_template", FLAG, "Whether it is a template; a scan asks only modern servers for those"),
    Column("mime_type", TEXT, "Its MIME type, as the server gives it"),
    Column("definition_hash", TEXT, "As in `tools`"),
    Column("definition_bytes", COUNT, "As in `tools`"),
)
def resources(graded: GradedVisit) -> Rows:
    for resource, row in _items(graded, RESOURCES, TEMPLATES):
        yield row | {
            "uri": stored_text(resource.get("uri", resource.get("uriTemplate")), graded.scrub),
            "is_template": row["position"] >= len(graded.seen.listings[RESOURCES].objects),
            "mime_type": stored_text(resource.get("mimeType")),
        }


def _items(graded: GradedVisit, *kinds: ListKind) -> Iterator[tuple[Json, dict[str, Any]]]:
    """Each item of an open server's lists, with the columns that prompts and resources share."""
    if not graded.seen.is_open:
        return
    items = (item for kind in kinds for _, item in graded.seen.listings[kind].objects)
    for position, item in enumerate(items):
        digest = digest_of(item)
        row = {
            "position": position,
            "name": stored_text(item.get("name"), graded.scrub),
            "description_length": len(as_text(item.get("description")) or ""),
            "definition_hash": digest.hash,
            "definition_bytes": digest.size,
        }
        yield item, row
