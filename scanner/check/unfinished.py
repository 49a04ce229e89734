"""Whether a check broke off before it could try what it owes a verdict on."""

from collections.abc import Mapping

from checks.access import http_hints
from checks.judging.grade import Finding, Outcome, Verdict
from checks.judging.rule import Level, Rule
from checks.observation.answers import lost_its_session
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Fault, Transport
from checks.plan.probes import OPT_IN

_GONE = (Fault.RESET, Fault.REFUSED, Fault.EXITED)
_MAX_NAMED = 3


def why_unfinished(seen: Observation, verdict: Verdict, selected: Mapping[str, Rule]) -> str | None:
    read = {probe for rule in selected.values() for probe in rule.probes}
    for kind, listing in seen.listings.items():
        last = listing.last
        if last and kind.probe in read and last.response is None and (last.fault or last.reply.is_stream):
            mend = "; try a longer --timeout" * (last.fault is Fault.TIMEOUT)
            return f"{kind.method} drew {last.summary}, so its items were not judged{mend}"
    health = next((each.outcome for each in verdict.findings if each.rule == "health.survives"), None)
    musts = [each for each in verdict.findings if each.level is Level.MUST and each.rule in selected]
    if untried := [each.rule for each in musts if _is_untried(seen, each, selected[each.rule], health)]:
        more = f" and {len(untried) - _MAX_NAMED} more" * (len(untried) > _MAX_NAMED)
        return f"the server stopped answering, so {', '.join(untried[:_MAX_NAMED])}{more} could not be tried"
    return None


def _was_cut_short(seen: Observation, health: Outcome | None) -> bool:
    """A visit stops when throttled or out of time, most often before the request that `health.survives` reads."""
    depth = seen.transcript.depth
    if depth is not Depth.FULL:
        return depth is Depth.CENSUS and seen.transport is not Transport.HTTP_SSE and health is Outcome.NOT_PROBED
    last = next(exchange for exchange in reversed(seen.exchanges) if exchange.probe not in ("delete", "recheck"))
    return health is Outcome.NOT_PROBED or http_hints.is_unmeasured(last)


def _is_untried(seen: Observation, finding: Finding, rule: Rule, health: Outcome | None) -> bool:
    if finding.outcome is Outcome.NOT_PROBED:
        is_the_owners_choice = rule.group == "auth" or OPT_IN.issuperset(rule.probes)
        return not is_the_owners_choice and _was_cut_short(seen, health)
    if finding.outcome is not Outcome.INCONCLUSIVE or finding.exchange is None:
        return False
    exchange = seen.transcript.exchanges[finding.exchange]
    if exchange.sent is None and rule.group == "auth":  # a metadata lookup, which is in no session
        return False
    return exchange.result is None and (health is Outcome.FAIL or exchange.fault in _GONE or lost_its_session(exchange))
