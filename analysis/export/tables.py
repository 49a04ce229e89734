"""The tables of an export. The rows of a scan are taken from the export that is replaced, if they would be the same."""

import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import duckdb

from analysis.db.dataset import Dataset, Rows
from analysis.db.files import connect, literal, path_literal, public_value
from analysis.export.descriptions import PUBLIC_TABLES
from analysis.history.cache import chained_keys
from checks.digests import text_hash
from checks.errors import RollcallError
from scanner.formats.scans import Scan
from scanner.formats.table import TEXT, Table

SCANS_AT_ONCE = 4  # which bounds the memory
# Later scans revise the others, which are small.
_BY_SCAN = [table for table in PUBLIC_TABLES if table.is_stored or table.name == "lineage"]
# A server that is left out at one of its URLs is left out at all of them, and so are the entries that list it.
_LEFT_OUT = """
CREATE TABLE barred AS
    SELECT endpoint_id FROM endpoints WHERE host IN (FROM barred_hosts)
    UNION SELECT endpoint_id FROM listings WHERE name IN (FROM barred_names) AND endpoint_id IS NOT NULL
    UNION FROM barred_ids
    UNION SELECT endpoint_id FROM endpoints WHERE access <> 'not_probed' OR access_reason = 'opted_out'
        GROUP BY endpoint_id HAVING arg_max(access_reason, (probed_at, scan_id)) = 'opted_out';
CREATE TABLE left_out AS SELECT DISTINCT server_id FROM lineage SEMI JOIN barred USING (endpoint_id);
CREATE TABLE unnamed AS FROM barred_names UNION SELECT name FROM listings
    WHERE endpoint_id IN (FROM barred UNION SELECT endpoint_id FROM lineage SEMI JOIN left_out USING (server_id))
"""
_KEPT = """
CREATE TABLE kept AS SELECT scan_id, endpoint_id FROM lineage ANTI JOIN left_out USING (server_id)
    ANTI JOIN (FROM endpoints WHERE access_reason = 'opted_out') USING (scan_id, endpoint_id)
"""
_GAPS = """
SELECT scan_id, sha256(to_json(list_sort(list(gap)))) FROM (
    SELECT scan_id, endpoint_id AS gap FROM lineage SEMI JOIN left_out USING (server_id)
    UNION ALL SELECT scan_id, 'entry ' || name FROM entries SEMI JOIN unnamed USING (name)
) GROUP BY scan_id
"""


@dataclass(frozen=True)
class LeftOut:
    hosts: Collection[str] = ()
    endpoint_ids: Collection[str] = ()
    names: Collection[str] = ()  # of registry entries


def write_tables(
    scans: Sequence[Scan], out: Path, left_out: LeftOut, key: bytes | None, earlier: Sequence[Scan]
) -> dict[str, str]:
    """Returns all that each scan's rows follow from, as the `rows_basis` that the `earlier` export's scans have."""
    dataset = Dataset(scans)
    barred = {"hosts": ("host", left_out.hosts), "ids": ("endpoint_id", left_out.endpoint_ids)}
    for name, (column, values) in (barred | {"names": ("name", left_out.names)}).items():
        dataset.load(f"barred_{name}", {column: TEXT}, ({column: value} for value in values))
    dataset.ready_for(_LEFT_OUT).execute(_LEFT_OUT)
    gaps = dict(dataset.ready_for(_GAPS).execute(_GAPS).fetchall())
    chain = chained_keys(scans, key and key.hex(), len(dataset.history.exported))
    bases = {scan.id: text_hash(f"{link} {gaps.get(scan.id)}") for scan, link in zip(scans, chain, strict=True)}
    revised = {table: out / table.file for table in PUBLIC_TABLES if table not in _BY_SCAN}
    _write(dataset, revised, key, before="")

    files = _whole_files(earlier)
    known = {scan.id: scan.manifest.get("rows_basis") for scan in earlier if files}
    if known == bases:
        for file in files:
            shutil.copyfile(file, out / file.name)
        return bases
    in_order = sorted(scans, key=lambda scan: scan.id)
    pairs = zip(sorted(known.items()), sorted(bases.items()), strict=False)
    same = [id_ for (id_, _), _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    lists = {name: dataset.rows(f"FROM {name}") for name in ("left_out", "unnamed")}
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        starts = range(len(same), len(scans), SCANS_AT_ONCE)
        for start in starts:
            part = dataset.narrowed(in_order[start : start + SCANS_AT_ONCE])
            _write_part(part, lists, Path(scratch) / str(start), key)
        db = connect().execute("SET threads = 1")  # more would read far ahead of the writing, into memory
        for table in _BY_SCAN:
            parts = [Path(scratch) / str(start) / table.file for start in starts]
            _join(db, [earlier[0].folder / table.file, *parts] if same else parts, same, out / table.file)
    return bases


def _whole_files(earlier: Sequence[Scan]) -> list[Path]:
    """None of them, unless all are as they were written."""
    if not earlier or not all(earlier[0].checksums.get(table.file) for table in _BY_SCAN):
        return []
    try:
        return [file for table in _BY_SCAN if (file := earlier[0].file(table.file))]
    except RollcallError:
        return []


def _write_part(part: Dataset, lists: Mapping[str, Rows], folder: Path, key: bytes | None) -> None:
    folder.mkdir()
    part.load("left_out", {"server_id": TEXT}, lists["left_out"])
    part.load("unnamed", {"name": TEXT}, lists["unnamed"])
    _write(part, {table: folder / table.file for table in _BY_SCAN}, key, before=_KEPT)


def _write(dataset: Dataset, files: Mapping[Table, Path], key: bytes | None, before: str) -> None:
    db = dataset.ready_for(before)
    db.execute(before)
    if key:
        db.execute(f"CREATE MACRO keyed(text) AS left(sha256('{key.hex()}' || sha256(text || '{key.hex()}')), 16)")
    for table, file in files.items():
        selection = _selection(table, anonymous=key is not None)
        _copy(dataset.ready_for(selection), selection, file)


def _join(db: duckdb.DuckDBPyConnection, parts: Sequence[Path], same: Sequence[str], file: Path) -> None:
    """If there are `same` scans, the first part is an earlier table, which begins with them."""
    if len(parts) == 1 and not same:
        parts[0].rename(file)
        return
    selects = [f"FROM read_parquet({path_literal(part)}, hive_partitioning = false)" for part in parts]
    selects[0] += f" WHERE scan_id <= {literal(same[-1])}" if same else ""  # a long IN is a join, and loses the order
    _copy(db, " UNION ALL ".join(selects), file)


def _copy(db: duckdb.DuckDBPyConnection, select: str, file: Path) -> None:
    db.execute(f"COPY ({select}) TO {literal(file)} (FORMAT parquet, COMPRESSION zstd)")


def _selection(table: Table, *, anonymous: bool) -> str:
    names, columns = [column.name for column in table.columns], table.public_columns
    joins = ["ANTI JOIN left_out USING (server_id)"] * ("server_id" in names)
    if "endpoint_id" in table.key or table.name == "listings":
        joins.append("SEMI JOIN kept USING (scan_id, endpoint_id)")
    joins += ["ANTI JOIN unnamed USING (name)"] * (table.name == "entries")
    values = ", ".join(f'{public_value(column)} AS "{column.name}"' for column in columns)
    select = f"SELECT {values} FROM {table.name} {' '.join(joins)} WHERE {table.public}"
    if anonymous:
        forms = ((each.anonymous.sql if each.anonymous else "{}").format(f'named."{each.name}"') for each in columns)
        values = ", ".join(f'{form} AS "{each.anonymous_name}"' for form, each in zip(forms, columns, strict=True))
        select = f"SELECT {values} FROM ({select}) AS named"
    return select + " ORDER BY ALL"
