"""Lists, their capabilities and their pages."""

from checks.judging.rule import MUST, PRACTICE, SHOULD, STREAMABLE, Doubt, Notes, Problem, rule
from checks.observation.answers import proves_nothing
from checks.observation.observe import NotProbed, Observation
from checks.observation.paged_list import MAIN_LISTS, TOOLS, PagedList, listed_names
from checks.observation.transcript import Exchange
from checks.parse.jsontext import as_list, as_object
from checks.protocol import spec
from checks.protocol.revisions import R2026_07
from checks.rules.expect import doubt_about, drew, expect_refusals, expect_whole_list, last_tries, unmeasured

_CAPABILITIES = "server/tools#capabilities"


@rule(
    "list.declared-works",
    MUST,
    since=R2026_07,
    earlier=PRACTICE,
    when=lambda seen: seen.declared_lists,
    probes=["tools", "prompts", "resources"],
    spec=_CAPABILITIES,
    fix="Implement the list method of each capability that you declare, or stop declaring it.",
    public=True,
)
def declared_lists_answer(seen: Observation) -> Notes:
    """Each declared capability's list answers."""
    asked = [(listing, listing.first) for listing in seen.declared_lists if listing.first]
    problems: list[Problem | Doubt] = []
    for listing, first in asked:
        if listing.gated:
            problems.append(doubt_about(first) or Doubt(first, f"{listing.kind.method} needs credentials"))
        elif first.result is None:
            problems.append(doubt_about(first) or Problem(first, f"it is declared, but {drew(first)}"))
    if not problems and (unasked := [listing for listing in seen.declared_lists if not listing.first]):
        raise NotProbed(unasked[0].kind.probe)
    yield from problems


@rule(
    "list.served-is-declared",
    MUST,
    when=lambda seen: seen.greeting,
    probes=["tools", "undeclared"],
    spec=_CAPABILITIES,
    fix="Declare the tools, prompts or resources capability for each list that has items.",
    public=True,
)
def served_lists_are_declared(seen: Observation) -> Notes:
    """Whatever lists items is declared as a capability."""
    for exchange in (seen.listings[TOOLS].first or seen.need("tools"), *last_tries(seen, "undeclared")):
        kind = next(kind for kind in MAIN_LISTS if kind.method == exchange.method)
        if seen.declares(kind.capability):
            continue
        if as_list(as_object(exchange.result).get(kind.key)):
            yield Problem(exchange, f"{kind.method} has items, but {kind.capability} is not declared")
        elif proves_nothing(exchange):
            yield unmeasured(exchange)


def _relisted(seen: Observation) -> Exchange:
    """The second request for the control list: `relist`, or the plain one after it if that failed."""
    again = seen.need("relist")
    if again.result is not None:
        return again
    return seen.last("relist-plain") or again


@rule(
    "list.same-set",
    MUST,
    since=R2026_07,
    transports=STREAMABLE,
    when=lambda seen: seen.control_list,
    probes=["relist", "relist-plain", "relist-other"],
    spec=_CAPABILITIES,
    fix="Build lists from the request and its credentials alone, never from the connection.",
    public=True,
)
def lists_do_not_depend_on_the_connection(seen: Observation) -> Notes:
    """A list has the same items on another connection."""
    if seen.control_list:
        yield from _same_set(seen.control_list, _relisted(seen), seen.last("relist-plain"))
    for listing in seen.declared_lists:
        if tries := [exchange for exchange in seen.all("relist-other") if exchange.method == listing.kind.method]:
            yield from _same_set(listing, tries[0], tries[-1])


def _same_set(listing: PagedList, elsewhere: Exchange, back: Exchange | None) -> Notes:
    """Expect the same items on a new connection. `back` is a later request on the first one."""
    before = set(listed_names(listing.pages[0]))
    if elsewhere.result is None:
        yield unmeasured(elsewhere)
    elif set(listed_names(elsewhere)) != before:
        # Lists may change over time, so only a first connection that agrees with itself proves anything.
        if back and back.result is not None and set(listed_names(back)) == before and len(listing.pages) == 1:
            yield Problem(elsewhere, "a new connection got other items, while the first still got the same")
        else:
            yield Doubt(elsewhere, "the list changed, perhaps over time")


@rule(
    "list.same-order",
    SHOULD,
    since=R2026_07,
    probes=["relist"],
    spec=_CAPABILITIES,
    when=lambda seen: seen.control_list and seen.control_list.kind is TOOLS,
    fix="Sort the tools, or keep them in the order of registration.",
    public=True,
)
def tools_keep_their_order(seen: Observation) -> Notes:
    """The same tools come in the same order."""
    again = _relisted(seen)
    before = listed_names(seen.control) if seen.control else []
    after = listed_names(again)
    if again.result is None or set(before) != set(after):
        yield Doubt(again, "there is no second list of the same tools to compare")
    elif before != after:
        yield Problem(again, "the same tools came in another order")


@rule(
    "page.invalid-cursor",
    SHOULD,
    when=lambda seen: seen.control_list,
    probes=["bad-cursor"],
    spec="server/utilities/pagination#error-handling",
    fix="Refuse a cursor that you did not issue with -32602, even if you never paginate.",
    public=True,
)
def invented_cursor_is_refused(seen: Observation) -> Notes:
    """An invented cursor draws -32602."""
    yield from expect_refusals(seen, ("bad-cursor",), spec.INVALID_PARAMS)


def _paginated(seen: Observation) -> list[PagedList]:
    return [
        listing
        for listing in seen.listings.values()
        if listing.pages and isinstance(as_object(listing.pages[0].result).get("nextCursor"), str)
    ]


@rule(
    "page.cursor-works",
    SHOULD,
    when=_paginated,
    probes=["tools", "prompts", "resources", "templates"],
    spec="server/utilities/pagination#implementation-guidelines",
    fix="Accept each cursor that you issue, and leave nextCursor out of the last page.",
    public=True,
)
def cursors_lead_to_the_end(seen: Observation) -> Notes:
    """The server accepts its own cursors, and they do not loop."""
    for listing in _paginated(seen):
        last = listing.last
        if listing.looped:
            yield Problem(last, f"{listing.kind.method} repeats a cursor or a page")
        elif last and last.result is None:
            yield doubt_about(last) or Problem(last, f"with the server's own cursor, {drew(last)}")
        else:
            yield from expect_whole_list(listing)
