"""What changed between two scans."""

from typing import Any

from analysis.db.dataset import Dataset
from analysis.db.files import literal
from analysis.db.selection import as_one_series
from analysis.figures.aggregates import public_facts
from scanner.formats.scans import Scan
from scanner.formats.table import TEXT

SCHEMA_VERSION = 1

_SIDES = """
CREATE TABLE two AS SELECT {old} AS base_id, {new} AS scan_id;
CREATE TABLE sides AS FROM compared(two);
CREATE VIEW old AS FROM endpoints WHERE scan_id = {old};
CREATE VIEW new AS FROM endpoints WHERE scan_id = {new};
FROM two
"""
# A lineage by URL: a URL that both scans have is compared with itself, even if its server has moved to another.
# Only a move from a URL that is gone to one that is new is still followed.
_LINEAGE_BY_URL = """
SELECT scan_id, endpoint_id, coalesce(endpoint_before, endpoint_id) AS server_id FROM lineage LEFT JOIN (
    SELECT scan_id, endpoint_after AS endpoint_id, endpoint_before FROM sides
    ANTI JOIN old ON old.endpoint_id = endpoint_after ANTI JOIN new ON new.endpoint_id = endpoint_before
) USING (scan_id, endpoint_id)
"""
_FIELDS = ("access", "readiness", "era", "protocol_version", "transport", "sdk_family")
_IN_BOTH = "sides JOIN old ON old.endpoint_id = endpoint_before JOIN new ON new.endpoint_id = endpoint_after"
# An endpoint that was not probed has lost nothing: only its access changed.
_CHANGED_FIELDS = f"""
SELECT endpoint_id, host, field, "before", "after" FROM (
    SELECT new.endpoint_id, new.host, 'not_probed' IN (old.access, new.access) AS is_unobserved,
        unnest({list(_FIELDS)}) AS field,
        unnest([{", ".join(f"old.{field}" for field in _FIELDS)}]) AS "before",
        unnest([{", ".join(f"new.{field}" for field in _FIELDS)}]) AS "after"
    FROM {_IN_BOTH}
) WHERE "before" IS DISTINCT FROM "after" AND (field = 'access' OR NOT is_unobserved)
ORDER BY host, endpoint_id, field
"""
_ONLY_IN = """
SELECT endpoint_id, host, access, readiness FROM {scan} JOIN sides ON endpoint_id = endpoint_{side}
WHERE "{other}" = 'unlisted' ORDER BY host, endpoint_id
"""
_MOVES = f"""
SELECT old.endpoint_id AS old_endpoint_id, old.host AS old_host, new.endpoint_id, new.host FROM {_IN_BOTH}
WHERE endpoint_before <> endpoint_after ORDER BY new.host, new.endpoint_id
"""
_CHANGED_RULES = """
SELECT new.rule, count(*) FILTER (new.outcome = 'pass') AS mended, count(*) FILTER (new.outcome = 'fail') AS broken
FROM sides JOIN findings AS old ON (old.scan_id, old.endpoint_id) = (base_id, endpoint_before)
JOIN findings AS new ON (new.scan_id, new.endpoint_id, new.rule) = (sides.scan_id, endpoint_after, old.rule)
WHERE (old.outcome, new.outcome) IN (('fail', 'pass'), ('pass', 'fail'))
GROUP BY new.rule
ORDER BY mended + broken DESC, new.rule
"""
_TOOL_CHANGES = """
SELECT endpoint_id, host, tool, change, version_changed, detail, tool_id
FROM tool_changes JOIN new USING (scan_id, endpoint_id)
ORDER BY host, endpoint_id, position
"""
_TEXT_CHANGES = """
SELECT endpoint_id, host, event, "before", "after" FROM events JOIN new USING (scan_id, endpoint_id)
WHERE event IN ('instructions', 'prompts') ORDER BY host, endpoint_id, event
"""
# A server that declares no tools in either scan hides none.
_TOOLS_UNSEEN = f"""
SELECT new.endpoint_id, new.host, earlier.tools_unseen AS "before", later.tools_unseen AS "after" FROM {_IN_BOTH}
LEFT JOIN unseen_tools AS earlier ON (earlier.scan_id, earlier.endpoint_id) = (old.scan_id, old.endpoint_id)
LEFT JOIN unseen_tools AS later ON (later.scan_id, later.endpoint_id) = (new.scan_id, new.endpoint_id)
WHERE old.access = 'open' AND new.access = 'open' AND coalesce(earlier.tools_unseen, later.tools_unseen) IS NOT NULL
    AND (earlier.tools_unseen, later.tools_unseen) IS DISTINCT FROM ('not_offered', 'not_offered')
ORDER BY new.host, new.endpoint_id
"""


def diff(old: Scan, new: Scan) -> dict[str, Any]:
    """The JSON of `diff`. Some of its fields follow each server, and the others each URL."""
    sides = _SIDES.format(old=literal(old.id), new=literal(new.id))
    by_server = Dataset(as_one_series([old] if old.id == new.id else [old, new]))
    by_server.rows(sides)
    by_url = Dataset(by_server.scans)
    columns = dict.fromkeys(("scan_id", "endpoint_id", "server_id"), TEXT)
    by_url.load("main.lineage", columns, by_server.rows(_LINEAGE_BY_URL))
    by_url.rows(sides)
    movement = by_url.rows("FROM movement_in(two)")
    return {
        "schema_version": SCHEMA_VERSION,
        "old": public_facts(old),
        "new": public_facts(new),
        "not_comparable": old.method_difference(new),
        "in_both": sum(row["n"] for row in movement if row["change"] in ("moved", "stayed")),
        "movement": movement,
        "changes": by_url.rows(_CHANGED_FIELDS),
        "rules": by_url.rows(_CHANGED_RULES),
        "arrivals": by_url.rows(_ONLY_IN.format(scan="new", side="after", other="before")),
        "departures": by_url.rows(_ONLY_IN.format(scan="old", side="before", other="after")),
        "unobserved": sum(row["n"] for row in movement if row["change"] == "unobserved"),
        "moves": by_server.rows(_MOVES),
        "reconciliation": by_server.rows(f"FROM reconcile({literal(old.id)}, {literal(new.id)})"),
        "tool_changes": by_server.rows(_TOOL_CHANGES),
        "tools_unseen": by_server.rows(_TOOLS_UNSEEN),
        "text_changes": by_server.rows(_TEXT_CHANGES),
    }
