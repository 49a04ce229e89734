"""Signs that a visit harmed a server: it answered, and from some request on gave only errors."""

from collections.abc import Sequence
from dataclasses import dataclass

from checks.access import http_hints
from checks.observation.answers import may_be_transient, was_dispatched
from checks.observation.transcript import Exchange, Fault, Transport
from checks.plan.probes import METADATA_PROBES, ORDINARY

MIN_ERRORS = 4  # in a visit that ended before its `recheck`
_OUR_LIMITS = (Fault.TOO_LARGE, Fault.UNDECODABLE, Fault.OPTED_OUT, Fault.ADDRESS_REFUSED, Fault.PROXY_REFUSED)


@dataclass(frozen=True)
class Harm:
    """The requests around which a server began to fail. They show no cause: it may have gone down by itself."""

    suspects: tuple[Exchange, ...]  # the last request that it answered, the first that it did not, or both
    last_error: Exchange
    was_steady: bool  # it gave no error before

    @property
    def after(self) -> Exchange:
        return self.suspects[0]


def is_error(exchange: Exchange) -> bool:
    """Whether the server failed, as opposed to refusing a request or asking us to wait."""
    is_deliberate = http_hints.is_throttled(exchange) or http_hints.asks_for_a_pause(exchange)
    return may_be_transient(exchange) and not is_deliberate and exchange.fault not in _OUR_LIMITS


def since_last_answer(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """The last exchange that showed the server at work, and all after it. Empty if none did."""
    own = [e for e in exchanges if e.probe not in METADATA_PROBES and e.via is not Transport.STDIO]
    while own and own[-1].probe == "delete":  # a proxy, or what is left of the server, may still accept these
        own.pop()
    for place in reversed(range(len(own))):
        exchange = own[place]
        if was_dispatched(exchange) or exchange.reply.announced is not None:
            return own[place:]
    return []


def find_harm(exchanges: Sequence[Exchange]) -> Harm | None:
    """The harm that a visit shows, if it ended in errors that a new start did not cure."""
    ending = since_last_answer(exchanges)
    if not ending or not is_error(ending[-1]):
        return None
    errors = list(filter(is_error, ending))
    if ending[-1].probe != "recheck" and len(errors) < MIN_ERRORS:
        return None
    last_answered = ending[max(0, _place(errors[0], ending) - 1)]
    before = exchanges[: _place(last_answered, exchanges)]
    return Harm(_suspects(last_answered, errors), errors[-1], was_steady=not any(map(is_error, before)))


def _place(exchange: Exchange, exchanges: Sequence[Exchange]) -> int:
    return next(place for place, each in enumerate(exchanges) if each is exchange)


def _suspects(last_answered: Exchange, errors: list[Exchange]) -> tuple[Exchange, ...]:
    """The requests that may have crashed the server.

    One that does so often fails in a way of its own. Otherwise the unusual requests around the first error are suspect.
    """
    first, *later = errors
    was_hung_up_on = first.requests > 1 + len(first.redirects)  # and so was sent again
    differs = bool(later) and (first.status, first.fault) != (later[0].status, later[0].fault)
    if first.probe not in ORDINARY and (was_hung_up_on or differs):
        return (first,)
    unusual = tuple(e for e in (last_answered, first) if e.probe not in ORDINARY)
    return unusual or (last_answered,)
