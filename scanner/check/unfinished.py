"""Whether a check broke off before it could try every rule that it must judge."""

from collections.abc import Mapping

from checks.access import http_hints
from checks.judging.grade import Finding, Outcome, Verdict
from checks.judging.rule import Level, Rule
from checks.observation.answers import lost_its_session
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Fault, Transport
from checks.plan.probes import OPT_IN

_SERVER_GONE = (Fault.RESET, Fault.REFUSED, Fault.EXITED)
_MAX_NAMED = 3


def why_unfinished(seen: Observation, verdict: Verdict, selected: Mapping[str, Rule]) -> str | None:
    """Why a list could not be read or a `must` rule could not be tried, or None if the check is complete."""
    needed = {probe for rule in selected.values() for probe in rule.probes}
    for kind, listing in seen.listings.items():
        last = listing.last
        if last and kind.probe in needed and last.response is None and (last.fault or last.reply.is_stream):
            reason = f"{kind.method} drew {last.summary}, so its items were not judged"
            if last.fault is Fault.TIMEOUT:
                reason += "; try a longer --timeout"
            return reason
    health = next((each.outcome for each in verdict.findings if each.rule == "health.survives"), None)
    musts = [each for each in verdict.findings if each.level is Level.MUST and each.rule in selected]
    untried = [each.rule for each in musts if _is_untried(seen, each, selected[each.rule], health)]
    if not untried:
        return None
    names = ", ".join(untried[:_MAX_NAMED])
    if len(untried) > _MAX_NAMED:
        names += f" and {len(untried) - _MAX_NAMED} more"
    return f"the server stopped answering, so {names} could not be tried"


def _was_cut_short(seen: Observation, health: Outcome | None) -> bool:
    """Whether the visit stopped early, as it does when throttled or out of time.

    The usual sign is that the last request, which `health.survives` reads, was never sent.
    """
    depth = seen.transcript.depth
    if depth is not Depth.FULL:
        return depth is Depth.CENSUS and seen.transport is not Transport.HTTP_SSE and health is Outcome.NOT_PROBED
    last = next(exchange for exchange in reversed(seen.exchanges) if exchange.probe not in ("delete", "recheck"))
    return health is Outcome.NOT_PROBED or http_hints.is_unmeasured(last)


def _is_untried(seen: Observation, finding: Finding, rule: Rule, health: Outcome | None) -> bool:
    """Whether a rule is undecided because the server stopped answering."""
    if finding.outcome is Outcome.NOT_PROBED:
        is_the_owners_choice = rule.group == "auth" or OPT_IN.issuperset(rule.probes)
        return not is_the_owners_choice and _was_cut_short(seen, health)
    if finding.outcome is not Outcome.INCONCLUSIVE or finding.exchange is None:
        return False
    exchange = seen.transcript.exchanges[finding.exchange]
    if exchange.sent is None and rule.group == "auth":  # a metadata lookup, which is in no session
        return False
    return exchange.result is None and (
        health is Outcome.FAIL or exchange.fault in _SERVER_GONE or lost_its_session(exchange)
    )
