"""The `diff` command."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from analysis.db.selection import usable_scans
from checks.errors import RollcallError
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.terminal import print_table, say
from scanner.formats.scans import Scan

MAX_LISTED_CHANGES = 20


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier scan folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later scan folder.")],
    as_json: flags.AsJson = False,
    allow_partial: flags.AllowPartial = False,
) -> None:
    """Show what changed between two scans.

    It compares the servers that are in both: their access, readiness, rules and tools. Servers that arrived or departed
    are counted apart.
    """
    from analysis.history.diff import diff as compare

    result = compare(_one_scan(old, allow_partial), _one_scan(new, allow_partial))
    if result["not_comparable"]:
        say(f"Changes may be ours, not theirs, because the older scan differs: {result['not_comparable']}.")
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        _print_diff(result)


def _one_scan(path: Path, allow_partial: bool) -> Scan:
    scans, notes = usable_scans([path], allow_partial=allow_partial)
    say(*notes)
    if len(scans) != 1:
        raise RollcallError(f"{path} holds {len(scans)} scans; name one of them")
    return scans[0]


def _print_diff(result: dict[str, Any]) -> None:
    from analysis.history.tool_lists import TOOLS_UNSEEN

    changed_class = [row for row in result["movement"] if row["change"] == "moved"]
    headline = (
        f"{sum(row['n'] for row in changed_class)} of {result['in_both']} endpoints in both scans changed class; "
        f"{len(result['arrivals'])} arrived, {len(result['departures'])} departed "
        f"and {len(result['moves'])} changed URL."
    )
    if result["unobserved"]:
        headline += f" A sample or a partial scan lacks {result['unobserved']} more."
    print(headline)
    unseen = [
        row | {side: TOOLS_UNSEEN.get(row[side], "read whole") for side in ("before", "after")}
        for row in result["tools_unseen"]
    ]
    if unseen:
        print(f"On {len(unseen)} of those in both, a scan could not see all tools, so changes may be missing.")
    _print_section("Classes", changed_class, hidden=("change", "share"))
    _print_section("The ready count", [row for row in result["reconciliation"] if row["n"]])
    _print_section("Rules", result["rules"])
    _print_section("Endpoints", result["changes"])
    _print_section("New URLs", result["moves"])
    _print_section("Tools", result["tool_changes"], hidden=("tool_id",))
    _print_section("Instructions and prompts", result["text_changes"])
    _print_section("Tools not seen", unseen)


def _print_section(title: str, rows: list[dict[str, Any]], hidden: tuple[str, ...] = ()) -> None:
    if not rows:
        return
    if len(rows) > MAX_LISTED_CHANGES:
        title += f" (the first {MAX_LISTED_CHANGES} of {len(rows)}; --json has all)"
    print(f"\n{title}")
    columns = [name for name in rows[0] if name not in hidden]
    print_table(columns, [[row[name] for name in columns] for row in rows[:MAX_LISTED_CHANGES]])
