"""Expectations that many rules share. Each `expect_` function yields the problems and doubts that it finds."""

from checks.access import http_hints
from checks.judging.rule import Condition, Doubt, Notes, Problem
from checks.observation.answers import lost_its_session, proves_nothing, was_dispatched
from checks.observation.observe import NotProbed, Observation
from checks.observation.paged_list import ListKind, PagedList
from checks.observation.transcript import Exchange
from checks.protocol import message_shapes, spec
from checks.protocol.revisions import NEWEST
from checks.protocol.shape_language import Shape, find_mismatch
from checks.util.text import quote


def drew(exchange: Exchange) -> str:
    """What a probe got, as in "ping drew HTTP 500 and no JSON-RPC response"."""
    return f"{exchange.probe} drew {exchange.summary}"


def unmeasured(exchange: Exchange) -> Doubt:
    """The doubt about a reply that no rule may judge."""
    return Doubt(exchange, f"{drew(exchange)}, which proves nothing")


def no_control(refusal: Exchange) -> Doubt:
    """The doubt about a refusal, where `has_control` is false."""
    return Doubt(refusal, "no valid request was served, so a refusal proves nothing")


def doubt_about(exchange: Exchange) -> Doubt | None:
    """A doubt, if this reply says nothing about the request that drew it."""
    if proves_nothing(exchange):
        return unmeasured(exchange)
    if lost_its_session(exchange):
        return Doubt(exchange, f"the session was lost: {drew(exchange)}")
    if http_hints.wants_credentials(exchange):
        return Doubt(exchange, f"{exchange.probe} needs credentials")
    if exchange.code == spec.MISSING_CAPABILITY and exchange.sent_version and exchange.probe != "no-capabilities":
        return Doubt(exchange, f"{exchange.probe} needs a capability that we lack")
    return None


def last_tries(seen: Observation, *probes: str) -> list[Exchange]:
    """Each request of these probes once: a repeat, as after throttling or in a new session, replaces it."""
    if len(sent := seen.all(*probes)) < 2:
        return sent
    tries = {(e.probe, e.method, str(e.params.get("name", e.params.get("uri")))): e for e in sent}
    return list(tries.values())


def asks_for_input(exchange: Exchange) -> bool:
    return exchange.result is not None and exchange.result.get("resultType") == "input_required"


def completed(seen: Observation, *probes: str) -> list[Exchange]:
    """The last tries of these probes that drew a final result."""
    return [e for e in last_tries(seen, *probes) if e.result is not None and not asks_for_input(e)]


def has_control(seen: Observation) -> bool:
    """Whether some valid request was served, so that a refusal of an invalid one means something."""
    if seen.is_modern:
        return seen.control is not None
    return any(map(was_dispatched, seen.all("ping", "origin", "tools")))


def expect_refusal(seen: Observation, exchange: Exchange, code: int | None, status: int | None = None) -> Notes:
    """Expect a negative probe to be refused with this code and status, while a valid request was served."""
    status = status if exchange.status else None
    if doubt := doubt_about(exchange):
        yield doubt
    elif asks_for_input(exchange) and status is None:
        yield Doubt(exchange, f"the server asked for input before it looked at {exchange.probe}")
    elif exchange.status == 403 and exchange.response is None:
        yield Doubt(exchange, f"{exchange.probe} was forbidden before it was looked at")
    elif exchange.result is None and not has_control(seen):
        yield no_control(exchange)
    elif (code is not None and exchange.code != code) or (status and exchange.status != status):
        wanted = []
        if status:
            wanted.append(f"HTTP {status}")
        if code is not None:
            wanted.append(f"error {code}")
        yield Problem(exchange, f"{drew(exchange)}, not {' and '.join(wanted)}")


def expect_refusals(seen: Observation, probes: tuple[str, ...], code: int, status: int | None = None) -> Notes:
    """Expect a refusal of each of these probes that was sent. The first must have been."""
    for exchange in (seen.need(probes[0]), *filter(None, map(seen.last, probes[1:]))):
        yield from expect_refusal(seen, exchange, code, status)


def expect_served(seen: Observation, exchange: Exchange) -> Notes:
    """Expect an unusual but valid request to be served, if an ordinary one was."""
    if exchange.result is not None:
        return
    if doubt := doubt_about(exchange):
        yield doubt
    elif has_control(seen):
        yield Problem(exchange, drew(exchange))
    else:
        yield Doubt(exchange, "no valid request was served")


def expect_ignored(notification: Exchange) -> Notes:
    if notification.response is not None or not notification.accepted:
        yield doubt_about(notification) or Problem(notification, drew(notification))


def expect_header_refusal(seen: Observation, exchange: Exchange) -> Notes:
    """Expect wrong headers to draw 400 and -32020.

    A 4xx with no JSON-RPC error is only a doubt, since an intermediary may refuse wrong headers in that way.
    """
    if exchange.response is None and 400 <= (exchange.status or 0) < 500:
        yield doubt_about(exchange) or Doubt(exchange, f"{drew(exchange)}, as only an intermediary may answer")
    else:
        yield from expect_refusal(seen, exchange, spec.HEADER_MISMATCH, 400)


def expect_shape(seen: Observation, exchange: Exchange | None, what: str, value: object, shape: Shape) -> Notes:
    if mismatch := find_mismatch(value, shape, seen.revision or NEWEST):
        yield Problem(exchange, f"{what}: {mismatch}")


def expect_page_shapes(seen: Observation, listing: PagedList) -> Notes:
    for page in listing.pages:
        yield from expect_shape(seen, page, listing.kind.method, page.result, message_shapes.PAGES[listing.kind.key])


def expect_list_shape(seen: Observation, listing: PagedList, noun: str, named_by: str = "name") -> Notes:
    revision = seen.revision or NEWEST
    item_shape = message_shapes.ITEMS[listing.kind.key]
    yield from expect_page_shapes(seen, listing)
    for page, item in listing.objects:
        if mismatch := find_mismatch(item, item_shape, revision):
            yield Problem(page, f"{noun} {quote(item.get(named_by))}: {mismatch}")


def has_list(*kinds: ListKind) -> Condition:
    """The condition of a rule about a list's content: it was served, or is declared and was not asked for."""

    def applies(seen: Observation) -> bool:
        for kind in kinds:
            listing = seen.listings[kind]
            if listing.pages or (listing.first is None and seen.declares(kind.capability)):
                return True
        return False

    return applies


def expect_whole_list(listing: PagedList) -> Notes:
    """Expect the list to have been read to its end. Part of a list can prove a failure, but never a pass."""
    if listing.first is None:
        raise NotProbed(listing.kind.probe)
    if listing.truncated:
        yield Doubt(listing.last, f"only part of {listing.kind.method} was read")
