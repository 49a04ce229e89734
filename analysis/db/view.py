"""A view chooses the rows that a query sees, as SQL. Figures, their published queries and exports all run that text."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import indent

from analysis.db import revision
from analysis.db.files import literal
from analysis.db.macros import SHARED_QUERIES
from analysis.db.parsing import PINNED_SCANS, names_in
from analysis.privacy.policy import ROWS_OF_TOTALS, Audience, Totals, public_values, totals_sql
from checks.protocol.revisions import HEADLINE
from scanner.formats.scans import Scan
from scanner.formats.table import Table
from scanner.formats.tables import TABLES
from scanner.formats.tables.registry import ENTRY_TABLES

_PINNED = """SELECT if(scan_id IN (SELECT scan_id FROM main.scans), scan_id, error('this needs the scan ' || scan_id))
    AS scan_id
FROM pinned_scans"""
# Judged scan by scan, a server that changed would seem to arrive or depart. So its latest row decides.
_SUBSET = """SELECT server_id FROM (
    SELECT scan_id, endpoint_id, server_id FROM main.lineage JOIN main.scans USING (scan_id)
    WHERE scan_id IN (FROM pinned)
    QUALIFY row_number() OVER (PARTITION BY server_id ORDER BY started_at DESC, scan_id DESC) = 1
) SEMI JOIN (SELECT scan_id, endpoint_id FROM {endpoints} AS endpoints WHERE (
    {where}
)) USING (scan_id, endpoint_id)"""
_OPTED_OUT = (
    "(scan_id, endpoint_id) IN (SELECT scan_id, endpoint_id FROM main.endpoints WHERE access_reason = 'opted_out')"
)


@dataclass(frozen=True)
class LeftOut:
    """Who opted out. Their ids are never published, so a published query goes without them."""

    servers: frozenset[str] = frozenset()
    observed: frozenset[str] = frozenset()  # those of `servers` with a row in some scan that is not just an opt-out
    names: frozenset[str] = frozenset()  # of registry entries


@dataclass(frozen=True)
class View:
    """Some scans, as an audience may see them, for one revision and perhaps only some servers."""

    scans: Sequence[Scan]  # oldest first; the history is theirs
    revision: str = HEADLINE  # what `readiness` is about, in every table
    subset: str | frozenset[str] | None = None  # a condition on `endpoints`, or the ids of the servers
    audience: Audience = Audience.OWNER
    totals: Totals = field(default_factory=dict)  # for the guarded audience
    revealed: Collection[str] = ()  # private columns that this audience may read all the same
    left_out: LeftOut = field(default_factory=LeftOut)
    only: Sequence[Scan] | None = None  # the scans whose rows are shown, if not all

    @property
    def shown(self) -> Sequence[Scan]:
        return self.scans if self.only is None else self.only

    @property
    def has_condition(self) -> bool:
        """Whether the subset is still a condition, and not yet the ids of the servers that meet it."""
        return isinstance(self.subset, str)

    @property
    def pinned(self) -> Sequence[Scan]:
        """The scans that its SQL needs. A condition is judged on all of them, whichever are shown."""
        return self.scans if self.has_condition else self.shown

    @property
    def hidden_servers(self) -> frozenset[str]:
        """The servers whose rows are left out. An export has no trace of opt-outs; a site counts them as not probed."""
        return self.left_out.servers if self.audience is Audience.EXPORT else self.left_out.observed

    def inputs_of(self, scan: Scan) -> object:
        """All that a scan's rows in this view depend on besides the scans, for the key of a cache."""
        return self.revision, self.audience, self.totals.get(scan.id), self.revealed, sorted(self.hidden_servers)

    def sql(self, query: str, ready_made: Collection[str] = ()) -> str:
        """A SELECT as one statement that gives this view's rows, on the scans or on an export of them.

        It defines each table and shared view that the query uses, but for those that the database has `ready_made`.
        """
        needed = {"pinned", *names_in(query)}
        parts = []
        for name, body in reversed(self._relations.items()):
            if name in needed and name not in ready_made:
                needed |= names_in(body, qualified=False)
                if name not in SHARED_QUERIES or SHARED_QUERIES[name].is_view:
                    how = "NOT MATERIALIZED " if name in TABLES else ""
                    parts.append(f"{name} AS {how}(\n{indent(body, '    ')}\n)")
        ids = ",\n".join(f"    ({literal(scan.id)})" for scan in self.pinned)
        parts.append(f"WITH {PINNED_SCANS} (scan_id) AS (VALUES\n{ids}\n)")
        return ",\n".join(reversed(parts)) + f"\nFROM (\n{indent(query, '    ')}\n)"

    @cached_property
    def _relations(self) -> dict[str, str]:
        """The SQL for each name that a query can use. Each comes after those that it uses."""
        relations = {"pinned": _PINNED}
        if isinstance(self.subset, str):
            endpoints = revision.source_of("endpoints", self.revision)
            relations["subset"] = _SUBSET.format(endpoints=endpoints, where=self.subset)
        elif self.subset is not None:
            relations["subset"] = _list(self.subset)
        relations["left_out"] = _list(self.hidden_servers)
        relations["unnamed"] = _list(self.left_out.names)
        relations["kept"] = f"SELECT scan_id, endpoint_id FROM main.lineage\n{_where(self._endpoint_conditions())}"
        relations["verdicts"] = revision.verdicts(self.revision)
        for name in ("endpoints", *ROWS_OF_TOTALS):
            relations[f"withheld_{name}"] = totals_sql(self.totals, name, [scan.id for scan in self.shown])
        relations |= {name: self._rows_of(table) for name, table in TABLES.items()}
        return relations | {name: each.query for name, each in SHARED_QUERIES.items()}

    def _rows_of(self, table: Table) -> str:
        """The SELECT that stands in for a table."""
        values = {}
        conditions = self._conditions(table)
        series = {scan.series for scan in self.scans}
        if len(series) == 1 and "+" in min(series) and any(column.name == "series" for column in table.columns):
            values["series"] = literal(min(series))  # of series that were joined
        if self.audience is not Audience.OWNER:
            values |= public_values(table, self.revealed)
            if table.public is not True:
                conditions.append(f"({table.public})")
        replaced = ", ".join(f"{value} AS {json.dumps(name)}" for name, value in values.items())
        columns = f"* REPLACE ({replaced})" if values else "*"
        select = f"SELECT {columns}\nFROM {revision.source_of(table.name, self.revision)}\n{_where(conditions)}"
        if self.audience is Audience.GUARDED and table.name in ROWS_OF_TOTALS:
            select += f"\nUNION ALL BY NAME {ROWS_OF_TOTALS[table.name]}"
        return select

    def _conditions(self, table: Table) -> list[str]:
        """Which of a table's rows are shown, by what they belong to: a scan, a server, an endpoint or an entry."""
        columns = {column.name for column in table.columns}
        is_export = self.audience is Audience.EXPORT
        if "scan_id" in columns:
            conditions = [self._is_shown()]
        else:
            conditions = [f"server_id IN (SELECT server_id FROM main.lineage WHERE {self._is_shown()})"]
        if "server_id" in columns:
            conditions += self._server_conditions()
            if is_export and "endpoint_id" in table.key:
                conditions.append("(scan_id, endpoint_id) IN (FROM kept)")
        elif "endpoint_id" in columns:
            if is_export or self._server_conditions():
                conditions.append("(scan_id, endpoint_id) IN (FROM kept)")
        elif table in ENTRY_TABLES:
            if is_export:
                conditions.append("name NOT IN (FROM unnamed)")
            if self.subset is not None:
                listed = "SELECT scan_id, name FROM main.listings SEMI JOIN kept USING (scan_id, endpoint_id)"
                conditions.append(f"(scan_id, name) IN ({listed})")
        if table.name == "readiness":
            conditions.append(revision.was_asked(self.shown))
        return conditions

    def _is_shown(self) -> str:
        if self.has_condition and self.only is not None:
            return f"scan_id IN ({', '.join(literal(scan.id) for scan in self.only)})"
        return "scan_id IN (FROM pinned)"

    def _server_conditions(self) -> list[str]:
        conditions = []
        if self.subset is not None:
            conditions.append("server_id IN (FROM subset)")
        if self.hidden_servers:
            conditions.append("server_id NOT IN (FROM left_out)")
        return conditions

    def _endpoint_conditions(self) -> list[str]:
        conditions = [self._is_shown(), *self._server_conditions()]
        if self.audience is Audience.EXPORT:
            conditions.append(f"NOT {_OPTED_OUT}")
        elif self.hidden_servers:
            conditions[-1] = f"({conditions[-1]} OR {_OPTED_OUT})"
        return conditions


def _where(conditions: Iterable[str]) -> str:
    return "WHERE " + "\n    AND ".join(conditions)


def _list(values: Iterable[str]) -> str:
    """A relation of one column. As one JSON text, a long list is quick to parse."""
    return f"""SELECT unnest(from_json({literal(json.dumps(sorted(values)))}, '["VARCHAR"]'))"""
