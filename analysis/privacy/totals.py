"""Totals of the withheld results that betray no host, although a dataset names the hosts month after month."""

from analysis.db.files import public_value
from scanner.formats.table import Table
from scanner.formats.tables import TABLES

FEWEST_HOSTS = 20
# table: what a total is of, and whether a row counts towards it (null: it was not decided)
_TOTALS = {
    "findings": ("rule, level", "CASE WHEN outcome IN ('pass', 'fail') THEN outcome = 'fail' END"),
    "features": ("feature", "present"),
}
_OF_WALLS = {"resource_match": "resource_match = 'exact'"} | {
    name: name
    for name in """uses_oauth resource_metadata repeated_pointer issuer_metadata pkce_s256 client_id_documents
        dynamic_registration""".split()
}


def _is_safe(counts: str, among: str) -> str:
    """A total of all the hosts, or of a few, would say how each of them fared."""
    total = f"count(*) FILTER ({counts}) OVER (PARTITION BY {among})"
    return f"{total} >= {FEWEST_HOSTS} AND count(*) FILTER (NOT ({counts})) OVER (PARTITION BY {among}) > 0"


def guarded(table: Table, select: str) -> str:
    """The rows of `select`, with withheld ones for one endpoint of each host alone, and only where a total is safe."""
    if table.name == "endpoints":
        return _guarded_endpoints(select)
    if table.name not in _TOTALS:
        return select
    of, counts = _TOTALS[table.name]
    by_host = f"""
        SELECT withheld.* FROM (FROM ({select}) WHERE NOT ({table.public})) AS withheld
        JOIN (SELECT scan_id, endpoint_id, host FROM endpoints) USING (scan_id, endpoint_id)
        QUALIFY row_number() OVER (
            PARTITION BY scan_id, host, {of.partition(",")[0]} ORDER BY {counts} DESC NULLS LAST, endpoint_id
        ) = 1"""
    safe = f"FROM ({by_host}) QUALIFY {_is_safe(counts, f'scan_id, {of}')}"
    return f"FROM ({select}) WHERE {table.public} UNION ALL {safe}"


def _guarded_endpoints(select: str) -> str:
    reason = next(column for column in TABLES["endpoints"].columns if column.name == "access_reason")
    first = "row_number() OVER (PARTITION BY scan_id, host, access ORDER BY endpoint_id) = 1"
    once = ", ".join(f"if(access = 'auth_required' AND {first}, {name}, NULL) AS {name}" for name in _OF_WALLS)
    safe = ", ".join(f"if({_is_safe(counts, 'scan_id')}, {name}, NULL) AS {name}" for name, counts in _OF_WALLS.items())
    by_host = f"SELECT * REPLACE ({once}) FROM ({select})"
    return f"SELECT * REPLACE ({safe}, {public_value(reason)} AS access_reason) FROM ({by_host})"
