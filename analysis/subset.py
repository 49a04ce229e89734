"""The servers that a report is narrowed to by a filter, and the named lists that it shows beside them."""

from dataclasses import dataclass

import duckdb

from analysis.db.dataset import Dataset
from analysis.db.files import first_line
from analysis.db.query import explained
from checks.errors import RollcallError
from checks.parse.url import parse_url
from scanner.formats.listings import endpoint_id
from scanner.formats.table import TEXT


@dataclass(frozen=True)
class Cohort:
    name: str
    members: tuple[str, ...]  # URLs and entry names


@dataclass(frozen=True)
class Subset:
    where: str | None = None
    cohorts: tuple[Cohort, ...] = ()


EVERYTHING = Subset()

_LATEST_ROWS = """
SELECT scan_id, endpoint_id, server_id FROM lineage JOIN scans USING (scan_id) JOIN servers USING (server_id)
WHERE started_at = last_seen QUALIFY row_number() OVER (PARTITION BY server_id ORDER BY scan_id DESC) = 1
"""
# A query on one side alone is likely a key. Two that differ may name two servers.
_MATCHES = """
WITH found AS (
    SELECT member, scan_id, endpoint_id FROM asked JOIN lineage ON endpoint_id = id
    UNION ALL SELECT member, scan_id, endpoint_id FROM asked JOIN listings ON lower(name) = lower(text)
    UNION ALL SELECT member, scan_id, endpoint_id FROM asked
        JOIN endpoints ON bare = rtrim(split_part(url, '?', 1), '/')
        AND NOT (contains(text, '?') AND contains(url, '?'))
)
SELECT member, list(DISTINCT server_id) AS servers FROM found JOIN lineage USING (scan_id, endpoint_id) GROUP BY member
"""


def servers_where(dataset: Dataset, where: str) -> set[str]:
    """Those whose latest row matches. Judged scan by scan, a server that changed would seem to arrive or depart."""
    try:
        duckdb.SQLExpression(where)  # one expression, so that nothing after it can change the query
    except duckdb.Error as error:
        raise RollcallError(
            f"--where takes one SQL condition, such as \"platform = 'vercel'\": {first_line(error)}"
        ) from error
    sql = f"""
        SELECT server_id FROM ({_LATEST_ROWS})
        SEMI JOIN (SELECT scan_id, endpoint_id FROM endpoints WHERE ({where}\n)) USING (scan_id, endpoint_id)
    """
    db = dataset.ready_for(sql)
    try:
        servers = {row[0] for row in db.execute(sql).fetchall()}
    except duckdb.Error as error:
        raise RollcallError(f"--where: {explained(error)}") from error
    if not servers:
        note = "; an export has no URLs or other private columns" * any(scan.is_exported for scan in dataset.scans)
        raise RollcallError(f"--where matches no endpoint{note}")
    return servers


def servers_in(dataset: Dataset, cohort: Cohort) -> list[set[str]]:
    """For each member, the servers that any scan has under it. So a URL still finds the server that moved from it."""
    asked = {}
    for text in cohort.members:
        url = parse_url(text if "://" in text else f"https://{text}")
        member = str(url or text).rstrip("/")
        bare = url and member.partition("?")[0].rstrip("/")
        asked[member] = {"member": member, "text": text, "id": url and endpoint_id(str(url)), "bare": bare}
    dataset.load("asked", dict.fromkeys(("member", "text", "id", "bare"), TEXT), asked.values())
    found = {row["member"]: set(row["servers"]) for row in dataset.rows(_MATCHES)}
    return [found.get(member, set()) for member in asked]
