"""What each audience may see of each table. It follows from the declarations of tables, columns, rules and features."""

import json
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from analysis.db.files import literal
from checks.judging.catalogue import CATALOGUE
from checks.observation.features import FEATURES
from scanner.formats.table import BLANK, Column, Narrowed, Table
from scanner.formats.tables import TABLES

# For each scan id, and each table and measure, such as `findings origin.validated must`: the hosts with each outcome.
Totals = dict[str, dict[str, dict[str, int]]]


class Audience(StrEnum):
    """For whom rows are read, and so what they may see.

    - `OWNER` sees everything. It is the audience of `query`, and of a plain `report`.
    - `PUBLIC` sees what is declared public. Subsets and cohorts have this audience.
    - `GUARDED` also sees the totals of withheld results that may be published. It is the audience of `run`.
    - `EXPORT` sees what is public, without even the rows that only say that an endpoint opted out.
    """

    OWNER = "owner"
    GUARDED = "guarded"
    PUBLIC = "public"
    EXPORT = "export"


class PrivateRows(NamedTuple):
    """The rows of a table that are private: those that have one of the `ids` in `column`."""

    column: str
    ids: list[str]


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
PRIVATE_ROWS = {
    "findings": PrivateRows("rule", [rule.id for rule in CATALOGUE if not rule.public]),
    "features": PrivateRows("feature", [feature.id for feature in FEATURES if not feature.public]),
}
WITHHELD = {*(id_ for rows in PRIVATE_ROWS.values() for id_ in rows.ids), *WALL_MEASURES}
PUBLIC_TABLES = [table for table in TABLES.values() if table.public]
# A guarded table has a row for each host in a total. It belongs to no endpoint, so no query can split a total.
ROWS_OF_TOTALS = {
    "findings": """SELECT scan_id, measure AS rule, level,
        CASE outcome WHEN 'yes' THEN 'fail' WHEN 'no' THEN 'pass' ELSE outcome END AS outcome
    FROM withheld_findings, range(hosts)""",
    "features": """SELECT scan_id, measure AS feature, outcome = 'yes' AS present
    FROM withheld_features, range(hosts)""",
}


def totals_sql(totals: Totals, table: str, scan_ids: Collection[str]) -> str:
    """The relation of the totals that these scans have of a table: `hosts` by `measure`, `level` and `outcome`."""
    rows = []
    for scan_id in scan_ids:
        measures = totals.get(scan_id, {}).items()
        of_table = {name.removeprefix(f"{table} "): counts for name, counts in measures if name.startswith(f"{table} ")}
        rows.append(f"    ({literal(scan_id)}, {literal(json.dumps(of_table, separators=(',', ':')))})")
    values = ",\n".join(rows)
    return f"""SELECT scan_id, split_part(measures.key, ' ', 1) AS measure, split_part(measures.key, ' ', 2) AS level,
    outcomes.key AS outcome, outcomes.value::INT AS hosts
FROM (VALUES
{values}
) AS totals (scan_id, counts), json_each(counts) AS measures, json_each(measures.value) AS outcomes"""


def public_values(table: Table, revealed: Collection[str] = ()) -> dict[str, str]:
    """The SQL that stands in for each column that is not public as it is."""
    values = {}
    for column in table.columns:
        if column.public is not True and column.name not in revealed:
            values[column.name] = column.public.sql if isinstance(column.public, Narrowed) else f"NULL::{column.kind}"
    return values


def anonymous_value(column: Column, relation: str) -> str:
    """The SQL for a column's value in an anonymous export."""
    value = f"{relation}.{json.dumps(column.name)}"
    return column.anonymous.sql.format(value) if column.anonymous else value


def withheld_columns(table: Table, *, anonymous: bool) -> list[str]:
    """The columns of a public table for which an export has no values."""
    return [column.name for column in table.columns if not column.public or (anonymous and column.anonymous is BLANK)]


def has_private_rows(names: Collection[str]) -> bool:
    """Whether any of these names is that of a table of which some rows are private."""
    return any(TABLES[name].public is not True for name in names if name in TABLES)


def private_columns(names: Collection[str]) -> set[str]:
    """The private columns of the tables that have these names."""
    return {column.name for name in names if name in TABLES for column in TABLES[name].columns if not column.public}
