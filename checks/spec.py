"""Facts from the MCP specification."""

import re
from typing import TypeGuard

R2024_11, R2025_03, R2025_06, R2025_11 = LEGACY_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
REVISIONS = (*LEGACY_REVISIONS, MODERN)
# The SDKs still negotiate 2024-10-07, a draft from before the first published revision.
HANDSHAKE_VERSIONS = ("2024-10-07", *LEGACY_REVISIONS)

META = "io.modelcontextprotocol/"
VERSION_HEADER = "MCP-Protocol-Version"
SESSION_HEADER = "Mcp-Session-Id"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
MODERN_CODES = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)
PRE_RELEASE_UNSUPPORTED_VERSION = -32004

_DATE = re.compile(r"\d{4}-\d{2}-\d{2}", re.ASCII)
_PAGES = {
    "base": "basic/index",
    "http": "basic/transports/streamable-http",
    "stdio": "basic/transports/stdio",
    "ver": "basic/versioning",
    "auth": "basic/authorization/index",
    "authd": "basic/authorization/authorization-server-discovery",
    "auths": "basic/authorization/security-considerations",
}


def is_version(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and _DATE.fullmatch(value) is not None


def versions_in(value: object) -> list[str]:
    return [item for item in value if is_version(item)] if isinstance(value, list) else []


def revision_of(version: str) -> str:
    """The published revision whose text governs a version."""
    return max((revision for revision in REVISIONS if revision <= version), default=REVISIONS[0])


def clause_url(clause: str) -> str:
    """Expand `[revision:]page#anchor`. A full URL stays as it is."""
    if not clause or "://" in clause:
        return clause
    revision, _, place = clause.rpartition(":")
    page, mark, anchor = place.partition("#")
    page = _PAGES.get(page, page).removesuffix("/index")
    return f"https://modelcontextprotocol.io/specification/{revision or MODERN}/{page}{mark}{anchor}"
