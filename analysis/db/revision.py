"""The tables as they read for another revision than the one that their own columns are about."""

from collections.abc import Sequence

from analysis.db.files import literal
from checks.protocol.revisions import HEADLINE
from scanner.formats.scans import Scan

# These say in SQL what `history` works out for the `readiness` column.
_SOURCES = {
    "endpoints": """(
    SELECT stored.* REPLACE (asked.readiness AS readiness, asked.blockers AS blockers) FROM main.endpoints AS stored
    LEFT JOIN (FROM main.readiness WHERE revision = {revision}) AS asked USING (scan_id, endpoint_id)
)""",
    "servers": """(
    SELECT stored.* REPLACE (since AS first_ready) FROM main.servers AS stored LEFT JOIN (
        SELECT server_id, min(started_at) AS since FROM verdicts WHERE readiness = 'ready' GROUP BY server_id
    ) USING (server_id)
)""",
    "events": """(
    FROM main.events WHERE event <> 'readiness'
    UNION ALL BY NAME
    SELECT scan_id, server_id, endpoint_id, 'readiness' AS event, lag(readiness) OVER life AS "before",
        readiness AS "after", lead(readiness) OVER life = readiness AS confirmed,
        lag(method) OVER life IS DISTINCT FROM method AS method_changed
    FROM verdicts WINDOW life AS (PARTITION BY server_id ORDER BY started_at, scan_id) QUALIFY "before" <> "after"
)""",
}


def source_of(table: str, revision: str) -> str:
    """The SQL to select a table's rows from, for a report about this revision."""
    if revision == HEADLINE or table not in _SOURCES:
        return f"main.{table}"
    return _SOURCES[table].format(revision=literal(revision))


def verdicts(revision: str) -> str:
    """The relation of each time that a server's readiness was decided."""
    return f"""SELECT scan_id, server_id, endpoint_id, started_at, readiness,
    (ruleset_version, plan_version, depth, timeout, robots, vantage) AS method
FROM main.readiness JOIN main.lineage USING (scan_id, endpoint_id) JOIN main.scans USING (scan_id)
WHERE scan_id IN (FROM pinned) AND revision = {literal(revision)} AND readiness <> 'unknown'"""


def was_asked(scans: Sequence[Scan]) -> str:
    """The condition for rows of `readiness`. A regrade also writes rows for revisions that a scan never asked in."""
    conditions = [f"revision = {literal(HEADLINE)}"]
    for revision in sorted({revision for scan in scans for revision in scan.revisions} - {HEADLINE}):
        ids = ", ".join(literal(scan.id) for scan in scans if revision in scan.revisions)
        conditions.append(f"(revision = {literal(revision)} AND scan_id IN ({ids}))")
    return f"({' OR '.join(conditions)})"
