"""The rules command."""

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
    """Such as "practice 2024-11-05 to 2025-06-18; must from 2025-11-25"."""
    spans: dict[str, list[str]] = {}
    for revision, level in rule.levels.items():
        spans.setdefault(level, []).append(revision)
    parts = [
        f"{level} from {span[0]}"
        if span[-1] == NEWEST and not rule.until
        else f"{level} {' to '.join(dict.fromkeys((span[0], span[-1])))}"
        for level, span in spans.items()
    ]
    return "; ".join(parts + ([f"{rule.unclaimed} if the revision is unknown"] if rule.unclaimed else []))


def depth_text(rule: Rule) -> str:
    """A scan sends an HTTP+SSE server fewer probes."""
    applies = R2025_11 in rule.levels and Transport.HTTP_SSE in (rule.transports or Transport)
    deeper = applies and rule.depth is Depth.CENSUS and HTTP_SSE_CENSUS.isdisjoint(rule.probes)
    return f"{rule.depth}; full on HTTP+SSE" if deeper else rule.depth


def _described(rule: Rule) -> dict[str, Any]:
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
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="A rule or a group.")] = None,
    as_json: flags.AsJson = False,
) -> None:
    """List the rules, or show one with its clause and fix."""
    found = matching(CATALOGUE, [name]) if name else CATALOGUE
    if as_json:
        print(json.dumps([_described(rule) for rule in found], indent=2))
    elif len(found) == 1:
        (rule,) = found
        facts = {"Level": levels_text(rule), "Depth": depth_text(rule), "Probes": ", ".join(rule.probes)}
        facts |= {"Fix": rule.fix, "Clause": rule.url}
        print(f"{rule.id}: {rule.meaning}", *(f"{key}: {value}" for key, value in facts.items() if value), sep="\n")
    else:
        print_table(
            ("rule", "level", "depth", "passes when"), [(r.id, r.level, depth_text(r), r.meaning) for r in found]
        )
