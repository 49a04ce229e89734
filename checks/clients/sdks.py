"""The SDKs that the tests run. Each record follows that version's source."""

from dataclasses import replace

from checks.clients import quirks, result_shapes, tool_limits
from checks.clients.sdk_behaviour import Discovery, Handshake, Notification, Paging, Sdk
from checks.parse.jsontext import Json
from checks.protocol.revisions import FIRST_MODERN, HANDSHAKE_VERSIONS, LEGACY_REVISIONS

# The quirks that a client tolerates if it is built on fetch, zod and eventsource-parser.
_FETCH = frozenset(
    {quirks.BYTE_ORDER_MARK, quirks.INVALID_UTF8, quirks.LONE_SURROGATE, quirks.ARRAY_BODY, quirks.FRACTIONAL_ID}
    | {quirks.STRAY_EVENT, quirks.LARGE_EVENT, quirks.MESSAGE_HOST_RESPELLED, quirks.STREAM_REDIRECT}
    | {quirks.MULTI_MEMBER}
)
# Those that it tolerates if it is built on httpx and pydantic.
_HTTPX = frozenset(
    {quirks.MALFORMED_HTTP, quirks.JSON_TYPE_SUFFIX, quirks.NOT_A_NUMBER, quirks.EXTRA_MEMBER, quirks.MALFORMED_META}
    | {quirks.ENDS_IN_CR}
)
# Those that the official SDKs below all tolerate. An older release may not.
_OFFICIAL = frozenset(
    {quirks.REDIRECT, quirks.STREAM_REDIRECT, quirks.RESUMED, quirks.JSON_TYPE_CAPITALS, quirks.PROTO_KEY}
)


def _listed_versions(data: Json) -> list[str] | None:
    supported = data.get("supported")
    if isinstance(supported, list) and all(isinstance(each, str) for each in supported):
        return supported
    return None


def _names_a_modern_version(data: Json) -> bool:
    return any(version >= FIRST_MODERN for version in _listed_versions(data) or ())


def _names_no_legacy_version(data: Json) -> bool:
    supported = _listed_versions(data)
    if supported is None or not isinstance(data.get("requested"), str):
        return False
    return set(supported).isdisjoint(LEGACY_REVISIONS)


TYPESCRIPT_1 = Sdk(
    id="typescript-1",
    title="TypeScript SDK 1 (@modelcontextprotocol/sdk)",
    version="1.32.3",
    source="https://github.com/modelcontextprotocol/typescript-sdk",
    tolerates=_FETCH | _OFFICIAL | {quirks.EVENTS_TYPE_CAPITALS},
    handshake=Handshake(
        versions=HANDSHAKE_VERSIONS,
        shapes=result_shapes.TYPESCRIPT_1,
        list_limits=(tool_limits.output_schemas_compile,),
    ),
)
TYPESCRIPT_2 = replace(
    TYPESCRIPT_1,
    id="typescript-2",
    title="TypeScript SDK 2 (@modelcontextprotocol/client)",
    version="2.6.0",
    handshake=Handshake(versions=HANDSHAKE_VERSIONS, shapes=result_shapes.TYPESCRIPT_2, reads_notification_reply=True),
    paging=Paging.FOLLOWED_UNTIL_REPEATED,
    needs_tools_declared=True,
)
TYPESCRIPT_2_AUTO = replace(
    TYPESCRIPT_2,
    id="typescript-2-auto",
    title="TypeScript SDK 2, negotiating the era",
    discovery=Discovery(
        shapes=result_shapes.TYPESCRIPT_2_MODERN,
        falls_back_on_any_reply=False,
        rules_out_handshake=_names_a_modern_version,
        header_limit=tool_limits.typescript_headers,
        has_string_id=True,
        probes_in_own_process=True,
    ),
)
MODERN_ONLY = replace(
    TYPESCRIPT_2_AUTO, id="modern-only", title="TypeScript SDK 2, pinned to 2026-07-28", handshake=None
)

PYTHON_1 = Sdk(
    id="python-1",
    title="Python SDK 1 (mcp)",
    version="1.30.0",
    source="https://github.com/modelcontextprotocol/python-sdk",
    tolerates=_HTTPX | _OFFICIAL | {quirks.STRAY_EVENT, quirks.LARGE_EVENT},
    handshake=Handshake(
        versions=LEGACY_REVISIONS, shapes=result_shapes.PYTHON_1, notification=Notification.FAILS_NEXT_REQUEST
    ),
)
PYTHON_2 = replace(
    PYTHON_1,
    id="python-2",
    title="Python SDK 2 (mcp)",
    version="2.4.1",
    tolerates=_HTTPX | _OFFICIAL | {quirks.EVENTS_TYPE_CAPITALS, quirks.OTHER_ID_ON_STREAM, quirks.MULTI_MEMBER},
    handshake=Handshake(versions=LEGACY_REVISIONS, shapes=result_shapes.PYTHON_2, notification=Notification.IGNORED),
    discovery=Discovery(
        shapes=result_shapes.PYTHON_2_MODERN,
        falls_back_on_any_reply=True,
        rules_out_handshake=_names_no_legacy_version,
        header_limit=tool_limits.python_headers,
        checks_headers_on_stdio=True,
    ),
)

AI_SDK_1 = Sdk(
    id="ai-sdk-1",
    title="Vercel AI SDK (@ai-sdk/mcp 1)",
    version="1.0.102",
    source="https://github.com/vercel/ai",
    tolerates=_FETCH | {quirks.JSON_TYPE_SUFFIX, quirks.STREAM_MISLABELLED, quirks.STREAM_REDIRECT_ELSEWHERE},
    handshake=Handshake(versions=LEGACY_REVISIONS, shapes=result_shapes.AI_SDK_1, offers_in_a_header=True),
    paging=Paging.FOLLOWED,
    needs_tools_declared=True,
    keys_tools_by_name=True,
)

SDKS = (TYPESCRIPT_1, TYPESCRIPT_2, TYPESCRIPT_2_AUTO, MODERN_ONLY, PYTHON_1, PYTHON_2, AI_SDK_1)
