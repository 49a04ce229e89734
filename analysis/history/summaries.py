"""The shared views that sum up each scan. They are worked out a few scans at a time, and kept in the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import duckdb
from msgspec import Struct, field

from analysis.db.files import damaged
from analysis.db.macros import Shared
from analysis.history.cache import Cache
from scanner.formats.scans import Scan

SCANS_AT_ONCE = 32  # which bounds the memory


class Summary(Struct):
    scans: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    rows: list[tuple[Any, ...]] = field(default_factory=list)


def summary_of(
    view: Shared,
    scans: Sequence[Scan],
    database_of: Callable[[Sequence[Scan]], duckdb.DuckDBPyConnection],
    cached_as: str | None,
) -> Summary:
    """Of one series, oldest scan first."""
    cache = Cache(cached_as or "", Summary, scans if cached_as else [])
    summary = cache.load() or Summary()
    for start in range(summary.scans, len(scans), SCANS_AT_ONCE):
        end = min(start + SCANS_AT_ONCE, len(scans))
        db = database_of(scans[max(0, start - view.looks_back) : end])
        sql = f"FROM ({view.body}) WHERE scan_id IN (SELECT unnest(?))"
        try:
            cursor = db.execute(sql, [[scan.id for scan in scans[start:end]]])
            summary.kinds = {column[0]: str(column[1]) for column in cursor.description}
            summary.rows += cursor.fetchall()
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            raise damaged(error) from error
    if summary.scans < len(scans):
        summary.scans = len(scans)
        cache.save(summary)
    return summary
