"""A tool definition, and whether its schemas are valid in their own dialects."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from checks.limits import MAX_EXPLAINED_SCHEMA_BYTES, MAX_SCHEMA_BYTES
from checks.observation.transcript import Exchange
from checks.parse.jsontext import Json, as_object
from checks.tools.digests import Digest, bytes_hash, canonical, fingerprint, in_ascii
from checks.util.cached import cached_property
from checks.util.memo import Memo
from checks.util.text import quote, shorten

if TYPE_CHECKING:
    import jsonschema.protocols
    import jsonschema_rs

DEFAULT_DIALECT = "2020-12"
UNKNOWN_DIALECT = "unknown"
_META_SCHEMAS = {
    "2020-12": "https://json-schema.org/draft/2020-12/schema",
    "2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft-07": "http://json-schema.org/draft-07/schema#",
    "draft-06": "http://json-schema.org/draft-06/schema#",
    "draft-04": "http://json-schema.org/draft-04/schema#",
}
_DIALECTS = {uri.partition("://")[2].rstrip("#"): name for name, uri in _META_SCHEMAS.items()}
_SCHEMA_MAPS = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"})
_PLAIN_DATA = frozenset({"const", "enum", "default", "examples", "example"})
_HUGE_DIGITS = 15
_HUGE = b"0" * _HUGE_DIGITS
_ZEROED = bytes.maketrans(b"123456789", b"000000000")  # finds a run of digits far sooner than a regular expression

Result = TypeVar("Result")


class Schema:
    """A tool's `inputSchema` or `outputSchema`, as `role` says. `within` is the tool's fingerprint, if it is known."""

    def __init__(self, role: str, document: Json, within: bytes | None) -> None:
        self.role = role
        self.document = document
        self.text = in_ascii(canonical(document, within))
        declared = document.get("$schema")
        self.dialect = DEFAULT_DIALECT
        if isinstance(declared, str):
            self.dialect = _DIALECTS.get(declared.partition("://")[2].rstrip("#"), UNKNOWN_DIALECT)

    @property
    def _finite(self) -> Any:
        """The document with its infinite and huge numbers replaced by moderate ones, for the validators.

        Python reads a valid number such as 1e400 as infinity, which validators take for null. A list of huge integers
        takes them minutes. A meta-schema asks only for a number's sign, and whether two are equal.
        """
        if "Infinity" not in self.text and _HUGE not in self.text.encode().translate(_ZEROED):
            return self.document
        stand_ins: dict[str, int] = {}

        def moderate(digits: str) -> int:
            if len(digits) < _HUGE_DIGITS:
                return int(digits)
            magnitude: int = 10**_HUGE_DIGITS + len(stand_ins)
            return stand_ins.setdefault(digits, -magnitude if digits[0] == "-" else magnitude)

        return json.loads(
            self.text, parse_int=moderate, parse_constant=lambda name: math.copysign(sys.float_info.max, float(name))
        )

    @cached_property
    def is_valid(self) -> bool | None:
        """Whether it fits its dialect's meta-schema, or None if that cannot be told.

        None of its `$ref`s is followed.
        """
        if self.dialect == UNKNOWN_DIALECT or len(self.text) > MAX_SCHEMA_BYTES:
            return None
        try:
            return _meta_validator(self.dialect).is_valid(self._finite)
        except ValueError:  # a lone surrogate, which Rust cannot hold
            return not self._first_error if len(self.text) <= MAX_EXPLAINED_SCHEMA_BYTES else None

    def explain(self) -> str:
        """Why the schema is not valid."""
        return self._first_error or "its meta-schema refuses it"

    @cached_property
    def _first_error(self) -> str:
        if len(self.text) > MAX_EXPLAINED_SCHEMA_BYTES:
            return "it is too large to say where"
        try:
            errors = _explainer(self.dialect).iter_errors(self._finite)  # in an order that differs between processes
            error = min(errors, key=lambda each: (each.json_path, each.message), default=None)
        except RecursionError:
            return "it is too deep to say where"
        return f"{shorten(error.message, 160)} at {shorten(error.json_path, 120)}" if error else ""

    def nodes(self) -> Iterator[tuple[Json, bool]]:
        """Every subschema, and whether `properties` alone leads to it from the root."""
        stack: list[tuple[Any, bool]] = [(self.document, False)]
        while stack:
            node, direct = stack.pop()
            if isinstance(node, list):
                stack += [(item, False) for item in node]
            elif isinstance(node, dict):
                yield node, direct
                for key, value in node.items():
                    if key in _SCHEMA_MAPS:
                        reached = key == "properties" and (direct or node is self.document)
                        stack += [(child, reached) for child in as_object(value).values()]
                    elif key not in _PLAIN_DATA:
                        stack.append((value, False))


@cache
def _meta_validator(dialect: str) -> "jsonschema_rs.Validator":
    """The fast validator of a dialect. Formats stay off: they would fail patterns that only ECMAScript compiles."""
    import jsonschema_rs

    def refuse(uri: str) -> NoReturn:
        raise LookupError(uri)

    uri = _META_SCHEMAS[dialect]
    return jsonschema_rs.validator_for({"$schema": uri, "$ref": uri}, validate_formats=False, retriever=refuse)


@cache
def _explainer(dialect: str) -> "jsonschema.protocols.Validator":
    """The slower validator of a dialect, whose messages say more clearly what is wrong."""
    import jsonschema  # slow to load, and most scans' schemas are valid

    validator = jsonschema.validators.validator_for({"$schema": _META_SCHEMAS[dialect]})
    return validator(validator.META_SCHEMA, format_checker=None)


class Definition:
    """What follows from a tool's JSON alone, so that every endpoint which lists that tool can share it."""

    def __init__(self, document: Json, key: bytes | None = None) -> None:
        text = canonical(document, key)
        self.document = document
        self.digest = Digest(bytes_hash(text), len(text))
        self.annotations = as_object(document.get("annotations"))
        input_schema = document.get("inputSchema")
        output_schema = document.get("outputSchema")
        self.input = Schema("inputSchema", input_schema, key) if isinstance(input_schema, dict) else None
        self.output = Schema("outputSchema", output_schema, key) if isinstance(output_schema, dict) else None
        self.schemas = list(filter(None, (self.input, self.output)))
        self.mentions_headers = self.input is not None and "x-mcp-header" in self.input.text
        self._results: dict[tuple[object, ...], Any] = {}

    def once(self, work: Callable[..., Result], *arguments: str) -> Result:
        """Return `work(self, *arguments)`, computed only the first time.

        `work` must read nothing else. Its result is shared between endpoints, so nobody may change it.
        """
        key = (work, arguments)
        if key not in self._results:
            self._results[key] = work(self, *arguments)
        result: Result = self._results[key]
        return result


def shared_definition(memo: Memo[Definition], document: Json) -> Definition:
    """The memo's definition of this tool, or else a new one."""
    if (key := fingerprint(document)) is None:
        return Definition(document)
    return memo.get(key) or memo.offer(key, Definition(document, key))


class Tool:
    """A listed tool. `definition` is its JSON, `shared` what follows from that, and `page` the reply that listed it."""

    def __init__(self, page: Exchange, shared: Definition) -> None:
        self.page = page
        self.shared = shared
        self.definition = shared.document
        self.annotations = shared.annotations
        self.name: Any = shared.document.get("name")
        self.input = shared.input
        self.schemas = shared.schemas

    @property
    def label(self) -> str:
        return f"tool {quote(self.name)}"
