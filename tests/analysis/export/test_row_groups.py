"""An export's table grows by copying the row groups that stay, and reads as if it had been written whole."""

from io import BytesIO

import duckdb
import polars as pl
import pytest

from analysis.export import tables
from analysis.export.row_groups import join_row_groups
from analysis.export.thrift import read_struct, write_struct

GROUP = 122_880  # the rows that DuckDB puts in a row group


def write(path, start, stop, options=""):
    """Rows of every type that an export has. A scan has 100,000 of them."""
    duckdb.sql(f"""COPY (
        SELECT 'scan ' || n // 100000 AS scan_id, n::INT AS n, if(n % 3 = 0, NULL, n % 2 = 0) AS flag, -n / 7 AS share,
            ['a', (n % 5)::VARCHAR] AS texts, MAP {{'key': n % 9}} AS counts, to_timestamp(n) AS time
        FROM range({start}, {stop}) AS numbers (n)
    ) TO '{path}' (COMPRESSION zstd {options})""")
    return path


@pytest.fixture(scope="module")
def three_scans(tmp_path_factory):
    """A table of 300,000 rows, as an export writes it."""
    folder = tmp_path_factory.mktemp("earlier")
    halves = [write(folder / f"{start}.parquet", start, start + 150_000) for start in (0, 150_000)]
    tables._concatenate(halves, folder / "earlier.parquet")
    return folder / "earlier.parquet"


@pytest.fixture
def joins(monkeypatch):
    """The number of row groups that each join copied."""
    counts = []

    def join(head, count, tail, out):
        counts.append(count)
        join_row_groups(head, count, tail, out)

    monkeypatch.setattr(tables, "join_row_groups", join)
    return counts


def appended(earlier, last_scan, kept, part):
    """Add a part after `kept` rows, and check that another reader finds the very rows."""
    scratch = part.with_name("scratch")
    scratch.mkdir()
    out = part.with_name("out.parquet")
    tables._append(earlier, last_scan, [part], out, scratch)
    assert pl.read_parquet(out).equals(pl.concat([pl.read_parquet(earlier).head(kept), pl.read_parquet(part)]))
    return out


@pytest.mark.parametrize("writer", ["duckdb", "polars"])
def test_a_footer_is_written_back_byte_for_byte(tmp_path, writer):
    path = write(tmp_path / "table.parquet", 0, 40_000, ", ROW_GROUP_SIZE 2048")
    if writer == "polars":
        pl.read_parquet(path).write_parquet(path, row_group_size=2000)
    data = path.read_bytes()
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    written = bytearray()
    write_struct(read_struct(BytesIO(footer)), written)
    assert written == footer


@pytest.mark.parametrize(
    "last_scan, kept, added, groups",
    [
        ("scan 2", 300_000, 100_000, [GROUP, GROUP, GROUP, 400_000 - 3 * GROUP]),
        ("scan 1", 200_000, 10, [GROUP, 200_010 - GROUP]),
        ("scan 0", 100_000, 0, [100_000]),
    ],
)
def test_rows_are_added_after_any_scan_and_fill_the_last_group(
    tmp_path, three_scans, joins, last_scan, kept, added, groups
):
    out = appended(three_scans, last_scan, kept, write(tmp_path / "part.parquet", 900_000, 900_000 + added))
    assert duckdb.sql(f"SELECT count(*) FROM '{out}' WHERE scan_id = 'scan 9'").fetchall() == [(added,)]
    sizes = duckdb.sql(f"SELECT row_group_num_rows FROM parquet_metadata('{out}') WHERE column_id = 0").fetchall()
    assert [rows for (rows,) in sizes] == pytest.approx(groups, abs=4096)
    assert joins == ([kept // GROUP] if kept > GROUP else [])


def test_a_table_whose_columns_are_declared_otherwise_is_written_anew(tmp_path, joins):
    earlier = write(tmp_path / "earlier.parquet", 0, 200_000)  # DuckDB sees that `texts` has no nulls
    appended(earlier, "scan 1", 200_000, write(tmp_path / "part.parquet", 900_000, 900_010))
    assert joins == []


@pytest.mark.needs_extra_software
def test_pyarrow_reads_a_joined_table(tmp_path, three_scans, joins):
    import pyarrow.parquet

    out = appended(three_scans, "scan 2", 300_000, write(tmp_path / "part.parquet", 900_000, 900_010))
    numbers = pyarrow.parquet.read_table(out)["n"].to_pylist()
    assert joins == [2] and numbers == [*range(300_000), *range(900_000, 900_010)]
