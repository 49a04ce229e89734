"""Apply the rules to an observation, and derive its readiness for each revision from a few of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Doubt, Level, Problem, Rule
from checks.observation.observe import NotProbed, Observation
from checks.observation.transcript import Depth, Transport
from checks.protocol.revisions import HEADLINE, REVISIONS, Revision
from checks.util.text import shorten

MAX_MESSAGE_LENGTH = 500
_TESTED = [revision for revision in REVISIONS.values() if revision.readiness_tests]


class Outcome(StrEnum):
    """How one rule came out on one endpoint.

    - `pass` or `fail`. A refusal passes only if the server also served a valid request.
    - `inconclusive`: the reply says nothing about the rule.
    - `not_probed`: the rule applies, but its probe was not sent.
    - `error`: a bug of ours.
    """

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NOT_PROBED = "not_probed"
    ERROR = "error"


class Readiness(StrEnum):
    """Whether an endpoint passes a revision's readiness tests.

    - `ready`: all pass. Stdio has no headers, so there the test of a header is left out.
    - `not_ready`: one fails. `blockers` lists which, and also `deprecated.http-sse`.
    - `ahead`: the server lists only later revisions. It is not counted among those that lag.
    - `unknown`: the endpoint is not open, or a test was inconclusive.
    """

    READY = "ready"
    NOT_READY = "not_ready"
    AHEAD = "ahead"
    UNKNOWN = "unknown"


class Finding(Struct, frozen=True):
    """The outcome of one rule on one endpoint."""

    rule: str
    level: Level
    outcome: Outcome
    occurrences: int = 0
    message: str | None = None
    exchange: int | None = None  # its place in the transcript


class RevisionReadiness(NamedTuple):
    """Whether a server is ready for one revision, and the failed rules that keep it from being so."""

    readiness: Readiness
    blockers: Sequence[str] = ()


@dataclass(frozen=True)
class Verdict:
    """An endpoint's findings and readiness. The properties are about the headline revision."""

    findings: Sequence[Finding]
    by_revision: Mapping[str, RevisionReadiness]  # by each revision that has readiness tests

    @property
    def readiness(self) -> Readiness:
        return self.by_revision[HEADLINE].readiness

    @property
    def blockers(self) -> Sequence[str]:
        return self.by_revision[HEADLINE].blockers

    @property
    def must_failures(self) -> int:
        failed = [finding.level for finding in self.findings if finding.outcome == "fail"]
        return failed.count(Level.MUST)


# Yields each rule just before it runs, or a substitute for it. A grading worker uses it to track where it is.
Watch = Callable[[Sequence[Rule]], Iterable[Rule]]
RulesAndLevels = tuple[list[Rule], list[Level]]


def grade(seen: Observation, rules: Iterable[Rule] = CATALOGUE, watch: Watch = iter) -> Verdict:
    """The findings of the rules, and the readiness that follows for each revision."""
    findings = judge(seen, rules, watch)
    return Verdict(findings, {revision.id: _readiness_for(seen, findings, revision) for revision in _TESTED})


def judge(seen: Observation, rules: Iterable[Rule], watch: Watch = iter) -> list[Finding]:
    """A finding for each of these rules that applies to the server."""
    if rules is CATALOGUE:
        in_scope, levels = _catalogue_scope(seen.revision, seen.transport, seen.transcript.depth)
    else:
        in_scope, levels = _scope(rules, seen.revision, seen.transport, seen.transcript.depth)
    findings = []
    for rule, level in zip(watch(in_scope), levels, strict=True):
        try:
            if rule.when is None or rule.when(seen):
                findings.append(_finding(seen, rule, level, list(rule.test(seen) or ())))
        except NotProbed as missing:
            findings.append(Finding(rule.id, level, Outcome.NOT_PROBED, 0, _why_not_sent(seen, str(missing))))
        except Exception as bug:  # costs this row alone, and is counted
            findings.append(Finding(rule.id, level, Outcome.ERROR, 0, shorten(repr(bug), MAX_MESSAGE_LENGTH)))
    return findings


def _why_not_sent(seen: Observation, probe: str) -> str:
    if why := seen.transcript.withheld.get(probe):
        return f"the probe {probe} was withheld, because {why}"
    return f"the probe {probe} was not sent"


def _scope(rules: Iterable[Rule], revision: str | None, transport: Transport | None, depth: Depth) -> RulesAndLevels:
    """The rules that are in scope for a kind of visit, and the level of each."""
    in_scope = []
    levels = []
    for rule in rules:
        level = rule.level_for(revision)
        fits_depth = rule.depth is not Depth.FULL or depth is Depth.FULL
        fits_transport = rule.transports is None or transport in rule.transports
        if level is not None and fits_depth and fits_transport:
            in_scope.append(rule)
            levels.append(level)
    return in_scope, levels


@lru_cache(maxsize=256)
def _catalogue_scope(revision: str | None, transport: Transport | None, depth: Depth) -> RulesAndLevels:
    return _scope(CATALOGUE, revision, transport, depth)


def _finding(seen: Observation, rule: Rule, level: Level, notes: list[Problem | Doubt]) -> Finding:
    """The finding that a rule's notes add up to. The first problem, or else the first doubt, gives the message."""
    if not notes:
        return Finding(rule.id, level, Outcome.PASS, 0, None, seen.places.get(id(seen.last(rule.probes[0]))))
    problems = [note for note in notes if isinstance(note, Problem)]
    outcome = Outcome.FAIL if problems else Outcome.INCONCLUSIVE
    first = problems[0] if problems else notes[0]
    message = shorten(first.message, MAX_MESSAGE_LENGTH)
    return Finding(rule.id, level, outcome, len(problems or notes), message, seen.places.get(id(first.exchange)))


def _readiness_for(seen: Observation, findings: list[Finding], revision: Revision) -> RevisionReadiness:
    """The endpoint's readiness for one revision, with the rules that block it."""
    if not seen.is_open:
        return RevisionReadiness(Readiness.UNKNOWN)
    deciding_rules = (*revision.readiness_tests, "deprecated.http-sse")
    if seen.aim != revision.id:
        seen = Observation(seen.transcript, revision.id)
        findings = judge(seen, (rule for rule in CATALOGUE if rule.id in deciding_rules))
    if seen.is_ahead:
        return RevisionReadiness(Readiness.AHEAD)
    outcomes = {finding.rule: finding.outcome for finding in findings if finding.rule in deciding_rules}
    if blockers := [rule for rule in deciding_rules if outcomes.get(rule) is Outcome.FAIL]:
        return RevisionReadiness(Readiness.NOT_READY, blockers)
    tested = [outcomes[rule] for rule in revision.readiness_tests if rule in outcomes]
    passed = bool(tested) and all(outcome is Outcome.PASS for outcome in tested)
    return RevisionReadiness(Readiness.READY if passed else Readiness.UNKNOWN)
