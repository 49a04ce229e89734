"""Exports for the tests, and ways to read them."""

import duckdb
import polars as pl

from analysis.db.view import View
from analysis.export import export
from analysis.publication import Publication
from mcp_rollcall.routines.opt_outs import left_out_of

ANONYMOUS_KEY = b"sixteen bytes or more"


def exported(scans, out, *exclude, **options):
    """Export scans as `export` does, with these further exclusions, and return the folder."""
    export(View(scans, left_out=left_out_of(scans, exclude)), out, Publication(), **options)
    return out


def plain_duckdb(folder):
    """A DuckDB connection to an export, made by its own setup.sql and none of our code."""
    db = duckdb.connect()
    db.execute(f"SET file_search_path = '{folder}'")
    db.execute((folder / "setup.sql").read_text())
    return db


def tables_in(folder):
    """The rows of each Parquet file in a folder, by its name."""
    return {file.name: pl.read_parquet(file).to_dicts() for file in folder.glob("*.parquet")}
