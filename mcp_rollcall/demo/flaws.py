"""One switch for each rule. A flaw has the id of the rule that it breaks."""

from collections.abc import Iterable

from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Rule
from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.server import Server
from mcp_rollcall.demo.site import Handler
from mcp_rollcall.demo.wall import Wall

# The kind of server that shows a flaw, where its rule's revisions do not say.
_KIND = {
    "rpc.bad-request-errors": "legacy",
    "rpc.standard-codes": "legacy",
    "legacy.version-header": "legacy",
    "logging.declared": "legacy",
    "stream.notification-shape": "legacy",
    "stdio.exits-on-eof": "stdio",
    "stdio.stale-cancel": "stdio",
    "health.survives": "legacy",
    "health.responsive": "legacy",
    "sse.endpoint-event": "sse",
    "deprecated.http-sse": "sse",
    "stdio.stdout-clean": "stdio",
    "rpc.ignores-notifications": "stdio",
}


def _kind(rule: Rule) -> str:
    return _KIND.get(rule.id, "wall" if rule.group == "auth" else "stateful" if rule.until else "modern")


# flaw: the kind of server that shows it, and what it does
FLAWS: dict[str, tuple[str, str]] = {rule.id: (_kind(rule), f"Breaks: {rule.meaning}") for rule in CATALOGUE} | {
    "stdio-crash": ("stdio", "The process exits on an unknown method."),
    "stdio-hang": ("stdio", "The process never answers an unknown method."),
}


def flawed_server(kind: str, flaws: Iterable[str] = ()) -> Handler:
    """A modern, dual, legacy, stateful or sse server, or with `wall` a modern one behind OAuth."""
    flaws = frozenset(flaws)
    return Wall(Server("modern", Methods(flaws)), flaws) if kind == "wall" else Server(kind, Methods(flaws))
