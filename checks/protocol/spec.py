"""Facts from the MCP specification."""

import re
from typing import TypeGuard

META = "io.modelcontextprotocol/"
VERSION_HEADER = "MCP-Protocol-Version"
SESSION_HEADER = "Mcp-Session-Id"
CACHE_SCOPES = ("public", "private")

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
STANDARD_CODES = (PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR)
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
MODERN_CODES = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)
PROPOSED_CODES = range(-32027, -32022)  # SEP-3415 is reported to use these
PRE_RELEASE_UNSUPPORTED_VERSION = -32004

_DATE = re.compile(r"\d{4}-\d{2}-\d{2}", re.ASCII)


def is_version(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and _DATE.fullmatch(value) is not None


def versions_in(value: object) -> list[str]:
    return [item for item in value if is_version(item)] if isinstance(value, list) else []
