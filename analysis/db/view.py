"""A figure's query tied to its scans and its subset, so that it gives the same rows wherever it runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent

from analysis.db.dataset import Dataset
from analysis.db.files import literal, public_value
from analysis.db.macros import SHARED
from analysis.db.selection import as_one_series
from analysis.figures import Figure
from checks.errors import RollcallError
from scanner.formats.table import Table
from scanner.formats.tables import TABLES

_HEADING = "WITH pinned_scans (scan_id) AS (VALUES"
_LITERAL = r"'(?:[^']|'')*'"
_PIN = re.compile(rf"^{re.escape(_HEADING)}((?:\s*\({_LITERAL}\),?)+)", re.M)
_COLUMNS = {column.name for table in TABLES.values() for column in table.columns}
_PRESENT = """pinned AS (
    SELECT if(scan_id IN (SELECT scan_id FROM main.scans), scan_id, error('this needs the scan ' || scan_id)) AS scan_id
    FROM pinned_scans
)"""
_SUBSET = """subset AS (
    SELECT server_id FROM (
        SELECT scan_id, endpoint_id, server_id FROM main.lineage JOIN main.scans USING (scan_id)
        WHERE scan_id IN (FROM pinned)
        QUALIFY row_number() OVER (PARTITION BY server_id ORDER BY started_at DESC, scan_id DESC) = 1
    ) SEMI JOIN (SELECT scan_id, endpoint_id FROM main.endpoints AS endpoints WHERE (
{}
    )) USING (scan_id, endpoint_id)
)"""


@dataclass(frozen=True)
class Pin:
    scan_ids: Sequence[str]  # oldest first
    where: str | None = None
    is_public_only: bool = False
    joined_series: str | None = None


def pinned_sql(figure: Figure, pin: Pin) -> str:
    """A view cannot see the tables that a query puts in place of the real ones, so the views are spelled out too."""
    ids = pin.scan_ids if figure.spans_scans or pin.where else pin.scan_ids[-1:]
    among = "scan_id IN (FROM pinned)" + f" AND scan_id = {literal(ids[-1])}" * (
        len(ids) > 1 and not figure.spans_scans
    )
    body = re.sub(r"\A(?:--.*\n)+", "", figure.sql).strip()
    text = _with_what_it_uses(body)
    parts = [f"{_HEADING}\n" + ",\n".join(f"    ({literal(id_)})" for id_ in ids) + "\n)", _PRESENT]
    parts += [_SUBSET.format(pin.where)] * bool(pin.where)
    parts += [
        f"{name} AS NOT MATERIALIZED ({_rows_of(table, among, pin, text)})"
        for name, table in TABLES.items()
        if _names(text, name)
    ]
    views = [each for each in SHARED.values() if each.heading == each.name and _names(text, each.name)]
    parts += [f"{view.name} AS (\n{_tidy(view.body)}\n)" for view in views]
    return ",\n".join(parts) + f"\nFROM (\n{indent(body, '    ')}\n);\n"


def _tidy(sql: str) -> str:
    return indent(re.sub(r"\n {12}", "\n", sql), "    ")


def _names(sql: str, name: str) -> bool:
    before = r"(?:FROM|JOIN)\s+" * (name in _COLUMNS)
    return bool(re.search(rf"\b{before}{name}\b", sql, re.I))


def _with_what_it_uses(sql: str) -> str:
    text = re.sub(rf"--.*|{_LITERAL}", "", sql)
    for each in reversed(SHARED.values()):
        if _names(text, each.name):
            text += "\n" + re.sub(_LITERAL, "", each.body)
    return text


def _rows_of(table: Table, among: str, pin: Pin, text: str) -> str:
    """As `Dataset.narrowed` has them."""
    columns = {column.name: column for column in table.columns}
    lineage = f"FROM main.lineage WHERE {among}" + " AND server_id IN (FROM subset)" * bool(pin.where)
    conditions = [among if "scan_id" in columns else f"server_id IN (SELECT server_id {lineage})"]
    theirs = f"(scan_id, endpoint_id) IN (SELECT scan_id, endpoint_id {lineage})"
    if pin.where and "server_id" in columns:
        conditions.append("server_id IN (FROM subset)")
    elif pin.where and "endpoint_id" in columns:
        conditions.append(theirs)
    elif pin.where and table.name == "entries":
        conditions.append(f"(scan_id, name) IN (SELECT scan_id, name FROM main.listings WHERE {theirs})")
    values = {"series": literal(pin.joined_series)} if pin.joined_series and "series" in columns else {}
    if pin.is_public_only:
        conditions += [f"({table.public})"] * (table.public is not True)
        values |= {
            n: public_value(c) for n, c in columns.items() if c.public is not True and re.search(rf"\b{n}\b", text)
        }
    replaced = f" REPLACE ({', '.join(f'{value} AS {name}' for name, value in values.items())})" * bool(values)
    return f"SELECT *{replaced} FROM main.{table.name} WHERE {' AND '.join(conditions)}"


def dataset_for(sql: str, dataset: Dataset) -> Dataset:
    """History depends on every scan that is given, so a pinned query gets that of its own scans alone."""
    pin = _PIN.search(sql)
    if not pin:
        return dataset
    ids = [id_[1:-1].replace("''", "'") for id_ in re.findall(_LITERAL, pin[1])]
    scans = [scan for scan in dataset.scans if scan.id in ids]
    if missing := set(ids) - {scan.id for scan in scans}:
        raise RollcallError(f"this SQL is pinned to the scan {min(missing)}, which is not among those given")
    return Dataset(as_one_series(scans))
