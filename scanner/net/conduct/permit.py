"""The allow-list: what may leave this program, whatever a plan asks for."""

from checks.observation.transcript import Depth, Request
from checks.parse.jsontext import as_object
from checks.plan import probes
from checks.plan.scope import Scope

_CENSUS_METHODS = probes.LIST_METHODS | {
    "server/discover",
    "initialize",
    "notifications/initialized",
    "ping",
    probes.UNKNOWN_METHOD,
}
_FULL_METHODS = probes.READ_ONLY_METHODS | {
    "notifications/cancelled",
    "subscriptions/listen",
    probes.UNKNOWN_NOTIFICATION,
}
# These change something unless the parameter is one that we invented.
_PARAMETER_THAT_MUST_BE_INVENTED = {"logging/setLevel": "level", "resources/subscribe": "uri"}
_CENSUS_HEADERS = frozenset(
    {"accept", "origin", "last-event-id", "mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id"}
)


class NotPermitted(Exception):
    """A bug: the plan asked for something that its depth does not allow."""


def require_permitted(request: Request, scope: Scope) -> None:
    """Raise NotPermitted unless the scope allows this request."""
    if not _is_permitted(request, scope):
        raise NotPermitted(f"the probe {request.probe} is not allowed at depth {scope.depth}")


def _is_permitted(request: Request, scope: Scope) -> bool:
    message = request.message or {}
    method = message.get("method")
    params = as_object(message.get("params"))
    name = params.get("uri" if method == "resources/read" else "name")
    invented = isinstance(name, str) and name.startswith(probes.INVENTED)
    if scope.depth is Depth.FULL:
        if method == "tools/call":
            opted_in = scope.call_tools != "none" or any(name == trigger.tool for trigger in scope.triggers)
            return name is None or invented or opted_in
        if method in _PARAMETER_THAT_MUST_BE_INVENTED:
            return str(params.get(_PARAMETER_THAT_MUST_BE_INVENTED[method])).startswith(probes.INVENTED)
        return request.message is None or method in _CENSUS_METHODS or method in _FULL_METHODS
    if request.malformed or request.answers or not _CENSUS_HEADERS.issuperset(map(str.lower, request.headers)):
        return False
    if request.message is None:
        return request.verb in ("GET", "DELETE")
    return method in _CENSUS_METHODS or (method in ("prompts/get", "resources/read") and invented)
