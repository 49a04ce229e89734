"""A fast path: results that every client accepts. Nearly all do fit, and then skip each client's own shapes.

So these types must be stricter than all of `result_shapes` together. msgspec checks them several times faster.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from checks.protocol.spec import META


class _Object(Struct):
    """Any object. Unlike a dict, it is not copied."""


class _Icon(Struct, rename="camel"):
    src: str
    mime_type: str = ""
    sizes: tuple[str, ...] = ()
    theme: Literal["light", "dark"] = "light"


class _Schema(Struct):
    type: Literal["object"]
    dialect: str = field(default="", name="$schema")
    properties: dict[str, _Object] | UnsetType = UNSET
    required: tuple[str, ...] = ()


class _Annotations(Struct, rename="camel"):
    title: str = ""
    read_only_hint: bool = False
    destructive_hint: bool = False
    idempotent_hint: bool = False
    open_world_hint: bool = False


class _Execution(Struct, rename="camel"):
    task_support: Literal["forbidden", "optional", "required"] = "forbidden"


class _Tool(Struct, rename="camel"):
    name: str
    input_schema: _Schema
    title: str = ""
    description: str = ""
    output_schema: _Schema | UnsetType = UNSET
    annotations: _Annotations | UnsetType = UNSET
    execution: _Execution | UnsetType = UNSET
    icons: tuple[_Icon, ...] = ()
    meta: _Object | UnsetType = field(default=UNSET, name="_meta")


class _ResultMeta(Struct, forbid_unknown_fields=True):
    server_info: Any = field(default=None, name=META + "serverInfo")


class LegacyPage(Struct, rename="camel"):
    tools: list[_Tool]
    next_cursor: str = ""
    meta: _ResultMeta | UnsetType = field(default=UNSET, name="_meta")


class ModernPage(LegacyPage, kw_only=True):
    result_type: Literal["complete"]
    ttl_ms: Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
    cache_scope: Literal["public", "private"]


class _Changing(Struct, rename="camel"):
    list_changed: bool = False
    subscribe: bool = False


class _Capabilities(Struct, forbid_unknown_fields=True):
    tools: _Changing | UnsetType = UNSET
    prompts: _Changing | UnsetType = UNSET
    resources: _Changing | UnsetType = UNSET
    logging: _Object | UnsetType = UNSET
    completions: _Object | UnsetType = UNSET
    experimental: dict[str, _Object] | UnsetType = UNSET
    extensions: dict[str, _Object] | UnsetType = UNSET


class _Identity(Struct, rename="camel"):
    name: str
    version: str
    title: str = ""
    description: str = ""
    website_url: str = ""
    icons: tuple[_Icon, ...] = ()


class InitializeResult(Struct, rename="camel"):
    protocol_version: str
    capabilities: _Capabilities
    server_info: _Identity
    instructions: str = ""
    meta: _ResultMeta | UnsetType = field(default=UNSET, name="_meta")


def fits(result: object, kind: type[Struct]) -> bool:
    try:
        msgspec.convert(result, kind)
    except (msgspec.ValidationError, UnicodeError):  # the second for half of a surrogate pair
        return False
    return True
