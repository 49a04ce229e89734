"""Tell whoever queries an export that their SQL reads something withheld, where it would otherwise count as zero."""

import json
import re
from collections.abc import Iterator, Sequence

from analysis.db.dataset import Dataset
from analysis.db.files import literal
from analysis.db.macros import names_behind
from analysis.db.parsing import comparisons_in, reads_no_rows, tables_read, words_in
from analysis.privacy.policy import PRIVATE_ROWS, withheld_columns
from checks.access.classify import REASONS, Access
from checks.judging.catalogue import CATALOGUE
from scanner.formats.scans import Scan
from scanner.formats.table import KEYED, KEYED_NAME, Table
from scanner.formats.tables import TABLES

# By table, the columns that are read. The private rows with one id count as a table, such as `findings auth.pkce`.
Reads = dict[str, set[str]]

_MOST_IDS_NAMED = 4
_KEYED_ID = re.compile(r"[0-9a-f%]*")  # or a pattern for one
_RULE_ID = re.compile(r"[a-z0-9-]+\.[a-z0-9.-]*")  # or the start of one
_STAR = re.compile(r"(?:select|distinct|[,.])\s*\*|\bcolumns\s*\(", re.I)
_WALL_REASONS = {reason for reason, (access, _) in REASONS.items() if access is Access.AUTH_REQUIRED} - {"payment"}


def withheld_notices(scans: Sequence[Scan], sql: str) -> list[str]:
    """A sentence for each kind of thing that the SQL reads and an export among these scans withholds."""
    exported = [scan for scan in scans if scan.is_exported]
    if not exported or reads_no_rows(sql):
        return []
    is_anonymous = any(scan.is_anonymous for scan in exported)
    reads = _planned_reads(sql)
    if reads is None:
        reads = _named_reads(sql)
    lead = "Withheld from this export" if len(exported) == len(scans) else "Withheld from the exported scans"
    notices: list[str] = []
    for table in (table for table in TABLES.values() if table.name in reads):
        notices += _missing(table, reads, is_anonymous)
        notices += _replaced(table, reads[table.name], sql, is_anonymous)
    return [f"{lead}: {notice}." for notice in dict.fromkeys(notices)]


def _missing(table: Table, reads: Reads, is_anonymous: bool) -> Iterator[str]:
    """The notices for reading a table, columns or rows that an export lacks."""
    if not table.public:
        yield f"the table {table.name}, which reads as empty"
        return
    if columns := [name for name in withheld_columns(table, anonymous=is_anonymous) if name in reads[table.name]]:
        names = ", ".join(f"{table.name}.{name}" for name in columns)
        yield f"{names}, which {'reads' if len(columns) == 1 else 'read'} as null"
    if ids := [id_ for id_ in _private_ids(table) if f"{table.name} {id_}" in reads]:
        if len(ids) > _MOST_IDS_NAMED:
            ids = sorted({id_.partition(".")[0] + ".*" for id_ in ids})
        yield f"the rows of {table.name} for {', '.join(ids)}, so counts leave them out"


def _private_ids(table: Table) -> list[str]:
    return PRIVATE_ROWS[table.name].ids if table.name in PRIVATE_ROWS else []


def _replaced(table: Table, read: set[str], sql: str, is_anonymous: bool) -> Iterator[str]:
    """The notices for comparisons with a value that an export has replaced or dropped, so that no row has it."""
    keyed = {column.name for column in table.columns if is_anonymous and column.anonymous in (KEYED, KEYED_NAME)}
    for column, text, is_negated in comparisons_in(sql):
        if column not in read:
            continue
        if column in keyed and not _KEYED_ID.fullmatch(text):
            yield f"the values of {table.name}.{column}, which are keyed ids here"
        elif column == "access_reason" and text in _WALL_REASONS:
            yield "the access_reason of a wall, which reads 'credentials' unless it is 'payment'"
        elif column == "access_reason" and text == "opted_out" and not is_negated:
            yield "every endpoint that opted out"
        elif column == "rule" and _names_own_rule(text):
            yield "every rule that is not built in, with its findings"


def _names_own_rule(text: str) -> bool:
    start = text.removesuffix("%")
    return _RULE_ID.fullmatch(start) is not None and not any(rule.id.startswith(start) for rule in CATALOGUE)


def _planned_reads(sql: str) -> Reads | None:
    """What DuckDB would read of empty tables. Its planner sees through aliases, `*`, views and macros.

    Each private id gets a table of its own, which the planner drops if the query's conditions rule that id out.
    """
    blank = Dataset([])
    names = names_behind(sql)
    for table in (TABLES[name] for name in names if name in TABLES):
        blank.load(f"main.{table.name}", {column.name: column.kind for column in table.columns}, [])
    db = blank.ready_for("")
    for name in PRIVATE_ROWS.keys() & names:
        column, ids = PRIVATE_ROWS[name]
        db.execute(f"CREATE TABLE scratch.{name} AS FROM main.{name}; DROP TABLE main.{name}")
        parts = [f"FROM scratch.{name}"]
        for id_ in ids:
            part = f"scratch.{json.dumps(f'{name} {id_}')}"
            db.execute(f"CREATE TABLE {part} AS FROM scratch.{name}")
            parts.append(f"SELECT * REPLACE ({literal(id_)} AS {column}) FROM {part}")
        db.execute(f"CREATE VIEW main.{name} AS {' UNION ALL '.join(parts)}")
    # Otherwise it would see that the tables are empty, and would open the query's own files a second time.
    db.execute("SET disabled_optimizers = 'statistics_propagation'; SET enable_external_access = false")
    return tables_read(blank.ready_for(sql), sql)


def _named_reads(sql: str) -> Reads:
    """What SQL may read, guessed from the names in it.

    This is for SQL that cannot be planned ahead, as with PIVOT or a table of the user's own.
    """
    names = names_behind(sql)
    words = words_in(sql)
    has_star = _STAR.search(sql) or words.isdisjoint({"select", "group"})  # as in a bare FROM
    reads: Reads = {}
    for table in (TABLES[name] for name in names if name in TABLES):
        reads[table.name] = {column.name for column in table.columns if has_star or column.name in words}
        for id_ in _private_ids(table):
            reads[f"{table.name} {id_}"] = set()
    return reads
