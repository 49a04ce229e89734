"""Scans as a DuckDB database: their files, the view that chooses rows, the shared macros, and queries."""
