"""What each audience may see of each table. It follows from the declarations of tables, columns, rules and features."""

import json
from collections.abc import Collection
from enum import StrEnum

from analysis.db.files import literal
from checks.catalogue import CATALOGUE
from checks.features import FEATURES
from scanner.formats.table import Column, Narrowed, Table
from scanner.formats.tables import TABLES

# For each scan id, and each measure such as `findings origin.validated must`: the hosts with each outcome.
Totals = dict[str, dict[str, dict[str, int]]]


class Audience(StrEnum):
    OWNER = "owner"  # everything
    GUARDED = "guarded"  # what is public, and the totals of withheld results that may be published
    PUBLIC = "public"  # what is declared public
    EXPORT = "export"  # the same, without even the rows that only say that an endpoint opted out


# The totals that may be published of the private columns about a wall.
WALL_MEASURES = {
    "uses_oauth": "uses_oauth",
    "resource_metadata": "resource_metadata",
    "resource_exact": "resource_match = 'exact'",
    "issuer_metadata": "if(uses_oauth, issuer_metadata, NULL)",
    "pkce_s256": "pkce_s256",
    "client_id_documents": "client_id_documents",
    "dynamic_registration": "dynamic_registration",
}
WITHHELD = {
    *(rule.id for rule in CATALOGUE if not rule.public),
    *(feature.id for feature in FEATURES if not feature.public),
    *WALL_MEASURES,
}
PUBLIC_TABLES = [table for table in TABLES.values() if table.public]
# A guarded table has a row for each host in a total. It belongs to no endpoint, so no query can split a total.
ROWS_OF_TOTALS = {
    "findings": """SELECT scan_id, measure AS rule, level,
        CASE outcome WHEN 'yes' THEN 'fail' WHEN 'no' THEN 'pass' ELSE outcome END AS outcome
    FROM withheld_totals, range(hosts) WHERE source = 'findings'""",
    "features": """SELECT scan_id, measure AS feature, outcome = 'yes' AS present
    FROM withheld_totals, range(hosts) WHERE source = 'features'""",
}


def totals_sql(totals: Totals, scan_ids: Collection[str]) -> str:
    """The relation `withheld_totals` for these scans."""
    rows = ["(NULL::VARCHAR, NULL::VARCHAR, NULL::VARCHAR, NULL::VARCHAR, NULL::VARCHAR, 0)"]
    for scan_id in scan_ids:
        for measure, counts in totals.get(scan_id, {}).items():
            names = ", ".join(map(literal, [scan_id, *measure.split(), ""][:4]))
            rows += [f"({names}, {literal(outcome)}, {hosts:d})" for outcome, hosts in counts.items()]
    values = ",\n    ".join(rows)
    return f"FROM (VALUES\n    {values}\n) AS totals (scan_id, source, measure, level, outcome, hosts)"


def public_values(table: Table, revealed: Collection[str] = ()) -> dict[str, str]:
    """The SQL that stands in for each column that is not public as it is."""
    hidden = (column for column in table.columns if column.public is not True and column.name not in revealed)
    return {c.name: c.public.sql if isinstance(c.public, Narrowed) else f"NULL::{c.kind}" for c in hidden}


def anonymous_value(column: Column, relation: str) -> str:
    value = f"{relation}.{json.dumps(column.name)}"
    return column.anonymous.sql.format(value) if column.anonymous else value


def has_private_rows(names: Collection[str]) -> bool:
    """Whether any of these names is that of a table of which some rows are private."""
    return any(TABLES[name].public is not True for name in names if name in TABLES)


def private_columns(names: Collection[str]) -> set[str]:
    """The private columns of the tables that have these names."""
    return {column.name for name in names if name in TABLES for column in TABLES[name].columns if not column.public}
