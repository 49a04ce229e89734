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
from scanner.check.selection import load_house_rules, with_catalogue
from scanner.formats.files import checksum

log = logging.getLogger(__name__)


def usable_rule_files(paths: Iterable[Path]) -> list[Path]:
    """A mistyped name or a clash of ids stops the run. A file that raises is left out, with a warning."""
    files: dict[Path, list[Rule]] = {}
    for path in paths:
        try:
            files[path.resolve()] = load_house_rules(path)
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
    """What tells one set of rule files from another: neither their names nor their order."""
    return sorted(map(checksum, files))


@cache
def rules_of(files: tuple[Path, ...]) -> list[Rule]:
    """For a worker, which runs each file once more."""
    rules: list[Rule] = []
    for path in files:
        with suppress(RollcallError):
            rules += load_house_rules(path)
    return rules


def own_findings(seen: Observation, rules: Iterable[Rule]) -> list[Finding]:
    findings = []
    for rule in rules:
        try:
            findings += judge(seen, [rule])
        except BaseException as escape:  # such as sys.exit(), which `judge` lets through
            findings.append(Finding(rule.id, rule.level, Outcome.ERROR, message=type(escape).__name__))
    return findings
