"""Grade pieces of raw/ into Parquet parts, and join the parts into tables. Only workers load this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from scanner.formats import records
from scanner.formats.files import writing
from scanner.formats.folder import ScanFolder
from scanner.formats.table import COUNT, DAY, FLAG, NUMBER, TEXT, TEXTS, TIME, Table
from scanner.formats.table_inputs import ScanInputs
from scanner.formats.tables import STORED_TABLES
from scanner.formats.visits import from_record
from scanner.grading.bounds import Barred, Trail
from scanner.grading.grader import Work
from scanner.grading.own_rules import rules_of
from scanner.grading.rows import rows_of_failure, visit_rows
from scanner.sources.kept import latest_kept_entries

ROWS_AT_ONCE = 1_000  # become columns while they are still in the processor's cache
ROWS_A_GROUP, TEXTS_A_GROUP = 122_880, 8_192  # a group is held in memory while it is written
TYPES: dict[str, pl.DataType] = {
    TEXT: pl.String(),
    FLAG: pl.Boolean(),
    COUNT: pl.Int32(),
    NUMBER: pl.Float64(),
    TIME: pl.Datetime("us", "UTC"),
    DAY: pl.Date(),
    TEXTS: pl.List(pl.String()),
}


def _schema(table: Table) -> dict[str, pl.DataType]:
    return {column.name: TYPES[column.kind] for column in table.columns}


def frame_of(table: Table, rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    return pl.from_dicts(rows, _schema(table))


def _is_shared(table: Table) -> bool:
    """Whether many endpoints can give the same row."""
    return table.of_visit is not None and "endpoint_id" not in table.key


class _Part:
    """Some of a table's rows, on their way to a file."""

    def __init__(self, table: Table) -> None:
        self._table, self._key = table, table.key[-1] if _is_shared(table) else None
        filled = ("scan_id", "endpoint_id") if table.of_visit else ("scan_id",)
        self._schema = {name: kind for name, kind in _schema(table).items() if name not in filled}
        self._rows: list[Mapping[str, Any]] = []
        self._frames: list[pl.DataFrame] = []
        self._owners: list[str] = []
        self._keys: set[str] = set()

    def add(self, rows: Sequence[Mapping[str, Any]], endpoint_id: str | None = None) -> None:
        if self._key:
            rows = [row for row in rows if row[self._key] not in self._keys]
            self._keys.update([row[self._key] for row in rows])
        elif endpoint_id:
            self._owners += [endpoint_id] * len(rows)
        self._rows += rows
        if len(self._rows) >= ROWS_AT_ONCE:
            self._convert()

    def write(self, work: Work, name: str) -> None:
        self._convert()
        frame = pl.concat(self._frames, rechunk=True)
        ids = {"scan_id": pl.repeat(work.scan_id, len(frame), eager=True)}
        if self._table.of_visit and not self._key:
            ids["endpoint_id"] = pl.Series(self._owners, dtype=pl.String())
        frame = frame.with_columns(**ids).select(list(_schema(self._table)))
        with writing(work.scratch / f"{self._table.name}.{name}.part") as file:
            frame.write_parquet(file, compression="lz4", statistics=False)

    def _convert(self) -> None:
        self._frames.append(pl.from_dicts(self._rows, self._schema))
        self._rows = []


def warm_up() -> None:
    """Do nothing, so that a new worker has loaded this module before its first real task."""


def grade_segment(work: Work, segment: Path, barred: Barred = frozenset()) -> None:
    trail, own = Trail(work.trail(segment), barred, work.step_seconds), rules_of(work.rule_files)
    parts = {table.name: _Part(table) for table in STORED_TABLES if table.of_visit}
    for record in records.unpack(segment.read_bytes()):
        if record["final"]:
            visit = from_record(record)
            with trail.on(visit.target):
                if trail.bars_row:
                    made = rows_of_failure(visit, segment.name)
                else:
                    made = visit_rows(visit, segment.name, trail.through_own(own) if own else (), trail.through)
            for name, rows in made.items():
                if rows:
                    parts[name].add(rows, visit.target.endpoint_id)
    for part in parts.values():
        part.write(work, segment.name.partition(".")[0])


def write_fixed_parts(work: Work) -> None:
    """What does not depend on the crawl, and an empty part so that every other table exists."""
    folder = ScanFolder(work.folder)
    listed = ScanInputs(folder.listings, latest_kept_entries(folder), rules_of(work.rule_files))
    for table in STORED_TABLES:
        part, rows = _Part(table), iter(table.of_scan(listed) if table.of_scan else ())
        while batch := list(islice(rows, ROWS_AT_ONCE)):
            part.add(batch)
        part.write(work, "0")


def join_parts(work: Work) -> dict[str, Any]:
    """Write each whole table, streaming. Return the counts that a scan's status rests on."""
    work.tables.mkdir()
    for table in STORED_TABLES:
        parts = sorted(work.scratch.glob(f"{table.name}.*.part"))
        rows, group = pl.scan_parquet(parts, glob=False), ROWS_A_GROUP
        if _is_shared(table):
            rows, group = _without_repeats(rows, table.key[-1]), TEXTS_A_GROUP
        with writing(work.tables / table.file) as file:
            rows.sink_parquet(file, compression="zstd", row_group_size=group)
    endpoints = pl.read_parquet(
        work.tables / "endpoints.parquet", columns=["access", "access_reason", "readiness"], glob=False
    )
    errors = pl.scan_parquet(work.tables / "findings.parquet", glob=False).filter(outcome="error").select("rule")
    crashes = Counter(dict(errors.group_by("rule").len().collect(engine="streaming").rows()))
    own = {rule.id: crashes.pop(rule.id, 0) for rule in rules_of(work.rule_files)}
    return {
        "endpoints": len(endpoints),
        **{column: dict(Counter(endpoints[column]).most_common()) for column in endpoints.columns},
        "rule_errors": crashes.total(),
        "own_rule_errors": own,
    }


def _without_repeats(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """Only the keys are in memory all at once."""
    firsts = rows.select(pl.col(key).is_first_distinct().arg_true()).collect().to_series()
    return rows.with_row_index().filter(pl.col("index").is_in(firsts.implode())).drop("index")


def count_opt_outs(work: Work, earlier: frozenset[str]) -> dict[str, list[str]]:
    """A host that opted out earlier is probed only once its robots.txt allows it, so a request shows a withdrawal."""
    endpoints = pl.scan_parquet(work.tables / "endpoints.parquet", glob=False)
    made = set(endpoints.filter(opt_out="robots").collect()["opt_out_host"])
    probed = set(endpoints.filter(pl.col("request_count") > 0).select("host").collect()["host"])
    return {"made": sorted(made), "withdrawn": sorted(earlier & probed - made)}


def read_columns(table: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    """The rows of a table, with those of these columns that it has."""
    rows = pl.scan_parquet(table, glob=False)
    return rows.select(name for name in names if name in rows.collect_schema()).collect().to_dicts()


def count_changes(work: Work) -> dict[str, int | None]:
    """How many endpoints and findings have another verdict. None where there is no old table to compare."""

    def changed(table: str, keys: list[str], verdict: list[str]) -> int | None:
        try:
            before, after = (
                pl.scan_parquet(f / f"{table}.parquet", glob=False).select(keys + verdict)
                for f in (work.folder, work.tables)
            )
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
