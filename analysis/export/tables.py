"""The tables of an export. The rows of a scan are taken from the export that is replaced, if they would be the same."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import duckdb

from analysis.db.dataset import Dataset
from analysis.db.files import connect, first_line, literal, path_literal
from analysis.db.view import LeftOut, View
from analysis.history.cache import chained_keys
from analysis.privacy.policy import PUBLIC_TABLES, Audience, anonymous_value
from checks.errors import RollcallError
from checks.tools.digests import text_hash
from scanner.formats.scans import Scan
from scanner.formats.table import Table

SCANS_AT_ONCE = 4  # which bounds the memory
# Later scans revise the others, which are small.
_BY_SCAN = [table for table in PUBLIC_TABLES if table.is_stored or table.name == "lineage"]
_GAPS = """
SELECT scan_id, sha256(to_json(list_sort(list(gap)))) FROM (
    SELECT scan_id, endpoint_id AS gap FROM main.lineage WHERE server_id IN (FROM left_out)
    UNION ALL SELECT scan_id, 'entry ' || name FROM main.entries WHERE name IN (FROM unnamed)
) GROUP BY scan_id
"""


def write_tables(
    dataset: Dataset, left_out: LeftOut, out: Path, key: bytes | None, earlier: Sequence[Scan]
) -> dict[str, str]:
    """Write every public table, and return each scan's `rows_basis`: a hash of all that its rows follow from."""
    view = View(dataset.scans, audience=Audience.EXPORT, left_out=left_out)
    gaps = dict(dataset.through(view).execute(_GAPS).fetchall())
    chain = chained_keys(view.scans, lambda _: (key and key.hex(), len(dataset.history.exported)))
    bases = {scan.id: text_hash(f"{link} {gaps.get(scan.id)}") for scan, link in zip(view.scans, chain, strict=True)}
    _write(dataset, view, [table for table in PUBLIC_TABLES if table not in _BY_SCAN], out, key)

    files = _whole_files(earlier)
    known = {scan.id: scan.manifest.get("rows_basis") for scan in earlier if files}
    if known == bases:
        for file in files:
            shutil.copyfile(file, out / file.name)
        return bases
    in_order = sorted(view.scans, key=lambda scan: scan.id)
    pairs = zip(sorted(known.items()), sorted(bases.items()), strict=False)
    same = [id_ for (id_, _), _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        folders = {start: Path(scratch) / str(start) for start in range(len(same), len(in_order), SCANS_AT_ONCE)}
        for start, folder in folders.items():
            folder.mkdir()
            _write(dataset, replace(view, only=in_order[start : start + SCANS_AT_ONCE]), _BY_SCAN, folder, key)
        db = connect().execute("SET threads = 1")  # more would read far ahead of the writing, into memory
        for table in _BY_SCAN:
            parts = [folder / table.file for folder in folders.values()]
            _join(db, [earlier[0].folder / table.file, *parts] if same else parts, same, out / table.file)
    return bases


def _whole_files(earlier: Sequence[Scan]) -> list[Path]:
    """The earlier export's tables, or none unless all are as they were written."""
    if not earlier or not all(earlier[0].checksums.get(table.file) for table in _BY_SCAN):
        return []
    try:
        return [file for table in _BY_SCAN if (file := earlier[0].file(table.file))]
    except RollcallError:
        return []


def _write(dataset: Dataset, view: View, tables: Iterable[Table], folder: Path, key: bytes | None) -> None:
    part = dataset.through(view)
    if key:
        keyed = f"left(sha256('{key.hex()}' || sha256(text || '{key.hex()}')), 16)"
        part.ready_for("").execute(f"CREATE MACRO keyed(text) AS {keyed}")
    for table in tables:
        columns = [json.dumps(column.name) for column in table.public_columns]
        if key:
            columns = [f'{anonymous_value(c, table.name)} AS "{c.anonymous_name}"' for c in table.public_columns]
        select = view.sql(f"SELECT {', '.join(columns)} FROM {table.name}") + " ORDER BY ALL"
        _copy(part.ready_for(select), select, folder / table.file)


def _join(db: duckdb.DuckDBPyConnection, parts: Sequence[Path], same: Sequence[str], file: Path) -> None:
    """Make one table of its parts. If there are `same` scans, the first is an earlier table that begins with them."""
    if len(parts) == 1 and not same:
        parts[0].rename(file)
        return
    selects = [f"FROM read_parquet({path_literal(part)}, hive_partitioning = false)" for part in parts]
    if same:
        selects[0] += f" WHERE scan_id <= {literal(same[-1])}"  # a long IN is a join, and loses the order
    _copy(db, " UNION ALL ".join(selects), file)


def _copy(db: duckdb.DuckDBPyConnection, select: str, file: Path) -> None:
    try:
        db.execute(f"COPY ({select}) TO {literal(file)} (FORMAT parquet, COMPRESSION zstd)")
    except duckdb.IOException as error:
        raise RollcallError(f"cannot write the export, and the earlier one stays: {first_line(error)}") from error
