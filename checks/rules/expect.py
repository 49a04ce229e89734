"""Judgements that many rules share."""

from collections.abc import Iterator, Mapping

from checks import signals, spec
from checks.listing import Listing, ListKind
from checks.observe import NotProbed, Observation
from checks.parse.jsontext import Json
from checks.rule import Condition, Doubt, Notes, Problem
from checks.transcript import Exchange

Types = Mapping[str, type | tuple[type, ...]]


def drew(exchange: Exchange) -> str:
    return f"{exchange.probe} drew {exchange.summary}"


def unmeasured(exchange: Exchange) -> Doubt:
    return Doubt(exchange, f"{drew(exchange)}, which proves nothing")


def doubt_about(exchange: Exchange) -> Doubt | None:
    """Why this reply says nothing about the request that drew it."""
    if signals.is_unmeasured(exchange):
        return unmeasured(exchange)
    if signals.wants_credentials(exchange):
        return Doubt(exchange, f"{exchange.probe} needs credentials")
    return None


def was_dispatched(exchange: Exchange) -> bool:
    """The request got as far as the server's method table."""
    return exchange.result is not None or exchange.code == spec.METHOD_NOT_FOUND


def has_control(seen: Observation) -> bool:
    if seen.is_modern:
        return seen.control is not None
    return any(map(was_dispatched, seen.all("ping", "origin", "tools")))


def refusal(seen: Observation, exchange: Exchange, code: int | None, status: int | None = None) -> Notes:
    """A negative probe passes only if it was refused in the right way while a valid request was served."""
    status = status if exchange.status else None
    if doubt := doubt_about(exchange):
        yield doubt
    elif exchange.result is None and not has_control(seen):
        yield Doubt(exchange, "no valid request was served, so a refusal proves nothing")
    elif (code is not None and exchange.code != code) or (status and exchange.status != status):
        wanted = [f"HTTP {status}"] * bool(status) + [f"error {code}"] * (code is not None)
        yield Problem(exchange, f"{drew(exchange)}, not {' and '.join(wanted)}")


def refusals(seen: Observation, probes: tuple[str, ...], code: int, status: int | None = None) -> Notes:
    """Judge each of these probes that was sent. The first must have been."""
    for exchange in (seen.need(probes[0]), *filter(None, map(seen.last, probes[1:]))):
        yield from refusal(seen, exchange, code, status)


def wrong_types(value: Json, required: Types, optional: Types) -> Iterator[str]:
    for key, kind in {**required, **optional}.items():
        if key not in value:
            if key in required:
                yield f"has no {key}"
        elif not isinstance(value[key], kind):
            yield f"has a {key} that is null" if value[key] is None else f"has a {key} of the wrong type"


def lists(*kinds: ListKind) -> Condition:
    """For rules about a list's content: it was served, or is declared and was not asked for."""

    def applies(seen: Observation) -> bool:
        listings = [seen.listings[kind] for kind in kinds]
        return any(each.pages or (each.first is None and seen.declares(each.kind.capability)) for each in listings)

    return applies


def whole(listing: Listing) -> Notes:
    """Part of a list can prove a failure, but never a pass."""
    if listing.first is None:
        raise NotProbed(listing.kind.probe)
    if listing.truncated:
        yield Doubt(listing.last, f"only part of {listing.kind.method} was read")
