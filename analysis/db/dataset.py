"""Scans as a DuckDB database. A table is checked and opened when a query first names it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import duckdb
import msgspec

from analysis.db.files import Files, connect, damage_error, literal
from analysis.db.macros import SHARED_QUERIES, SUMMARIES
from analysis.db.parsing import lists_tables, names_in
from analysis.db.pruning import scans_read
from analysis.db.view import View
from analysis.history import History
from analysis.history.cache import FEWEST_SCANS
from analysis.history.summaries import summary_of
from scanner.formats.scans import Scan
from scanner.formats.table import COUNT, TEXT, Table
from scanner.formats.tables import TABLES

Rows = list[dict[str, Any]]

_ROWS_AT_ONCE = 20_000
_STAY_COLUMNS = {"series": TEXT, "server_id": TEXT, "endpoint_id": TEXT, "first": COUNT, "last": COUNT}
# The history has a row for each stay of a server at an endpoint. This makes one for each scan of the stay.
_LINEAGE = """
SELECT scan_id, endpoint_id, server_id FROM (
    SELECT *, unnest(range(greatest(first, low), least(last, high) + 1)) AS place
    FROM scratch.lineage, (SELECT min(place) AS low, max(place) AS high FROM scratch.places)
) JOIN scratch.places USING (series, place)
"""


class Dataset:
    """The tables of some scans, as they are or through a view.

    Each dataset has its own DuckDB connection, made at first use.
    """

    def __init__(self, scans: Sequence[Scan], *, view: View | None = None, history: History | None = None) -> None:
        self.scans = scans
        self.history = history or History(scans, Files())
        self._view = view
        self._files = self.history.files
        self._opened: set[str] = set()

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        # What a query creates goes into `own`, so it may have any name. Our own helper tables go into `scratch`.
        return connect().execute("CREATE SCHEMA own; CREATE SCHEMA scratch; SET search_path = 'own,main'")

    def through(self, view: View) -> "Dataset":
        """A dataset whose `rows` are those of a view of these scans. It shares the history and the checked files."""
        return Dataset(view.pinned, view=view, history=self.history)

    def rows(self, sql: str, parameters: dict[str, Any] | None = None) -> Rows:
        """The result of a query, as a dictionary for each row."""
        try:
            cursor = self.execute(sql, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            raise damage_error(error) from error

    def execute(self, sql: str, parameters: dict[str, Any] | None = None) -> duckdb.DuckDBPyConnection:
        if self._view:
            sql = self._view.sql(sql, ready_made=self._summaries)
        return self.ready_for(sql).execute(sql, parameters)

    def ready_for(self, sql: str) -> duckdb.DuckDBPyConnection:
        """The database, with every table and macro that this SQL names."""
        names = {*TABLES, *SHARED_QUERIES} if lists_tables(sql) else names_in(sql)
        for name in (*TABLES, *SHARED_QUERIES):
            if name in names and name not in self._opened:
                self._open(name)
        return self._db

    def ready_for_only(self, sql: str) -> duckdb.DuckDBPyConnection:
        """The database for this SQL and no other: its tables lack the scans that the SQL rules out."""
        if len(self.scans) >= FEWEST_SCANS:
            for name, ids in scans_read(self.ready_for("FROM scans"), sql).items():
                self._open_table(TABLES[name], [scan for scan in self.scans if scan.id in ids])
                self._opened.add(name)
        return self.ready_for(sql)

    def load(self, name: str, kinds: Mapping[str, str], rows: Iterable[Mapping[str, Any]]) -> None:
        """Make a table of rows. Its name includes its schema. Keys that are no column are dropped."""
        columns = ", ".join(f"{json.dumps(column)} {kind}" for column, kind in kinds.items())
        self._db.execute(f"CREATE OR REPLACE TABLE {name} ({columns})")
        insert = f"INSERT INTO {name} SELECT unnest(from_json(?, {literal(json.dumps([kinds]))}), max_depth := 2)"
        rows = iter(rows)
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            self._db.execute(insert, [msgspec.json.encode(batch).decode()])
        self._opened.add(name.removeprefix("main."))

    @property
    def _summaries(self) -> Sequence[str]:
        """The shared views that are worked out in parts and cached, which pays only for several scans."""
        if len(self.scans) < FEWEST_SCANS or (self._view and self._view.has_condition):
            return ()
        return SUMMARIES

    def _open(self, name: str) -> None:
        if name in self._summaries:
            self._open_summary(name)
        elif name in SHARED_QUERIES:
            self.ready_for(SHARED_QUERIES[name].query).execute(SHARED_QUERIES[name].statement)
        elif name == "scans":
            self.load("main.scans", _kinds(TABLES[name]), map(_scan_row, self.scans))
        else:
            self._open_table(TABLES[name], self.scans)
        self._opened.add(name)

    def _open_summary(self, name: str) -> None:
        def execute(view: View, sql: str) -> duckdb.DuckDBPyConnection:
            text = view.sql(sql)
            return self.through(view).ready_for(text).execute(text)

        view = self._view or View(self.scans)
        parts = [
            summary_of(SHARED_QUERIES[name], replace(view, only=[s for s in self.scans if s.series == series]), execute)
            for series in dict.fromkeys(scan.series for scan in self.scans)
        ]
        rows = (dict(zip(part.kinds, row, strict=True)) for part in parts for row in part.rows)
        self.load(f"main.{name}", parts[0].kinds, rows)

    def _open_table(self, table: Table, scans: Sequence[Scan]) -> None:
        select = self._files.select(table, scans) if table.is_stored else self._load_history(table, scans)
        try:
            self._db.execute(f"CREATE VIEW main.{table.name} AS {select}")
        except duckdb.Error as error:
            raise damage_error(error) from error

    def _load_history(self, table: Table, scans: Sequence[Scan]) -> str:
        """Load one of the history's tables, and return the SQL that reads it."""
        ids = {scan.id for scan in scans}
        subset = self._view.subset if self._view else None
        rows = self.history.rows(table.name, subset if isinstance(subset, frozenset) else None)
        if table.name == "lineage":
            places = (
                {"series": scan.series, "place": place, "scan_id": scan.id}
                for followed, _ in self.history.followed
                for place, scan in enumerate(followed)
                if scan.id in ids
            )
            self.load("scratch.places", {"series": TEXT, "place": COUNT, "scan_id": TEXT}, places)
            self.load("scratch.lineage", _STAY_COLUMNS, rows)
            followed_rows = _LINEAGE
        else:
            self.load(f"scratch.{table.name}", _kinds(table), rows)
            followed_rows = f"FROM scratch.{table.name}"
        select = f"{followed_rows} UNION ALL BY NAME {self._files.select(table, self.history.exported)}"
        if "scan_id" in table.key:
            return f"FROM ({select}) WHERE scan_id IN ({', '.join(['NULL', *map(literal, ids)])})"
        return select


def _kinds(table: Table) -> dict[str, str]:
    return {column.name: column.kind for column in table.columns}


def _scan_row(scan: Scan) -> dict[str, Any]:
    worked_out = {"depth": scan.depth, "is_sample": scan.is_sample, "source": scan.manifest["source"]["kind"]}
    known = scan.manifest["options"] | scan.manifest | worked_out
    return {column: known.get(column) for column in _kinds(TABLES["scans"])}
