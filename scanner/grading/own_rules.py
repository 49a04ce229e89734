"""A researcher's own rules over a scan. They read what was recorded, and can cost no rows but their own."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from checks.errors import RollcallError
from checks.judging.grade import Finding, Outcome, judge
from checks.judging.rule import Rule
from checks.observation.observe import Observation
from checks.observation.transcript import Depth
from scanner.check.selection import load_own_rules, with_catalogue
from scanner.formats.files import checksum

log = logging.getLogger(__name__)


def usable_rule_files(paths: Iterable[Path]) -> list[Path]:
    """The rule files that load. One that raises is left out with a warning; a missing one or a clash of ids raises."""
    files: dict[Path, list[Rule]] = {}
    for path in paths:
        try:
            files[path.resolve()] = load_own_rules(path)
        except RollcallError as error:
            if not path.is_file():
                raise
            log.warning("Going on without these rules: %s", error)
    rules = [rule for found in files.values() for rule in found]
    with_catalogue(rules)
    for rule in rules:
        if rule.depth is Depth.FULL:
            log.warning("The rule %s gets no rows: it needs a probe that a scan does not send.", rule.id)
    return list(files)


def checksums_of(files: Iterable[Path]) -> list[str]:
    """The sorted checksums of rule files, which identify the set whatever its names and order."""
    return sorted(map(checksum, files))


@cache
def rules_of(files: tuple[Path, ...]) -> list[Rule]:
    """The rules in these files, loaded once in each worker. A file that raises has none."""
    rules: list[Rule] = []
    for path in files:
        with suppress(RollcallError):
            rules += load_own_rules(path)
    return rules


def own_findings(seen: Observation, rules: Iterable[Rule]) -> list[Finding]:
    """The findings of own rules. Whatever one of them raises becomes a finding with the outcome `error`."""
    findings = []
    for rule in rules:
        try:
            findings += judge(seen, [rule])
        except BaseException as escape:  # such as sys.exit(), which `judge` lets through
            findings.append(Finding(rule.id, rule.level, Outcome.ERROR, message=type(escape).__name__))
    return findings
