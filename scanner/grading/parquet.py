"""Grade pieces of raw/ into Parquet parts, and join the parts into tables. Only workers load this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from scanner.formats import records
from scanner.formats.files import writing
from scanner.formats.folder import ScanFolder
from scanner.formats.table import COUNT, DAY, FLAG, NUMBER, TEXT, TEXTS, TIME, Table
from scanner.formats.table_inputs import ScanInputs
from scanner.formats.tables import STORED_TABLES
from scanner.formats.visits import from_record
from scanner.grading.job import GradingJob
from scanner.grading.own_rules import rules_of
from scanner.grading.rows import rows_of_failure, visit_rows
from scanner.grading.watchdog import Barred, Watchdog
from scanner.sources.kept import latest_kept_entries

ROWS_PER_BATCH = 1_000  # become columns at once, which take far less memory than rows
# A row group is held in memory while it is written.
ROWS_PER_GROUP = 122_880
TEXTS_PER_GROUP = 8_192
TYPES: dict[str, pl.DataType] = {
    TEXT: pl.String(),
    FLAG: pl.Boolean(),
    COUNT: pl.Int32(),
    NUMBER: pl.Float64(),
    TIME: pl.Datetime("us", "UTC"),
    DAY: pl.Date(),
    TEXTS: pl.List(pl.String()),
}


def schema_of(table: Table) -> dict[str, pl.DataType]:
    return {column.name: TYPES[column.kind] for column in table.columns}


def _is_shared(table: Table) -> bool:
    """Whether many endpoints can give the same row."""
    return table.of_visit is not None and "endpoint_id" not in table.key


class TablePart:
    """Some of a table's rows, on their way to a file. It fills in their ids, and keeps a shared row only once."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._shared_key = table.key[-1] if _is_shared(table) else None
        filled = ("scan_id", "endpoint_id") if table.of_visit else ("scan_id",)
        self._schema = {name: kind for name, kind in schema_of(table).items() if name not in filled}
        self._rows: list[Mapping[str, Any]] = []
        self._frames: list[pl.DataFrame] = []
        self._endpoint_ids: list[str] = []
        self._known_keys: set[str] = set()

    def add(self, rows: Sequence[Mapping[str, Any]], endpoint_id: str | None = None) -> None:
        if self._shared_key:
            rows = [row for row in rows if row[self._shared_key] not in self._known_keys]
            self._known_keys.update([row[self._shared_key] for row in rows])
        elif endpoint_id:
            self._endpoint_ids += [endpoint_id] * len(rows)
        self._rows += rows
        if len(self._rows) >= ROWS_PER_BATCH:
            self._convert()

    def frame(self, scan_id: str) -> pl.DataFrame:
        """The rows so far, with all the table's columns in their order."""
        self._convert()
        frame = pl.concat(self._frames, rechunk=True)
        ids = {"scan_id": pl.repeat(scan_id, len(frame), eager=True)}
        if self._table.of_visit and not self._shared_key:
            ids["endpoint_id"] = pl.Series(self._endpoint_ids, dtype=pl.String())
        return frame.with_columns(**ids).select(list(schema_of(self._table)))

    def write(self, job: GradingJob, name: str) -> None:
        frame = self.frame(job.scan_id)
        with writing(job.scratch / f"{self._table.name}.{name}.part") as file:
            frame.write_parquet(file, compression="lz4", statistics=False)

    def _convert(self) -> None:
        """Turn the buffered rows into a data frame, and empty the buffer."""
        lists = [name for name, kind in self._schema.items() if kind == TYPES[TEXTS]]
        scalars = {name: kind for name, kind in self._schema.items() if name not in lists}
        frame = pl.from_dicts(self._rows, scalars)
        self._frames.append(frame.hstack([_list_column(name, self._rows) for name in lists]))
        self._rows = []


def _list_column(name: str, rows: Sequence[Mapping[str, Any]]) -> pl.Series:
    """A column of lists of text. polars reads them from JSON several times faster than from Python's lists."""
    encoded = [msgspec.json.encode(row.get(name)).decode() for row in rows]
    return pl.Series(name, encoded, dtype=pl.String()).str.json_decode(TYPES[TEXTS])


def warm_up() -> None:
    """Do nothing, so that a new worker has loaded this module before its first real task."""


def grade_segment(job: GradingJob, segment: Path, barred: Barred = frozenset()) -> None:
    """Grade the final visits in one file of raw/visits, and write a part of each table that visits fill."""
    watchdog = Watchdog(job.progress_file(segment), barred, job.step_seconds)
    own_rules = rules_of(job.rule_files)
    parts = {table.name: TablePart(table) for table in STORED_TABLES if table.of_visit}
    for record in records.unpack(segment.read_bytes()):
        if not record["final"]:
            continue
        visit = from_record(record)
        with watchdog.watching(visit.target):
            if watchdog.is_row_barred:
                rows_by_table = rows_of_failure(visit, segment.name)
            else:
                watched = watchdog.watch_own_rules(own_rules) if own_rules else ()
                rows_by_table = visit_rows(visit, segment.name, watched, watchdog.watch_rules)
        for name, rows in rows_by_table.items():
            if rows:
                parts[name].add(rows, visit.target.endpoint_id)
    for part in parts.values():
        part.write(job, segment.name.partition(".")[0])


def write_fixed_parts(job: GradingJob) -> None:
    """Write the parts that do not depend on the crawl, and an empty part of every other table, so that it exists."""
    folder = ScanFolder(job.folder)
    listed = ScanInputs(folder.listings, latest_kept_entries(folder), rules_of(job.rule_files))
    for table in STORED_TABLES:
        part = TablePart(table)
        rows = iter(table.of_scan(listed) if table.of_scan else ())
        while batch := list(islice(rows, ROWS_PER_BATCH)):
            part.add(batch)
        part.write(job, "0")


def join_parts(job: GradingJob) -> dict[str, Any]:
    """Write each whole table, streaming. Return the counts that a scan's status rests on."""
    job.tables.mkdir()
    for table in STORED_TABLES:
        parts = sorted(job.scratch.glob(f"{table.name}.*.part"))
        rows = pl.scan_parquet(parts, glob=False)
        group = ROWS_PER_GROUP
        if _is_shared(table):
            rows = _without_repeats(rows, table.key[-1])
            group = TEXTS_PER_GROUP
        with writing(job.tables / table.file) as file:
            rows.sink_parquet(file, compression="zstd", row_group_size=group)
    endpoints = pl.read_parquet(
        job.tables / "endpoints.parquet", columns=["access", "access_reason", "readiness"], glob=False
    )
    errors = pl.scan_parquet(job.tables / "findings.parquet", glob=False).filter(outcome="error").select("rule")
    crashes = Counter(dict(errors.group_by("rule").len().collect(engine="streaming").rows()))
    own = {rule.id: crashes.pop(rule.id, 0) for rule in rules_of(job.rule_files)}
    return {
        "endpoints": len(endpoints),
        **{column: dict(Counter(endpoints[column]).most_common()) for column in endpoints.columns},
        "rule_errors": crashes.total(),
        "own_rule_errors": own,
    }


def _without_repeats(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """The first row with each key. Only the keys are in memory all at once."""
    firsts = rows.select(pl.col(key).is_first_distinct().arg_true()).collect().to_series()
    return rows.with_row_index().filter(pl.col("index").is_in(firsts.implode())).drop("index")


def count_opt_outs(job: GradingJob, earlier: frozenset[str]) -> dict[str, list[str]]:
    """The hosts whose robots.txt opted out in this scan, and those of `earlier` that no longer do.

    A host that opted out earlier is probed only once its robots.txt allows it, so a request shows a withdrawal.
    """
    endpoints = pl.scan_parquet(job.tables / "endpoints.parquet", glob=False)
    made = set(endpoints.filter(opt_out="robots").collect()["opt_out_host"])
    probed = set(endpoints.filter(pl.col("request_count") > 0).select("host").collect()["host"])
    return {"made": sorted(made), "withdrawn": sorted((earlier & probed) - made)}


def read_columns(table: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    """The rows of a table, with those of these columns that it has."""
    rows = pl.scan_parquet(table, glob=False)
    return rows.select(name for name in names if name in rows.collect_schema()).collect().to_dicts()


def count_changes(job: GradingJob) -> dict[str, int | None]:
    """How many endpoints and findings have another verdict. None where there is no old table to compare."""

    def changed(table: str, keys: list[str], verdict: list[str]) -> int | None:
        try:
            before = pl.scan_parquet(job.folder / f"{table}.parquet", glob=False).select(keys + verdict)
            after = pl.scan_parquet(job.tables / f"{table}.parquet", glob=False).select(keys + verdict)
            both = before.join(after, on=keys, how="full", suffix="_new")
            differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_new")) for name in verdict)
            return int(both.filter(differs).select(pl.len()).collect(engine="streaming").item())
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None

    return {
        "endpoints": changed(
            "endpoints", ["endpoint_id"], ["access", "access_reason", "era", "protocol_version", "readiness"]
        ),
        "findings": changed("findings", ["endpoint_id", "rule"], ["level", "outcome"]),
    }
