"""What a server's messages look like in each revision. A later revision inherits the newest shapes.

Messages are held to the schema of the revision spoken. A field that the revision does not define may hold anything.
Fields that have a rule of their own are left to it: `resultType`, the cache hints, and the root type of `inputSchema`.
The shapes differ from the published `schema.json` in three ways:

- Resource URIs and URI templates must follow their RFCs.
- In a request for sampling or elicitation, only the required fields are checked.
- Settings objects may hold `null` and fractions, as in the authoritative TypeScript schema.
"""

import re

from checks.parse.jsontext import as_object, is_integer
from checks.protocol.revisions import R2025_03, R2025_06, R2025_11, R2026_07
from checks.protocol.shape_language import During, Each, Either, Leaf, Record, Shape, Tagged, of_type, one_of
from checks.protocol.spec import META, MISSING_CAPABILITY, UNSUPPORTED_VERSION

MAX_COMPLETIONS = 100
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:(?:[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*+")
_VARIABLE = r"(?:\w|%[0-9A-Fa-f]{2})(?:[\w.]|%[0-9A-Fa-f]{2})*+(?:\*|:[1-9]\d{0,3})?"
_TEMPLATE = re.compile(rf'(?:[^\x00-\x20"<>\\^`{{|}}]|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*+\}})*+', re.ASCII)

ANYTHING = Leaf("anything", lambda _: True)
TEXT = of_type("a string", str)
FLAG = of_type("a boolean", bool)
OBJECT = of_type("an object", dict)
NO_OBJECT = Leaf("no object", lambda value: not isinstance(value, dict))
INTEGER = Leaf("an integer", is_integer)
NUMBER = Leaf("a number", lambda value: type(value) in (int, float))
FRACTION = Leaf("a number from 0 to 1", lambda value: NUMBER.accepts(value) and 0 <= value <= 1)
ID = Leaf("a string or an integer", lambda value: isinstance(value, str) or is_integer(value))
URI = Leaf("an RFC 3986 URI", lambda value: isinstance(value, str) and _URI.fullmatch(value))
URI_TEMPLATE = Leaf("an RFC 6570 template", lambda value: isinstance(value, str) and _TEMPLATE.fullmatch(value))
TEXTS = Each(TEXT)
ROLE = one_of("user", "assistant")


def _all(shape: Shape, *keys: str) -> dict[str, Shape]:
    return dict.fromkeys(keys, shape)


# Parts that many things have

_ICON = Record({"src!": TEXT, "mimeType": TEXT, "sizes": TEXTS, "theme": one_of("light", "dark")})
_ICONS = {"icons": During(Each(_ICON), R2025_11)}
_NAMED = {"name!": TEXT, "title": During(TEXT, R2025_06)}
_EXTENSIBLE = {"_meta": During(OBJECT, R2025_06)}
_LISTED = {**_NAMED, "description": TEXT, **_ICONS, **_EXTENSIBLE}
_AUDIENCE = Record({"audience": Each(ROLE), "priority": FRACTION, "lastModified": During(TEXT, R2025_06)})
_ANNOTATED = {"annotations": _AUDIENCE, **_EXTENSIBLE}

IDENTITY = Record({**_NAMED, "version!": TEXT, **_ICONS, **_all(During(TEXT, R2025_11), "description", "websiteUrl")})
_RESULT = {"_meta": Record({META + "serverInfo": During(IDENTITY, R2026_07)})}

# Greetings

_SETTINGS = Each(OBJECT, keyed=True)
_TASKS = Record({**_all(OBJECT, "list", "cancel"), "requests": Record({"tools": Record({"call": OBJECT})})})
_CAPABILITIES = Record(
    {
        **_all(Record({"listChanged": FLAG}), "tools", "prompts"),
        "resources": Record(_all(FLAG, "listChanged", "subscribe")),
        "logging": OBJECT,
        "completions": During(OBJECT, R2025_03),
        "tasks": During(_TASKS, R2025_11, R2025_11),
        "experimental": _SETTINGS,
        "extensions": During(_SETTINGS, R2026_07),
    }
)
_GREETING = {**_RESULT, "capabilities!": _CAPABILITIES, "instructions": TEXT}
INITIALIZE = Record({**_GREETING, "protocolVersion!": TEXT, "serverInfo!": IDENTITY})
DISCOVER = Record({**_GREETING, "supportedVersions!": TEXTS})

# Lists

_SCHEMA = {
    "$schema": During(TEXT, R2025_11),
    "properties": During(Each(OBJECT, keyed=True), until=R2025_11),
    "required": During(TEXTS, until=R2025_11),
}
_HINTS = Record({"title": TEXT, **_all(FLAG, "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")})
TOOL = Record(
    {
        **_LISTED,
        "inputSchema": Either(Record(_SCHEMA), NO_OBJECT, lambda value: isinstance(value, dict)),
        "outputSchema": During(Record({**_SCHEMA, "type!": During(one_of("object"), until=R2025_11)}), R2025_06),
        "annotations": During(_HINTS, R2025_03),
        "execution": During(Record({"taskSupport": one_of("forbidden", "optional", "required")}), R2025_11, R2025_11),
    }
)
PROMPT = Record({**_LISTED, "arguments": Each(Record({**_NAMED, "description": TEXT, "required": FLAG}))})
RESOURCE = Record({**_LISTED, **_ANNOTATED, "uri!": URI, "mimeType": TEXT, "size": INTEGER})
TEMPLATE = Record({**_LISTED, **_ANNOTATED, "uriTemplate!": URI_TEMPLATE, "mimeType": TEXT})

ITEMS = {"tools": TOOL, "prompts": PROMPT, "resources": RESOURCE, "resourceTemplates": TEMPLATE}
PAGES = {key: Record({**_RESULT, f"{key}!": Each(OBJECT), "nextCursor": TEXT}) for key in ITEMS}

# Content

_LOCATED = {"uri!": URI, "mimeType": TEXT, **_EXTENSIBLE}
_CONTENTS = Either(
    Record({**_LOCATED, "blob!": TEXT}), Record({**_LOCATED, "text!": TEXT}), lambda value: "blob" in as_object(value)
)
_MEDIA = Record({**_ANNOTATED, "data!": TEXT, "mimeType!": TEXT})
_BLOCK = Tagged(
    "type",
    {
        "text": Record({**_ANNOTATED, "text!": TEXT}),
        "image": _MEDIA,
        "audio": During(_MEDIA, R2025_03),
        "resource": Record({**_ANNOTATED, "resource!": _CONTENTS}),
        "resource_link": During(RESOURCE, R2025_06),
    },
)
READ = Record({**_RESULT, "contents!": Each(_CONTENTS)})
GOT_PROMPT = Record({**_RESULT, "description": TEXT, "messages!": Each(Record({"role!": ROLE, "content!": _BLOCK}))})
CALLED = Record(
    {**_RESULT, "content!": Each(_BLOCK), "isError": FLAG, "structuredContent": During(OBJECT, R2025_06, R2025_11)}
)
COMPLETION = Record({**_RESULT, "completion!": Record({"values!": TEXTS, "total": INTEGER, "hasMore": FLAG})})

# What a server asks of a client, as far as a client needs it to tell what is asked

_SAMPLING = Record({"messages!": Each(Record({"role!": ROLE, "content!": ANYTHING})), "maxTokens!": INTEGER})
_FORM = Record({"type!": one_of("object"), "properties!": Each(OBJECT, keyed=True), "required": TEXTS})
_ELICITATION = Either(
    Record({"mode!": one_of("url"), "message!": TEXT, "url!": TEXT}),
    Record({"mode": one_of("form"), "message!": TEXT, "requestedSchema!": _FORM}),
    lambda value: as_object(value).get("mode") == "url",
)
_QUESTION = Tagged(
    "method",
    {
        "sampling/createMessage": Record({"params!": _SAMPLING}),
        "elicitation/create": Record({"params!": _ELICITATION}),
        "roots/list": Record({"params": Record(_EXTENSIBLE)}),
    },
)
INPUT_REQUIRED = Record({**_RESULT, "inputRequests": Each(_QUESTION, keyed=True), "requestState": TEXT})

# Errors by code, and the params of notifications by method

_CLIENT_CAPABILITIES = Record(
    {
        "roots": OBJECT,
        "sampling": Record(_all(OBJECT, "context", "tools")),
        "elicitation": Record(_all(OBJECT, "form", "url")),
        **_all(_SETTINGS, "experimental", "extensions"),
    }
)
ERRORS = {
    UNSUPPORTED_VERSION: Record({"data!": Record({"supported!": TEXTS, "requested!": TEXT})}),
    MISSING_CAPABILITY: Record({"data!": Record({"requiredCapabilities!": _CLIENT_CAPABILITIES})}),
}

_NOTICE = {"_meta": During(Record({META + "subscriptionId": During(ID, R2026_07)}), R2025_11)}
_FILTER = Record(
    {**_all(FLAG, "toolsListChanged", "promptsListChanged", "resourcesListChanged"), "resourceSubscriptions": TEXTS}
)
_PROGRESS: dict[str, Shape] = {
    "progressToken!": ID,
    "progress!": NUMBER,
    "total": NUMBER,
    "message": During(TEXT, R2025_03),
}
_PARAMS: dict[str, dict[str, Shape]] = {
    "message": {"level!": one_of(*LOG_LEVELS), "data!": ANYTHING, "logger": TEXT},
    "progress": _PROGRESS,
    "resources/updated": {"uri!": TEXT},
    "subscriptions/acknowledged": {"notifications!": _FILTER},
}
NOTIFICATIONS = {
    f"notifications/{name}": Record({"jsonrpc!": one_of("2.0"), "params!": Record({**_NOTICE, **params})})
    for name, params in _PARAMS.items()
}
