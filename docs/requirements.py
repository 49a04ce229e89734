"""What 2026-07-28 asks of servers, in our own words, each with its rules or with why it has none."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from checks.protocol.clauses import clause_url
from checks.protocol.revisions import R2026_07

M = "must"
S = "should"


class Unseen(StrEnum):
    INSIDE = "Happens inside the server"
    CALL = "Needs a real call, or work that takes time"
    CHANGE = "Needs something on the server to change"
    TOKEN = "Needs a sign-in, or tokens of several kinds"
    ABUSE = "Needs an attack or a flood"
    MEANING = "Depends on what the data means"
    EITHER = "No reply could break it"


class Requirement(NamedTuple):
    clause: str
    level: str
    text: str
    judged_by: str  # rule ids with spaces between, or an Unseen

    @property
    def rules(self):
        return [] if isinstance(self.judged_by, Unseen) else self.judged_by.split()


def under(clause, *rows):
    return [Requirement(clause, *row) for row in rows]


INSIDE, CALL, CHANGE, TOKEN, ABUSE, MEANING, EITHER = Unseen
PATTERNS = "basic/patterns"
UTILITIES = "server/utilities"

# fmt: off
REQUIREMENTS = {
    "Messages": [
        *under("base#messages",
            (M, "Speak JSON-RPC 2.0", "rpc.envelope rpc.bad-request-errors"),
        ),
        *under("basic/transports#messages", (M, "Encode messages in UTF-8", "rpc.envelope")),
        *under("base#requests", (M, "Take ids that are strings, too", "rpc.string-id")),
        *under("base#result-responses",
            (M, "Give a result its request's id", "rpc.id-echo"),
            (M, "Put the outcome in `result`", "rpc.envelope"),
            (M, "Give every result a `resultType`", "rpc.result-type"),
            (M, "Use only core result types, or those of a declared extension", "rpc.result-type"),
        ),
        *under("base#error-responses",
            (M, "Give an error its request's id, if that could be read", "rpc.id-echo"),
            (M, "Give an error an integer code and a message", "rpc.envelope"),
        ),
        *under("schema#error", (S, "Keep an error's message to one sentence", "rpc.concise-message")),
        *under("base#error-codes",
            (S, "Stay out of -32000 to -32019", "rpc.legacy-codes"),
            (M, "From -32020 to -32099, send only defined codes, in their defined sense", "rpc.reserved-codes"),
            (M, "Never send -32002 or -32042", "rpc.reserved-codes"),
            (S, "Number errors of your own outside JSON-RPC's range", "rpc.own-codes"),
        ),
        *under("base#notifications",
            (M, "Do not answer a notification", "rpc.ignores-notifications"),
            (M, "Send notifications without an id, and with the params of their schema", "stream.notification-shape"),
        ),
        *under(PATTERNS, (M, "Start no request of your own", "stream.no-requests")),
    ],
    "Statelessness and `_meta`": [
        *under("base#statelessness",
            (M, "Take no context from earlier requests", "modern.served meta.required-fields"),
            (S, "Do not tie a client to one connection", "list.same-set"),
            (S, "Expect requests of unrelated conversations", INSIDE),
            (M, "Name lasting state by an identifier that the client sends", CALL),
        ),
        *under("base#meta",
            (M, "Spell `_meta` prefixes and names by the grammar", "meta.key-format"),
            (S, "Write prefixes in reverse DNS order", "meta.reverse-dns"),
            (M, "Assume nothing about values under reserved keys", INSIDE),
            (M, "Refuse a request that lacks a required field with 400 and -32602", "meta.required-fields"),
            (M, "Serve a request without the optional `clientInfo`", "meta.client-info-optional"),
            (S, "Let `clientInfo` change nothing", "meta.client-info-ignored"),
            (M, "Rely on no capability that the request does not declare", "meta.client-capabilities"),
            (M, "Name a missing capability under 400 and -32021", "meta.client-capabilities"),
            (S, "Identify yourself in every result", "meta.server-info"),
            (M, "Keep trace context in the W3C formats", "meta.trace-context"),
        ),
    ],
    "Versions and discovery": [
        *under("ver#protocol-version-negotiation",
            (M, "Implement `server/discover`", "discover.implemented"),
            (M, "Refuse a version that you lack with -32022", "version.unsupported"),
            (M, "List in that error the versions that you do have", "version.supported-agrees"),
        ),
        *under("schema#discoverresult", (M, "Give the discover result its schema's shape", "discover.shape")),
        *under("ver#extension-negotiation",
            (M, "Give extension ids a prefix, and the `_meta` grammar", "meta.key-format"),
            (M, "Fall back or refuse when the client lacks an extension", EITHER),
        ),
        *under("ver#backward-compatibility-with-initialization-based-versions",
            (S, "If modern only, name your versions when you refuse `initialize`", "version.named-to-legacy"),
        ),
        *under("deprecated#deprecated",
            (S, "Leave logging behind", "deprecated.logging"),
            (S, "Leave HTTP+SSE behind", "deprecated.http-sse"),
            (S, "Leave roots and sampling behind", CALL),
        ),
    ],
    "Streamable HTTP": [
        *under("http", (M, "Take POST on one path", "modern.served")),
        *under("http#security--endpoint",
            (M, "Check `Origin`", "origin.validated"),
            (M, "Refuse an invalid `Origin` with 403", "origin.status-403"),
            (S, "Listen on loopback alone when run locally", INSIDE),
            (S, "Authenticate connections; a public server is open on purpose", MEANING),
        ),
        *under("http#sending-messages",
            (M, "Answer a notification with an empty 202, or an HTTP error", "http.notification-202"),
            (M, "Answer a request as JSON or as an event stream", "http.content-type"),
        ),
        *under("http#receiving-messages",
            (M, "Put only notifications about a request on its stream", "stream.no-unasked"),
            (M, "Put no request on a stream", "stream.no-requests"),
            (S, "End the stream with the response", "stream.ends"),
            (S, "Ask proxies not to buffer a stream", "stream.unbuffered"),
        ),
        *under("http#cancellation", (M, "Take a closed stream as a cancellation, and send no more", CALL)),
        *under("http#protocol-version-header",
            (M, "Refuse a version header unlike the body", "version.header-mismatch version.legacy-header-mismatch"),
            (M, "Refuse an unknown version under 400", "version.unsupported"),
            (M, "Answer an unknown method with 404 and -32601", "http.unknown-method-404 http.removed-methods-404"),
            (M, "Refuse a request with no version header, unless you serve old clients", "version.header-required"),
        ),
        *under("http#value-encoding",
            (M, "Decode a Base64 value before you compare it", "header.name-base64"),
            (M, "Know the Base64 marker in lower case only", "header.name-validated"),
            (M, "Take spaces around a value as no part of it (RFC 9110)", "header.whitespace"),
        ),
        *under("http#server-behavior-for-custom-headers",
            (M, "Refuse an `Mcp-Param` header that is missing or unlike its argument", "header.param-validated"),
            (M, "Expect no header for an absent argument", "header.param-validated"),
            (M, "Refuse an `Mcp-Param` header with invalid characters", CALL),
        ),
        *under("http#case-sensitivity",
            (M, "Match header names in any case", "header.case-insensitive"),
            (M, "Match header values in their exact case", "header.method-mismatch"),
        ),
        *under("http#server-validation",
            (M, "Refuse a missing `Mcp-Method` with 400 and -32020", "header.method-required"),
            (M, "Likewise an `Mcp-Method` unlike the body", "header.method-mismatch"),
            (M, "Likewise a missing or wrong `Mcp-Name`", "header.name-validated"),
            (M, "Likewise a value with invalid characters", "header.invalid-characters"),
            (S, "Compare integer parameters as numbers", CALL),
        ),
        *under("http#earlier-streamable-http-revisions",
            (S, "If modern only, answer GET and DELETE with 405", "http.get-delete-405"),
            (S, "If modern only, ignore session and resume headers, and send no session id", "session.ignored"),
        ),
    ],
    "stdio": [
        *under("stdio", (M, "Write only messages to standard output, one a line", "stdio.stdout-clean")),
        *under("stdio#receiving-messages", (M, "Write no request there", "stream.no-requests")),
        *under("stdio#cancellation", (M, "Send nothing more for a cancelled request", CALL)),
        *under("stdio#shutdown", (S, "Exit when input ends", "stdio.exits-on-eof")),
        *under("base#auth", (S, "Take credentials from the environment, not from OAuth", INSIDE)),
    ],
    "Subscriptions, progress and cancellation": [
        *under(f"{PATTERNS}/subscriptions#opening-a-stream", (M, "Send only the types asked for", "listen.filtered")),
        *under(f"{PATTERNS}/subscriptions#acknowledgment", (M, "Acknowledge before all else", "listen.acknowledged")),
        *under(f"{PATTERNS}/subscriptions#receiving-notifications",
            (M, "Tag each notification with its subscription", "listen.filtered"),
        ),
        *under(f"{PATTERNS}/subscriptions#graceful-closure",
            (S, "Answer the request before you end a subscription", "listen.graceful-end"),
        ),
        *under(f"{PATTERNS}/cancellation",
            (M, "Send a cancellation when you tear a subscription down", CHANGE),
            (M, "Send one for nothing else", "stream.no-unasked"),
            (S, "Stop cancelled work, free what it held, and cope with a cancellation that comes late", CALL),
        ),
        *under(f"{PATTERNS}/cancellation#error-handling",
            (S, "Ignore a cancellation that is invalid", "stdio.stale-cancel"),
        ),
        *under(f"{PATTERNS}/progress",
            (M, "Report progress only under a token of a running request", "stream.progress stream.no-unasked"),
            (M, "Report a higher value each time, and stop at the response", "stream.progress"),
            (S, "Word progress for people, and limit its rate", MEANING),
        ),
    ],
    "Asking the client for input": [
        *under(f"{PATTERNS}/mrtr#supported-requests", (M, "Ask only in a call, get or read", "rpc.input-required")),
        *under(f"{PATTERNS}/mrtr#server-requirements-basic-workflow",
            (M, "Ask only for elicitation, sampling or roots", "rpc.input-required"),
            (M, "Send `inputRequests`, `requestState` or both", "rpc.input-required"),
            (M, "Ask for nothing that the client did not declare", "meta.client-capabilities"),
            (M, "Distrust `requestState`, protect it where it matters, and guard against its replay", ABUSE),
            (M, "Do not count on a retry", INSIDE),
        ),
        *under(f"{PATTERNS}/mrtr#error-handling", (S, "Validate answers, ignore extra ones, ask again for gaps", CALL)),
        *under("client/elicitation",
            (M, "Use only the modes that the client declares, and cope with a refusal", CALL),
            (M, "Ask for secrets by URL, never in a form", MEANING),
            (M, "Bind an elicitation to its user, and keep third parties' credentials to yourself", TOKEN),
        ),
        *under("client/sampling", (M, "Offer tools only to a client that declares them, and answer each use", CALL)),
    ],
    "Lists, pages and caching": [
        *under("server/tools#capabilities",
            (M, "Declare tools, prompts and resources if you serve them", "list.served-is-declared"),
            (M, "Answer the list of each that you declare", "list.declared-works"),
            (M, "List the same on every connection", "list.same-set"),
            (M, "Let no other request change a list", CALL),
            (S, "Keep tools in one order", "list.same-order"),
        ),
        *under("server/tools#list-changed-notification", (S, "Announce a changed list, if you declare that", CHANGE)),
        *under(f"{UTILITIES}/pagination#implementation-guidelines", (S, "Keep cursors valid", "page.cursor-works")),
        *under(f"{UTILITIES}/pagination#error-handling", (S, "Answer a bad cursor with -32602", "page.invalid-cursor")),
        *under(f"{UTILITIES}/caching#cacheable-results",
            (M, "Give discover, lists and reads a `ttlMs` of 0 or more", "cache.ttl"),
            (M, "Give them a `cacheScope`", "cache.scope"),
        ),
        *under(f"{UTILITIES}/caching#interaction-with-pagination",
            (M, "Give all pages one scope", "cache.scope-across-pages"),
        ),
        *under(f"{UTILITIES}/caching#security-considerations", (M, "Control access apart from the scope", TOKEN)),
    ],
    "Tools": [
        *under("schema#tool",
            (M, "Give each tool its schema's shape", "tools.shape"),
            (M, "Give each an `inputSchema` of type object", "tools.input-schema"),
        ),
        *under("base#schema-validation", (M, "Write schemas that are valid in their dialect", "tools.schemas-valid")),
        *under("base#schema-dialect", (S, "Prefer JSON Schema 2020-12", "tools.dialect-2020-12")),
        *under("base#json-schema-usage", (M, "When you validate, follow the dialect and fetch no `$ref`", INSIDE)),
        *under("server/tools#tool-names",
            (S, "Keep names to 128 plain characters", "tools.name-format"),
            (S, "Use each name once", "tools.name-unique"),
            (S, "Tell names apart by case", CALL),
        ),
        *under("server/tools#x-mcp-header",
            (M, "Make `x-mcp-header` a token that is unique in its schema", "tools.header-annotation"),
            (M, "Put it only on a string, integer or boolean that `properties` leads to", "tools.header-annotation"),
            (S, "Keep it off secrets", "tools.header-not-secret"),
        ),
        *under("schema#calltoolresult",
            (M, "Give a call's result its schema's shape", "tools.result-shape"),
            (S, "Report a tool's own failure in the result", CALL),
        ),
        *under("server/tools#tool-result",
            (M, "Fit structured content to the `outputSchema`", CALL),
            (S, "Repeat structured content as text, and declare resources if you embed them", CALL),
        ),
        *under("server/tools#security-considerations",
            (M, "Validate arguments", "tools.validates-input"),
            (M, "Control access, limit rates and clean outputs", ABUSE),
        ),
    ],
    "Resources": [
        *under("schema#resource", (M, "Give resources, templates and contents their shapes", "resources.shape")),
        *under("server/resources#common-uri-schemes",
            (M, "Write URIs by RFC 3986", "resources.shape"),
            (S, "Use `https` only for what the client can fetch itself", MEANING),
        ),
        *under("server/resources#error-handling",
            (M, "Answer a missing resource with -32602, never with empty contents", "resources.not-found"),
            (S, "Answer an internal error with -32603", INSIDE),
        ),
        *under("server/resources#security-considerations",
            (M, "Validate URIs", "resources.not-found"),
            (M, "Encode binary data", "resources.base64"),
            (S, "Check permissions", TOKEN),
            (M, "Keep file paths inside their root", ABUSE),
        ),
    ],
    "Prompts, completion and logging": [
        *under("schema#prompt", (M, "Give each prompt its schema's shape", "prompts.shape")),
        *under("server/prompts#promptmessage",
            (M, "Give messages their shape, and embedded resources a URI and a media type", "prompts.messages"),
            (M, "Send images, audio and blobs in Base64", "resources.base64"),
        ),
        *under("server/prompts#error-handling",
            (S, "Answer an unknown prompt with -32602", "prompts.unknown"),
            (S, "Validate arguments, and answer a missing one with -32602", "prompts.missing-arguments"),
        ),
        *under("server/prompts#security", (M, "Guard prompts against injection", ABUSE)),
        *under(f"{UTILITIES}/completion",
            (M, "Declare completions if you serve them", "completion.declared"),
            (M, "Give a completion its shape, with 100 values at most", "completion.shape"),
            (S, "Answer -32601 if you have none, and -32602 to bad params", "completion.errors prompts.unknown"),
            (S, "Rank suggestions by relevance", MEANING),
            (M, "Limit their rate, and disclose nothing through them", ABUSE),
        ),
        *under(f"{UTILITIES}/logging",
            (M, "Declare logging if you send logs", "logging.declared"),
            (M, "Send logs only on the stream of a request that sets a level", "stream.no-unasked listen.filtered"),
            (S, "Answer an unknown level with -32602", "logging.invalid-level"),
            (M, "Keep secrets and personal data out of logs", MEANING),
        ),
    ],
    "Authorization": [
        *under("auth#protocol-requirements", (S, "If you protect a server, do it with OAuth", "auth.uses-oauth")),
        *under("auth#error-handling",
            (M, "Answer missing credentials with 401", "auth.challenge"),
            (M, "Answer too small a scope with 403, and name all that is needed", TOKEN),
        ),
        *under("authd#protected-resource-metadata-discovery-requirements",
            (M, "Make resource metadata findable", "auth.prm-found"),
        ),
        *under("authd#authorization-server-location",
            (M, "Name an authorization server in it", "auth.prm-servers"),
            (M, "Name yourself in it as `resource` (RFC 9728)", "auth.prm-resource"),
            (M, "Serve metadata as JSON under 200 (RFC 9728, RFC 8414)", "auth.metadata-type"),
        ),
        *under("auth#canonical-server-uri", (S, "Leave out a final slash that means nothing", MEANING)),
        *under("auth#scope-selection-strategy", (S, "Name a scope in the challenge", "auth.scope-hint")),
        *under("auth#refresh-tokens", (S, "Do not ask for `offline_access`", "auth.no-offline-access")),
        *under("auth#token-handling",
            (M, "Answer an invalid token with 401", "auth.bad-token-401"),
            (M, "Accept only tokens issued for you, and heed scope hierarchies", TOKEN),
            (M, "Store tokens safely, and pass none on", INSIDE),
        ),
        *under("auths#confused-deputy-problem", (M, "As a proxy, get consent for each client", TOKEN)),
    ],
    "The authorization server": [
        *under("authd#authorization-server-metadata-discovery",
            (M, "Publish metadata under your exact issuer", "auth.as-metadata"),
            (M, "Give it the required fields (RFC 8414)", "auth.as-fields"),
        ),
        *under("auths#communication-security", (M, "Serve every endpoint over https", "auth.as-https")),
        *under("auths#authorization-code-protection", (M, "Advertise PKCE", "auth.pkce")),
        *under("authr#client-id-metadata-documents",
            (S, "Take client ID metadata documents", "auth.cimd"),
            (M, "Validate such a document and its redirect URIs", TOKEN),
        ),
        *under("auth#authorization-response-validation", (S, "Send `iss`, and say so in the metadata", "auth.iss")),
        *under("auths", (M, "Follow OAuth 2.1: match redirect URIs exactly, and rotate refresh tokens", TOKEN)),
    ],
}
# fmt: on


def page(table):
    def row(each):
        rules = ", ".join(f"[`{rule}`](rules.md#{rule.partition('.')[0]})" for rule in each.rules)
        return f"[{each.text}]({clause_url(each.clause, R2026_07)})", each.level, rules or f"None. {each.judged_by}"

    has_rule = Counter(bool(each.rules) for section in REQUIREMENTS.values() for each in section)
    parts = [f"Of these {has_rule.total()} rows, {has_rule[True]} have a rule."]
    for title, section in REQUIREMENTS.items():
        parts.append(f"## {title}\n\n{table(('Requirement', 'Level', 'Rule'), map(row, section))}")
    return "\n\n".join(parts)
