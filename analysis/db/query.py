"""The user's own SQL over the tables."""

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
from analysis.pins import dataset_for
from checks.errors import RollcallError
from checks.text import printable
from scanner.formats.tables import TABLES

_BATCH = 10_000
_OF_NO_ROWS = re.compile(r"\s*(show\s+(all\s+)?tables|describe\s+\w+)[\s;]*", re.I)
# Also after a semicolon, where a spreadsheet in some locales starts a new cell despite the quotes.
_FORMULA = re.compile(r'(^|;)([\s"]*[=+@\uff1d\uff0b\uff0d\uff20-])')


def run_query(dataset: Dataset, sql: str) -> tuple[list[str], Iterator[list[Any]]]:
    """The columns, and the rows as JSON values. The dataset serves no other query afterwards."""
    try:
        needed = Dataset([]) if _OF_NO_ROWS.fullmatch(sql) else dataset_for(sql, dataset)
        cursor = needed.ready_for_only(sql).execute(sql)
        if cursor is None or not cursor.description:
            raise RollcallError("the SQL has no statement; try SELECT * FROM endpoints")
        columns, first = [column[0] for column in cursor.description], cursor.fetchmany(_BATCH)
    except duckdb.Error as error:
        raise RollcallError(explained(error)) from error

    def rows(batch: list[Any]) -> Iterator[list[Any]]:
        try:
            while batch:
                yield from ([plain(cell) for cell in row] for row in batch)
                batch = cursor.fetchmany(_BATCH)
        except duckdb.Error as error:
            raise RollcallError(explained(error)) from error

    return columns, rows(first)


def explained(error: duckdb.Error) -> str:
    candidates = [line.strip() for line in str(error).splitlines() if line.startswith("Candidate bindings")]
    message = " ".join([first_line(error), *candidates])
    if isinstance(error, duckdb.CatalogException):
        return f"{message} The tables are {', '.join(TABLES)}."
    return (
        f"{message} (DESCRIBE endpoints lists a table's columns)"
        if isinstance(error, duckdb.BinderException)
        else message
    )


def plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else str(value)


def cell_text(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else value


def spreadsheet_safe(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    return _FORMULA.sub(r"\1'\2", value) if isinstance(value, str) else value


def csv_lines(columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    yield csv_line(map(printable, columns))
    for row in rows:
        yield csv_line(printable(cell) if isinstance(cell, str) else cell for cell in map(cell_text, row))


def csv_line(cells: Iterable[Any]) -> str:
    """Text with any separator in it is quoted, so that no locale finds a new cell there."""

    def field(cell: Any) -> str:
        text = "" if cell is None else str(spreadsheet_safe(cell))
        return '"' + text.replace('"', '""') + '"' if any(char in text for char in ',;"\t\r\n') else text

    return ",".join(map(field, cells))
