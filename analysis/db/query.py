"""Run the user's own SQL over the tables, and write rows as JSON values or as CSV."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any

import duckdb

from analysis.db.dataset import Dataset
from analysis.db.files import first_line
from analysis.db.parsing import pinned_scans, reads_no_rows
from analysis.db.selection import as_one_series
from analysis.db.view import View
from checks.errors import RollcallError
from checks.util.text import printable
from scanner.formats.tables import TABLES

_BATCH = 10_000
# Also after a semicolon, where a spreadsheet in some locales starts a new cell despite the quotes.
_FORMULA = re.compile(r'(^|;)([\s"]*[=+@\uff1d\uff0b\uff0d\uff20-])')


def run_query(dataset: Dataset, sql: str) -> tuple[list[str], Iterator[list[Any]]]:
    """The columns, and the rows as JSON values. The dataset serves no other query afterwards."""
    try:
        needed = Dataset([]) if reads_no_rows(sql) else dataset_for(sql, dataset)
        cursor = needed.ready_for_only(sql).execute(sql)
        if cursor is None or not cursor.description:
            raise RollcallError("the SQL has no statement; try SELECT * FROM endpoints")
        columns = [column[0] for column in cursor.description]
        first = cursor.fetchmany(_BATCH)
    except duckdb.Error as error:
        raise RollcallError(explained(error)) from error

    def rows(batch: list[Any]) -> Iterator[list[Any]]:
        try:
            while batch:
                yield from ([json_value(cell) for cell in row] for row in batch)
                batch = cursor.fetchmany(_BATCH)
        except duckdb.Error as error:
            raise RollcallError(explained(error)) from error

    return columns, rows(first)


def dataset_for(sql: str, dataset: Dataset) -> Dataset:
    """The dataset to run some SQL on. History depends on every scan, so a pinned query gets its own scans alone."""
    ids = set(pinned_scans(sql))
    if not ids:
        return dataset
    scans = [scan for scan in dataset.scans if scan.id in ids]
    if missing := ids - {scan.id for scan in scans}:
        raise RollcallError(f"this SQL is pinned to the scan {min(missing)}, which is not among those given")
    return Dataset(as_one_series(scans))


def servers_in(dataset: Dataset, view: View) -> frozenset[str]:
    """The ids of the servers that meet a view's condition."""
    try:
        duckdb.SQLExpression(str(view.subset))  # one expression, so that nothing after it can change the query
    except duckdb.Error as error:
        raise RollcallError(
            f"--where takes one SQL condition, such as \"platform = 'vercel'\": {first_line(error)}"
        ) from error
    try:
        servers = frozenset(id_ for (id_,) in dataset.through(view).execute("FROM subset").fetchall())
    except duckdb.Error as error:
        raise RollcallError(f"--where: {explained(error)}") from error
    if not servers:
        note = "; an export has no URLs or other private columns" if any(s.is_exported for s in view.scans) else ""
        raise RollcallError(f"--where matches no endpoint{note}")
    return servers


def explained(error: duckdb.Error) -> str:
    """DuckDB's error as one line, with a hint on where to find the names."""
    candidates = [line.strip() for line in str(error).splitlines() if line.startswith("Candidate bindings")]
    message = " ".join([first_line(error), *candidates])
    if isinstance(error, duckdb.CatalogException):
        return f"{message} The tables are {', '.join(TABLES)}."
    if isinstance(error, duckdb.BinderException):
        return f"{message} (DESCRIBE endpoints lists a table's columns)"
    return message


def json_value(value: Any) -> Any:
    """A value from DuckDB as a JSON value."""
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else str(value)


def cell_text(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else value


def spreadsheet_safe(value: Any) -> Any:
    """A value with an apostrophe before any text that a spreadsheet would run as a formula. Numbers stay numbers."""
    return _FORMULA.sub(r"\1'\2", value) if isinstance(value, str) else value


def csv_lines(columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    yield csv_line(map(printable, columns))
    for row in rows:
        yield csv_line(printable(cell) if isinstance(cell, str) else cell for cell in map(cell_text, row))


def csv_line(cells: Iterable[Any]) -> str:
    """One line of CSV. Text with any separator in it is quoted, so that no locale finds a new cell there."""

    def field(cell: Any) -> str:
        text = "" if cell is None else str(spreadsheet_safe(cell))
        return '"' + text.replace('"', '""') + '"' if any(char in text for char in ',;"\t\r\n') else text

    return ",".join(map(field, cells))
