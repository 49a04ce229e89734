"""The `query` command."""

import json
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from analysis.db.selection import usable_scans
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.terminal import print_table, say

MAX_TABLE_ROWS = 500


class QueryFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def query(
    sql: Annotated[
        str,
        typer.Argument(
            metavar="SQL", help="A query in DuckDB's SQL. SHOW TABLES lists the tables, and DESCRIBE their columns."
        ),
    ],
    scans: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SCAN]...", help="Scan folders, exports, or folders of those. Default: data/scans."),
    ] = None,
    output: Annotated[
        QueryFormat,
        option(None, f"A table shows up to {MAX_TABLE_ROWS} rows. CSV is safe to open in a spreadsheet.", "--format"),
    ] = QueryFormat.TABLE,
) -> None:
    """Run SQL over the tables of one or more scans.

    The tables hold the rows of every scan that you name, so name one scan or group by scan_id.
    """
    from analysis.db.dataset import Dataset
    from analysis.db.query import cell_text, csv_lines, run_query
    from analysis.privacy.notices import withheld_notices

    found, notes = usable_scans(scans or [Path("data/scans")], allow_partial=True)
    say(*notes)
    for scan in found:
        if scan.status != "complete":
            say(f"Scan {scan.id} is {scan.status}.")
    series = dict.fromkeys(scan.series for scan in found)
    if len(series) > 1:
        say(f"These scans are of several series ({', '.join(series)}); `scans.series` tells them apart.")
    columns, rows = run_query(Dataset(found), sql)
    say(*withheld_notices(found, sql))
    if output is QueryFormat.JSON:
        _print_json(columns, rows)
    elif output is QueryFormat.CSV:
        for line in csv_lines(columns, rows):
            print(line)
    else:
        print_table(columns, [list(map(cell_text, row)) for row in islice(rows, MAX_TABLE_ROWS)])
        if next(rows, None) is not None:
            say(f"Only the first {MAX_TABLE_ROWS} rows are shown; --format csv or json gives all.")


def _print_json(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print an array of objects, a row at a time. A repeated column name gets its position as a suffix."""
    names = [name if name not in columns[:place] else f"{name}_{place}" for place, name in enumerate(columns)]
    print("[", end="")
    separator = "\n"
    for row in rows:
        print(separator + json.dumps(dict(zip(names, row, strict=True))), end="")
        separator = ",\n"
    print("\n]")
