"""Which rules and clients a check judges: the catalogue, the owner's own rules, --only, --skip and --client."""

import difflib
import runpy
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path

from checks.clients import client_named
from checks.errors import RollcallError
from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Rule, rules_in
from checks.plan.probes import Probe


def load_own_rules(path: Path) -> list[Rule]:
    """The rules that a Python file defines. This runs the file, as any import would."""
    if not path.is_file():
        raise RollcallError(f"cannot read {path}: there is no such file")
    try:
        rules = rules_in(runpy.run_path(str(path)))
    except (Exception, SystemExit) as error:
        raise RollcallError(_describe_failure(path, error)) from error
    if not rules:
        raise RollcallError(f"{path} defines no rule; decorate a function with mcp_rollcall.rule")
    return rules


def _describe_failure(path: Path, error: BaseException) -> str:
    """The line of a rule file at which loading it failed, and the error."""
    if isinstance(error, SyntaxError):
        return f"{path}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return f"{path}, line {lines[-1] if lines else 1}: {type(error).__name__}: {error}"


def with_catalogue(own_rules: Iterable[Rule]) -> list[Rule]:
    """The built-in rules and then these. Two rules with one id, or two probes with one name, are refused."""
    rules = {rule.id: rule for rule in CATALOGUE}
    probes: dict[str, Probe] = {}
    for rule in own_rules:
        if rules.setdefault(rule.id, rule) is not rule:
            raise RollcallError(f"two rules have the id {rule.id}; give yours a group of its own, such as acme.")
        for probe in rule.own_probes:
            if probes.setdefault(probe.name, probe) != probe:
                raise RollcallError(f"two different probes are named {probe.name}; rename one")
    return list(rules.values())


def matching(rules: Sequence[Rule], patterns: Iterable[str]) -> list[Rule]:
    """The rules that the patterns name. Each pattern is an id or a group, or several with commas between."""
    names = [name.strip().removesuffix(".*") for pattern in patterns for name in pattern.split(",")]
    known = {name for rule in rules for name in (rule.id, rule.group)}
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            advice = f"did you mean {close[0]}?" if close else "`mcp-rollcall rules` lists them"
            raise RollcallError(f"there is no rule or group {name!r}; {advice}")
    return [rule for rule in rules if rule.id in names or rule.group in names]


def client_ids(names: Iterable[str]) -> tuple[str, ...]:
    """The ids of the named clients. Each name is an id, or several with commas between."""
    return tuple(client_named(part).id for name in names for part in name.split(","))


def select(rules: Sequence[Rule], only: Sequence[str], skip: Sequence[str]) -> dict[str, Rule]:
    """The rules that --only and --skip leave, by id."""
    skipped = {rule.id for rule in matching(rules, skip)}
    chosen = matching(rules, only) if only else rules
    return {rule.id: rule for rule in chosen if rule.id not in skipped}
