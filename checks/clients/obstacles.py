"""The obstacles that any reply can hold for an SDK: a quirk, or a result of another shape."""

from checks.clients import causes
from checks.clients.causes import Cause
from checks.clients.evidence import Step
from checks.clients.outcome import Obstacle
from checks.clients.sdk_behaviour import Sdk
from checks.observation.transcript import Exchange
from checks.protocol.revisions import NEWEST
from checks.protocol.shape_language import Mismatch, Shape, find_mismatch
from checks.tools.definition import Tool

# By the start of a mismatch's path.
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
    """The obstacle, if a result does not have the shape. Without a `cause`, the mismatch's place decides it."""
    mismatch = find_mismatch(result, shape, NEWEST)
    if mismatch is None:
        return []
    return [
        Obstacle(cause or _cause_of(mismatch, _OF_RESULTS, causes.RESULT_SHAPE), sent, f"{sent.method}: {mismatch}")
    ]


def tool_shape_obstacles(tools: list[Tool], shape: Shape) -> list[Obstacle]:
    obstacles = []
    for tool in tools:
        if mismatch := find_mismatch(tool.definition, shape, NEWEST):
            cause = _cause_of(mismatch, _OF_TOOLS, causes.TOOL_SHAPE)
            if mismatch.path == ".inputSchema":
                cause = causes.INPUT_SCHEMA_TYPE
            obstacles.append(Obstacle(cause, tool.page, f"{tool.label}: {mismatch}"))
    return obstacles


def _cause_of(mismatch: Mismatch, by_path: dict[str, Cause], otherwise: Cause) -> Cause:
    if mismatch.complaint.startswith("is null") and not mismatch.path.endswith(_REQUIRED):
        return causes.NULL_FIELD
    return next((cause for path, cause in by_path.items() if mismatch.path.startswith(path)), otherwise)
