"""The cache hints of 2026-07-28."""

import re

from checks.judging.rule import MUST, PRACTICE, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.paged_list import listed_names
from checks.observation.transcript import Exchange
from checks.parse.jsontext import Json, as_object, is_integer
from checks.plan.probes import LIST_METHODS
from checks.protocol.revisions import R2026_07
from checks.protocol.spec import CACHE_SCOPES
from checks.rules.expect import expect_whole_list
from checks.util.text import quote

MAX_PLAUSIBLE_TTL_MS = 365 * 24 * 3600 * 1000
_CLAUSE = "server/utilities/caching#cacheable-results"
_LIST_PROBES = ("tools", "prompts", "resources", "templates")
_PROBES = ("discover", *_LIST_PROBES, "read")
_CACHEABLE = LIST_METHODS | {"server/discover", "resources/read"}
_PERSONAL = re.compile(r"[a-z0-9]@[a-z0-9-]{1,63}\.[a-z]{2}|(?:^|[_./-])(?:user|account)[_/-]\d{3}", re.I)


def _cacheable(seen: Observation) -> list[tuple[Exchange, Json]]:
    return [
        (exchange, result)
        for exchange, result in seen.results
        if exchange.probe in _PROBES and exchange.method in _CACHEABLE
        if result.get("resultType", "complete") == "complete"
    ]


@rule(
    "cache.ttl",
    MUST,
    since=R2026_07,
    when=_cacheable,
    probes=_PROBES,
    spec=_CLAUSE,
    fix="Return an integer ttlMs of 0 or more with every discover, list and read result.",
    public=True,
)
def ttl_is_present(seen: Observation) -> Notes:
    """Cacheable results say how long they stay fresh."""
    for exchange, result in _cacheable(seen):
        if not (is_integer(ttl := result.get("ttlMs")) and ttl >= 0):
            yield Problem(exchange, f"{exchange.method} has no valid ttlMs")


@rule(
    "cache.scope",
    MUST,
    since=R2026_07,
    when=_cacheable,
    probes=_PROBES,
    spec=_CLAUSE,
    fix='Return a cacheScope of "public" or "private" with every discover, list and read result.',
    public=True,
)
def scope_is_present(seen: Observation) -> Notes:
    """Cacheable results say who may cache them."""
    for exchange, result in _cacheable(seen):
        if result.get("cacheScope") not in CACHE_SCOPES:
            yield Problem(exchange, f"{exchange.method} has no valid cacheScope")


@rule(
    "cache.scope-across-pages",
    MUST,
    since=R2026_07,
    probes=_LIST_PROBES,
    when=lambda seen: any(len(listing.pages) > 1 for listing in seen.listings.values()),
    spec="server/utilities/caching#interaction-with-pagination",
    fix="Give every page of a list the same cacheScope.",
    public=True,
)
def pages_share_a_scope(seen: Observation) -> Notes:
    """The pages of one list share a scope."""
    for listing in seen.listings.values():
        if len(listing.pages) < 2:
            continue
        first, *later = [as_object(page.result).get("cacheScope") for page in listing.pages]
        for page, scope in zip(listing.pages[1:], later, strict=True):
            if scope != first:
                yield Problem(page, f"{listing.kind.method} changes its cacheScope to {quote(scope)}")
        yield from expect_whole_list(listing)


@rule(
    "cache.plausible",
    PRACTICE,
    since=R2026_07,
    when=_cacheable,
    probes=("discover", *_LIST_PROBES),
    spec="server/utilities/caching#choosing-a-cache-scope",
    fix="Give ttlMs in milliseconds, under a year, and mark lists that differ by user as private.",
    public=True,
)
def hints_are_plausible(seen: Observation) -> Notes:
    """The lifetime is under a year, and public lists do not look personal."""
    for exchange, result in _cacheable(seen):
        if is_integer(ttl := result.get("ttlMs")) and ttl > MAX_PLAUSIBLE_TTL_MS:
            yield Problem(exchange, f"{exchange.method} may be cached for more than a year")
        if result.get("cacheScope") == "public" and any(map(_PERSONAL.search, listed_names(exchange))):
            yield Problem(exchange, f"{exchange.method} is public, but has an item named after a user")
