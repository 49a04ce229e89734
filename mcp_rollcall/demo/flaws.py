"""The flaws that a demo server can be given. There is one for each rule, with the id of the rule that it breaks."""

from collections.abc import Iterable
from typing import NamedTuple

from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Rule
from mcp_rollcall.demo.loopback import Handler
from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.server import Server
from mcp_rollcall.demo.wall import Wall

# The kind of server that shows a flaw, where its rule's revisions do not say.
_KIND_BY_RULE = {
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


class Flaw(NamedTuple):
    server_kind: str  # that shows it
    description: str


def _kind_that_shows(rule: Rule) -> str:
    if rule.id in _KIND_BY_RULE:
        return _KIND_BY_RULE[rule.id]
    if rule.group == "auth":
        return "wall"
    return "stateful" if rule.until else "modern"


FLAWS = {rule.id: Flaw(_kind_that_shows(rule), f"Breaks: {rule.meaning}") for rule in CATALOGUE} | {
    "stdio-crash": Flaw("stdio", "The process exits on an unknown method."),
    "stdio-hang": Flaw("stdio", "The process never answers an unknown method."),
}


def flawed_server(kind: str, flaws: Iterable[str] = ()) -> Handler:
    """A modern, dual, legacy, stateful or sse server, or with `wall` a modern one behind OAuth."""
    flaws = frozenset(flaws)
    if kind == "wall":
        return Wall(Server("modern", Methods(flaws)), flaws)
    return Server(kind, Methods(flaws))
