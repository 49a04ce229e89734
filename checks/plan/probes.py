"""Everything that can be sent, and the shallowest depth that sends it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from checks.observation.paged_list import LISTS
from checks.observation.transcript import Depth
from checks.parse.jsontext import Json

INVENTED = "mcp-rollcall-"  # starts every name that we make up, so that operators can filter their logs
UNKNOWN_NAME = INVENTED + "no-such-name"
UNKNOWN_URI = INVENTED + "probe://no-such-resource"
UNKNOWN_METHOD = INVENTED + "probe/no-such-method"
UNKNOWN_NOTIFICATION = "notifications/" + INVENTED + "probe"
UNKNOWN_CURSOR = INVENTED + "no-such-cursor"
UNKNOWN_SESSION = INVENTED + "no-such-session"
FOREIGN_HOST = INVENTED + "probe.invalid"
FOREIGN_ORIGIN = "https://" + FOREIGN_HOST
UNKNOWN_LEVEL = INVENTED + "level"
PADDED_NAME = INVENTED + "padded"
UNKNOWN_VERSION = "2099-01-01"

ANY = "any"  # in a rule's probes: it reads whatever replies there are

_QUICK = {
    "initialize": "`initialize`, offering 2025-11-25",
    "discover": "`server/discover`, as a 2026-07-28 request",
    "modern-list": "`tools/list` as a 2026-07-28 request, where `server/discover` is not known to be safe",
    "get": "GET for an event stream",
    "tools": "`tools/list`",
    "prompts": "`prompts/list`",
    "resources": "`resources/list`",
    "method-mismatch": "a list request whose `Mcp-Method` names another list",
    "recheck": "`ping` or the opening request, to see that the server is up: after errors, and after some DELETEs",
    "delete": "DELETE of each session that we were given",
}
_CENSUS = {
    "initialized": "`notifications/initialized`",
    "templates": "`resources/templates/list`",
    "bad-version": f"a list request for version {UNKNOWN_VERSION}",
    "version-mismatch": "a list request whose header and body name different versions",
    "no-method-header": "a list request without `Mcp-Method`",
    "name-mismatch": "`prompts/get` or `resources/read` with one invented name in the body and another in `Mcp-Name`",
    "no-capabilities": "a list request without client capabilities",
    "unknown-method": f"the method `{UNKNOWN_METHOD}`",
    "bad-cursor": "a list request with an invented cursor",
    "ghost-resource": "`resources/read` of an invented URI",
    "origin": f"a list request or `ping` with `Origin: {FOREIGN_ORIGIN}`",
    "ping": "`ping`",
    "bad-version-header": "`ping` with an invented version header; in a scan, only if discover's refusal is unclear",
    "relist": "the list again, on a new connection, with invented session and resume headers",
    "relist-plain": "the list once more, only if `relist` failed or differed",
    "prm": "GET of protected resource metadata (RFC 9728)",
    "as": "GET of authorization server metadata, once a scan for each URL",
}
_FULL = {
    "no-version-header": "a request without `MCP-Protocol-Version`",
    "no-meta-version": "a request without a version in `_meta`",
    "old-version-header": "a modern request with a legacy `MCP-Protocol-Version`",
    "no-meta": "a request without `_meta`",
    "no-client-info": "a request without `clientInfo`",
    "removed-method": "`ping`, `logging/setLevel` and `resources/subscribe` as modern requests, with invented values",
    "string-id": "a request whose id is a string",
    "progress": "a list request with a progress token",
    "method-case": "`Mcp-Method` in capitals",
    "header-case": "header names in capitals",
    "no-name-header": "an invented name without `Mcp-Name`",
    "name-base64": "an invented name with `Mcp-Name` in Base64",
    "name-base64-case": "the same with the Base64 marker in capitals, which makes it plain text",
    "name-padded": "an invented name with spaces around `Mcp-Name`",
    "name-raw": "an invented name with `Mcp-Name` in raw UTF-8",
    "bad-json": "a body that is cut short",
    "bad-log-level": "an invented log level, in `_meta` or with `logging/setLevel`",
    "notify": "an invented notification",
    "text-plain": "a valid body labelled `text/plain`",
    "bare-delete": "DELETE with no session",
    "origin-null": "`Origin: null`",
    "origin-same": "the server's own origin, or the one given with `--origin`",
    "preflight": "an OPTIONS preflight from a foreign origin",
    "foreign-host": "a foreign `Host`, to loopback servers only",
    "ghost-tool": "`tools/call` of an invented name",
    "nameless-call": "`tools/call` with no name",
    "ghost-prompt": "`prompts/get` of an invented name",
    "ghost-completion": "`completion/complete` for an invented prompt",
    "prompt": "`prompts/get` of the listed prompt with the fewest required arguments, which get an invented value",
    "bare-prompt": "`prompts/get` of a listed prompt without its required arguments",
    "complete": "`completion/complete` for an argument of a listed prompt or template",
    "bare-completion": "the same without the argument",
    "listen": "`subscriptions/listen`, for a moment",
    "undeclared": "each list whose capability is not declared",
    "read": "`resources/read` of the first listed resource, and of the first that looks binary",
    "relist-other": "each other list on a new connection, and on the first again if it differs",
    "pulse": "`ping` or a list after a probe that got no answer; if that fails too, the session is started again",
    "end-input": "the end of a stdio server's input",
    "stale-cancel": "cancellation of a request that was never made",
    "no-session": "`ping` without the session",
    "bad-initialize": f"`initialize`, offering {UNKNOWN_VERSION}",
    "after-delete": "`ping` in a session that was deleted",
    "no-token": "the opening request without the owner's credentials",
    "bad-token": "the opening request with an invented token",
    "bad-args": "a real tool without its required arguments (`--call-tools`)",
    "param-header": "the same, with an `Mcp-Param` header unlike the body (`--call-tools`)",
    "trigger-sampling": "the tool named with `--trigger sampling=`",
    "trigger-elicitation": "the tool named with `--trigger elicitation=`",
}


class BuiltInProbe(NamedTuple):
    """The shallowest depth that sends a probe, and what it sends."""

    depth: Depth
    description: str


PROBES = {
    name: BuiltInProbe(depth, description)
    for depth, probes in ((Depth.QUICK, _QUICK), (Depth.CENSUS, _CENSUS), (Depth.FULL, _FULL))
    for name, description in probes.items()
}

# Valid requests that a visit cannot do without. A scan never stops sending these.
ORDINARY = frozenset({"initialize", "initialized", "modern-list", "get", "tools", "ping", "pulse", "recheck"})
OPT_IN = frozenset({"bad-args", "param-header", "trigger-sampling", "trigger-elicitation"})
METADATA_PROBES = ("prm", "as")  # they fetch OAuth documents, and do not go to the endpoint
# Of the probes that a rule can rest on, a scan sends an HTTP+SSE server these alone.
HTTP_SSE_CENSUS = frozenset({ANY, *_QUICK, "initialized", *METADATA_PROBES})

LIST_METHODS = frozenset(kind.method for kind in LISTS)
READ_ONLY_METHODS = LIST_METHODS | {"server/discover", "ping", "resources/read", "prompts/get", "completion/complete"}
HEADER_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


@dataclass(frozen=True)
class Probe:
    """A read-only request that a user's own rule needs. It is sent in the era that the server speaks.

    Its method is a list, `server/discover`, `ping`, `resources/read`, `prompts/get` or `completion/complete`.
    """

    name: str
    method: str
    params: Json = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name in PROBES or self.name == ANY:
            raise ValueError(f"the probe name {self.name!r} is taken")
        if self.method not in READ_ONLY_METHODS:
            raise ValueError(f"{self.method!r} is not read-only; use one of {', '.join(sorted(READ_ONLY_METHODS))}")
        for name, value in self.headers.items():
            if not (HEADER_TOKEN.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError(f"the probe {self.name!r} has a header that cannot be sent: {name!r}")
