"""The obstacles that any reply can hold for an SDK: a quirk, or a result of another shape."""

from checks.clients import causes
from checks.clients.causes import Cause
from checks.clients.evidence import Step
from checks.clients.outcome import Obstacle
from checks.clients.sdk_behaviour import Sdk
from checks.observation.transcript import Exchange
from checks.protocol.revisions import NEWEST
from checks.protocol.shape_language import Flaw, Shape, flaw_in
from checks.tools.definition import Tool

# By the start of a flaw's path.
_OF_RESULTS = {
    ".serverInfo": causes.SERVER_INFO,
    ".capabilities": causes.CAPABILITIES,
    ".resultType": causes.RESULT_TYPE,
    ".ttlMs": causes.CACHE_HINTS,
    ".cacheScope": causes.CACHE_HINTS,
}
_OF_TOOLS = {
    ".inputSchema.type": causes.INPUT_SCHEMA_TYPE,
    ".outputSchema.type": causes.OUTPUT_SCHEMA_TYPE,
    ".inputSchema.properties": causes.SCHEMA_PROPERTIES,
    ".inputSchema.required": causes.SCHEMA_PROPERTIES,
    ".outputSchema.properties": causes.SCHEMA_PROPERTIES,
    ".outputSchema.required": causes.SCHEMA_PROPERTIES,
}
# A null in these is not fixed by leaving the field out.
_REQUIRED = (".name", ".version", ".type", ".src", ".protocolVersion", *_OF_RESULTS, "]")


def quirk_obstacles(client: Sdk, step: Step) -> list[Obstacle]:
    """An obstacle for each quirk of the reply that the client does not tolerate."""
    sent = step.exchange
    return [
        Obstacle(quirk.cause, sent, f"{sent.method or sent.verb}: {quirk.detail}")
        for quirk in step.quirks
        if quirk not in client.tolerates
    ]


def shape_obstacles(sent: Exchange, result: object, shape: Shape, cause: Cause | None = None) -> list[Obstacle]:
    """The obstacle, if a result does not have the shape. Without a `cause`, the flaw's place decides it."""
    flaw = flaw_in(result, shape, NEWEST)
    if flaw is None:
        return []
    return [Obstacle(cause or _cause_of(flaw, _OF_RESULTS, causes.RESULT_SHAPE), sent, f"{sent.method}: {flaw}")]


def tool_shape_obstacles(tools: list[Tool], shape: Shape) -> list[Obstacle]:
    obstacles = []
    for tool in tools:
        if flaw := flaw_in(tool.definition, shape, NEWEST):
            cause = _cause_of(flaw, _OF_TOOLS, causes.TOOL_SHAPE)
            if flaw.path == ".inputSchema":
                cause = causes.INPUT_SCHEMA_TYPE
            obstacles.append(Obstacle(cause, tool.page, f"{tool.label}: {flaw}"))
    return obstacles


def _cause_of(flaw: Flaw, by_path: dict[str, Cause], otherwise: Cause) -> Cause:
    if flaw.complaint.startswith("is null") and not flaw.path.endswith(_REQUIRED):
        return causes.NULL_FIELD
    return next((cause for path, cause in by_path.items() if flaw.path.startswith(path)), otherwise)
