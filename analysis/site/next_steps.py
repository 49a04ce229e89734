"""What the site tells the owner of a server to do next."""

from analysis.site.results import Row
from checks.protocol.revisions import HEADLINE
from checks.traits import DEFINITIONS

_CHECK = "`mcp-rollcall check URL` shows the evidence, and tests a change at once."

_BY_ACCESS = {
    "auth_required": "Test it yourself, since we never sign in. "
    "`mcp-rollcall check URL --token TOKEN` gives you the verdict and the clients.",
    "blocked": f"See whether the filter or the limit in front of the server turns MCP clients away too. {_CHECK}",
    "not_mcp": f"See that the listed URL is that of the MCP endpoint itself, with its whole path. {_CHECK}",
    "unreachable": f"Bring the server back up, or update its listing if it has moved or closed. {_CHECK}",
    "not_probed": "This says nothing against the server. `mcp-rollcall check URL` asks it from your own machine.",
}
_BY_REASON = {
    "dns": f"Give the host name a DNS record, or update the listing if the server has moved or closed. {_CHECK}",
    "tls": f"Serve a valid certificate for this host name, with its whole chain. {_CHECK}",
    "app_paused": f"Keep the app awake and within its quota, since a client may not wait for it. {_CHECK}",
    "silent_stream": f"Turn off buffering and compression of event streams in the proxy. {_CHECK}",
    "session_taken": f"Give each client a session of its own. {_CHECK}",
    "address_refused": "List a URL that can be reached from the internet, or ship the server as a package.",
}


def next_step(server: Row) -> str:
    """The advice for a server's latest state. Code is in backticks."""
    if server["has_left"]:
        return "It is no longer listed, so we no longer scan it. If it still runs, publish its entry again."
    if server["access"] != "open":
        return _BY_REASON.get(server["access_reason"]) or _BY_ACCESS.get(server["access"], _CHECK)
    if server["readiness"] == "not_ready":
        return f"{_upgrade(server) or 'Upgrade your MCP library, or mend the faults below by hand.'} {_CHECK}"
    if server["readiness"] == "ahead":
        return f"Serve this revision too, for the clients that have not moved on yet. {_CHECK}"
    if server["readiness"] != "ready":
        return "A deciding request got no clear answer. `mcp-rollcall check URL` asks again, and shows each reply."
    if server["failed"] or any(outcome not in ("works", "unknown") for _, outcome, *_ in server["clients"]):
        return f"Mend the faults below, which cost you clients or break the specification. {_CHECK}"
    return "Nothing here needs mending. `mcp-rollcall check URL` tests more, and shows what we do not publish."


def _upgrade(server: Row) -> str:
    """The advice that goes with a server's framework, or else its SDK."""
    for name in (server["framework"], server["sdk_family"]):
        if name in DEFINITIONS and (advice := DEFINITIONS[name].advice(needs_upgrade=server["era"] == "legacy")):
            return advice
    return ""


def advice_for_stack(name: str, revision: str) -> str:
    """The advice for all users of an SDK or a framework. Empty if we have none for that revision."""
    stack = DEFINITIONS.get(name)
    if stack is None or revision != HEADLINE:
        return ""
    return stack.advice()
