"""Scans as a DuckDB database. A table is checked and opened when a query first names it."""

import copy
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

import duckdb
import msgspec

from analysis import withheld
from analysis.db.files import Files, connect, damaged, literal, public_value
from analysis.db.macros import SHARED, Shared
from analysis.db.parsing import names_in, scans_read
from analysis.history import History
from analysis.history.cache import FEWEST_SCANS
from analysis.history.summaries import summary_of
from scanner.formats.scans import Scan
from scanner.formats.table import COUNT, TEXT, Table
from scanner.formats.tables import TABLES

Rows = list[dict[str, Any]]

_LISTS_TABLES = re.compile(r"\b(?:show\s+(?:all\s+)?tables|information_schema|pg_catalog|pragma|duckdb_|sqlite_)")
_ROWS_AT_ONCE = 20_000


class Dataset:
    def __init__(self, scans: Sequence[Scan]) -> None:
        self.scans, self._files = scans, Files()
        self.history = History(scans, self._files)
        self._servers: Collection[str] | None = None
        self.is_public_only = self.is_guarded = False
        self._opened: set[str] = set()

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        db = connect()
        # The macros and our own workings stand apart, so that a user's own may have the same names.
        return db.execute("CREATE SCHEMA shared; CREATE SCHEMA workings; SET search_path = 'main,shared'")

    def narrowed(
        self,
        scans: Sequence[Scan] | None = None,
        servers: Collection[str] | None = None,
        *,
        public_only: bool = False,
        guarded: bool = False,
    ) -> "Dataset":
        """Some of its scans or servers, or with the withheld results gone or guarded. The history stays the same."""
        part = copy.copy(self)
        part.scans = self.scans if scans is None else scans
        part._servers = self._servers if servers is None else frozenset(servers)
        part.is_public_only = self.is_public_only or public_only
        part.is_guarded = self.is_guarded or guarded
        part._opened = set()
        vars(part).pop("_db", None)
        return part

    def ready_for(self, sql: str) -> duckdb.DuckDBPyConnection:
        """The database, with all that this SQL may mean."""
        text = re.sub(r"^\s*--.*", "", sql.lower(), flags=re.M)
        words, is_curious = names_in(self._db, sql), _LISTS_TABLES.search(text)
        made = set(re.findall(r"\bcreate\s+(?:or\s+replace\s+)?(?:temp\w*\s+)?(?:table|view)\s+(\w+)", text))
        for name in (*TABLES, *SHARED):
            if (is_curious or name in words) and name not in self._opened | made:
                self._open(name)
        return self._db

    def ready_for_only(self, sql: str) -> duckdb.DuckDBPyConnection:
        """For a dataset's one query: a table lacks the scans that this SQL rules out, so their files are not read."""
        if len(self.scans) >= FEWEST_SCANS:
            for name, ids in scans_read(self.ready_for("FROM scans"), sql).items():
                self._opened.add(name)
                self._open_view(TABLES[name], [scan for scan in self.scans if scan.id in ids])
        return self.ready_for(sql)

    def rows(self, sql: str, parameters: dict[str, Any] | None = None) -> Rows:
        try:
            cursor = self.ready_for(sql).execute(sql, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            raise damaged(error) from error

    def load(self, name: str, kinds: Mapping[str, str], rows: Iterable[Mapping[str, Any]]) -> str:
        """Make a table of rows, and return its name. Keys that are no column are dropped."""
        self._db.execute(
            f"CREATE OR REPLACE TABLE {name} ({', '.join(f'{json.dumps(c)} {k}' for c, k in kinds.items())})"
        )
        insert = f"INSERT INTO {name} SELECT unnest(from_json(?, {literal(json.dumps([kinds]))}), max_depth := 2)"
        rows = iter(rows)
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            self._db.execute(insert, [msgspec.json.encode(batch).decode()])
        self._opened.add(name)
        return name

    def _open(self, name: str) -> None:
        self._opened.add(name)
        try:
            if name in SHARED and SHARED[name].is_summary and len(self.scans) >= FEWEST_SCANS:
                self._open_summary(SHARED[name])
            elif name in SHARED:
                self.ready_for(SHARED[name].query).execute(SHARED[name].statement("shared"))
            elif name == "scans":
                self.load(name, _kinds(TABLES[name]), map(_scan_row, self.scans))
            else:
                self._open_view(TABLES[name], self.scans)
        except BaseException:
            self._opened.discard(name)
            raise

    def _open_summary(self, view: Shared) -> None:
        name = view.name + "-public" * self.is_public_only + "-guarded" * self.is_guarded
        oldest_first = sorted(
            self.scans, key=lambda scan: (datetime.fromisoformat(scan.manifest["started_at"]), scan.id)
        )
        is_whole = self._servers is None and oldest_first == list(self.history.scans)
        parts = [
            summary_of(
                view,
                [scan for scan in oldest_first if scan.series == series],
                lambda scans: self.narrowed(scans).ready_for(view.body),
                name if is_whole else None,
            )
            for series in dict.fromkeys(scan.series for scan in self.scans)
        ]
        rows = (dict(zip(part.kinds, row, strict=True)) for part in parts for row in part.rows)
        self._db.execute(
            f"CREATE VIEW shared.{view.name} AS FROM {self.load(f'workings.{view.name}', parts[0].kinds, rows)}"
        )

    def _open_view(self, table: Table, scans: Sequence[Scan]) -> None:
        select = self._files.select(table, scans) if table.is_stored else self._history(table, scans)
        if condition := self._among_servers(table):
            select = f"FROM ({select}) WHERE {condition}"
        if self.is_public_only:
            self.ready_for(str(table.public))
            columns = ", ".join(f"{public_value(column)} AS {json.dumps(column.name)}" for column in table.columns)
            select = f"SELECT {columns} FROM ({select}) WHERE {table.public}"
        elif self.is_guarded:
            self.ready_for(withheld.guarded(table, ""))
            select = withheld.guarded(table, select)
        try:
            self._db.execute(f"CREATE VIEW {table.name} AS {select}")
        except duckdb.Error as error:
            raise damaged(error) from error

    def _history(self, table: Table, scans: Sequence[Scan]) -> str:
        rows, name = self.history.rows(table.name, self._servers), f"workings.{table.name}"
        if table.name == "lineage":
            stays = {"series": TEXT, "server_id": TEXT, "endpoint_id": TEXT, "first": COUNT, "last": COUNT}
            wanted = {scan.id for scan in scans}
            places = (
                {"series": scan.series, "place": place, "scan_id": scan.id}
                for followed, _ in self.history.followed
                for place, scan in enumerate(followed)
                if scan.id in wanted
            )
            self.load("workings.places", {"series": TEXT, "place": COUNT, "scan_id": TEXT}, places)
            expanded = f"""
                SELECT *, unnest(range(greatest(first, low), least(last, high) + 1)) AS place
                FROM {self.load(name, stays, rows)}, (SELECT min(place) AS low, max(place) AS high FROM workings.places)
            """
            select = (
                f"SELECT scan_id, endpoint_id, server_id FROM ({expanded}) JOIN workings.places USING (series, place)"
            )
        else:
            select = f"FROM {self.load(name, _kinds(table), rows)}"
        select += f" UNION ALL BY NAME {self._files.select(table, self.history.exported)}"
        ids = ", ".join(["NULL", *(literal(scan.id) for scan in scans)])
        return f"FROM ({select}) WHERE scan_id IN ({ids})" if "scan_id" in table.key else select

    def _among_servers(self, table: Table) -> str | None:
        if self._servers is None:
            return None
        if "server_id" in _kinds(table):
            if "workings.wanted" not in self._opened:
                self.load("workings.wanted", {"server_id": TEXT}, ({"server_id": id_} for id_ in self._servers))
            return "server_id IN (FROM workings.wanted)"
        key, source = ("name", "listings") if table.name == "entries" else ("endpoint_id", "lineage")
        if table.name != "entries" and key not in _kinds(table):
            return None
        self.ready_for(source)
        return f"(scan_id, {key}) IN (SELECT scan_id, {key} FROM {source})"


def _kinds(table: Table) -> dict[str, str]:
    return {column.name: column.kind for column in table.columns}


def _scan_row(scan: Scan) -> dict[str, Any]:
    worked_out = {"depth": scan.depth, "is_sample": scan.is_sample, "source": scan.manifest["source"]["kind"]}
    known = scan.manifest["options"] | scan.manifest | worked_out
    return {column: known.get(column) for column in _kinds(TABLES["scans"])}
