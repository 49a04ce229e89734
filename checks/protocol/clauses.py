"""Where a clause stands in the text of each revision."""

from checks.protocol.revisions import FIRST_MODERN, R2024_11, R2025_03, R2025_06, R2025_11, REVISIONS

_AUTH = "basic/authorization"
_TRANSPORTS = "basic/transports"
# A short name: its page from the first modern revision on, and before that.
_PAGES = {
    "base": ("basic", "basic"),
    "http": (f"{_TRANSPORTS}/streamable-http", _TRANSPORTS),
    "stdio": (f"{_TRANSPORTS}/stdio", _TRANSPORTS),
    "ver": ("basic/versioning", "basic/lifecycle"),
    "auth": (_AUTH, _AUTH),
    "authd": (f"{_AUTH}/authorization-server-discovery", _AUTH),
    "auths": (f"{_AUTH}/security-considerations", _AUTH),
    "authr": (f"{_AUTH}/client-registration", _AUTH),
}
_SENDING = {R2025_11: "http#sending-messages-to-the-server"}
_TOOL = "server/tools#tool"
# A clause: where it stood up to and including a revision, oldest first.
_EARLIER = {
    "base#messages": {R2024_11: "basic/messages"},
    "base#requests": {R2024_11: "basic/messages#requests"},
    "base#responses": {R2024_11: "basic/messages#responses"},
    "base#notifications": {R2024_11: "basic/messages#notifications"},
    "base#error-codes": {R2024_11: "basic/messages#responses", R2025_11: "base#responses"},
    "base#schema-validation": {R2025_06: _TOOL},
    "base#ref-resolution": {R2025_06: _TOOL, R2025_11: "base#json-schema-usage"},
    "basic/patterns/progress#behavior-requirements": {R2025_11: "basic/utilities/progress#behavior-requirements"},
    "http#sending-messages": _SENDING,
    "http#receiving-messages": _SENDING,
    "http#security--endpoint": {R2025_11: "http#security-warning"},
    "stdio": {R2025_11: "stdio#stdio"},
    "stdio#shutdown": {R2025_11: "basic/lifecycle#stdio"},
    "schema#error": {R2024_11: "basic/messages#responses", R2025_03: "base#responses", R2025_06: "schema#jsonrpcerror"},
    "schema#tool": {R2025_03: _TOOL},
    "schema#calltoolresult": {R2025_03: "server/tools#tool-result"},
    "schema#prompt": {R2025_03: "server/prompts#prompt"},
    "schema#resource": {R2025_03: "server/resources#resource"},
    "server/utilities/completion#error-handling": {R2024_11: "server/utilities/completion"},
    "authd#protected-resource-metadata-discovery-requirements": {R2025_06: "auth#authorization-server-location"},
    "authd#authorization-server-metadata-discovery": {R2025_06: "auth#server-metadata-discovery"},
    "auths#communication-security": {R2025_03: "auth#security-considerations"},
}


def clause_url(clause: str, revision: str) -> str:
    """The URL of `[revision:]page#anchor`.

    A revision named there overrides `revision`, and a full URL stays as it is.
    """
    if not clause or "://" in clause:
        return clause
    named, _, place = clause.rpartition(":")
    revision = named or revision
    place = next((moved for last, moved in _EARLIER.get(place, {}).items() if revision <= last), place)
    page, mark, anchor = place.partition("#")
    if page in _PAGES:
        modern_page, legacy_page = _PAGES[page]
        page = legacy_page if revision < FIRST_MODERN else modern_page
    page = page.removesuffix("/index")
    return f"{REVISIONS[revision].text}/{page}{mark}{anchor}"
