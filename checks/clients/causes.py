"""Why a client fails with a server, or why we cannot tell. The list is closed, and its ids are public."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Cause:
    id: str
    meaning: str
    fix: str
    is_doubt: bool = False  # it leads to `unknown`


def _doubt(id_: str, meaning: str, fix: str) -> Cause:
    return Cause(id_, meaning, fix, is_doubt=True)


# Reaching the server

REDIRECT = Cause(
    "redirect",
    "The URL redirects in a way that the client does not follow.",
    "List the final URL. Most clients follow only 307 and 308, and only within one origin.",
)
MESSAGE_URL = Cause(
    "message_url",
    "The HTTP+SSE stream names a message URL on another origin.",
    "Announce a path in the endpoint event, with no scheme or host.",
)

# Reading a reply

HTTP_FRAMING = Cause(
    "http_framing", "A reply breaks HTTP/1.1, and the client's parser refuses it.", "Send well-formed HTTP."
)
HTTP_STATUS = Cause(
    "http_status", "A result comes under a status whose body the client does not read.", "Send results under 200."
)
CONTENT_TYPE = Cause(
    "content_type",
    "The client does not accept a reply's Content-Type for its body.",
    "Label JSON as application/json, and events as text/event-stream.",
)
JSON_TEXT = Cause(
    "json_text",
    "The client's JSON parser refuses a reply.",
    "Send plain JSON in UTF-8, with no byte order mark, NaN, unpaired surrogate or __proto__ key.",
)
BATCH = Cause("batch", "A reply is wrapped in an array.", "Send each response as one object.")
EVENT_STREAM = Cause(
    "event_stream",
    "The client does not get the answer out of its event stream.",
    "Send it on the request's own stream, in a message event that a blank line ends. Keep other data out of those.",
)
EVENT_SIZE = Cause("event_size", "An event is larger than the client reads.", "Keep each page of the list under 1 MiB.")
ENVELOPE = Cause(
    "envelope",
    "A response has a JSON-RPC member too many or too few.",
    'Send "jsonrpc": "2.0", the id, and either a result or an error. Leave the other out; null is not enough.',
)
RESPONSE_ID = Cause("response_id", "A response does not carry its request's id.", "Echo the id unchanged.")

# Opening

DISCOVER_STATUS = Cause(
    "discover_status",
    "server/discover draws 401, 403 or a server error, and the client then does not try the handshake.",
    "Answer a method that you lack with the JSON-RPC error -32601.",
)
DISCOVER_UNANSWERED = Cause(
    "discover_unanswered",
    "server/discover gets no JSON-RPC answer, and the client then does not try the handshake.",
    "Answer a method that you lack with the JSON-RPC error -32601.",
)
DISCOVER_INVALID = Cause(
    "discover_invalid",
    "The client refuses the result of server/discover.",
    "Return supportedVersions and capabilities as the specification types them.",
)
NO_MODERN_REVISION = Cause(
    "no_modern_revision",
    "The server offers no modern revision that the client speaks, and the client does not use the handshake.",
    "Serve 2026-07-28, and list it in server/discover. Most SDKs do after an upgrade.",
)
NO_HANDSHAKE = Cause(
    "no_handshake",
    "The server refuses initialize, which the client needs.",
    "Serve the handshake of 2025-11-25 beside the modern revision.",
)
VERSION_REFUSED = Cause(
    "version_refused",
    "The server refuses the version that the client offers, and the client offers no other.",
    "Answer an unknown offer with a result that names your own newest version.",
)
VERSION_UNKNOWN = Cause(
    "version_unknown",
    "The server agrees on a version that the client does not know.",
    "Agree on a published revision, such as 2025-11-25.",
)
SERVER_INFO = Cause(
    "server_info", "The client refuses serverInfo, or its absence.", "Give serverInfo a name and a version, as strings."
)
CAPABILITIES = Cause(
    "capabilities",
    "The client refuses the capabilities, or their absence.",
    'Declare each capability as an object, such as "tools": {}.',
)
NOTIFICATION_REFUSED = Cause(
    "notification_refused",
    "notifications/initialized draws an HTTP error, which ends the client's session.",
    "Answer every notification with 202.",
)

# Results

NULL_FIELD = Cause(
    "null_field", "A field is null, which the client does not take for absent.", "Leave out fields that have no value."
)
RESULT_SHAPE = Cause(
    "result_shape",
    "A field of a result is missing or has the wrong type.",
    "Give each field the type that the specification's schema has.",
)
RESULT_TYPE = Cause(
    "result_type", "A modern list has no resultType that the client accepts.", 'Add "resultType": "complete".'
)
CACHE_HINTS = Cause(
    "cache_hints",
    "A modern list lacks a valid ttlMs or cacheScope.",
    'Add an integer ttlMs of 0 or more, and a cacheScope of "public" or "private".',
)

# The list

TOOLS_UNDECLARED = Cause(
    "tools_undeclared",
    "The server lists tools without declaring them, so the client does not ask.",
    'Add "tools": {} to the capabilities.',
)
LIST_REFUSED = Cause(
    "list_refused",
    "A request for the list of tools draws no result.",
    "Serve tools/list, and each cursor that it gives.",
)
ENDLESS_PAGES = Cause(
    "endless_pages", "The list's cursors go in a circle.", "Leave nextCursor out of the last page, even an empty one."
)
TOOL_SHAPE = Cause(
    "tool_shape",
    "A field of a tool is missing or has the wrong type.",
    "Give each field the type that the specification's schema has.",
)
INPUT_SCHEMA_TYPE = Cause(
    "input_schema_type",
    "A tool has no input schema of type object.",
    'Give every tool an inputSchema with "type": "object", even one with no arguments.',
)
OUTPUT_SCHEMA_TYPE = Cause(
    "output_schema_type",
    "A tool's output schema is not of type object.",
    'Before 2026-07-28, wrap the output in an object, and give outputSchema "type": "object".',
)
SCHEMA_PROPERTIES = Cause(
    "schema_properties",
    "The client refuses properties or required in a tool's schema.",
    "Make properties an object of objects, with {} in place of true, and required an array of strings.",
)
OUTPUT_SCHEMA_PATTERN = Cause(
    "output_schema_pattern",
    "An output schema has a pattern that JavaScript does not compile in Unicode mode.",
    "Write it in ECMAScript syntax: no (?P<name>, no inline flags, and no escapes but of syntax characters.",
)
OUTPUT_SCHEMA_REFERENCE = Cause(
    "output_schema_reference",
    "An output schema has a $ref that leads to no schema.",
    "Put what it refers to in the $defs at the root of that schema.",
)
OUTPUT_SCHEMA_KEYWORD = Cause(
    "output_schema_keyword",
    "An output schema has a keyword that the client's validator does not compile.",
    "Write valid JSON Schema, with no id, no empty enum, and nullable only beside type.",
)
HEADER_ANNOTATION = Cause(
    "header_annotation",
    "A tool has an x-mcp-header that the client refuses.",
    "Put a unique token only on a property whose type is string, integer or boolean, reached through properties alone.",
)
DUPLICATE_NAME = Cause("duplicate_name", "Two tools have one name.", "Give each tool a name of its own.")

# Limits of model APIs. Each fix suits the strictest of them.

TOOL_NAME = Cause(
    "tool_name",
    "A tool's name is too long for the API, or has a character that it refuses.",
    "Use up to 64 letters, digits, underscores and hyphens, and start with a letter.",
)
PROPERTY_NAME = Cause(
    "property_name",
    "The API refuses the name of a tool's argument.",
    "Use up to 64 letters, digits, underscores, dots and hyphens.",
)
ARRAY_WITHOUT_ITEMS = Cause(
    "array_without_items", "An input schema has an array with no items.", 'Add items, if only "items": {}.'
)
ROOT_COMBINATOR = Cause(
    "root_combinator",
    "An input schema has anyOf, oneOf or the like at its root.",
    "Make the root a plain object, and move the choice into a property.",
)
INPUT_SCHEMA_INVALID = Cause(
    "input_schema_invalid", "An input schema is not valid JSON Schema.", "Validate it against the 2020-12 meta-schema."
)
TOO_MANY_TOOLS = Cause(
    "too_many_tools", "There are more tools than one request to the API may hold.", "Offer 128 tools or fewer."
)

# Why the outcome is unknown

DISCOVER_NOT_SENT = _doubt(
    "discover_not_sent",
    "The client opens with server/discover, which we did not send.",
    "Serve Streamable HTTP with a current SDK. Where it was withheld, check --allow-risky-probes sends it.",
)
NOT_SENT = _doubt("not_sent", "The client would send a request that we did not.", "Try the client itself.")
NOT_ANSWERED = _doubt(
    "not_answered",
    "A request that the client needs was throttled, timed out or failed in a way that may pass.",
    "Check again, perhaps with a longer --timeout.",
)
SESSION_LOST = _doubt(
    "session_lost",
    "The server lost one session and kept the next, so a client may or may not get through.",
    "Share sessions between replicas, or use none.",
)
LIST_NOT_READ = _doubt(
    "list_not_read", "The list of tools was not read to its end.", "Check at full depth, and keep the list short."
)
LIST_GATED = _doubt("list_gated", "The list of tools needs credentials.", "Check with --token or --header.")
NO_TOOL_LIST = _doubt(
    "no_tool_list", "The server declares no tools, and lists none.", "None, if it is meant to have none."
)
PAGES_LEFT_TO_CALLER = _doubt(
    "pages_left_to_caller",
    "The list has several pages. The client returns one, and not every application asks for the rest.",
    "Put all tools on one page, if they fit.",
)
NOT_MODELLED = _doubt(
    "not_modelled",
    "The server does something rare, and we do not know what the client makes of it.",
    "Try the client itself.",
)
SCANNER_ERROR = _doubt("scanner_error", "A bug of ours stopped the judging of this client.", "Please report it.")

CAUSES = {cause.id: cause for cause in list(globals().values()) if isinstance(cause, Cause)}
