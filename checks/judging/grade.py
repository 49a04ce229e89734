"""Apply the rules to an observation, and draw its readiness for each revision from a few of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache, partial
from typing import NamedTuple

from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Doubt, Level, Problem, Rule
from checks.observation.observe import NotProbed, Observation
from checks.observation.transcript import Depth, Transport
from checks.protocol.revisions import HEADLINE, REVISIONS, Revision
from checks.util.text import shorten

MAX_MESSAGE_LENGTH = 500
_TESTED = [revision for revision in REVISIONS.values() if revision.readiness_tests]


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NOT_PROBED = "not_probed"
    ERROR = "error"


class Readiness(StrEnum):
    READY = "ready"
    NOT_READY = "not_ready"
    AHEAD = "ahead"  # it lists only later revisions
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    rule: str
    level: Level
    outcome: Outcome
    occurrences: int = 0
    message: str | None = None
    exchange: int | None = None  # its place in the transcript


class RevisionReadiness(NamedTuple):
    readiness: Readiness
    blockers: Sequence[str] = ()


@dataclass(frozen=True)
class Verdict:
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
        return [finding.level for finding in self.findings if finding.outcome == "fail"].count(Level.MUST)


Watch = Callable[[Sequence[Rule]], Iterable[Rule]]  # hands out each rule as its turn comes, or a stand-in for it
Scope = tuple[list[Rule], list[Level]]


def grade(seen: Observation, rules: Iterable[Rule] = CATALOGUE, watch: Watch = iter) -> Verdict:
    findings = judge(seen, rules, watch)
    return Verdict(findings, {revision.id: _standing(seen, findings, revision) for revision in _TESTED})


def judge(seen: Observation, rules: Iterable[Rule], watch: Watch = iter) -> list[Finding]:
    kind = seen.revision, seen.transport, seen.transcript.depth
    in_scope, levels = _catalogue_scope(*kind) if rules is CATALOGUE else _scope(rules, *kind)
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


def _scope(rules: Iterable[Rule], revision: str | None, transport: Transport | None, depth: Depth) -> Scope:
    """The rules for a kind of visit, and the level of each."""
    in_scope, levels = [], []
    for rule in rules:
        if (rule.depth is Depth.FULL and depth is not Depth.FULL) or (level := rule.level_for(revision)) is None:
            continue
        if rule.transports is None or transport in rule.transports:
            in_scope.append(rule)
            levels.append(level)
    return in_scope, levels


_catalogue_scope = lru_cache(maxsize=256)(partial(_scope, CATALOGUE))


def _finding(seen: Observation, rule: Rule, level: Level, notes: list[Problem | Doubt]) -> Finding:
    if not notes:
        return _passed(rule.id, level, seen.places.get(id(seen.last(rule.probes[0]))))
    problems = [note for note in notes if isinstance(note, Problem)]
    first, outcome = (problems[0], Outcome.FAIL) if problems else (notes[0], Outcome.INCONCLUSIVE)
    message = shorten(first.message, MAX_MESSAGE_LENGTH)
    return Finding(rule.id, level, outcome, len(problems or notes), message, seen.places.get(id(first.exchange)))


@lru_cache(maxsize=4096)
def _passed(rule: str, level: Level, exchange: int | None) -> Finding:
    return Finding(rule, level, Outcome.PASS, exchange=exchange)


def _standing(seen: Observation, findings: list[Finding], revision: Revision) -> RevisionReadiness:
    if not seen.is_open:
        return RevisionReadiness(Readiness.UNKNOWN)
    in_the_way = (*revision.readiness_tests, "deprecated.http-sse")
    if seen.aim != revision.id:
        seen = Observation(seen.transcript, revision.id)
        findings = judge(seen, (rule for rule in CATALOGUE if rule.id in in_the_way))
    if seen.is_ahead:
        return RevisionReadiness(Readiness.AHEAD)
    outcomes = {finding.rule: finding.outcome for finding in findings if finding.rule in in_the_way}
    if blockers := [rule for rule in in_the_way if outcomes.get(rule) is Outcome.FAIL]:
        return RevisionReadiness(Readiness.NOT_READY, blockers)
    tested = [outcomes[rule] for rule in revision.readiness_tests if rule in outcomes]
    passed = bool(tested) and all(outcome is Outcome.PASS for outcome in tested)
    return RevisionReadiness(Readiness.READY if passed else Readiness.UNKNOWN)
