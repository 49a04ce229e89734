"""The `rules` command."""

import json
from typing import Annotated, Any

import typer

from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Rule
from checks.observation.transcript import Depth, Transport
from checks.plan.probes import HTTP_SSE_CENSUS
from checks.protocol.revisions import NEWEST, R2025_11
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.terminal import print_table
from scanner.check.selection import matching


def levels_text(rule: Rule) -> str:
    """A rule's level in each revision, such as "practice 2024-11-05 to 2025-06-18; must from 2025-11-25"."""
    revisions_by_level: dict[str, list[str]] = {}
    for revision, level in rule.levels.items():
        revisions_by_level.setdefault(level, []).append(revision)
    parts = []
    for level_name, revisions in revisions_by_level.items():
        if revisions[-1] == NEWEST and not rule.until:
            parts.append(f"{level_name} from {revisions[0]}")
        elif len(revisions) == 1:
            parts.append(f"{level_name} {revisions[0]}")
        else:
            parts.append(f"{level_name} {revisions[0]} to {revisions[-1]}")
    if rule.unclaimed:
        parts.append(f"{rule.unclaimed} if the revision is unknown")
    return "; ".join(parts)


def depth_text(rule: Rule) -> str:
    """The depth that a rule needs. It can be more on HTTP+SSE, where a scan sends fewer probes."""
    applies_to_sse = R2025_11 in rule.levels and (not rule.transports or Transport.HTTP_SSE in rule.transports)
    if applies_to_sse and rule.depth is Depth.CENSUS and HTTP_SSE_CENSUS.isdisjoint(rule.probes):
        return f"{rule.depth}; full on HTTP+SSE"
    return rule.depth


def _as_json_object(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "group": rule.group,
        "level": rule.level,
        "since": rule.since,
        "until": rule.until,
        "levels": rule.levels,
        "level_if_unknown": rule.unclaimed,
        "transports": rule.transports,
        "depth": rule.depth,
        "probes": rule.probes,
        "meaning": rule.meaning,
        "fix": rule.fix,
        "spec_url": rule.url or None,
    }


def rules(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A rule, such as cache.ttl, or a group, such as cache.")
    ] = None,
    as_json: flags.AsJson = False,
) -> None:
    """List the rules that servers are judged by, or show one.

    One rule is shown with its level, its fix and the clause of the specification that it comes from.
    """
    found = matching(CATALOGUE, [name]) if name else CATALOGUE
    if as_json:
        print(json.dumps([_as_json_object(rule) for rule in found], indent=2))
    elif len(found) == 1:
        _print_rule(found[0])
    else:
        rows = [(rule.id, rule.level, depth_text(rule), rule.meaning) for rule in found]
        print_table(("rule", "level", "depth", "passes when"), rows)


def _print_rule(rule: Rule) -> None:
    print(f"{rule.id}: {rule.meaning}")
    facts = {
        "Level": levels_text(rule),
        "Depth": depth_text(rule),
        "Probes": ", ".join(rule.probes),
        "Fix": rule.fix,
        "Clause": rule.url,
    }
    for label, value in facts.items():
        if value:
            print(f"{label}: {value}")
