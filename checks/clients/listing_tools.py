"""The obstacles that keep an SDK with a session from getting every tool of the list."""

from checks.clients import causes, tool_limits
from checks.clients.connecting import Session
from checks.clients.evidence import DISCOVERED, Evidence, failure_of
from checks.clients.obstacles import quirk_obstacles, shape_obstacles, tool_shape_obstacles
from checks.clients.outcome import Obstacle
from checks.clients.result_shapes import ResultShapes
from checks.clients.sdk_behaviour import Discovery, Handshake, Notification, Paging, Sdk
from checks.observation.paged_list import PagedList
from checks.observation.transcript import Transport
from checks.parse.jsontext import as_object
from checks.protocol.revisions import Era


def list_tools(client: Sdk, evidence: Evidence, session: Session) -> list[Obstacle]:
    """Every obstacle between a session and the whole list of tools."""
    first = evidence.listing.first
    read_in = first.sent_version if first else None  # None in the legacy era too
    if session.era is Era.MODERN and client.discovery:
        if first and read_in != DISCOVERED:
            return [Obstacle(causes.NOT_SENT, first, f"the list was not read in {DISCOVERED}")]
        obstacles = _obstacles_of_both_eras(client, client.discovery.shapes, evidence, session)
        return obstacles + _dropped_for_headers(client.discovery, evidence)
    assert client.handshake
    obstacles = _after_notification(client.handshake, evidence)
    obstacles += _obstacles_of_both_eras(client, client.handshake.shapes, evidence, session)
    for limit in client.handshake.list_limits:
        obstacles += [breach._replace(drops=None) for breach in evidence.breaches(limit)]
    return list(map(_carried_over, obstacles)) if read_in else obstacles


def _obstacles_of_both_eras(client: Sdk, shapes: ResultShapes, evidence: Evidence, session: Session) -> list[Obstacle]:
    if evidence.no_list:
        return [evidence.no_list]
    obstacles = [evidence.lost_session] if evidence.lost_session else []
    if client.needs_tools_declared and "tools" not in as_object(session.greeting.get("capabilities")):
        if not evidence.listing.size:
            return [Obstacle(causes.NO_TOOL_LIST, evidence.listing.first)]
        obstacles.append(Obstacle(causes.TOOLS_UNDECLARED, evidence.seen.greeting))
    if not evidence.list_suits_all:
        for step in evidence.pages:
            obstacles += quirk_obstacles(client, step)
            obstacles += shape_obstacles(step.exchange, step.exchange.result, shapes.page)
        obstacles += tool_shape_obstacles(evidence.seen.tools, shapes.tool)
    if client.keys_tools_by_name:
        obstacles += evidence.breaches(tool_limits.names_are_unique)
    listing = evidence.listing
    if listing.last is not listing.first or listing.truncated:
        obstacles += _of_later_pages(client.paging, listing)
    return obstacles


def _carried_over(obstacle: Obstacle) -> Obstacle:
    """What an obstacle in a dual-era server's modern list means for its legacy list, which we do not ask for.

    Both have the same tools. But other code frames the reply, and SDKs wrap an output that is no object.
    """
    if obstacle.cause in _CAUSES_IN_THE_TOOLS or obstacle.cause.is_doubt:
        return obstacle
    return obstacle._replace(cause=causes.NOT_SENT, detail=f"only the modern list was read; {obstacle.detail}")


_CAUSES_IN_THE_TOOLS = frozenset(
    {causes.TOOLS_UNDECLARED, causes.TOOL_SHAPE, causes.NULL_FIELD, causes.INPUT_SCHEMA_TYPE, causes.DUPLICATE_NAME}
    | {causes.SCHEMA_PROPERTIES, causes.OUTPUT_SCHEMA_PATTERN, causes.OUTPUT_SCHEMA_REFERENCE}
    | {causes.OUTPUT_SCHEMA_KEYWORD, causes.JSON_TEXT}
)


def _after_notification(handshake: Handshake, evidence: Evidence) -> list[Obstacle]:
    """What a failed `notifications/initialized` does to the list, for a client that does not wait for its reply."""
    failure = evidence.notification_obstacle
    if failure is None or handshake.notification is Notification.FAILS_CONNECTING:
        return []
    status = failure.exchange.status if failure.exchange else None
    if status and evidence.transport is Transport.STREAMABLE_HTTP and failure.cause is not causes.SESSION_LOST:
        is_ignored = handshake.notification is Notification.IGNORED or status == 404
        return [] if is_ignored else [failure]
    return [failure]


def _dropped_for_headers(discovery: Discovery, evidence: Evidence) -> list[Obstacle]:
    if evidence.transport is Transport.STDIO and not discovery.checks_headers_on_stdio:
        return []
    return evidence.breaches(discovery.header_limit)


def _of_later_pages(paging: Paging, listing: PagedList) -> list[Obstacle]:
    """The obstacles in the pages after the first, for a client that pages in this way."""
    last = listing.last
    assert last
    if paging is Paging.LEFT_TO_CALLER:
        has_more = listing.truncated or listing.size > len(listing.items_of(listing.pages[0]))
        return [Obstacle(causes.PAGES_LEFT_TO_CALLER, listing.first)] if has_more else []
    if last.result is None:
        return [failure_of(last)]
    if listing.truncated:
        return [Obstacle(causes.LIST_NOT_READ, last)]
    if not listing.looped:
        return []
    cursor = last.result.get("nextCursor")
    asked = last.params.get("cursor")
    before = listing.pages[-2] if listing.pages[-1] is last else listing.pages[-1]
    if cursor == asked and listing.items_of(last) == listing.items_of(before):
        if paging is Paging.FOLLOWED_UNTIL_REPEATED:
            return []
    elif cursor is None or cursor not in [as_object(page.result).get("nextCursor") for page in listing.pages]:
        return [Obstacle(causes.NOT_MODELLED, last, "a page repeats under another cursor")]
    return [Obstacle(causes.ENDLESS_PAGES, last)]
