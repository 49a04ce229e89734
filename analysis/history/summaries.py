"""The shared views that sum up each scan. They are worked out a few scans at a time, and kept in the cache."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import duckdb
from msgspec import Struct, field

from analysis.db.files import damage_error, literal
from analysis.db.macros import SharedQuery
from analysis.db.view import View
from analysis.history.cache import Cache

SCANS_AT_ONCE = 32  # which bounds the memory


class Summary(Struct):
    """A shared view's rows for the first `scans` scans of a series."""

    scans: int = 0
    kinds: dict[str, str] = field(default_factory=dict)  # each column's type
    rows: list[tuple[Any, ...]] = field(default_factory=list)


def summary_of(shared: SharedQuery, view: View, execute: Callable[[View, str], duckdb.DuckDBPyConnection]) -> Summary:
    """A shared view's rows for the scans that `view` shows, which are of one series."""
    scans = sorted(view.shown, key=lambda scan: (datetime.fromisoformat(scan.manifest["started_at"]), scan.id))
    is_whole = view.subset is None and scans == [scan for scan in view.scans if scan.series == scans[0].series]
    name = f"{shared.name}-{view.audience}-{view.revision}"
    cache = Cache(name, Summary, scans if is_whole else [], view.inputs_of)
    summary = cache.load() or Summary()
    for start in range(summary.scans, len(scans), SCANS_AT_ONCE):
        batch = scans[start : start + SCANS_AT_ONCE]
        before = scans[max(0, start - (shared.looks_back or 0)) : start]
        sql = f"FROM ({shared.body}) WHERE scan_id IN ({', '.join(literal(scan.id) for scan in batch)})"
        try:
            cursor = execute(replace(view, only=[*before, *batch]), sql)
            summary.kinds = {column[0]: str(column[1]) for column in cursor.description}
            summary.rows += cursor.fetchall()
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            raise damage_error(error) from error
    if summary.scans < len(scans):
        summary.scans = len(scans)
        cache.save(summary)
    return summary
