"""The SQL that reads a table from the files of scans."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from checks.errors import RollcallError
from scanner.formats.scans import Scan
from scanner.formats.table import Table


def connect() -> duckdb.DuckDBPyConnection:
    """A new database in memory, which works in UTC and downloads no extension."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")
    with suppress(duckdb.InvalidInputException):  # in Jupyter without widgets, where it is off anyway
        db.execute("SET enable_progress_bar = false")
    return db


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def damage_error(error: duckdb.Error) -> RollcallError:
    """The error for a table that cannot be read. Only one of format 1, which has no checksum, gets this far."""
    return RollcallError(f"a table is damaged ({first_line(error)}); `mcp-rollcall regrade` rebuilds it")


def no_rows(table: Table) -> str:
    """A SELECT with a table's columns and types, and no rows."""
    return f"SELECT {', '.join(f'NULL::{c.kind} AS {json.dumps(c.name)}' for c in table.columns)} WHERE false"


def all_columns(table: Table, *, anonymous: bool) -> str:
    """The select list for a file. An anonymous export's `host_id` reads as `host`, so that all queries run on it."""
    renamed = [f"{c.anonymous_name} AS {c.name}" for c in table.public_columns if c.anonymous_name != c.name]
    return f"* RENAME ({', '.join(renamed)})" if anonymous and renamed else "*"


class Files:
    """The files of scans. Each is checked once, however many queries read it."""

    def __init__(self) -> None:
        self._checked: dict[tuple[Path, str], Path | None] = {}

    def of(self, scan: Scan, table: Table) -> Path | None:
        """The file of a scan's table, or None if the scan has no such table."""
        key = scan.folder, table.file
        if key not in self._checked:
            self._checked[key] = scan.file(table.file)
        return self._checked[key]

    def select(self, table: Table, scans: Sequence[Scan]) -> str:
        """The SQL that reads a table. What an older scan or an export lacks reads as typed nulls, or as no rows."""
        groups: dict[Path | None, list[Scan]] = {}  # an export's file holds many scans, and some may not be wanted
        for scan in scans:
            groups.setdefault(scan.folder if scan.is_exported else None, []).append(scan)
        selects = [no_rows(table)]
        for group in groups.values():
            if files := dict.fromkeys(file for scan in group if (file := self.of(scan, table))):
                key = "scan_id" if "scan_id" in table.key else "series"
                wanted = dict.fromkeys(literal(scan.id if key == "scan_id" else scan.series) for scan in group)
                selects.append(
                    f"SELECT {all_columns(table, anonymous=group[0].is_anonymous)} "
                    f"FROM read_parquet([{', '.join(map(path_literal, files))}], union_by_name = true, "
                    f"hive_partitioning = false) WHERE {key} IN ({', '.join(wanted)})"
                )
        return " UNION ALL BY NAME ".join(selects)


def path_literal(path: Path) -> str:
    """A path as an SQL literal, escaped because DuckDB reads it as a glob pattern."""
    return literal("".join(f"[{char}]" if char in "*?[" else char for char in str(path.resolve())))


def read_parquet(*paths: Path) -> str:
    """The SQL that reads Parquet files of one schema. A folder such as `year=2026` does not become a column."""
    return f"read_parquet([{', '.join(map(path_literal, paths))}], hive_partitioning = false)"
