"""Write the tables of an export. A scan's rows are taken from an earlier export, if they would be the same."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb

from analysis.db.dataset import Dataset
from analysis.db.files import connect, first_line, literal, path_literal, read_parquet
from analysis.db.view import LeftOut, View
from analysis.export.row_groups import have_same_schema, join_row_groups
from analysis.history.cache import chained_keys
from analysis.privacy.policy import PUBLIC_TABLES, Audience, anonymous_value
from checks.errors import RollcallError
from checks.tools.digests import text_hash
from scanner.formats.scans import Scan
from scanner.formats.table import Table

SCANS_AT_ONCE = 4  # which bounds the memory
# A new scan only adds rows to these tables. It revises the others, which are small.
APPENDED_TABLES = [table for table in PUBLIC_TABLES if table.is_stored or table.name == "lineage"]

# For each scan, a hash of the endpoints and entries that are left out of it.
_LEFT_OUT_HASHES = """
SELECT scan_id, sha256(to_json(list_sort(list(gap)))) FROM (
    SELECT scan_id, endpoint_id AS gap FROM main.lineage WHERE server_id IN (FROM left_out)
    UNION ALL SELECT scan_id, 'entry ' || name FROM main.entries WHERE name IN (FROM unnamed)
) GROUP BY scan_id
"""
_ROW_GROUPS = """
SELECT row_group_num_rows, stats_max_value FROM parquet_metadata({file})
WHERE path_in_schema = 'scan_id' ORDER BY row_group_id
"""


def write_tables(
    dataset: Dataset, left_out: LeftOut, out: Path, key: bytes | None, earlier: Sequence[Scan]
) -> dict[str, str]:
    """Write every public table, and return each scan's `rows_basis`: a hash of all that its rows follow from.

    `earlier` are the scans of the export whose rows may be reused.
    """
    view = View(dataset.scans, audience=Audience.EXPORT, left_out=left_out)
    bases = _rows_bases(dataset, view, key)
    _write(dataset, view, [table for table in PUBLIC_TABLES if table not in APPENDED_TABLES], out, key)

    known = {}
    if _has_undamaged_tables(earlier):
        known = {scan.id: scan.manifest.get("rows_basis") for scan in earlier}
    if known == bases:
        for table in APPENDED_TABLES:
            shutil.copyfile(earlier[0].folder / table.file, out / table.file)
        return bases

    unchanged = _unchanged_start(known, bases)
    changed = sorted(view.scans, key=lambda scan: scan.id)[len(unchanged) :]
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        folders = []
        for start in range(0, len(changed), SCANS_AT_ONCE):
            folder = Path(scratch) / str(start)
            folder.mkdir()
            _write(dataset, replace(view, only=changed[start : start + SCANS_AT_ONCE]), APPENDED_TABLES, folder, key)
            folders.append(folder)
        for table in APPENDED_TABLES:
            parts = [folder / table.file for folder in folders]
            if unchanged:
                _append(earlier[0].folder / table.file, unchanged[-1], parts, out / table.file, Path(scratch))
            else:
                _concatenate(parts, out / table.file)
    return bases


def _rows_bases(dataset: Dataset, view: View, key: bytes | None) -> dict[str, str]:
    left_out = dict(dataset.through(view).execute(_LEFT_OUT_HASHES).fetchall())
    inputs = (key.hex() if key else None, len(dataset.history.exported))
    chain = chained_keys(view.scans, lambda _: inputs)
    return {scan.id: text_hash(f"{link} {left_out.get(scan.id)}") for scan, link in zip(view.scans, chain, strict=True)}


def _has_undamaged_tables(earlier: Sequence[Scan]) -> bool:
    """Whether there is an earlier export, and all of its tables are as they were written."""
    if not earlier:
        return False
    try:
        return all(earlier[0].checksums.get(table.file) and earlier[0].file(table.file) for table in APPENDED_TABLES)
    except RollcallError:
        return False


def _unchanged_start(known: Mapping[str, object], bases: Mapping[str, str]) -> list[str]:
    """The ids of the scans whose rows begin both the earlier tables and the new ones. Tables are sorted by that id."""
    unchanged = []
    for old, new in zip(sorted(known.items()), sorted(bases.items()), strict=False):
        if old != new:
            break
        unchanged.append(new[0])
    return unchanged


def _write(dataset: Dataset, view: View, tables: Iterable[Table], folder: Path, key: bytes | None) -> None:
    """Write a view's public columns of these tables, in their anonymous form if there is a key."""
    part = dataset.through(view)
    if key:
        keyed = f"left(sha256('{key.hex()}' || sha256(text || '{key.hex()}')), 16)"
        part.ready_for("").execute(f"CREATE MACRO keyed(text) AS {keyed}")
    for table in tables:
        if key:
            columns = [f'{anonymous_value(c, table.name)} AS "{c.anonymous_name}"' for c in table.public_columns]
        else:
            columns = [json.dumps(column.name) for column in table.public_columns]
        select = view.sql(f"SELECT {', '.join(columns)} FROM {table.name}") + " ORDER BY ALL"
        _copy(part.ready_for(select), select, folder / table.file)


def _concatenate(parts: Sequence[Path], file: Path) -> None:
    if len(parts) == 1:
        parts[0].rename(file)
    else:
        _copy_in_order(parts, file)


def _append(earlier: Path, last_scan: str, parts: Sequence[Path], file: Path, scratch: Path) -> None:
    """Write the rows of an earlier table up to the scan `last_scan`, and then those of the parts.

    Row groups that stay as they are get copied as bytes. The last one is filled up first, or a table would come to
    have a small group for each scan, and pack badly.
    """
    groups = _copying_database().execute(_ROW_GROUPS.format(file=path_literal(earlier))).fetchall()
    copied_rows = []
    for rows, its_last_scan in groups[:-1]:
        if its_last_scan is None or its_last_scan > last_scan:
            break
        copied_rows.append(rows)
    is_kept = f"scan_id <= {literal(last_scan)}"  # IN would lose the order
    rest = scratch / "rest.parquet"
    tail = scratch / "tail.parquet"
    if copied_rows:
        _copy_in_order([earlier], rest, f"{is_kept} AND file_row_number >= {sum(copied_rows)}")
        _copy_in_order([rest, *parts], tail)
        if have_same_schema(earlier, tail):
            join_row_groups(earlier, len(copied_rows), tail, file)
            return
    _copy_in_order([earlier], rest, is_kept)
    _copy_in_order([rest, *parts], file)


def _copy_in_order(parts: Sequence[Path], file: Path, condition: str = "true") -> None:
    """Write the rows of several files to one, whose schema does not depend on them. UNION ALL would lose the order."""
    _copy(_copying_database(), f"FROM {read_parquet(*parts)} WHERE {condition}", file)


@cache
def _copying_database() -> duckdb.DuckDBPyConnection:
    """The database that copies rows from file to file. It lasts as long as the process, so use it from one thread."""
    db = connect()
    db.execute("SET threads = 1")  # more would read far ahead of the writing, into memory
    db.execute("SET disabled_optimizers = 'statistics_propagation'")  # or a column without nulls is declared required
    db.execute("SET enable_external_file_cache = false")  # the scratch files are rewritten under the same names
    return db


def _copy(db: duckdb.DuckDBPyConnection, select: str, file: Path) -> None:
    try:
        db.execute(f"COPY ({select}) TO {literal(file)} (FORMAT parquet, COMPRESSION zstd)")
    except duckdb.IOException as error:
        raise RollcallError(f"cannot write the export, and the earlier one stays: {first_line(error)}") from error
