"""The commands that read scan folders: report, diff and query.

DuckDB is loaded inside each command, so that a scan does not carry it.
"""

import json
from contextlib import ExitStack
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from analysis.db.selection import one_series, usable_scans
from checks.errors import RollcallError
from checks.protocol.revisions import HEADLINE
from checks.util.text import printable
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.terminal import print_figures, print_table, say
from scanner.formats.scans import Scan

MAX_TABLE_ROWS = 500
MAX_LISTED_CHANGES = 20
_THESE_SCANS = Path("-")
_SUMMARY = {
    "access": "Access",
    "readiness": "Ready, by unit",
    "protocol.era": "Era",
    "protocol.version": "Newest version demonstrated",
    "levers": "What would move the number",
    "client_reach.tested": "Tested clients",
    "cohorts": "Named lists",
}


class ReportCommand(TyperCommand):
    """Typer has no flag whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        followed = zip(args, [*args[1:], "--"], strict=False)
        filled = [
            f"{arg}={_THESE_SCANS}" if arg == "--lookup" and after[:2] == "--" else arg for arg, after in followed
        ]
        return super().parse_args(ctx, filled)


class QueryFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def _scans(paths: list[Path], allow_partial: bool) -> list[Scan]:
    scans, notes = usable_scans(paths, allow_partial=allow_partial)
    for note in notes:
        say(note)
    return scans


def report(
    scans: flags.Scans,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path("data/report"),
    allow_partial: flags.AllowPartial = False,
    series: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Default: the registry's. Repeat it to join several.")
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Only the endpoints that meet this condition.")
    ] = None,
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="Also a list of URLs or entry names. Repeatable.")
    ] = None,
    lookup: Annotated[
        Path | None,
        typer.Option(metavar="[EXPORT]", help="Add a search over this named export, or over one of these scans."),
    ] = None,
    revision: Annotated[str, typer.Option(metavar="DATE", help="The revision that readiness is about.")] = HEADLINE,
) -> None:
    """Write a site, report.md and aggregates.json for the newest scan, with trends over the others."""
    from analysis.db.view import View
    from analysis.figures.aggregates import compared_scans
    from analysis.publication import demand_revision
    from analysis.site import write_report
    from analysis.site.chapters import clients
    from analysis.site.prose import without_marks
    from mcp_rollcall.cli.cohorts import read_cohorts
    from mcp_rollcall.routines.lookup import named_export
    from scanner.settings import make_settings

    demand_revision(revision)
    chosen = one_series(scans, series or (), allow_partial=allow_partial)
    view = View(chosen.scans, revision, where)
    cohorts = read_cohorts(cohort or [], compared_scans(view))
    for note in chosen.notes:
        say(note)
    with ExitStack() as stack:
        if lookup == _THESE_SCANS:
            lookup = stack.enter_context(named_export(chosen.scans, make_settings({}, None).exclude))
        site = write_report(view, out, cohorts, chosen.series, lookup)
    for line in (site.scope.subtitle, *site.scope.warnings, site.finding):
        print(printable(line))
    for id_, title in _SUMMARY.items():
        if (figure := site.figures.get(id_)) and figure.rows:
            print(f"\n{title}")
            print_figures(figure.columns, [list(map(without_marks, row)) for row in figure.rows])
    for page in site.chapters:
        if page.path.endswith(f"-{clients.PATH}"):
            print(printable(f"\n{without_marks(page.finding)}\nMore: {out / page.path}"))
    print(f"\nThe whole report: {out / 'index.html'}")


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier scan folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later one.")],
    as_json: flags.AsJson = False,
    allow_partial: flags.AllowPartial = False,
) -> None:
    """Show what changed on the servers in both scans, with arrivals and departures apart."""
    from analysis.history.diff import diff as compare

    sides = [_scans([path], allow_partial) for path in (old, new)]
    for path, scans in zip((old, new), sides, strict=True):
        if len(scans) != 1:
            raise RollcallError(f"{path} holds {len(scans)} scans; name one of them")
    result = compare(sides[0][0], sides[1][0])
    if result["not_comparable"]:
        say(f"Changes may be ours, not theirs, because the older scan differs: {result['not_comparable']}.")
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        _print_diff(result)


def _print_diff(result: dict[str, Any]) -> None:
    from analysis.history.tool_lists import TOOLS_UNSEEN

    moved = [row for row in result["movement"] if row["change"] == "moved"]
    print(
        f"{sum(row['n'] for row in moved)} of {result['in_both']} endpoints in both scans changed class; "
        f"{len(result['arrivals'])} arrived, {len(result['departures'])} departed "
        f"and {len(result['moves'])} changed URL."
        + (f" A sample or a partial scan lacks {result['unobserved']} more." if result["unobserved"] else "")
    )
    parts = {"Classes": moved, "The ready count": [row for row in result["reconciliation"] if row["n"]]}
    parts |= {"Rules": result["rules"], "Endpoints": result["changes"], "New URLs": result["moves"]}
    parts |= {"Tools": result["tool_changes"], "Instructions and prompts": result["text_changes"]}
    if unseen := result["tools_unseen"]:
        print(f"On {len(unseen)} of those in both, a scan could not see all tools, so changes may be missing.")
        parts["Tools not seen"] = [
            row | {side: TOOLS_UNSEEN.get(row[side], "read whole") for side in ("before", "after")} for row in unseen
        ]
    for title, rows in parts.items():
        if rows:
            hidden = ("change", "share") if rows is moved else ("tool_id",)
            columns = [name for name in rows[0] if name not in hidden]
            if len(rows) > MAX_LISTED_CHANGES:
                title += f" (the first {MAX_LISTED_CHANGES} of {len(rows)}; --json has all)"
            print(f"\n{title}")
            print_table(columns, [[row[name] for name in columns] for row in rows[:MAX_LISTED_CHANGES]])


def query(
    sql: Annotated[
        str,
        typer.Argument(metavar="SQL", help="DuckDB SQL. SHOW TABLES lists what there is."),
    ],
    scans: Annotated[list[Path] | None, typer.Argument(metavar="[SCAN]...", help="Default: data/scans.")] = None,
    output: Annotated[
        QueryFormat, typer.Option("--format", help="CSV is safe to open in a spreadsheet.")
    ] = QueryFormat.TABLE,
) -> None:
    """Run SQL over the tables of one or more scans."""
    from analysis.db.dataset import Dataset
    from analysis.db.query import cell_text, csv_lines, run_query
    from analysis.privacy.notices import withheld_notices

    found = _scans(scans or [Path("data/scans")], allow_partial=True)
    for scan in found:
        if scan.status != "complete":
            say(f"Scan {scan.id} is {scan.status}.")
    if len(series := dict.fromkeys(scan.series for scan in found)) > 1:
        say(f"These scans are of several series ({', '.join(series)}); `scans.series` tells them apart.")
    columns, rows = run_query(Dataset(found), sql)
    for notice in withheld_notices(found, sql):
        say(notice)
    if output is QueryFormat.JSON:
        names = [name if name not in columns[:place] else f"{name}_{place}" for place, name in enumerate(columns)]
        print("[", end="")
        for place, row in enumerate(rows):
            print("," if place else "", json.dumps(dict(zip(names, row, strict=True))), sep="\n", end="")
        print("\n]")
    elif output is QueryFormat.CSV:
        for line in csv_lines(columns, rows):
            print(line)
    else:
        print_table(columns, [list(map(cell_text, row)) for row in islice(rows, MAX_TABLE_ROWS)])
        if next(rows, None) is not None:
            say(f"Only the first {MAX_TABLE_ROWS} rows are shown; --format csv or json gives all.")
