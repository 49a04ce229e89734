"""Scans as a DuckDB database. A table is checked and opened when a query first names it."""

import copy
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import duckdb
import msgspec

from analysis.db.files import Files, connect, damaged, literal
from analysis.db.macros import SHARED, SUMMARIES
from analysis.db.parsing import lists_tables, names_in, scans_read
from analysis.db.view import View
from analysis.history import History
from analysis.history.cache import FEWEST_SCANS
from analysis.history.summaries import summary_of
from scanner.formats.scans import Scan
from scanner.formats.table import COUNT, TEXT, Table
from scanner.formats.tables import TABLES

Rows = list[dict[str, Any]]

_ROWS_AT_ONCE = 20_000
_STAYS = {"series": TEXT, "server_id": TEXT, "endpoint_id": TEXT, "first": COUNT, "last": COUNT}
_LINEAGE = """
SELECT scan_id, endpoint_id, server_id FROM (
    SELECT *, unnest(range(greatest(first, low), least(last, high) + 1)) AS place
    FROM workings.lineage, (SELECT min(place) AS low, max(place) AS high FROM workings.places)
) JOIN workings.places USING (series, place)
"""


class Dataset:
    def __init__(self, scans: Sequence[Scan]) -> None:
        self.scans, self._files = scans, Files()
        self.history = History(scans, self._files)
        self._view: View | None = None
        self._opened: set[str] = set()

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        # What a query creates goes into `own`, so it may have any name.
        return connect().execute("CREATE SCHEMA own; CREATE SCHEMA workings; SET search_path = 'own,main'")

    def through(self, view: View) -> "Dataset":
        """A dataset whose `rows` are those of a view of these scans. It shares the history and the checked files."""
        part = copy.copy(self)
        part.scans = view.scans if isinstance(view.subset, str) else view.shown
        part._view, part._opened = view, set()
        vars(part).pop("_db", None)
        return part

    def rows(self, sql: str, parameters: dict[str, Any] | None = None) -> Rows:
        try:
            cursor = self.execute(sql, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            raise damaged(error) from error

    def execute(self, sql: str, parameters: dict[str, Any] | None = None) -> duckdb.DuckDBPyConnection:
        if self._view:
            sql = self._view.sql(sql, ready_made=self._summaries)
        return self.ready_for(sql).execute(sql, parameters)

    def ready_for(self, sql: str) -> duckdb.DuckDBPyConnection:
        """The database, with every table and macro that this SQL names."""
        names = {*TABLES, *SHARED} if lists_tables(sql) else names_in(sql)
        for name in (*TABLES, *SHARED):
            if name in names and name not in self._opened:
                self._open(name)
        return self._db

    def ready_for_only(self, sql: str) -> duckdb.DuckDBPyConnection:
        """The same for a dataset's one query: the files of scans that this SQL rules out are not read."""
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
        is_resolved = not (self._view and isinstance(self._view.subset, str))
        return SUMMARIES if len(self.scans) >= FEWEST_SCANS and is_resolved else ()

    def _open(self, name: str) -> None:
        if name in self._summaries:
            self._open_summary(name)
        elif name in SHARED:
            self.ready_for(SHARED[name].query).execute(SHARED[name].statement)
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
            summary_of(SHARED[name], replace(view, only=[s for s in self.scans if s.series == series]), execute)
            for series in dict.fromkeys(scan.series for scan in self.scans)
        ]
        rows = (dict(zip(part.kinds, row, strict=True)) for part in parts for row in part.rows)
        self.load(f"main.{name}", parts[0].kinds, rows)

    def _open_table(self, table: Table, scans: Sequence[Scan]) -> None:
        select = self._files.select(table, scans) if table.is_stored else self._load_history(table, scans)
        try:
            self._db.execute(f"CREATE VIEW main.{table.name} AS {select}")
        except duckdb.Error as error:
            raise damaged(error) from error

    def _load_history(self, table: Table, scans: Sequence[Scan]) -> str:
        """Load one of the history's tables, and return the SQL that reads it."""
        subset, ids = self._view and self._view.subset, {scan.id for scan in scans}
        rows = self.history.rows(table.name, subset if isinstance(subset, frozenset) else None)
        exported = self._files.select(table, self.history.exported)
        if table.name == "lineage":
            places = (
                {"series": scan.series, "place": place, "scan_id": scan.id}
                for followed, _ in self.history.followed
                for place, scan in enumerate(followed)
                if scan.id in ids
            )
            self.load("workings.places", {"series": TEXT, "place": COUNT, "scan_id": TEXT}, places)
        self.load(f"workings.{table.name}", _STAYS if table.name == "lineage" else _kinds(table), rows)
        select = _LINEAGE if table.name == "lineage" else f"FROM workings.{table.name}"
        select += f" UNION ALL BY NAME {exported}"
        if "scan_id" in table.key:
            return f"FROM ({select}) WHERE scan_id IN ({', '.join(['NULL', *map(literal, ids)])})"
        return select


def _kinds(table: Table) -> dict[str, str]:
    return {column.name: column.kind for column in table.columns}


def _scan_row(scan: Scan) -> dict[str, Any]:
    worked_out = {"depth": scan.depth, "is_sample": scan.is_sample, "source": scan.manifest["source"]["kind"]}
    known = scan.manifest["options"] | scan.manifest | worked_out
    return {column: known.get(column) for column in _kinds(TABLES["scans"])}
