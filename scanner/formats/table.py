"""How a table is declared. Its Parquet schema, its view, its docs and what an export keeps all follow from that."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from scanner.formats.table_inputs import GradedVisit, ScanInputs

# As DuckDB names them.
TEXT = "VARCHAR"
FLAG = "BOOLEAN"
COUNT = "INTEGER"
NUMBER = "DOUBLE"
TEXTS = "VARCHAR[]"
TIME = "TIMESTAMPTZ"
DAY = "DATE"
COUNTS = "MAP(VARCHAR, BIGINT)"

Rows = Iterable[Mapping[str, Any]]  # a column that a row leaves out is null


@dataclass(frozen=True)
class Narrowed:
    """The coarser form in which a column is published: SQL that makes it, and a note for readers."""

    sql: str
    note: str


@dataclass(frozen=True)
class Column:
    """A column with its DuckDB type and its published description. It is private unless it says otherwise."""

    name: str
    kind: str
    meaning: str
    public: bool | Narrowed = False
    anonymous: Narrowed | None = None  # its form in an anonymous export, if it could name a server

    @property
    def anonymous_name(self) -> str:
        return f"{self.name}_id" if self.anonymous is KEYED_NAME else self.name


# In these, {} stands for the column.
KEYED = Narrowed("keyed({})", "Hashed with a secret key, so that it cannot be matched with other data")
KEYED_NAME = Narrowed("keyed({})", "An id that is hashed with a secret key, in place of the name")
BLANK = Narrowed("CASE WHEN false THEN {} END", "Withheld in an anonymous export, and so always null")
MONTH = Narrowed("date_trunc('month', {})", "Rounded down to the start of its month")

SCAN_ID = Column("scan_id", TEXT, "The scan that this row belongs to", public=True)
ENDPOINT_ID = Column(
    "endpoint_id",
    TEXT,
    "The endpoint's id, the same in every scan: the start of the SHA-256 of the normalised URL",
    public=True,
    anonymous=KEYED,
)


@dataclass(frozen=True)
class Table:
    """A table's declaration. Columns may be added, but never renamed, retyped or removed."""

    name: str
    row: str  # what one row is
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    public: bool | str = False  # or SQL that says which rows are public
    of_visit: Callable[[GradedVisit], Rows] | None = None
    of_scan: Callable[[ScanInputs], Rows] | None = None

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    @property
    def is_stored(self) -> bool:
        """Whether a scan folder holds it. The others are worked out from scans, and written only into an export."""
        return bool(self.of_visit or self.of_scan)

    @property
    def public_columns(self) -> list[Column]:
        return [column for column in self.columns if column.public] if self.public else []


def visit_table(
    row: str, key: tuple[str, ...], *columns: Column, public: bool | str = False
) -> Callable[[Callable[[GradedVisit], Rows]], Table]:
    """Make a table of a function that yields each endpoint's rows. The grader fills in both ids."""
    return lambda rows: Table(rows.__name__, row, ("scan_id", *key), (SCAN_ID, *columns), public, of_visit=rows)


def scan_table(
    row: str, key: tuple[str, ...], *columns: Column, public: bool | str = False
) -> Callable[[Callable[[ScanInputs], Rows]], Table]:
    """Make a table of a function that yields the rows which do not depend on the crawl."""
    return lambda rows: Table(rows.__name__, row, ("scan_id", *key), (SCAN_ID, *columns), public, of_scan=rows)


def null_unless_matching(column: str, pattern: str, note: str = "Null unless well formed") -> Narrowed:
    """A text column that is published only where all of it matches a regular expression."""
    return Narrowed(f"CASE WHEN regexp_full_match({column}, '{pattern}') THEN {column} END", note)


def sql_in(column: str, values: Iterable[str]) -> str:
    """The SQL condition that a column has one of these values. They are not escaped, so they must be ours."""
    return f"{column} IN ({', '.join(map(repr, values))})"


def unlinked(meaning: str) -> str:
    """The meaning of a table or a column without its links, which lead to docs that an export does not ship."""
    without_pointers = re.sub(r"[;,.] [Ss]ee \[[^]]*\]\([^)]*\)", "", meaning)
    return re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", without_pointers)
