"""Plain words for the values in the figures."""

import re

from checks.clients import CLIENTS
from checks.traits import LABELS as TRAITS
from checks.util.text import printable
from scanner.formats.tables.history import CLIENT_EVENT

# Names that fit in a sentence, where a client's own title has an aside.
CLIENT_NAMES = {id_: client.title.partition(" (")[0] for id_, client in CLIENTS.items()} | {
    "typescript-2-auto": "TypeScript SDK 2 in auto mode",
    "modern-only": "TypeScript SDK 2 with no handshake",
    "openai-api": "OpenAI API",
    "anthropic-api": "Anthropic API",
}
_CLIENT_EVENTS = {
    CLIENT_EVENT + id_: CLIENT_NAMES[id_]
    + (" (by its documented limits, not run)" if client.basis == "documented" else "")
    for id_, client in CLIENTS.items()
}

LABELS = {
    # units
    "endpoint": "Endpoints",
    "host": "Hosts",
    "domain": "Domains",
    "publisher": "Publishers",
    "entry": "Registry entries",
    "without_largest_host": "Endpoints without the largest host",
    # clients
    "works": "Works",
    "loses_tools": "Loses tools",
    "cannot_connect": "Cannot connect",
    **_CLIENT_EVENTS,
    # funnel
    "malformed_entries": "Entries that could not be read",
    "latest_deleted": "Entries whose latest version is deleted",
    "entries": "Registry entries",
    "active_latest": "Active and latest",
    "with_remotes": "With a remote",
    "remote_urls": "Remote URLs",
    "excluded": "Excluded URLs",
    "excluded_placeholder": "Excluded: a placeholder is left",
    "excluded_not_http": "Excluded: not http(s)",
    "excluded_invalid_url": "Excluded: malformed",
    "excluded_documentation_domain": "Excluded: a documentation domain",
    "excluded_non_public_address": "Excluded: not a public address",
    "endpoints": "Distinct endpoints",
    "hosts": "Hosts",
    # classes
    "open": "Open",
    "auth_required": "Needs credentials",
    "blocked": "Blocked us",
    "not_mcp": "Not MCP",
    "unreachable": "Unreachable",
    "not_probed": "Not probed",
    "ready": "Ready",
    "not_ready": "Not ready",
    "ahead": "Ahead",
    "unknown": "Undecided",
    # protocol
    "modern": "New protocol only",
    "dual": "Old and new",
    "legacy": "Old protocol only",
    "streamable_http": "Streamable HTTP",
    "http_sse": "HTTP+SSE",
    "undetermined": "Undetermined",
    "other": "Other",
    # SDK families and platforms
    **TRAITS,
    "unrecognised": "Not recognised",
    # features
    "tools": "Tools",
    "prompts": "Prompts",
    "resources": "Resources",
    "completions": "Completions",
    "logging": "Logging (deprecated)",
    "tasks": "Tasks",
    "sessions": "Gives a session id",
    "gated_lists": "Lists need credentials",
    "https": "Listed with https",
    # authorization
    "uses_oauth": "Any sign of OAuth",
    "resource_metadata": "Resource metadata (RFC 9728)",
    "resource_exact": "Its resource is exactly the URL",
    "issuer_metadata": "Authorization server metadata",
    "pkce_s256": "PKCE with S256",
    "client_id_documents": "Client ID metadata documents",
    "dynamic_registration": "Dynamic registration (deprecated)",
    # tools
    "described": "Has a description",
    "schemas_valid": "Schemas are valid",
    "dialect_2020_12": "Uses JSON Schema 2020-12",
    "annotated": "Has annotations",
    "output_schema": "Has an output schema",
}

DATA_QUALITY = {
    "readiness_unknown": "Open endpoints with undecided readiness",
    "lists_truncated": "Open endpoints with a list read only in part",
    "tried_twice": "Endpoints that got a later try",
    "opted_out": "Endpoints that opted out",
    "given_up": "Endpoints given up on a slow or throttling host",
    "our_fault": "Endpoints lost to the scanner's own faults",
    "inconclusive": "Findings that are inconclusive",
    "not_probed": "Findings whose probe was not sent",
    "rule_errors": "Findings lost to a bug in a rule",
}

DISTRIBUTIONS = {
    "remote": "Remote only",
    "local": "Local only",
    "both": "Remote and local",
    "none": "No URL and no package",
}

LEVELS = {
    "must": "Required",
    "should": "Recommended",
    "practice": "Good practice",
    "readiness": "Asked by the newest revision",
}
GUARDED = "Each host counts once, and a total of fewer than 20 hosts, or of all, is not published."
NO_API_CALLED = "No API was called: this rests on documented limits alone."
COUNTED_WHOLE = ("endpoint", "entry", "without_largest_host")  # the other units count by their mean

FEATURE_NAMES = {
    "handshake": "The handshake",
    "session": "Sessions",
    "transport.http_sse": "The HTTP+SSE transport",
    "instructions": "Instructions",
    "cache.public": "Lists cached for all",
    "capability.tasks": "Old-style tasks",
    "capability.tools.listChanged": "Tool list notices",
    "capability.prompts.listChanged": "Prompt list notices",
    "capability.resources.listChanged": "Resource list notices",
    "capability.resources.subscribe": "Subscriptions",
    "extension.io.modelcontextprotocol/ui": "UI extension",
    "extension.io.modelcontextprotocol/enterprise-managed-authorization": "Enterprise sign-in",
    "extension.io.modelcontextprotocol/oauth-client-credentials": "Client credentials extension",
    "extension.other": "Other extensions",
    "tools.annotations": "Tool annotations",
    "tools.output_schema": "Output schemas",
    "tools.title": "Tool titles",
    "tools.icons": "Tool icons",
    "tools.ui": "Tools with a UI",
    "auth.client_id_documents": "Client ID documents",
    "auth.pkce": "PKCE",
    "auth.iss": "Issuer in responses",
    "auth.dpop": "Key-bound tokens",
}

SOURCES = {
    "official_registry": "the official MCP registry",
    "registry": "a registry other than the official one",
    "file": "a saved list of endpoints",
}


def faults(revision: str) -> dict[str, str]:
    """What is wrong with a server that a rule blocks."""
    return {
        "discover.implemented": f"Does not announce {revision} when asked",
        "modern.served": "Refuses requests without a handshake",
        "header.method-mismatch": "Does not properly refuse a header that contradicts the request",
        "deprecated.http-sse": "Speaks only the old HTTP+SSE transport",
    }


def label(value: object) -> str:
    """A value of a figure in words."""
    return LABELS.get(str(value), str(value))


def feature_label(feature: str) -> str:
    """A feature's name in words: the one that is given above, or else the end of its id."""
    if feature in FEATURE_NAMES:
        return FEATURE_NAMES[feature]
    name = re.split(r"[./]", feature)[-1].replace("_", " ").capitalize()
    return f"{name} extension" if feature.startswith("extension.") else name


def client_name(client: str) -> str:
    return CLIENT_NAMES.get(client, printable(client))
