"""Find the servers and entries that are left out along with the endpoints that opted out."""

from collections.abc import Collection

from analysis.db.dataset import Dataset
from analysis.db.view import LeftOut

# A server that is left out at one of its URLs is left out at all of them, and so are the entries that list it.
_LEFT_OUT = """
WITH barred AS (
    SELECT unnest($ids::VARCHAR[]) AS endpoint_id
    UNION SELECT endpoint_id FROM endpoints WHERE access <> 'not_probed' OR access_reason = 'opted_out'
        GROUP BY endpoint_id HAVING arg_max(access_reason, (probed_at, scan_id)) = 'opted_out'
),
theirs AS (
    SELECT server_id, endpoint_id, access_reason FROM lineage JOIN endpoints USING (scan_id, endpoint_id)
    WHERE server_id IN (SELECT server_id FROM lineage SEMI JOIN barred USING (endpoint_id))
)
SELECT list(DISTINCT server_id) AS servers, list(DISTINCT server_id) FILTER (access_reason <> 'opted_out') AS observed,
    (SELECT list(DISTINCT name) FROM listings
     WHERE name IS NOT NULL AND endpoint_id IN (FROM barred UNION SELECT endpoint_id FROM theirs)) AS names
FROM theirs
"""


def left_out(dataset: Dataset, endpoint_ids: Collection[str] = (), names: Collection[str] = ()) -> LeftOut:
    """Who is left out: these endpoints and entries, and the endpoints that had opted out when they were last seen."""
    (row,) = dataset.rows(_LEFT_OUT, {"ids": list(endpoint_ids)})
    servers = frozenset(row["servers"] or ())
    observed = frozenset(row["observed"] or ())
    listed_names = frozenset(row["names"] or ())
    return LeftOut(servers, observed, listed_names.union(names))
