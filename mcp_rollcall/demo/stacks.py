"""The marks that SDKs and frameworks leave, copied so that `checks.traits` recognises the demo's servers."""

from collections.abc import Callable
from dataclasses import dataclass

from checks.parse.jsontext import Json


def _no_mark(tool: Json) -> None:
    pass


def _python_mark(tool: Json) -> None:
    tool["inputSchema"]["title"] = f"{tool['name']}Arguments"


def _fastmcp_mark(tool: Json) -> None:
    tool.setdefault("_meta", {})["fastmcp"] = {"tags": []}


def _fastapi_mcp_mark(tool: Json) -> None:
    _python_mark(tool)
    tool["description"] += "\n\n### Responses:\n\n**200**: Successful Response"


def _typescript_2_mark(tool: Json) -> None:
    rest = {key: value for key, value in tool["inputSchema"].items() if key != "$schema"}
    tool["inputSchema"] = {"type": "object", "$schema": "https://json-schema.org/draft/2020-12/schema"} | rest


@dataclass(frozen=True)
class Stack:
    sdk: str  # python or typescript: whose errors it sends
    mark_tool: Callable[[Json], None] = _no_mark
    can_upgrade: bool = True  # False if a framework or its own set-up keeps it on the old protocol
    notification_body: bytes = b""  # of its 202 replies


STACKS = {
    "python": Stack("python", _python_mark),
    "fastmcp": Stack("python", _fastmcp_mark),
    "fastapi-mcp": Stack("python", _fastapi_mcp_mark, can_upgrade=False),
    "typescript": Stack("typescript"),
    "typescript-2-legacy": Stack("typescript", _typescript_2_mark, can_upgrade=False),
    "hono": Stack("typescript", can_upgrade=False, notification_body=b"null"),
}
