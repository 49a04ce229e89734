"""What each SDK's zod schemas or pydantic models demand of a result. Fields that it does not look at are left out."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from checks.parse.jsontext import is_integer
from checks.protocol.message_shapes import ANYTHING, FLAG, ID, OBJECT, TEXT, TEXTS
from checks.protocol.shape_language import Each, Either, Leaf, Record, Shape, one_of
from checks.protocol.spec import META

Fields = Mapping[str, Shape]


@dataclass(frozen=True)
class ResultShapes:
    """The shapes that one SDK accepts in one era."""

    greeting: Shape  # the result of `initialize` or of `server/discover`
    page: Shape  # of tools, without looking into them
    tool: Shape


_NULL = Leaf("null", lambda value: value is None)
_OBJECT_OR_ARRAY = Leaf("an object", lambda value: isinstance(value, dict | list))  # JavaScript's typeof
_MILLISECONDS = Leaf("an integer of 0 or more", lambda value: is_integer(value) and 0 <= value < 2**53)
_SCOPE = one_of("public", "private")
_OBJECT_ROOT = {"type!": one_of("object")}
_DIALECT = {"$schema": TEXT}
_THEME = {"theme": one_of("light", "dark")}
_TOOLS = {"tools!": Each(OBJECT), "nextCursor": TEXT}

_FLAG_WORDS = frozenset("0 1 f t n y no yes off on false true".split())
_WHOLE_NUMBER = re.compile(r"\s*\+?[0-9]+(?:_[0-9]+)*(?:\.0+)?\s*")


def _is_lax_flag(value: Any) -> bool:
    return value.lower() in _FLAG_WORDS if isinstance(value, str) else value in (0, 1)


def _is_lax_milliseconds(value: Any) -> bool:
    """Whether the Python SDK takes this for a `ttlMs`. It makes 0 of a negative number before pydantic sees it."""
    if isinstance(value, str):
        return _WHOLE_NUMBER.fullmatch(value) is not None
    if isinstance(value, float):
        return value < 0 or (value.is_integer() and value < 2**63)
    return isinstance(value, int)


_LAX_FLAG = Leaf("a boolean", _is_lax_flag)
_LAX_MILLISECONDS = Leaf("an integer of 0 or more", _is_lax_milliseconds)


def _nullable_record(fields: Fields) -> Record:
    """An object whose optional fields may be null."""
    return Record(
        {
            key: shape if key.endswith("!") else Either(shape, _NULL, lambda value: value is not None)
            for key, shape in fields.items()
        }
    )


@dataclass(frozen=True)
class _Library:
    """Builds the parts that SDKs share, as one validation library reads them."""

    record: Callable[[Fields], Record]
    flag: Shape

    def icons(self, more: Fields = _THEME) -> Fields:
        return {"icons": Each(self.record({"src!": TEXT, "mimeType": TEXT, "sizes": TEXTS, **more}))}

    def capabilities(self, settings: Shape, more: Fields) -> Record:
        """`settings` is the shape of a capability that has no fields of its own."""
        changing = {"listChanged": self.flag}
        return self.record(
            {
                "tools": self.record(changing),
                "prompts": self.record(changing),
                "resources": self.record({**changing, "subscribe": self.flag}),
                "logging": settings,
                "completions": settings,
                "experimental": Each(settings, keyed=True),
                **more,
            }
        )

    def tasks(self, settings: Shape) -> Fields:
        requests = self.record({"tools": self.record({"call": settings})})
        return {"tasks": self.record({"list": settings, "cancel": settings, "requests": requests})}

    def handshake(self, capabilities: Shape, identity: Fields, meta: Shape = OBJECT) -> Record:
        server_info = self.record({"name!": TEXT, "version!": TEXT, "title": TEXT, **identity})
        greeting = {"capabilities!": capabilities, "instructions": TEXT, "_meta": meta}
        return self.record({"protocolVersion!": TEXT, "serverInfo!": server_info, **greeting})

    def schema(self, property_: Shape, more: Fields | None = None) -> Record:
        members = {"properties": Each(property_, keyed=True), "required": TEXTS}
        return self.record({**_OBJECT_ROOT, **members, **(more or {})})

    def execution(self) -> Fields:
        return {"execution": self.record({"taskSupport": one_of("forbidden", "optional", "required")})}

    def tool(self, input_schema: Shape, output_schema: Shape, more: Fields) -> Record:
        hints = dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), self.flag)
        described = {"name!": TEXT, "title": TEXT, "description": TEXT, "_meta": OBJECT}
        annotations = self.record({"title": TEXT, **hints})
        return self.record(
            {
                **described,
                "inputSchema!": input_schema,
                "outputSchema": output_schema,
                "annotations": annotations,
                **more,
            }
        )


_zod = _Library(Record, FLAG)
_pydantic = _Library(_nullable_record, _LAX_FLAG)

_EXTENSIONS = {"extensions": Each(OBJECT, keyed=True)}
_ABOUT = {"description": TEXT, "websiteUrl": TEXT}
_TASK_META = Record({"progressToken": ID, META + "related-task": Record({"taskId!": TEXT})})


def _typescript(settings: Shape, schema: Shape) -> ResultShapes:
    more = {**_zod.tasks(settings), "extensions": Each(settings, keyed=True)}
    return ResultShapes(
        _zod.handshake(_zod.capabilities(settings, more), {**_ABOUT, **_zod.icons()}, _TASK_META),
        Record({**_TOOLS, "_meta": _TASK_META}),
        _zod.tool(schema, schema, {**_zod.icons(), **_zod.execution()}),
    )


TYPESCRIPT_1 = _typescript(_OBJECT_OR_ARRAY, _zod.schema(_OBJECT_OR_ARRAY))
TYPESCRIPT_2 = _typescript(OBJECT, _zod.schema(ANYTHING))
TYPESCRIPT_2_MODERN = ResultShapes(
    Record(
        {"supportedVersions!": TEXTS, "capabilities!": _zod.capabilities(OBJECT, _EXTENSIONS), "instructions": TEXT}
    ),
    Record({"resultType!": one_of("complete"), "ttlMs!": _MILLISECONDS, "cacheScope!": _SCOPE, **_TOOLS}),
    _zod.tool(Record({**_OBJECT_ROOT, **_DIALECT}), Record(_DIALECT), _zod.icons()),
)

AI_SDK_1 = ResultShapes(
    _zod.handshake(
        _zod.capabilities(OBJECT, {"experimental": OBJECT, "elicitation": Record({"applyDefaults": FLAG})}), {}
    ),
    Record(_TOOLS),
    _zod.tool(Record({**_OBJECT_ROOT, "properties": OBJECT}), OBJECT, {}),
)

_PYTHON_PAGE = _nullable_record({**_TOOLS, "_meta": OBJECT})
PYTHON_1 = ResultShapes(
    _pydantic.handshake(
        _pydantic.capabilities(OBJECT, _pydantic.tasks(OBJECT)), {"websiteUrl": TEXT, **_pydantic.icons({})}
    ),
    _PYTHON_PAGE,
    _pydantic.tool(OBJECT, OBJECT, {**_pydantic.icons({}), **_pydantic.execution()}),
)

_PYTHON_2_CAPABILITIES = _pydantic.capabilities(OBJECT, {**_pydantic.tasks(OBJECT), **_EXTENSIONS})
_PYTHON_2_SCHEMA = _pydantic.schema(Either(OBJECT, _LAX_FLAG, lambda _: True), _DIALECT)
_PYTHON_2_EXTRAS = {**_pydantic.icons(), **_pydantic.execution()}
_OBJECT_OR_NULL = Either(OBJECT, _NULL, lambda _: True)
_TEXT_OR_NULL = Either(TEXT, _NULL, lambda _: True)
PYTHON_2 = ResultShapes(
    _pydantic.handshake(_PYTHON_2_CAPABILITIES, {**_ABOUT, **_pydantic.icons()}),
    _PYTHON_PAGE,
    _pydantic.tool(_PYTHON_2_SCHEMA, _PYTHON_2_SCHEMA, _PYTHON_2_EXTRAS),
)
PYTHON_2_MODERN = ResultShapes(
    Record(
        {
            "supportedVersions!": TEXTS,
            "capabilities!": _PYTHON_2_CAPABILITIES,
            "resultType": TEXT,
            "ttlMs": _LAX_MILLISECONDS,
            "cacheScope": _SCOPE,
            "instructions": _TEXT_OR_NULL,
            "_meta": _OBJECT_OR_NULL,
        }
    ),
    _nullable_record(
        {"resultType!": TEXT, "ttlMs!": _LAX_MILLISECONDS, "cacheScope!": _SCOPE, **_TOOLS, "_meta": OBJECT}
    ),
    _pydantic.tool(_nullable_record({**_OBJECT_ROOT, **_DIALECT}), _nullable_record(_DIALECT), _PYTHON_2_EXTRAS),
)
